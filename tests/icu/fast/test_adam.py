import torch

from second_opinion.icu.fast.adam import Adam


def test_steps_equal_those_of_torchs_optimiser_and_spare_unused_weights():
    torch.manual_seed(0)
    start = torch.randn(2, 5)
    ours, theirs = ([row.clone().requires_grad_() for row in start] for _ in range(2))
    optimisers = Adam(ours, 0.1, 0.01), torch.optim.Adam(theirs, 0.1, weight_decay=0.01)
    for _ in range(5):
        optimisers[1].zero_grad()
        for weights, optimiser in zip((ours, theirs), optimisers, strict=True):
            weights[0].sin().sum().backward()
            optimiser.step()
    torch.testing.assert_close(ours, theirs)
    assert torch.equal(ours[1], start[1])
