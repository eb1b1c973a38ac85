"""Read a user's table into the columns that a study asks for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.audit.flow import flow_table
from second_opinion.errors import InputError
from second_opinion.tables import cells as convert
from second_opinion.tables.cells import CellError, Changes, nearest, quote, refuse, spelling
from second_opinion.tables.dates import ORDERS, dates, proven_order
from second_opinion.tables.limits import LIMITS
from second_opinion.tables.numbers import decimal_marks, numbers
from second_opinion.tables.sheets import Sheet, read_sheet

_SUFFIX = r"\.(?:(?:csv|tsv|txt)(?:\.gz)?|xls[xmb]?|ods|parquet)"
_ERRORS = r"#(?:n/a|(?:null|ref|value|num|div/0)!|name\?)"
_NO_LABEL = rf"(?i){_ERRORS}|n/?a|nan|null|\\n|<na>"
_NO_VALUE = rf"{_NO_LABEL}|none|nat|[-.]|(?:0000-00-00|9999-12-31).*"


@dataclass(frozen=True)
class Column:
    """What a study expects of one column.

    The ``kind`` is ``id``, ``text`` or ``label`` (strings); ``number``, ``measure`` or ``flag``
    (floats); or ``date`` or ``time`` (naive datetimes). A measure is a number that may be a bound
    or words. A date keeps the clock as written, for comparing calendar days; a time is moved to
    UTC by its offset, for measuring gaps.

    A ``required`` column must be in the file, under its name or one of its ``aliases``. Its cells
    may be empty only if ``blank``. ``labels`` lists the known labels, or maps spellings to them.
    """

    kind: str
    required: bool = True
    blank: bool = False
    aliases: Sequence[str] = ()
    labels: Mapping[str, str] | Sequence[str] | None = None


@dataclass(frozen=True)
class Table:
    """A file's typed ``frame``, indexed by row number, and the ``flow`` of what reading changed."""

    path: Path
    frame: pd.DataFrame
    flow: pd.DataFrame
    headers: Mapping[str, str] = field(default_factory=dict)

    def error(self, row: int | None, column: str | None, cause: str, remedy: str) -> InputError:
        """The one message for a fault, naming the column as the file does."""
        place = str(self.path) + ("" if row is None else f", row {row}")
        place += f", column {quote(self.headers.get(column, column))}" if column else ""
        return InputError(
            f"{place}: {cause.rstrip('.')}. {remedy[:1].upper()}{remedy[1:].rstrip('.')}."
        )


def read_table(
    path: Path,
    columns: Mapping[str, Column],
    *,
    rename: Mapping[str, str] | None = None,
    date_order: str = "",
) -> Table:
    """Read delimited text, gzip, a workbook or Parquet into the given ``columns``.

    ``rename`` maps our column names to the file's. ``date_order`` is ``day-first`` or
    ``month-first``, and is needed only if no date in the file tells. Columns that are not listed
    are dropped, and an optional column that the file lacks is absent from the frame.
    """
    path, rename = Path(path), rename or {}
    if date_order not in ("", *ORDERS):
        raise InputError(f"date_order is {quote(date_order)}. Give day-first or month-first.")
    if unknown := rename.keys() - columns.keys():
        listed = ", ".join(columns)
        raise InputError(f"{path}: there is no {quote(min(unknown))} to rename. Use {listed}.")
    taken = set(map(spelling, rename.values()))
    names = {
        name: [name, *(alias for alias in column.aliases if spelling(alias) not in taken)]
        for name, column in columns.items()
    } | {name: [header] for name, header in rename.items()}
    expected = {spelling(header) for headers in names.values() for header in headers}
    sheet = read_sheet(path, lambda row: len(expected.intersection(map(spelling, row))))
    required = [name for name, column in columns.items() if column.required or name in rename]
    positions = _positions(path, sheet.header, names, required)
    wanted = {name: columns[name] for name in positions}
    rows, repeats = _data_rows(sheet, list(positions.values()))
    flow = [("Rows read", "rows", 0, len(rows) + repeats, 0)]
    if repeats:
        flow.append(("Repeats of the header", "rows", repeats, len(rows), 0))

    headers = {name: sheet.header[position].strip() for name, position in positions.items()}
    table = Table(path, pd.DataFrame(index=rows.index), pd.DataFrame(), headers)
    # Long tables repeat their cells, so each distinct one is converted once.
    codes, distinct = {}, {}
    for name, position in positions.items():
        codes[name], unique = pd.factorize(rows[position])
        distinct[name] = convert.tidy(pd.Series(unique), wanted[name].kind)

    def of_kind(*kinds: str) -> list[pd.Series]:
        return [distinct[name] for name, column in wanted.items() if column.kind in kinds]

    order = date_order or proven_order(of_kind("date", "time"))
    marks = decimal_marks(of_kind("number", "measure"), sheet.separator)
    for name, column in wanted.items():
        with _locating(table, name, rows.index, codes[name]):
            values, changes = _convert(distinct[name], column, order, marks)
        table.frame[name] = values.array.take(codes[name])
        for change, mask in changes.items():
            if changed := int(mask.any() and mask.to_numpy()[codes[name]].sum()):
                flow.append((f"{name}: {change}", "rows", 0, len(rows), changed))
    return Table(path, table.frame, flow_table(flow), headers)


def find_table(folder: Path, name: str, required: bool = False) -> Path | None:
    """The file in ``folder`` that is called ``name``, in any case and any supported format."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: it is not a folder. Give the folder that holds the tables.")
    pattern = re.compile(rf"\s*{re.escape(name)}\s*{_SUFFIX}", re.IGNORECASE)
    found = sorted(path for path in folder.iterdir() if pattern.fullmatch(path.name))
    if len(found) > 1:
        listed = " and ".join(path.name for path in found)
        raise InputError(f"{folder}: {listed} could each be the table {name!r}. Keep one there.")
    if required and not found:
        raise InputError(
            f"{folder}: the table {name!r} is missing. "
            f"Add it as {name}.csv, .tsv, .csv.gz, .xlsx or .parquet."
        )
    return found[0] if found else None


def match_labels(
    table: Table, column: str, values: pd.Series, known: Mapping[str, str]
) -> pd.Series:
    """Map ``values``, indexed by row number, to ``known`` labels. Blanks become NaN."""
    codes, distinct = pd.factorize(values.astype("str").fillna(""))
    with _locating(table, column, values.index, codes):
        labels = convert.labels(pd.Series(distinct).str.strip(), known)
    return pd.Series(labels.array.take(codes), values.index, name=values.name)


@contextmanager
def _locating(table: Table, column: str, rows: pd.Index, codes: np.ndarray) -> Iterator[None]:
    """Report a distinct cell's fault at the first row that holds it."""
    try:
        yield
    except CellError as error:
        position, cause, remedy = error.args
        raise table.error(rows[np.argmax(codes == position)], column, cause, remedy) from None


def _positions(
    path: Path, header: Sequence[str], names: dict[str, list[str]], required: list[str]
) -> dict[str, int]:
    """Where each column is. Its own name wins over an alias, and an earlier alias over a later."""
    spelt = list(map(spelling, header))
    positions = {}
    for name, headers in names.items():
        if present := [spelling(option) for option in headers if spelling(option) in spelt]:
            positions[name] = spelt.index(present[0])
        elif name in required:
            raise InputError(
                f"{path}: the column {quote(headers[0])} is missing; the nearest headers are "
                f"{nearest(headers[0], header)}. Add the column, or correct its header."
            )
    for position in positions.values():
        if spelt.count(spelt[position]) > 1:
            raise InputError(
                f"{path}: more than one column is called {quote(header[position])}. "
                "Remove or rename all but one."
            )
    return positions


def _data_rows(sheet: Sheet, positions: list[int]) -> tuple[pd.DataFrame, int]:
    """The rows that are neither empty nor a repeat of the header, and the number of repeats."""
    empty = repeats = sheet.rows
    for position in sheet.rows.columns:
        empty = empty[(empty[position] == "") | empty[position].str.isspace()]
    for position in positions:
        # Files joined end to end repeat the byte-order mark too.
        name = sheet.header[position]
        repeats = repeats[repeats[position].isin([name, " " + name, "\ufeff" + name])]
    repeated = repeats.index if len(positions) > 1 else repeats.index[:0]
    dropped = empty.index.union(repeated)
    return (sheet.rows.drop(dropped) if len(dropped) else sheet.rows), len(repeated)


def _convert(
    cells: pd.Series, column: Column, order: str, marks: dict[str, bool]
) -> tuple[pd.Series, Changes]:
    kind, known = column.kind, column.labels
    if known is not None and not isinstance(known, Mapping):
        known = {label: label for label in known}
    limit = LIMITS["characters"]
    refuse(
        cells[cells.str.len() > limit],
        f"is longer than the limit of {limit:,} characters",
        "Shorten it, or split it over several rows",
    )
    if kind in ("id", "text") or (kind == "label" and not column.blank):
        absent = cells.str.fullmatch(f"(?i){_ERRORS}")
    else:
        absent = cells.str.fullmatch(_NO_LABEL if kind == "label" else _NO_VALUE)
    absent &= ~cells.isin(list(known or ()))
    if not column.blank:
        unfilled = (cells == "") | (absent & (kind != "measure"))
        refuse(cells[unfilled], "holds no value", "Fill it in, or remove the row")
    cells = cells.mask(absent, "") if absent.any() else cells
    changes: Changes = {}
    if kind in ("number", "measure"):
        values, changes = numbers(cells, marks, measure=kind == "measure")
    elif kind in ("date", "time"):
        values, changes = dates(cells, order, instant=kind == "time")
    elif kind == "label":
        values = convert.labels(cells, known)
    else:
        values = {"id": convert.identifiers, "flag": convert.flags, "text": pd.Series}[kind](cells)
    return values, changes | {"placeholder such as NA read as empty": absent}
