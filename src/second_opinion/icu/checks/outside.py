"""Audit predictions that were made elsewhere: hand out the splits, then score what comes back."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.audit.record import load_record
from second_opinion.audit.results import Results
from second_opinion.errors import InputError
from second_opinion.icu import scoring
from second_opinion.icu.checks.parts import experiment_of, stays_tested, stored_risks
from second_opinion.icu.data import load_cohort
from second_opinion.icu.experiment import Experiment, Protocol, plan
from second_opinion.icu.labels import task_names
from second_opinion.runtime.paths import record_dir
from second_opinion.tables.reader import Column, Table, read_table
from second_opinion.tables.writer import csv_text, write_csv

COHORT = "physionet-2012"
PREDICTIONS = f"{COHORT}-mortality"
COLUMNS = {"split": Column("number"), "stay_id": Column("id"), "risk": Column("number")}
#: Enough to place an interval to the three digits that are printed, for every recorded model.
RESAMPLES = 2_000


def splits_table(experiment: Experiment) -> pd.DataFrame:
    """The ``part`` that each of a task's stays has in each ``split``, counted from 1."""
    stay_id = experiment.cohort.stays["stay_id"].to_numpy()
    rows = []
    for number, split in enumerate(experiment.splits, 1):
        parts = {"train": split.train, "validation": split.valid, "test": split.test}
        for part, stays in parts.items():
            eligible = stay_id[np.intersect1d(stays, experiment.task.stay)]
            rows.append(pd.DataFrame({"split": number, "stay_id": eligible, "part": part}))
    return pd.concat(rows, ignore_index=True)


def write_splits(cohort: str, out: Path) -> int:
    """Write the splits of a cohort's first task, mortality if it has that. Returns the rows."""
    if not out.parent.is_dir():
        raise InputError(f"{out.parent}: there is no such folder. Make it, or name another file.")
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out}: the splits are written as CSV. End its name in .csv.")
    loaded = load_cohort(cohort)
    (experiment,) = plan(loaded, Protocol(), task_names(loaded)[:1])
    table = splits_table(experiment)
    if out.exists() and out.read_text("utf-8-sig", errors="replace") != csv_text(table):
        raise InputError(f"{out} exists, and would be overwritten. Name another file.")
    write_csv(table, out)
    return len(table)


def _refuse(table: Table, faulty: pd.Series, column: str, cause: str, remedy: str) -> None:
    """Stop at the first faulty row. ``cause`` may name its fields in braces."""
    if not faulty.any():
        return
    row = faulty.idxmax()
    cause = cause.format(**table.frame.loc[row].to_dict())
    if faulty.sum() > 1:
        cause += f" ({faulty.sum():,} rows are like this)"
    raise table.error(int(row), column, cause, remedy)


def read_risks(table: Table, experiment: Experiment) -> np.ndarray:
    """A file's risks in the order of the test samples, which it must cover exactly."""
    rows = table.frame
    splits = len(experiment.splits)
    outside = ~rows["risk"].between(0, 1)
    _refuse(table, outside, "risk", "{risk:g} is no risk", "give probabilities, from 0 to 1")
    unknown = ~rows["split"].isin(range(1, splits + 1))
    _refuse(table, unknown, "split", "there is no split {split:g}", f"count from 1 to {splits}")

    keys = ["split", "stay_id"]
    given = pd.MultiIndex.from_frame(rows[keys].astype({"split": int}))
    parts = splits_table(experiment).astype({"stay_id": str}).set_index(keys)["part"]
    part = parts.reindex(given).set_axis(rows.index)
    help_ = f"'second-opinion splits {COHORT} splits.csv' lists each split's test stays"
    _refuse(table, part.isna(), "stay_id", "stay {stay_id} is in no split", help_)
    for name, words in {"train": "training", "validation": "validation"}.items():
        cause = f"stay {{stay_id}} is a {words} stay of split {{split:g}}"
        _refuse(table, part == name, "stay_id", cause, f"give test stays only: {help_}")
    repeated = pd.Series(given.duplicated(), rows.index)
    cause = "stay {stay_id} is repeated in split {split:g}"
    _refuse(table, repeated, "stay_id", cause, "give one risk for each split and stay")

    wanted = pd.MultiIndex.from_frame(stays_tested(experiment).astype({"stay_id": str}))
    risks = rows["risk"].set_axis(given).reindex(wanted)
    if risks.isna().any():
        split, stay_id = risks.index[risks.isna()][0]
        cause = (
            f"{risks.isna().sum():,} of the {len(risks):,} test stays are missing, "
            f"such as stay {stay_id} of split {split}"
        )
        raise table.error(None, None, cause, f"give a risk for each: {help_}")
    return risks.to_numpy()


@dataclass(frozen=True, repr=False)
class Audit:
    """A file's ``scores``, its ``leads`` over each recorded model, and its calibration ``curve``.

    A lead above 0 favours the file. ``splits`` in ``leads`` is how many the recorded model has.
    """

    scores: pd.DataFrame
    leads: pd.DataFrame
    curve: pd.DataFrame

    def as_json(self) -> dict[str, Any]:
        """Each metric's interval, and the same under ``leads`` for each model."""
        by_model = self.leads.groupby("model", sort=False)
        return _intervals(self.scores) | {"leads": {m: _intervals(rows) for m, rows in by_model}}

    def as_text(self) -> str:
        """Two tables for a terminal."""
        shown = self.leads[self.leads["metric"].isin(["auroc", "average_precision"])]
        leads = shown.assign(lead=_cells(shown, "+.4f")).set_index(["model", "splits", "metric"])
        wide = leads["lead"].unstack(sort=False).rename_axis(columns=None).reset_index()
        scores = pd.DataFrame(
            {"metric": self.scores["metric"], "score": _cells(self.scores, ".4f")}
        )
        return (
            f"Mortality on PhysioNet 2012 (real data): {self.scores['n'].iloc[0]:,} test stays. "
            f"Means over splits, with 95% intervals.\n{scores.to_string(index=False)}\n\n"
            "Your paired lead over each recorded model. Above 0 favours your file.\n"
            f"{wide.to_string(index=False)}"
        )


def _cells(rows: pd.DataFrame, style: str) -> list[str]:
    values = rows[["estimate", "low", "high"]].to_numpy()
    return [f"{mid:{style}} ({low:{style}} to {high:{style}})" for mid, low, high in values]


def _intervals(rows: pd.DataFrame) -> dict[str, Any]:
    """JSON has no NaN, so what is undefined is null."""
    numbers = rows.set_index("metric")[["estimate", "low", "high"]]
    return numbers.astype(object).where(numbers.notna(), None).to_dict("index")


def audit_risks(experiment: Experiment, risks: np.ndarray, record: Results) -> Audit:
    """Score one risk for each test sample, and pair it with every model in ``record``."""
    _, split = experiment.test_samples()
    stored = record.predictions[f"{experiment.cohort.name}-mortality"]
    mine = {}
    leads = []
    for model, splits in stored.groupby("model", sort=False)["split"].max().items():
        shared = replace(experiment, splits=experiment.splits[:splits])
        if splits not in mine:
            mine[splits] = scoring.measure(shared, risks[None, split < splits, None])
        theirs = scoring.measure(shared, stored_risks(shared, record, str(model)))
        lead = scoring.rows(scoring.lead(mine[splits], theirs), experiment.protocol.seed)
        metric = lead["metric"].str.removesuffix("_lead")
        leads.append(lead.assign(model=model, splits=splits, metric=metric))
    scores = scoring.compare(experiment, {"yours": risks})
    return Audit(scores, pd.concat(leads, ignore_index=True), scoring.curve(experiment, risks))


def score_file(path: Path, folder: Path | None = None) -> Audit:
    """Audit a file of ``split, stay_id, risk`` against the record in ``folder``, or the book's."""
    table = read_table(path, COLUMNS)
    record = load_record(folder)
    if PREDICTIONS not in record.predictions:
        raise InputError(
            f"{folder or record_dir()} holds no predictions for {COHORT}. Give a record that does."
        )
    parameters = record.runs["icu"]["parameters"]
    effort = {"splits": parameters["splits"], "seed": parameters["seed"], "resamples": RESAMPLES}
    experiment = experiment_of(COHORT, "mortality", **effort)
    return audit_risks(experiment, read_risks(table, experiment), record)
