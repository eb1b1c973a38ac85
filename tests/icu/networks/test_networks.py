"""Every network against its plain equations, and the promises that all of them make."""

from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from second_opinion.icu.fast.packing import pack
from second_opinion.icu.networks.dipole import Dipole
from second_opinion.icu.networks.dr_agent import DrAgent
from second_opinion.icu.networks.gru import GRU
from second_opinion.icu.networks.mlp import MLP
from second_opinion.icu.networks.sand import SAnD
from second_opinion.icu.networks.t_lstm import TLSTM
from tests.icu.networks import by_listing, plain

NETWORKS = {
    "gru": GRU,
    "dipole": Dipole,
    "t_lstm": partial(TLSTM, n_variables=2),
    "sand": partial(SAnD, blocks=2),
    "dr_agent": DrAgent,
    "mlp": MLP,
}
VARIANTS = [
    {},
    {"window": 3, "mix": 0.3},
    {"window": 1},
    {"paper_mix": True, "mix": 0.5},
    {"agents": "primary"},
    {"agents": "history"},
    {"demographics": False},
    {"discount": 0.0},
    {"reward": "likelihood"},
    {"multiclass": True},
    {"skip": "random"},
    {"skip": 1},
    {"skip": 4, "mix": 0.5},
]
LENGTHS = [5, 13, 1, 11, 5]


def example(network, lengths=LENGTHS, dtype=torch.float64, seed=0, **options):
    """A network with weights far from their start, and stays whose padding is NaN."""
    torch.manual_seed(seed)
    model = network(6, 3, 4, 8, **{"dropout": 0.0} | options).to(dtype)
    for weight in model.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    lengths = torch.tensor(lengths)
    values = torch.randn(len(lengths), int(lengths.max()) + 2, 6, dtype=dtype)
    values[..., -2:] = values[..., -2:] > 0.7
    values[torch.arange(values.shape[1]) >= lengths[:, None]] = torch.nan
    return model, values, torch.randn(len(lengths), 3, dtype=dtype), lengths


def labels(values, lengths, hourly, one_hot=False):
    """Targets as a network takes them, and for each stay by the hour with NaN where unlabelled."""
    scores = torch.randn(*values.shape[:2], 4)
    by_hour = (scores == scores.amax(2, keepdim=True) if one_hot else scores > 0.5).to(values)
    stays = torch.arange(len(lengths))
    if hourly:
        by_hour[:, :2] = torch.nan
        return by_hour, by_hour
    targets = by_hour[:, 0].clone()
    by_hour.fill_(torch.nan)[stays, lengths - 1] = targets
    return targets, by_hour


def packed(values, static, lengths):
    starts = np.arange(len(values)) * values.shape[1]
    rows = values.flatten(0, 1)
    return pack(rows, static, starts, lengths.numpy(), hourly=True, device=values.device)


def assert_same_loss_and_gradients(model, ours, expected):
    assert_close(ours, expected)
    weights = list(model.parameters())
    assert_close(torch.autograd.grad(ours, weights), torch.autograd.grad(expected, weights))


@pytest.mark.parametrize("hourly", [True, False])
@pytest.mark.parametrize("name", ["gru", "dipole", "t_lstm", "sand"])
def test_baseline_equals_its_equations(name, hourly):
    model, values, static, lengths = example(NETWORKS[name])
    targets, by_hour = labels(values, lengths, hourly)
    equations, real = getattr(plain, name), ~values[..., 0].isnan()
    logits = torch.cat([equations(model, values[i, :n], static[i]) for i, n in enumerate(LENGTHS)])
    assert_close(model.predict(values, static, lengths)[real], logits.sigmoid())
    known = ~by_hour[real][:, 0].isnan()
    expected = torch.nn.BCEWithLogitsLoss()(logits[known], by_hour[real][known])
    assert_same_loss_and_gradients(model, model.loss(values, static, lengths, targets), expected)


@pytest.mark.parametrize("hourly", [True, False])
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_dr_agent_loss_and_gradients_equal_the_listings(variant, hourly):
    model, values, static, lengths = example(DrAgent, **variant)
    targets, by_hour = labels(values, lengths, hourly, variant.get("multiclass"))
    batch = packed(values, static, lengths)
    torch.manual_seed(1)
    drawn, _, _ = model.sample(batch)
    skips = drawn[batch.source.argsort()].split(LENGTHS)
    stays = [(values[i, :n], static[i], by_hour[i, :n], skips[i]) for i, n in enumerate(LENGTHS)]
    torch.manual_seed(1)
    ours = model.loss(values, static, lengths, targets)
    assert_same_loss_and_gradients(model, ours, by_listing.loss(model, stays, variant))


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_dr_agent_predicts_with_the_mean_state(variant):
    model, values, static, lengths = example(DrAgent, **variant)
    ours = model.predict(values, static, lengths)
    for i, n in enumerate(LENGTHS):
        logits, _ = by_listing.run(model, values[i, :n], static[i], variant)
        assert_close(
            ours[i, :n], logits.softmax(1) if "multiclass" in variant else logits.sigmoid()
        )
        assert not ours[i, n:].any()


@pytest.mark.parametrize("skip", ["learned", "random", 3])
def test_skips_are_drawn_from_the_reported_policy(skip):
    model, values, static, lengths = example(DrAgent, [3] * 4000, window=4, skip=skip)
    skips, policy, _ = model.sample(packed(values, static, lengths))
    drawn = skips[..., None] == torch.arange(1, 5)
    for agent in 0, 1:
        for part in policy[:, agent, 0] > 0.2, policy[:, agent, 0] <= 0.2:
            surplus = drawn[part, agent].sum(0) - policy[part, agent].sum(0)
            assert (surplus.abs() <= 4 * policy[part, agent].sum(0).sqrt()).all()
    if skip == "random":
        assert (skips[:, 0] == skips[:, 1]).float().mean() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("name", NETWORKS)
@settings(max_examples=12, deadline=None, derandomize=True)
@given(lengths=st.lists(st.integers(1, 25), min_size=1, max_size=5), cut=st.integers(1, 24))
def test_a_prediction_depends_on_no_later_hour_and_no_other_stay(name, lengths, cut):
    model, values, static, lengths = example(NETWORKS[name], lengths, torch.float32, dropout=0.5)
    before = model.predict(values, static, lengths)
    assert torch.equal(before, model.predict(values, static, lengths))
    assert model.training

    changed = values.clone()
    changed[:, cut:] = 3 * torch.randn_like(changed[:, cut:])
    after = model.predict(changed, static, lengths)
    assert torch.equal(after[:, :cut], before[:, :cut])
    assert torch.equal(after, before) == (lengths.max() <= cut)

    n = min(cut, int(lengths[-1]))
    assert_close(model.predict(values[-1:, :n], static[-1:], [n])[0], before[-1, :n])


@pytest.mark.parametrize("name", NETWORKS)
def test_large_float32_batches_agree_with_float64(name):
    torch.manual_seed(0)
    model = NETWORKS[name](40, 3, 1, 96, dropout=0.0, **{"skip": 2} if name == "dr_agent" else {})
    stays = torch.randn(140, 6, 40), torch.randn(140, 3), torch.randint(4, 7, (140,))
    stays += ((torch.rand(140, 6, 1) < 0.3).float(),)
    ours = torch.autograd.grad(model.loss(*stays), list(model.parameters()))
    exact = model.double().loss(*(x.double() for x in stays))
    expected = torch.autograd.grad(exact, list(model.parameters()))
    assert_close(ours, expected, check_dtype=False, rtol=1e-3, atol=2e-6)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_cohort_may_have_no_demographics(name):
    model = NETWORKS[name](6, 0, 1)
    loss = model.loss(torch.rand(2, 3, 6), torch.empty(2, 0), [3, 2], torch.ones(2, 1))
    loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize(
    ("lengths", "targets", "message"),
    [
        ([3, 0], (2, 1), "between 1 and"),
        ([3, 4], (2, 1), "between 1 and"),
        ([3], (2, 1), "one entry"),
        ([3, 3], (2,), "targets must"),
        ([3, 3], (2, 4, 1), "targets must"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(lengths, targets, message):
    with pytest.raises(ValueError, match=message):
        DrAgent(6, 1, 1).loss(torch.rand(2, 3, 6), torch.rand(2, 1), lengths, torch.ones(targets))


@pytest.mark.parametrize("bad", [{"skip": 11}, {"agents": "all"}, {"reward": "x"}, {"window": 0}])
def test_an_unknown_variant_is_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        DrAgent(6, 1, 1, **bad)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_is_an_ordinary_module(name):
    model, values, static, lengths = example(NETWORKS[name])
    logits = model(values.requires_grad_(), static, lengths)
    real = ~values[..., 0].isnan()
    assert_close(logits[real].sigmoid(), model.predict(values, static, lengths)[real])
    assert not logits[~real].any()
    logits.sum().backward()
    assert values.grad[real].any()
    assert model.output.weight.grad.any()


@pytest.mark.parametrize("demographics", [True, False])
@pytest.mark.parametrize(("inputs", "static"), [(6, 2), (6, 4), (5, 3)])
def test_the_wrong_number_of_columns_is_refused(inputs, static, demographics):
    model = DrAgent(6, 3, 1, demographics=demographics)
    stays = torch.rand(2, 3, inputs), torch.rand(2, static), [3, 3]
    for call in model, model.predict, partial(model.loss, targets=torch.ones(2, 1)):
        with pytest.raises(ValueError, match="has shape"):
            call(*stays)


def test_a_second_backward_pass_is_refused_since_the_first_overwrites_the_gates():
    model, values, static, lengths = example(GRU)
    loss = model.loss(values, static, lengths, labels(values, lengths, hourly=False)[0])
    loss.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
