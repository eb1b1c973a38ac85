from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from second_opinion.icu.checks.ensemble import fit_ensemble, grade, platt
from second_opinion.icu.checks.features import describe, hourly_series, in_steps
from second_opinion.icu.cohort import Measurements
from second_opinion.icu.data.simulator import simulate_cohort, true_risk
from second_opinion.icu.labels import make_task
from second_opinion.icu.splits import make_splits

NAN = np.nan


def test_the_grid_averages_levels_adds_amounts_and_derives_ratios():
    rows = [
        (0, 0, 1.0, 999),  # another stay
        (2, 0, 0.0, 80),
        (2, 0, 1.0, 100),
        (2, 0, 3.5, 999),  # after the prediction
        (2, 1, 1.5, 0.5),
        (2, 1, 3.0, 0.0),  # no ratio can be made of this
        (2, 2, 1.2, 30),
        (2, 2, 1.8, 20),
    ]
    measurements = Measurements(*map(np.array, zip(*rows, strict=True)))
    series = hourly_series(measurements, ("PaO2", "FiO2", "Urine"), np.array([1, 2]), 3)
    assert np.isnan(series[0]).all()
    expected = [[90, NAN, NAN], [NAN, 0.5, 0], [NAN, 50, NAN], [NAN, 180, NAN]]
    np.testing.assert_array_equal(series[1], expected)
    steps = [[90, 0.5, 50, 180, 1, 1, 1, 0, 0, 0], [90, 0, 50, 180, 0, 1, 0, 0, 0, 0]]
    np.testing.assert_array_equal(in_steps(series, 3, 2)[1], steps)


def test_statistics_equal_those_of_pandas():
    rng = np.random.default_rng(0)
    series = np.where(rng.random((6, 1, 48)) < 0.4, rng.normal(9, 2, (6, 1, 48)), NAN)
    series[0] = NAN
    frame, ours = pd.DataFrame(series[:, 0].T), describe(series.astype(np.float32))
    hours = frame.notna().mul(frame.index, axis=0).where(frame.notna())
    expected = {
        "first": frame.bfill().iloc[0],
        "last": frame.ffill().iloc[-1],
        "mean": frame.mean(),
        "last hours": frame.ewm(alpha=1 - np.exp(-1 / 4)).mean().iloc[-1],
        "quantile 0": frame.min(),
        "quantile 0.75": frame.quantile(0.75, interpolation="nearest"),
        "recent high": frame[24:].max(),
        "spread": frame.std(ddof=0),
        "slope": (frame * (hours - hours.mean())).sum(min_count=1)
        / (hours.var(ddof=0) * hours.count() + 24),
        "count": frame.count(),
        "hours since": (47 - hours.max()).fillna(48),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(ours[name][:, 0], values, atol=1e-4, err_msg=name)


def test_calibration_finds_a_known_curve_and_survives_one_class():
    rng = np.random.default_rng(0)
    score = rng.normal(size=20_000)
    y = (rng.random(len(score)) < expit(1.7 * score - 2)).astype(float)
    assert platt(score, y) == pytest.approx((1.7, -2), abs=0.08)
    slope, intercept = platt(score[:8], np.zeros(8))
    assert slope > 0
    assert expit(intercept) == pytest.approx(0.1, abs=0.01)


def test_grades_order_deaths_by_time_and_keep_them_above_every_survivor():
    days = {"survival_days": [2, 30, 12, 400, np.inf, np.inf], "stay": [2, 30, 10, 10, 10, 2]}
    stays = pd.DataFrame(days).assign(mortality=[1, 1, 0, 0, 0, 0])
    grades = grade(stays.assign(hospital_hours=24 * stays["stay"]))
    assert (grades[0], grades[-1]) == (1, 0)
    assert (np.diff(grades) <= 0).all()
    assert grades[1] > 0.7 > 0.45 > grades[2] > 0.4
    assert list(grade(stays[["mortality"]])) == pytest.approx([0.7, 0.7, 0, 0, 0, 0])


@pytest.mark.slow
@pytest.mark.parametrize("graded", [False, True])
def test_the_ensemble_nears_the_true_risk_without_test_labels_or_later_hours(graded):
    cohort = simulate_cohort(1500, seed=0)
    task, split = make_task(cohort, "mortality"), make_splits(cohort)[0]
    test, m = task.samples_of(split.test), cohort.measurements
    grades = grade(cohort.stays)[task.stay]
    options = {"epochs": 8, "grades": grades if graded else None}
    result = fit_ensemble(m, cohort.variables, cohort.static, task, split, **options)
    y = task.target[test]
    assert roc_auc_score(y, result.test) > roc_auc_score(y, true_risk(cohort, task)[test]) - 0.08
    assert all(roc_auc_score(y, score) > 0.65 for score in result.members.values())

    flipped = task.target.copy()
    flipped[test] = 1 - y
    later = replace(m, value=np.where(m.hour > 48.01, 0, m.value).astype(m.value.dtype))
    task = replace(task, target=flipped)
    grades[test] = 1 - grades[test]
    again = fit_ensemble(later, cohort.variables, cohort.static, task, split, **options)
    np.testing.assert_array_equal(again.test, result.test)
