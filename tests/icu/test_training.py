"""The training loop, on stays whose outcome can be read from one known input."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss, roc_auc_score

from second_opinion.errors import InputError
from second_opinion.icu.cohort import Split
from second_opinion.icu.networks.dr_agent import DrAgent
from second_opinion.icu.networks.gru import GRU
from second_opinion.icu.networks.mlp import train_mlp
from second_opinion.icu.selection import validation_score
from second_opinion.icu.tasks import Task
from second_opinion.icu.training import fit

SETTINGS = {"hidden_size": 8, "dropout": 0.1, "learning_rate": 0.05, "batch_size": 32}


def job(kind="binary", hourly=False):
    """Each label is a function of the sample's last visible hour, and stays go on past it."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(4, 9, 300)
    offsets = np.r_[0, lengths.cumsum()]
    inputs = rng.normal(100, 10, (offsets[-1], 3)).astype(np.float32)
    inputs[::3, 2] = np.nan
    # The first five stays have no sample.
    samples = [
        (i, h) for i in range(5, 300) for h in range(2 if hourly else lengths[i] - 1, lengths[i])
    ]
    stay, hour = np.array(samples).T
    x = inputs[offsets[stay] + hour - 1]
    target = {
        "binary": x[:, :1] > 103,
        "multilabel": x[:, :2] > 103,
        "multiclass": np.eye(3)[np.digitize(x[:, 0], [95, 105])],
    }[kind].astype(np.float32)
    parts = np.split(rng.permutation(300), [200, 250])
    return {
        "inputs": inputs,
        "offsets": offsets,
        "static": rng.normal(size=(300, 2)).astype(np.float32),
        "task": Task("example", kind, hourly, ("y",) * target.shape[1], stay, hour, target),
        "split": Split("example", *map(np.sort, parts)),
        "network": GRU,
        "settings": SETTINGS,
        "epochs": 6,
    }


@pytest.mark.parametrize("hourly", [False, True])
@pytest.mark.parametrize("kind", ["binary", "multilabel", "multiclass"])
def test_predictions_line_up_with_the_samples(kind, hourly):
    arguments = job(kind, hourly)
    for name in "inputs", "offsets", "static":
        arguments[name].flags.writeable = False
    task, split, result = arguments["task"], arguments["split"], fit(**arguments)
    assert roc_auc_score(task.target[task.samples_of(split.test)], result.test) > 0.9
    valid = task.target[task.samples_of(split.valid)]
    if kind == "multiclass":
        assert result.score == pytest.approx(-log_loss(valid, result.validation), abs=1e-5)
    else:
        assert result.score == pytest.approx(roc_auc_score(valid, result.validation))


def test_test_stays_and_unseen_hours_change_nothing_that_is_learned():
    arguments = job()
    task, split, offsets = arguments["task"], arguments["split"], arguments["offsets"]
    before = fit(**arguments)
    arguments["inputs"][offsets[1:] - 1] = 1e6
    for stay in split.test:
        arguments["inputs"][offsets[stay] : offsets[stay + 1]] *= -5
    arguments["static"][split.test] += 9
    task.target[task.samples_of(split.test)] = 1
    after = fit(**arguments)
    np.testing.assert_array_equal(after.validation, before.validation)
    assert not np.array_equal(after.test, before.test)


def test_training_stops_after_its_patience_and_keeps_the_best_epoch():
    arguments = job() | {"epochs": 40, "patience": 2}
    task = arguments["task"]
    arguments["task"] = replace(task, target=np.random.default_rng(1).permutation(task.target))
    result = fit(**arguments)
    assert len(result.history) == result.best_epoch + 2 < 40
    assert result.score == result.history["score"].max()
    stopped_there = fit(**arguments | {"epochs": result.best_epoch})
    np.testing.assert_array_equal(result.test, stopped_there.test)


def test_the_seed_alone_decides_the_result():
    arguments = job() | {"network": DrAgent, "epochs": 1, "keep_skips": True}
    first = fit(**arguments)
    state = torch.manual_seed(5).get_state()
    second, other = fit(**arguments), fit(**arguments, seed=1)
    assert torch.equal(torch.get_rng_state(), state)
    np.testing.assert_array_equal(first.test, second.test)
    np.testing.assert_array_equal(first.skips.k, second.skips.k)
    assert not np.array_equal(first.test, other.test)


@pytest.mark.parametrize("skip", ["learned", 2])
def test_skips_are_kept_for_each_test_sample_and_hour(skip):
    arguments = job() | {"network": DrAgent, "settings": {"skip": skip, "window": 4}, "epochs": 1}
    task, result = arguments["task"], fit(**arguments, keep_skips=True)
    hours = task.hour[task.samples_of(arguments["split"].test)]
    assert result.skips.policy.shape == (hours.sum(), 2, 4)
    np.testing.assert_array_equal(result.skips.at, hours.cumsum() - 1)
    np.testing.assert_allclose(result.skips.policy.sum(2), 1, atol=1e-5)
    learned = skip == "learned"
    assert set(result.skips.k.flat) == ({1, 2, 3, 4} if learned else {2})
    assert (
        (result.skips.sampled_range > 0).all() if learned else not result.skips.sampled_range.any()
    )
    assert ("entropy_history" in result.history) == learned


def test_a_cpu_run_never_starts_a_graphics_card(monkeypatch):
    def old_driver(*arguments, **options):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "current_stream", old_driver)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for name in "get_rng_state", "manual_seed", "manual_seed_all", "current_device":
        monkeypatch.setattr(torch.cuda, name, old_driver)
    assert np.isfinite(fit(**job() | {"network": DrAgent, "epochs": 1}, keep_skips=True).test).all()


def test_a_network_that_diverges_is_an_error():
    with pytest.raises(InputError, match="diverged"):
        fit(
            **job()
            | {"network": DrAgent, "settings": {"paper_mix": True, "mix": 1e30}, "epochs": 1}
        )


def test_the_mlp_learns_what_no_linear_model_can():
    x = np.random.default_rng(0).normal(50, 5, (900, 2)).astype(np.float32)
    y = ((x[:, :1] > 50) ^ (x[:, 1:] > 50)).astype(np.float32)
    trained = train_mlp(x[:600], y[:600], x[600:750], y[600:750], "binary", SETTINGS, epochs=5)
    assert roc_auc_score(y[750:], trained.predict(x[750:])) > 0.95
    assert trained.parameters == 2 * 8 + 8 + 8 + 1


def test_validation_with_one_class_falls_back_on_likelihood():
    score = validation_score(np.zeros((2, 1)), np.array([[0.1], [0.5]]), "binary")
    assert score == pytest.approx(np.log([0.9, 0.5]).mean())
