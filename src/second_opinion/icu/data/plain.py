"""The plain format: a table of ``stays`` and a long table of ``measurements``.

Both go through the shared table reader, so they may be saved in any form that it knows. Of the
stays' other columns, only those named here or in ``static`` become inputs: a discharge destination
or a record number that happened to be exported must not reach a model.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.audit.flow import Flow
from second_opinion.errors import InputError
from second_opinion.icu.cohort import MAX_HOURS, Cohort, Measurements
from second_opinion.icu.data.assemble import MAX_STAY, Variable, assemble, one_hot
from second_opinion.tables.cells import spelling
from second_opinion.tables.reader import Column, Table, read_table

MAX_VARIABLES = 500
MAX_CELLS = 1_000_000_000
OUTCOMES = ("mortality", "los_hours", "death_hour")
SEXES = {
    **dict.fromkeys(["f", "female", "woman"], "Female"),
    **dict.fromkeys(["m", "male", "man"], "Male"),
    **dict.fromkeys(["o", "other", "x", "u", "unknown"], "Other or unknown"),
    **{code: f"Code {code}" for code in "012"},
}
_STAY_ID = Column("id", aliases=("icustay_id",))
_NUMBER = Column("number", required=False, blank=True)
_LABEL = Column("label", required=False, blank=True)
STAYS = {
    "stay_id": _STAY_ID,
    "patient_id": Column("id", aliases=("subject_id",)),
    "mortality": Column("flag", required=False, blank=True),
    **dict.fromkeys(
        ["los_hours", "death_hour", "age", "height", "weight", "saps_i", "sofa"], _NUMBER
    ),
    "sex": Column("label", required=False, blank=True, aliases=("gender",), labels=SEXES),
    "icu_type": _LABEL,
    "ethnicity": _LABEL,
}
MEASUREMENTS = {
    "stay_id": _STAY_ID,
    "hours": Column("number", aliases=("hour",)),
    "variable": Column("label"),
    "value": Column("measure", blank=True),
}


def read_plain(stays_file: Path, measurements_file: Path, static: tuple[str, ...] = ()) -> Cohort:
    """A user's cohort. Its outcome columns decide its tasks; ``static`` adds numeric inputs."""
    for name in static:
        if spelling(name) in map(spelling, STAYS):
            raise InputError(
                f"static names {name!r}, which has a meaning of its own in {stays_file.name}. "
                "List only further columns that are known at admission."
            )
    flow = Flow()
    table = read_table(stays_file, STAYS | dict.fromkeys(static, Column("number", blank=True)))
    # The chapter prints the flow, and the names in static are the user's text.
    _add_reading(flow, table, "stays", known=STAYS)
    stays = _stays(table, flow)
    further, stays = stays[list(static)], stays.drop(columns=list(static))
    rows, variables = _measurements(read_table(measurements_file, MEASUREMENTS), stays, flow)

    last = pd.Series(rows.hour).groupby(rows.stay).max().reindex(stays.index).fillna(0)
    stays["hours"] = stays.reindex(columns=["los_hours"])["los_hours"].fillna(last)
    if stays["hours"].clip(upper=MAX_HOURS).sum() * 2 * len(variables) > MAX_CELLS:
        raise InputError(
            f"{measurements_file}: its hourly inputs pass the limit of {MAX_CELLS:,} numbers. "
            "Export fewer variables or fewer stays."
        )
    for name in {"icu_type", "ethnicity"} & set(stays):
        rare = stays.groupby(name)["patient_id"].transform("nunique") < SMALLEST
        stays[name] = stays[name].mask(rare, "other")
        if rare.any():
            flow.count(
                f"{name}: rare label pooled as other", "stays", len(stays), changed=rare.sum()
            )
    inputs = [stays.filter(["age", "height", "weight"]), further]
    for name in stays.filter(["sex", "icu_type", "ethnicity"]):
        inputs.append(one_hot(stays[name], sorted(stays[name].dropna().unique())))
    known = pd.concat(inputs, axis=1)
    if not known.shape[1]:  # the networks start from the static inputs, so they need one
        known["constant"] = 1.0
    cohort = assemble("own", "own", stays, known, rows, variables, flow)
    flow.require("measurements", measurements_file)
    return cohort


def _add_reading(flow: Flow, table: Table, unit: str, known: dict[str, Column]) -> None:
    """Carry over what the table reader counted."""
    for step, _, removed, remaining, changed in table.flow.to_numpy():
        column, colon, change = step.rpartition(": ")
        step = f"Other column: {change}" if colon and column not in known else step
        flow.count(step, unit, remaining, removed, changed)


def _refuse(table: Table, wrong: pd.Series, column: str, cause: str, remedy: str) -> None:
    if wrong.any():
        raise table.error(int(wrong.idxmax()), column, cause, remedy)


def _stays(table: Table, flow: Flow) -> pd.DataFrame:
    stays = table.frame
    if not any(name in stays for name in OUTCOMES):
        raise table.error(None, None, "it has no outcome", f"Add a column: {' or '.join(OUTCOMES)}")
    stays = stays[flow.keep("Not a copy of another row", "stays", ~stays.duplicated())]
    flow.require("stays", table.path)
    repeated = stays["stay_id"].duplicated()
    _refuse(table, repeated, "stay_id", "this stay has an earlier row that differs", "Keep one")
    mortality, los, death = (column for _, column in stays.reindex(columns=OUTCOMES).items())
    _refuse(
        table,
        los > MAX_STAY,
        "los_hours",
        f"it is above the limit of {MAX_STAY:,} hours",
        "Give hours, not minutes or a date",
    )
    for name, hours in (("los_hours", los), ("death_hour", death)):
        _refuse(
            table,
            hours < 0,
            name,
            "it is negative",
            "Give hours since ICU admission, or leave it empty",
        )
    _refuse(
        table,
        (mortality == 0) & (death <= los),
        "death_hour",
        "the patient dies during this stay, but mortality is 0",
        "Correct one of them; leave death_hour empty for a survivor",
    )
    if "death_hour" in stays:  # empty means survived, unless mortality says otherwise
        stays = stays.assign(death_hour=death.mask(death.isna() & (mortality != 1), np.inf))
    return stays.sort_values("stay_id", ignore_index=True)


def _measurements(
    table: Table, stays: pd.DataFrame, flow: Flow
) -> tuple[Measurements, list[Variable]]:
    _add_reading(flow, table, "measurements", known=MEASUREMENTS)
    rows = table.frame
    _refuse(
        table,
        rows["hours"] > MAX_STAY,
        "hours",
        f"it is above the limit of {MAX_STAY:,} hours",
        "Give hours since ICU admission, not minutes or a date",
    )
    if rows["variable"].nunique() > MAX_VARIABLES:
        raise table.error(
            None,
            "variable",
            f"it has more than the limit of {MAX_VARIABLES} variables",
            "Export only those that the study needs",
        )
    stay = pd.Index(stays["stay_id"]).get_indexer(rows["stay_id"])
    kept = flow.keep("Its stay_id is in the table of stays", "measurements", stay >= 0)
    kept = flow.keep("Has a numeric value", "measurements", rows["value"].abs() < 1e30, kept)
    kept = flow.keep("Not a copy of another row", "measurements", ~rows.duplicated(), kept)
    flow.require("measurements", table.path)
    rows, stay = rows[kept], stay[kept]
    variable, names = pd.factorize(rows["variable"], sort=True)
    patients = pd.Series(pd.factorize(stays["patient_id"])[0][stay]).groupby(variable).nunique()
    if renamed := (patients.to_numpy() < SMALLEST)[variable].sum():
        flow.count("Rare variable renamed", "measurements", len(rows), changed=renamed)
    variables = [
        Variable(name if count >= SMALLEST else f"rare variable {number}")
        for number, (name, count) in enumerate(zip(names, patients, strict=True), 1)
    ]
    return Measurements(
        stay, variable, rows["hours"].to_numpy(), rows["value"].to_numpy()
    ), variables
