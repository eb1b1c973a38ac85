"""The grid of models, settings, seeds and splits."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from second_opinion import icu
from second_opinion.errors import InputError
from second_opinion.icu import experiment, models
from second_opinion.icu.data.simulator import simulate_cohort
from tests.icu.runs import COHORT, PROTOCOL


def test_every_model_tries_two_settings_and_a_variant_changes_only_its_own():
    for task in models.TASK_SETTINGS:
        assert {len(model.settings(task)) for model in icu.MODELS.values()} == {2}
    first = icu.MODELS["dr-agent"].settings("mortality")[0]
    assert icu.VARIANTS[models.UNTUNED].settings("mortality") == [first]
    assert icu.VARIANTS["dr-agent/window-2"].settings("mortality") == [first | {"window": 2}]
    assert icu.MODELS["gru"].settings("phenotyping", 16)[0]["hidden_size"] == 16


def test_each_split_tunes_on_its_first_seed_and_repeats_the_winner(monkeypatch):
    def run_jobs(function, jobs, shared, label):
        sign = {"1": 1, "2": -1}
        return [
            SimpleNamespace(score=sign[job["split"].name] * job["settings"]["learning_rate"], **job)
            for job in jobs
        ]

    monkeypatch.setattr(experiment, "run_jobs", run_jobs)
    (planned,) = icu.plan(COHORT, replace(PROTOCOL, seeds=3), ["mortality"])
    run = icu.run_models(planned, ["gru", "sand"])
    assert [each["learning_rate"] for each in run.settings["gru"]] == [0.003, 0.001]
    assert [[fit.score for fit in fits] for fits in run.fits["gru"]] == [[0.003] * 3, [-0.001] * 3]
    gru, sand = ([fit.seed for fits in run.fits[m] for fit in fits] for m in ("gru", "sand"))
    assert gru == sand
    assert len(set(gru)) == 6


def test_shuffling_keeps_each_parts_events_and_the_test_labels():
    (planned,) = icu.plan(COHORT, PROTOCOL, ["mortality"])
    task, split = planned.task, planned.splits[0]
    shuffled = experiment.shuffle_labels(task, split, 0).target
    for stays, same in ((split.train, False), (split.valid, False), (split.test, True)):
        rows = task.samples_of(stays)
        assert shuffled[rows].sum() == task.target[rows].sum()
        assert (shuffled[rows] == task.target[rows]).all() == same


def test_bad_requests_are_refused_before_any_training():
    with pytest.raises(InputError, match="epochs is 0"):
        icu.Protocol(epochs=0)
    with pytest.raises(InputError, match="whole number"):
        icu.Protocol(epochs=2.5)
    with pytest.raises(InputError, match="no model 'lstm'"):
        icu.run_models(icu.plan(COHORT, PROTOCOL, ["mortality"])[0], ["gru", "lstm"])
    with pytest.raises(InputError, match="one class"):
        icu.plan(replace(COHORT, stays=COHORT.stays.assign(mortality=0)), PROTOCOL, ["mortality"])


@pytest.mark.parametrize("model", ["lr", "mlp", "xgboost", "dr-agent"])
def test_a_frozen_model_gives_its_test_predictions_on_a_copy_of_the_cohort(model):
    protocol = replace(PROTOCOL, settings=1)
    (planned,) = icu.plan(simulate_cohort(120), protocol, ["decompensation"])
    run = icu.run_models(planned, [model])
    backwards = run.test_samples()[0][::-1]
    again = run.predict(model, simulate_cohort(120), run.task, backwards)
    np.testing.assert_allclose(again[::-1], run.predictions(model), atol=1e-6)
    with pytest.raises(InputError, match="static_names"):
        run.predict(model, replace(COHORT, static_names=("age",)), run.task)


def test_a_variant_of_all_epochs_never_stops_early():
    protocol = replace(PROTOCOL, epochs=6, patience=1, splits=1)
    (planned,) = icu.plan(COHORT, protocol, ["mortality"])
    frozen = icu.VARIANTS["dr-agent/all-epochs"].varied(learning_rate=0.0)
    run = icu.run_models(planned, {"long": frozen, "short": replace(frozen, all_epochs=False)})
    assert [len(run.fits[name][0][0].history) for name in run.fits] == [6, 2]
