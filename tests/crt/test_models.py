import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from second_opinion import crt
from second_opinion.crt.checks import controls, describe
from second_opinion.crt.classifiers import named_models
from second_opinion.crt.decisions import decision_curve
from second_opinion.crt.fitting import Candidate
from second_opinion.errors import InputError


def noisy(n, seed=0):
    rng = np.random.default_rng(seed)
    risk = rng.random(n).round(2)
    return (rng.random(n) < risk).astype(int), risk


@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.83])
def test_scores_equal_scikit_learns(threshold):
    y, risk = noisy(300)
    flag, point = risk >= threshold, crt.operating_points(y, risk).loc[threshold]
    assert list(point[["tn", "fp", "fn", "tp"]]) == list(metrics.confusion_matrix(y, flag).flat)
    expected = [
        score(y, flag)
        for score in (metrics.precision_score, metrics.recall_score, metrics.accuracy_score)
    ]
    expected.append(metrics.fbeta_score(y, flag, beta=0.1))
    scores = crt.scores_at(y, risk, threshold)
    assert list(point[scores.index]) == pytest.approx(expected)
    assert list(scores["estimate"]) == pytest.approx(expected)
    wilson = stats.binomtest(int(point["tp"]), flag.sum()).proportion_ci(method="wilson")
    assert list(scores.loc["precision", ["low", "high"]]) == pytest.approx(list(wilson))


def test_net_benefit_by_hand():
    curve = decision_curve([1, 1, 0, 0, 0], [0.9, 0.1, 0.8, 0.1, 0.1])
    assert list(curve.loc[0.2]) == pytest.approx([(1 - 1 / 4) / 5, (2 - 3 / 4) / 5])
    assert curve["model"].loc[0.95] == 0


def test_the_flag_rate_rule_flags_28_of_200():
    risk = np.random.default_rng(0).random(200)
    assert (risk >= crt.thresholds(risk)["flag-rate"]).sum() == 28


def test_table_2_agrees_with_scipy():
    y, risk = noisy(200)
    traits = {"high": risk > 0.5, "risk": risk, "rare": np.arange(200) < 12, "unknown": np.nan}
    table = describe.table_2(pd.DataFrame(traits, dtype=float), y)
    chi_square = stats.chi2_contingency(pd.crosstab(risk > 0.5, y), correction=False)
    welch = stats.ttest_ind(risk[y == 1], risk[y == 0], equal_var=False)
    assert table["p"]["high"] == pytest.approx(chi_square.pvalue)
    assert table["p"]["risk"] == pytest.approx(welch.pvalue)
    assert table["all"]["rare"] == 6
    assert table.loc["unknown"].isna().all()


def test_each_group_has_scikit_learns_auroc():
    y, risk = noisy(101)
    labels = pd.DataFrame({"race": ["a"] * 60 + [None] * 40 + ["b"]})
    groups = describe.by_group(labels, y, risk).set_index("group")
    assert groups["n"].to_dict() == {"a": 60, "unknown": 40, "b": 1}
    assert groups["estimate"]["a"] == pytest.approx(metrics.roc_auc_score(y[:60], risk[:60]))
    assert np.isnan(groups["estimate"]["b"])


def test_an_interval_counts_the_luck_of_the_seed():
    """Under one seed of three the model is useless, so a resample of seeds can be too."""
    y, risk = noisy(500)
    index = pd.MultiIndex.from_product(
        [range(3), [1], range(500)], names=["seed", "split", "patient"]
    )
    risks = pd.DataFrame({"model": np.concatenate([risk, risk, np.full(500, 0.5)])}, index)
    aurocs = controls.auroc_draws(y, risks)["model", "auroc"]
    assert aurocs[0] == pytest.approx((2 * metrics.roc_auc_score(y, risk) + 0.5) / 3)
    assert aurocs.quantile(0.025) == 0.5


@pytest.mark.parametrize(("events", "message"), [(0, "one class"), (10, "too few patients")])
def test_an_outcome_that_cannot_be_learnt_is_refused(events, message):
    with pytest.raises(InputError, match=f"folder: .*{message}"):
        crt.split_patients((np.arange(50) < events).astype(int), source="folder")


def test_shared_features_give_what_a_plain_pipeline_gives(features, y):
    classifier = crt.MODELS["lr"][2]
    ours = controls.cross_validate(features, y, {"lr": Candidate(classifier)}, [0])["lr"]
    plain = make_pipeline(crt.feature_pipeline(features), classifier)
    splits = controls.five_splits(y)
    theirs = cross_val_predict(plain, features.table, y, cv=splits, method="predict_proba")
    np.testing.assert_allclose(controls.once_each(ours), theirs[:, 1], atol=1e-3)


def test_selection_never_sees_the_test_outcomes(features, y, split):
    train, test = split
    flipped = np.where(np.isin(np.arange(len(y)), test), 1 - y, y)
    chosen, again = (crt.select_model(features, outcome, train, "lr") for outcome in (y, flipped))
    pd.testing.assert_frame_equal(chosen.table, again.table)
    assert chosen.table["f_beta"][0] == chosen.table["f_beta"].max()


def test_any_scikit_learn_classifier_can_be_searched(features, y, split, tmp_path):
    mine = tmp_path / "mine.py"
    mine.write_text("from sklearn.naive_bayes import GaussianNB as Bayes")
    models = {
        "trees": [ExtraTreesClassifier(10, max_depth=depth) for depth in (2, 3)],
        "no risks": RidgeClassifier(),
        "value": GaussianNB(),
        "file": f"{mine}:Bayes",
    }
    chosen, again = (crt.select_model(features, y, split[0], models) for _ in range(2))
    table = chosen.table.set_index("model")
    pd.testing.assert_frame_equal(chosen.table, again.table)
    assert sorted(table["settings"]["trees"]) == ["max_depth 2", "max_depth 3"]
    assert table["auroc"]["file"] == table["auroc"]["value"]
    assert list(named_models(f"{mine}:Bayes")) == [*crt.MODELS, "Bayes"]
    assert list(named_models(f"lr, {mine}:Bayes")) == ["lr", "Bayes"]


@pytest.mark.parametrize(
    ("models", "message"),
    [("boosting", "not known"), ({"a": LinearRegression()}, "not a scikit-learn classifier")],
)
def test_what_is_no_classifier_is_refused(features, y, split, models, message):
    with pytest.raises(InputError, match=message):
        crt.select_model(features, y, split[0], models)


@pytest.mark.slow
def test_selecting_bigrams_before_splitting_finds_signal_in_noise(features, y):
    shuffled = controls.leakage(features, y, [0]).loc["shuffled"]
    assert abs(shuffled["inside"] - 0.5) < 0.13
    assert shuffled["before"] > 0.7 and shuffled["low"] > 0.1


def test_only_a_group_that_knows_the_outcome_adds_to_the_baseline(y):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(y), 3)))
    groups = {
        "guideline criteria": noise[[0]],
        "noise": noise[[1]],
        "signal": noise[[2]].add(2 * y, axis=0),
    }
    own = crt.Features.of(groups, noise.index)
    gains = controls.added_value(own, y, [0], ["guideline criteria"]).set_index("group")
    assert (gains.loc[["signal", "all groups"], "low"] > 0.1).all()
    assert gains.loc["noise", "low"] < 0
