"""Intervals over patients and training seeds.

A model trained from another seed is another model, so an estimate is the mean of each fit's metric,
over ``S`` splits and their seeds. Two things make it uncertain. Resampling patients covers the
first. For the second, with ``s_i`` the standard deviation over the ``n_i`` seeds of split ``i``::

    error = sqrt(sum(s_i ** 2 / n_i)) / S        freedom = sum(n_i - 1)

and each resample moves by ``error`` times a draw from Student's t. Redrawing three seeds with
replacement would not do: so few values understate their own spread, which the t allows for.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from second_opinion.evaluation.ranking import ranking_scorer
from second_opinion.evaluation.resampling import intervals, number_patients, resample
from second_opinion.evaluation.scorers import Scorer, evaluate


@dataclass(frozen=True, repr=False)
class Scored:
    """A model's metrics, or their differences from another's. Each metric is a column.

    ``draws`` holds the mean over fits: the estimate in row 0, and a resample of patients in each
    later row. ``fits`` has each fit's own value, indexed by split and seed. ``error`` is the
    standard error of the mean that comes from the seeds, with its degrees of ``freedom``.
    """

    draws: pd.DataFrame
    fits: pd.DataFrame
    error: pd.Series
    freedom: int

    @classmethod
    def of(cls, draws: pd.DataFrame, fits: pd.DataFrame) -> "Scored":
        """From draws and fits alone. A split with one seed adds nothing to the error."""
        by_split = fits.groupby(level=0)
        variance = (by_split.var() / by_split.count()).sum()
        return cls(draws, fits, np.sqrt(variance) / by_split.ngroups, len(fits) - by_split.ngroups)

    def mapped(self, function: Callable[[pd.DataFrame], pd.DataFrame]) -> "Scored":
        """With ``function`` applied to the draws and to the fits: to choose columns, for one."""
        return Scored.of(function(self.draws), function(self.fits))

    def minus(self, other: "Scored") -> "Scored":
        """The differences, paired by patient, and by seed too if both have the same seeds."""
        draws = self.draws - other.draws
        if self.fits.index.equals(other.fits.index):
            return Scored.of(draws, self.fits - other.fits)
        error = np.sqrt(self.error**2 + other.error**2)
        freedom = min((each.freedom for each in (self, other) if each.freedom), default=0)
        return Scored(draws, self.fits.iloc[:0], error, freedom)

    def intervals(self, seed: int = 0) -> pd.DataFrame:
        """``estimate``, ``low`` and ``high`` of each metric, over patients and seeds."""
        t = np.zeros(len(self.draws))
        if self.freedom:
            t[1:] = np.random.default_rng([seed, 1]).standard_t(self.freedom, len(t) - 1)
        return intervals(self.draws + np.outer(t, self.error[self.draws.columns]))


def score_fits(
    y_true: ArrayLike,
    by_seed: ArrayLike,
    groups: ArrayLike | None = None,
    splits: ArrayLike | None = None,
    scorer: Scorer = ranking_scorer,
    n_resamples: int = 10_000,
    seed: int = 0,
) -> Scored:
    """Score one model, whose predictions of ``y_true`` from each seed are a row of ``by_seed``.

    The other arguments are those of ``resample``. Calls that share them draw the same patients.
    """
    truth = np.asarray(y_true)
    scores = {str(repeat): each for repeat, each in enumerate(np.asarray(by_seed))}
    each = resample(truth, scores, groups, splits, scorer, n_resamples, seed)
    draws = sum((each[repeat] for repeat in scores), start=0 * each["0"]) / len(scores)

    labels = np.zeros(len(truth), int) if splits is None else np.asarray(splits)
    number = number_patients(labels, len(truth), "splits")
    fits = {
        (label, int(repeat)): evaluate(scorer, truth[number == i], values[number == i])
        for i, label in enumerate(np.unique(labels))
        for repeat, values in scores.items()
    }
    return Scored.of(draws, pd.DataFrame.from_dict(fits, orient="index"))
