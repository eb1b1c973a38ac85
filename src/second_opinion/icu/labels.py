"""Who is a sample, at which hours, and with what label: one rule for each task, on any source.

The four tasks of the paper follow the benchmark of Harutyunyan et al. (2019), and two more stand
in for them on open cohorts. A cohort supports a task if ``Cohort.stays`` has its outcome:

``mortality``
    1 for a death in hospital. Predicted once, at hour 48, for stays that last so long.
``decompensation``, from ``death_hour``
    At each hour from the fifth: death in hospital within 24 hours. A survivor's is infinite.
``length_of_stay``, from ``los_hours``
    At each hour from the fifth: the time left in the ICU, in ten buckets.
``phenotyping``, from ``Cohort.phenotypes``
    Predicted once, at the end of the stay.
``hospital_stay``, from ``hospital_hours``
    At hours 5 to 48: the time left in hospital, in the same buckets.
``sepsis``, from ``sepsis_hour``
    At each hour of the record: whether the challenge's label has turned to 1.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from second_opinion.errors import InputError
from second_opinion.icu.cohort import EPS, MAX_HOURS, Cohort
from second_opinion.icu.data.assemble import Flow
from second_opinion.icu.tasks import BUCKET_EDGES, Task, bucket

MORTALITY_HOUR = 48
FIRST_HOUR = 5
HORIZON = 24
_DAYS = BUCKET_EDGES // 24
BUCKETS = (*(f"{a} to {b} days" for a, b in pairwise(_DAYS)), f"{_DAYS[-1]} days or more")


def _column(cohort: Cohort, name: str) -> np.ndarray:
    """A numeric column of the stays, all NaN if the source lacks it."""
    return cohort.stays.reindex(columns=[name])[name].to_numpy(float)


def _or(values: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), fallback, values)


def _hours(
    first: np.ndarray, end: np.ndarray, kept: np.ndarray, flow: Flow, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """The stay and hour of each whole hour from ``first`` to ``end``, in the kept stays."""
    counts = np.floor(end + EPS) - first + 1
    stays = np.flatnonzero(flow.keep("Has an hour to predict at", "stays", counts > 0, kept))
    counts = counts[stays].astype(int)
    flow.count("Hours to predict at", "samples", counts.sum())
    stay = np.repeat(stays, counts)
    hour = np.arange(len(stay)) + np.repeat(first[stays] - np.cumsum(counts) + counts, counts)
    early = flow.keep(f"Within the first {MAX_HOURS} hours", "samples", hour <= limit)
    return stay[early], hour[early].astype(np.int64)


def _benchmark_start(cohort: Cohort) -> np.ndarray:
    """The fifth hour, or the first whole hour strictly after the first measurement."""
    return np.maximum(FIRST_HOUR, np.floor(_column(cohort, "first_hour")) + 1)


def _binary(name: str, hourly: bool, stay: np.ndarray, hour: np.ndarray, y: np.ndarray) -> Task:
    return Task(name, "binary", hourly, (name,), stay, hour, y.astype(np.float32)[:, None])


def _buckets(name: str, stay: np.ndarray, hour: np.ndarray, end: np.ndarray) -> Task:
    remaining = end[stay] - hour
    target = np.eye(len(BUCKETS), dtype=np.float32)[bucket(remaining)]
    return Task(name, "multiclass", True, BUCKETS, stay, hour, target, remaining)


def _mortality(cohort: Cohort, kept: np.ndarray, flow: Flow, limit: float) -> Task:
    ended = _or(_column(cohort, "los_hours"), _column(cohort, "death_hour"))
    kept = flow.keep("Lasted 48 hours", "stays", ~(ended < MORTALITY_HOUR - EPS), kept)
    early = _column(cohort, "first_hour") < MORTALITY_HOUR + EPS
    stay = np.flatnonzero(flow.keep("Measured within 48 hours", "stays", early, kept))
    hour = np.full(len(stay), MORTALITY_HOUR)
    return _binary("mortality", False, stay, hour, _column(cohort, "mortality")[stay])


def _decompensation(cohort: Cohort, kept: np.ndarray, flow: Flow, limit: float) -> Task:
    death = _column(cohort, "death_hour")
    end = np.minimum(_or(_column(cohort, "los_hours"), _column(cohort, "last_hour")), death)
    stay, hour = _hours(_benchmark_start(cohort), end, kept, flow, limit)
    dying = (death[stay] - hour < HORIZON) & (_column(cohort, "mortality")[stay] != 0)
    return _binary("decompensation", True, stay, hour, dying)


def _length_of_stay(cohort: Cohort, kept: np.ndarray, flow: Flow, limit: float) -> Task:
    end = _column(cohort, "los_hours")
    return _buckets(
        "length_of_stay", *_hours(_benchmark_start(cohort), end, kept, flow, limit), end
    )


def _phenotyping(cohort: Cohort, kept: np.ndarray, flow: Flow, limit: float) -> Task:
    assert cohort.phenotypes is not None
    stay, names = np.flatnonzero(kept), tuple(cohort.phenotypes.columns)
    target = cohort.phenotypes.to_numpy(np.float32)[stay]
    return Task("phenotyping", "multilabel", False, names, stay, cohort.lengths[stay], target)


def _hospital_stay(cohort: Cohort, kept: np.ndarray, flow: Flow, limit: float) -> Task:
    end = _column(cohort, "hospital_hours")
    kept = flow.keep("In hospital for two days", "stays", end >= MORTALITY_HOUR, kept)
    first = np.full(len(end), FIRST_HOUR)
    return _buckets(
        "hospital_stay", *_hours(first, _column(cohort, "hours"), kept, flow, limit), end
    )


def _sepsis(cohort: Cohort, kept: np.ndarray, flow: Flow, limit: float) -> Task:
    stay, hour = _hours(_column(cohort, "first_hour"), _column(cohort, "hours"), kept, flow, limit)
    return _binary("sepsis", True, stay, hour, hour >= _column(cohort, "sepsis_hour")[stay])


#: Each task's outcome column and rule.
RULES: dict[str, tuple[str, Callable[[Cohort, np.ndarray, Flow, float], Task]]] = {
    "mortality": ("mortality", _mortality),
    "decompensation": ("death_hour", _decompensation),
    "length_of_stay": ("los_hours", _length_of_stay),
    "phenotyping": ("hours", _phenotyping),
    "hospital_stay": ("hospital_hours", _hospital_stay),
    "sepsis": ("sepsis_hour", _sepsis),
}


def task_names(cohort: Cohort) -> list[str]:
    """The tasks whose outcome the cohort has."""
    names = [name for name, (outcome, _) in RULES.items() if outcome in cohort.stays]
    return [name for name in names if name != "phenotyping" or cohort.phenotypes is not None]


def label(cohort: Cohort, name: str, limit: float = MAX_HOURS) -> tuple[Task, Flow]:
    """A task's samples up to hour ``limit``, which may be none, and the count at each rule."""
    if name not in task_names(cohort):
        raise InputError(
            f"This cohort has no outcome for the task {name!r}. "
            f"Choose from: {', '.join(task_names(cohort))}."
        )
    outcome, rule = RULES[name]
    flow = Flow()
    flow.count("In the cohort", "stays", len(cohort.stays))
    kept = flow.keep("Has a measurement", "stays", ~np.isnan(_column(cohort, "first_hour")))
    kept = flow.keep("Outcome is known", "stays", ~np.isnan(_column(cohort, outcome)), kept)
    return rule(cohort, kept, flow, limit), flow


def make_task(cohort: Cohort, name: str) -> Task:
    """The samples to train and score on, cut at 400 hours as in the paper."""
    task, flow = label(cohort, name)
    for unit in ("stays", "samples"):
        flow.require(unit, f"The {name} task")
    return task


def task_flow(cohort: Cohort, name: str) -> pd.DataFrame:
    """How many stays and samples each of the task's rules removes."""
    return label(cohort, name)[1].frame().drop(columns="changed")
