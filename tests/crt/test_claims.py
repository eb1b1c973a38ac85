import pytest
from scipy import stats

from second_opinion.crt.checks import arithmetic


def test_table_2_is_recomputed_as_from_whole_counts():
    table = arithmetic.recomputed_table_2()
    for row in ("Female", "Non-Hispanic white", "Ventricular arrhythmia"):
        a, b = round(4.03 * table["reduced_benefit"][row]), round(5.87 * table["benefit"][row])
        p = stats.chi2_contingency([[a, 403 - a], [b, 587 - b]], correction=False).pvalue
        assert table["recomputed_p"][row] == pytest.approx(p, rel=0.1)
    assert table["recomputed_p"]["QRS duration (ms)"] == pytest.approx(0.38, abs=0.005)


def test_the_lvef_row_has_two_readings():
    readings = arithmetic.lvef_readings()
    assert list(readings["pooled_mean"].round(1)) == [25.6, 24.8]
    assert list(readings["AUROC"].round(2)) == [0.66, 0.58]


def test_the_test_counts_are_recovered():
    found = arithmetic.confusion_matrices().round(2)[["tp", "fp", "fn", "low", "high"]]
    assert found.to_numpy().tolist() == [[22, 6, 63, 0.6, 0.9], [22, 6, 64, 0.6, 0.9]]
    assert arithmetic.f_beta_of_few(3) == pytest.approx(1.01 * (3 / 86) / (0.01 + 3 / 86))
