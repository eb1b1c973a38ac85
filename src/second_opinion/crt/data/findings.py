"""The five cardiology findings, read from report text (Hu et al. 2019, Methods).

======================  ==========================================
``lvef``                left ventricular ejection fraction, percent
``qrs``                 QRS duration, ms
``nyha``                New York Heart Association class, 1 to 4
``lbbb``                left bundle branch block, true or false
``sinus_rhythm``        true or false
======================  ==========================================

One pass finds the concepts' names. A name in a form, a table or a list is read by its place there,
and any other by the words around it. Then the note's statements of each concept are weighed against
each other. A value in a sentence is current only if the sentence plainly states it of the present.
If its shape is unknown, or two readings remain, nothing is returned and the review sheet asks.
A range gives its midpoint and a bound gives the bound. Words without a number ("normal EF"),
goals, hypotheticals, reference ranges and relatives' findings give nothing.
"""

import datetime
import hashlib
from typing import NamedTuple

import pandas as pd

from second_opinion.crt.data.rules.language import prepare
from second_opinion.crt.data.rules.measures import MEASURES
from second_opinion.crt.data.rules.reading import EARLIER, IN_DOUBT
from second_opinion.crt.data.rules.reconcile import reconcile
from second_opinion.crt.data.rules.sections import sections_of
from second_opinion.crt.data.rules.statements import read_statements
from second_opinion.errors import InputError

CONCEPTS = (*MEASURES, "lbbb", "sinus_rhythm")
_TYPES = {
    "concept": str,
    "value": float,
    "start": int,
    "end": int,
    "historical": bool,
    "doubtful": bool,
    "note": int,
}


class Finding(NamedTuple):
    """One statement about the patient, made by ``text[start:end]``.

    ``historical`` marks a value that the text quotes or replaces, which the cohort ignores.
    """

    concept: str
    value: float | bool
    start: int
    end: int
    historical: bool


def _read(text: str, written: datetime.date | None) -> list[tuple[Finding, bool]]:
    """Every finding in order, and whether it is in doubt."""
    note = prepare(text, written)
    statements, name_starts = read_statements(text, note)
    sections = sections_of(note) if statements else []
    found = []
    for concept, readings in statements.items():
        for reading in reconcile(note, sections, readings, concept):
            start = name_starts.get(reading.start, reading.start)
            historical = reading.status == EARLIER
            finding = Finding(concept, reading.value, start, reading.end, historical)
            found.append((finding, reading.status == IN_DOUBT))
    return sorted(found, key=lambda pair: pair[0].start)


def extract_findings(text: str | None, written: datetime.date | None = None) -> list[Finding]:
    """Every LVEF, QRS duration, NYHA class, LBBB and sinus rhythm that ``text`` states, in order.

    A value that carries a date is historical, unless that date is ``written``, the note's own.
    Values in doubt are left out, and a missing text (``None``, NaN) has no findings.

    >>> [(f.value, f.historical) for f in extract_findings("EF 30-35% (was 20%). No LBBB.")]
    [(32.5, False), (20.0, True), (False, False)]
    """
    text, written = _checked(text, written)
    return [finding for finding, doubtful in _read(text, written) if not doubtful]


def _is_missing(value: object) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna([value])[0])


def _checked(text: object, written: object) -> tuple[str, datetime.date | None]:
    """A note's text and day, from whatever a data frame's cells may hold."""
    if not isinstance(text, str):
        if not _is_missing(text):
            raise InputError(
                f"text is of type {type(text).__name__}, not a string. Pass one note's text; "
                "for a table of notes, use findings_table."
            )
        text = ""
    if written is None or type(written) is datetime.date:
        return text, written
    if _is_missing(written):
        return text, None
    if isinstance(written, datetime.datetime):
        return text, written.date()
    raise InputError(f"written is {written!r}, not a date. Pass a datetime.date, or leave it out.")


def note_keys(notes: pd.DataFrame) -> pd.Series:
    """A name for each note that depends on its content alone, and not on its place in a file."""
    columns = (notes["patient_id"], notes["date"].dt.date, notes["type"], notes["text"])
    cells = zip(*(column.astype(str).fillna("").tolist() for column in columns), strict=True)
    contents = ("\0".join(note).encode() for note in cells)
    # The letter stops a spreadsheet from taking a key for a number.
    keys = ["n" + hashlib.sha256(content).hexdigest()[:16] for content in contents]
    return pd.Series(keys, notes.index, dtype=str)


def findings_table(notes: pd.DataFrame, doubtful: bool = False) -> pd.DataFrame:
    """One row for each finding in ``notes``, which has ``patient_id, date, type, text``.

    The columns are ``patient_id, date, type, concept, value, start, end, historical, doubtful``;
    ``key``, by which a correction names the row; and ``note``, the note's label in the index of
    ``notes``. True and false are 1 and 0. Readings in doubt are listed only if ``doubtful``.
    """
    if missing := [name for name in ("patient_id", "date", "type", "text") if name not in notes]:
        raise InputError(f"notes has no column {missing[0]!r}. Add it, or rename its column.")
    if not pd.api.types.is_datetime64_any_dtype(notes["date"]):
        raise InputError("notes: the column 'date' holds no dates. Use pandas.to_datetime on it.")
    rows = []
    dated = zip(notes["text"].tolist(), notes["date"].dt.date, strict=True)
    for position, (text, day) in enumerate(dated):
        for finding, in_doubt in _read(*_checked(text, day)):
            if doubtful or not in_doubt:
                rows.append((*finding, in_doubt, position))
    table = pd.DataFrame(rows, columns=list(_TYPES)).astype(_TYPES)
    positions = table.pop("note")
    owners = notes[["patient_id", "date", "type"]].assign(key=note_keys(notes), note=notes.index)
    table = owners.iloc[positions].reset_index(drop=True).join(table)
    table["key"] += "-" + table["concept"] + "-" + table["start"].astype(str)
    return table[["patient_id", "date", "type", *Finding._fields, "doubtful", "key", "note"]]
