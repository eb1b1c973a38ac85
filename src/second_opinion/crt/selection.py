"""The paper's protocol: an 80/20 split, and a search by 3-fold cross-validation of F-beta."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

from second_opinion.crt.classifiers import MODELS, Classifier, describe_settings, search_space
from second_opinion.crt.decisions import operating_points, thresholds
from second_opinion.crt.features import Features
from second_opinion.crt.fitting import Candidate, Split, predict
from second_opinion.errors import InputError
from second_opinion.evaluation.ranking import auroc

FEWEST = 11  # in each class: an SVM is calibrated on folds within folds within the training set


@dataclass(frozen=True)
class Selection:
    """The search's ``table``, and each model's ``best`` classifier, unfitted; both best first."""

    table: pd.DataFrame
    best: dict[str, Classifier]

    @property
    def model(self) -> str:
        """The name of the winning model."""
        return next(iter(self.best))

    @property
    def classifier(self) -> Classifier:
        """The winning classifier."""
        return self.best[self.model]


def split_patients(y: np.ndarray, seed: int = 0, source: str = "The cohort") -> Split:
    """Positions of 80% of the patients for training and 20% for the test, stratified by outcome."""
    events = int(np.sum(y))
    others = len(y) - events
    if min(events, others) < FEWEST:
        cause = "too few patients for the folds"
        if events == 0 or others == 0:
            cause = "the outcome has one class"
        raise InputError(
            f"{source}: {cause}: {events} with reduced benefit and {others} without. Training "
            f"needs at least {FEWEST} of each. Add patients; "
            "'second-opinion check' shows who is excluded."
        )
    train, test = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=seed)
    return np.sort(train), np.sort(test)


def check_beta(beta: float) -> None:
    """Refuse a weight of recall that gives no F-score."""
    if not 0 < beta < np.inf:
        raise InputError(f"beta is {beta}. Give a number above 0; the paper's is 0.1.")


def best_first(table: pd.DataFrame) -> pd.DataFrame:
    """A search's rows in order of F-beta. AUROC breaks a tie, as between two that flag nobody."""
    return table.sort_values(["f_beta", "auroc"], ascending=False, kind="stable")


def _mean_over_folds(y: np.ndarray, risks: pd.Series, rule: str, beta: float) -> pd.Series:
    folds = []
    for _, risk in risks.groupby("split"):
        outcome = y[risk.index.get_level_values("patient")]
        point = operating_points(outcome, risk, [thresholds(risk)[rule]], beta).iloc[0]
        flagged = (point["tp"] + point["fp"]) / len(risk)
        folds.append({"f_beta": point["f_beta"], "flagged": flagged, "auroc": auroc(outcome, risk)})
    return pd.DataFrame(folds).mean()


def select_model(
    features: Features,
    y: np.ndarray,
    train: np.ndarray,
    models: str | Iterable[str] | Mapping[str, Any] = tuple(MODELS),
    beta: float = 0.1,
    seed: int = 0,
    rule: str = "half",
) -> Selection:
    """Score every setting of every model by 3-fold cross-validation of the patients at ``train``.

    ``models`` lists names, as ``"lr,mine.py:Trees"``, or maps names to scikit-learn classifiers.
    Patients are flagged by ``rule``; see ``decisions.thresholds``. The table has ``model,
    settings``, and the means over the folds of ``f_beta``, the share ``flagged`` and ``auroc``.
    """
    check_beta(beta)
    rows, classifiers = [], []
    for model, settings in search_space(models).items():
        rows += [{"model": model, "settings": words} for words in describe_settings(settings)]
        classifiers += settings
    folds = StratifiedKFold(3, shuffle=True, random_state=seed).split(train, y[train])
    splits = [(train[inside], train[outside]) for inside, outside in folds]
    candidates = {str(row): Candidate(classifier) for row, classifier in enumerate(classifiers)}
    risks = predict(features, y, splits, candidates, seed)
    scores = [_mean_over_folds(y, risks[name], rule, beta) for name in candidates]
    table = best_first(pd.DataFrame(rows).join(pd.DataFrame(scores)))
    best = {model: classifiers[row] for row, model in table["model"].drop_duplicates().items()}
    return Selection(table.reset_index(drop=True), best)
