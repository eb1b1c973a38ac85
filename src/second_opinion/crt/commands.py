"""``second-opinion check crt`` and ``second-opinion simulate crt``."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from second_opinion.crt.cohort import build_cohort
from second_opinion.crt.data.definitions import DEFAULT
from second_opinion.crt.data.note_values import with_findings
from second_opinion.crt.data.records import read_records
from second_opinion.tables.writer import write_csv


def check(
    path: Path,
    *,
    date_order: str = "",
    end: str = "",
    columns: Mapping[str, str] = {},
    labels: Mapping[str, str] = {},
) -> tuple[dict[str, int], dict[str, pd.DataFrame]]:
    """The cohort's counts, and the flows from the folder's tables to the outcome."""
    records = read_records(path, date_order=date_order, columns=columns, labels=labels)
    records = with_findings(records, reports_only=True)
    cohort = build_cohort(records, end)
    return cohort.counts, {
        "Reading": records.flow,
        "Cohort": cohort.flow.drop(columns="changed"),
        "Outcome": pd.DataFrame([cohort.counts]),
    }


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> list[Path]:
    """Write each table as ``name.csv``."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    return [folder / f"{name}.csv" for name in tables]


def simulate(folder: Path, seed: int = 0) -> list[Path]:
    """Write the quick profile's hospital, and the default definitions for the user to edit."""
    from second_opinion.crt.data.simulator import simulate_hospital

    definitions = {"definitions": pd.read_csv(DEFAULT, dtype=str)}
    return write_tables(simulate_hospital(seed=seed).tables | definitions, Path(folder))
