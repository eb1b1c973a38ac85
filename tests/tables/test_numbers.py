import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from second_opinion.errors import InputError
from second_opinion.tables import Column, read_table


@pytest.mark.parametrize(
    ("cells", "sep", "expected"),
    [
        (["1.015", "1.020"], ",", [1.015, 1.02]),
        (["1.015", "2.5"], ";", [1.015, 2.5]),
        (["1.015", "2,5"], ";", [1015, 2.5]),
        (["1,015", "0,125"], ";", [1.015, 0.125]),
        (["1,015", "2.5"], ",", [1015, 2.5]),
        (["1,015", "2,000,000"], ",", [1015, 2e6]),
        (["1.015", "2,5", "3.5"], "\t", [1.015, 2.5, 3.5]),
        (["1\u202f234,5", "1'234.5", "1\xa0000"], ";", [1234.5, 1234.5, 1000]),
        (["+3", "\u22122", ".5", "5.", "1E-3", "１２", "007"], ",", [3, -2, 0.5, 5, 0.001, 12, 7]),
    ],
)
def test_spellings(cells, sep, expected, column):
    assert column(cells, "number", sep) == expected


@pytest.mark.parametrize(
    ("cells", "sep"), [(["1,234"], ","), (["1.234"], ";"), (["1,234", "1,5", "1.5"], ",")]
)
def test_a_mark_that_could_be_either_is_refused(cells, sep, column):
    with pytest.raises(InputError, match="row 2.*decimals or thousands"):
        column(cells, "number", sep)


def test_another_column_settles_the_mark(write):
    columns = {"a": Column("number"), "b": Column("measure")}
    assert read_table(write("a;b\n1,234;<0,5\n"), columns).frame.loc[2].tolist() == [1.234, 0.5]


def test_typed_numbers_are_not_swayed_by_text_beside_them(tmp_path):
    pd.DataFrame({"a": [1.015, "2,5"]}).to_excel(path := tmp_path / "t.xlsx")
    assert read_table(path, {"a": Column("number")}).frame["a"].tolist() == [1.015, 2.5]


@pytest.mark.parametrize(
    "cell", ["12 kg", "1.2.3", "12,34,5", "inf", "1e999", "<1", "10³", "٢", "1½"]
)
def test_what_is_not_a_number_is_refused(cell, column):
    with pytest.raises(InputError, match="row 2.*not a number"):
        column([cell], "number")


def test_a_measure_may_be_a_bound_or_words(column):
    cells = ["<0.01", ">= 60", "≤5", "120/80", "negative", "<LOD", "5-10"]
    assert column(cells, "measure") == [0.01, 60, 5, None, None, None, None]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.booleans())
def test_any_float_is_read_exactly(column, values, comma):
    values = [*values, 0.5]
    cells = [repr(value).replace(".", "," if comma else ".") for value in values]
    assert column(cells, "number", ";") == values


def test_a_masked_age_is_the_nearest_that_its_bound_allows(column):
    oldest = ["> 89", ">89", ">= 90", "≥90", "90+", "90 or older", "Over 89"]
    assert column(oldest, "age") == [90] * 7
    assert column(["< 18", "<1", "67.5", ""], "age", blank=True) == [17, 0, 67.5, None]
    with pytest.raises(InputError, match="row 2.*not a number"):
        column(["old"], "age")


@given(st.lists(st.text("0123.e+-nafix_ ", max_size=5), min_size=1, max_size=3))
def test_a_plain_column_reads_as_it_would_beside_words(column, cells):
    beside_words = column([*cells, "haemolysed"], "measure", blank=True)
    assert column(cells, "measure", blank=True) == beside_words[:-1]


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999", "nan", "0x10", ""])
def test_only_finite_numbers_are_plain(cell, column):
    with pytest.raises(InputError, match="row 3"):
        column(["1.5", cell], "number")
