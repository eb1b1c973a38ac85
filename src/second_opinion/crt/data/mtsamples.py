"""Real notes for checking the text methods: the MTSamples transcriptions.

The labels in ``data/published/crt_mtsamples_labels.csv`` were made by a language model, and no
clinician has checked them. The rules were written with sight of them, so agreement shows that
the rules read real reports, and overstates their accuracy on new ones.
"""

import hashlib
from collections import Counter
from pathlib import Path

import pandas as pd
import rdata

from second_opinion.audit.papers import published
from second_opinion.crt.data.findings import CONCEPTS, extract_findings


def read_mtsamples(path: Path) -> pd.DataFrame:
    """The notes of ``mtsamples.rda``, as ``specialty, title, text``.

    Empty notes are left out. One listed under several specialties is kept once, under the first.
    """
    names = {"medical_specialty": "specialty", "sample_name": "title", "transcription": "text"}
    notes = rdata.read_rda(path, default_encoding="utf-8")["mtsamples"]
    notes = notes[list(names)].rename(columns=names).astype(str).fillna("")
    notes = notes.apply(lambda column: column.str.strip())
    return notes[notes["text"] != ""].drop_duplicates("text").reset_index(drop=True)


def digest(text: str) -> str:
    """The name by which the labels refer to a note."""
    return "n" + hashlib.sha256(text.encode()).hexdigest()[:12]


def agreement(notes: pd.DataFrame) -> pd.DataFrame:
    """For each concept, how the values found in the labelled passages agree with the labels.

    ``precision`` is ``agreed / found`` and ``recall`` is ``agreed / labelled``. Each passage is
    read alone, as it was labelled, and earlier values count as well as current ones.
    """
    texts = {digest(text): text for text in notes["text"]}
    labels = published("crt_mtsamples_labels")
    counts = []
    for label in labels.itertuples():
        passage = texts[label.note][label.start : label.end]
        found = Counter(f.value for f in extract_findings(passage) if f.concept == label.concept)
        labelled = Counter(float(value) for value in label.expected.strip("[]").split())
        agreed = found & labelled
        counts.append((label.concept, 1, labelled.total(), found.total(), agreed.total()))
    table = pd.DataFrame(counts, columns=["concept", "passages", "labelled", "found", "agreed"])
    table = table.groupby("concept").sum()
    table = table.loc[[concept for concept in CONCEPTS if concept in table.index]].reset_index()
    return table.assign(
        precision=table["agreed"] / table["found"], recall=table["agreed"] / table["labelled"]
    )
