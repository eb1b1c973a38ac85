import numpy as np
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import norm, rankdata

from second_opinion.icu.scaling import fit_scaler


def test_scores_are_normal_scores_of_ranks():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.lognormal(size=9000), rng.integers(3, 16, 9000)].astype(np.float32)
    expected = norm.ppf((rankdata(rows, axis=0) - 0.5) / len(rows))
    inside = np.abs(expected) < 2.5
    np.testing.assert_allclose(fit_scaler(rows)(rows)[inside], expected[inside], atol=0.05)


def test_masks_are_kept_and_what_training_never_saw_is_zero():
    rows = np.array([[0, 1, np.nan, 5], [1, 1, np.nan, 5], [np.nan, 0, 7, 9]], np.float32)
    scaled = fit_scaler(rows, np.arange(2))(rows)
    np.testing.assert_array_equal(scaled, [[0, 1, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0]])


@settings(max_examples=50, deadline=None, derandomize=True)
@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2, max_side=8)))
def test_any_values_come_out_bounded_and_in_order(rows):
    scaled = fit_scaler(rows)(rows)
    assert (np.abs(scaled) < 4).all()
    for before, after in zip(rows.T, scaled.T, strict=True):
        known = ~np.isnan(before)
        assert (np.diff(after[known][before[known].argsort()]) >= 0).all()


def test_scaling_in_place_gives_the_same_rows():
    rows = np.random.default_rng(0).lognormal(size=(5000, 3)).astype(np.float32)
    rows[::7, 1] = np.nan
    scaler = fit_scaler(rows)
    expected = scaler(rows)
    assert scaler(rows, overwrite=True) is rows
    assert np.array_equal(rows, expected)
