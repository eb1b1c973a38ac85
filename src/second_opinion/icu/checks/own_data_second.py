"""A second cohort, later or from elsewhere, on which a report's frozen models are tested."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.audit.flow import Flow
from second_opinion.errors import InputError
from second_opinion.icu.checks import own_data_evidence as evidence
from second_opinion.icu.checks.own_data_variables import all_tested, take
from second_opinion.icu.cohort import Cohort, Measurements
from second_opinion.icu.data import load_cohort
from second_opinion.icu.data.meds import find_shards
from second_opinion.icu.data.own import CATEGORIES, Options, in_other_units
from second_opinion.icu.experiment import Experiment
from second_opinion.icu.labels import label, task_names
from second_opinion.tables.cells import example, nearest, quote, spelling

#: With fewer values than this in either cohort, a variable's units are not compared.
FEWEST_VALUES = 30


def second_cohort(
    folder: Path, experiments: Sequence[Experiment], benchmark: bool, options: Options
) -> Cohort:
    """The folder's stays with the first cohort's inputs, less the patients trained on."""
    first = experiments[0].cohort
    if first.source == "meds" and find_shards(folder):
        options = replace(options, variables=first.variables)
    options = replace(options, every_variable=False)
    second = load_cohort(folder, benchmark=benchmark, published_splits=False, **vars(options))
    flow = Flow()
    flow.extend(second.flow)
    second = _with_inputs_of(first, second, folder, flow)

    split = experiments[0].splits[0]
    seen = _same_people(first.stays.iloc[np.union1d(split.train, split.valid)], second.stays)
    new = flow.keep("Not a patient whom the models learned from", "stays", ~seen)
    second = replace(take(second, np.flatnonzero(new)), flow=flow.frame())
    if not any(second_experiment(second, experiment) for experiment in experiments):
        raise InputError(
            f"{folder}: validate_on needs, for one of the report's tasks, its outcome and at least "
            f"{SMALLEST} new patients with each. Add patients; if other people have the same "
            "identifiers as the first cohort's, give them new ones."
        )
    return second


def second_experiment(second: Cohort, first: Experiment) -> Experiment | None:
    """The same task with every stay a test stay, unless it is absent or too small."""
    if first.task.name not in task_names(second):
        return None
    task, _ = label(second, first.task.name)
    if not evidence.enough(second, task, np.arange(len(task.stay))):
        return None
    return all_tested(second, task, first)


def patient_ids(stays: pd.DataFrame) -> pd.Series:
    """Each stay's patient as the source names them. In PhysioNet's, a stay is a patient."""
    return stays.get("subject_id", stays["stay_id"]).astype(str)


def _same_people(first: pd.DataFrame, second: pd.DataFrame) -> np.ndarray:
    """Which second stays are of a patient in ``first``.

    Two hospitals may both number their patients from 1. So shared identifiers are taken for other
    people if there are many, and sex or age contradicts more than a quarter of them.
    """
    known = first.reindex(columns=["sex", "age"]).groupby(patient_ids(first).to_numpy()).first()
    shared = patient_ids(second).isin(known.index).to_numpy()
    then = known.loc[patient_ids(second)[shared]].reset_index(drop=True)
    now = second.reindex(columns=["sex", "age"])[shared].reset_index(drop=True)
    other_sex = then["sex"].notna() & now["sex"].notna() & (then["sex"] != now["sex"])
    other_age = (then["age"] - now["age"]).abs() > 15
    if shared.sum() >= SMALLEST and (other_sex | other_age).mean() > 0.25:
        return np.zeros(len(second), bool)
    return shared


def _with_inputs_of(first: Cohort, second: Cohort, folder: Path, flow: Flow) -> Cohort:
    """``second`` with the columns of ``first``. A variable that it lacks is never measured."""
    theirs = {spelling(name): number for number, name in enumerate(second.variables)}
    place = np.full(len(second.variables), -1)
    for number, name in enumerate(first.variables):
        if spelling(name) in theirs:
            place[theirs[spelling(name)]] = number
    old = second.measurements
    variable = place[old.variable].astype(old.variable.dtype)
    kept = np.flatnonzero(flow.keep("Is an input of the models", "measurements", variable >= 0))
    kept = kept[np.lexsort((variable[kept], old.stay[kept]))]
    measured = Measurements(old.stay[kept], variable[kept], old.hour[kept], old.value[kept])
    _require_same_variables(first, measured, second.variables, folder)

    inputs = np.full((len(second.inputs), len(first.input_names)), np.nan, np.float32)
    inputs[:, -len(first.variables) :] = 0
    columns = {spelling(name): number for number, name in enumerate(second.input_names)}
    for number, name in enumerate(first.input_names):
        if spelling(name) in columns:
            inputs[:, number] = second.inputs[:, columns[spelling(name)]]
    static = [_static_input(second, name, folder) for name in first.static_names]
    for name, ours, values in zip(first.static_names, first.static.T, static, strict=True):
        if "->" not in name:
            _require_same_unit(name, ours[np.isfinite(ours)], values[np.isfinite(values)], folder)
    _compare_labels(first, second, folder, flow)
    return replace(
        second,
        variables=first.variables,
        units=first.units,
        measurements=measured,
        inputs=inputs,
        input_names=first.input_names,
        static=np.column_stack(static).astype(np.float32),
        static_names=first.static_names,
    )


def _static_input(cohort: Cohort, name: str, folder: Path) -> np.ndarray:
    column, _, level = name.partition("->")
    if name in cohort.static_names:
        return cohort.static[:, cohort.static_names.index(name)]
    if name == "constant":
        return np.ones(len(cohort.stays))
    if column in CATEGORIES and column in cohort.stays:
        return (cohort.stays[column] == level).to_numpy()
    raise InputError(
        f"{folder}: the models read {quote(column)}, which the stays of validate_on lack. "
        "Add that column, even if it is empty, or remove it from the first cohort."
    )


def _require_same_variables(
    first: Cohort, second: Measurements, names: Sequence[str], folder: Path
) -> None:
    """Refuse a second cohort that lacks a common variable, or seems to have it in another unit."""
    old = first.measurements
    for number, name in enumerate(first.variables):
        mine = old.variable == number
        ours = old.value[mine]
        theirs = second.value[second.variable == number]
        common = len(np.unique(old.stay[mine])) > len(first.stays) / 2
        if common and not len(theirs):
            raise InputError(
                f"{folder}: it has no {quote(name)}, which most stays of the first cohort have; "
                f"the nearest are {nearest(name, names)}. Give it the same name in both, or list "
                "the variables that they share with -p variables."
            )
        _require_same_unit(name, ours, theirs, folder)


def _require_same_unit(name: str, ours: np.ndarray, theirs: np.ndarray, folder: Path) -> None:
    if min(len(ours), len(theirs)) >= FEWEST_VALUES and in_other_units(ours, theirs):
        raise InputError(
            f"{folder}: the middle half of its {quote(name)} lies far outside the first cohort's "
            "values, so it seems to have another unit. Convert it, or leave it out of both; "
            "-p variables lists the measurements to keep."
        )


def _compare_labels(first: Cohort, second: Cohort, folder: Path, flow: Flow) -> None:
    """Count the stays with a label that the models never met. Sex must be coded alike."""
    for column in CATEGORIES:
        if column not in first.stays or column not in second.stays:
            continue
        labels = second.stays[column]
        unmet = labels.notna() & ~labels.isin(first.stays[column])
        if column == "sex" and first.stays[column].notna().any() and unmet.mean() > 0.25:
            raise InputError(
                f"{folder}: its sex is {quote(labels[unmet].iloc[0])}, which the first cohort "
                f"lacks. Map codes to words, as in {example('labels', '2', 'female')}."
            )
        if unmet.any():
            flow.note(f"{column}: a label new to the models is no input", "stays", unmet)
