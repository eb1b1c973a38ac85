"""Users' modules and classifiers, under the book's own protocol."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from torch import nn

from second_opinion import icu
from second_opinion.errors import InputError
from second_opinion.icu import experiment
from second_opinion.icu.data.simulator import simulate_cohort
from second_opinion.icu.networks.padded import Padded
from second_opinion.icu.own_models import as_model
from tests.icu.runs import COHORT, PROTOCOL

QUICK = replace(PROTOCOL, splits=1, settings=1)


class Recurrent(nn.Module):
    def __init__(self, n_inputs, n_static, n_outputs, bidirectional=False):
        super().__init__()
        self.gru = nn.GRU(n_inputs, 4, batch_first=True, bidirectional=bidirectional)
        self.output = nn.LazyLinear(n_outputs)
        self.output(torch.zeros(8 if bidirectional else 4))

    def forward(self, values, static, lengths):
        return self.output(self.gru(values)[0])


class ReadsTheLength(Recurrent):
    def forward(self, values, static, lengths):
        return super().forward(values, static, lengths) + lengths[:, None, None] / 100


class ReadsTheNextHour(Recurrent):
    def forward(self, values, static, lengths):
        return super().forward(values.roll(-1, dims=1), static, lengths)


class LearnsToPeek(Recurrent):
    """It is causal until training opens the gate."""

    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, values, static, lengths):
        return super().forward(values, static, lengths) + self.gate * lengths[:, None, None]


class LastHourOnly(Recurrent):
    def forward(self, values, static, lengths):
        return super().forward(values, static, lengths)[:, -1]


def planned(task, cohort=COHORT, **changes):
    return icu.plan(cohort, replace(QUICK, **changes), [task])[0]


def test_padding_changes_no_logit_of_a_users_module():
    torch.manual_seed(0)
    wrapped = Padded(3, 1, 2, module=Recurrent)
    values, static, lengths = torch.randn(4, 9, 3), torch.randn(4, 1), [2, 9, 1, 5]
    ours = wrapped(values, static, lengths)
    for i, n in enumerate(lengths):
        alone = wrapped.module(values[i : i + 1, :n], static[i : i + 1], None)
        torch.testing.assert_close(ours[i, :n], alone[0])


def test_a_module_and_a_classifier_learn_the_simulated_risk():
    module = as_model(Recurrent).varied(learning_rate=0.03)
    models = {"module": module, "forest": RandomForestClassifier(40)}
    run = icu.run_models(
        planned("mortality", simulate_cohort(1500), epochs=8, max_samples=999), models
    )
    died = run.task.target[run.test_samples()[0]]
    assert all(roc_auc_score(died, run.predictions(name)) > 0.7 for name in models)
    assert models["forest"].random_state is None
    assert not hasattr(models["forest"], "classes_")


@pytest.mark.parametrize("task", ["length_of_stay", "phenotyping"])
def test_every_kind_of_task_gets_a_probability_for_each_output(task):
    models = {"module": Recurrent, "tree": DecisionTreeClassifier(max_depth=2)}
    run = icu.run_models(planned(task, simulate_cohort(60)), models)
    for name in models:
        risks = run.predictions(name)
        assert risks.shape == run.task.target[run.test_samples()[0]].shape
        assert np.allclose(risks.sum(axis=1), 1, atol=1e-5) == (task == "length_of_stay")


def test_a_classifiers_open_seed_is_the_fits():
    models = {"open": RandomForestClassifier(3), "fixed": RandomForestClassifier(3, random_state=1)}
    run = icu.run_models(planned("mortality", seeds=2, max_samples=999), models)
    assert not np.array_equal(*run.predictions_by_seed("open"))
    assert np.array_equal(*run.predictions_by_seed("fixed"))


def test_of_two_classifiers_each_split_keeps_the_better_on_validation():
    chance, forest = DummyClassifier(), RandomForestClassifier(20)
    models = {"first": [forest, chance], "second": [chance, forest]}
    run = icu.run_models(planned("mortality", settings=2, max_samples=999), models)
    assert run.settings == {"first": [{"classifier": 1}], "second": [{"classifier": 2}]}
    assert np.array_equal(run.predictions("first"), run.predictions("second"))


def test_dr_agents_class_is_the_books_model_and_its_keywords_are_changes():
    assert as_model(icu.DrAgent) == icu.MODELS["dr-agent"]
    random = as_model(partial(icu.DrAgent, skip="random")).settings("sepsis")
    assert random == [s | {"skip": "random"} for s in icu.MODELS["dr-agent"].settings("sepsis")]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (partial(Recurrent, bidirectional=True), "reads later hours"),
        (ReadsTheLength, "reads later hours"),
        (ReadsTheNextHour, "reads later hours"),
        (LastHourOnly, r"returns \(3, 1\)"),
        (nn.Flatten, "cannot be run"),
        (Recurrent(1, 1, 1), "the class of a torch.nn.Module"),
        (LinearSVC(), "predict_proba"),
        ([DummyClassifier()] * 3, "two settings"),
        (partial(icu.DrAgent, skip=11), "skip is 11"),
    ],
)
def test_a_faulty_model_is_refused_before_anything_trains(model, message, monkeypatch):
    monkeypatch.setattr(experiment, "run_jobs", None)
    with pytest.raises(InputError, match=message):
        icu.run_models(planned("decompensation"), {"lr": "lr", "mine": model})


def test_a_module_that_learns_to_read_ahead_is_refused_after_training():
    with pytest.raises(InputError, match="reads later hours"):
        icu.run_models(planned("decompensation", simulate_cohort(120)), {"mine": LearnsToPeek})


def test_mortality_may_read_both_ways_since_its_stays_are_cut_at_the_prediction():
    run = icu.run_models(planned("mortality"), {"mine": partial(Recurrent, bidirectional=True)})
    assert np.isfinite(run.predictions("mine")).all()
