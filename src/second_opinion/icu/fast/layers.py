"""Quicker routes to some of torch's own operations, with the same mathematics.

On a CPU, torch sends matrix products and ``tanh`` to MKL, which leaves half of an AMD processor's
vector width unused, and draws one random number at a time for dropout. Together those were most
of a training step.
"""

from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

HAS_ONEDNN = torch.backends.mkldnn.is_available()
#: Rows whose count does not recur are multiplied in blocks of this many.
BLOCK = 1024
#: Torch would wrap a Python number in a new tensor at every hour of a loop.
MINUS_ONE = torch.tensor(-1.0)


def _suits_onednn(rows: Tensor) -> bool:
    return HAS_ONEDNN and rows.is_cpu and rows.dtype == torch.float32


def _large(count: int, weight: Tensor) -> bool:
    """oneDNN is twice as fast as MKL, once a product is large enough to repay its set-up."""
    return count * (size := weight.numel()) > (8e5 if size > 7000 else 2e6)


def _recurs(count: int) -> bool:
    """Whether this many rows is one of a few common counts, as in batches of 128 even stays.

    oneDNN compiles and keeps a kernel for each shape. Uneven stays would bring it a new shape with
    every batch, which costs more time than it saves and, over an epoch, gigabytes.
    """
    return count <= 128 or count % 128 == 0


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None, tanh: bool = False) -> Tensor:
    """``rows @ weight.T + bias``, or its ``tanh``, for a kernel: it records no gradient."""
    if _large(count := rows.shape[0], weight) and _suits_onednn(rows):
        if _recurs(count):
            return _onednn(rows, weight, bias, tanh)
        if count > BLOCK:
            result = rows.new_empty(count, len(weight))
            for block, out in zip(rows.split(BLOCK), result.split(BLOCK), strict=True):
                out.copy_(product(block, weight, bias, tanh))
            return result
    result = functional.linear(rows, weight, bias)
    return tanh_(result) if tanh else result


def add_product_(total: Tensor, rows: Tensor, weight: Tensor) -> Tensor:
    """``total += rows @ weight``, for a kernel."""
    if _large(rows.shape[0], weight):
        return total.add_(product(rows, weight.T))
    return total.addmm_(rows, weight)


def _onednn(rows: Tensor, weight: Tensor, bias: Tensor | None = None, tanh: bool = False) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(
        rows, weight, bias, "tanh" if tanh else "none", [], ""
    )


def weight_gradient(rows: Tensor, gradient: Tensor) -> Tensor:
    """``gradient.T @ rows``: the gradient of :func:`product` with respect to its weight."""
    count, width = gradient.shape
    # oneDNN first copies ``rows`` transposed, which only a wide layer repays.
    if width >= 96 and _suits_onednn(rows):
        if _recurs(count):
            return _onednn(rows.T, gradient.T).T
        if count > BLOCK:
            blocks = map(weight_gradient, rows.split(BLOCK), gradient.split(BLOCK))
            return reduce(Tensor.add_, blocks)
    return (rows.T @ gradient).T if width >= 32 else gradient.T @ rows


def for_loop(weight: Tensor) -> Tensor:
    """The same weight, stored column by column: the order that a small product reads fastest."""
    return weight.detach().T.contiguous().T


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, tanh: bool) -> Tensor:
        result = product(rows, weight, bias, tanh)
        ctx.save_for_backward(rows, weight, result if tanh else None)
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight, squashed), (gradient,) = ctx.saved_tensors, gradients
        if squashed is not None:
            gradient = torch.ops.aten.tanh_backward(gradient, squashed)
        d_rows = product(gradient, weight.T) if ctx.needs_input_grad[0] else None
        return d_rows, weight_gradient(rows, gradient), gradient.sum(0), None


class Linear(nn.Linear):
    """``torch.nn.Linear`` for an array of (rows, inputs), followed by ``tanh`` if asked."""

    def forward(self, input: Tensor, tanh: bool = False) -> Tensor:
        return _Linear.apply(input, self.weight, self.bias, tanh)


def tanh_(x: Tensor) -> Tensor:
    """``tanh(x) = 2 sigmoid(2 x) - 1``, in place, for use inside a kernel."""
    return torch.add(MINUS_ONE, x.add_(x).sigmoid_(), alpha=2, out=x)


class Dropout(nn.Dropout):
    """``torch.nn.Dropout``, cutting each 64 random bits into four draws."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return input
        bits = input.new_empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape).to(input.dtype)
        return input * draws.ge_((self.p - 0.5) * 2**16).div_(1 - self.p)
