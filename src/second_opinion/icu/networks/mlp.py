"""The MLP baseline ("Baseline models", 2), which reads one row of window summaries."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from second_opinion.icu.fast.layers import Dropout
from second_opinion.icu.fast.packing import Batch
from second_opinion.icu.networks.base import Network
from second_opinion.icu.scaling import Scaler, fit_scaler
from second_opinion.icu.training import Stays, Trained, predict, train


class MLP(Network):
    """Two layers, with no memory of earlier rows. Its l2 penalty is training's ``weight_decay``."""

    def __init__(
        self,
        n_inputs: int,
        n_static: int,
        n_outputs: int,
        hidden_size: int = 64,
        *,
        dropout: float = 0.3,
        multiclass: bool = False,
    ) -> None:
        super().__init__(n_inputs, n_static, n_outputs, multiclass)
        self.hidden = nn.Linear(n_inputs + n_static, hidden_size)
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(hidden_size, n_outputs)

    def logits(self, batch: Batch) -> Tensor:
        rows = batch.answered(batch.with_static(batch.values))
        return self.output(self.dropout(self.hidden(rows).relu()))


@dataclass(frozen=True, repr=False)
class TrainedMLP(Trained):
    """A trained MLP with the scaler that was fitted to its training rows."""

    scaler: Scaler

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The probabilities, (samples, outputs), for unscaled features."""
        return predict(self.network, _as_stays(self.scaler(x)))


def train_mlp(
    x: np.ndarray,
    y: np.ndarray,
    valid_x: np.ndarray,
    valid_y: np.ndarray,
    kind: str,
    settings: dict[str, Any],
    epochs: int = 40,
    patience: int = 5,
    seed: int = 0,
    device: str = "cpu",
) -> TrainedMLP:
    """Train on unscaled ``x`` (samples, features), which it overwrites, and targets ``y``."""
    scaler = fit_scaler(x)
    labelled = (_as_stays(scaler(x, overwrite=True)), y), (_as_stays(scaler(valid_x)), valid_y)
    trained = train(*labelled, kind, MLP, settings, epochs, patience, seed, device)
    return TrainedMLP(**vars(trained), scaler=scaler)


def _as_stays(x: np.ndarray) -> Stays:
    """Each sample as a stay of one hour, which is the form that the training loop takes."""
    rows = np.arange(len(x))
    return Stays(torch.from_numpy(x), torch.empty(len(x), 0), rows, np.ones_like(rows), rows, True)
