"""The five cardiology findings, read from report text (Hu et al. 2019, Methods).

======================  ==========================================
``lvef``                left ventricular ejection fraction, percent
``qrs``                 QRS duration, ms
``nyha``                New York Heart Association class, 1 to 4
``lbbb``                left bundle branch block, true or false
``sinus_rhythm``        true or false
======================  ==========================================

One pass finds the concepts' names. The modules in ``rules`` then read the numbers that belong
to each, and decide whether it is denied, whether it is the patient's, and whether it is current.
A range gives its midpoint and a bound gives the bound. Words without a number ("normal EF"),
goals, hypotheticals, reference ranges and relatives' findings give nothing.
"""

import datetime
import hashlib
from operator import attrgetter
from typing import NamedTuple

import pandas as pd

from second_opinion.crt.data.rules.context import EARLIER, UNREAL, is_superseded, standing
from second_opinion.crt.data.rules.language import before, fold, rule
from second_opinion.crt.data.rules.measures import MEASURES
from second_opinion.crt.data.rules.names import NAME, NAMES, is_meant, values_of
from second_opinion.crt.data.rules.negation import is_denied

CONCEPTS = (*MEASURES, "lbbb", "sinus_rhythm")
_RESTATED = rule(r"[a-z_]{0,12}[(\[][a-z_]{0,12}")  # "left bundle branch block (LBBB)"


class Finding(NamedTuple):
    """One statement about the patient, made by ``text[start:end]``.

    ``historical`` marks an earlier value that the text quotes, which the cohort ignores.
    """

    concept: str
    value: float | bool
    start: int
    end: int
    historical: bool


def _reconciled(text: str, folded: str, findings: list[Finding]) -> list[Finding]:
    """Drop values restated in brackets, and mark those that a later statement supersedes."""
    kept: list[Finding] = []
    latest: dict[str, int] = {}
    for finding in findings:
        if finding.concept in latest:
            last = kept[latest[finding.concept]]
            if last.value == finding.value:
                if _RESTATED.fullmatch(folded, last.end, finding.start):
                    continue
            elif not (last.historical or finding.historical) and is_superseded(
                text, folded, (last.start, last.end), (finding.start, finding.end)
            ):
                kept[latest[finding.concept]] = last._replace(historical=True)
        latest[finding.concept] = len(kept)
        kept.append(finding)
    return kept


def extract_findings(text: str, written: datetime.date | None = None) -> list[Finding]:
    """Every LVEF, QRS duration, NYHA class, LBBB and sinus rhythm that ``text`` states, in order.

    A value that carries a date is historical, unless that date is ``written``, the note's own.

    >>> [(f.value, f.historical) for f in extract_findings("EF 30-35% (was 20%). No LBBB.")]
    [(32.5, False), (20.0, True), (False, False)]
    """
    folded = fold(text)
    findings: list[Finding] = []
    read_to = dict.fromkeys(CONCEPTS, 0)
    for name in NAME.finditer(" " + folded):
        kind, start, end = name.lastgroup or "", name.start(), name.end() - 1
        concept = NAMES[kind][0]
        if start < read_to[concept]:
            continue
        lead = before(folded, start)
        if concept in MEASURES:
            denied = concept == "nyha" and is_denied(folded, lead, start)
            left = lead.endswith(("from ", "from an "))  # "improved from NYHA III"
            for value, first, last, superseded in values_of(folded, kind, lead, start, end):
                status = standing(folded, before(folded, first), first, last, written)
                if status != UNREAL and not denied and first >= read_to[concept]:
                    quoted = left or superseded or status == EARLIER
                    findings.append(Finding(concept, value, min(start, first), last, quoted))
                # Only the first value's span takes in the name.
                read_to[concept], start, left = last, len(text), False
            continue
        restated = read_to[concept] and _RESTATED.fullmatch(folded, read_to[concept], start)
        read_to[concept] = end
        if not restated and is_meant(folded, kind, lead, text[start:end], end):
            denied = is_denied(folded, lead, end, listable=concept == "lbbb")
            if (status := standing(folded, lead, start, end, written, denied)) != UNREAL:
                findings.append(Finding(concept, not denied, start, end, status == EARLIER))
    findings.sort(key=attrgetter("start"))
    return _reconciled(text, folded, findings) if len(findings) > 1 else findings


def note_keys(notes: pd.DataFrame) -> pd.Series:
    """A name for each note that depends on its content alone, and not on its place in a file."""
    columns = (notes["patient_id"], notes["date"].dt.date, notes["type"], notes["text"])
    cells = zip(*(column.astype(str).tolist() for column in columns), strict=True)
    contents = ("\0".join(note).encode() for note in cells)
    # The letter stops a spreadsheet from taking a key for a number.
    keys = ["n" + hashlib.sha256(content).hexdigest()[:16] for content in contents]
    return pd.Series(keys, notes.index, dtype=str)


def findings_table(notes: pd.DataFrame) -> pd.DataFrame:
    """One row for each finding in ``notes``, which has ``patient_id, date, type, text``.

    The columns are ``patient_id, date, type, concept, value, start, end, historical``; ``key``,
    by which a correction names the row; and ``note``, the note's label in the index of ``notes``.
    True and false are 1 and 0.
    """
    dated = zip(notes["text"].tolist(), notes["date"].dt.date, strict=True)
    rows = [(*found, at) for at, note in enumerate(dated) for found in extract_findings(*note)]
    types = dict(zip((*Finding._fields, "note"), (str, float, int, int, bool, int), strict=True))
    table = pd.DataFrame(rows, columns=list(types)).astype(types)
    positions = table.pop("note")
    owners = notes[["patient_id", "date", "type"]].assign(key=note_keys(notes), note=notes.index)
    table = owners.iloc[positions].reset_index(drop=True).join(table)
    table["key"] += "-" + table["concept"] + "-" + table["start"].astype(str)
    return table[["patient_id", "date", "type", *Finding._fields, "key", "note"]]
