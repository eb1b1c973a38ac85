"""Which variables a trained model relies on: how far its score falls when one is shuffled.

Each test stay is given another's whole series of the variable, and the model is not refitted. So a
variable that only repeats what others say can matter little, however much it matters to patients.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from second_opinion.icu.checks import own_data_evidence as evidence
from second_opinion.icu.cohort import Cohort, Measurements, Split
from second_opinion.icu.experiment import Experiment, Run
from second_opinion.icu.tasks import Task

#: Every variable costs one more prediction, so an hourly task is scored on a sample of its hours.
MOST_SAMPLES = 8000


def importance(run: Run, model: str) -> pd.DataFrame:
    """For each variable, the fall in the headline metric and the test patients who have it."""
    rng = np.random.default_rng(run.protocol.seed)
    test = _test_set(run, rng)
    cohort, task = test.cohort, test.task
    donor = rng.permutation(len(cohort.stays))
    predictions = {"intact": run.predict(model, cohort, task)}
    rows: list[dict[str, object]] = []

    def add(name: str, shuffled: Cohort, stays: np.ndarray) -> None:
        key = str(len(rows))
        predictions[key] = run.predict(model, shuffled, task)
        patients = len(np.unique(cohort.patient[stays]))
        rows.append({"model": key, "variable": name, "patients": patients})

    measured = cohort.measurements
    for number, name in enumerate(cohort.variables):
        stays = measured.stay[measured.variable == number]
        add(name, swap_series(cohort, number, donor), stays)
    families = np.array([name.partition("->")[0] for name in cohort.static_names])
    for name in dict.fromkeys(families[families != "constant"].tolist()):
        static = np.where(families == name, cohort.static[donor], cohort.static)
        known = np.nan_to_num(cohort.static[:, families == name]).any(axis=1)
        shown = "unit" if name == "icu_type" else name
        add(f"{shown} at admission", replace(cohort, static=static), known)

    metric = evidence.SHOWN[task.kind][0]
    scorer = "ranking" if task.kind == "binary" else ""
    found = evidence.scores(test, predictions, "intact", scorer=scorer)
    falls = pd.DataFrame(rows).merge(found[found["metric"] == f"{metric}_lead"])
    if not evidence.enough(cohort, task, np.arange(len(task.stay))):
        falls["patients"] = 0
    falls = falls.sort_values("estimate", ascending=False)
    return falls.drop(columns=["model", "metric"])


def _test_set(run: Run, rng: np.random.Generator) -> Experiment:
    """Some test samples of the first split, in a cohort of their stays alone."""
    task = run.task
    samples = np.sort(rng.permutation(task.samples_of(run.splits[0].test))[:MOST_SAMPLES])
    stays, renumbered = np.unique(task.stay[samples], return_inverse=True)
    remaining = None if task.remaining is None else task.remaining[samples]
    few = replace(
        task,
        stay=renumbered,
        hour=task.hour[samples],
        target=task.target[samples],
        remaining=remaining,
    )
    return all_tested(take(run.cohort, stays), few, run)


def all_tested(cohort: Cohort, task: Task, like: Experiment) -> Experiment:
    """An experiment in which every stay is a test stay, for models that were fitted elsewhere."""
    nobody = np.array([], int)
    split = Split("1", nobody, nobody, np.arange(len(cohort.stays)))
    return Experiment(cohort, task, [split], replace(like.protocol, seeds=1))


def _rows_of(cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
    """The stay and the hour, from 0, of each row of the hourly inputs."""
    stay = np.repeat(np.arange(len(cohort.stays)), cohort.lengths)
    return stay, np.arange(len(stay)) - cohort.offsets[stay]


def take(cohort: Cohort, stays: np.ndarray) -> Cohort:
    """The cohort of some ``stays``, which must be in order."""
    old = cohort.measurements
    kept = np.isin(old.stay, stays)
    renumbered = stays.searchsorted(old.stay[kept]).astype(old.stay.dtype)
    phenotypes = None if cohort.phenotypes is None else cohort.phenotypes.iloc[stays]
    return replace(
        cohort,
        stays=cohort.stays.iloc[stays].reset_index(drop=True),
        measurements=Measurements(renumbered, old.variable[kept], old.hour[kept], old.value[kept]),
        inputs=cohort.inputs[np.isin(_rows_of(cohort)[0], stays)],
        offsets=np.concatenate([[0], np.cumsum(cohort.lengths[stays])]),
        static=cohort.static[stays],
        phenotypes=phenotypes,
        splits=(),
    )


def swap_series(cohort: Cohort, variable: int, donor: np.ndarray) -> Cohort:
    """The cohort in which stay ``i`` has the measurements of ``variable`` from ``donor[i]``."""
    old = cohort.measurements
    receiver = np.argsort(donor).astype(old.stay.dtype)
    moved = np.where(old.variable == variable, receiver[old.stay], old.stay)
    order = np.argsort(moved.astype(np.int64) * len(cohort.variables) + old.variable, kind="stable")
    measured = Measurements(moved[order], old.variable[order], old.hour[order], old.value[order])

    # Past the end of a donor's record, its last value is carried forward and nothing is measured.
    stay, hour = _rows_of(cohort)
    last = cohort.lengths[donor[stay]] - 1
    source = cohort.offsets[donor[stay]] + np.minimum(hour, last)
    name = cohort.variables[variable]
    first_mask = len(cohort.input_names) - len(cohort.variables)
    inputs = cohort.inputs.copy()
    for column, each in enumerate(cohort.input_names[:first_mask]):
        if each == name or each.startswith(f"{name}->"):
            inputs[:, column] = cohort.inputs[source, column]
    mask = first_mask + variable
    inputs[:, mask] = cohort.inputs[source, mask] * (hour <= last)
    return replace(cohort, measurements=measured, inputs=inputs)
