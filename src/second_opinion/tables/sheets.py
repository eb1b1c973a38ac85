"""From a file in any supported format to its header and rows, with every cell as text.

The caller knows which column names to expect, so nothing is sniffed: the header is the row, under
any separator or on any sheet, that holds the most of them.
"""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from second_opinion.errors import InputError
from second_opinion.tables.archives import file_bytes, reading
from second_opinion.tables.delimited import SEPARATORS, body, columns_of, plain_text, records
from second_opinion.tables.formats import refuse_by_content
from second_opinion.tables.limits import check_limit
from second_opinion.tables.workbooks import checked_workbook
from second_opinion.tables.xes import is_xes, read_xes

HEADER_WITHIN = 100
Score = Callable[[Sequence[str]], int]


@dataclass(frozen=True)
class Sheet:
    """A header, and the rows below it under the numbers that a spreadsheet would show.

    In an event log the ``unit`` is the event, and these count from 1.
    """

    header: Sequence[str]
    rows: pd.DataFrame
    separator: str
    unit: str = "row"


def read_sheet(path: Path, score: Score, header_only: bool = False) -> Sheet:
    """Read a file by its content. ``score`` counts the expected column names in a row.

    With ``header_only``, the rows of text and Parquet are left unread.
    """
    data = file_bytes(path)
    if data.startswith(b"PAR1"):
        return _parquet(path, data, header_only)
    if is_xes(data):
        events = read_xes(path, data)
        return replace(_sheet(list(events), list(events.values()), 1), unit="event")
    refuse_by_content(path, data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(path, data, score)

    data = plain_text(path, data)
    opening = data[:200_000]
    tops = {mark: list(islice(records(opening, mark), HEADER_WITHIN)) for mark in SEPARATORS}
    separator, above = _header(path, tops, score)
    header = tops[separator][above]
    columns = [] if header_only else body(path, data, separator, above, len(header))
    return _sheet(header, columns, above + 2, separator)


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


def _sheet(
    header: list[str], columns: list[pa.ChunkedArray], first_row: int, separator: str = ""
) -> Sheet:
    rows = pd.DataFrame({at: pd.array(cells, dtype="str") for at, cells in enumerate(columns)})
    return Sheet(header, rows.set_axis(rows.index + first_row), separator)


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
    return _sheet(header, columns_of(rows, len(header)), above + 2)


def _cell_text(cell: object) -> str:
    # Spreadsheets store whole numbers as floats, and keep only fifteen digits.
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}" if abs(cell) < 1e15 else f"{cell:.15e}"
    return str(cell).replace("\r\n", "\n").replace("\r", "\n")


def _parquet(path: Path, data: bytes, header_only: bool) -> Sheet:
    with reading(path, pa.ArrowException):
        file = pq.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        groups = map(about.row_group, range(about.num_row_groups))
        check_limit(path, "columns", about.num_columns)
        check_limit(path, "cells", about.num_columns * about.num_rows)
        check_limit(path, "bytes, unpacked", sum(group.total_byte_size for group in groups))
        table = file.schema_arrow.empty_table() if header_only else file.read(use_threads=False)
    header, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        # A column of lists or images has no text form, and is as good as absent.
        with suppress(pa.ArrowException):
            columns.append(_column_text(column))
            header.append(name)
    return _sheet(header, columns, 2)


def _column_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        # The casts fail unless every value is whole and small enough to have been stored exactly.
        with suppress(pa.ArrowInvalid):
            whole = column.cast(pa.int64())
            whole.cast(column.type)
            column = whole
    text = column.cast(pa.large_string()).fill_null("")
    if pa.types.is_primitive(column.type):
        return text
    return pc.replace_substring_regex(text, "\r\n?", "\n")
