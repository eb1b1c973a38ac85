"""What reading would pass over: files, note types, patients and codes that we do not know.

Each is named in a remark for the terminal, or refused if the cohort is likely to depend on it.
"""

import difflib
import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from second_opinion.crt.data import codes, formats
from second_opinion.crt.data.definitions import default_definitions, matches_of
from second_opinion.crt.data.tidy import is_other, plain
from second_opinion.errors import InputError
from second_opinion.tables.cells import quote
from second_opinion.tables.reader import Table, find_table

_LISTED = 20  # names in one remark
_SAMPLE = 200  # notes of one type that are searched for a report's words
_OTHER_CODES = 0.1  # the largest share of diagnoses, drugs or patients that no definition can see
_MANY_PATIENTS = 20
_DATA = {".csv", ".tsv", ".txt", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".parquet", ".json"}
_REPORT_TYPES = {
    "echo": r"echo|\b(?:tte|tee|toe)\b|trans-?(?:thoracic|o?esophageal)"
    r"|(?:heart|cardiac).*\b(?:us|ultraso)|\b(?:us\b|ultraso).*(?:heart|cardiac)",
    "cath": r"cath|coronary angio|ventriculogra|\b[lr]hc\b",
    "ecg": r"\be[ck]g|electrocardiogra|12.?lead",
}
# Notes of these types quote reports, often at length.
_CLINICAL_TYPES = (
    r"progress|discharge|consult|letter|clinic|nurs|history|h ?& ?p|admission|visit|office"
    r"|outpatient|inpatient|phone|physician|referral|follow|summary"
)
_TEST_TYPES = r"imaging|ultraso|\bus\b|doppler|report|result|study|test"
# A report states its main value or, among other notes of its type, has several of its words.
_MAIN_VALUES = {"echo": r"ejection fraction|\b(?:lv)?ef\b", "ecg": r"\bqrs"}
_REPORT_WORDS = {
    "echo": r"ejection fraction|\b(?:lv)?ef\b|regurgitation|pericardial effusion|wall motion"
    r"|\blvid|left (?:ventricle|atrium)|transthoracic|echocardiogra|ventriculogra|\blvedp\b",
    "ecg": r"\bqrs|\bqtc?\b|\baxis\b|\bpr interval|sinus rhythm|ventricular rate",
}


def unread_files(folder: Path) -> list[str]:
    """A remark on the files that are not read. One that is named almost like a table is refused."""
    names = [*formats.TABLES, "definitions", "corrections"]
    names += [name for options in formats.REFERENCES.values() for name in options]
    found = {name: find_table(folder, name) for name in names}
    unread = [
        path
        for path in sorted(folder.iterdir())
        if path not in found.values() and not path.name.startswith((".", "~$"))
    ]
    for path in unread:
        for name in names:
            if _resembles(path, name, is_absent=found[name] is None):
                raise InputError(
                    f"{path}: it looks like the table {name!r}, but would not be read. Keep that "
                    f"table in one file, such as {name}.csv, and move any other out of the folder."
                )
    if not unread:
        return []
    return [f"Files that are not read: {_list([quote(path.name) for path in unread])}."]


def _resembles(path: Path, name: str, is_absent: bool) -> bool:
    """Whether a file such as ``lab.csv`` or ``labs (1).csv`` may be meant as the table ``name``."""
    suffixes = [suffix for suffix in path.name.lower().split(".")[1:] if suffix != "gz"]
    holds_data = bool(suffixes) and f".{suffixes[-1]}" in _DATA | {".zip"}
    if not holds_data and not (path.is_dir() and is_absent):
        return False
    words = re.findall("[a-z]+", path.name.lower().partition(".")[0])
    if name in words or (is_absent and name.removesuffix("s") in words):
        return True
    letters = "".join(words)
    is_mistyped = difflib.SequenceMatcher(None, letters, name).ratio() >= 0.8
    return is_mistyped and abs(len(letters) - len(name)) <= 2


def unknown_note_types(notes: pd.DataFrame, table: Table) -> list[str]:
    """A remark on the types of these ``notes``. Any that look like reports are refused."""
    by_type = notes.groupby(notes["type"].fillna(""))
    guesses = {kind: _report_kind(kind, rows["text"]) for kind, rows in by_type}
    reports = {kind: guess for kind, guess in guesses.items() if guess}
    if reports:
        cause = f"notes of the type {_list(list(map(quote, reports)))} look like reports"
        labels = shlex.quote(json.dumps(dict(list(reports.items())[:_LISTED])))
        remedy = f"Say whether each is echo, cath, ecg or other, as in -p labels {labels}"
        raise table.error(by_type.groups[next(iter(reports))][0], "type", cause, remedy)
    if notes.empty:
        return []
    listed = _tally(notes["type"].fillna(""))
    return [f"Note types that are not recognised, and so are clinical notes: {listed}."]


def _report_kind(note_type: str, texts: pd.Series) -> str:
    """The kind of report that a type's name or its texts suggest, if any."""
    for kind, pattern in _REPORT_TYPES.items():
        if re.search(pattern, note_type.replace("_", " ")):
            return kind
    if re.search(_CLINICAL_TYPES, note_type) and not re.search(_TEST_TYPES, note_type):
        return ""
    sample = texts.sort_values().iloc[:: max(1, len(texts) // _SAMPLE)].str.lower()
    for kind, pattern in _REPORT_WORDS.items():
        distinct = sample.str.findall(pattern).map(set).map(len)
        if (distinct >= 3).mean() > 0.2:
            return kind
        if "note" not in note_type and sample.str.contains(_MAIN_VALUES[kind]).mean() > 0.5:
            return kind
    return ""


def respelt_patients(table: Table, patients: Table) -> None:
    """Refuse a table in which patients appear only without their leading zeros, or with more."""
    known = patients.frame["patient_id"].drop_duplicates()
    used = table.frame["patient_id"].drop_duplicates()
    strangers = used[~used.isin(known)]
    plain_known = known.str.lstrip("0").str.lower()
    plain_strangers = strangers.str.lstrip("0").str.lower()
    twins = known[plain_known.isin(plain_strangers)]
    if len(twins) and not twins.isin(used).any():
        row = plain_strangers.isin(plain_known).idxmax()
        cause = "the patients table has this identifier only with other leading zeros or capitals"
        raise table.error(row, "patient_id", cause, "Export both tables again, with it as text")


def other_patients(table: Table, patients: Table) -> None:
    """Refuse a table of many patients, none of whom is in the patients table."""
    used = table.frame["patient_id"].drop_duplicates()
    if len(used) >= _MANY_PATIENTS and not used.isin(patients.frame["patient_id"]).any():
        cause = f"none of its {len(used):,} identifiers is in the patients table"
        remedy = "Use the same identifier in every table; -p columns names its column"
        raise table.error(None, "patient_id", cause, remedy)


def coded_drugs(rows: pd.DataFrame, definitions: pd.DataFrame, table: Table) -> None:
    """Refuse a table with so many numbers for names that Table 2 would be too low."""
    matches = matches_of(definitions, "medication")
    if not matches or any(map(str.isdigit, matches)):
        return
    coded = rows["written"].str.fullmatch(r"[\d .-]+")
    has_class = rows["classes"].map(len) > 0
    if coded.mean() > _OTHER_CODES and not has_class[coded].any():
        cause = f"{coded.sum():,} of {len(coded):,} drugs, from this one on, are numbers"
        remedy = "Give their names, or a column named class, or list them in drug_classes.csv"
        raise table.error(coded.idxmax(), "name", cause, remedy)


def other_diagnoses(rows: pd.DataFrame, definitions: pd.DataFrame, table: Table) -> list[str]:
    """A remark on the codes of another system that no definition lists.

    They are refused if they are so many, or of so many patients, that Table 2 would be too low.
    """
    matches = matches_of(definitions, "diagnosis")
    defaults = matches_of(default_definitions(), "diagnosis")
    # The defaults hold only the commonest SNOMED CT codes. Any other list is the user's choice.
    listed = {code for code in matches if code.startswith(codes.OTHER)}
    usual = {code for code in defaults if code.startswith(codes.OTHER)}
    if not matches or (listed and listed != usual):
        return []

    other = is_other(rows["written"])
    written = rows.loc[other, "written"].explode().astype(str)
    unlisted = written[~written.isin(listed)].str.removeprefix(codes.OTHER)
    concepts = unlisted[unlisted.str.isdigit()]  # a hospital's own filler, such as NoDx, is none
    affected = rows["patient_id"][concepts.index].nunique()
    if other.mean() > _OTHER_CODES or affected > _OTHER_CODES * rows["patient_id"].nunique():
        cause = (
            f"{other.sum():,} of {len(other):,} codes, from this one on, are not ICD-9 or ICD-10, "
            "and the definitions could miss the diagnoses of many patients"
        )
        remedy = "Convert them to ICD, or list SNOMED CT or other codes in definitions.csv"
        raise table.error(other.idxmax(), "code", cause, remedy)
    if unlisted.empty:
        return []
    return [f"Diagnoses that are not ICD codes, and that no definition lists: {_tally(unlisted)}."]


def unmatched_definitions(
    tables: Mapping[str, pd.DataFrame], definitions: pd.DataFrame
) -> list[str]:
    """A remark on each race or lab test that is defined, but that the table spells otherwise."""
    names = []
    for source, cells in {
        "race": tables["patients"]["race"],
        "lab": tables["labs"]["test"],
    }.items():
        spellings = set(map(plain, cells.dropna().unique()))
        defined = definitions.loc[definitions["source"] == source, "match"]
        names += [
            name for name in defined.index if spellings and spellings.isdisjoint(defined[name])
        ]
    if not names:
        return []
    listed = _list(list(map(quote, names)))
    return [f"Definitions that match no row: {listed}. Add your spellings to definitions.csv."]


def _tally(cells: pd.Series) -> str:
    """The distinct cells, each with its count, the commonest first."""
    sizes = cells.groupby(cells).size().sort_values(ascending=False, kind="stable")
    return _list([f"{quote(text)} ({size:,})" for text, size in sizes.items()])


def _list(names: list[str]) -> str:
    listed = ", ".join(names[:_LISTED])
    if len(names) > _LISTED:
        return f"{listed} and {len(names) - _LISTED:,} more"
    return listed
