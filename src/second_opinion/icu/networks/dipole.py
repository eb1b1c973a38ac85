"""The Dipole baseline ("Baseline models", 4), after Ma et al., KDD 2017."""

import torch
from torch import Tensor, nn

from second_opinion.icu.fast.kernels import Recurrence
from second_opinion.icu.fast.layers import Dropout, TanhLayer
from second_opinion.icu.fast.packing import Batch
from second_opinion.icu.networks.base import Network


class Dipole(Network):
    """A GRU with additive attention over the hours so far.

    Hour ``t`` gives hour ``i <= t`` the score ``v . tanh(Q h_t + K h_i)``. With ``c_t`` the mean
    of the states under the softmax of those scores, the output reads ``tanh(W [c_t, h_t])``.
    The original's backward GRU is left out, because it would see the future.
    """

    def __init__(
        self,
        n_inputs: int,
        n_static: int,
        n_outputs: int,
        hidden_size: int = 32,
        *,
        attention_size: int = 8,
        dropout: float = 0.3,
        multiclass: bool = False,
    ) -> None:
        super().__init__(n_inputs, n_static, n_outputs, multiclass)
        self.gru = Recurrence(n_inputs + n_static, hidden_size)
        self.query_key = nn.Linear(hidden_size, 2 * attention_size)
        self.score = nn.Linear(attention_size, 1, bias=False)
        self.combine = TanhLayer(2 * hidden_size, hidden_size)
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(hidden_size, n_outputs)

    def logits(self, batch: Batch) -> Tensor:
        states = self.gru(batch, batch.with_static(batch.values))
        rows = torch.cat([self.query_key(states), states], 1)
        context = batch.by_stay(self._attend, rows, hourly=batch.hourly)
        combined = self.combine(torch.cat([context, batch.answered(states)], 1))
        return self.output(self.dropout(combined))

    def _attend(self, stays: Tensor, asked: Tensor) -> Tensor:
        size = self.score.in_features
        query_key, states = stays.split([2 * size, stays.shape[2] - 2 * size], 2)
        # Hours go last, the direction in which the processor's vectors run.
        query, key = (2 * query_key).permute(2, 0, 1).contiguous().chunk(2)
        query = query.gather(2, asked.expand(size, -1, -1))
        # tanh(x) is 2 sigmoid(2 x) - 1, and the softmax ignores the constant.
        pairs = (query[..., None] + key[:, :, None]).sigmoid_()
        scores = (2 * self.score.weight @ pairs.flatten(1)).view(pairs.shape[1:])
        future = torch.arange(stays.shape[1], device=asked.device) > asked[..., None]
        return scores.masked_fill(future, -torch.inf).softmax(2) @ states
