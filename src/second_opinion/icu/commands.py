"""What ``second-opinion check icu`` and ``second-opinion simulate icu`` do."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.icu.cohort import Cohort
from second_opinion.icu.data.formats import recognise, require_folder, unread_columns, unread_files
from second_opinion.icu.data.own import Options
from second_opinion.icu.data.simulator import simulate_cohort
from second_opinion.icu.labels import task_names, task_spans
from second_opinion.tables.archives import reading
from second_opinion.tables.writer import write_csv

#: Enough for every task's test patients to include 11 with each outcome.
EXAMPLE_STAYS = 2000


def check(
    path: Path,
    *,
    benchmark: bool = False,
    static: list[str] = [],  # noqa: B006
    columns: dict[str, str] = {},  # noqa: B006
    labels: dict[str, str] = {},  # noqa: B006
    date_order: str = "",
    variables: list[str] = [],  # noqa: B006
    codes: dict[str, str | list[str]] = {},  # noqa: B006
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Count a folder's stays and each task's samples, however few. Nothing is trained or stored.

    The counts include the hours past 400, as the benchmark's do; the flows show that cut.
    """
    folder = Path(path)
    require_folder(folder)
    options = Options(static, columns, labels, date_order, variables, codes, hourly=False)
    with reading(folder):
        reader, arguments = recognise(folder, benchmark, options)
        cohort = reader(**arguments)

    tasks = {name: _task_counts(cohort, name) for name in task_names(cohort)}
    measured = np.bincount(cohort.measurements.variable, minlength=len(cohort.variables))
    known = np.isfinite(cohort.static).sum(axis=0)
    totals = [(name, n["samples"], n.get("positives", "")) for name, n in tasks.items()]
    unread = [("file", name) for name in unread_files(folder)]
    unread += [("column of the stays", name) for name in unread_columns(folder, options)]
    tables = {"Cohort flow": cohort.flow}
    if unread:
        title = "Not read (name a column with -p columns, or make it an input with -p static)"
        tables[title] = pd.DataFrame(unread, columns=["what", "name"])
    tables |= {
        "Variables": pd.DataFrame({"variable": cohort.variables, "measurements": measured}),
        "Static inputs": pd.DataFrame({"input": cohort.static_names, "known": known}),
        **{f"Flow for {name}": task_spans(cohort, name)[1].frame() for name in tasks},
        "Tasks": pd.DataFrame(totals, columns=["task", "samples", "positives"]),
    }
    patients = cohort.stays["patient"].nunique()
    return {"stays": len(cohort.stays), "patients": patients, "tasks": tasks}, tables


def _task_counts(cohort: Cohort, name: str) -> dict[str, int]:
    """A task's samples and positive labels, counted without listing its hours."""
    spans, _ = task_spans(cohort, name)
    counts = {"samples": int((spans.last - spans.first + 1).sum())}
    if spans.onset is not None:
        positive_from = np.maximum(spans.onset, spans.first)
        counts["positives"] = int((spans.last - positive_from + 1).clip(min=0).sum())
    elif name == "phenotyping" and cohort.phenotypes is not None:
        counts["positives"] = int(cohort.phenotypes.to_numpy()[spans.stay].sum())
    return counts


def simulate(folder: Path, seed: int = 0, stays: int = EXAMPLE_STAYS) -> list[Path]:
    """Write a simulated cohort in the plain format."""
    cohort = simulate_cohort(stays, seed)
    frame = cohort.stays.rename(columns={"patient": "patient_id"})
    rows = cohort.measurements
    columns = [
        "stay_id",
        "patient_id",
        "age",
        "sex",
        "icu_type",
        "mortality",
        "los_hours",
        "death_hour",
    ]
    tables = {
        "stays.csv": frame[columns].astype({"age": int, "mortality": int}).replace(np.inf, np.nan),
        "measurements.csv": pd.DataFrame(
            {
                "stay_id": frame["stay_id"].to_numpy()[rows.stay],
                "hours": rows.hour,
                "variable": np.take(cohort.variables, rows.variable),
                "value": rows.value,
            }
        ).sort_values(["stay_id", "hours"], kind="stable"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        write_csv(table, folder / name)
    return [folder / name for name in tables]
