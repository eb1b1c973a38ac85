"""Rank normalisation: each input becomes the normal score of its rank among training values.

Clinical measurements are skewed and hold wild errors, which would dominate a mean and a standard
deviation. A rank is indifferent to both.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

#: The quantiles at which the map is exact. It is linear between them, and flat outside.
QUANTILES = ndtr(np.linspace(-3, 3, 41))
#: Enough rows to place those quantiles, and few enough to sort at once.
MAX_ROWS = 20_000
#: Rows scaled at a time, so that reading them column by column stays in the processor's cache.
BLOCK = 4096


@dataclass(frozen=True, repr=False)
class Scaler:
    """For each column but those of zeros and ones, some of its values and their normal scores."""

    knots: dict[int, tuple[np.ndarray, np.ndarray]]

    def __call__(self, rows: np.ndarray, overwrite: bool = False) -> np.ndarray:
        """``rows`` scaled, as float32, with 0, the median, for whatever was missing.

        With ``overwrite``, float32 rows are scaled where they lie, which spares a copy.
        """
        scaled = np.asarray(rows, np.float32) if overwrite else np.empty(rows.shape, np.float32)
        for start in range(0, len(rows), BLOCK):
            block, out = rows[start : start + BLOCK].copy(), scaled[start : start + BLOCK]
            np.clip(block, 0, 1, out=out)
            for column, (values, scores) in self.knots.items():
                out[:, column] = np.interp(block[:, column], values, scores)
            out[np.isnan(out)] = 0
        return scaled


def fit_scaler(rows: np.ndarray, training: np.ndarray | None = None) -> Scaler:
    """Fit a scaler to ``rows`` (rows, columns), or only to those at the positions ``training``."""
    chosen = np.arange(len(rows)) if training is None else training
    if len(chosen) > MAX_ROWS:
        chosen = np.random.default_rng(0).choice(chosen, MAX_ROWS, replace=False)
    knots = {}
    for column, values in enumerate(rows[chosen].T):
        known = np.sort(values[np.isfinite(values)])
        if len(known) == 0:
            knots[column] = np.zeros(1), np.zeros(1)
        elif not ((known == 0) | (known == 1)).all():
            at = np.unique(known[(QUANTILES * len(known)).astype(int)])
            # Tied values share the middle of their ranks.
            ranks = (known.searchsorted(at, "left") + known.searchsorted(at, "right")) / 2
            knots[column] = at.astype(float), ndtri(ranks / len(known))
    return Scaler(knots)
