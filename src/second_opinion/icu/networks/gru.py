"""The GRU baseline ("Baseline models", 3)."""

from torch import Tensor, nn

from second_opinion.icu.fast.kernels import Recurrence
from second_opinion.icu.fast.layers import Dropout
from second_opinion.icu.fast.packing import Batch
from second_opinion.icu.networks.base import Network


class GRU(Network):
    """A GRU that reads each hour joined to the demographics, and a linear output."""

    def __init__(
        self,
        n_inputs: int,
        n_static: int,
        n_outputs: int,
        hidden_size: int = 32,
        *,
        dropout: float = 0.3,
        multiclass: bool = False,
    ) -> None:
        super().__init__(n_inputs, n_static, n_outputs, multiclass)
        self.gru = Recurrence(n_inputs + n_static, hidden_size)
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(hidden_size, n_outputs)

    def logits(self, batch: Batch) -> Tensor:
        states = self.gru(batch, batch.with_static(batch.values))
        return self.output(self.dropout(batch.answered(states)))
