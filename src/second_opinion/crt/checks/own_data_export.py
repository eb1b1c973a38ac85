"""What a report may not hold, written only when asked: each patient's risk, and the top phrases."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.crt.checks.controls import once_each
from second_opinion.crt.checks.own_data_tables import CHOSEN
from second_opinion.crt.features import Features, top_bigrams
from second_opinion.errors import InputError
from second_opinion.runtime.progress import tell
from second_opinion.tables.writer import write_csv

PHRASES = 100
COLUMNS = {
    "risks": ["patient_id", "source", "reduced_benefit", "risk", "simple_risk"],
    "phrases": ["bigram", "lmi", "patients"],
}


def targets(export: str | Path, inputs: Sequence[str | Path]) -> dict[str, Path]:
    """The two files that ``export`` stands for. Refuses any that could not safely be written."""
    place = Path(export).expanduser()
    if place.suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv", ".json", ".gz"):
        raise InputError(f"export: {place} is no CSV file. Give a .csv file, or a folder.")
    if place.suffix.lower() == ".csv":
        paths = {"risks": place, "phrases": place.with_name(f"{place.stem}-phrases.csv")}
    else:
        paths = {name: place / f"{name}.csv" for name in COLUMNS}

    folders = [Path(folder).expanduser().resolve() for folder in inputs if folder]
    for name, path in paths.items():
        if path.resolve().parent in folders:
            raise InputError(f"export: {path} would lie among your tables. Choose another folder.")
        if path.exists() and not _is_earlier_export(path, COLUMNS[name]):
            raise InputError(f"export: {path} exists, and is no earlier export. Choose a new name.")
        nearest = next(folder for folder in path.resolve().parents if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"export: nothing can be written in {nearest}. Choose another folder.")
    return paths


def _is_earlier_export(path: Path, columns: list[str]) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(1000).strip() == ",".join(columns)


def patient_rows(patients: pd.DataFrame, risks: pd.DataFrame, rival: str) -> pd.DataFrame:
    """Each patient's outcome and held-out risks."""
    rows = patients[["reduced_benefit"]].astype(int)
    rows = rows.assign(risk=once_each(risks[CHOSEN]), simple_risk=once_each(risks[rival]))
    return rows.reset_index()


def write(
    paths: Mapping[str, Path], risks: Mapping[str, pd.DataFrame], features: Features, y: np.ndarray
) -> None:
    """Write each source's ``risks``, and the phrases that go most with reduced benefit."""
    tables = {
        "risks": pd.concat(rows.assign(source=source) for source, rows in risks.items()),
        "phrases": top_bigrams(features, y, np.arange(len(y))).head(PHRASES),
    }
    for name, path in paths.items():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        write_csv(tables[name][COLUMNS[name]], path)
        tell(f"Wrote {path}. It holds patient data: keep it as you keep the records.")
