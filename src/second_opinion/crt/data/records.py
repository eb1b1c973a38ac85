"""Read a folder of hospital tables, and count every row that is dropped or changed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from second_opinion.crt.data import formats, tidy
from second_opinion.crt.data.definitions import read_definitions
from second_opinion.crt.flow import Flow, join_flows
from second_opinion.errors import InputError
from second_opinion.tables.cells import nearest, spelling
from second_opinion.tables.reader import Table, find_table, match_labels, read_table

_DTYPES = {"date": "datetime64[us]", "number": "float64", "measure": "float64"}


@dataclass(frozen=True)
class Records:
    """Tidy ``tables`` by name, each indexed by its row in the file; an absent table is empty.

    ``end`` is the latest date in any table, and ``patients`` can name a cell in a message.
    """

    tables: dict[str, pd.DataFrame]
    definitions: pd.DataFrame
    end: pd.Timestamp
    flow: pd.DataFrame
    patients: Table
    corrections: Path | None


def _read(folder: Path, name: str, rename: Mapping[str, str], date_order: str) -> Table:
    columns = formats.TABLES[name]
    empty = pd.DataFrame({c: pd.Series(dtype=_DTYPES.get(columns[c].kind, str)) for c in columns})
    if not (path := find_table(folder, name, required=name in formats.REQUIRED)):
        return Table(folder / name, empty, Flow(name).frame())
    headers = {c: header for c in columns if (header := rename.get(f"{name}.{c}", rename.get(c)))}
    table = read_table(path, columns, rename=headers, date_order=date_order)
    return replace(table, frame=table.frame.assign(**empty.drop(columns=list(table.frame))))


def _check_options(rename: Mapping[str, str], labels: Mapping[str, str]) -> None:
    columns = [
        f"{table}{c}"
        for name, cs in formats.TABLES.items()
        for c in cs
        for table in ("", f"{name}.")
    ]
    targets = [label for known in formats.LABELS.values() for label in known.values()]
    for option, given, known in (
        ("columns", rename, columns),
        ("labels", labels.values(), targets),
    ):
        for name in (str(name) for name in given if name not in known):
            raise InputError(
                f"{option}: {name!r} is not known. The nearest are {nearest(name, known)}."
            )
    if not all(isinstance(header, str) for header in rename.values()):
        raise InputError("columns: a header is not text. Put each one in double quotes.")


def _labelled(name: str, table: Table, own: Mapping[str, str], flow: Flow) -> pd.DataFrame:
    """The table with its labels matched to the known ones, or to the user's ``own`` spellings."""
    rows = table.frame
    for column in (column for owner, column in formats.LABELS if owner == name):
        known = formats.LABELS[name, column]
        known = known | {text: label for text, label in own.items() if label in known}
        if name == "notes":  # any type will do
            loose = {spelling(text): label for text, label in known.items()}
            labels = tidy.each(rows[column], spelling).map(loose).fillna("other").astype(str)
            flow.note(labels == "other", "Type is not echo, cath or ecg: a clinical note")
        else:
            labels = match_labels(table, column, rows[column], known)
        rows = rows.assign(**{column: labels})
    return rows


def read_records(
    folder: Path | str,
    *,
    date_order: str = "",
    columns: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
) -> Records:
    """Read the tables in ``folder``: ``patients``, ``procedures``, ``notes`` and any others.

    ``columns`` maps ``column`` or ``table.column`` to the file's header, and ``labels`` maps the
    files' own spellings to known labels. Repeated rows, rows without content and rows of unknown
    patients are dropped, and counted in the flow.
    """
    folder, rename, labels = Path(folder).expanduser(), columns or {}, labels or {}
    _check_options(rename, labels)
    files = {name: _read(folder, name, rename, date_order) for name in formats.TABLES}
    tables, flows = {}, []
    for name, table in files.items():
        flow = Flow(name)
        rows = _labelled(name, table, labels, flow)
        known = rows["patient_id"].isin(files["patients"].frame["patient_id"])
        rows = flow.keep(rows, known, "Patient is not in the patients table")
        if content := formats.CONTENT.get(name):
            rows = flow.keep(rows, rows[content] != "", f"Empty {content}")
        rows = flow.keep(rows, ~rows.duplicated(), "Exact repeat of another row")
        tables[name] = tidy.BY_TABLE[name](rows, table, flow) if name in tidy.BY_TABLE else rows
        flows += [table.flow.assign(unit=name), flow.frame()]
    end = pd.concat(file.frame.select_dtypes("datetime").max() for file in files.values()).max()
    definitions, corrections = read_definitions(folder), find_table(folder, "corrections")
    return Records(tables, definitions, end, join_flows(*flows), files["patients"], corrections)
