import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from second_opinion.audit import Flow, Gate, Missing
from second_opinion.report import Page

from ..pages import shown


def released(frame, **options):
    gate = Gate()
    gate.release("t", pd.DataFrame(frame), **options)
    return gate


def test_the_gate_suppresses_and_then_rounds():
    frame = {
        "group": pd.Categorical(["a", "b", "rare"]),
        "people": [65, 11, 10],
        "events": [14, 3, 5],
        "auroc": [0.87654, 0.5, 0.1],
        "gap": [9, 9, 9],
    }
    gate = released(
        frame, people="people", shares={"share": ("events", "people")}, settings=["gap"]
    )
    table = gate.table("t")
    assert table.iloc[0].tolist() == ["a", 70, 10, 0.88, 9, 0.14]
    assert (table["people"][1], table.iloc[1].isna().sum()) == (10, 2)
    assert list(table["group"].cat.categories) == ["a", "b"]
    assert gate.thinned("t")
    cells = [cell.text for cell in shown(Page("own").table, table, "", digits=2).select("td")]
    assert cells[6:] == ["b", "10", "<11", "0.50", "9", "–"]


def test_an_emptied_table_says_why():
    with pytest.raises(Missing, match="fewer than 11 people"):
        released({"people": [10]}, people="people").table("t")


@given(st.integers(11, 300), st.integers(1, 10))
def test_a_small_count_has_a_twin_that_gives_the_same_output(rest, small):
    def output(kept, removed):
        flow = Flow()
        flow.count("Read", "patients", kept + removed)
        flow.count("Adults", "patients", kept, removed=removed)
        frame = {"people": [kept + removed], "yes": [removed], "no": [kept]}
        gate = released(frame, people="people", shares={"share": ("yes", "people")})
        gate.release_flow("flow", flow.frame())
        return [table.to_csv() for table in gate.tables.values()]

    twins = [(rest + more, small + other) for more in (0, 1, -1) for other in (-1, 1)]
    assert any(output(*twin) == output(rest, small) for twin in twins)
