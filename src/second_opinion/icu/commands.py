"""What ``second-opinion check icu`` and ``second-opinion simulate icu`` do."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.icu.data import load_cohort
from second_opinion.icu.data.simulator import simulate_cohort
from second_opinion.icu.labels import label, task_flow, task_names
from second_opinion.tables.writer import write_csv

EXAMPLE_STAYS = 400


def check(
    path: Path,
    *,
    benchmark: bool = False,
    static: list[str] = [],  # noqa: B006
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Count a folder's stays and each task's samples, however few. Nothing is trained.

    The counts include the hours past 400, as the benchmark's do; the flows show that cut.
    """
    cohort = load_cohort(Path(path), benchmark=benchmark, static=static, published_splits=False)
    tasks, flows = {}, {}
    for name in task_names(cohort):
        task, _ = label(cohort, name, limit=np.inf)
        tasks[name] = {"samples": len(task.stay)}
        if task.kind != "multiclass":
            tasks[name]["positives"] = int(np.count_nonzero(task.target))
        flows[f"Flow for {name}"] = task_flow(cohort, name)
    counts = {"stays": len(cohort.stays), "patients": cohort.stays["patient"].nunique()}
    measured = np.bincount(cohort.measurements.variable, minlength=len(cohort.variables))
    tables = {
        "Cohort flow": cohort.flow,
        "Variables": pd.DataFrame({"variable": cohort.variables, "measurements": measured}),
        "Static inputs (in the plain format, add columns with -p static NAME)": pd.DataFrame(
            {"input": cohort.static_names, "known": np.isfinite(cohort.static).sum(axis=0)}
        ),
        **flows,
        "Tasks": pd.DataFrame([{"task": name, "positives": "", **n} for name, n in tasks.items()])[
            ["task", "samples", "positives"]
        ],
    }
    return {**counts, "tasks": tasks}, tables


def simulate(folder: Path, seed: int = 0, stays: int = EXAMPLE_STAYS) -> list[Path]:
    """Write a simulated cohort in the plain format."""
    cohort = simulate_cohort(stays, seed)
    frame, rows = cohort.stays.rename(columns={"patient": "patient_id"}), cohort.measurements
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
