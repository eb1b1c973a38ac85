"""The simulated hospital, read as any user's tables are, and compared with its truth."""

import tempfile
from pathlib import Path

import pandas as pd

from second_opinion.crt.commands import write_tables
from second_opinion.crt.data.records import Records, read_records
from second_opinion.crt.data.simulator import Hospital


def read_hospital(hospital: Hospital) -> Records:
    """Save a simulated hospital's tables as files, and read them as any user's are read."""
    with tempfile.TemporaryDirectory() as folder:
        write_tables(hospital.tables, Path(folder))
        return read_records(folder)


def agreement_with_truth(patients: pd.DataFrame, truth: pd.DataFrame) -> float:
    """Of the patients in either table, the share whose implant, LVEFs and outcome agree."""
    ours, true = patients.align(truth, axis=0)
    columns = ["implant", "baseline_lvef", "died", "lvef_fell"]
    same = (ours[columns] == true[columns]).all(axis=1)
    same_follow_up = ours["follow_up_lvef"] == true["follow_up_lvef"]
    needs_none = true["died"] == 1
    return (same & (same_follow_up | needs_none)).mean()
