"""The quicker routes against torch's own operations."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from second_opinion.icu.fast import layers


@pytest.mark.parametrize("known", [False, True])
def test_a_tanh_layer_and_its_gradients_equal_torchs(known):
    torch.manual_seed(0)
    layer = layers.TanhLayer(40, 20)
    rows = torch.randn(100, 40, requires_grad=True)
    inputs = [rows, *layer.parameters()]
    expected = functional.linear(*inputs).tanh()
    ours = layer(rows, expected.detach().clone() if known else None)
    assert_close(ours, expected)
    direction = torch.randn(100, 20)
    gradients = (torch.autograd.grad(y, inputs, direction) for y in (ours, expected))
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(p):
    torch.manual_seed(0)
    kept = layers.Dropout(p)(torch.ones(401, 499))
    assert (kept == 0).float().mean() == pytest.approx(p, abs=0.005)
    assert kept.max() == pytest.approx(1 / (1 - p))
