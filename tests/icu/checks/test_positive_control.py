import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp
from sklearn.metrics import roc_auc_score

from second_opinion.icu.checks.positive_control import (
    HOURS,
    plant_lag,
    planted_lag_results,
    positive_control,
)


def test_only_the_planted_lag_predicts_the_label():
    data = plant_lag(600, hourly=True, seed=0)
    series, task = data.inputs[:, 0].reshape(-1, HOURS), data.task
    for shift in -1, 0, 1:
        value = series[task.stay, task.hour - 1 - data.lag[task.stay] + shift]
        expected = 0.95 if shift == 0 else 0.5
        assert roc_auc_score(task.target, value) == pytest.approx(expected, abs=0.025)


@pytest.mark.slow
def test_agents_that_learn_find_the_lag_and_random_skips_do_not():
    scores, policy = positive_control()
    hourly = scores[scores["labels"] == "hourly"].set_index("model")
    learned, random = hourly.loc["dr-agent/likelihood-reward"], hourly.loc["dr-agent/random-skip"]
    assert min(learned["primary"], learned["history"]) > 0.7
    assert learned["auroc"] > learned["best_auroc"] - 0.03 > random["auroc"] + 0.1
    assert random["primary"] == pytest.approx(0.1)
    totals = policy.groupby(["labels", "model", "agent", "lag"])["probability"].sum()
    np.testing.assert_allclose(totals, 1, atol=1e-4)


def test_planted_lag_intervals_are_students():
    trials = pd.DataFrame({"repeat": range(3), "primary": [0.4, 0.5, 0.6]})
    (row,) = planted_lag_results(trials.assign(labels="hourly", model="dr-agent")).itertuples()
    assert row.metric == "true_lag_primary/hourly"
    assert (row.low, row.high) == pytest.approx(
        ttest_1samp(trials.primary, 0).confidence_interval()
    )
