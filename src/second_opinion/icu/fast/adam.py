"""Torch's fused Adam step, without its optimiser class.

At every step that class asks the graphics card whether a graph is being captured, even for weights
on the CPU. The question starts the card, which fails if its driver is old.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """``torch.optim.Adam(weights, rate, weight_decay=decay, fused=True)``."""

    def __init__(self, weights: Iterable[Tensor], rate: float = 1e-3, decay: float = 0.0) -> None:
        self.weights = list(weights)
        self.rate = rate
        self.decay = decay
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        self.steps = [torch.zeros((), device=weight.device) for weight in self.weights]

    @torch.no_grad()
    def step(self) -> None:
        """Move each weight that has a gradient, then forget the gradients."""
        gradients = {i: w.grad for i, w in enumerate(self.weights) if w.grad is not None}
        adam(
            params=[self.weights[i] for i in gradients],
            grads=list(gradients.values()),
            exp_avgs=[self.means[i] for i in gradients],
            exp_avg_sqs=[self.squares[i] for i in gradients],
            max_exp_avg_sqs=[],
            state_steps=[self.steps[i] for i in gradients],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate,
            weight_decay=self.decay,
            eps=1e-8,
            maximize=False,
        )
        for weight in self.weights:
            weight.grad = None
