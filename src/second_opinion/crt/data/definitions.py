"""The table of definitions: which codes, labs and drugs make each row of the paper's Table 2.

A row with a ``match`` is a trait that a patient has or lacks, except that a ``lab`` row is the
latest value of the tests it names. A row without one is the latest value of its source.
"""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from second_opinion.crt.data import codes, formats
from second_opinion.crt.structured import latest_and_trend
from second_opinion.tables.cells import spelling
from second_opinion.tables.reader import find_table, read_table

DEFAULT = Path(__file__).with_name("definitions.csv")
_SPELL = {"procedure": codes.procedure_code, "diagnosis": codes.diagnosis_code}


def read_definitions(folder: Path) -> pd.DataFrame:
    """The folder's ``definitions`` table, or the default one, with each ``match`` as a tuple."""
    table = read_table(find_table(folder, "definitions") or DEFAULT, formats.DEFINITIONS)
    rows, matches = table.frame, []
    for row, source, text in rows[["source", "match"]].itertuples():
        parts = [part.strip() for part in text.split("|") if part.strip()]
        numeric = source in ("age", *formats.FINDINGS)
        if not parts and not numeric:
            raise table.error(row, "match", "it is empty", "List what counts, separated by |")
        try:
            matches.append(
                tuple(float(p) if numeric else _SPELL.get(source, spelling)(p) for p in parts)
            )
        except ValueError:
            raise table.error(
                row, "match", f"{source} is a number", "List numbers, or nothing"
            ) from None
    for row in rows.index[rows["name"].duplicated()]:
        raise table.error(row, "name", "an earlier row has this name", "Give each row its own")
    if not (rows["source"] == "procedure").any():
        raise table.error(None, "source", "no row is a procedure", "Add one with the CRT codes")
    return rows.assign(match=pd.Series(matches, rows.index, object)).set_index("name")


def _among(values: pd.Series, match: tuple[str, ...]) -> pd.Series:
    """Whether each value is one of ``match`` apart from case and spacing."""
    return values.isin([v for v in values.dropna().unique() if spelling(v) in match])


def _trait(tables: Mapping[str, pd.DataFrame], source: str, match: tuple) -> pd.Series:
    people = tables["patients"]
    if source in ("sex", "race"):
        return _among(people[source], match).astype(float).where(people[source].notna())
    if source == "diagnosis":
        rows = tables["diagnoses"]
        has = rows["code"].str.startswith(match) | rows["icd9"].str.startswith(match)
    elif source == "medication":
        rows = tables["medications"]
        names = pd.concat(
            [rows["name"], rows["name"].str.split().explode(), rows["classes"].explode()]
        )
        has = rows.index.isin(names.index[_among(names, match)])
    elif source == "lab":
        return latest_and_trend(tables["labs"][_among(tables["labs"]["test"], match)], [])["latest"]
    else:
        rows = tables["findings"][tables["findings"]["concept"] == source]
        value = people["age"] if source == "age" else latest_and_trend(rows, [])["latest"]
        if source in ("lbbb", "sinus_rhythm"):
            value = value.round()
        return value.isin(match).astype(float) if match else value
    present = pd.Series(people.index.isin(rows["patient_id"][has]), people.index, float)
    return present if len(rows) else present.iloc[:0]  # without the table, nobody can say


def traits(tables: Mapping[str, pd.DataFrame], definitions: pd.DataFrame) -> pd.DataFrame:
    """A row for each included patient and a column for each definition; NaN where unknown."""
    rows = definitions.loc[definitions["source"] != "procedure", ["source", "match"]]
    columns = {name: _trait(tables, source, match) for name, source, match in rows.itertuples()}
    return pd.DataFrame(columns, index=tables["patients"].index, dtype=float)
