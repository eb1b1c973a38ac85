"""Applying a reviewed sheet to the findings.

A row's key is made from its note's content, a concept and a place in the note. So rows may be
sorted or deleted, and a correction can never land on another note. A row states what a person
accepted, so it applies whether or not today's rules find a value at that place.
"""

from pathlib import Path

import pandas as pd

from second_opinion.audit.flow import Flow
from second_opinion.crt.data.findings import CONCEPTS, note_keys
from second_opinion.crt.data.formats import FINDINGS
from second_opinion.crt.data.rules.measures import MEASURES, midpoint
from second_opinion.tables.reader import Column, Table, read_table

FORMAT = "findings-1"
REJECT = "reject"
UNIT = "findings"
_KEY = r"^(?P<note_key>n[0-9a-f]{16})-(?P<named>[a-z_]+)-(?P<place>new|\d{1,9})$"
_YES_NO = {"yes": 1.0, "true": 1.0, "1": 1.0, "no": 0.0, "false": 0.0, "0": 0.0}
_COLUMNS = {
    "key": Column("text"),
    "concept": Column("label", labels=CONCEPTS),
    "value": Column("text", blank=True),
    "historical": Column("flag", blank=True),
    "format": Column("text"),
}


def _value(sheet: Table, row: int, concept: str, written: str) -> float:
    """A value as typed in the sheet; NaN for a rejection."""
    if written == REJECT:
        return float("nan")
    if measure := MEASURES.get(concept):
        # Some spreadsheets write a decimal comma.
        stated = measure.pattern.fullmatch(written.replace(",", ".").lstrip("<>=~ "))
        value = midpoint(stated, measure) if stated else None
        wanted = f"a number from {measure.low} to {measure.high}"
    else:
        value, wanted = _YES_NO.get(written), "yes or no"
    if value is None:
        cause = f"{written[:40]!r} is no value of {concept}" if written else "the value is empty"
        raise sheet.error(row, "value", cause, f"write {wanted}, or {REJECT}")
    return value


def _read_sheet(path: Path) -> tuple[Table, pd.DataFrame]:
    """The sheet, and its rows that say something: one for each key, indexed by row number."""
    sheet = read_table(path, _COLUMNS)
    rows = sheet.frame.copy()
    for column in ("key", "value", "format"):
        rows[column] = rows[column].str.strip().str.lower()
    rows = rows.join(rows["key"].str.extract(_KEY))

    def refuse(wrong: pd.Series, column: str, cause: str, remedy: str) -> None:
        if wrong.any():
            raise sheet.error(int(wrong.idxmax()), column, cause, remedy)

    refuse(rows["format"] != FORMAT, "format", f"it is not {FORMAT!r}", "export the findings again")
    left_open = rows["key"].str.endswith("-new") & rows["value"].isin(["", REJECT])
    rows = rows[~left_open]
    cause = "the key does not name this row's concept"
    misnamed = rows["named"] != rows["concept"]
    refuse(misnamed, "key", cause, "restore the row, and sort only whole rows")
    values = [_value(sheet, *cells) for cells in rows[["concept", "value"]].itertuples()]
    rows["value"] = pd.Series(values, rows.index, float)
    rows["historical"] = rows["historical"] == 1
    rows = rows.drop_duplicates()
    refuse(rows["key"].duplicated(), "key", "an earlier row has this key and disagrees", "keep one")
    return sheet, rows


def _with_notes(sheet: Table, rows: pd.DataFrame, notes: pd.DataFrame) -> pd.DataFrame:
    """The rows, each with its note's label, patient, date and type, and its ``start`` there."""
    owners = notes[["patient_id", "date", "type"]].assign(note=notes.index)
    owners["length"] = notes["text"].str.len()
    owners["current_key"] = note_keys(notes)
    known = owners.assign(note_key=owners["current_key"])
    # A key holds the note's type, and a type that was once unknown may be recognised or mapped now.
    for kind in FINDINGS["nyha"]:
        lost = rows.loc[~rows["note_key"].isin(known["note_key"]), "note_key"]
        if lost.empty:
            break
        retyped = owners.assign(note_key=note_keys(notes.assign(type=kind)))
        known = pd.concat([known, retyped[retyped["note_key"].isin(lost)]])
    rows = rows.reset_index(names="row").merge(known, on="note_key", how="left")
    rows["start"] = rows["place"].replace("new", "0").astype(int)
    unmatched = rows.loc[~(rows["start"] < rows["length"]), "row"]
    if len(unmatched):
        cause = "the key matches no finding, because the key or its note has changed"
        remedy = "delete the row, or export the findings again"
        raise sheet.error(int(unmatched.iloc[0]), "key", cause, remedy)
    rows["key"] = rows["current_key"] + "-" + rows["concept"] + "-" + rows["place"]
    return rows.astype({"note": notes.index.dtype}).drop_duplicates(["note", "key"])


def _settled(findings: pd.DataFrame) -> pd.DataFrame:
    """Clear a doubt where the review has left a note's concept with only one of its readings."""
    groups = [findings["note"], findings["concept"]]
    rivals = findings["value"].where(findings["doubtful"]).groupby(groups).transform("nunique")
    decided = (findings["doubted"] & findings["reviewed"]).groupby(groups).transform("any")
    return findings.assign(doubtful=findings["doubtful"] & ~(decided & (rivals == 1)))


def correct_findings(
    findings: pd.DataFrame, notes: pd.DataFrame, path: Path
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Apply the sheet at ``path`` to ``findings_table(notes)``; also returns the flow of changes.

    Among a note's values of one concept, an added one comes first, then the sheet's others.
    """
    sheet, rows = _read_sheet(path)
    rows = _with_notes(sheet, rows, notes)
    said = rows[["note", "key", "value", "historical"]].assign(reviewed=True)
    both = findings.merge(said, on=["note", "key"], how="left", suffixes=("_read", ""))
    reviewed = both["reviewed"].notna()
    both["reviewed"] = reviewed
    both["value"] = both["value"].where(reviewed, both["value_read"])
    both["historical"] = both["historical"].where(reviewed, both["historical_read"]).astype(bool)
    both["doubted"] = both["doubtful"]
    both["doubtful"] &= ~reviewed
    both = _settled(both)

    flow = Flow()
    kept = both[flow.keep("Rejected on review", UNIT, both["value"].notna())]
    changed = (kept["value"] - kept["value_read"]).abs() > 1e-3  # the sheet shows six figures
    flow.note("Value corrected on review", UNIT, changed)
    marked = kept["historical"] != kept["historical_read"]
    flow.note("Marked as historical or current on review", UNIT, marked)

    added = rows[~rows["key"].isin(findings["key"]) & rows["value"].notna()]
    added = added.assign(end=added["start"], doubtful=False, reviewed=True)
    result = pd.concat([added, kept], ignore_index=True)
    flow.note("Added on review", UNIT, result.index < len(added))
    return _in_order(result, notes)[findings.columns].astype(findings.dtypes), flow.frame()


def _in_order(findings: pd.DataFrame, notes: pd.DataFrame) -> pd.DataFrame:
    """Each note's findings by their place, except that the sheet's values outrank the others."""
    is_new = findings["key"].str.endswith("-new")
    accepted = findings["reviewed"] & ~findings["historical"]
    groups = [findings["note"], findings["concept"]]
    outranked = accepted.groupby(groups).transform("any") & ~findings["reviewed"]
    order = pd.DataFrame(
        {
            "note": notes.index.get_indexer(findings["note"]),
            "outranked": outranked & ~findings["historical"],
            "start": findings["start"].mask(is_new, -1),
        }
    )
    return findings.loc[order.sort_values(list(order)).index].reset_index(drop=True)
