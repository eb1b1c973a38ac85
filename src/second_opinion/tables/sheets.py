"""From a file in any supported format to its header and rows, with every cell as text.

The caller knows which column names to expect, so nothing is sniffed: the header is the row, under
any separator or on any sheet, that holds the most of them.
"""

import csv
import io
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook

from second_opinion.errors import InputError
from second_opinion.tables.archives import file_bytes, reading
from second_opinion.tables.formats import refuse_by_content, refuse_by_suffix
from second_opinion.tables.limits import check_limit
from second_opinion.tables.workbooks import checked_workbook

# The module's own limit is shorter than a long note; ours is checked later, cell by cell.
csv.field_size_limit(2**31 - 1)
# The decoder logs a false alarm about an empty file.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
HEADER_WITHIN = 100
Score = Callable[[Sequence[str]], int]


@dataclass(frozen=True)
class Sheet:
    """A header, and the rows below it under the numbers that a spreadsheet would show."""

    header: Sequence[str]
    rows: pd.DataFrame
    separator: str


def read_sheet(path: Path, score: Score) -> Sheet:
    """Read a file by its content. ``score`` counts the expected column names in a row."""
    data = file_bytes(path)
    if data.startswith(b"PAR1"):
        return _parquet(path, data)
    refuse_by_content(path, data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(path, data, score)
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if text.count("\0", 0, 40) > 5:
        refuse_by_suffix(path)
        raise InputError(f"{path}: it is not text in a known encoding. Save it as CSV UTF-8.")
    # Fixed-width exports pad with NUL, and old Windows programs end a file with Ctrl-Z.
    data = text.replace("\0", "").rstrip("\x1a").encode()
    del text
    return _delimited(path, data, score)


def _header(path: Path, tops: dict[str, list[list[str]]], score: Score) -> tuple[str, int]:
    """Which reading of a file's first rows holds the header, and in which row."""
    merits = {
        (name, number): (score(row), filled)
        for name, rows in tops.items()
        for number, row in enumerate(rows)
        if (filled := sum(bool(cell.strip()) for cell in row))
    }
    if not merits:
        raise InputError(f"{path}: it is empty. Export the table again, with its header row.")
    name, above = max(merits, key=merits.__getitem__)
    check_limit(path, "columns", len(tops[name][above]))
    return name, above


def _delimited(path: Path, data: bytes, score: Score) -> Sheet:
    tops = {mark: list(islice(_records(data[:200_000], mark), HEADER_WITHIN)) for mark in ",;\t|"}
    separator, above = _header(path, tops, score)
    header = tops[separator][above]
    lines = max(data.count(b"\n"), data.count(b"\r")) + (not data.endswith((b"\n", b"\r")))
    check_limit(path, "cells", len(header) * lines)
    # Arrow is several times faster, and right whenever each line is one full, plainly quoted row.
    if b' "' not in data and data.count(b'"') % 2 == 0:
        with suppress(pa.ArrowInvalid):
            names = list(map(str, range(len(header))))
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(column_names=names, skip_rows=above + 1, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
            if len(table) == lines - above - 1:
                return _sheet(header, table.columns, above, separator)
    rows = _full_rows(path, data, separator, above, len(header))
    return _sheet(header, _columns(rows, len(header)), above, separator)


def _records(data: bytes, separator: str, strict: bool = False) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="ignore", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _full_rows(
    path: Path, data: bytes, separator: str, above: int, width: int
) -> Iterator[list[str]]:
    """The rows below the header, padded to its width. A stray quote would swallow rows unseen."""
    number = 0
    try:
        for number, row in enumerate(_records(data, separator, strict=True), 1):
            if number <= above + 1:
                continue
            if len(row) > width and "".join(row[width:]).strip():
                raise InputError(
                    f"{path}, row {number}: it has more cells than the header's {width}. "
                    f"Put double quotes around any cell that holds {separator!r}."
                )
            yield row if len(row) == width else (row + [""] * width)[:width]
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: a cell opens with a double quote and does not end with "
            "one, so the file is cut off or the quote is stray. Export it again, or mend the cell."
        ) from error


def _columns(rows: Iterator[list[str]], width: int) -> list[pa.ChunkedArray]:
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, 2_000)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.large_string()))
    return [pa.chunked_array(column, pa.large_string()) for column in chunks]


def _sheet(header: list[str], columns: list[pa.ChunkedArray], above: int, separator: str) -> Sheet:
    rows = pd.DataFrame({at: pd.array(cells, dtype="str") for at, cells in enumerate(columns)})
    return Sheet(header, rows.set_axis(rows.index + above + 2), separator)


def _workbook(path: Path, data: bytes, score: Score) -> Sheet:
    with reading(path, CalamineError):
        if data.startswith(b"PK"):
            data = checked_workbook(path, data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
    tops = {
        name: [list(map(_cell_text, row)) for row in sheet.to_python(False, HEADER_WITHIN)]
        for name, sheet in sheets.items()
    }
    name, above = _header(path, tops, score)
    header = tops[name][above]
    rivals = [other for other, rows in tops.items() if score(header) in map(score, rows)]
    if len(rivals) > 1 and score(header):
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, rivals))} each hold this table's columns. "
            "Put all the rows on one sheet and remove the others."
        )
    rows = (
        list(map(_cell_text, row))
        for row in sheets[name].to_python(False, preserve_errors=True)[above + 1 :]
    )
    return _sheet(header, _columns(rows, len(header)), above, "")


def _cell_text(cell: object) -> str:
    # Spreadsheets store whole numbers as floats, and keep only fifteen digits.
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}" if abs(cell) < 1e15 else f"{cell:.15e}"
    return str(cell)


def _parquet(path: Path, data: bytes) -> Sheet:
    with reading(path, pa.ArrowException):
        file = pq.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        groups = map(about.row_group, range(about.num_row_groups))
        check_limit(path, "columns", about.num_columns)
        check_limit(path, "cells", about.num_columns * about.num_rows)
        check_limit(path, "bytes, unpacked", sum(group.total_byte_size for group in groups))
        table = file.read(use_threads=False)
    header, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        # A column of lists or images has no text form, and is as good as absent.
        with suppress(pa.ArrowException):
            columns.append(_column_text(column))
            header.append(name)
    return _sheet(header, columns, 0, "")


def _column_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        # The casts fail unless every value is whole and small enough to have been stored exactly.
        with suppress(pa.ArrowInvalid):
            whole = column.cast(pa.int64())
            whole.cast(column.type)
            column = whole
    return column.cast(pa.large_string()).fill_null("")
