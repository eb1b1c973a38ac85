"""What each table needs beyond reading: one spelling, derived columns, and its own checks."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from second_opinion.crt.data import codes, formats
from second_opinion.crt.flow import Flow
from second_opinion.tables.reader import Column, Table, find_table, read_table

AVERAGED = "Shares its time stamp with another value, so their mean is used"


def each(values: pd.Series, function: Callable[[str], Any], dtype: Any = str) -> pd.Series:
    """``function`` of each value, computed once for each distinct one."""
    positions, distinct = pd.factorize(values.fillna(""))
    results = pd.Series([function(value) for value in distinct], dtype=dtype)
    return results.take(positions).set_axis(values.index)


def _reference(folder: Path, names: list[str], columns: Mapping[str, Column]) -> list[Any]:
    """The rows of the first of these tables that the folder holds."""
    path = next(filter(None, (find_table(folder, name) for name in names)), None)
    return read_table(path, columns).frame.dropna().to_numpy().tolist() if path else []


def patients(rows: pd.DataFrame, table: Table, flow: Flow) -> pd.DataFrame:
    """Refuses two different rows for one patient."""
    for row in rows.index[rows["patient_id"].duplicated()]:
        cause = "an earlier row gives this patient other values"
        raise table.error(row, "patient_id", cause, "Keep one row for each patient")
    return rows


def procedures(rows: pd.DataFrame, table: Table, flow: Flow) -> pd.DataFrame:
    """Puts each ``code`` in one spelling."""
    code = each(rows["code"], codes.procedure_code)
    flow.note(code.str.len() > rows["code"].str.len(), "Code's lost zeros restored")
    return rows.assign(code=code)


def diagnoses(rows: pd.DataFrame, table: Table, flow: Flow) -> pd.DataFrame:
    """Adds ``icd9``, empty if there is no equivalent, and ``ccs``, a tuple of categories."""
    code = each(rows["code"], codes.diagnosis_code)
    older, newer, either = (
        code.str.match(f"(?:{shape})") & rows["system"].isna()
        for shape in (codes.ICD9_ONLY, codes.ICD10_ONLY, codes.EITHER)
    )
    if older.any() and newer.any() and either.any():
        cause = "the table mixes ICD-9 and ICD-10, and this code could be either"
        raise table.error(either.idxmax(), "code", cause, "Say which in a column named system")
    newer |= (either & newer.any()) | (rows["system"] == "icd10")
    icd9 = code.mask(newer, each(code[newer], codes.to_icd9))
    names = ["ccs", "ccs_multi_dx_tool_2015"]
    levels = codes.ccs_levels(_reference(table.path.parent, names, formats.CCS))
    ccs = each(icd9, lambda one: levels.get(one, ()), object)
    flow.note(newer & (icd9 != ""), "ICD-10 code mapped to ICD-9")
    flow.note(icd9 == "", "ICD-10 code with no ICD-9 equivalent, kept as it is")
    flow.note(ccs.str.len() == 0, "Code with no CCS category, used by itself")
    return rows.assign(code=code, icd9=icd9, ccs=ccs)


def medications(rows: pd.DataFrame, table: Table, flow: Flow) -> pd.DataFrame:
    """Adds ``classes``, a tuple: the row's own class if it has one, else the reference table's."""
    names = ["drug_classes", "fda_drug_classes"]
    known: dict[str, tuple[str, ...]] = {}
    for drug, drug_class in _reference(table.path.parent, names, formats.DRUG_CLASSES):
        known[drug.lower()] = (*known.get(drug.lower(), ()), drug_class)
    name = each(rows["name"], codes.drug_name)
    listed = each(name, lambda one: codes.drug_classes(one, known), object)
    classes = listed.where(rows["class"].isna(), each(rows["class"], lambda one: (one,), object))
    flow.note(classes.str.len() == 0, "Drug with no known class, used by its name")
    return rows.assign(name=name, classes=classes)


def encounters(rows: pd.DataFrame, table: Table, flow: Flow) -> pd.DataFrame:
    """Adds ``date``, the end: only then are the length of stay and the diagnoses known."""
    for row in rows.index[rows["end"].dt.normalize() < rows["start"].dt.normalize()]:
        raise table.error(row, "end", "the encounter ends before it starts", "Correct the dates")
    same_day = rows["end"].isna() & (rows["type"] == "outpatient")
    flow.note(same_day, "Outpatient visit with no end, taken to end that day")
    rows = rows.assign(date=rows["end"].mask(same_day, rows["start"]))
    return flow.keep(rows, rows["date"].notna(), "Admission with no end")


def labs(rows: pd.DataFrame, table: Table, flow: Flow) -> pd.DataFrame:
    """Counts the results that cannot be put in order."""
    flow.note(rows.duplicated(["patient_id", "date", "test"], keep=False), AVERAGED)
    return rows


BY_TABLE = {f.__name__: f for f in (patients, procedures, diagnoses, medications, encounters, labs)}
