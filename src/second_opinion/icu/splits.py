"""Training, validation and test stays, always divided by patient."""

import numpy as np

from second_opinion.errors import InputError
from second_opinion.icu.cohort import Cohort, Split
from second_opinion.icu.tasks import Task

#: The paper holds out 15% of patients to test, then 15% of the rest to validate.
HELD_OUT = 0.15


def _hold_out(
    cohort: Cohort, stays: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """``stays`` divided 85:15 by patient, with deaths and sepsis shared in the same proportion."""
    outcomes = cohort.stays.reindex(columns=["mortality", "death_hour", "sepsis_hour"]).iloc[stays]
    timed = outcomes[["death_hour", "sepsis_hour"]] < np.inf
    event = (outcomes["mortality"] == 1) | timed.any(axis=1)
    patient = cohort.patient[stays]
    patients = rng.permutation(np.unique(patient))
    patients = patients[np.argsort(np.isin(patients, patient[event]), kind="stable")]
    # Evenly spaced picks from a list that is ordered by outcome and otherwise random.
    steps = np.floor(rng.random() + HELD_OUT * np.arange(len(patients) + 1))
    held = np.isin(patient, patients[np.diff(steps) > 0])
    return stays[~held], stays[held]


def make_splits(cohort: Cohort, count: int = 1, seed: int = 0) -> list[Split]:
    """Up to ``count`` of the cohort's published splits; if it has none, so many random ones."""
    if count < 1:
        raise InputError(f"The number of splits is {count}. Ask for one or more.")
    if cohort.splits:
        return list(cohort.splits[:count])
    splits = []
    for number in range(1, count + 1):
        rng = np.random.default_rng([seed, number])
        rest, test = _hold_out(cohort, np.arange(len(cohort.stays)), rng)
        splits.append(Split(str(number), *_hold_out(cohort, rest, rng), test))
    return splits


def hospital_splits(cohort: Cohort, split: Split) -> list[Split]:
    """For each hospital, ``split`` with only its stays to train and validate on.

    The test stays, from every hospital, stay the same, so that the models can be paired.
    """
    if "hospital" not in cohort.stays:
        return []
    site = cohort.stays["hospital"].to_numpy()
    train, valid = split.train, split.valid
    return [
        Split(name, train[site[train] == name], valid[site[valid] == name], split.test)
        for name in sorted(set(site))
    ]


def require_learnable(cohort: Cohort, task: Task, split: Split) -> None:
    """Refuse a task whose outcome never varies, overall or within one part of the split."""

    def varies(target: np.ndarray) -> bool:
        return bool((target != target[:1]).any())

    if not varies(task.target):
        raise InputError(
            f"The {task.name} outcome has only one class, so there is nothing to learn. "
            "Check its column in the table of stays, or leave this task out."
        )
    for part, stays in (
        ("training", split.train),
        ("validation", split.valid),
        ("test", split.test),
    ):
        if not varies(task.target[task.samples_of(stays)]):
            patients = len(np.unique(cohort.patient[task.stay]))
            raise InputError(
                f"Too few patients for {task.name}: of {patients}, the {part} part of split "
                f"{split.name} does not get both outcomes. Add patients, or leave this task out."
            )
