"""Scores and leads, on the simulator with known answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from second_opinion import icu
from second_opinion.errors import InputError
from second_opinion.icu import scoring
from second_opinion.icu.tasks import bucket
from tests.icu.runs import indexed, made_up


def test_scores_are_means_over_splits_and_leads_favour_the_reference():
    run = made_up("mortality", dr_agent=lambda p, y: p, gru=lambda p, y: 1 - p)
    results = icu.score(run)
    each = [
        roc_auc_score(run.task.target[run.task.samples_of(split.test)], fit.test)
        for split, (fit,) in zip(run.splits, run.fits["dr-agent"], strict=True)
    ]
    found = indexed(results)
    assert found.estimate["dr-agent", "auroc"] == pytest.approx(np.mean(each))
    assert found.estimate["gru", "auroc_lead"] == pytest.approx(2 * np.mean(each) - 1)
    assert found.estimate["gru", "slope_error_lead"] > 0
    stays = np.union1d(*(split.test for split in run.splits))
    assert found.n["gru", "auroc"] == np.isin(run.task.stay, stays).sum()
    splits = scoring.split_results(results).query("model == 'dr-agent' and metric == 'auroc'")
    assert list(splits.estimate) == pytest.approx(each)


def test_length_of_stay_forecasts_the_training_mean_of_the_likeliest_bucket():
    run = made_up("length_of_stay", dr_agent=lambda p, y: y, gru=lambda p, y: p)
    task, (split,), found = run.task, run.splits, indexed(icu.score(run)).estimate
    train, test = (task.remaining[task.samples_of(part)] for part in (split.train, split.test))
    means = pd.Series(train).groupby(bucket(train)).mean()
    assert found["dr-agent", "kappa"] == 1
    assert found["dr-agent", "mse"] == pytest.approx(np.mean((means[bucket(test)] - test) ** 2))
    guess = run.predictions("gru").argmax(axis=1)
    kappa = cohen_kappa_score(bucket(test), guess, labels=range(10), weights="linear")
    assert found["gru", "kappa"] == pytest.approx(kappa)
    assert found["gru", "mse_lead"] > 0


def test_two_columns_of_predict_proba_are_scored_by_the_second():
    run = made_up("mortality", dr_agent=lambda p, y: p)
    risk = run.predictions("dr-agent")[:, 0]
    given = {"flat": risk, "column": risk[:, None], "proba": np.column_stack([1 - risk, risk])}
    auroc = icu.compare(run, given).query("metric == 'auroc'").estimate
    assert auroc.nunique() == 1
    assert auroc.iloc[0] > 0.7


@pytest.mark.parametrize(
    "spoil",
    [lambda p: p[1:], lambda p: p.T, lambda p: np.hstack([p, p]), lambda p: np.hstack([p, p, p])],
)
def test_predictions_of_another_shape_are_refused(spoil):
    run = made_up("mortality", dr_agent=lambda p, y: p)
    with pytest.raises(InputError, match="predictions of mine have shape"):
        icu.compare(run, {"mine": spoil(run.predictions("dr-agent"))})


def test_an_unknown_reference_is_refused():
    with pytest.raises(InputError, match="'gru' is not one of"):
        icu.score(made_up("mortality", dr_agent=lambda p, y: p), reference="gru")


def test_seeds_are_scored_one_by_one_and_never_averaged_into_one_risk():
    run = made_up("mortality", dr_agent=lambda p, y: p)
    risk = run.predictions("dr-agent")
    row = indexed(icu.compare(run, {"both": np.stack([risk, 1 - risk])})).loc["both", "auroc"]
    assert row.estimate == pytest.approx(0.5)
    assert len({(split, seed) for split, seed, _ in row.by_split}) == 4
    assert 0 <= row.low < 0.3 < 0.7 < row.high <= 1
