"""What every network offers: a loss and predictions, for packed or for padded stays."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from second_opinion.icu.fast.packing import Batch, pack


class Network(nn.Module):
    """A subclass's ``forward`` maps a batch to logits, (answered rows, outputs).

    The outputs are one softmax if ``multiclass``, and separate sigmoids otherwise.
    """

    output: nn.Linear

    def __init__(self, multiclass: bool) -> None:
        super().__init__()
        self.multiclass = multiclass

    def probabilities(self, logits: Tensor) -> Tensor:
        """The paper's output activation."""
        return logits.softmax(1) if self.multiclass else logits.sigmoid()

    def cross_entropy(self, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The mean loss over labelled rows, and each row's own: 0 where its target is NaN."""
        labelled, known = ~targets.isnan().any(1), targets.nan_to_num()
        if self.multiclass:
            each = functional.cross_entropy(logits.T[None], known.T[None], reduction="none")[0]
        else:
            each = functional.binary_cross_entropy_with_logits(logits, known, reduction="none")
            each = each.mean(1)
        each = each * labelled
        return each.sum() / labelled.sum().clamp(min=1), each

    def objective(self, batch: Batch, targets: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """What training minimises, and the figures to follow while it does."""
        loss, _ = self.cross_entropy(self(batch), targets)
        return loss, {"loss": loss}

    def sample(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """A pass with sampled skips, which only Dr. Agent has."""
        raise TypeError(f"{type(self).__name__} makes no skips.")

    def loss(self, values: Tensor, static: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
        """The training loss, a scalar, for ``values`` padded to (stays, hours, inputs).

        ``targets`` is (stays, outputs) for a label of the whole stay, or (stays, hours, outputs)
        with NaN at any hour that has no label. Multiclass targets are one-hot. The loss allows one
        backward pass, which reuses the forward pass's memory.
        """
        if targets.shape[:-1] not in (values.shape[:1], values.shape[:2]):
            raise ValueError("targets must be (stays, outputs) or (stays, hours, outputs).")
        batch = _pack_padded(values, static, lengths, hourly=targets.ndim == 3)
        rows = batch.source if batch.hourly else batch.answered(batch.source) // values.shape[1]
        return self.objective(batch, targets.flatten(0, -2)[rows].to(values.dtype))[0]

    @torch.no_grad()
    def predict(self, values: Tensor, static: Tensor, lengths: Tensor) -> Tensor:
        """Probabilities after each hour, (stays, hours, outputs), and 0 past a stay's end.

        They are deterministic, and depend neither on later hours nor on the rest of the batch.
        """
        batch = _pack_padded(values, static, lengths, hourly=True)
        was_training = self.training
        try:
            answers = self.probabilities(self.eval()(batch))
        finally:
            self.train(was_training)
        padded = answers.new_zeros(*values.shape[:2], answers.shape[1])
        padded.flatten(0, 1)[batch.source] = answers
        return padded


def _pack_padded(values: Tensor, static: Tensor, lengths: Tensor, *, hourly: bool) -> Batch:
    stays, hours, _ = values.shape
    counts = torch.as_tensor(lengths).long().cpu().numpy()
    if counts.shape != (stays,) or len(static) != stays:
        raise ValueError(f"lengths and static must each have one entry for each of {stays} stays.")
    if counts.min() < 1 or counts.max() > hours:
        raise ValueError(f"Every length must be between 1 and the {hours} hours of values.")
    starts = np.arange(stays) * hours
    return pack(values.flatten(0, 1), static, starts, counts, hourly=hourly, device=values.device)
