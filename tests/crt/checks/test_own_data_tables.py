"""What the gate lets through cannot give back a count from 1 to 10."""

import base64
import csv
import itertools
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy.optimize import LinearConstraint, milp

from second_opinion.audit.disclosure import Gate
from second_opinion.audit.flow import Flow
from second_opinion.crt.checks import controls, own_data_tables
from second_opinion.crt.checks.own_data_tables import CHOSEN, OPTIONAL
from second_opinion.crt.cohort import FILTERS, Cohort
from second_opinion.crt.show import report, report_evidence
from second_opinion.report import markup
from tests.pages import shown

RIVAL = "guideline criteria"
KINDS = {
    "sex": ["female", "male", "unknown"],
    "fate": ["benefit", "died", "fell"],
    "flagged": [0, 1],
    "trait": [0, 1, -1],  # -1 is not known
}
INCLUDED = pd.DataFrame(itertools.product(*KINDS.values()), columns=list(KINDS))
INCLUDED = INCLUDED.assign(event=(INCLUDED["fate"] != "benefit").astype(int), stage=len(FILTERS))
# A patient's stage is the number of filters passed.
CELLS = pd.concat([INCLUDED, pd.DataFrame({"stage": range(len(FILTERS))})], ignore_index=True)
TRAITS = {"Female": ("sex == 'female'", "sex == 'male'"), "Trait": ("trait == 1", "trait == 0")}


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(controls, "RESAMPLES", 20)


def released(sizes):
    """The gate for a hospital with this many patients in each of ``CELLS``."""
    people = CELLS.loc[CELLS.index.repeat(sizes)]
    flow = Flow()
    for stage, step in enumerate(FILTERS):
        people = people[flow.keep(step, "patients", people["stage"] > stage)]
    people = people.reset_index(drop=True)
    y = people["event"].to_numpy(int)
    outcomes = {"died": people["fate"] == "died", "lvef_fell": people["fate"] == "fell"}
    patients = pd.DataFrame(outcomes).assign(reduced_benefit=y)
    cohort = Cohort(patients, pd.Series(y), flow.frame(), Flow().frame(), pd.Timestamp("2015"))
    flow.note("Unknown sex", "patients", people["sex"] == "unknown")
    tables = dict.fromkeys(OPTIONAL, people)
    past = SimpleNamespace(tables=tables, flow=flow.frame(), corrections=None)

    risk = 0.1 + 0.5 * people["flagged"] + np.random.default_rng(0).uniform(0, 0.3, len(y))
    index = pd.MultiIndex.from_product([[0], [1], people.index], names=["seed", "split", "patient"])
    risks = pd.DataFrame({CHOSEN: risk.to_numpy(), RIVAL: y.mean(), "baseline LVEF": 0.5}, index)
    traits = pd.DataFrame(index=people.index)
    for name, (has, lacks) in TRAITS.items():
        traits[name] = people.eval(has).astype(float).where(people.eval(f"{has} or {lacks}"))

    gate = Gate()
    settings = {"rival": RIVAL, "beta": 0.1, "scarce": "", "validated": False}
    own_data_tables.release_settings(gate, settings, len(y))
    own_data_tables.release_cohort(gate, cohort, past, end_given=False)
    own_data_tables.release_traits(gate, traits, y)
    own_data_tables.release_scores(gate, y, risks, RIVAL)
    own_data_tables.release_groups(gate, people[["sex"]], y, risks[CHOSEN])
    return gate


def rows_of(gate, name):
    return gate.tables.get(name, pd.DataFrame()).to_dict("records")


def statements(gate):
    """Each count that passed the gate, with the patients that it counts."""
    cohort = gate.table("cohort").iloc[0]
    yield "event >= 0", cohort["patients"]
    yield "event == 1", cohort["events"]
    yield "event == 0", cohort["others"]
    yield "fate == 'died'", cohort["died"]
    yield "fate == 'fell'", cohort["lvef_fell"]
    for stage, row in enumerate(rows_of(gate, "exclusions")):
        yield f"stage == {stage}", row["removed or changed"]
        yield f"stage > {stage}", row["remaining"]
    for row in rows_of(gate, "assumptions"):
        yield "sex == 'unknown'", row["removed or changed"]
    for row in rows_of(gate, "groups"):
        yield f"sex == '{row['group']}' and event == 1", row["events"]
        yield f"sex == '{row['group']}' and event == 0", row["others"]
    for row in rows_of(gate, "traits"):
        has, lacks = TRAITS[row["row"]]
        yield f"{has} and event == 1", row["events_with"]
        yield f"{lacks} and event == 1", row["events_without"]
        yield f"{has} and event == 0", row["others_with"]
        yield f"{lacks} and event == 0", row["others_without"]
    for row in rows_of(gate, "totals"):
        yield from zip(TRAITS[row["row"]], (row["having"], row["lacking"]), strict=True)
    for row in gate.tables["flags"].query("rule == 'half' and model == @CHOSEN").itertuples():
        yield "flagged == 1 and event == 1", row.tp
        yield "flagged == 1 and event == 0", row.fp
        yield "flagged == 0 and event == 1", row.fn
        yield "flagged == 0 and event == 0", row.tn


def recoverable(counts, sizes, slack=(5, 4)):
    """The small counts that an integer program pins down, given all these ``counts`` at once."""
    facts = []
    for who, n in counts:
        bounds = (0, 10) if pd.isna(n) else (max(11, n - slack[0]), n + slack[1])
        facts.append(LinearConstraint(CELLS.eval(who).astype(float), *bounds))
    found = []
    by_outcome = [[name, "event"] for name in ("sex", "flagged", "trait")]
    for names in (["stage"], ["sex"], ["fate"], ["trait"], *by_outcome):
        for key, cells in CELLS.groupby(names):
            member = CELLS.index.isin(cells.index).astype(float)
            if 1 <= member @ sizes <= 10:
                least = milp(member, constraints=facts, integrality=1).fun
                most = -milp(-member, constraints=facts, integrality=1).fun
                # A step is listed only if it changed something, so 0 can be ruled out.
                if max(1, round(least)) == round(most):
                    found.append(key)
    return found


def generated(seed):
    """Sizes for a hospital in which several groups are small."""
    rng = np.random.default_rng(seed)
    mean = INCLUDED["sex"].map({"female": rng.uniform(2, 12), "male": 20, "unknown": 0.3})
    mean *= INCLUDED["fate"].map({"benefit": 1, "died": rng.uniform(0.03, 0.5), "fell": 0.5})
    mean *= INCLUDED["flagged"].map({0: 1, 1: rng.uniform(0.1, 1)})
    mean *= INCLUDED["trait"].map({0: 1, 1: rng.uniform(0.1, 1), -1: 0.05})
    return rng.poisson([*mean, *rng.choice([0, 3, 40], len(FILTERS))])


@pytest.mark.parametrize("seed", range(20))
def test_no_small_count_can_be_recovered(seed):
    sizes = generated(seed)
    assert recoverable(statements(released(sizes)), sizes) == []


@pytest.mark.parametrize("seed", range(3))
def test_pages_figures_and_downloads_hold_only_rounded_numbers(seed, monkeypatch):
    drawn = []

    def image(figure, alt):
        for axes in figure.axes:
            axes.set(xticks=[], yticks=[])
        drawn.extend([alt, *(text.get_text() for text in figure.findobj(Text))])
        return ""

    monkeypatch.setattr(markup, "image", image)
    gate = released(generated(seed))
    parts = [report.answer, report.exclusions, report.assumptions, report.limits]
    for name in ("table_2", "ranking", "flags", "pictograph", "calibration", "groups"):
        parts.append(getattr(report_evidence, name))
    page = shown(lambda: [part(gate) for part in parts])
    cells = []
    for link in page.select("a[download]"):
        text = base64.b64decode(link["href"].split(",")[1]).decode("utf-8-sig")
        cells += itertools.chain(*csv.reader(text.splitlines()))
    assert drawn and cells

    everything = " ".join([page.get_text(" "), *drawn, *cells])
    fixed = (  # shares, and the numbers in the report's own wording
        r"\d[\d.]*%|<0\.001|(6 to )?18 months|(<|than |under |least )11|Table 2|[01] is"
        r"|(holds|above|below|misses) 0"
    )
    numbers = re.findall(r"\d[\d.]*\d|\d", re.sub(fixed, "", everything))
    assert len(numbers) > 50
    assert [n for n in numbers if not re.fullmatch(r"[1-9]\d*0|\d+\.\d\d?", n)] == []


def sized(**counts):
    """Sizes from names such as ``female_1_0``: sex, event and flagged."""
    plain = INCLUDED.query("trait == 0 and fate != 'fell'")
    names = plain["sex"] + "_" + plain["event"].astype(str) + "_" + plain["flagged"].astype(str)
    return names.map(counts).reindex(CELLS.index).fillna(0).to_numpy(int)


def test_the_attack_would_find_three_people_among_exact_counts():
    sizes = sized(female_0_0=40, female_1_0=20, male_0_0=90, male_1_0=50, unknown_1_0=3)
    exact = {"event >= 0": 203, "sex == 'female'": 60, "sex == 'male'": 140}
    assert ("unknown",) in recoverable(exact.items(), sizes, slack=(0, 0))


def test_three_people_of_unknown_sex_leave_no_trace():
    women = {"female_0_0": 43, "female_1_0": 22}
    three = released(sized(**women, male_0_0=86, male_1_0=47, unknown_0_0=2, unknown_1_0=1))
    none = released(sized(**women, male_0_0=88, male_1_0=48))
    assert shown(report_evidence.table_2, three) == shown(report_evidence.table_2, none)
    columns = ["group", "events", "others"]
    assert three.table("groups")[columns].equals(none.table("groups")[columns])


def test_a_trait_too_rare_to_split_by_outcome_is_given_whole():
    gate = released(sized(female_0_0=36, female_1_0=4, male_0_0=100, male_1_0=60))
    [row] = shown(report_evidence.table_2, gate).select("tbody tr")
    assert [cell.text for cell in row] == ["Female", "200", "20%", "21.9%"]


def test_a_threshold_with_few_false_flags_is_withheld_and_not_replaced():
    gate = released(sized(male_1_1=12, male_0_1=3, male_1_0=150, male_0_0=300))
    page = shown(report_evidence.flags, gate)
    assert "Withheld: Whole record, a risk of 0.5 or more" in page.text
    [row] = page.select("tbody tr")
    assert row.td.text == "Whole record: the 14% at highest risk" and "0.00" not in row.text


def test_a_thresholds_scores_are_its_own():
    gate = released(sized(male_1_1=60, male_0_1=40, male_1_0=140, male_0_0=300))
    cells = [td.text for td in shown(report_evidence.flags, gate).select("tbody tr")[0]]
    f_beta = 1.01 * 0.6 * 0.3 / (0.01 * 0.6 + 0.3)
    estimates = [cell.split()[0] for cell in cells[1:]]
    assert estimates == [
        "100",
        "0.60",
        "0.30",
        "0.67",
        f"{f_beta:.2f}",
    ]
