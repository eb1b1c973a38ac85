"""The controls that the paper leaves out. They reuse every patient, and choose nothing.

Each seed deals the patients into five 80/20 splits and fixes the classifiers' randomness. An
estimate is the mean over splits and seeds, and its interval resamples patients and seeds.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from second_opinion.crt.decisions import operating_points, thresholds
from second_opinion.crt.features import BASELINES, Features
from second_opinion.crt.fitting import Candidate, Split, predict
from second_opinion.evaluation.calibration import calibration_scorer
from second_opinion.evaluation.ranking import ranking_scorer
from second_opinion.evaluation.resampling import differences, intervals, resample
from second_opinion.evaluation.scorers import Scorer

FOLDS = 5
RESAMPLES = 2000
ALL_GROUPS = "all groups"


def five_splits(y: np.ndarray, seed: int = 0) -> list[Split]:
    """Five 80/20 splits, in which every patient is held out once."""
    return list(StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(y, y))


def ridge(*groups: str) -> Candidate:
    """A logistic regression on these groups, with one fixed penalty."""
    return Candidate(LogisticRegression(C=0.5, max_iter=1000), groups)


def cross_validate(
    features: Features,
    y: np.ndarray,
    candidates: Mapping[str, Candidate],
    seeds: Sequence[int] = (0, 1, 2),
    leak: bool = False,
) -> pd.DataFrame:
    """Each candidate's held-out risks, indexed by ``seed, split, patient``."""
    risks = [predict(features, y, five_splits(y, seed), candidates, seed, leak) for seed in seeds]
    return pd.concat(risks, keys=list(seeds), names=["seed"])


def first_seed(risks: pd.Series) -> pd.Series:
    """The risks of the first five splits, which hold every patient once."""
    seed = risks.index.get_level_values("seed")
    return risks[seed == seed[0]]


def once_each(risks: pd.Series) -> np.ndarray:
    """Every patient's held-out risk under the first seed, in the patients' order."""
    return first_seed(risks).droplevel(["seed", "split"]).sort_index().to_numpy()


def draws(y: np.ndarray, risks: pd.DataFrame, scorer: Scorer = ranking_scorer) -> pd.DataFrame:
    """Bootstrap draws, as from ``evaluation.resample``, of the risks from ``cross_validate``."""
    by_seed = []
    for _, own in risks.groupby("seed"):
        split = own.index.get_level_values("split")
        patient = own.index.get_level_values("patient")
        # Each call draws the same patients, so a patient has one weight under every seed.
        by_seed.append(resample(y[patient], dict(own.items()), patient, split, scorer, RESAMPLES))
    n_seeds = len(by_seed)
    times = np.random.default_rng(0).multinomial(n_seeds, [1 / n_seeds] * n_seeds, RESAMPLES + 1)
    times[0] = 1  # row 0 is the estimate
    weighted = [frame.mul(times[:, seed], axis=0) for seed, frame in enumerate(by_seed)]
    return sum(weighted[1:], weighted[0]) / n_seeds


def auroc_draws(y: np.ndarray, risks: pd.DataFrame) -> pd.DataFrame:
    """The draws of AUROC alone."""
    return draws(y, risks).xs("auroc", axis=1, level="metric", drop_level=False)


def calibration_scores(y: np.ndarray, risks: pd.Series) -> pd.DataFrame:
    """The calibration slope and intercept, and the Brier score, with intervals."""
    return intervals(draws(y, risks.to_frame("risk"), calibration_scorer)).droplevel("model")


def split_scores(y: np.ndarray, risks: pd.Series) -> pd.DataFrame:
    """The ``operating_points`` and the number ``flagged``, for each ``rule, seed, split``."""
    rows = []
    for (seed, split), risk in risks.groupby(["seed", "split"]):
        rules = thresholds(risk)
        outcome = y[risk.index.get_level_values("patient")]
        points = operating_points(outcome, risk, list(rules.values()))
        flagged = points["tp"] + points["fp"]
        rows.append(points.assign(rule=list(rules), seed=seed, split=split, flagged=flagged))
    return pd.concat(rows, ignore_index=True)


def added_value(
    features: Features,
    y: np.ndarray,
    seeds: Sequence[int] = (0, 1, 2),
    baselines: Sequence[str] = BASELINES,
) -> pd.DataFrame:
    """What each group of features, and all together, add to the AUROC of each baseline.

    Every model is a ``ridge``. Returns ``baseline, group``, the baseline's own ``auroc``, and the
    paired difference ``estimate, low, high``.
    """
    additions = {group: [group] for group in features.groups}
    additions[ALL_GROUPS] = features.groups
    candidates = {}
    for baseline in baselines:
        candidates[baseline] = ridge(baseline)
        for name, groups in additions.items():
            candidates[f"{baseline} + {name}"] = ridge(baseline, *groups)
    aurocs = auroc_draws(y, cross_validate(features, y, candidates, seeds))
    parts = []
    for baseline in baselines:
        larger = [f"{baseline} + {name}" for name in additions]
        gains = differences(aurocs[[baseline, *larger]], baseline)
        own = aurocs[baseline, "auroc"].iloc[0]
        parts.append(gains.assign(baseline=baseline, group=list(additions), auroc=own))
    table = pd.concat(parts, ignore_index=True)
    return table[["baseline", "group", "auroc", "estimate", "low", "high"]]


def leakage(features: Features, y: np.ndarray, seeds: Sequence[int] = (0, 1, 2)) -> pd.DataFrame:
    """AUROC of bigrams selected ``inside`` each fold or ``before`` splitting, and the inflation.

    With shuffled outcomes there is nothing to learn, so an honest AUROC is near 0.5.
    """
    shuffled = np.random.default_rng(seeds[0]).permutation(y)
    model = {"risk": ridge("bigrams")}
    rows = {}
    for name, outcome in {"as recorded": y, "shuffled": shuffled}.items():
        inside = cross_validate(features, outcome, model, seeds)["risk"]
        before = cross_validate(features, outcome, model, seeds, leak=True)["risk"]
        aurocs = auroc_draws(outcome, pd.DataFrame({"inside": inside, "before": before}))
        inflation = differences(aurocs, "inside").iloc[0]
        rows[name] = {**aurocs.iloc[0].droplevel("metric"), **inflation}
    return pd.DataFrame.from_dict(rows, "index").rename_axis("outcomes")
