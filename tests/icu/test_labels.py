import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from second_opinion.errors import InputError
from second_opinion.icu.labels import label, make_task, task_flow, task_names
from second_opinion.icu.tasks import bucket
from tests.icu.cohorts import cohort_of

HALVES = st.integers(0, 140).map(lambda n: n / 2)
STAYS = st.lists(
    st.tuples(HALVES, HALVES, HALVES | st.just(np.inf), st.booleans()), min_size=1, max_size=6
)


@given(STAYS)
def test_samples_follow_the_benchmarks_rules(stays):
    first, los, death, died = map(list, zip(*stays, strict=True))
    rows = [(stay, 0, hour, 1) for stay, hour in enumerate(first)]
    cohort = cohort_of(rows, hours=los, los_hours=los, death_hour=death, mortality=died)
    hours = [(s, h) for s in range(len(stays)) for h in range(5, 71) if first[s] < h <= los[s]]

    task = label(cohort, "length_of_stay")[0]
    assert list(zip(task.stay, task.hour, task.remaining, strict=True)) == [
        (s, h, los[s] - h) for s, h in hours if h <= death[s]
    ]
    assert (task.hour <= cohort.lengths[task.stay]).all()
    task = label(cohort, "decompensation")[0]
    assert list(zip(task.stay, task.hour, task.target[:, 0], strict=True)) == [
        (s, h, died[s] and death[s] - h < 24) for s, h in hours if h <= death[s]
    ]
    task = label(cohort, "mortality")[0]
    assert list(zip(task.stay, task.target[:, 0], strict=True)) == [
        (s, died[s]) for s in range(len(stays)) if first[s] <= 48 <= min(los[s], death[s])
    ]


def test_buckets_include_their_lower_edge():
    hours = np.array([-1e-7, 23.9, 24, 191.9, 192, 335.9, 336, 9000])
    assert bucket(hours).tolist() == [0, 0, 1, 7, 8, 8, 9, 9]


def test_the_cut_at_400_hours_is_counted_and_leaves_labels_alone():
    cohort = cohort_of([(0, 0, 1, 1)], hours=[450.5], los_hours=[450.5])
    task = make_task(cohort, "length_of_stay")
    assert (task.hour[-1], task.remaining[-1], task.target[-1].argmax()) == (400, 50.5, 2)
    assert task_flow(cohort, "length_of_stay").iloc[-1][["removed", "remaining"]].tolist() == [
        50,
        396,
    ]


def test_a_missing_or_emptied_task_says_why():
    cohort = cohort_of([(0, 0, 1, 1)], hours=[9], los_hours=[9], mortality=[1])
    assert task_names(cohort) == ["mortality", "length_of_stay"]
    with pytest.raises(InputError, match="'sepsis'. Choose from: mortality, length_of_stay"):
        make_task(cohort, "sepsis")
    with pytest.raises(InputError, match="no stays are left at the step .Lasted 48 hours"):
        make_task(cohort, "mortality")
