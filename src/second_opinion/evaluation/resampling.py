"""The bootstrap by patient.

A patient's rows are not independent, so a resample draws patients with replacement and keeps all
their rows. Every model and every split sees the same draws, which makes differences paired.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numba
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from second_opinion.errors import InputError
from second_opinion.evaluation.ranking import ranking_scorer
from second_opinion.evaluation.scorers import Scorer, paired

BLOCK = 256  # resamples scored at once: wide enough for SIMD, small enough for the CPU's cache


@numba.njit(cache=True)
def _draw(rng: np.random.Generator, n_patients: int, n_resamples: int) -> np.ndarray:
    counts = np.zeros((n_resamples, n_patients), np.uint8)
    for row in counts:
        for _ in range(n_patients):
            row[int(rng.random() * n_patients)] += 1
    return counts


def patient_weights(n_patients: int, n_resamples: int, seed: int) -> Iterator[np.ndarray]:
    """Blocks ``(patients, resamples)`` of times drawn, after a first block of 1s: the data."""
    yield np.ones((n_patients, 1), np.uint8)
    rng = np.random.default_rng(seed)
    for done in range(0, n_resamples, BLOCK):
        yield np.ascontiguousarray(_draw(rng, n_patients, min(BLOCK, n_resamples - done)).T)


def number_patients(groups: ArrayLike | None, n_rows: int, name: str = "groups") -> np.ndarray:
    """Each row's patient, numbered from 0 in sorted order; without groups, a row is a patient."""
    if groups is None:
        return np.arange(n_rows)
    labels = np.asarray(groups)
    if labels.shape != (n_rows,) or pd.isna(labels).any():
        raise InputError(f"{name} must have {n_rows} values, none missing. Give one for each row.")
    return pd.factorize(labels, sort=True)[0]


def resample(
    y_true: ArrayLike,
    scores: Mapping[str, ArrayLike],
    groups: ArrayLike | None = None,
    splits: ArrayLike | None = None,
    scorer: Scorer = ranking_scorer,
    n_resamples: int = 10_000,
    seed: int = 0,
) -> pd.DataFrame:
    """Score several models on the same resamples of patients.

    ``scores`` maps each model to its predictions of ``y_true``. Returns *draws*: a column for each
    ``(model, metric)``, with the estimate in row 0 and a resample in each later row.

    Where test sets overlap, stack their rows and name each row's test set in ``splits``. A patient
    then has one weight in all of them, and each metric is averaged over the splits.
    """
    pairs = {model: paired(y_true, score) for model, score in scores.items()}
    n_rows = len(np.asarray(y_true))
    patient = number_patients(groups, n_rows)
    split = np.zeros(n_rows, int) if splits is None else number_patients(splits, n_rows, "splits")
    if n_resamples and patient.max() == 0:
        raise InputError("All rows belong to one group, so no interval can be found. Give several.")
    if seed < 0:
        raise InputError(f"seed is {seed}. Give 0 or more.")
    prepared, blocks = [], []
    with np.errstate(divide="ignore", invalid="ignore"):
        for rows in split == np.arange(split.max() + 1)[:, None]:
            members, local = np.unique(patient[rows], return_inverse=True)
            statistics = {m: scorer(y[rows], s[rows], local) for m, (y, s) in pairs.items()}
            prepared.append((members, statistics))
        for weights in patient_weights(int(patient.max()) + 1, n_resamples, seed):
            mean: dict[tuple[str, str], np.ndarray | float] = defaultdict(float)
            for members, statistics in prepared:
                own = weights[members]
                for model, statistic in statistics.items():
                    for metric, values in statistic(own).items():
                        mean[model, metric] += values / len(prepared)
            blocks.append(np.column_stack(list(mean.values())))
    columns = pd.MultiIndex.from_tuples(list(mean), names=["model", "metric"])
    return pd.DataFrame(np.concatenate(blocks), columns=columns)


def intervals(draws: pd.DataFrame) -> pd.DataFrame:
    """``estimate``, and the 2.5th and 97.5th percentiles ``low`` and ``high``, of each column.

    Resamples in which a metric is undefined, because they hold one class, are left out.
    """
    draws = draws.where(np.isfinite(draws))
    low, high = draws.iloc[1:].quantile([0.025, 0.975]).to_numpy()
    return pd.DataFrame({"estimate": draws.iloc[0], "low": low, "high": high})


def differences(draws: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Each other model's metrics minus those of ``reference``, with paired intervals."""
    others = draws.drop(columns=reference, level="model")
    return intervals(
        others - draws[reference][others.columns.get_level_values("metric")].to_numpy()
    )


def bootstrap(
    y_true: ArrayLike,
    y_score: ArrayLike,
    groups: ArrayLike | None = None,
    n_resamples: int = 10_000,
    seed: int = 0,
) -> pd.DataFrame:
    """``auroc``, ``auprc`` and ``min_re_p`` of one model, with 95% percentile intervals.

    ``groups`` names each row's patient; without it, rows are resampled. Returns the columns
    ``estimate``, ``low`` and ``high``.
    """
    if n_resamples < 1:
        raise InputError(f"n_resamples is {n_resamples}. Ask for at least 1.")
    draws = resample(y_true, {"": y_score}, groups, n_resamples=n_resamples, seed=seed)
    table = intervals(draws.droplevel("model", axis=1)).loc[["auroc", "auprc", "min_re_p"]]
    if table.estimate.isna().any():
        raise InputError("y_true has one class, so nothing can be ranked. Give rows of both.")
    return table
