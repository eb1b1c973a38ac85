"""Intervals over patients and seeds, against a simulator and against Student's t."""

import numpy as np
import pytest
from scipy.stats import ttest_1samp, ttest_rel
from sklearn.metrics import roc_auc_score

from second_opinion import evaluation
from second_opinion.errors import InputError


def trained(rng, y, seeds, luck):
    """One model's scores from several seeds. A seed moves its skill, and each patient's score."""
    skill = 1.5 + luck * rng.standard_normal((seeds, 1))
    return skill * y + 0.3 * rng.standard_normal((seeds, len(y)))


def false_verdicts(splits, luck, trials=400):
    """How often a model beats or loses to itself: by our interval, and by patients alone."""
    rng = np.random.default_rng(0)
    split = np.arange(400) % splits
    wrong = np.zeros(2)
    for trial in range(trials):
        y = rng.random(400) < 0.3
        hard = rng.standard_normal(400)
        scored = []
        for _ in range(2):
            scores = np.empty((3, 400))
            for number in range(splits):
                scores[:, split == number] = trained(rng, y[split == number], 3, luck)
            scored.append(evaluation.score_fits(y, scores + hard, None, split, n_resamples=255))
        lead = scored[0].minus(scored[1])
        both = lead.intervals(trial), evaluation.intervals(lead.draws)
        wrong += [not table.low["auroc"] <= 0 <= table.high["auroc"] for table in both]
    return wrong / trials


@pytest.mark.slow
@pytest.mark.parametrize(("splits", "luck"), [(1, 0.0), (1, 0.3), (2, 0.5)])
def test_a_model_against_itself_gets_a_false_verdict_at_most_one_time_in_twenty(splits, luck):
    ours, by_patients_alone = false_verdicts(splits, luck)
    assert ours <= 0.065  # 5%, and the noise of 400 trials
    assert (by_patients_alone > 0.2) == (luck > 0)


def test_the_estimate_is_the_mean_of_each_fits_metric():
    rng = np.random.default_rng(0)
    y, split = rng.random(300) < 0.3, np.arange(300) % 2
    scores = trained(rng, y, 3, 0.3) + rng.standard_normal(300)
    scored = evaluation.score_fits(y, scores, splits=split, n_resamples=10)
    each = [roc_auc_score(y[split == s], seed[split == s]) for s in (0, 1) for seed in scores]
    assert list(scored.fits["auroc"]) == pytest.approx(each)
    assert scored.intervals().estimate["auroc"] == pytest.approx(np.mean(each))


def test_where_patients_add_nothing_the_interval_is_students():
    def level(y_true, y_score, patient):
        return lambda weights: {"level": np.full(weights.shape[1], y_score[0])}

    values = np.array([[0.4, 0.5, 0.7, 0.45], [0.3, 0.45, 0.5, 0.4]])
    one, other = (
        evaluation.score_fits([0, 1], np.c_[v, v], scorer=level, n_resamples=100_000)
        for v in values
    )
    for scored, test in (one, ttest_1samp(values[0], 0)), (one.minus(other), ttest_rel(*values)):
        found = scored.intervals().loc["level", ["low", "high"]]
        assert list(found) == pytest.approx(test.confidence_interval(), abs=0.005)


def test_one_seed_gives_the_plain_bootstrap():
    rng = np.random.default_rng(0)
    y = rng.random(200) < 0.3
    score = y + rng.standard_normal(200)
    ours = evaluation.score_fits(y, [score], n_resamples=200).intervals().loc["auroc"]
    assert list(ours) == list(evaluation.bootstrap(y, score, n_resamples=200).loc["auroc"])


def test_one_group_has_no_interval():
    with pytest.raises(InputError, match="one group"):
        evaluation.bootstrap([0, 1, 0, 1], [0.1, 0.9, 0.6, 0.4], groups=["a"] * 4)
