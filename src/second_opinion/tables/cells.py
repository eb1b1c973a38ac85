"""Identifiers, labels and flags, and what all the converters of cells share.

A converter takes a column's distinct cells as text, with a blank as ``""``. It returns their
values, and for each change worth counting in the flow a mask of the cells that underwent it.
"""

import difflib
import json
import re
import shlex
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

Changes = dict[str, pd.Series]
LISTED = 12  # further unknown labels in a message
_FLAGS = dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y"], 1.0)
_FLAGS |= dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n"], 0.0)
# NFKC would narrow these too, but would also turn 10³ into 103.
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}

# Any character but those that tidying never changes: Latin, and common punctuation and signs.
_UNUSUAL = "[^\x01-\x7f\xa1-\u02ff\u2010-\u2027\u20ac\u2190-\u22ff]"


class CellError(Exception):
    """A distinct cell that cannot be read, as its position, the cause and the remedy."""


def refuse(cells: pd.Series, cause: str, remedy: str) -> None:
    """Raise for the first of ``cells``, if there is one. ``cause`` follows the quoted cell."""
    if len(cells):
        cell = quote(cells.iloc[0]) if cells.iloc[0] else "the cell"
        raise CellError(cells.index[0], f"{cell} {cause}", remedy)


def quote(text: str) -> str:
    """A user's text, short and with control characters escaped, for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def example(option: str, key: str, value: str) -> str:
    """How to map ``key`` to ``value`` on the command line, for a message."""
    return f"-p {option} {shlex.quote(json.dumps({key: value}, ensure_ascii=False))}"


def spelling(name: str) -> str:
    """A header or label without what people vary: case, spaces, ``_``, ``-`` and a last stop."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", folded).rstrip(".:")


def nearest(name: str, known: Iterable[str], count: int = 5) -> str:
    """The known names that are most like ``name``, quoted for a message."""
    names = {spelling(other): other for other in known if other}
    close = difflib.get_close_matches(spelling(name[:60]), names, count, cutoff=0)
    return ", ".join(quote(names[other]) for other in close)


def _may_be_unusual(cells: pd.Series) -> bool:
    """Search only the few bytes beyond ASCII, which is far quicker than searching each cell."""
    for chunk in pa.chunked_array(cells).chunks:
        text = np.frombuffer(chunk.buffers()[2] or b"", np.uint8)
        if re.search(_UNUSUAL, text[text > 127].tobytes().decode(errors="ignore")):
            return True
    return False


def tidy(cells: pd.Series, kind: str) -> pd.Series:
    """Undo what saving does to text: stray spaces, split accents, formula guards."""
    if _may_be_unusual(cells):
        plain = cells[cells.str.contains(_UNUSUAL)].str.normalize("NFC")
        if kind != "text":
            plain = plain.str.translate(_FULL_WIDTH)
        plain = plain.str.replace("[\xa0\u2009\u202f]", " ", regex=True).str.strip("\u200b\ufeff")
        cells = cells.mask(cells.index.isin(plain.index), plain)
    cells = cells.str.strip()
    if cells.str.startswith(("'", "=")).any():
        # Exports write ="007" to make Excel keep the zeros.
        cells = cells.str.replace(r"""^(?:="([^"]*)"$|'('*[=+\-@]))""", r"\1\2", regex=True)
    return cells


def identifiers(cells: pd.Series) -> pd.Series:
    """Keep identifiers as written, except whole numbers that were saved as ``7.0`` or ``1e+05``."""
    powers = cells[cells.str.fullmatch("[0-9](?:[.,][0-9]+)?[eE][+][0-9]+")]
    refuse(
        powers.loc[list(map(_rounded, powers))],
        "is an identifier that has lost digits by being stored as a number",
        "Export the column again as text",
    )
    cells = cells.mask(
        cells.isin(powers), powers.map(lambda cell: f"{float(cell.replace(',', '.')):.0f}")
    )
    if cells.str.fullmatch(r"\d*(?:\d[.,]00?)?").all():
        cells = cells.str.replace(r"[.,]00?$", "", regex=True)
    return cells.mask(cells == "")


def _rounded(number: str) -> bool:
    """Whether ``1.23E+08`` may stand for several numbers. R writes a round one as ``1.2e+07``."""
    digits, _, power = number.lower().partition("e")
    decimals = len(digits[2:])
    return float(power) > (10 if decimals <= 1 else min(decimals, 14))


def labels(cells: pd.Series, known: Mapping[str, str] | None, option: str = "") -> pd.Series:
    """Each cell's known label or, where any label will do, the cell in lower case.

    A refusal names the ``option`` that maps labels, if there is one.
    """
    if known is None:
        plain = cells.str.lower().str.replace(r"\s+", " ", regex=True).str.removesuffix(".")
        return plain.mask(plain == "", cells).mask(cells == "")
    loose = {spelling(written): label for written, label in known.items()}
    found = pd.Series([known.get(cell, loose.get(spelling(cell))) for cell in cells], dtype="str")
    unknown = cells[found.isna().to_numpy() & (cells != "")]
    if len(unknown):
        first, *others = unknown.unique()
        remedy = "Change it to one of them"
        if option:
            remedy += f", or map it with {example(option, first[:60], 'KNOWN LABEL')}"
        if others:
            more = f" and {len(others) - LISTED:,} more" if len(others) > LISTED else ""
            remedy += f". Also unknown: {', '.join(map(quote, others[:LISTED]))}{more}"
        refuse(unknown, f"is not a known label; the nearest are {nearest(first, known)}", remedy)
    return found


def flags(cells: pd.Series) -> pd.Series:
    """One for yes and zero for no."""
    values = cells.str.lower().map(_FLAGS).astype(float)
    refuse(cells[values.isna() & (cells != "")], "is neither yes nor no", "Write 1 or 0")
    return values
