"""What flagging the patients at or above a threshold of risk would do.

A flag predicts reduced benefit, so a false positive is a patient who would have benefited::

    F_beta      = (1 + beta^2) TP / ((1 + beta^2) TP + beta^2 FN + FP)
    net benefit = (TP - FP t / (1 - t)) / n        at threshold t

The paper gives no threshold. We use two rules, and tune neither: a risk of 0.5, which is
scikit-learn's default, and the paper's *flag rate*, the share of its test patients that it flagged.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.stats.proportion import proportion_confint

from second_opinion.evaluation.resampling import intervals, resample
from second_opinion.evaluation.scorers import Statistic, patient_totals

THRESHOLDS = np.arange(1, 100) / 100
FLAG_RATE = 0.14  # 28 of 200, as checks.arithmetic recovers from the paper's scores


def thresholds(risk: ArrayLike) -> dict[str, float]:
    """The threshold of each rule: ``half``, and the ``flag-rate`` one for these risks."""
    return {"half": 0.5, "flag-rate": float(np.quantile(np.asarray(risk), 1 - FLAG_RATE))}


def f_beta(tp: Any, fp: Any, fn: Any, beta: float = 0.1) -> Any:
    """The weighted harmonic mean of precision and recall; a small ``beta`` favours precision."""
    return (1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp)


def operating_points(
    y: ArrayLike, risk: ArrayLike, thresholds: Any = THRESHOLDS, beta: float = 0.1
) -> pd.DataFrame:
    """A row for each threshold: ``tp, fp, fn, tn`` and the scores that follow from them."""
    event = np.asarray(y, bool)
    risk = np.asarray(risk, float)
    t = pd.Index(thresholds, dtype=float, name="threshold")
    fn = pd.Series(np.sort(risk[event]).searchsorted(t), t)
    tn = pd.Series(np.sort(risk[~event]).searchsorted(t), t)
    tp = event.sum() - fn
    fp = (~event).sum() - tn
    return pd.DataFrame({"tp": tp, "fp": fp, "fn": fn, "tn": tn}).assign(
        precision=tp / (tp + fp),
        recall=tp / (tp + fn),
        false_positive_rate=fp / (fp + tn),
        f_beta=f_beta(tp, fp, fn, beta),
        accuracy=(tp + tn) / len(event),
        net_benefit=(tp - fp * (t / (1 - t))) / len(event),
    )


def wilson(right: int, n: int) -> tuple[float, float, float]:
    """A share and its 95% Wilson interval; NaN if ``n`` is 0."""
    if n == 0:
        return np.nan, np.nan, np.nan
    low, high = proportion_confint(right, n, method="wilson")
    return right / n, low, high


def scores_at(y: ArrayLike, risk: ArrayLike, threshold: float, beta: float = 0.1) -> pd.DataFrame:
    """The paper's four scores: three with Wilson intervals, and F-beta with a bootstrap one."""

    def scorer(y_true: np.ndarray, y_score: np.ndarray, patient: np.ndarray) -> Statistic:
        flag = y_score >= threshold
        totals = patient_totals(patient, flag * y_true, flag * (1 - y_true), ~flag * y_true)

        def statistic(weights: np.ndarray) -> dict[str, np.ndarray]:
            tp, fp, fn = totals @ weights
            return {"f_beta": f_beta(tp, fp, fn, beta)}

        return statistic

    tp, fp, fn, tn = operating_points(y, risk, [threshold])[["tp", "fp", "fn", "tn"]].iloc[0]
    rows = {
        "precision": wilson(tp, tp + fp),
        "recall": wilson(tp, tp + fn),
        "accuracy": wilson(tp + tn, tp + fp + fn + tn),
        "f_beta": tuple(intervals(resample(y, {"": risk}, scorer=scorer)).iloc[0]),
    }
    scores = pd.DataFrame.from_dict(rows, "index", columns=["estimate", "low", "high"])
    return scores.rename_axis("metric")


def decision_curve(y: ArrayLike, risk: ArrayLike) -> pd.DataFrame:
    """Net benefit by threshold, of the ``model`` and of flagging ``everyone``; nobody scores 0."""
    model = operating_points(y, risk)
    everyone = operating_points(y, np.ones_like(risk, float))
    return pd.DataFrame({"model": model["net_benefit"], "everyone": everyone["net_benefit"]})
