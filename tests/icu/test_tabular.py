"""LR and XGBoost: against scikit-learn, on awkward outcomes, and blind to the future."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from second_opinion.icu import tabular
from second_opinion.icu.data.simulator import simulate_cohort
from second_opinion.icu.labels import make_task
from second_opinion.icu.models import MODELS
from second_opinion.icu.scaling import fit_scaler
from second_opinion.icu.splits import make_splits

X = np.random.default_rng(0).normal(size=(600, 6)).astype(np.float32)
Y = (np.random.default_rng(1).random(600) < expit(3 * X[:, 4])).astype(np.float32)[:, None]


def learn(model, y, kind):
    settings = MODELS[model].settings("mortality")[0]
    return MODELS[model].learner(
        X[:400].copy(), y[:400], X[400:], y[400:], kind, settings, 5, 2, 0, "cpu"
    )


@pytest.mark.parametrize("buckets", [[1, 3], [0, 1, 3]])
def test_softmax_equals_sklearn_when_some_buckets_are_empty(buckets):
    label = np.array(buckets)[(X[:, 0] > 0) * 1 + (X[:, 0] > 1) * (len(buckets) - 2)]
    ours = learn("lr", np.eye(4, dtype=np.float32)[label], "multiclass").predict(X)
    scaled = fit_scaler(X[:400])(X)
    theirs = LogisticRegression(C=1 / 40).fit(scaled[:400], label[:400]).predict_proba(scaled)
    seen = ours[:, buckets].sum(axis=1, keepdims=True)
    assert seen.min() > 0.99
    np.testing.assert_allclose(ours[:, buckets] / seen, theirs, atol=1e-4)


@pytest.mark.parametrize("model", ["lr", "xgboost"])
def test_labels_that_never_vary_do_not_disturb_the_others(model):
    risk = learn(model, np.hstack([0 * Y, Y, 0 * Y + 1]), "multilabel").predict(X[400:])
    assert roc_auc_score(Y[400:], risk[:, 1]) > 0.85
    assert risk[:, 0].max() < 0.1
    assert risk[:, 2].min() > 0.9


def test_the_pilot_keeps_the_feature_that_matters(monkeypatch):
    monkeypatch.setattr(tabular, "PILOT_ROWS", 300)
    monkeypatch.setattr(tabular, "KEPT_FEATURES", 1)
    model = learn("xgboost", Y, "binary")
    only = np.where(np.arange(6) == 4, X, np.nan).astype(np.float32)
    np.testing.assert_array_equal(model.predict(only), model.predict(X))
    assert roc_auc_score(Y[400:], model.predict(X[400:])) > 0.85


@pytest.mark.parametrize("model", ["lr", "mlp", "xgboost"])
def test_later_hours_and_test_labels_never_change_an_earlier_prediction(model):
    cohort = simulate_cohort(80)
    task, (split,), m = (
        make_task(cohort, "decompensation"),
        make_splits(cohort),
        cohort.measurements,
    )
    test = task.samples_of(split.test)

    def predict(measurements, task):
        arrays = measurements, len(cohort.variables), cohort.static
        settings = MODELS[model].settings(task.name, 8)[0]
        return tabular.fit_tabular(
            *arrays, task, split, MODELS[model].learner, settings, 400, 1
        ).test

    later = np.isin(m.stay, split.test) & (m.hour > 20)
    target = task.target.copy()
    target[test] = 1 - target[test]
    before = predict(m, task)
    after = predict(replace(m, value=m.value + 30 * later), replace(task, target=target))
    early = task.hour[test] <= 20
    np.testing.assert_array_equal(before[early], after[early])
    assert (before[~early] != after[~early]).any()
