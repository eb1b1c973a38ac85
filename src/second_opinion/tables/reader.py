"""Read a user's table into the columns that a study asks for."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from second_opinion.audit.flow import Flow
from second_opinion.errors import InputError
from second_opinion.tables import cells as convert
from second_opinion.tables.cells import (
    CellError,
    Changes,
    example,
    nearest,
    quote,
    refuse,
    spelling,
)
from second_opinion.tables.dates import ORDERS, dates, has_offsets, proven_order
from second_opinion.tables.formats import refuse_by_suffix
from second_opinion.tables.limits import LIMITS
from second_opinion.tables.numbers import ages, decimal_marks, numbers, plain_numbers
from second_opinion.tables.sheets import Score, Sheet, read_sheet
from second_opinion.tables.workbooks import UNSAVED

_NUMERIC = ("number", "measure", "age")
_SUFFIX = r"\.(?:(?:csv|tsv|txt|xes)(?:\.gz)?|xls[xmb]?|ods|parquet)"
_ERRORS = r"(?i)#(?:n/a|(?:null|ref|value|num|div/0|spill|calc)!|name\?|##+)"
_NULL = rf"{_ERRORS}|[(<\[]?null[)>\]]?|n/a|nan|\\n|<na>|\((?:blank|empty)\)"
_NO_ONE = rf"{_NULL}|[(<\[]?(?:none|nil|undefined|unknown|missing)[)>\]]?|n\.a\.|[-.?]+"
_ROW_COUNT = r" *\([0-9]+ (?:rows?|row\(s\))(?: affected)?\) *"
_NO_LABEL = rf"{_NULL}|na"
_NO_VALUE = rf"{_NO_LABEL}|none|nat|[-.]|(?:0000-00-00|9999-12-31).*"


@dataclass(frozen=True)
class Column:
    """What a study expects of one column.

    The ``kind`` is ``id``, ``text`` or ``label`` (strings); ``number``, ``measure``, ``age`` or
    ``flag`` (floats); or ``date`` or ``time`` (naive datetimes). A measure is a number that may be
    a bound or words, and an age may be masked as ``> 89``. A date keeps the clock as written, for
    comparing calendar days; a time is moved to UTC by its offset, for measuring gaps.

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
    """A file's typed ``frame``, indexed by row number, and the ``flow`` of what reading changed.

    ``headers`` gives the file's name for each column, and ``zoned`` lists the columns of dates or
    times that came with offsets from UTC. Messages call a row by its ``unit``.
    """

    path: Path
    frame: pd.DataFrame
    flow: pd.DataFrame
    headers: Mapping[str, str] = field(default_factory=dict)
    zoned: frozenset[str] = frozenset()
    unit: str = "row"

    def error(self, row: int | None, column: str | None, cause: str, remedy: str) -> InputError:
        """The one message for a fault, naming the column as the file does."""
        place = str(self.path) + ("" if row is None else f", {self.unit} {row}")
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
    """Read delimited text, gzip, a workbook, Parquet or XES into the given ``columns``.

    ``rename`` is the option ``columns``, which maps our column names to the file's; leave it None
    for a table that has no such option. ``date_order`` is ``day-first`` or ``month-first``, and is
    needed only if no date in the file tells. Columns that are not listed are dropped, and an
    optional column that the file lacks is absent from the frame.
    """
    path = Path(path)
    if date_order not in ("", *ORDERS):
        raise InputError(f"date_order is {quote(str(date_order))}. Give day-first or month-first.")
    names = _names(path, columns, {} if rename is None else rename)
    sheet = read_sheet(path, _score(header for headers in names.values() for header in headers))
    positions = _positions(path, sheet.header, names)
    for name, column in columns.items():
        if name not in positions and (column.required or name in (rename or {})):
            raise _missing(path, sheet.header, name, names[name][0], rename is not None)

    rows, repeats = _data_rows(sheet, list(positions.values()))
    flow = Flow()
    flow.count("Rows read", "rows", len(rows) + repeats)
    if repeats:
        flow.count("Repeats of the header", "rows", len(rows), removed=repeats)
    headers = {name: sheet.header[position].strip() for name, position in positions.items()}
    table = Table(path, pd.DataFrame(index=rows.index), flow.frame(), headers, unit=sheet.unit)

    written = {name: rows[position] for name, position in positions.items()}
    plain = _plain_numbers(written, columns, sheet.separator)
    # Long tables repeat their other cells, so each distinct one is converted once.
    codes, distinct = {}, {}
    for name in written.keys() - plain.keys():
        codes[name], cells = _distinct(written[name], columns[name].kind)
        distinct[name] = convert.tidy(cells, columns[name].kind)

    def of_kind(*kinds: str) -> list[pd.Series]:
        return [cells for name, cells in distinct.items() if columns[name].kind in kinds]

    order = date_order or proven_order(of_kind("date", "time"))
    marks = decimal_marks(of_kind(*_NUMERIC), sheet.separator)
    for name in written:
        if name in plain:
            table.frame[name] = pd.Series(plain[name], rows.index, copy=False)
            continue
        with _locating(table, name, rows.index, codes[name]):
            values, changes = _convert(distinct[name], codes[name], columns[name], order, marks)
        every_row = values.array if len(values) == len(rows) else values.array.take(codes[name])
        table.frame[name] = pd.Series(every_row, rows.index, copy=False)
        for change, changed in changes.items():
            if changed.any():
                flow.note(f"{name}: {change}", "rows", changed.to_numpy()[codes[name]])
    moments = [name for name in distinct if columns[name].kind in ("date", "time")]
    zoned = frozenset(name for name in moments if has_offsets(distinct[name]))
    return replace(table, flow=flow.frame(), zoned=zoned)


def read_header(path: Path, expected: Iterable[str]) -> list[str]:
    """The header that ``read_table`` would find: the row with the most ``expected`` names."""
    sheet = read_sheet(Path(path), _score(expected), header_only=True)
    return [header.strip() for header in sheet.header]


def check_mapping(option: str, mapping: object) -> None:
    """Refuse an option, such as ``columns`` or ``labels``, that does not map text to text."""
    remedy = f"Give names in double quotes, as in {example(option, 'one name', 'another')}."
    if not isinstance(mapping, Mapping):
        raise InputError(f"{option} is {mapping!r}, which maps nothing. {remedy}")
    for key, value in mapping.items():
        if not isinstance(key, str) or not isinstance(value, str):
            written = json.dumps(value, default=str)
            raise InputError(f"{option} maps {key!r} to {written}; both must be text. {remedy}")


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
    if not found:
        for path in folder.iterdir():
            if path.name.partition(".")[0].strip().lower() == name.lower():
                refuse_by_suffix(path)
    if required and not found:
        raise InputError(
            f"{folder}: the table {name!r} is missing. "
            f"Add it as {name}.csv, .tsv, .csv.gz, .xlsx or .parquet."
        )
    return found[0] if found else None


def match_labels(
    table: Table, column: str, values: pd.Series, known: Mapping[str, str]
) -> pd.Series:
    """Map ``values``, indexed by row number, to ``known`` labels. Blanks become NaN.

    A refusal names the option ``labels``.
    """
    codes, distinct = pd.factorize(values.astype("str").fillna(""))
    with _locating(table, column, values.index, codes):
        labels = convert.labels(pd.Series(distinct).str.strip(), known, option="labels")
    return pd.Series(labels.array.take(codes), values.index, name=values.name)


@contextmanager
def _locating(table: Table, column: str, rows: pd.Index, codes: np.ndarray) -> Iterator[None]:
    """Report a distinct cell's fault at the first row that holds it."""
    try:
        yield
    except CellError as error:
        position, cause, remedy = error.args
        raise table.error(rows[np.argmax(codes == position)], column, cause, remedy) from None


def _score(names: Iterable[str]) -> Score:
    expected = set(map(spelling, names))
    return lambda row: len(expected.intersection(map(spelling, row)))


def _plain_numbers(
    written: Mapping[str, pd.Series], columns: Mapping[str, Column], separator: str
) -> dict[str, np.ndarray]:
    """Every numeric column at once, unless any cell could put the decimal mark in doubt."""
    if separator == ";":
        return {}
    found = {}
    for name, cells in written.items():
        if columns[name].kind in _NUMERIC:
            values = plain_numbers(cells, columns[name].blank)
            if values is None:
                return {}
            found[name] = values
    return found


def _distinct(cells: pd.Series, kind: str) -> tuple[np.ndarray, pd.Series]:
    """Each row's position among the distinct cells, and those. Text is taken as all distinct."""
    if kind == "text":
        return np.arange(len(cells)), cells.reset_index(drop=True)
    codes, distinct = pd.factorize(cells)
    return codes, pd.Series(distinct)


def _names(
    path: Path, columns: Mapping[str, Column], rename: Mapping[str, str]
) -> dict[str, list[str]]:
    """The headers that each column may have: the one in ``rename``, or its name and aliases."""
    check_mapping("columns", rename)
    for name, header in rename.items():
        if name not in columns:
            raise InputError(
                f"{path}: there is no {quote(name)} to rename. "
                f"The option columns maps our names ({', '.join(columns)}) to your headers."
            )
        if not spelling(header):
            raise InputError(f"columns maps {quote(name)} to no header. Give one, or leave it out.")
    taken = set(map(spelling, rename.values()))
    names = {}
    for name, column in columns.items():
        aliases = [alias for alias in column.aliases if spelling(alias) not in taken]
        names[name] = [rename[name]] if name in rename else [name, *aliases]
    return names


def _positions(path: Path, header: Sequence[str], names: dict[str, list[str]]) -> dict[str, int]:
    """Where each column is. Its own name wins over an alias, and an earlier alias over a later."""
    spelt = list(map(spelling, header))
    positions = {}
    for name, headers in names.items():
        if present := [spelling(option) for option in headers if spelling(option) in spelt]:
            positions[name] = spelt.index(present[0])
    for position in positions.values():
        if spelt.count(spelt[position]) > 1:
            raise InputError(
                f"{path}: more than one column is called {quote(header[position])}. "
                "Remove or rename all but one."
            )
    return positions


def _missing(
    path: Path, header: Sequence[str], name: str, sought: str, can_rename: bool
) -> InputError:
    remedy = "Add the column, or correct its header"
    if can_rename:
        remedy = f"Add the column, or name it with {example('columns', name, 'YOUR HEADER')}"
    return InputError(
        f"{path}: the column {quote(sought)} is missing; the nearest headers are "
        f"{nearest(sought, header)}. {remedy}."
    )


def _data_rows(sheet: Sheet, positions: list[int]) -> tuple[pd.DataFrame, int]:
    """The rows that are not empty, a footer or the header again; and the number of the last."""
    names = {position: sheet.header[position] for position in positions}
    repeats = _rows_like(sheet.rows, names) if len(names) > 1 else sheet.rows.index[:0]
    empty = _rows_like(sheet.rows, dict.fromkeys(sheet.rows.columns, ""))
    dropped = empty.union(repeats).union(_footer(sheet.rows))
    return (sheet.rows.drop(dropped) if len(dropped) else sheet.rows), len(repeats)


def _footer(rows: pd.DataFrame) -> pd.Index:
    """The line with which a database's client ends a table, such as "(119 rows affected)"."""
    last = rows.tail(5)
    lines = ["".join(cells) for cells in last.to_numpy()]
    return last.index[[bool(re.fullmatch(_ROW_COUNT, line)) for line in lines]]


def _rows_like(rows: pd.DataFrame, cells: dict[int, str]) -> pd.Index:
    """The rows that hold these ``cells``, apart from spaces."""
    for position, cell in cells.items():
        column = rows[position]
        if cell:
            # Files joined end to end repeat the byte-order mark too.
            alike = column.isin([cell, " " + cell, "\ufeff" + cell])
        else:
            alike = (column == "") | column.str.isspace()
        if not alike.any():
            return rows.index[:0]
        rows = rows[alike]
    return rows.index


def _convert(
    cells: pd.Series, codes: np.ndarray, column: Column, order: str, marks: dict[str, bool]
) -> tuple[pd.Series, Changes]:
    """The values of a column's distinct ``cells``. ``codes`` gives each row's cell."""
    kind, known = column.kind, column.labels
    if known is not None and not isinstance(known, Mapping):
        known = {label: label for label in known}
    limit = LIMITS["characters"]
    # Bytes are counted at once, and no cell has fewer of them than characters.
    large = cells[pc.binary_length(pa.chunked_array(cells)).to_numpy() > limit]
    refuse(
        large[large.str.len() > limit],
        f"is longer than the limit of {limit:,} characters",
        "Shorten it, or split it over several rows",
    )
    if (cells == UNSAVED).any():
        raise CellError(
            np.argmax(cells == UNSAVED),
            "the cell is a formula with no saved value",
            "Open the workbook in a spreadsheet, recalculate it, and save it again",
        )

    absent = _placeholders(cells, codes, column)
    if known:
        absent &= ~cells.isin(list(known))
    if not column.blank:
        # A measure that is no number is read as missing, and counted.
        unfilled = (cells == "") if kind == "measure" else (cells == "") | absent
        refuse(cells[unfilled], "holds no value", "Fill it in, or remove the row")
    if absent.any():
        cells = cells.mask(absent, "")

    changes: Changes = {}
    match kind:
        case "number" | "measure":
            values, changes = numbers(cells, marks, measure=kind == "measure")
        case "age":
            values, changes = ages(cells, marks)
        case "date" | "time":
            values, changes = dates(cells, order, instant=kind == "time")
        case "id":
            values = convert.identifiers(cells)
            changes = {"NA taken for an identifier": cells == "NA"}
        case "label":
            values = convert.labels(cells, known)
        case "flag":
            values = convert.flags(cells)
        case _:
            values = cells
    return values, changes | {"placeholder such as NA read as empty": absent}


def _placeholders(cells: pd.Series, codes: np.ndarray, column: Column) -> pd.Series:
    """Which cells stand for no value."""
    if column.kind == "id":
        return cells.str.fullmatch(_NO_ONE) | _stand_ins(cells, codes)
    if column.kind == "text" or (column.kind == "label" and not column.blank):
        return cells.str.fullmatch(_ERRORS)
    return cells.str.fullmatch(_NO_LABEL if column.kind == "label" else _NO_VALUE)


def _stand_ins(identifiers: pd.Series, codes: np.ndarray) -> pd.Series:
    """The identifiers that could be someone's, but that their company shows to mean no one.

    These are ``NA`` or ``-1`` among plain numbers; and, on more rows than any other and over ten,
    ``NA``, or the one identifier without a digit among many.
    """
    suspect = identifiers.isin(["NA", "-1"])
    if suspect.any() and identifiers[~suspect].str.fullmatch("|0|[1-9][0-9]*(?:[.]0)?").all():
        return suspect
    words = ~identifiers.str.contains("[0-9]|^$")
    stands_out = (identifiers == "NA") | (words & (words.sum() == 1) & (len(identifiers) > 10))
    if not stands_out.any():
        return stands_out
    rows = np.bincount(codes)
    return stands_out & (rows > rows[~stands_out.to_numpy()].max(initial=10))
