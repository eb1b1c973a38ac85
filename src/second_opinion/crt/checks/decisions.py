"""What flagging the patients at or above a threshold of risk would do.

A flag predicts reduced benefit, so a false positive is a patient who would have benefited::

    F_beta      = (1 + beta^2) TP / ((1 + beta^2) TP + beta^2 FN + FP)
    net benefit = (TP - FP t / (1 - t)) / n        at threshold t
"""

from typing import Any

import numpy as np
import pandas as pd

THRESHOLDS = np.arange(1, 100) / 100
FLAGGED = 0.14  # the share of its test patients that the paper's model flags


def f_beta(tp: Any, fp: Any, fn: Any, beta: float = 0.1) -> Any:
    """The weighted harmonic mean of precision and recall; a small ``beta`` favours precision."""
    return (1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp)


def operating_points(
    y: Any, risk: Any, thresholds: Any = THRESHOLDS, beta: float = 0.1
) -> pd.DataFrame:
    """A row for each threshold: ``tp, fp, fn, tn`` and the scores that follow from them."""
    y, t = np.asarray(y, bool), pd.Index(thresholds, dtype=float, name="threshold")
    fn, tn = (
        pd.Series(np.sort(np.asarray(risk, float)[rows]).searchsorted(t), t) for rows in (y, ~y)
    )
    tp, fp, odds = y.sum() - fn, (~y).sum() - tn, t / (1 - t)
    return pd.DataFrame({"tp": tp, "fp": fp, "fn": fn, "tn": tn}).assign(
        precision=tp / (tp + fp),
        recall=tp / y.sum(),
        false_positive_rate=fp / (~y).sum(),
        f_beta=f_beta(tp, fp, fn, beta),
        accuracy=(tp + tn) / len(y),
        net_benefit=(tp - fp * odds) / len(y),
    )


def small(counts: Any, smallest: int) -> bool:
    """Whether any count is above 0 and below ``smallest``, and so may not be shown."""
    counts = np.abs(np.asarray(counts))
    return bool(((counts > 0) & (counts < smallest)).any())


def disclosable(
    y: Any, risk: Any, smallest: int, first: Any = (), beta: float = 0.1
) -> pd.DataFrame:
    """The operating points that can be shown together without revealing a count below ``smallest``.

    Two points reveal the patients between them, so each must differ from every other by none or by
    ``smallest``, in both classes. The thresholds in ``first`` have priority. With ``smallest`` of
    1, every point is kept.
    """
    points = operating_points(y, risk, pd.unique(np.r_[first, THRESHOLDS[::-1]]), beta)
    shown, kept = [np.zeros(2), np.array([np.sum(y), len(y) - np.sum(y)])], []
    for threshold, flagged in zip(points.index, points[["tp", "fp"]].to_numpy(), strict=True):
        if not small(flagged - shown, smallest):
            shown.append(flagged)
            kept.append(threshold)
    return points.loc[sorted(kept)]


def nearest_thresholds(points: pd.DataFrame, *wanted: float) -> list[float]:
    """The thresholds of ``points`` that are nearest to those ``wanted``; none if it is empty."""
    return list(points.index[points.index.get_indexer(wanted, "nearest")]) if len(points) else []


def decision_curve(y: Any, risk: Any, smallest: int = 1) -> pd.DataFrame:
    """Net benefit by threshold, of the ``model`` and of flagging ``everyone``; nobody scores 0."""
    model = disclosable(y, risk, smallest)["net_benefit"]
    everyone = operating_points(y, np.ones(len(y)))["net_benefit"]
    return pd.DataFrame({"model": model, "everyone": everyone})
