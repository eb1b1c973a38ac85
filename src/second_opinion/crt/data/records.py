"""Read a folder of hospital tables, and count every row that is dropped or changed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from second_opinion.audit.flow import Flow
from second_opinion.crt.data import formats, oversights, tidy
from second_opinion.crt.data.definitions import default_definitions, implant_codes, read_definitions
from second_opinion.errors import InputError
from second_opinion.tables.cells import nearest, spelling
from second_opinion.tables.reader import Table, check_mapping, find_table, match_labels, read_table

#: Systems write a day up to this one for a date that they lack or hide.
PLACEHOLDER = pd.Timestamp("1901-01-01")
#: SAS and Unix count from these days, so a missing date that was saved as 0 becomes one of them.
_DAY_ZERO = pd.to_datetime(["1960-01-01", "1970-01-01"])
_DTYPES = {"date": "datetime64[us]", "number": "float64", "measure": "float64"}


@dataclass(frozen=True)
class Records:
    """Tidy ``tables`` by name, each indexed by its row in the file; an absent table is empty.

    ``patients`` can name a cell in a message. ``remarks`` name the files, note types and codes that
    were passed over. They quote the user's text, so they are for the terminal, never for a report.
    """

    tables: dict[str, pd.DataFrame]
    definitions: pd.DataFrame
    flow: pd.DataFrame
    patients: Table
    corrections: Path | None
    remarks: list[str]


def read_records(
    folder: Path | str,
    *,
    date_order: str = "",
    columns: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    like: Path | str = "",
) -> Records:
    """Read the tables in ``folder``: ``patients``, ``procedures``, ``notes`` and any others.

    ``columns`` maps ``column`` or ``table.column`` to the file's header, and ``labels`` maps the
    files' own spellings to known labels. Repeated rows, rows without content and rows of unknown
    patients are dropped, and counted in the flow. ``like`` is the folder of a first cohort, whose
    reference tables also apply, as do its definitions if ``folder`` has none.
    """
    folder = Path(folder).expanduser()
    columns, labels = columns or {}, labels or {}
    check_options(columns, labels)
    remarks = oversights.unread_files(folder)
    folders = [folder, Path(like).expanduser()] if like else [folder]
    definitions = read_definitions(folder if find_table(folder, "definitions") else folders[-1])
    tidiers = tidy.by_table(folders)
    files = {name: _read(folder, name, columns, date_order) for name in formats.TABLES}

    flow = Flow()
    tables = {}
    for name, table in files.items():
        flow.extend(table.flow.assign(unit=name))
        rows = table.frame if name == "notes" else _labelled(name, table, labels)
        oversights.respelt_patients(table, files["patients"])
        oversights.other_patients(table, files["patients"])
        rows = _usable(name, rows, files["patients"].frame, flow)
        if name == "notes":
            kind = _note_kinds(rows["type"], labels)
            remarks += oversights.unknown_note_types(rows[kind.isna()], table)
            flow.note("Type is not recognised: read as a clinical note", name, kind.isna())
            rows = rows.assign(type=kind.fillna("other"))
        rows = rows[flow.keep("Exact repeat of another row", name, ~rows.duplicated())]
        if name == "labs":
            rows = tidy.in_paper_units(rows, definitions, flow)
        if name in tidiers:
            rows = tidiers[name](rows, table, flow)
        tables[name] = rows

    remarks += oversights.unmatched_definitions(tables, definitions)
    remarks += oversights.other_diagnoses(tables["diagnoses"], definitions, files["diagnoses"])
    oversights.coded_drugs(tables["medications"], definitions, files["medications"])
    left_out = implant_codes(default_definitions()) - implant_codes(definitions)
    unused = ~tables["procedures"]["code"].map(left_out.isdisjoint).astype(bool)
    flow.note("CRT code that your definitions leave out: no implant", "procedures", unused)
    corrections = find_table(folder, "corrections")
    return Records(
        tables, definitions, steps_taken(flow.frame()), files["patients"], corrections, remarks
    )


def steps_taken(flow: pd.DataFrame) -> pd.DataFrame:
    """A flow, unit by unit, without the steps that did nothing."""
    steps = flow.query("removed > 0 or changed > 0 or step == 'Rows read'")
    order = pd.factorize(steps["unit"])[0].argsort(kind="stable")
    return steps.iloc[order].reset_index(drop=True)


def check_options(columns: Mapping[str, str], labels: Mapping[str, str]) -> None:
    """Refuse a column or a label that no table has."""
    check_mapping("columns", columns)
    check_mapping("labels", labels)
    names = [column for table in formats.TABLES.values() for column in table]
    names += [f"{name}.{column}" for name, table in formats.TABLES.items() for column in table]
    _require_known("columns", columns, names)
    targets = [label for known in formats.LABELS.values() for label in known.values()]
    _require_known("labels", labels.values(), targets)


def _require_known(option: str, given: Iterable[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(
                f"{option}: {name!r} is not known. The nearest are {nearest(name, known)}."
            )


def _read(folder: Path, name: str, rename: Mapping[str, str], date_order: str) -> Table:
    """One table, with every column that it may have."""
    columns = formats.TABLES[name]
    dtypes = {column: _DTYPES.get(spec.kind, str) for column, spec in columns.items()}
    empty = pd.DataFrame(columns=list(columns)).astype(dtypes)
    path = find_table(folder, name, required=name in formats.REQUIRED)
    if path is None:
        return Table(folder / name, empty, Flow().frame())
    headers = {column: rename.get(f"{name}.{column}", rename.get(column)) for column in columns}
    given = {column: header for column, header in headers.items() if header}
    table = read_table(path, columns, rename=given, date_order=date_order)
    absent = empty.drop(columns=list(table.frame))
    return replace(table, frame=table.frame.assign(**absent))


def _spellings(name: str, column: str, own: Mapping[str, str]) -> dict[str, str]:
    """A column's known spellings, with those of the user's ``own`` that belong to it."""
    known = formats.LABELS[name, column]
    return known | {text: known[label] for text, label in own.items() if label in known}


def _labelled(name: str, table: Table, own: Mapping[str, str]) -> pd.DataFrame:
    """A table with its labels matched to the known ones."""
    rows = table.frame.copy()
    for owner, column in formats.LABELS:
        if owner == name:
            rows[column] = match_labels(table, column, rows[column], _spellings(name, column, own))
    return rows


def _note_kinds(types: pd.Series, own: Mapping[str, str]) -> pd.Series:
    """Each note's kind, or NaN. A hospital has many types of note, so any is let through."""
    known = {spelling(text): kind for text, kind in _spellings("notes", "type", own).items()}
    return tidy.each(types, spelling).map(known).astype("str")


def _usable(name: str, rows: pd.DataFrame, patients: pd.DataFrame, flow: Flow) -> pd.DataFrame:
    """The rows that say something about a known patient, on a real date."""
    if name == "patients":
        return rows
    known = rows["patient_id"].isin(patients["patient_id"])
    rows = rows[flow.keep("Patient is not in the patients table", name, known)]
    if content := formats.CONTENT.get(name):
        rows = rows[flow.keep(f"Empty {content}", name, rows[content] != "")]
    # Taken at its word, such a row would come before the implant even if it was written after.
    dates = rows.select_dtypes("datetime")
    undated = ((dates <= PLACEHOLDER) | dates.isin(_DAY_ZERO)).any(axis=1)
    return rows[flow.keep("Date is a placeholder for an unknown one", name, ~undated)]
