"""``second-opinion check crt`` and ``second-opinion simulate crt``."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from second_opinion.crt.data.definitions import DEFAULT
from second_opinion.crt.data.extract import read_cohort
from second_opinion.crt.data.records import steps_taken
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
    records, cohort = read_cohort(
        path, end, reports_only=True, date_order=date_order, columns=columns, labels=labels
    )
    exclusions = cohort.flow.drop(columns="changed")
    return cohort.counts, {
        "Reading": steps_taken(pd.concat([records.flow, cohort.assumptions])),
        f"Cohort, for an extract that ends on {cohort.end:%Y-%m-%d}": exclusions,
        "Outcome": pd.DataFrame([cohort.counts]),
    }


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> list[Path]:
    """Write each table as ``name.csv``."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    return [folder / f"{name}.csv" for name in tables]


def simulate(folder: Path, seed: int = 0) -> list[Path]:
    """Write an example hospital, and the default definitions for the user to edit."""
    from second_opinion.crt.data.simulator import simulate_hospital

    definitions = {"definitions": pd.read_csv(DEFAULT, dtype=str)}
    return write_tables(simulate_hospital(seed=seed).tables | definitions, Path(folder))
