import numpy as np
import pytest

from second_opinion.errors import InputError
from second_opinion.icu.data.simulator import simulate_cohort, true_risk
from second_opinion.icu.labels import make_task, task_names


@pytest.fixture(scope="module")
def cohort():
    return simulate_cohort(4000)


@pytest.mark.parametrize("name", ["mortality", "decompensation", "length_of_stay", "phenotyping"])
def test_outcomes_happen_as_often_as_their_true_risks_say(cohort, name):
    assert name in task_names(cohort)
    task = make_task(cohort, name)
    risk = true_risk(cohort, task)
    # One sample from each stay, so that they are independent.
    chosen = np.flatnonzero(task.hour == 10) if task.hourly else slice(None)
    risk, target = risk[chosen], task.target[chosen]
    for group in (risk <= np.median(risk, axis=0), risk > np.median(risk, axis=0)):
        excess = ((target - risk) * group).sum(axis=0)
        assert (abs(excess) <= 4 * np.sqrt((risk * (1 - risk) * group).sum(axis=0)) + 1).all()
    assert ((target - risk) ** 2).mean() < 0.97 * target.var(axis=0).mean()


def test_patients_return_but_never_after_dying(cohort):
    patients = cohort.stays.groupby("patient")
    assert 0.1 < (patients.size() > 1).mean() < 0.3
    assert (patients[["age", "sex"]].nunique() == 1).all(axis=None)
    assert patients["mortality"].sum().equals(patients["mortality"].last())


def test_a_seed_fixes_the_cohort():
    one, same, other = (simulate_cohort(20, seed).inputs for seed in (1, 1, 2))
    assert np.array_equal(one, same, equal_nan=True)
    assert not np.array_equal(one, other, equal_nan=True)


def test_sizes_from_one_stay_to_the_limit():
    assert len(simulate_cohort(1).stays) == 1
    for stays in (0, 10**9):
        with pytest.raises(InputError, match="Ask for 1 to"):
            simulate_cohort(stays)
