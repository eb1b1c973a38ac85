"""The T-LSTM baseline ("Baseline models", 5), after Baytas et al., KDD 2017."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from second_opinion.icu.fast.layers import Dropout, tanh_, through_tanh_
from second_opinion.icu.fast.packing import Batch
from second_opinion.icu.networks.base import Network


class TLSTM(Network):
    """An LSTM whose short-term memory fades with the time since the last measurement.

    Before each step the memory ``c`` becomes ``c + (g - 1) tanh(W_d c + b_d)``, where
    ``g = 1 / log(e + dt)``. The last ``n_variables`` inputs must be the masks that say which
    variables each hour measured: ``dt`` is the time since the last earlier hour with any.
    """

    def __init__(
        self,
        n_inputs: int,
        n_static: int,
        n_outputs: int,
        hidden_size: int = 32,
        *,
        n_variables: int,
        dropout: float = 0.3,
        multiclass: bool = False,
    ) -> None:
        super().__init__(n_inputs, n_static, n_outputs, multiclass)
        self.n_variables = n_variables
        self.input = nn.Linear(n_inputs + n_static, 4 * hidden_size)
        self.state = nn.Linear(hidden_size, 4 * hidden_size, bias=False)
        self.short_term = nn.Linear(hidden_size, hidden_size)
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(hidden_size, n_outputs)
        nn.init.orthogonal_(self.input.weight)
        nn.init.orthogonal_(self.state.weight)
        # A forget gate that starts open is the usual way to let an LSTM learn long memories.
        nn.init.ones_(self.input.bias[hidden_size : 2 * hidden_size])

    def logits(self, batch: Batch) -> Tensor:
        a = self.input(batch.with_static(batch.values))
        fade = 1 / torch.log(math.e + self.elapsed(batch)[:, None].to(a.dtype)) - 1
        weights = self.state.weight, self.short_term.weight, self.short_term.bias
        states = _Recurrence.apply(a, fade, *weights, batch.sizes)
        return self.output(self.dropout(batch.answered(states)))

    def elapsed(self, batch: Batch) -> Tensor:
        """Each row's ``dt`` in hours, counted from admission until something is measured."""
        measured = batch.values[:, -self.n_variables :].sum(1) > 0
        latest = batch.hour.new_zeros(batch.sizes[0], len(batch.sizes) + 1)
        latest[batch.stay, batch.hour + 1] = (batch.hour + 1) * measured
        return batch.hour + 1 - latest.cummax(1).values[batch.stay, batch.hour]


class _Recurrence(torch.autograd.Function):
    """The cell over packed rows. Its gates are input, forget, candidate and output, in order."""

    @staticmethod
    def forward(
        ctx: Any, a: Tensor, fade: Tensor, w_h: Tensor, w_d: Tensor, b_d: Tensor, sizes: list[int]
    ) -> Tensor:
        ctx.save_for_backward(w_h, w_d)
        h = c = a.new_zeros(sizes[0], len(w_d))
        steps, states = [], []
        for a_t, fade_t in zip(a.split(sizes), fade.split(sizes), strict=True):
            h_before, c_before = h[: len(a_t)], c[: len(a_t)]
            short = tanh_(functional.linear(c_before, w_d, b_d))
            faded = torch.addcmul(c_before, short, fade_t)
            gates = torch.addmm(a_t, h_before, w_h.T)
            i, f, g, o = gates.chunk(4, 1)
            # One sigmoid serves all four gates, with tanh(g) = 2 sigmoid(2 g) - 1.
            g.add_(g)
            gates.sigmoid_()
            candidate = (g + g).sub_(1)
            c = (f * faded).addcmul_(i, candidate)
            squashed = tanh_(c.clone())
            h = o * squashed
            states.append(h)
            steps.append((h_before, c_before, short, fade_t, faded, gates, candidate, squashed))
        ctx.steps, ctx.sizes = steps, sizes
        return torch.cat(states)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        w_h, w_d = ctx.saved_tensors
        d_states = gradients[0]
        d_a, d_short = d_states.new_empty(len(d_states), 4 * len(w_d)), torch.empty_like(d_states)
        # A stay's rows here are still zero when the loop reaches its last hour.
        later_h, later_c = d_states.new_zeros(2, ctx.sizes[0], len(w_d))
        hours = zip(ctx.steps, *(x.split(ctx.sizes) for x in (d_states, d_a, d_short)), strict=True)
        for step, d_state, d_a_t, d_short_t in reversed(list(hours)):
            _, _, short, fade, faded, gates, candidate, squashed = step
            (i, f, _, o), (d_i, d_f, d_g, d_o) = gates.chunk(4, 1), d_a_t.chunk(4, 1)
            d_h, d_c = later_h[: len(gates)].add_(d_state), later_c[: len(gates)]
            d_c.add_(through_tanh_(d_h * o, squashed))
            torch.mul(d_c, candidate, out=d_i)
            torch.mul(d_c, faded, out=d_f)
            torch.mul(d_c, i, out=d_g).mul_(4)
            torch.mul(d_h, squashed, out=d_o)
            d_a_t.mul_(torch.addcmul(gates, gates, gates, value=-1))
            torch.mm(d_a_t, w_h, out=d_h)
            through_tanh_(torch.mul(d_c.mul_(f), fade, out=d_short_t), short)
            d_c.addmm_(d_short_t, w_d)
        h, c = (torch.cat([step[part] for step in ctx.steps]) for part in (0, 1))
        return d_a, None, d_a.T @ h, d_short.T @ c, d_short.sum(0), None
