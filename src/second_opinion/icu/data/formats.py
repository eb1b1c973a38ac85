"""Recognise a folder's format by the names of its files."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from second_opinion.errors import InputError
from second_opinion.icu.cohort import Cohort
from second_opinion.icu.data import meds, mimic, physionet, plain
from second_opinion.icu.data.columns import TABLES, Header, check_columns
from second_opinion.icu.data.own import Options
from second_opinion.tables.cells import spelling
from second_opinion.tables.formats import refuse_by_suffix
from second_opinion.tables.reader import find_table

#: Formats that must be converted first: names that give each away, and its converter on PyPI.
UNSUPPORTED = {
    "MIMIC-IV's own tables": ([{"hosp", "icu"}, {"icustays", "ingredientevents"}], "MIMIC-IV-MEDS"),
    "eICU's own tables": ([{"patient", "vitalperiodic"}, {"patient", "lab"}], "eICU-MEDS"),
    "OMOP tables": ([{"person", "visit_occurrence"}, {"person", "measurement"}], "OMOP-MEDS"),
    "FHIR resources": ([{"patient", "observation"}, {"patient", "encounter"}], "fhir2meds"),
    "HiRID's own tables": ([{"general_table"}, {"observation_tables"}], "HIRID-MEDS"),
    "AmsterdamUMCdb's own tables": ([{"admissions", "numericitems"}], "AUMCdb-MEDS"),
}
_A_TABLE = r"\.(csv|tsv|xls[xmb]?|ods|parquet)(\.gz)?$"
#: A name such as ``measurements_2`` or ``stays (1)``.
_ANOTHER_PART = re.compile(r"(?<![a-z])(stays|measurements)(?![a-z])")
#: The options that each of the two general formats has a use for. The others use none.
OPTIONS = {
    "two plain tables": ("static", "columns", "labels", "date_order", "variables"),
    "MEDS": ("variables", "codes"),
}


def require_folder(path: Path) -> None:
    """Refuse a single file, by the name of its format if that is one that we do not read."""
    if path.is_file():
        refuse_by_suffix(path)
        raise InputError(
            f"{path}: it is one file, but ICU data is a folder. Give the folder that holds the "
            "tables stays and measurements, or the folder above data/ in MEDS."
        )


def is_plain(folder: Path) -> bool:
    """Whether the folder has a table of the plain format."""
    return any(find_table(folder, name) for name in TABLES)


def unread_files(folder: Path) -> list[str]:
    """What lies beside the plain tables. One that seems to hold more of their rows is refused."""
    if not is_plain(folder):
        return []
    read = [find_table(folder, name) for name in TABLES]
    unread = [path for path in sorted(folder.iterdir()) if path not in read]
    unread = [path for path in unread if not path.name.startswith((".", "~$"))]
    for path in unread:
        name = path.name.lower()
        like = _ANOTHER_PART.search(name)
        if like and (re.search(_A_TABLE, name) or path.is_dir()):
            raise InputError(
                f"{path}: it looks like the table {like[0]!r}, but would not be read. Keep "
                "that table in one file, and move any other out of the folder."
            )
    return [path.name for path in unread]


def headers(folder: Path, options: Options) -> list[Header]:
    """The headers of a folder's plain tables, the stays' first; none in another format."""
    check_columns(options.columns)
    files = {name: find_table(folder, name) for name in TABLES}
    return [Header(file, name, options.columns) for name, file in files.items() if file]


def unread_columns(folder: Path, options: Options) -> list[str]:
    """The headers of the plain table of stays that are neither ours nor in ``static``."""
    if not is_plain(folder):
        return []
    stays = headers(folder, options)[0]
    read = {"", *map(spelling, [*stays.found.values(), *options.static])}
    return [cell for cell in stays.cells if spelling(cell) not in read]


def options_for(folder: Path, other: Path, options: Options) -> Options:
    """Where two folders share ``options``: all but those that can only be meant for ``other``."""
    theirs = set(_unused_options(folder, options)) - set(_unused_options(other, options))
    here, there = headers(folder, options), headers(other, options)
    columns = {
        name: cell
        for name, cell in options.columns.items()
        if any(header.has(cell) for header in here) or not any(h.has(cell) for h in there)
    }
    unset = {name: getattr(Options(), name) for name in theirs}
    return replace(replace(options, columns=columns), **unset)


def _unused_options(folder: Path, options: Options) -> list[str]:
    """The options that are set, but mean nothing for the folder's format."""
    used: tuple[str, ...] = ()
    if is_plain(folder):
        used = OPTIONS["two plain tables"]
    elif meds.find_shards(folder):
        used = OPTIONS["MEDS"]
    every = dict.fromkeys(name for names in OPTIONS.values() for name in names)
    return [name for name in every if getattr(options, name) and name not in used]


def recognise(
    folder: Path, benchmark: bool, options: Options
) -> tuple[Callable[..., Cohort], dict[str, Any]]:
    """The reader for a folder, and its arguments. An option that it would ignore is refused."""
    found = _reader(folder, benchmark, options)
    for name in _unused_options(folder, options):
        formats = " or ".join(kind for kind, names in OPTIONS.items() if name in names)
        raise InputError(f"{folder}: -p {name} is only for {formats}. Leave it out.")
    return found


def _reader(
    folder: Path, benchmark: bool, options: Options
) -> tuple[Callable[..., Cohort], dict[str, Any]]:
    if is_plain(folder):
        unread_files(folder)
        return plain.read_plain, {
            "stays_file": find_table(folder, "stays", required=True),
            "measurements_file": find_table(folder, "measurements", required=True),
            "options": options,
        }
    if shards := meds.find_shards(folder):
        return meds.read_meds, {"name": str(folder), "shards": shards, "options": options}
    _refuse_unsupported(folder)
    if files := mimic.find_tables(folder):
        if missing := sorted(mimic.TABLES.keys() - files.keys()):
            raise InputError(
                f"{folder}: MIMIC-III's table {missing[0]} is missing. Add {missing[0]}.csv or "
                ".csv.gz. If these are tables of your own, call them stays and measurements."
            )
        return mimic.read_mimic, {"files": files, "benchmark": benchmark}
    if sets := sorted(folder.glob("set-*")):
        outcomes = sorted(folder.glob("Outcomes-*.txt"))
        if not outcomes:
            raise InputError(f"{folder}: the outcomes are missing. Add Outcomes-a.txt, -b and -c.")
        return physionet.read_2012, {"sources": sets, "outcome_files": outcomes}
    if any(folder.glob("p*.psv")):
        return physionet.read_2019, {"sources": [folder]}
    if sets := sorted(folder.glob("training*")):
        return physionet.read_2019, {"sources": sets}
    if not any(re.search(_A_TABLE, path.name.lower()) for path in folder.iterdir()):
        for path in sorted(folder.iterdir()):
            refuse_by_suffix(path)
    raise InputError(
        f"{folder}: it holds no ICU tables. Call your two tables stays.csv and measurements.csv "
        "('second-opinion simulate icu' writes an example). Or give a MEDS folder (above data/), "
        "MIMIC-III's tables, PhysioNet 2012's set-a, or PhysioNet 2019's training_setA."
    )


def _refuse_unsupported(folder: Path) -> None:
    names = {path.name.partition(".")[0].lower() for path in folder.iterdir()}
    for what, (signs, converter) in UNSUPPORTED.items():
        if any(sign <= names for sign in signs):
            raise InputError(
                f"{folder}: it holds {what}, which are not supported as they are. Convert them "
                f"to MEDS with the Python package {converter}, and give the folder that it writes."
            )
