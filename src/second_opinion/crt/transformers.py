"""The parts of the features that are learnt from patients, as scikit-learn transformers.

Each is fitted on a training fold alone. They take columns of ``Features.table``.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import rel_entr
from sklearn.base import BaseEstimator, TransformerMixin

from second_opinion.crt.structured import MIN_PATIENTS
from second_opinion.crt.text import MIN_COUNT


def local_mutual_information(counts: np.ndarray) -> np.ndarray:
    """``LMI(w, l) = p(w, l) log(p(l | w) / p(l))`` from counts of shape (labels, bigrams)."""
    joint = counts / max(counts.sum(), 1)
    labels = joint.sum(axis=1, keepdims=True)
    bigrams = joint.sum(axis=0)
    return rel_entr(joint, labels * bigrams)  # x log(x / y), and 0 where x is 0


class CommonColumns(TransformerMixin, BaseEstimator):
    """Keeps the structured features that vary, and that five or more training patients have."""

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Choose ``columns_``."""
        values = X.to_numpy(np.float32)
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)  # these two pass over NaN
        patients = (np.abs(values) > 0).sum(axis=0)
        self.columns_ = varies & (patients >= MIN_PATIENTS)
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """The chosen columns."""
        return X.to_numpy(np.float32)[:, self.columns_]


class LmiBigrams(TransformerMixin, BaseEstimator):
    """``log(1 + count)`` of the ``k`` bigrams with the highest LMI for each outcome."""

    def __init__(self, k: int = 100) -> None:
        self.k = k

    def fit(self, X: pd.Series, y: Any) -> Self:
        """Rank the bigrams. ``lmi_`` is (2, bigrams), for benefit and then reduced benefit."""
        outcomes = np.stack([np.equal(y, 0), np.equal(y, 1)]).astype(float)
        counts = outcomes @ sparse.vstack(list(X), "csr")
        common = counts.sum(axis=0) >= MIN_COUNT
        self.lmi_ = local_mutual_information(counts * common)
        best = np.argsort(-self.lmi_, axis=1, kind="stable")[:, : self.k]
        favoured = np.take_along_axis(self.lmi_, best, axis=1) > 0
        self.columns_ = np.unique(best[favoured])
        return self

    def transform(self, X: pd.Series) -> np.ndarray:
        """The chosen bigrams of each patient."""
        counts = sparse.vstack(list(X), "csr")
        return np.log1p(counts[:, self.columns_].toarray())


class NoteVectors(TransformerMixin, BaseEstimator):
    """The mean over a patient's notes of each note's tf-idf-weighted mean word vector.

    ``idf(w) = 1 + log((1 + notes) / (1 + notes that hold w))``, over the training patients' notes.
    """

    def __init__(self, vectors: np.ndarray) -> None:
        self.vectors = vectors

    def fit(self, X: pd.Series, y: Any = None) -> Self:
        """Learn ``idf_``."""
        holding = sum(np.bincount(notes.indices, minlength=len(self.vectors)) for notes in X)
        total = sum(notes.shape[0] for notes in X)
        self.idf_ = (1 + np.log((1 + total) / (1 + holding))).astype(np.float32)
        return self

    def transform(self, X: pd.Series) -> np.ndarray:
        """One vector for each patient; NaN for a patient with no known word."""
        weighted = self.idf_[:, None] * self.vectors
        means = np.full((len(X), weighted.shape[1]), np.nan, np.float32)
        for row, notes in enumerate(X):
            if notes.nnz:
                # Summing the notes first leaves just one product with the vectors.
                totals = notes @ self.idf_
                shares = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)
                means[row] = (notes.T @ shares) @ weighted / np.count_nonzero(totals)
        return means


class BoundedScaler(TransformerMixin, BaseEstimator):
    """Standard scores from -5 to 5, so that one slip in a lab value cannot decide a prediction.

    A missing value becomes 0, the training mean.
    """

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        """Learn ``mean_`` and ``sd_`` from the values that are there."""
        known = np.maximum((~np.isnan(X)).sum(axis=0), 1)
        self.mean_ = np.nansum(X, axis=0, dtype=float) / known
        sd = np.sqrt(np.nansum((X - self.mean_) ** 2, axis=0) / known)
        self.sd_ = np.where(sd > 1e-9, sd, np.inf)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """The scores."""
        scores = np.nan_to_num((X - self.mean_) / self.sd_)
        return scores.clip(-5, 5).astype(np.float32)
