"""A wide table of measurements, which has a row for each time and a column for each variable.

Such a table is often a join, so it may repeat a stay's outcome on every row.
"""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.errors import InputError
from second_opinion.icu.data.columns import MEASUREMENTS, STAYS, Header, spellings
from second_opinion.icu.data.leaks import sounds_like_an_outcome, words
from second_opinion.icu.data.own import MAX_VARIABLES
from second_opinion.tables.cells import nearest, spelling
from second_opinion.tables.reader import Table

_AN_IDENTIFIER = re.compile(
    r"(?<!item) id$|^(id|mrn)$|(stay|unit|patient|subject|hadm)id$"
    r"|^(index|index level \d|level 0|row|row n[a-z]*)$|^unnamed"  # as programs number their rows
)
#: Columns of the stays that may also be measured again and again.
_REPEATABLE = ("height", "weight", "sofa")


def variable_headers(header: Header, stays: Header, chosen: Iterable[str]) -> list[str]:
    """The ``chosen`` headers, or else all but identifiers, times and facts about the stay."""
    if chosen:
        spelt = {spelling(cell): cell for cell in header.cells}
        return list(dict.fromkeys(spelt.get(spelling(name), name) for name in chosen))
    about_the_stay = {name: column for name, column in STAYS.items() if name not in _REPEATABLE}
    reserved = spellings(about_the_stay) | spellings(MEASUREMENTS)
    reserved |= {spelling(cell) for name, cell in stays.found.items() if name in about_the_stay}
    reserved |= set(map(spelling, header.found.values()))
    cells = [cell for cell in header.cells if spelling(cell) and spelling(cell) not in reserved]
    cells = [cell for cell in cells if not _AN_IDENTIFIER.search(words(cell))]
    if not 0 < len(cells) <= MAX_VARIABLES:
        raise InputError(
            f"{header.path}: it has neither the columns 'variable' and 'value', nor a column for "
            f"each of 1 to the limit of {MAX_VARIABLES} variables. Name your headers with "
            "-p columns, or your variables with -p variables."
        )
    return cells


def refuse_doubtful_columns(table: Table, names: Mapping[str, str]) -> None:
    """Stop at a wide table that may be a long one, or whose columns may give an outcome away."""
    frame = table.frame
    numeric = [name for name in names if frame[name].notna().any()]
    coded = [name for name in names if re.search(r"\b(item ?id|code)\b", words(names[name]))]
    if coded or not numeric or (len(numeric) == 1 and len(names) > 1):
        raise table.error(
            None,
            None,
            "the columns 'variable' and 'value' are missing, and it does not look like a table "
            f"with a column for each variable; it has {nearest('value', names.values())}",
            """Name your headers, as in -p columns '{"variable": "test", "value": "result"}', """
            "or list the columns that are measurements with -p variables",
        )
    remedy = "Remove the column, or list the columns that are measurements with -p variables"
    stay, _ = pd.factorize(frame["stay_id"])
    for name in numeric:
        if sounds_like_an_outcome(names[name]):
            raise table.error(None, name, "its header suggests an outcome", remedy)
        is_a_size = words(names[name]).startswith(("height", "weight"))
        if not is_a_size and _is_a_fact_of_the_stay(frame[name], stay):
            cause = "it never changes within a stay, so it may tell how the stay ended"
            raise table.error(None, name, cause, remedy)


def _is_a_fact_of_the_stay(values: pd.Series, stay: np.ndarray) -> bool:
    """Whether each stay has one value on all of its rows, or none on any, as after a join."""
    by_stay = values.groupby(stay).agg(["size", "count", "min", "max"])
    filled = by_stay[by_stay["count"] > 0]
    repeated = (filled["count"] == filled["size"]) & (filled["min"] == filled["max"])
    stays_differ = len(filled) < len(by_stay) or filled["min"].nunique() > 1
    return bool(repeated.all() and stays_differ and (filled["size"] > 1).sum() >= SMALLEST)


def lengthened(table: Table, names: Mapping[str, str], keys: Iterable[str]) -> pd.DataFrame:
    """A row for each filled cell, with the ``keys`` and the number of the row that it was in."""
    parts = []
    for name, cell in names.items():
        filled = table.frame.loc[table.frame[name].notna(), [*keys, name]]
        # As the table reader would give the header, had it been a cell of ``variable``.
        label = " ".join(cell.lower().split()).removesuffix(".")
        parts.append(filled.rename(columns={name: "value"}).assign(variable=label))
    return pd.concat(parts)
