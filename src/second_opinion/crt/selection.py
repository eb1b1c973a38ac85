"""The paper's protocol: an 80/20 split, a 3-fold search on F-beta, and one use of the test set."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split
from statsmodels.stats.proportion import proportion_confint

from second_opinion.crt.checks.decisions import f_beta, operating_points
from second_opinion.crt.features import Features
from second_opinion.crt.fitting import Candidate, Split, predict
from second_opinion.errors import InputError
from second_opinion.evaluation.ranking import auroc
from second_opinion.evaluation.resampling import intervals, resample
from second_opinion.evaluation.scorers import Statistic, patient_totals

FEWEST = 11  # in each class: an SVM is calibrated on folds within folds within the training set
GRID = (
    *(Candidate("lr", {"C": c}) for c in (0.001, 0.003, 0.01, 0.1)),
    *(Candidate("svm", {"C": c}) for c in (0.3, 1, 3)),
    *(Candidate("random-forest", {"min_samples_leaf": leaf}) for leaf in (3, 10)),
    *(Candidate("xgboost", {"max_depth": d, "n_estimators": n}) for d in (2, 4) for n in (80, 200)),
)


@dataclass(frozen=True)
class Selection:
    """The search's ``table``, best first; each model's ``best`` candidate; and the final choice."""

    table: pd.DataFrame
    best: dict[str, Candidate]
    model: str
    threshold: float
    beta: float


def split_patients(y: np.ndarray, seed: int = 0, source: str = "The cohort") -> Split:
    """Positions of 80% of the patients for training and 20% for the test, stratified by outcome."""
    events, others = int(np.sum(y)), int(len(y) - np.sum(y))
    if min(events, others) < FEWEST:
        cause = (
            "too few patients for the folds" if events and others else "the outcome has one class"
        )
        raise InputError(
            f"{source}: {cause}: {events} with reduced benefit and {others} without. Training "
            f"needs at least {FEWEST} of each. Add patients; "
            "'second-opinion check' shows who is excluded."
        )
    train, test = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=seed)
    return np.sort(train), np.sort(test)


def select_model(
    features: Features, y: np.ndarray, train: np.ndarray, beta: float = 0.1, seed: int = 0
) -> Selection:
    """Search ``GRID`` by 3-fold cross-validation of the patients at ``train``.

    A candidate's threshold is the one with the best F-beta on its pooled out-of-fold risks, and
    that F-beta is its score. Of equal scores, the earlier candidate wins.
    """
    if not beta > 0:
        raise InputError(f"beta is {beta}. Give a number above 0; the paper's is 0.1.")
    folds = StratifiedKFold(3, shuffle=True, random_state=seed).split(train, y[train])
    splits = [(train[inside], train[outside]) for inside, outside in folds]
    risks = predict(features, y, splits, {str(i): one for i, one in enumerate(GRID)}, seed)
    outcome, rows = y[risks.index.get_level_values("patient")], []
    for one, (_, risk) in zip(GRID, risks.items(), strict=True):
        scores = operating_points(outcome, risk, beta=beta)["f_beta"]
        settings = ", ".join(f"{name} {value}" for name, value in one.settings.items())
        rows.append(
            (one.model, settings, scores.idxmax(), scores.max(), scores[0.5], auroc(outcome, risk))
        )
    table = pd.DataFrame(
        rows, columns=["model", "settings", "threshold", "Fβ", "Fβ at 0.5", "AUROC"]
    )
    table = table.sort_values("Fβ", ascending=False, kind="stable")
    best = {model: GRID[i] for i, model in table["model"].drop_duplicates().items()}
    model, threshold = table.iloc[0][["model", "threshold"]]
    return Selection(table.reset_index(drop=True), best, model, threshold, beta)


def predict_test(
    features: Features, y: np.ndarray, split: Split, chosen: Selection, seed: int = 0
) -> np.ndarray:
    """Refit the chosen model on all training patients, and predict the test patients."""
    risks = predict(features, y, [split], {"risk": chosen.best[chosen.model]}, seed)
    return risks["risk"].to_numpy()


def scores_at(y: np.ndarray, risk: np.ndarray, threshold: float, beta: float = 0.1) -> pd.DataFrame:
    """Precision, recall and accuracy with Wilson intervals, and F-beta with a bootstrap one."""
    tp, fp, fn, tn, *_ = operating_points(y, risk, [threshold]).iloc[0]
    shares = {"precision": (tp, tp + fp), "recall": (tp, tp + fn), "accuracy": (tp + tn, len(y))}
    rows = {
        metric: (k / n, *proportion_confint(k, n, method="wilson")) if n else (np.nan,) * 3
        for metric, (k, n) in shares.items()
    }

    def scorer(y_true: np.ndarray, y_score: np.ndarray, patient: np.ndarray) -> Statistic:
        flag = y_score >= threshold
        totals = patient_totals(patient, flag * y_true, flag * (1 - y_true), ~flag * y_true)
        return lambda weights: {"f_beta": f_beta(*(totals @ weights), beta)}  # type: ignore[call-arg]

    rows["f_beta"] = tuple(intervals(resample(y, {"": risk}, scorer=scorer)).iloc[0])
    return pd.DataFrame.from_dict(rows, "index", columns=["estimate", "low", "high"]).rename_axis(
        "metric"
    )
