"""Text with a separator between its cells, as Arrow or Python's ``csv`` reads it."""

import codecs
import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
from bs4 import UnicodeDammit

from second_opinion.errors import InputError
from second_opinion.tables.formats import refuse_by_suffix
from second_opinion.tables.limits import LIMITS, check_limit

SEPARATORS = ",;\t|"
BLOCK = 2**18  # bytes searched at once: few enough for the processor's cache
# The module's own limit is shorter than a long note; ours is checked later, cell by cell.
csv.field_size_limit(2**31 - 1)


def plain_text(path: Path, data: bytes) -> bytes:
    """The text as UTF-8, with Unix line ends and no padding."""
    if not _is_utf8(data):
        decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
        data = (decoded.unicode_markup or "").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if data.count(b"\0", 0, 40) > 5:
        refuse_by_suffix(path)
        raise InputError(f"{path}: it is not text in a known encoding. Save it as CSV UTF-8.")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Fixed-width exports pad with NUL, and old Windows programs end a file with Ctrl-Z.
    return data.replace(b"\0", b"").rstrip(b"\x1a")


def _is_utf8(data: bytes) -> bool:
    """Arrow tells without making a copy, which saves a large file a sixth of its time."""
    ends = pa.py_buffer(np.array([0, len(data)], np.int64))
    try:
        pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def records(data: bytes, separator: str, strict: bool = False) -> Iterator[list[str]]:
    """Each row's cells."""
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="ignore", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def body(path: Path, data: bytes, separator: str, above: int, width: int) -> list[pa.ChunkedArray]:
    """The columns below a header of ``width`` cells, which has ``above`` rows over it.

    Arrow reads a file of full, properly quoted rows. Any other is left to ``csv``, which is slower,
    but pads short rows and says where a fault lies.
    """
    if width * len(data) > LIMITS["cells"]:  # or no count of lines could pass the limit
        check_limit(path, "cells", width * data.count(b"\n"))
    top = islice(records(data, separator), above + 1)
    lines = sum(1 + "".join(row).count("\n") for row in top)
    start = sum(map(len, islice(io.BytesIO(data), lines)))
    below = pa.py_buffer(data).slice(start)
    has_quotes = data.find(b'"', start) >= 0

    if not has_quotes or _properly_quoted(below, separator):
        names = list(map(str, range(width)))
        with suppress(pa.ArrowInvalid):
            return arrow_csv.read_csv(
                below,
                arrow_csv.ReadOptions(column_names=names, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
                ),
            ).columns
    return columns_of(_full_rows(path, data, separator, above, width), width)


def _properly_quoted(text: pa.Buffer, separator: str) -> bool:
    """Whether quotes come in pairs around whole cells. Arrow would let a stray one swallow rows."""
    characters = np.frombuffer(text, np.uint8)
    # A doubled quote inside a cell closes one pair and opens the next.
    may_adjoin = np.isin(np.arange(256), [ord(separator), ord("\n"), ord('"')])
    inside = 0  # 1 while a pair is open
    for start in range(0, len(characters), BLOCK):
        quotes = start + np.flatnonzero(characters[start : start + BLOCK] == ord('"'))
        before_opening = characters.take(quotes[inside::2] - 1, mode="clip")
        after_closing = characters.take(quotes[1 - inside :: 2] + 1, mode="clip")
        if not (may_adjoin.take(before_opening).all() and may_adjoin.take(after_closing).all()):
            return False
        inside = (inside + len(quotes)) % 2
    return not inside


def _full_rows(
    path: Path, data: bytes, separator: str, above: int, width: int
) -> Iterator[list[str]]:
    """The rows below the header, padded to its width."""
    number = 0
    short_rows = []
    try:
        for number, row in enumerate(records(data, separator, strict=True), 1):
            if number <= above + 1:
                continue
            if len(row) > width and "".join(row[width:]).strip():
                raise InputError(
                    f"{path}, row {number}: it has more cells than the header's {width}. "
                    f"Put double quotes around any cell that holds {separator!r}."
                )
            if len(row) < width and "".join(row).strip():
                short_rows.append(number)
            yield row if len(row) == width else (row + [""] * width)[:width]
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: a cell opens with a double quote and does not end with "
            "one, so the file is cut off or the quote is stray. Export it again, or mend the cell."
        ) from error
    if short_rows == [number] and not data.endswith(b"\n"):
        raise InputError(
            f"{path}, row {number}: the file stops in the middle of this row, so it seems to be "
            "cut off. Export it again, or complete the row."
        )


def columns_of(rows: Iterator[list[str]], width: int) -> list[pa.ChunkedArray]:
    """Rows of text as columns, a batch at a time so that few are held as Python strings."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, 2_000)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.large_string()))
    return [pa.chunked_array(column, pa.large_string()) for column in chunks]
