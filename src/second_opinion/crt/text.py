"""Notes as counts of words and bigrams, made once, and the word2vec vectors of their words.

As in the paper's "Unstructured data", words are lower-cased, and stop words, numbers and special
characters are removed. A bigram is two words that are then neighbours in one note.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

MIN_COUNT = 5  # rarer bigrams and words are dropped
WORD = re.compile(r"[^\W\d_]{2,}")  # two or more letters, of any alphabet

Notes = Sequence[np.ndarray]  # each note's words, as positions in a vocabulary


def tokenise(texts: Iterable[str]) -> tuple[list[np.ndarray], np.ndarray]:
    """Each text's words as positions in a vocabulary, and that vocabulary in alphabetical order."""
    numbers: dict[str, int] = {}

    @cache  # a corpus repeats its tokens, so each is cleaned once
    def clean(token: str) -> list[int]:
        words = [word for word in WORD.findall(token.lower()) if word not in ENGLISH_STOP_WORDS]
        return [numbers.setdefault(word, len(numbers)) for word in words]

    notes = []
    for text in texts:
        cleaned = map(clean, text.split())
        notes.append(np.fromiter(chain.from_iterable(cleaned), np.int32))
    words, rank = np.unique(np.array(list(numbers), object), return_inverse=True)
    rank = rank.astype(np.int32)
    return [rank[note] for note in notes], words


def by_patient(notes: Notes, owners: np.ndarray, n_patients: int) -> list[list[np.ndarray]]:
    """Each patient's notes. ``owners`` gives each note's patient, or -1 for nobody."""
    patients: list[list[np.ndarray]] = [[] for _ in range(n_patients)]
    for note, owner in zip(notes, owners, strict=True):
        if owner >= 0:
            patients[owner].append(note)
    return patients


def train_word2vec(
    notes: Notes, words: np.ndarray, dimensions: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Continuous bag of words. Returns the positions of the words it learnt, and their vectors."""
    from gensim.models import Word2Vec

    sentences = [words[note].tolist() for note in notes]
    model = Word2Vec(vector_size=dimensions, sg=0, min_count=MIN_COUNT, workers=1, seed=seed)
    model.build_vocab(sentences)
    if len(model.wv) > 1:
        model.train(sentences, total_examples=len(sentences), epochs=model.epochs)
    learnt = np.array(model.wv.index_to_key, object)
    return np.searchsorted(words, learnt), model.wv.vectors


def _joined(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """The arrays end to end; there may be none."""
    return np.concatenate([np.empty(0, np.int32), *arrays])


def _counts(rows: Sequence[np.ndarray], width: int) -> sparse.csr_array:
    """How often each row lists each column."""
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    columns = _joined(rows).astype(np.int32)
    ones = np.ones(len(columns), np.float32)
    matrix = sparse.csr_array((ones, columns, starts), (len(rows), width))
    matrix.sum_duplicates()
    return matrix


def word_counts(
    patients: Sequence[Notes], known: np.ndarray, n_words: int
) -> list[sparse.csr_array]:
    """For each patient, a matrix of notes by ``known`` words."""
    column_of = np.full(n_words, -1, np.int32)
    column_of[known] = np.arange(len(known))
    matrices = []
    for notes in patients:
        columns = [column_of[note] for note in notes]
        matrices.append(_counts([row[row >= 0] for row in columns], len(known)))
    return matrices


def count_bigrams(
    notes: pd.DataFrame, patients: pd.Index
) -> tuple[list[sparse.csr_array], np.ndarray]:
    """For each patient, one row of counts; and the columns' bigrams, in alphabetical order.

    Leaving out the rare bigrams here leaks nothing, since each training fold would drop them too.
    """
    notes = notes[notes["patient_id"].isin(patients)]
    tokens, words = tokenise(notes["text"])
    owners = patients.get_indexer(notes["patient_id"])
    # A bigram is coded as one number: first word * size + second word.
    size = np.int64(max(len(words), 1))
    codes = []
    for own in by_patient(tokens, owners, len(patients)):
        codes.append(_joined(note[:-1] * size + note[1:] for note in own))
    distinct, totals = np.unique(_joined(codes), return_counts=True)
    common = distinct[totals >= MIN_COUNT]
    column_of = pd.Index(common)
    rows = []
    for own_codes in codes:
        columns = column_of.get_indexer(own_codes)
        rows.append(_counts([columns[columns >= 0]], len(common)))
    first, second = np.divmod(common, size)
    return rows, words[first] + " " + words[second]


def _recount(
    notes: pd.DataFrame, patients: pd.Index, vocabulary: np.ndarray, length: int
) -> list[sparse.csr_array]:
    """For each patient, a matrix of notes by the ``vocabulary``'s phrases of ``length`` words."""
    counts = sparse.csr_array((len(notes), 0), dtype=np.float32)
    if len(vocabulary):
        counter = CountVectorizer(
            vocabulary=vocabulary,
            ngram_range=(length, length),
            stop_words="english",
            token_pattern=WORD.pattern,
            dtype=np.float32,
        )
        counts = sparse.csr_array(counter.transform(notes["text"]))
    positions = notes.groupby("patient_id").indices
    return [counts[positions.get(patient, np.empty(0, int))] for patient in patients]


def recount_words(
    notes: pd.DataFrame, patients: pd.Index, words: np.ndarray
) -> list[sparse.csr_array]:
    """As ``word_counts``, for the ``words`` of another cohort."""
    return _recount(notes, patients, words, 1)


def recount_bigrams(
    notes: pd.DataFrame, patients: pd.Index, bigrams: np.ndarray
) -> list[sparse.csr_array]:
    """As ``count_bigrams``, for the ``bigrams`` of another cohort."""
    by_note = _recount(notes, patients, bigrams, 2)
    return [sparse.csr_array(counts.sum(axis=0)[None]) for counts in by_note]
