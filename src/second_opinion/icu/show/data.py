"""Who was studied: the cohort flow, the sizes of the tasks, their variables, and one stay."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from second_opinion.audit.results import Results
from second_opinion.icu.show.names import AGENT_COLOURS, every_task, name
from second_opinion.report import style
from second_opinion.report.page import Page, shows
from second_opinion.runtime.paths import PACKAGE


@shows
def cohort_flow(results: Results) -> None:
    """From the first cohort's source to its first task's samples; the other flows as downloads."""
    first = every_task(results)[0]
    steps = [results.table("cohort_flow", cohort=first.cohort), first.table("task_flow")]
    flow = pd.concat(steps).drop(columns=["cohort", "task"]).dropna(axis=1, how="all")
    first.page.flow(flow, f"{first.title}: what each step removes or changes.")
    everything = pd.concat([results.table("cohort_flow"), results.table("task_flow")])
    first.page.download(everything, "flows", "The flow of every cohort and task:")


@shows
def sizes(results: Results) -> None:
    """Patients, samples and events in each part of each task's first split."""
    tasks = every_task(results)
    rows = pd.concat(shown.table("sizes") for shown in tasks)
    rows = rows.assign(task=rows.task.map(name)).astype({"events": "Int64"})
    cohorts = " and ".join(map(name, rows.cohort.unique()))
    tasks[0].page.table(
        rows[["task", "part", "patients", "samples", "events"]].reset_index(drop=True),
        f"The first split of each task on {cohorts}. A sample is one prediction, for a stay or "
        "for one of its hours. Events are the samples with the outcome, such as death.",
    )


def variables() -> None:
    """A download of what each open cohort measures."""
    files = {
        "PhysioNet 2012": "physionet2012_variables.csv",
        "PhysioNet 2019": "physionet2019_variables.csv",
        "MIMIC-III": "mimic_variables.csv",
    }
    lists = {cohort: pd.read_csv(PACKAGE / "icu" / "data" / file) for cohort, file in files.items()}
    table = pd.concat(lists, names=["cohort"]).reset_index("cohort")
    table = table[["cohort", "name", "unit", "low", "high"]].reset_index(drop=True)
    Page("settings").download(table, "variables", "Every variable, with its unit and valid range:")


def _arcs(axes: Axes, skips: pd.DataFrame) -> None:
    """An arc from each hour back to the chosen state: above for one agent, below for the other."""
    angle = np.linspace(0, np.pi, 30)[:, None]
    hour = skips.hour.to_numpy()
    for side, (agent, colour) in zip((1, -1), AGENT_COLOURS.items(), strict=True):
        back = np.minimum(skips[agent].to_numpy(), hour)
        x = hour - back * (1 - np.cos(angle)) / 2
        axes.plot(x, side * back * np.sin(angle), color=colour, lw=0.7)
    axes.yaxis.set_major_formatter(lambda y, _: f"{abs(y):g}")
    axes.set_title("Skips in hours: primary agent above, history agent below", size=9)


@shows
def example_stay(results: Results) -> None:
    """One simulated stay's measurements, under one draw of the trained agents' skips."""
    signs = results.table("example_signs")
    panels = signs.sign.nunique() + 1
    heights = [2] + [1] * (panels - 1)
    figure, grid = style.subplots(panels, 1, (6, 4.8), sharex=True, height_ratios=heights)
    _arcs(grid[0], results.table("example_skips"))
    for axes, (sign, rows) in zip(grid[1:], signs.groupby("sign"), strict=True):
        axes.plot(rows.hour, rows.value, ".-", color=style.BLACK, lw=0.7, ms=4)
        axes.set_title(str(sign), size=9)
    grid[-1].set_xlabel("Hours since admission")
    Page("simulated").figure(
        figure,
        "One stay from the simulator. Each arc joins an hour to the earlier one that an agent "
        "skipped back to.",
        alt="Two rows of arcs that reach back from each hour, above panels of measurements.",
    )
