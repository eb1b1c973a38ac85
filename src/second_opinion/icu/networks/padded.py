"""A user's own network, a plain module for padded stays, as the training loop needs it."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from second_opinion.errors import InputError
from second_opinion.icu.fast.packing import Batch
from second_opinion.icu.networks.base import Network

#: The stays of noise on which a network is tried, and the hours at which they are cut short.
TRIAL_STAYS, TRIAL_HOURS, CUTS = 4, 60, (1, 2, 3, 7, 24, 59)


class Padded(Network):
    """Runs ``module(n_inputs, n_static, n_outputs)``, whose forward pass is ``Network.forward``."""

    first_guess: Tensor

    def __init__(
        self,
        n_inputs: int,
        n_static: int,
        n_outputs: int,
        *,
        module: Callable[[int, int, int], nn.Module],
        multiclass: bool = False,
    ) -> None:
        super().__init__(n_inputs, n_static, n_outputs, multiclass)
        self.module = module(n_inputs, n_static, n_outputs)
        if not isinstance(self.module, nn.Module):
            raise InputError(f"It makes a {type(self.module).__name__}. Give a torch.nn.Module.")
        self.register_buffer("first_guess", torch.zeros(n_outputs))

    def start_at(self, logits: Tensor) -> None:
        self.first_guess.copy_(logits)

    def logits(self, batch: Batch) -> Tensor:
        values = batch.values.new_zeros(batch.sizes[0], len(batch.sizes), self.n_inputs)
        values[batch.stay, batch.hour] = batch.values
        logits = self._run(values, batch.static, batch.lengths.cpu())
        return batch.answered(logits[batch.stay, batch.hour]) + self.first_guess

    @torch.no_grad()
    def require_causal(self) -> None:
        """Ending the stays early must change no earlier answer.

        That catches a network that reads later values, and one that reads how long a stay lasts.
        """
        self.eval()
        noise = torch.Generator().manual_seed(0)
        values = torch.randn(TRIAL_STAYS, TRIAL_HOURS, self.n_inputs, generator=noise)
        static = torch.randn(TRIAL_STAYS, self.n_static, generator=noise)
        values, static = values.to(self.first_guess), static.to(self.first_guess)
        whole = self._run(values, static, torch.full((TRIAL_STAYS,), TRIAL_HOURS))
        for cut in CUTS:
            early = self._run(values[:, :cut], static, torch.full((TRIAL_STAYS,), cut))
            if not torch.allclose(early, whole[:, :cut], rtol=1e-4, atol=1e-5):
                raise InputError(
                    f"{type(self.module).__name__} reads later hours: its answers up to hour {cut} "
                    "change when the stay ends there. On an hourly task that gives the outcome "
                    "away. Make it read forwards only, or keep to '-p tasks mortality'."
                )

    def _run(self, values: Tensor, static: Tensor, lengths: Tensor) -> Tensor:
        logits = self.module(values, static, lengths)
        wanted = (*values.shape[:2], self.n_outputs)
        found = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        if found != wanted:
            raise InputError(
                f"{type(self.module).__name__} returns {found}. Return a tensor of logits "
                f"(stays, hours, outputs), here {wanted}."
            )
        return logits
