"""The controls that the paper leaves out. They reuse every patient, and choose nothing."""

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

from second_opinion.crt.checks.decisions import FLAGGED, operating_points, small
from second_opinion.crt.features import BASELINES, Features
from second_opinion.crt.fitting import Candidate, Split, predict
from second_opinion.crt.selection import Selection
from second_opinion.errors import InputError
from second_opinion.evaluation.calibration import calibration_curve, calibration_scorer
from second_opinion.evaluation.resampling import differences, intervals, resample

FOLDS = 5
RESAMPLES = 2000


def many_splits(y: np.ndarray, repeats: int, seed: int = 0) -> list[Split]:
    """Five 80/20 splits for each repeat, in which every patient is held out once."""
    if repeats < 1:
        raise InputError(f"repeats is {repeats}. Ask for at least 1.")
    return list(
        RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=repeats, random_state=seed).split(y, y)
    )


def _ridge(*groups: str) -> Candidate:
    return Candidate("lr", {"C": 0.5}, groups)


def auroc_draws(y: np.ndarray, risks: pd.DataFrame) -> pd.DataFrame:
    """Bootstrap draws of each column's mean AUROC over splits, with one weight for each patient."""
    split, patient = (risks.index.get_level_values(level) for level in ("split", "patient"))
    draws = resample(y[patient], dict(risks.items()), patient, split, n_resamples=RESAMPLES)
    return draws.xs("auroc", axis=1, level="metric", drop_level=False)


def split_scores(y: np.ndarray, risks: pd.Series, chosen: Selection) -> pd.DataFrame:
    """Each split's precision and recall under two rules, indexed by ``rule, split``.

    One keeps the chosen threshold. The other flags as large a share as the paper's model did.
    """
    rows = {}
    for split, risk in risks.groupby("split"):
        outcome, top = y[risk.index.get_level_values("patient")], risk.quantile(1 - FLAGGED)
        for rule, threshold in {"chosen threshold": chosen.threshold, "highest risks": top}.items():
            rows[rule, split] = operating_points(outcome, risk, [threshold]).iloc[0]
    scores = pd.DataFrame.from_dict(rows, "index").rename_axis(["rule", "split"])
    return scores[["precision", "recall"]].sort_index()


def compare_models(
    features: Features, y: np.ndarray, splits: list[Split], chosen: Selection, seed: int = 0
) -> pd.DataFrame:
    """Each classifier's cross-validated AUROC at its best settings, and its gap to XGBoost."""
    draws = auroc_draws(y, predict(features, y, splits, dict(sorted(chosen.best.items())), seed))
    gaps = differences(draws, "xgboost").droplevel("metric")
    return intervals(draws).droplevel("metric").join(gaps.add_prefix("gap_"))


def added_value(features: Features, y: np.ndarray, splits: list[Split]) -> pd.DataFrame:
    """What each group of features, and all together, add to the AUROC of each baseline.

    Every model is a ridge logistic regression with a fixed penalty. Returns ``baseline, group``,
    the baseline's own ``auroc``, and the paired difference ``estimate, low, high``.
    """
    additions = {group: [group] for group in features.groups} | {"all groups": features.groups}
    candidates = {base: _ridge(base) for base in BASELINES} | {
        f"{base}+{name}": _ridge(base, *groups)
        for base in BASELINES
        for name, groups in additions.items()
    }
    draws, parts = auroc_draws(y, predict(features, y, splits, candidates)), []
    for base in BASELINES:
        gains = differences(draws[[base, *(f"{base}+{name}" for name in additions)]], base)
        parts.append(
            gains.assign(baseline=base, group=list(additions), auroc=draws[base].iloc[0, 0])
        )
    return pd.concat(parts, ignore_index=True)[
        ["baseline", "group", "auroc", "estimate", "low", "high"]
    ]


def leakage(features: Features, y: np.ndarray, repeats: int, seed: int = 0) -> pd.DataFrame:
    """AUROC of bigrams selected ``inside`` each fold or ``before`` splitting, and the inflation.

    With shuffled outcomes there is nothing to learn, so an honest AUROC is near 0.5.
    """
    rows = {}
    for name, outcome in {
        "as recorded": y,
        "shuffled": np.random.default_rng(seed).permutation(y),
    }.items():
        splits, model = many_splits(outcome, repeats, seed), {"risk": _ridge("bigrams")}
        risks = {
            when: predict(features, outcome, splits, model, leak=when == "before")["risk"]
            for when in ("inside", "before")
        }
        draws = auroc_draws(outcome, pd.DataFrame(risks))
        rows[name] = {**draws.iloc[0].droplevel("metric"), **differences(draws, "inside").iloc[0]}
    return pd.DataFrame.from_dict(rows, "index").rename_axis("outcomes")


def text_scores(features: Features, y: np.ndarray, splits: list[Split]) -> pd.DataFrame:
    """The cross-validated AUROC of the bigrams alone, and of the note vectors alone."""
    candidates = {group: _ridge(group) for group in ("bigrams", "note vectors")}
    draws = auroc_draws(y, predict(features, y, splits, candidates))
    return intervals(draws).droplevel("metric").rename_axis("features")


def once_each(risks: pd.Series) -> np.ndarray:
    """Every patient's risk from the first repeat, in the patients' order."""
    return risks.loc[: FOLDS - 1].droplevel("split").sort_index().to_numpy()


def calibration_bins(y: np.ndarray, risk: np.ndarray, smallest: int = 1) -> pd.DataFrame:
    """The calibration curve in ten bins, or in as many as leave no count below ``smallest``."""
    for n_bins in range(10, 0, -1):
        curve = calibration_curve(y, risk, n_bins=n_bins)
        if not small([curve["events"], curve["n"] - curve["events"]], smallest):
            break
    return curve


def calibration_scores(y: np.ndarray, risk: np.ndarray) -> pd.DataFrame:
    """The calibration slope and intercept, and the Brier score, with intervals."""
    draws = resample(y, {"": risk}, scorer=calibration_scorer, n_resamples=RESAMPLES)
    return intervals(draws).droplevel("model")
