"""What the gate lets through cannot give back a count from 1 to 10."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint, milp

from second_opinion.audit.disclosure import Gate
from second_opinion.crt.checks import controls, own_data_tables
from second_opinion.crt.checks.own_data_tables import CHOSEN
from second_opinion.crt.show import report_evidence
from tests.pages import shown

RIVAL = "guideline criteria"
KINDS = {"sex": ["female", "male", "unknown"], "event": [0, 1], "flagged": [0, 1], "trait": [0, 1]}
CELLS = pd.DataFrame(itertools.product(*KINDS.values()), columns=list(KINDS))


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(controls, "RESAMPLES", 20)


def released(sizes):
    """The gate for a cohort with this many patients in each of ``CELLS``."""
    people = CELLS.loc[CELLS.index.repeat(sizes)].reset_index(drop=True)
    y = people["event"].to_numpy()
    risk = 0.1 + 0.5 * people["flagged"] + np.random.default_rng(0).uniform(0, 0.3, len(y))
    index = pd.MultiIndex.from_product([[0], [1], people.index], names=["seed", "split", "patient"])
    risks = pd.DataFrame({CHOSEN: risk.to_numpy(), RIVAL: y.mean()}, index)
    traits = pd.DataFrame({"Female": people["sex"] == "female", "Trait": people["trait"]})
    gate = Gate()
    own_data_tables.release_settings(gate, {"rival": RIVAL, "beta": 0.1}, len(y))
    total = {"patients": len(y), "events": y.sum(), "others": (1 - y).sum()}
    gate.release("cohort", pd.DataFrame([total]), "patients")
    own_data_tables.release_traits(gate, traits.astype(float), y)
    own_data_tables.release_scores(gate, y, risks, RIVAL)
    own_data_tables.release_groups(gate, people[["sex"]], y, risks[CHOSEN])
    return gate


def statements(gate):
    """Each printed count, with the patients that it counts."""
    cohort = gate.table("cohort").iloc[0]
    yield "event >= 0", cohort["patients"]
    yield "event == 1", cohort["events"]
    yield "event == 0", cohort["others"]
    for row in gate.tables["groups"].itertuples():
        yield f"sex == '{row.group}' and event == 1", row.events
        yield f"sex == '{row.group}' and event == 0", row.others
    for row in gate.tables["traits"].itertuples():
        has = "sex == 'female'" if row.row == "Female" else "trait == 1"
        yield f"({has}) and event == 1", row.events_with
        yield f"not ({has}) and event == 1", row.events_without
        yield f"({has}) and event == 0", row.others_with
        yield f"not ({has}) and event == 0", row.others_without
    for row in gate.tables["flags"].query("rule == 'half' and model == @CHOSEN").itertuples():
        yield "flagged == 1 and event == 1", row.tp
        yield "flagged == 1 and event == 0", row.fp
        yield "flagged == 0 and event == 1", row.fn
        yield "flagged == 0 and event == 0", row.tn


def recoverable(gate, sizes, slack=(5, 4)):
    """The small counts that an integer program pins down, given every printed count."""
    facts = [
        LinearConstraint(CELLS.eval(who).astype(float), max(11, n - slack[0]), n + slack[1])
        for who, n in statements(gate)
    ]
    found = []
    for names in (["sex"], ["sex", "event"], ["event", "flagged"], ["event", "trait"]):
        for key, cells in CELLS.groupby(names):
            member = CELLS.index.isin(cells.index).astype(float)
            if 1 <= member @ sizes <= 10:
                least = milp(member, constraints=facts, integrality=1).fun
                most = -milp(-member, constraints=facts, integrality=1).fun
                if round(least) == round(most):
                    found.append(key)
    return found


@pytest.mark.parametrize("seed", range(25))
def test_no_small_count_can_be_recovered(seed):
    rng = np.random.default_rng(seed)
    mean = CELLS["sex"].map({"female": rng.uniform(2, 12), "male": 20, "unknown": 0.5})
    mean = mean * np.where(CELLS["flagged"], rng.uniform(0.1, 1), 1)
    sizes = rng.poisson(mean * np.where(CELLS["trait"], rng.uniform(0.1, 1), 1))
    gate = released(sizes)
    assert recoverable(gate, sizes) == []
    for table in gate.tables.values():
        counts = table.select_dtypes("integer").stack().dropna()
        assert (counts % 10 == 0).all() and (counts >= 10).all()
        scores = table.select_dtypes("float")
        assert scores.equals(scores.round(2))


def sized(**counts):
    """Sizes from names such as ``female_1_0``: sex, event and flagged."""
    names = CELLS["sex"] + "_" + CELLS["event"].astype(str) + "_" + CELLS["flagged"].astype(str)
    return (names.map(counts).fillna(0) * (1 - CELLS["trait"])).to_numpy(int)


def test_the_attack_would_find_three_people_among_exact_counts():
    sizes = sized(female_0_0=40, female_1_0=20, male_0_0=90, male_1_0=50, unknown_1_0=3)
    gate = released(sizes)
    gate.tables["cohort"].loc[0] = [203, 73, 130]
    gate.tables["traits"] = gate.tables["traits"].iloc[:0]
    assert ("unknown",) in recoverable(gate, sizes, slack=(0, 0))


def test_three_people_of_unknown_sex_leave_no_trace():
    women = {"female_0_0": 43, "female_1_0": 22}
    three = released(sized(**women, male_0_0=86, male_1_0=47, unknown_0_0=2, unknown_1_0=1))
    none = released(sized(**women, male_0_0=88, male_1_0=48))
    assert shown(report_evidence.table_2, three) == shown(report_evidence.table_2, none)
    columns = ["group", "events", "others"]
    assert three.table("groups")[columns].equals(none.table("groups")[columns])


def test_a_threshold_with_few_false_flags_is_withheld_and_not_replaced():
    gate = released(sized(male_1_1=12, male_0_1=3, male_1_0=150, male_0_0=300))
    page = shown(report_evidence.flags, gate)
    assert "Withheld: Whole record, a risk of 0.5 or more" in page.text
    [row] = page.select("tbody tr")
    assert row.td.text == "the 14% at highest risk" and "0.00" not in row.text


def test_a_thresholds_scores_are_its_own():
    gate = released(sized(male_1_1=60, male_0_1=40, male_1_0=140, male_0_0=300))
    cells = [td.text for td in shown(report_evidence.flags, gate).select("tbody tr")[0]]
    f_beta = 1.01 * 0.6 * 0.3 / (0.01 * 0.6 + 0.3)
    estimates = [cell.split()[0] for cell in cells[2:]]
    assert estimates == [
        "100",
        "0.60",
        "0.30",
        "0.67",
        f"{f_beta:.2f}",
    ]
