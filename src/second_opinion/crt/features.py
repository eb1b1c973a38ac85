"""One row of raw features for each patient, and the pipeline that turns rows into numbers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.crt import text
from second_opinion.crt.transformers import BoundedScaler, CommonColumns, LmiBigrams, NoteVectors

BASELINES = ("baseline LVEF", "guideline criteria")  # for comparison; not the paper's features
ENOUGH_WORDS = 100_000  # with fewer, word2vec also reads the training patients' notes


@dataclass(frozen=True)
class Features:
    """A ``table`` with a row for each patient that depends on no other patient and no outcome.

    Structured columns are named ``group: feature``. A cell of ``bigrams`` is a sparse row of
    counts of the ``bigrams`` named here, and a cell of ``note vectors`` is a sparse matrix of notes
    by words, whose word2vec ``vectors`` were learnt from the patients in ``corpus``.
    """

    table: pd.DataFrame
    bigrams: np.ndarray
    vectors: np.ndarray
    corpus: str

    @property
    def groups(self) -> list[str]:
        """The paper's groups of features that these patients have."""
        groups = dict.fromkeys(column.partition(":")[0] for column in self.table)
        return [group for group in groups if group not in BASELINES]


def assemble(
    groups: Mapping[str, pd.DataFrame],
    notes: pd.DataFrame,
    patients: pd.Index,
    train: np.ndarray,
    dimensions: int = 50,
    seed: int = 0,
) -> Features:
    """Join structured ``groups`` to the counts of ``notes``, which has ``patient_id`` and ``text``.

    word2vec is trained once, on the notes of people who are not among ``patients``. If those are
    too few, it also reads those of the patients at positions ``train``.
    """
    tokens, words = text.tokenise(notes["text"].tolist())
    owners = patients.get_indexer(notes["patient_id"])
    background, corpus = owners < 0, "excluded patients"
    if sum(len(tokens[i]) for i in np.flatnonzero(background)) < ENOUGH_WORDS:
        background, corpus = background | np.isin(owners, train), "excluded and training patients"
    known, vectors = text.train_word2vec(
        [tokens[i] for i in np.flatnonzero(background)], words, dimensions, seed
    )
    own: list[list[np.ndarray]] = [[] for _ in patients]
    for note in np.flatnonzero(owners >= 0):
        own[owners[note]].append(tokens[note])
    rows, bigrams = text.bigram_counts(own, words)
    cells = {"bigrams": rows, "note vectors": text.word_counts(own, known, len(words))}
    counted = pd.DataFrame(
        {name: np.fromiter(column, object) for name, column in cells.items()}, patients
    )
    numbers = [frame.add_prefix(f"{group}: ").astype("float32") for group, frame in groups.items()]
    return Features(pd.concat([*numbers, counted], axis=1), bigrams, vectors, corpus)


def feature_pipeline(features: Features, groups: Iterable[str] | None = None) -> Pipeline:
    """An unfitted transformer from rows of ``features.table`` to standardised numbers.

    ``groups`` defaults to all of the paper's. Put a classifier after it and use it like any other.
    """
    learnt = {"bigrams": LmiBigrams(), "note vectors": NoteVectors(features.vectors)}
    steps = [
        (group, learnt[group], group)
        if group in learnt
        else (group, CommonColumns(), [c for c in features.table if c.startswith(f"{group}: ")])
        for group in groups or features.groups
    ]
    return Pipeline([("groups", ColumnTransformer(steps)), ("scale", BoundedScaler())])


def top_bigrams(
    features: Features, y: np.ndarray, train: np.ndarray, shared_by: int = SMALLEST
) -> pd.DataFrame:
    """Training patients' bigrams in order of LMI with reduced benefit, as in the paper's Table 3.

    A bigram is listed only if the notes of at least ``shared_by`` of those patients hold it.
    """
    rows = features.table["bigrams"].iloc[train]
    lmi = LmiBigrams().fit(rows, y[train]).lmi_[1]
    holders = np.bincount(np.concatenate([row.indices for row in rows]), minlength=len(lmi))
    table = pd.DataFrame({"bigram": features.bigrams, "LMI × 1,000": 1000 * lmi})
    table = table[(holders >= shared_by) & (lmi > 0)]
    return table.sort_values("LMI × 1,000", ascending=False, kind="stable", ignore_index=True)
