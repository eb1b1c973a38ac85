import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from second_opinion.icu.data.assemble import Variable
from tests.icu.cohorts import ROWS, cohort_of

HOURS = [10, 3.5, 0]


@given(ROWS)
def test_each_hour_holds_the_latest_value_so_far(rows):
    cohort = cohort_of(rows, hours=HOURS)
    assert cohort.lengths.tolist() == [10, 4, 1]
    for stay, length in enumerate(cohort.lengths):
        for variable in (0, 1):
            own = sorted((t, x) for s, v, t, x in rows if (s, v) == (stay, variable))
            own = [(t, x) for t, x in own if 0 <= t <= HOURS[stay]]
            for row in range(length):
                seen = [(t, x) for t, x in own if t <= row + 1]
                fresh = any(t > row or row == 0 for t, _ in seen)
                got = cohort.inputs[cohort.offsets[stay] + row, [variable, 2 + variable]]
                np.testing.assert_allclose(got, [seen[-1][1] if seen else np.nan, fresh], 1e-6)


@given(ROWS, st.randoms(use_true_random=False))
def test_the_order_of_rows_changes_nothing_and_all_are_counted(rows, random):
    one, other = (cohort_of(r, hours=HOURS) for r in (rows, random.sample(rows, len(rows))))
    np.testing.assert_array_equal(one.inputs, other.inputs)
    np.testing.assert_array_equal(one.measurements.value, other.measurements.value)
    assert one.flow["removed"].sum() + len(one.measurements.value) == len(rows)


def test_levels_amounts_normal_values_and_ranges():
    variables = [
        Variable("eyes", normal=1, levels=("shut", "open"), scores=(1, 4)),
        Variable("urine", summed=True),
        Variable("pH", low=6, high=8, normal=7.5),
    ]
    rows = [(0, 0, 1.5, 0), (0, 1, 0.2, 30), (0, 1, 0.9, 40), (0, 2, 0.5, 735), (0, 2, 3, 7.25)]
    cohort = cohort_of(rows, variables, hours=[3])
    assert cohort.input_names[:4] == ("eyes->shut", "eyes->open", "urine", "pH")
    assert cohort.inputs.tolist() == [
        [0, 1, 70, 7.5, 0, 1, 0],
        [1, 0, 70, 7.5, 1, 0, 0],
        [1, 0, 70, 7.25, 0, 0, 1],
    ]
    assert cohort.measurements.value.tolist() == [1, 30, 40, 7.25]
    assert cohort.flow["removed"].tolist() == [0, 1]


def test_a_long_stay_is_cut_without_spilling_into_the_next():
    cohort = cohort_of([(0, 0, 400.5, 1)], hours=[500, 2])
    assert cohort.lengths.tolist() == [400, 2]
    assert np.isnan(cohort.inputs[:, 0]).all()
