"""Quicker routes to a few of torch's own operations, with the same mathematics.

On a CPU, torch's ``tanh`` is several times slower than its sigmoid, and its dropout draws one
random number at a time. Each route here saves up to a tenth of a training step, with or without
AVX-512.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

#: Torch would wrap a Python number in a new tensor at every hour of a loop.
MINUS_ONE = torch.tensor(-1.0)


def tanh_(x: Tensor) -> Tensor:
    """``tanh(x) = 2 sigmoid(2 x) - 1``, in place, for a kernel: it records no gradient."""
    return torch.add(MINUS_ONE, x.add_(x).sigmoid_(), alpha=2, out=x)


def through_tanh_(gradient: Tensor, squashed: Tensor) -> Tensor:
    """``gradient * (1 - squashed ** 2)``, in place: a gradient carried back through ``tanh``."""
    return gradient.addcmul_(gradient * squashed, squashed, value=-1)


def weight_gradient(rows: Tensor, gradient: Tensor) -> Tensor:
    """``gradient.T @ rows``, in the order that torch multiplies faster."""
    return (rows.T @ gradient).T


class _TanhLayer(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, known: Tensor | None
    ) -> Tensor:
        squashed = tanh_(functional.linear(rows, weight, bias)) if known is None else known.detach()
        ctx.save_for_backward(rows, weight, squashed)
        return squashed

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight, squashed = ctx.saved_tensors
        # The product is a new array, so the rest can be done where it lies.
        gradient = gradients[0] * squashed
        torch.addcmul(gradients[0], gradient, squashed, value=-1, out=gradient)
        d_rows = gradient @ weight if ctx.needs_input_grad[0] else None
        return d_rows, weight_gradient(rows, gradient), gradient.sum(0), None


class TanhLayer(nn.Linear):
    """``tanh(W x + b)`` for an array of (rows, inputs).

    A caller that has the result already passes it as ``known``, to attach its gradient.
    """

    def forward(self, input: Tensor, known: Tensor | None = None) -> Tensor:
        return _TanhLayer.apply(input, self.weight, self.bias, known)


class Dropout(nn.Dropout):
    """``torch.nn.Dropout``, cutting each 64 random bits into four draws."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return input
        bits = input.new_empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape).to(input.dtype)
        kept = draws.ge_((self.p - 0.5) * 2**16)
        return input * kept.div_(1 - self.p)
