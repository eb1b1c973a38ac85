"""The GRU recurrence over packed stays, with optional skips and its own backward pass.

With ``m`` the state handed to the cell, ``a = W_i v + b_i`` and ``u = W_h m + b_h``, each in three
parts as in ``torch.nn.GRU``::

    r = sigmoid(a_r + u_r)    z = sigmoid(a_z + u_z)    n = tanh(a_n + r u_n)    h = n + z (m - n)

The weight gradients are each one product, for all hours together. The rest is limited by memory
as much as by arithmetic, so one array serves three times: it starts as ``a``, the forward loop
turns it into the gates, and the backward loop into the gradient of ``u``.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from second_opinion.icu.fast.layers import tanh_, through_tanh_, weight_gradient
from second_opinion.icu.fast.packing import Batch

#: Given the hour and the states so far (the initial ones, then each hour's), returns the positions
#: (as in ``Batch.earlier``) and weights, both (stays, any number), of those that sum to ``m``.
Skip = Callable[[int, Sequence[Tensor]], tuple[Tensor, Tensor]]


def weighted_sum(states: Tensor, positions: Tensor, weights: Tensor) -> Tensor:
    """``(states[positions] * weights[..., None]).sum(1)``, without the intermediate array."""
    return functional.embedding_bag(positions, states, mode="sum", per_sample_weights=weights)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, first: Tensor, sizes: list[int], skip: Skip | None, *weights: Tensor
    ) -> Tensor:
        w_i, b_i, w_h, b_h = (weight.detach() for weight in weights)
        stays, width = first.shape
        states = rows.new_empty(stays + len(rows), width)
        states[:stays] = first
        gates = rows.new_empty(len(rows), 3 * width)
        reset = rows.new_empty(len(rows), width)
        given, choices = [], []
        # Inference mode spares each small operation the bookkeeping of autograd.
        with torch.inference_mode():
            columns = rows, gates, gates[:, : 2 * width], *gates.chunk(3, 1), reset
            hours = list(zip(*(column.split(sizes) for column in columns), strict=True))
            h = states.split([stays, *sizes])
            for t, (v, a, r_z, r, z, n, r_u_n) in enumerate(hours):
                if skip:
                    choices.append(skip(t, h))
                    m = weighted_sum(states, *choices[t])
                else:
                    m = h[t][: sizes[t]]
                torch.addmm(b_i, v, w_i.T, out=a)
                u_rz, u_n = functional.linear(m, w_h, b_h).split_with_sizes([2 * width, width], 1)
                r_z.add_(u_rz).sigmoid_()
                tanh_(n.add_(torch.mul(r, u_n, out=r_u_n)))
                torch.lerp(n, m, z, out=h[t + 1])
                given.append(m)
        # Torch refuses a second backward pass once the first has overwritten the saved gates.
        ctx.save_for_backward(rows, w_i, w_h, gates)
        ctx.kept = sizes, hours, given, choices
        return states[stays:]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        rows, w_i, w_h, gates = ctx.saved_tensors
        sizes, hours, given, choices = ctx.kept
        stays, width = sizes[0], w_h.shape[1]
        d_states = torch.cat([rows.new_zeros(stays, width), *gradients])
        with torch.inference_mode():
            d_h = d_states.split([stays, *sizes])
            for t in reversed(range(len(sizes))):
                _, d_u, _, r, z, n, r_u_n = hours[t]
                d_m = d_h[t + 1] * z
                d_n = d_h[t + 1].sub_(d_m)
                z.mul_(given[t] - n).mul_(d_n)  # d u_z = z (m - n) d n
                d_a_n = through_tanh_(d_n, n)
                d_u_n = torch.mul(d_a_n, r, out=n)
                torch.mul(d_a_n - d_u_n, r_u_n, out=r)  # d u_r = (1 - r) r u_n d a_n
                d_m.addmm_(d_u, w_h)
                if choices:
                    positions, weights = choices[t]
                    shares = d_m.unsqueeze(1) * weights.unsqueeze(2)
                    d_states.index_add_(0, positions.flatten(), shares.flatten(0, 1))
                else:
                    d_h[t][: sizes[t]].add_(d_m)

        d_w_h = weight_gradient(torch.cat(given), gates)
        d_b_h = gates.sum(0)
        # The gradient of a differs from that of u only in its third part, which replaced d h.
        d_a_n = d_states[stays:]
        gates[:, 2 * width :] = d_a_n
        d_w_i = weight_gradient(rows, gates)
        d_b_i = torch.cat([d_b_h[: 2 * width], d_a_n.sum(0)])
        d_rows = gates @ w_i if ctx.needs_input_grad[0] else None
        return d_rows, d_states[:stays], None, None, d_w_i, d_b_i, d_w_h, d_b_h


class Recurrence(nn.Module):
    """A GRU layer over packed rows, started as in the authors' code: orthogonal, with no bias."""

    def __init__(self, n_inputs: int, width: int) -> None:
        super().__init__()
        self.input = nn.Linear(n_inputs, 3 * width)
        self.state = nn.Linear(width, 3 * width)
        for layer in self.input, self.state:
            nn.init.orthogonal_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(
        self, batch: Batch, rows: Tensor, first: Tensor | None = None, skip: Skip | None = None
    ) -> Tensor:
        """The state after each of ``rows``, starting from ``first`` (stays, width) or zeros."""
        if first is None:
            first = rows.new_zeros(batch.sizes[0], self.state.in_features)
        weights = self.input.weight, self.input.bias, self.state.weight, self.state.bias
        return _Recurrence.apply(rows, first, batch.sizes, skip, *weights)
