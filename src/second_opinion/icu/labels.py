"""Who is a sample, at which hours, and with what label: one rule for each task, on any source.

The four tasks of the paper follow the benchmark of Harutyunyan et al. (2019), and two more stand
in for them on open cohorts. A cohort supports a task if ``Cohort.stays`` has its outcome:

``mortality``
    1 for a death in hospital. Predicted once, at hour 48.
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

A prediction is made only for a patient who is known to be alive and in the ICU at that hour.
Otherwise a record that has gone quiet would give its own outcome away.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from second_opinion.audit.flow import Flow
from second_opinion.errors import InputError
from second_opinion.icu.cohort import EPS, MAX_HOURS, Cohort
from second_opinion.icu.tasks import BUCKET_EDGES, Task, bucket

MORTALITY_HOUR = 48
FIRST_HOUR = 5
HORIZON = 24
_DAYS = BUCKET_EDGES // 24
BUCKETS = (*(f"{a} to {b} days" for a, b in pairwise(_DAYS)), f"{_DAYS[-1]} days or more")


@dataclass(frozen=True)
class Spans:
    """Stay ``stay[i]`` is predicted for at each whole hour from ``first[i]`` to ``last[i]``.

    In a binary task, its label is 1 from the hour ``onset[i]`` on. In a length-of-stay task, the
    label is the time until ``end[i]``.
    """

    stay: np.ndarray
    first: np.ndarray
    last: np.ndarray
    onset: np.ndarray | None = None
    end: np.ndarray | None = None


def _column(cohort: Cohort, name: str) -> np.ndarray:
    """A numeric column of the stays, all NaN if the source lacks it."""
    return cohort.stays.reindex(columns=[name])[name].to_numpy(float)


def _benchmark_start(cohort: Cohort) -> np.ndarray:
    """The fifth hour, or the first whole hour strictly after the first measurement."""
    return np.maximum(FIRST_HOUR, np.floor(_column(cohort, "first_hour")) + 1)


def _hourly(
    first: np.ndarray, until: np.ndarray, kept: np.ndarray, flow: Flow, **labels: np.ndarray
) -> Spans:
    """Each whole hour from ``first`` to ``until``, in the kept stays."""
    last = np.floor(until + EPS)
    stay = np.flatnonzero(flow.keep("Has an hour to predict at", "stays", last >= first, kept))
    first = first[stay].astype(np.int64)
    last = last[stay].astype(np.int64)
    total = (last - first + 1).sum()
    early = (last.clip(max=MAX_HOURS) - first + 1).clip(min=0).sum()
    flow.count("Hours to predict at", "samples", total)
    flow.count(f"Within the first {MAX_HOURS} hours", "samples", early, removed=total - early)
    return Spans(stay, first, last, **{name: values[stay] for name, values in labels.items()})


def _mortality(cohort: Cohort, kept: np.ndarray, flow: Flow) -> Spans:
    lasted = _column(cohort, "hours") >= MORTALITY_HOUR - EPS
    kept = flow.keep("Lasted 48 hours", "stays", lasted, kept)
    dead = _column(cohort, "death_hour") < MORTALITY_HOUR - EPS
    if "mortality" in cohort.after_death:
        flow.note("Dead by hour 48, but kept as in the benchmark", "stays", dead[kept])
    elif "death_hour" in cohort.stays:
        kept = flow.keep("Alive at hour 48", "stays", ~dead, kept)
    measured = _column(cohort, "first_hour") < MORTALITY_HOUR + EPS
    stay = np.flatnonzero(flow.keep("Measured within 48 hours", "stays", measured, kept))
    hour = np.full(len(stay), MORTALITY_HOUR)
    died = _column(cohort, "mortality")[stay] == 1
    return Spans(stay, hour, hour, onset=np.where(died, 0, np.inf))


def _decompensation(cohort: Cohort, kept: np.ndarray, flow: Flow) -> Spans:
    death = _column(cohort, "death_hour")
    until = np.minimum(_column(cohort, "hours"), death)
    left_alive = _column(cohort, "mortality") == 0
    onset = np.where(left_alive, np.inf, np.floor(death - HORIZON) + 1)
    return _hourly(_benchmark_start(cohort), until, kept, flow, onset=onset)


def _length_of_stay(cohort: Cohort, kept: np.ndarray, flow: Flow) -> Spans:
    end = _column(cohort, "los_hours")
    until = end
    if "length_of_stay" not in cohort.after_death:
        until = np.fmin(end, _column(cohort, "death_hour"))
    return _hourly(_benchmark_start(cohort), until, kept, flow, end=end)


def _phenotyping(cohort: Cohort, kept: np.ndarray, flow: Flow) -> Spans:
    stay = np.flatnonzero(kept)
    return Spans(stay, cohort.lengths[stay], cohort.lengths[stay])


def _hospital_stay(cohort: Cohort, kept: np.ndarray, flow: Flow) -> Spans:
    end = _column(cohort, "hospital_hours")
    kept = flow.keep("In hospital for two days", "stays", end >= MORTALITY_HOUR, kept)
    first = np.full(len(end), FIRST_HOUR)
    return _hourly(first, _column(cohort, "hours"), kept, flow, end=end)


def _sepsis(cohort: Cohort, kept: np.ndarray, flow: Flow) -> Spans:
    first = _column(cohort, "first_hour")
    onset = _column(cohort, "sepsis_hour")
    return _hourly(first, _column(cohort, "hours"), kept, flow, onset=onset)


@dataclass(frozen=True)
class Rule:
    """A task: the column of the stays that holds its outcome, its kind, and when it predicts."""

    outcome: str
    kind: str
    hourly: bool
    spans: Callable[[Cohort, np.ndarray, Flow], Spans]


RULES = {
    "mortality": Rule("mortality", "binary", False, _mortality),
    "decompensation": Rule("death_hour", "binary", True, _decompensation),
    "length_of_stay": Rule("los_hours", "multiclass", True, _length_of_stay),
    "phenotyping": Rule("hours", "multilabel", False, _phenotyping),
    "hospital_stay": Rule("hospital_hours", "multiclass", True, _hospital_stay),
    "sepsis": Rule("sepsis_hour", "binary", True, _sepsis),
}


def task_names(cohort: Cohort) -> list[str]:
    """The tasks whose outcome the cohort has."""
    names = [name for name, rule in RULES.items() if rule.outcome in cohort.stays]
    return [name for name in names if name != "phenotyping" or cohort.phenotypes is not None]


def task_spans(cohort: Cohort, name: str) -> tuple[Spans, Flow]:
    """When a task predicts for each stay, and the count at each of its rules."""
    if name not in task_names(cohort):
        raise InputError(
            f"This cohort has no outcome for the task {name!r}. "
            f"Choose from: {', '.join(task_names(cohort))}."
        )
    rule = RULES[name]
    flow = Flow()
    flow.count("In the cohort", "stays", len(cohort.stays))
    kept = flow.keep("Has a measurement", "stays", ~np.isnan(_column(cohort, "first_hour")))
    kept = flow.keep("Outcome is known", "stays", ~np.isnan(_column(cohort, rule.outcome)), kept)
    return rule.spans(cohort, kept, flow), flow


def label(cohort: Cohort, name: str, limit: float = MAX_HOURS) -> tuple[Task, Flow]:
    """A task's samples up to hour ``limit``, which may be none, and the count at each rule."""
    spans, flow = task_spans(cohort, name)
    last = np.minimum(spans.last, limit).astype(np.int64)
    counts = (last - spans.first + 1).clip(min=0)
    span = np.repeat(np.arange(len(counts)), counts)
    starts = np.cumsum(counts) - counts
    stay = spans.stay[span]
    hour = spans.first[span] + np.arange(len(span)) - starts[span]

    remaining = None
    if spans.onset is not None:
        outputs: tuple[str, ...] = (name,)
        target = (hour >= spans.onset[span]).astype(np.float32)[:, None]
    elif spans.end is not None:
        outputs = BUCKETS
        remaining = spans.end[span] - hour
        target = np.eye(len(BUCKETS), dtype=np.float32)[bucket(remaining)]
    else:
        assert cohort.phenotypes is not None
        outputs = tuple(cohort.phenotypes.columns)
        target = cohort.phenotypes.to_numpy(np.float32)[stay]
    rule = RULES[name]
    return Task(name, rule.kind, rule.hourly, outputs, stay, hour, target, remaining), flow


def make_task(cohort: Cohort, name: str) -> Task:
    """The samples to train and score on, cut at 400 hours as in the paper."""
    task, flow = label(cohort, name)
    for unit in ("stays", "samples"):
        flow.require(unit, f"The {name} task")
    return task


def task_flow(cohort: Cohort, name: str) -> pd.DataFrame:
    """How many stays and samples each of the task's rules removes."""
    return task_spans(cohort, name)[1].frame()
