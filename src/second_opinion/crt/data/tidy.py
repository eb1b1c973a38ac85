"""What each table needs beyond reading: one spelling, derived columns, and its own checks."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from second_opinion.audit.flow import Flow
from second_opinion.crt.data import codes, drugs, formats
from second_opinion.tables.cells import spelling
from second_opinion.tables.reader import Column, Table, find_table, read_table


def each(cells: pd.Series | pd.DataFrame, function: Callable[..., Any]) -> pd.Series:
    """``function`` of each row's text cells, computed once for each distinct row."""
    cells = pd.DataFrame(cells).fillna("")
    positions = cells.groupby(list(cells), sort=False).ngroup()
    distinct = cells[~positions.duplicated()].itertuples(index=False)
    results = pd.Series([function(*row) for row in distinct], dtype=object)
    return results.take(positions).set_axis(cells.index)


def plain(text: str) -> str:
    """A name as definitions match it, without case, spaces or punctuation."""
    return "".join(drugs.words(text))


def _reference(folders: Sequence[Path], name: str, columns: Mapping[str, Column]) -> list[Any]:
    """Each folder's rows of a reference table: under its publisher's name, then the user's own."""
    rows = []
    for folder in folders:
        for option in reversed(formats.REFERENCES[name]):
            if path := find_table(folder, option):
                rows += read_table(path, columns).frame.dropna().to_numpy().tolist()
    return rows


def patients(rows: pd.DataFrame, table: Table, flow: Flow) -> pd.DataFrame:
    """Refuses two different rows for one patient."""
    repeated = rows["patient_id"].duplicated()
    if repeated.any():
        cause = "an earlier row gives this patient other values"
        raise table.error(repeated.idxmax(), "patient_id", cause, "Keep one row for each patient")
    return rows


def procedures(rows: pd.DataFrame, table: Table, flow: Flow) -> pd.DataFrame:
    """Makes each ``code`` a tuple of the codes in its cell, in one spelling."""
    cells = rows["code"]
    dotted = cells.str.contains(r"(?:^|\D)\d{1,2}[.,](?:[1-9]|0\d)")
    floats = cells.str.fullmatch(r"(?:51|\d{3,5})[.,]0+")
    either = cells.str.fullmatch(r"50[.,]0")
    if dotted.any() and floats.any() and either.any():
        cause = "this could be 50.0, an incision of the liver, or 0050 saved as a number"
        raise table.error(either.idxmax(), "code", cause, "Write 500 or 00.50")
    if not dotted.any():  # so each ".0" comes from saving a code as a number
        cells = cells.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    code = each(cells, codes.procedure_codes)
    restored = code.str[0].astype(str).str.startswith("00") & ~cells.str.startswith("00")
    flow.note("Code's lost zeros restored", "procedures", restored)
    flow.note("Several codes in one cell, each read", "procedures", code.map(len) > 1)
    return rows.assign(code=code)


def _usual_system(rows: pd.DataFrame, listed: pd.Series, table: Table) -> str:
    """The system of the codes that could be ICD-9 or ICD-10, told from the table's other codes."""
    unlabelled = listed[rows["system"].isna()].drop_duplicates().explode().astype(str)
    older = unlabelled.str.match(codes.ICD9_ONLY.pattern)
    newer = unlabelled.str.match(f"(?:{codes.ICD10_ONLY.pattern})")
    either = unlabelled.str.match(f"(?:{codes.EITHER.pattern})")
    if older.any() and newer.any() and either.any():
        cause = "the table mixes ICD-9 and ICD-10, and this code could be either"
        raise table.error(either.idxmax(), "code", cause, "Say which in a column named system")
    return "icd10" if newer.any() else "icd9"


def diagnoses(
    rows: pd.DataFrame, table: Table, flow: Flow, folders: Sequence[Path]
) -> pd.DataFrame:
    """Gives each row three tuples: ``written``, ``code`` and ``ccs``.

    ``written`` holds the cell's codes, ``code`` their ICD-9 equivalents or, without any,
    themselves, and ``ccs`` the categories above those.
    """
    levels = codes.ccs_levels(_reference(folders, "ccs", formats.CCS))

    def as_written(cell: str, system: str) -> tuple[str, ...]:
        return codes.other_codes(cell) if system == "other" else codes.diagnosis_codes(cell)

    def is_icd10(code: str, system: str) -> bool:
        if codes.EITHER.match(code):
            return (system or usual) == "icd10"
        return bool(codes.ICD10_ONLY.match(code))

    def in_icd9(cell: str, system: str) -> tuple[str, ...]:
        found: list[str] = []
        for code in as_written(cell, system):
            equivalents = codes.to_icd9(code) if is_icd10(code, system) else ()
            found += equivalents or [code]
        return tuple(found)

    def categories(cell: str, system: str) -> tuple[str, ...]:
        return tuple(level for code in in_icd9(cell, system) for level in levels.get(code, ()))

    def is_unmapped(cell: str, system: str) -> bool:
        newer = [code for code in as_written(cell, system) if is_icd10(code, system)]
        return not all(map(codes.to_icd9, newer))

    cells = rows[["code", "system"]]
    written = each(cells, as_written)
    usual = _usual_system(rows, written, table)
    code = each(cells, in_icd9)
    ccs = each(cells, categories)
    for step, changed in {
        "Several codes in one cell, each read": written.map(len) > 1,
        "Not an ICD code: gives a trait only if the definitions list it": is_other(written),
        "ICD-10 code mapped to ICD-9": code != written,
        "ICD-10 code with no ICD-9 equivalent, kept as it is": each(cells, is_unmapped),
        "Code with no CCS category, used by itself": ccs.map(len) == 0,
    }.items():
        flow.note(step, "diagnoses", changed)
    return rows.assign(written=written, code=code, ccs=ccs)


def is_other(written: pd.Series) -> pd.Series:
    """Whether each row's diagnosis is from another system than the ICD."""
    return written.map(lambda listed: listed[0].startswith(codes.OTHER)).astype(bool)


def medications(
    rows: pd.DataFrame, table: Table, flow: Flow, folders: Sequence[Path]
) -> pd.DataFrame:
    """Shortens ``name``, keeps it as ``written``, and adds ``classes``, a tuple."""
    known = drugs.class_table(_reference(folders, "drug_classes", formats.DRUG_CLASSES))

    def classes_of(name: str, route: str, own: str) -> tuple[str, ...]:
        if drugs.is_local(name, route, own):
            return ()
        listed = {part.strip() for part in re.split("[;|]", own)} - {""}
        by_code = drugs.classes_of(own, known) if re.match(r"c0\d", own) else set()  # ATC
        return tuple(sorted(listed | by_code | drugs.classes_of(name, known)))

    cells = rows[["name", "route", "class"]]
    local = each(cells, drugs.is_local).astype(bool)
    classes = each(cells, classes_of)
    name = each(rows["name"], drugs.short_name).astype(str)
    flow.note("Drug for the eye, ear or skin, used by its name", "medications", local)
    unknown = ~local & (classes.map(len) == 0)
    flow.note("Drug with no known class, used by its name", "medications", unknown)
    name = name.mask(local, name + " (local)")
    return rows.assign(written=rows["name"], name=name, classes=classes)


def encounters(rows: pd.DataFrame, table: Table, flow: Flow) -> pd.DataFrame:
    """Adds ``date``, the end: only then are the length of stay and the diagnoses known."""
    backwards = rows["end"].dt.normalize() < rows["start"].dt.normalize()
    if backwards.any():
        cause = "the encounter ends before it starts"
        raise table.error(backwards.idxmax(), "end", cause, "Correct the dates")
    same_day = rows["end"].isna() & (rows["type"] == "outpatient")
    flow.note("Outpatient visit with no end, taken to end that day", "encounters", same_day)
    rows = rows.assign(date=rows["end"].mask(same_day, rows["start"]))
    return rows[flow.keep("Admission with no end", "encounters", rows["date"].notna())]


def in_paper_units(rows: pd.DataFrame, definitions: pd.DataFrame, flow: Flow) -> pd.DataFrame:
    """Converts the labs of a definition whose name gives a unit that many countries do not use."""
    test = each(rows["test"], plain)
    written = each(rows["unit"], spelling)
    for name, (unit, too_high, divisors) in formats.UNITS.items():
        own = test.isin(definitions["match"].get(name, ()))
        unstated = own & (written == "")
        typical = rows["value"].where(unstated).groupby(test).transform("median")
        divisor = written.where(own).map(divisors).astype(float)
        divisor = divisor.mask(unstated & (typical > too_high), next(iter(divisors.values())))
        flow.note(f"Converted to the unit of {name}", "labs", divisor.notna())
        value = rows["value"] / divisor.fillna(1)
        rows = rows.assign(value=value, unit=rows["unit"].mask(divisor.notna(), unit))
    return rows


def labs(rows: pd.DataFrame, table: Table, flow: Flow) -> pd.DataFrame:
    """Keeps the values in each test's commonest unit, and counts those that cannot be ordered."""
    unit = each(rows["unit"], spelling).astype(str)
    uses = pd.DataFrame({"test": rows["test"], "unit": unit})[unit != ""].value_counts()
    commonest = uses.sort_index().sort_values(kind="stable").reset_index()
    usual = rows["test"].map(commonest.groupby("test")["unit"].last())
    unusual = (unit != "") & (unit != usual)
    flow.note("Not in the test's commonest unit: counted, without its value", "labs", unusual)
    rows = rows.assign(value=rows["value"].mask(unusual))
    tied = rows.duplicated(["patient_id", "date", "test"], keep=False)
    flow.note("Shares its time stamp with another value, so their mean is used", "labs", tied)
    return rows


def by_table(folders: Sequence[Path]) -> dict[str, Callable[..., pd.DataFrame]]:
    """Each table's function of ``rows, table, flow``, with the reference tables in ``folders``."""
    return {
        "patients": patients,
        "procedures": procedures,
        "diagnoses": partial(diagnoses, folders=folders),
        "medications": partial(medications, folders=folders),
        "encounters": encounters,
        "labs": labs,
    }
