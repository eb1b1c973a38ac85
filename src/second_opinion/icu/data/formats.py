"""Recognise a folder's format by the names of its files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from second_opinion.errors import InputError
from second_opinion.icu.cohort import Cohort
from second_opinion.icu.data import meds, mimic, physionet, plain
from second_opinion.icu.data.own import Options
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


def recognise(
    folder: Path, benchmark: bool, options: Options
) -> tuple[Callable[..., Cohort], dict[str, Any]]:
    """The reader for a folder, and its arguments."""
    if find_table(folder, "stays") or find_table(folder, "measurements"):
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
    raise InputError(
        f"{folder}: it holds no ICU tables. Give a folder with stays.csv and measurements.csv "
        "('second-opinion simulate icu' writes an example), a MEDS folder (the one above data/), "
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
