"""The quicker products against torch's own, at row counts on each side of every route."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from second_opinion.icu.fast import layers


@pytest.mark.parametrize("tanh", [False, True])
@pytest.mark.parametrize("count", [1, 100, 128, 129, 1023, 1024, 1025, 2176, 2500])
def test_a_linear_layer_equals_torchs(count, tanh):
    torch.manual_seed(count)
    layer, rows = layers.Linear(40, 200), torch.randn(count, 40, requires_grad=True)
    inputs, direction = [rows, *layer.parameters()], torch.randn(count, 200)
    ours, expected = layer(rows, tanh=tanh), functional.linear(*inputs)
    expected = expected.tanh() if tanh else expected
    assert_close(ours, expected)
    gradients = (torch.autograd.grad(y, inputs, direction) for y in (ours, expected))
    assert_close(*gradients, atol=1e-3, rtol=1e-4)


@pytest.mark.skipif(not layers.HAS_ONEDNN, reason="this torch has no oneDNN")
def test_uneven_batches_do_not_each_compile_a_kernel(monkeypatch):
    shapes, onednn = set(), layers._onednn

    def watched(rows, weight, *rest):
        shapes.add((rows.shape, weight.shape))
        return onednn(rows, weight, *rest)

    monkeypatch.setattr(layers, "_onednn", watched)
    layer = layers.Linear(40, 200)
    for count in range(2200, 2230):
        layer(torch.ones(count, 40)).sum().backward()
    assert len(shapes) == 2
