"""Numbers with a decimal point or comma, thousands separators or a bound such as ``<0.01``."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from second_opinion.tables.cells import Changes, refuse

_BOUND = "(?:[<>]=?|[≤≥]) *"
# With \d, pandas would leave Arrow for Python at the first accent, and take any script's digits.
_PLAIN = "(?:-?[0-9]{1,20}(?:[.][0-9]+)?)?"
_EITHER = "[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_NUMBER = {
    mark: f"[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other} '’][0-9]{{3}})+)(?:[{mark}][0-9]*)?"
    f"|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    for mark, other in (".,", ",.")
}

# Each way to mask an age, and the years from its number to the nearest age that it allows.
_MASKED_AGES = {
    "(?:>|over|above|older than) *[0-9]+": 1,
    "(?:<|under|below|younger than) *[0-9]+": -1,
    "(?:[<>]=|[≤≥]) *[0-9]+": 0,
    "[0-9]+ *(?:[+]|(?:or|and) (?:older|over|above))": 0,
}


def plain_numbers(cells: pd.Series, blank: bool) -> np.ndarray | None:
    """A column of nothing but finite numbers such as ``-1.5``, and blanks if allowed; or None."""
    text = pa.chunked_array(cells)
    empty = pc.equal(text, "")
    if pc.any(empty).as_py():
        if not blank:
            return None
        text = pc.if_else(empty, None, text)
    try:
        values = text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if not pc.all(pc.is_finite(values)).as_py():
        return None
    return np.require(values.to_numpy(), requirements=["WRITEABLE"])  # copies only if it must


def decimal_marks(columns: Sequence[pd.Series], separator: str) -> dict[str, bool]:
    """Whether the mark in ``1.234``, and that in ``1,234``, is decimal; left out if unknown.

    The table's other numbers settle it. If they disagree or say nothing a point is decimal, except
    between semicolons, the sign of a country where it often is not. A file with no separator holds
    typed numbers, whose point says nothing about the commas in its text.
    """
    if not separator:
        return {".": True}
    proven: set[str] = set()
    for cells in columns:
        point, comma = (cells.str.fullmatch(f"(?:{_BOUND})?{_NUMBER[mark]}") for mark in ".,")
        proven |= {
            mark for mark, only in ((".", point > comma), (",", comma > point)) if only.any()
        }
    if len(proven) == 1:
        return {mark: mark in proven for mark in ".,"}
    if separator == ";":
        return {",": True} if proven else {}
    return {".": True}


def ages(cells: pd.Series, marks: dict[str, bool]) -> tuple[pd.Series, Changes]:
    """Read ages. One that was masked by a bound is read as the nearest whole age that it allows.

    So ``> 89``, ``>= 90`` and ``90+`` are all 90, and ``< 18`` is 17.
    """
    text = cells.str.lower()
    shift = pd.Series(0, cells.index)
    masked = pd.Series(False, cells.index)
    for pattern, years in _MASKED_AGES.items():
        found = text.str.fullmatch(pattern)
        shift[found] = years
        masked |= found
    digits = cells[masked].str.replace("[^0-9]", "", regex=True)
    values, _ = numbers(cells.mask(masked, digits), marks, measure=False)
    return values + shift, {"bound read as the nearest age within it": masked}


def numbers(cells: pd.Series, marks: dict[str, bool], measure: bool) -> tuple[pd.Series, Changes]:
    """Read numbers. A ``measure`` may also be a bound, read as its limit, or words, read as NaN."""
    if marks.get(".") and cells.str.fullmatch(_PLAIN).all():
        return cells.mask(cells == "").astype("float64[pyarrow]").astype(float), {}
    bounded = cells.str.match(_BOUND) & measure
    text = cells.mask(bounded, cells[bounded].str.lstrip("<>=≤≥ ")).str.replace("\u2212", "-")
    point, comma = (text.str.fullmatch(_NUMBER[mark]) for mark in ".,")
    either = text.str.fullmatch(_EITHER)
    for mark in ".,":
        doubtful = either & text.str.contains(mark, regex=False)
        if mark not in marks:
            refuse(
                cells[doubtful],
                f"could hold decimals or thousands after its {mark!r}, and no other number tells",
                "Save it as xlsx, or with commas between cells, decimal points and no grouping",
            )
        elif marks[mark] == (mark == ","):
            point &= ~doubtful
    comma &= ~point
    text[comma] = text[comma].str.replace(".", "").str.replace(",", ".")
    plain = text.where(point | comma).str.replace("[, '’]", "", regex=True)
    values = plain.astype("float64[pyarrow]").astype(float)
    values = values.where(values.abs() < float("inf"))
    unread = values.isna() & (cells != "")
    if not measure:
        refuse(cells[unread], "is not a number", "Write the number alone, without unit or words")
    return values, {"bound read as its limit": bounded & ~unread, "words read as missing": unread}
