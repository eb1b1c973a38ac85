"""Checking extracted values by eye, as Hu et al. did: out to a spreadsheet, and back.

Each row of the sheet carries a key made from its note's content and the finding's place in
it. So rows may be sorted or deleted, and a correction can never land on another note.
"""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from second_opinion.audit.flow import flow_table
from second_opinion.crt.data.findings import CONCEPTS, findings_table, note_keys
from second_opinion.crt.data.formats import FINDINGS
from second_opinion.crt.data.records import read_records
from second_opinion.crt.data.rules.measures import MEASURES, midpoint
from second_opinion.errors import InputError
from second_opinion.tables.reader import Column, Table, read_table
from second_opinion.tables.writer import write_csv

FORMAT = "findings-1"
REJECT = "reject"
_CONTEXT = 120  # characters shown on each side of a finding
_WHOLE_REPORT = 4000  # characters shown of a report in which no LVEF was found
_YES_NO = {"yes": 1.0, "true": 1.0, "1": 1.0, "no": 0.0, "false": 0.0, "0": 0.0}
_COLUMNS = {
    "key": Column("text"),
    "concept": Column("label", labels=CONCEPTS),
    "value": Column("text", blank=True),
    "historical": Column("flag", blank=True),
    "format": Column("text"),
}


def review_sheet(notes: pd.DataFrame) -> pd.DataFrame:
    """The findings that the study would use, each between the text before and after it.

    An echo or catheter report without a current LVEF gets a row too, with its value empty.
    """
    notes = notes.reset_index(drop=True)
    found = findings_table(notes)
    used = [(concept, kind) for concept, kinds in FINDINGS.items() for kind in kinds]
    found = found[pd.MultiIndex.from_frame(found[["concept", "type"]]).isin(used)]
    measured = found.loc[(found["concept"] == "lvef") & ~found["historical"], "note"]
    silent = notes[notes["type"].isin(FINDINGS["lvef"]) & ~notes.index.isin(measured)]
    missed = silent.drop(columns="text").assign(
        concept="lvef", start=0, end=0, historical=False, note=silent.index
    )
    rows = pd.concat([found, missed.assign(key=note_keys(silent) + "-lvef-new")])
    rows = rows.sort_values(["patient_id", "date", "note", "start"]).drop_duplicates("key")
    passages = [
        (text[max(0, start - _CONTEXT) : start], text[start:end], text[end : end + _CONTEXT])
        if end
        else ("", "", text[:_WHOLE_REPORT])
        for text, start, end in zip(
            notes["text"][rows["note"]], rows["start"], rows["end"], strict=True
        )
    ]
    shown = pd.DataFrame(passages, columns=["before", "found", "after"], dtype=str)
    rows = rows.reset_index(drop=True)
    number = rows["value"].map("{:g}".format, na_action="ignore").astype(object)
    return pd.concat(
        [
            rows[["patient_id", "date", "type", "concept"]],
            number.where(rows["concept"].isin(MEASURES), rows["value"].map({1: "yes", 0: "no"})),
            rows["historical"].map({True: "yes", False: "no"}),
            shown.replace(r"\s+", " ", regex=True),
            rows[["key"]].assign(format=FORMAT),
        ],
        axis=1,
    )


def export_findings(
    folder: Path,
    out: Path,
    *,
    date_order: str = "",
    columns: Mapping[str, str] = {},
    labels: Mapping[str, str] = {},
) -> int:
    """Write the ``review_sheet`` of a folder's notes to a new CSV file, and count its rows."""
    out = Path(out)
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out}: the sheet is written as CSV. Give a name that ends in .csv.")
    if out.exists():
        raise InputError(f"{out}: it exists, and may hold corrections. Give a new name.")
    records = read_records(folder, date_order=date_order, columns=columns, labels=labels)
    sheet = review_sheet(records.tables["notes"])
    try:
        out.touch(mode=0o600, exist_ok=False)  # it holds identifiers and note text
        write_csv(sheet, out)
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}. Give a file that can be written.") from None
    return len(sheet)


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
    rows = sheet.frame
    rows = rows.assign(**{c: rows[c].str.strip().str.lower() for c in ("key", "value", "format")})
    for row in rows.index[rows["format"] != FORMAT]:
        raise sheet.error(row, "format", f"it is not {FORMAT!r}", "export the findings again")
    rows = rows[~(rows["key"].str.endswith("-new") & rows["value"].isin(["", REJECT]))]
    for row in rows.index[rows["key"].str.extract("-(.*)-")[0] != rows["concept"]]:
        cause = "the key does not name this row's concept"
        raise sheet.error(row, "key", cause, "restore the row, and sort only whole rows")
    values = [_value(sheet, *cells) for cells in rows[["concept", "value"]].itertuples()]
    rows = rows.assign(
        value=pd.Series(values, rows.index, float), historical=rows["historical"] == 1
    )
    rows = rows.drop_duplicates()
    for row in rows.index[rows["key"].duplicated()]:
        raise sheet.error(row, "key", "an earlier row has this key and disagrees", "keep one")
    return sheet, rows


def correct_findings(
    findings: pd.DataFrame, notes: pd.DataFrame, path: Path
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Apply the sheet at ``path`` to ``findings_table(notes)``; also returns the flow of changes.

    An added value comes first among its note's findings, and has an empty span.
    """
    sheet, rows = _read_sheet(path)
    is_new = rows["key"].str.endswith("-new")
    new = rows[is_new].assign(of=rows["key"].str.replace("-.*", "", regex=True)[is_new])
    owners = notes[["patient_id", "date", "type"]].assign(note=notes.index, of=note_keys(notes))
    matched = rows["key"].isin(findings["key"]) | rows.index.isin(
        new.index[new["of"].isin(owners["of"])]
    )
    for row in rows.index[~matched]:
        cause = "the key matches no finding: it, the note or the extraction rules have changed"
        raise sheet.error(row, "key", cause, "delete the row, or export the findings again")

    reviewed = findings["key"].isin(rows["key"])
    wanted = rows.set_index("key").reindex(findings["key"]).set_axis(findings.index)
    kept = findings.assign(
        value=wanted["value"].where(reviewed, findings["value"]),
        historical=wanted["historical"].where(reviewed, findings["historical"]).astype(bool),
    ).dropna(subset="value")
    # The sheet shows six significant figures.
    changed = (kept["value"] - findings["value"][kept.index]).abs() > 1e-3
    marked = kept["historical"] != findings["historical"][kept.index]
    added = owners.merge(new, on="of").assign(start=0, end=0)[findings.columns]
    result = pd.concat([added, kept]).astype(findings.dtypes.to_dict())
    order = notes.index.get_indexer(result["note"]).argsort(kind="stable")
    flow = [
        ("Rejected on review", len(findings) - len(kept), len(kept), 0),
        ("Value corrected on review", 0, len(kept), int(changed.sum())),
        ("Marked as historical or current on review", 0, len(kept), int(marked.sum())),
        ("Added on review", 0, len(result), len(added)),
    ]
    steps = flow_table((row[0], "findings", *row[1:]) for row in flow)
    return result.iloc[order].reset_index(drop=True), steps
