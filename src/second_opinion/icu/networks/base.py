"""What every network offers: logits, a loss and predictions, for padded or for packed stays."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from second_opinion.errors import InputError
from second_opinion.icu.fast.packing import Batch, pack


class Network(nn.Module):
    """An ordinary module, which takes padded stays. A subclass writes ``logits``, for packed ones.

    The outputs are one softmax if ``multiclass``, and separate sigmoids otherwise.
    """

    output: nn.Linear

    def __init__(self, n_inputs: int, n_static: int, n_outputs: int, multiclass: bool) -> None:
        super().__init__()
        self.n_inputs = n_inputs
        self.n_static = n_static
        self.n_outputs = n_outputs
        self.multiclass = multiclass

    def logits(self, batch: Batch) -> Tensor:
        """The logits at the batch's answered rows, as (rows, outputs)."""
        raise NotImplementedError

    def forward(self, values: Tensor, static: Tensor, lengths: Tensor) -> Tensor:
        """The logits after each hour, (stays, hours, outputs), and 0 past a stay's end.

        ``values`` is padded to (stays, hours, inputs), ``static`` is (stays, static inputs), and
        ``lengths`` gives each stay's hours.
        """
        batch = self._pack(values, static, lengths, hourly=True)
        return _pad(self.logits(batch), batch, values)

    def loss(self, values: Tensor, static: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
        """The training loss, a scalar, with Dr. Agent's terms for its agents.

        ``targets`` is (stays, outputs) for a label of the whole stay, or (stays, hours, outputs)
        with NaN at any hour that has no label. Multiclass targets are one-hot. The loss allows one
        backward pass, which reuses the forward pass's memory.
        """
        stays, hours = values.shape[:2]
        if targets.shape not in ((stays, self.n_outputs), (stays, hours, self.n_outputs)):
            raise InputError("targets must be (stays, outputs) or (stays, hours, outputs).")
        batch = self._pack(values, static, lengths, hourly=targets.ndim == 3)
        rows = batch.source if batch.hourly else batch.answered(batch.source) // hours
        loss, _ = self.objective(batch, targets.flatten(0, -2)[rows].to(values.dtype))
        return loss

    @torch.no_grad()
    def predict(self, values: Tensor, static: Tensor, lengths: Tensor) -> Tensor:
        """Probabilities after each hour, (stays, hours, outputs), and 0 past a stay's end.

        They are deterministic, and depend neither on later hours nor on the rest of the batch.
        """
        batch = self._pack(values, static, lengths, hourly=True)
        was_training = self.training
        try:
            answers = self.probabilities(self.eval().logits(batch))
        finally:
            self.train(was_training)
        return _pad(answers, batch, values)

    def start_at(self, logits: Tensor) -> None:
        """Make ``logits`` the first guess, before any input is read."""
        self.output.bias.data.copy_(logits)

    def require_causal(self) -> None:
        """Refuse a network that reads later hours. Ours are built so that they cannot."""

    def probabilities(self, logits: Tensor) -> Tensor:
        """The paper's output activation."""
        return logits.softmax(1) if self.multiclass else logits.sigmoid()

    def cross_entropy(self, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The mean loss over labelled rows, and each row's own: 0 where its target is NaN."""
        labelled = ~targets.isnan().any(1)
        known = targets.nan_to_num()
        if self.multiclass:
            each = functional.cross_entropy(logits.T[None], known.T[None], reduction="none")[0]
        else:
            each = functional.binary_cross_entropy_with_logits(logits, known, reduction="none")
            each = each.mean(1)
        each = each * labelled
        return each.sum() / labelled.sum().clamp(min=1), each

    def objective(self, batch: Batch, targets: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """What training minimises, and the figures to follow while it does."""
        loss, _ = self.cross_entropy(self.logits(batch), targets)
        return loss, {"loss": loss}

    def sample(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """A pass with sampled skips, which only Dr. Agent has."""
        raise TypeError(f"{type(self).__name__} makes no skips.")

    def _pack(self, values: Tensor, static: Tensor, lengths: Tensor, *, hourly: bool) -> Batch:
        if values.ndim != 3 or values.shape[2] != self.n_inputs:
            raise InputError(
                f"values has shape {tuple(values.shape)}. Give (stays, hours, {self.n_inputs})."
            )
        stays, hours, _ = values.shape
        if static.shape != (stays, self.n_static):
            raise InputError(
                f"static has shape {tuple(static.shape)}. Give ({stays}, {self.n_static}): a row "
                "for each stay, and a column for each of n_static."
            )
        counts = torch.as_tensor(lengths).long().cpu().numpy()
        if counts.shape != (stays,):
            raise InputError(f"lengths must have one entry for each of {stays} stays.")
        if counts.min() < 1 or counts.max() > hours:
            raise InputError(f"Every length must be between 1 and the {hours} hours of values.")
        starts = np.arange(stays) * hours
        rows = values.flatten(0, 1)
        return pack(rows, static, starts, counts, hourly=hourly, device=values.device)


def _pad(rows: Tensor, batch: Batch, values: Tensor) -> Tensor:
    """Packed ``rows`` put back where the padded ``values`` had them."""
    stays, hours, _ = values.shape
    padded = rows.new_zeros(stays * hours, rows.shape[1]).index_copy(0, batch.source, rows)
    return padded.view(stays, hours, -1)
