"""Each test patient's risks, which no report may hold, as a file of their own."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.errors import InputError
from second_opinion.icu.checks.own_data_second import patient_ids
from second_opinion.icu.experiment import Experiment
from second_opinion.tables.writer import write_csv

COLUMNS = ["cohort", "task", "split", "patient_id", "stay_id", "hour", "model"]
COLUMNS += ["outcome", "risk", "observed"]


def export_file(export: str) -> Path:
    """The file to write: ``export`` if it ends in ``.csv``, or else ``risks.csv`` in that folder.

    Only an earlier export is ever replaced.
    """
    file = Path(export)
    if file.suffix.lower() in (".tsv", ".txt", ".xlsx", ".xls", ".parquet", ".json", ".gz"):
        raise InputError(f"export: {file} would be CSV. End its name in .csv, or name a folder.")
    if file.suffix.lower() != ".csv":
        file = file / "risks.csv"
    if file.exists():
        ours = False
        if file.is_file():
            with file.open(encoding="utf-8-sig", errors="replace") as text:
                ours = text.readline(1000).strip() == ",".join(COLUMNS)
        if not ours:
            raise InputError(f"export: {file} exists, and is no earlier export. Name another.")
    nearest = next(parent for parent in file.absolute().parents if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"export: {nearest} is no folder that can be written to. Name another.")
    return file


def patient_rows(
    which: str, experiment: Experiment, predictions: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """The first seed's risk of each outcome; of ten buckets, only the likeliest is listed."""
    task, stays = experiment.task, experiment.cohort.stays
    samples, split = experiment.test_samples()
    parts = []
    for model, by_seed in predictions.items():
        risks = by_seed[0]
        if task.kind == "multiclass":
            row, outcome = np.arange(len(risks)), risks.argmax(axis=1)
        else:
            row, outcome = np.indices(risks.shape).reshape(2, -1)
        stay = task.stay[samples[row]]
        values = [
            which,
            task.name,
            split[row] + 1,
            patient_ids(stays).to_numpy()[stay],
            stays["stay_id"].to_numpy()[stay],
            task.hour[samples[row]],
            model,
            np.take(task.outputs, outcome),
            risks[row, outcome],
            task.target[samples[row], outcome].astype(int),
        ]
        parts.append(pd.DataFrame(dict(zip(COLUMNS, values, strict=True))))
    return pd.concat(parts)


def write_export(rows: pd.DataFrame, file: Path) -> None:
    """Write the rows whole or not at all, for their owner's eyes only."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    draft.touch(0o600)
    write_csv(rows.reset_index(drop=True), draft)
    draft.replace(file)
