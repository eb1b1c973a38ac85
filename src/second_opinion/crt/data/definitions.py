"""The table of definitions: which codes, labs and drugs make each row of the paper's Table 2.

A row with a ``match`` is a trait that a patient has or lacks, except that a ``lab`` row is the
latest value of the tests it names. A row without one is the latest value of its source.
"""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import pandas as pd

from second_opinion.crt.data import codes, drugs, formats
from second_opinion.crt.data.tidy import each, plain
from second_opinion.crt.structured import latest_and_trend
from second_opinion.tables.cells import quote
from second_opinion.tables.reader import find_table, read_table

DEFAULT = Path(__file__).with_name("definitions.csv")
_NUMERIC = ("age", *formats.FINDINGS)


def read_definitions(folder: Path) -> pd.DataFrame:
    """The folder's ``definitions`` table, or the default one, with each ``match`` as a tuple."""
    table = read_table(find_table(folder, "definitions") or DEFAULT, formats.DEFINITIONS)
    rows = table.frame
    matches = []
    for row, source, text in rows[["source", "match"]].itertuples():
        parts = [part.strip() for part in text.split("|") if part.strip()]
        if not parts and source not in _NUMERIC:
            raise table.error(row, "match", "it is empty", "List what counts, separated by |")
        try:
            matches.append(tuple(_alternative(source, part) for part in parts))
        except ValueError as fault:
            raise table.error(row, "match", *fault.args) from None
    repeated = rows["name"].duplicated()
    if repeated.any():
        cause = "an earlier row has this name"
        raise table.error(repeated.idxmax(), "name", cause, "Give each row its own")
    if not (rows["source"] == "procedure").any():
        raise table.error(None, "source", "no row is a procedure", "Add one with the CRT codes")
    return rows.assign(match=pd.Series(matches, rows.index, object)).set_index("name")


def _alternative(source: str, text: str) -> str | float:
    """One alternative of a ``match``, spelt as the tidy tables spell it."""
    if source in _NUMERIC:
        if not re.fullmatch(r"\d+([.,]\d+)?", text):
            raise ValueError(f"{source} is a number", "List numbers, or nothing")
        return float(text.replace(",", "."))
    if source == "diagnosis" and re.fullmatch(rf"\d{{6,}}|{codes.OTHER}.+", text):
        return codes.other_code(text)
    if source in ("procedure", "diagnosis") and not re.fullmatch(r"\w*(\.\w*|,\w\w?)?", text):
        raise ValueError(f"{quote(text)} is not one code", "List each code, separated by |")
    if source == "procedure":
        return codes.procedure_code(text)
    if source == "diagnosis":
        return codes.diagnosis_code(text)
    return plain(text)


def matches_of(definitions: pd.DataFrame, source: str) -> set[str]:
    """All that the definitions look for in one ``source``."""
    return set(definitions.loc[definitions["source"] == source, "match"].explode())


def implant_codes(definitions: pd.DataFrame) -> set[str]:
    """The procedure codes that are a CRT implant."""
    return matches_of(definitions, "procedure")


@cache
def default_definitions() -> pd.DataFrame:
    """The definitions of a folder that has none of its own."""
    return read_definitions(DEFAULT.parent)


def traits(tables: Mapping[str, pd.DataFrame], definitions: pd.DataFrame) -> pd.DataFrame:
    """A row for each included patient and a column for each definition; NaN where unknown."""
    rows = definitions.loc[definitions["source"] != "procedure", ["source", "match"]]
    columns = {name: _trait(tables, source, match) for name, source, match in rows.itertuples()}
    return pd.DataFrame(columns, index=tables["patients"].index, dtype=float)


def _trait(tables: Mapping[str, pd.DataFrame], source: str, match: tuple) -> pd.Series:
    people = tables["patients"]
    if source in ("sex", "race"):
        return _among(people[source], match).astype(float).where(people[source].notna())
    if source == "diagnosis":
        rows = tables["diagnoses"]
        return _ever(people, rows, _has_code(rows, match))
    if source == "medication":
        rows = tables["medications"]
        return _ever(people, rows, _has_drug(rows, match))
    if source == "lab":
        rows = tables["labs"]
        return latest_and_trend(rows[_among(rows["test"], match)], [])["latest"]

    if source == "age":
        value = people["age"].dropna()
    else:
        rows = tables["findings"]
        value = latest_and_trend(rows[rows["concept"] == source], [])["latest"]
    if source in ("lbbb", "sinus_rhythm"):
        value = value.round()
    return value.isin(match).astype(float) if match else value


def _among(values: pd.Series, match: tuple[str, ...]) -> pd.Series:
    """Whether each value is one of ``match``, apart from case, spacing and punctuation."""
    return each(values, plain).isin(match)


def _has_code(rows: pd.DataFrame, match: tuple[str, ...]) -> pd.Series:
    """Whether each row has one of these codes or, in the ICD, a code under one of them."""
    beginnings = tuple(code for code in match if not code.startswith(codes.OTHER))
    listed = pd.concat([rows["written"], rows["code"]]).explode().astype(str)
    found = listed.isin(match) | listed.str.startswith(beginnings)
    return found.groupby(level=0).any()


def _has_drug(rows: pd.DataFrame, match: tuple[str, ...]) -> pd.Series:
    """Whether each row's name, or one of its classes, holds one of these phrases."""
    names = pd.concat([rows["written"], rows["classes"].explode().dropna()]).astype(str)
    found = each(names.reset_index(drop=True), lambda name: bool(drugs.phrases(name) & set(match)))
    return found.astype(bool).set_axis(names.index).groupby(level=0).any()


def _ever(people: pd.DataFrame, rows: pd.DataFrame, found: pd.Series) -> pd.Series:
    """1 for each patient with a row that was ``found``. Without the table, nobody can say."""
    if rows.empty:
        return pd.Series(dtype=float)
    return pd.Series(people.index.isin(rows["patient_id"][found]), people.index, float)
