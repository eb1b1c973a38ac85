"""One row of raw features for each patient, and the pipeline that turns rows into numbers.

The paper's final model reads the structured features of its Table 1 and bigrams from the notes.
``make_features`` gives those. The paper also describes note vectors: ``with_note_vectors``.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from second_opinion.crt import text
from second_opinion.crt.data.definitions import traits
from second_opinion.crt.data.records import Records
from second_opinion.crt.structured import structured_features
from second_opinion.crt.transformers import BoundedScaler, CommonColumns, LmiBigrams, NoteVectors
from second_opinion.errors import InputError
from second_opinion.runtime.jobs import cached

BASELINES = ("baseline LVEF", "guideline criteria")  # for comparison; not the paper's features
ENOUGH_WORDS = 100_000  # with fewer, word2vec also reads the training patients' notes


@dataclass(frozen=True)
class Features:
    """A ``table`` with a row for each patient, which depends on no outcome.

    ``columns`` lists the table's columns for each group of features. A cell of the column
    ``bigrams`` is a sparse row of counts of the ``bigrams`` named here. A cell of ``note vectors``
    is a sparse matrix of notes by ``words``, whose ``vectors`` were learnt from ``corpus``.
    """

    table: pd.DataFrame
    columns: dict[str, list[str]]
    bigrams: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    words: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    vectors: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    corpus: str = ""

    @classmethod
    def of(cls, groups: Mapping[str, pd.DataFrame], patients: pd.Index) -> Self:
        """Features from a table of numbers for each group. A column with no value is left out."""
        table, columns = [pd.DataFrame(index=patients)], {}
        for group, numbers in groups.items():
            known = numbers.dropna(axis=1, how="all").add_prefix(f"{group}: ")
            if len(known.columns):
                table.append(known.astype("float32"))
                columns[group] = list(known.columns)
        return cls(pd.concat(table, axis=1), columns)

    @property
    def groups(self) -> list[str]:
        """The groups that a model reads by default: all but the baselines."""
        return [group for group in self.columns if group not in BASELINES]

    def with_counts(self, group: str, counts: Iterable[object]) -> Self:
        """These features with one more column, which holds each patient's sparse ``counts``."""
        column = pd.Series(np.fromiter(counts, object), self.table.index, name=group)
        table = pd.concat([self.table, column], axis=1)
        return replace(self, table=table, columns=self.columns | {group: [group]})


def _baselines(past: Records, structured: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    guideline = past.definitions[past.definitions["guideline"] == 1]
    return {
        "baseline LVEF": pd.DataFrame({"lvef": structured["cardiology"]["lvef latest"]}),
        "guideline criteria": traits(past.tables, guideline),
    }


def _in_order(notes: pd.DataFrame) -> pd.DataFrame:
    """word2vec depends on the order of its sentences, and a file's order must not matter."""
    notes = notes.filter(["patient_id", "date", "text"])
    return notes.sort_values(list(notes.columns), ignore_index=True)


def make_features(past: Records) -> Features:
    """The paper's features and the two baselines, from the result of ``before_implant``."""
    structured = structured_features(past.tables)
    groups = structured | _baselines(past, structured)
    return with_bigrams(Features.of(groups, past.tables["patients"].index), past.tables["notes"])


def with_bigrams(features: Features, notes: pd.DataFrame) -> Features:
    """Add the counts of bigrams in ``notes``, which has ``patient_id`` and ``text``."""
    patients = features.table.index
    counts, bigrams = cached(text.count_bigrams, notes=_in_order(notes), patients=patients)
    return replace(features.with_counts("bigrams", counts), bigrams=bigrams)


def with_note_vectors(
    features: Features, notes: pd.DataFrame, train: np.ndarray, dimensions: int = 50, seed: int = 0
) -> Features:
    """Add word2vec's vectors, and the counts of its words in each of the patients' ``notes``.

    word2vec is trained once, on the notes of people who are not in the table. If those are too
    few, it also reads those of the patients at the positions ``train``.
    """
    if dimensions < 1:
        raise InputError(f"dimensions is {dimensions}. Ask for at least 1.")
    counts, words, vectors, corpus = cached(
        _learn_words,
        notes=_in_order(notes),
        patients=features.table.index,
        train=train,
        dimensions=dimensions,
        seed=seed,
    )
    features = features.with_counts("note vectors", counts)
    return replace(features, words=words, vectors=vectors, corpus=corpus)


def _learn_words(
    notes: pd.DataFrame, patients: pd.Index, train: np.ndarray, dimensions: int, seed: int
) -> tuple[list, np.ndarray, np.ndarray, str]:
    tokens, words = text.tokenise(notes["text"])
    owners = patients.get_indexer(notes["patient_id"])
    lengths = np.array([len(note) for note in tokens])
    readable = owners < 0
    corpus = "excluded patients"
    if lengths[readable].sum() < ENOUGH_WORDS:
        readable |= np.isin(owners, train)
        corpus = "excluded and training patients"
    sentences = [tokens[note] for note in np.flatnonzero(readable)]
    known, vectors = text.train_word2vec(sentences, words, dimensions, seed)
    counts = text.word_counts(text.by_patient(tokens, owners, len(patients)), known, len(words))
    return counts, words[known], vectors, corpus


def second_cohort(features: Features, past: Records, other: Records) -> pd.DataFrame:
    """The patients of ``other`` as rows for a model fitted on ``features``, made from ``past``.

    Both are results of ``before_implant``. Nothing is learnt from the second cohort.
    """
    # Each feature comes from one patient's rows alone. Making them for both cohorts at once gives
    # every column of the first, even one for a code that the second never uses.
    together = {}
    for name, rows in past.tables.items():
        both = [_renamed(rows, "first "), _renamed(other.tables[name], "second ")]
        together[name] = pd.concat(both, ignore_index=name != "patients")
    patients = other.tables["patients"].index
    groups = {
        group: numbers.loc["second " + patients].set_axis(patients)
        for group, numbers in structured_features(together).items()
    }
    theirs = Features.of(groups | _baselines(other, groups), patients)
    notes = _in_order(other.tables["notes"])
    theirs = theirs.with_counts("bigrams", text.recount_bigrams(notes, patients, features.bigrams))
    if "note vectors" in features.columns:
        counts = text.recount_words(notes, patients, features.words)
        theirs = theirs.with_counts("note vectors", counts)
    return theirs.table.reindex(columns=features.table.columns)


def _renamed(rows: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """The rows with a prefix on each patient, since two hospitals may use the same numbers."""
    if "patient_id" in rows:
        return rows.assign(patient_id=prefix + rows["patient_id"].astype(str))
    return rows.set_axis(prefix + rows.index)


def feature_pipeline(features: Features, groups: Iterable[str] | None = None) -> Pipeline:
    """An unfitted transformer from rows of ``features.table`` to standardised numbers.

    ``groups`` defaults to ``features.groups``. Put a classifier after it, as after any other.
    """
    steps: list[tuple[str, object, str | list[str]]] = []
    for group in groups or features.groups:
        if group == "bigrams":
            steps.append((group, LmiBigrams(), group))
        elif group == "note vectors":
            steps.append((group, NoteVectors(features.vectors), group))
        else:
            steps.append((group, CommonColumns(), features.columns[group]))
    return Pipeline([("groups", ColumnTransformer(steps)), ("scale", BoundedScaler())])


def top_bigrams(features: Features, y: np.ndarray, train: np.ndarray) -> pd.DataFrame:
    """Training patients' bigrams in order of LMI with reduced benefit, as in the paper's Table 3.

    Returns ``bigram, lmi``, and the number of those ``patients`` whose notes hold it. A phrase of
    real notes can be a person's name, so a report never shows this table.
    """
    rows = features.table["bigrams"].iloc[train]
    lmi = LmiBigrams().fit(rows, y[train]).lmi_[1]
    held = np.concatenate([row.indices for row in rows])
    patients = np.bincount(held, minlength=len(lmi))
    table = pd.DataFrame({"bigram": features.bigrams, "lmi": lmi, "patients": patients})
    return table[lmi > 0].sort_values("lmi", ascending=False, kind="stable", ignore_index=True)
