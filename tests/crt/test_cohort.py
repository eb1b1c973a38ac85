import calendar
import datetime as dt
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from second_opinion import crt
from second_opinion.crt.checks.simulation import agreement_with_truth
from second_opinion.crt.commands import check
from second_opinion.errors import InputError
from tests.crt.folders import IMPLANT, echo, load, responders, step, write

BEFORE, AFTER = ("2010-03-01", 25), ("2011-03-15", 35)
# Each case: echoes, date of death, and (baseline, follow-up, died, fell) or None if excluded.
EDGES = {
    "baseline 60 days before": ([("2010-01-14", 25), AFTER], "", (25, 35, 0, 0)),
    "baseline 61 days before": ([("2010-01-13 23:59", 25), AFTER], "", None),
    "baseline the day before": ([("2010-03-14 23:59", 25), AFTER], "", (25, 35, 0, 0)),
    "baseline on the day": ([(IMPLANT, 25), AFTER], "", None),
    "latest baseline": ([("2010-02-01", 40), BEFORE, (IMPLANT, 45), AFTER], "", (25, 35, 0, 0)),
    "later in the day": ([BEFORE, ("2010-03-01 14:00", 30), AFTER], "", (30, 35, 0, 0)),
    "one time stamp": ([BEFORE, ("2010-03-01", 30), AFTER], "", (27.5, 35, 0, 0)),
    "follow-up at 6 months": ([BEFORE, ("2010-09-15", 20)], "", (25, 20, 0, 1)),
    "follow-up a day early": ([BEFORE, ("2010-09-14", 20)], "", None),
    "follow-up at 18 months": ([BEFORE, ("2011-09-15 18:00", 20)], "", (25, 20, 0, 1)),
    "follow-up a day late": ([BEFORE, ("2011-09-16", 20)], "", None),
    "closest follow-up": ([BEFORE, ("2011-03-04", 20), ("2011-03-25", 30)], "", (25, 30, 0, 0)),
    "equally close": ([BEFORE, ("2011-03-25", 30), ("2011-03-05", 20)], "", (25, 20, 0, 1)),
    "unchanged": ([BEFORE, ("2011-03-15", 25)], "", (25, 25, 0, 0)),
    "range": ([BEFORE, ("2011-03-15", "20-25")], "", (25, 22.5, 0, 1)),
    "death on the day": ([BEFORE], IMPLANT, (25, -1, 1, 0)),
    "death at 18 months": ([BEFORE], "2011-09-15 20:00", (25, -1, 1, 0)),
    "death a day later": ([BEFORE], "2011-09-16", None),
    "death after a rise": ([BEFORE, AFTER], "2011-06-01", (25, 35, 1, 0)),
    "death after a fall": ([BEFORE, ("2011-03-15", 15)], "2011-06-01", (25, 15, 1, 0)),
    "death without baseline": ([], "2011-06-01", None),
}


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    folder = write(
        tmp_path_factory.mktemp("edges"),
        patients=[(name, "1940-01-01", "M", "", case[1]) for name, case in EDGES.items()],
        procedures=[(name, f"{IMPLANT} 11:30", "33225") for name in EDGES],
        notes=[echo(name, *one) for name, case in EDGES.items() for one in case[0]],
    )
    return load(folder)[1].patients.fillna({"follow_up_lvef": -1})


@pytest.mark.parametrize("name", EDGES)
def test_each_edge_of_each_window(edges, name):
    columns = ["baseline_lvef", "follow_up_lvef", "died", "lvef_fell"]
    assert (tuple(edges.loc[name, columns]) if name in edges.index else None) == EDGES[name][2]


def add_months(day, months):
    year, month = divmod(12 * day.year + day.month - 1 + months, 12)
    return dt.date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


NEAR_EDGES = st.sampled_from([-61, -1, 181, 364, 546]).flatmap(lambda d: st.integers(d - 3, d + 5))
PATIENTS = st.tuples(
    st.dates(dt.date(2007, 8, 25), dt.date(2008, 9, 2)) | st.just(dt.date(2008, 8, 31)),
    st.dictionaries(NEAR_EDGES, st.integers(20, 24), min_size=2, max_size=7),
    st.none() | st.integers(544, 551),
)


@settings(max_examples=20)
@given(people=st.lists(PATIENTS, min_size=1, max_size=12))
def test_windows_agree_with_a_plain_reading_of_the_rules(records, people):
    people = [(dt.date(2005, 1, 1), {-1: 20}, 0), *people]  # so that the cohort is never empty
    end, expected, rows, lvefs = dt.date(2010, 2, 28), {}, [], []
    for i, (implant, echoes, survival) in enumerate(people):
        dated = {implant + dt.timedelta(days): lvef for days, lvef in echoes.items()}
        death = None if survival is None else implant + dt.timedelta(survival)
        rows.append((i, implant, death))
        lvefs += [(i, day, "lvef", float(lvef)) for day, lvef in dated.items()]
        first, aim, last = (add_months(implant, months) for months in (6, 12, 18))
        before = [day for day in dated if 1 <= (implant - day).days <= 60]
        after = sorted((abs(day - aim), day) for day in dated if first <= day <= last)
        died = death is not None and death <= last
        if last <= end and before and (died or after):
            expected[i] = died or dated[after[0][1]] < dated[max(before)]
    table = pd.DataFrame(rows, columns=["patient_id", "date", "death_date"])
    table = table.astype({"date": "M8[us]", "death_date": "M8[us]"})
    findings = pd.DataFrame(lvefs, columns=["patient_id", "date", "concept", "value"])
    tables = {
        "patients": table.assign(birth_date=pd.Timestamp("1940"), sex="", race=""),
        "procedures": table.assign(code="0050"),
        "findings": findings.astype({"date": "M8[us]"}),
    }
    cohort = crt.build_cohort(replace(records, tables=tables), str(end))
    assert cohort.patients["reduced_benefit"].to_dict() == expected
    assert cohort.flow["removed"].sum() == len(people) - len(expected)


def test_the_cohort_is_the_simulators_truth(hospital, cohort):
    truth = hospital.truth[hospital.truth["included"]]
    assert list(cohort.patients.index) == list(truth.index)
    for column in ("implant", "baseline_lvef", "died", "lvef_fell", "reduced_benefit"):
        assert (cohort.patients[column] == truth[column]).all()
    assert agreement_with_truth(cohort.patients, truth) == 1
    assert agreement_with_truth(cohort.patients[1:], truth) == 1 - 1 / len(truth)
    assert agreement_with_truth(cohort.patients.assign(follow_up_lvef=0), truth) < 0.5


def test_the_extract_must_cover_18_months(tmp_path):
    write(tmp_path, **responders(["a"]))
    assert check(tmp_path, end="2011-09-15")[0]["included"] == 1
    with pytest.raises(InputError, match="empty.*extract's end.*2011-09-14.*-p end"):
        check(tmp_path, end="2011-09-14")
    with pytest.raises(InputError, match="YYYY-MM-DD"):
        check(tmp_path, end="14/09/2011")


def test_the_extract_ends_at_the_latest_date_of_any_table(tmp_path):
    tables = responders(["a"])
    tables["procedures"].pop()
    with pytest.raises(InputError, match="extract's end"):
        check(write(tmp_path, **tables))
    write(tmp_path, labs=[("a", "2011-09-15", "sodium", "140", "")])
    assert check(tmp_path)[0]["included"] == 1


@pytest.mark.parametrize(
    "stray",
    [
        {"encounters": [("a", "2030-01-01", "", "outpatient", 1)]},
        {"labs": [("a", day, "sodium", "140", "") for day in ("2020-01-01", "2021-01-01")]},
        {"patients": [("a", "1940-01-01", "F", "", "2099-12-31")]},
    ],
)
def test_dates_long_after_all_others_put_the_end_in_doubt(tmp_path, stray):
    write(tmp_path, **responders(["a"]) | stray)
    with pytest.raises(InputError, match="end is in doubt.*-p end 2014-01-01"):
        check(tmp_path)
    assert check(tmp_path, end="2014-01-01")[0]["included"] == 1


def test_neither_a_dropped_row_nor_old_history_moves_the_end(tmp_path):
    write(
        tmp_path,
        **responders(["a"]),
        encounters=[("a", "2030-01-01", "", "inpatient", 1), ("b", "2030-01-01", "", "op", 1)],
        diagnoses=[("a", f"1995-01-{day:02d}", "496", "") for day in range(1, 20)],
    )
    assert load(tmp_path)[1].end == pd.Timestamp("2014-01-01")


@pytest.mark.parametrize(
    "days",
    [
        ["2016-04-01"],
        ["2018-06-01"] * 3,
        ["2017-12-31"] * 300,
        list(pd.date_range("2016-01", "2016-09", 12)),
        list(pd.date_range("2016-01-15", "2017-06", 150)),
    ],
)
def test_a_few_rows_cannot_move_a_large_extracts_end(records, cohort, days):
    assert cohort.end == pd.Timestamp("2015-12-31")
    labs = records.tables["labs"]
    late = labs.head(len(days)).assign(date=pd.to_datetime(days))
    moved = replace(records, tables=records.tables | {"labs": pd.concat([labs, late])})
    with pytest.raises(InputError, match="end is in doubt.*'labs'.*-p end 201(5-12-31|6-01-01)"):
        crt.build_cohort(moved)
    assert crt.build_cohort(moved, "2015-12-31").counts == cohort.counts


def test_a_masked_birth_date_gives_no_impossible_age(tmp_path):
    births = {"1800-01-01": -1, "1899-12-30": -1, "1900-01-01": -1, "1902-06-01": -1}
    births |= {"9999-12-31": -1, "1910-03-15": 100, "1940-03-15": 70}
    tables = responders(list(births))
    tables["patients"] = [(day, day, "F", "", "") for day in births]
    ages = crt.patient_traits(write(tmp_path, **tables))["Age (years)"]
    assert ages.fillna(-1).round().to_dict() == births
    assert step(check(tmp_path)[1]["Reading"], "patients", "age is unknown").changed == 5

    tables = responders(["a"], implant="2150-03-15")
    tables["patients"] = [("a", "1850-03-15", "F", "", "")]
    shifted = crt.patient_traits(write(tmp_path, **tables), end="2160-01-01")
    assert shifted["Age (years)"]["a"] == 90


def test_the_implant_is_the_first_crt_code(tmp_path):
    tables = responders(["a", "b"])
    tables["procedures"] += [("a", "2009-01-01", "37.22"), ("a", "2012-01-01", "33226")]
    tables["procedures"] += [("b", "2009-01-01", "0051")]
    cohort = load(write(tmp_path, **tables))[1]
    assert cohort.implants.dt.year.to_dict() == {"a": 2010, "b": 2009}
    assert list(cohort.patients.index) == ["a"]


def test_only_a_reports_own_measurement_counts(tmp_path):
    tables = responders(["a"])
    tables["notes"] += [
        ("a", "2010-03-12", " Cath", "The previous study showed an EF of 50%. LVEF is 30%."),
        ("a", "2010-03-13", "echo", "The prior echo showed an EF of 45%. Poor windows."),
        ("a", "2010-03-14", "clinic", "LVEF 40%."),
    ]
    records, cohort = load(write(tmp_path, **tables))
    assert cohort.patients["baseline_lvef"]["a"] == 30
    assert step(records.flow, "findings", "earlier value").removed == 2


@pytest.mark.parametrize(
    ("table", "rows", "message"),
    [
        (
            "patients",
            [("a", "1940-01-01", "F", "", "2010-03-14")],
            "patients.csv, row 2, column 'death_date': the death is before the implant",
        ),
        ("patients", [("a", "2011-01-01", "F", "", "")], "'birth_date': the birth is after"),
        ("patients", [], "empty.*No CRT procedure code"),
        ("procedures", [("a", "2014-01-01", "37.22")], "empty.*No CRT procedure code"),
        ("notes", [], "empty.*No baseline LVEF"),
        ("notes", [echo("a", *BEFORE)], "empty.*no follow-up LVEF"),
    ],
)
def test_a_cohort_that_cannot_be_built_says_why(tmp_path, table, rows, message):
    with pytest.raises(InputError, match=message):
        check(write(tmp_path, **responders(["a"]) | {table: rows}))
