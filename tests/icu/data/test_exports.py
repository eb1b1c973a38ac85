"""What warehouses really export: the same cohort as the plain format, or one message."""

import gzip

import numpy as np
import pandas as pd
import pytest

from second_opinion.errors import InputError
from second_opinion.icu.commands import check, simulate
from second_opinion.icu.data import load_cohort
from second_opinion.icu.data.formats import options_for
from second_opinion.icu.data.own import Options
from second_opinion.runtime.paths import ROOT
from tests.icu.data.test_plain import MEASUREMENTS, STAYS, assert_same, on_the_clock, widened, write

SAVERS = {
    "parquet": lambda table, path: table.to_parquet(f"{path}.parquet"),
    "excel": lambda table, path: table.to_excel(f"{path}.xlsx", index=False, startrow=2),
    "german": lambda table, path: table.to_csv(
        f"{path}.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S", encoding="utf-8-sig"
    ),
    "american": lambda table, path: path.with_suffix(".tsv.gz").write_bytes(
        gzip.compress(table.to_csv(sep="\t", date_format="%m/%d/%Y %I:%M:%S %p").encode())
    ),
}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """A plain folder of a few stays and three variables, and its two tables."""
    folder = tmp_path_factory.mktemp("example")
    stays, rows = map(pd.read_csv, simulate(folder, seed=1, stays=30))
    rows = rows[rows["variable"].isin(["Glucose", "pH", "Temperature"])]
    return write(folder, stays, rows), stays, rows


@pytest.mark.parametrize("saver", SAVERS)
def test_a_wide_table_on_the_clock_reads_the_same_however_saved(tmp_path, example, saver):
    stays, rows = on_the_clock(*example[1:])
    SAVERS[saver](stays.rename(columns=str.upper), tmp_path / "stays")
    SAVERS[saver](widened(rows, "time").sample(frac=1, random_state=0), tmp_path / "Measurements")
    assert_same(load_cohort(tmp_path), load_cohort(example[0]))


def test_meds_reads_as_the_plain_format(tmp_path, example):
    stays, rows = example[1:]
    stays = stays.assign(patient_id=stays["stay_id"]).drop(columns=["age", "icu_type"])
    plain = load_cohort(write(tmp_path / "plain", stays, rows))
    stays, rows = on_the_clock(stays, rows)
    left = stays["deathtime"].fillna(stays["outtime"] + pd.Timedelta(hours=30))
    fate = stays["mortality"].map({0: "HOME", 1: "DIED"})
    events = [
        stays.assign(time=pd.NaT, code="GENDER//" + stays["sex"].str[0]),
        stays.assign(time=stays["intime"], code="ICU_ADMISSION"),
        stays.assign(time=stays["outtime"], code="ICU_DISCHARGE"),
        stays.assign(time=left, code="HOSPITAL_DISCHARGE//" + fate),
        rows.assign(code=rows["variable"].str.lower(), numeric_value=rows["value"]),
    ]
    events = pd.concat(events).rename(columns={"stay_id": "subject_id"})
    (tmp_path / "meds" / "data").mkdir(parents=True)
    events[["subject_id", "time", "code", "numeric_value"]].to_parquet(
        tmp_path / "meds" / "data" / "0.parquet"
    )
    meds = load_cohort(tmp_path / "meds")
    assert_same(meds, plain)
    np.testing.assert_array_equal(meds.patient, plain.patient)


def test_admissions_without_clock_times_are_refused_but_not_those_at_midnight(tmp_path, example):
    folder, stays, rows = example
    stays, timed = on_the_clock(stays, rows)
    dates = stays.assign(intime=stays["intime"].dt.normalize())
    with pytest.raises(InputError, match="'intime': it holds dates without clock times"):
        check(write(tmp_path, dates, timed))
    start = pd.Timestamp("2020-01-01")
    timed = timed.assign(time=(start + pd.to_timedelta(rows["hours"], unit="h")).dt.round("s"))
    assert check(write(tmp_path, example[1].assign(intime=start), timed))[0] == check(folder)[0]


def test_minutes_are_not_taken_for_hours(tmp_path, example):
    _, stays, rows = example
    rows = rows[rows["hours"] < 300]
    with pytest.raises(InputError, match="'hours': most records run over.*not minutes"):
        check(write(tmp_path, stays, rows.assign(hours=rows["hours"] * 60)))


def test_a_fact_of_some_stays_is_no_variable(tmp_path, example):
    _, stays, rows = example
    wide = widened(rows)
    wide["Weight"] = 60 + wide["stay_id"]
    assert "weight" in load_cohort(write(tmp_path, stays, wide)).variables
    wide["ward bed"] = wide["stay_id"].map(stays.set_index("stay_id")["mortality"].map({0: 7}))
    with pytest.raises(InputError, match="'ward bed': it never changes within a stay"):
        check(write(tmp_path, stays, wide))


def test_a_variable_is_one_however_it_is_spelt_and_has_one_unit(tmp_path):
    rows = "stay_id,hours,variable,value,valueuom\n007,1,Body temp,37,C\n7,2,body_temp,38,Deg C\n"
    assert load_cohort(write(tmp_path, STAYS, rows)).variables == ("body temp",)
    with pytest.raises(InputError, match="row 3, column 'valueuom': 'body temp' is in both"):
        check(write(tmp_path, STAYS, rows.replace("38,Deg C", "99,F")))


@pytest.mark.parametrize("header", ["death_hours", "Hour of death"])
def test_a_death_under_another_name_still_ends_the_predictions(tmp_path, header):
    stays = f"stay_id,patient_id,mortality,los_hours,{header}\n007,p,1,96,20\n"
    assert check(write(tmp_path, stays))[0]["tasks"]["mortality"]["samples"] == 0


def test_codes_for_sex_leave_the_outcome_alone(tmp_path):
    stays = "stay_id,patient_id,mortality,sex\n007,1,1,1\n7,2,0,0\n"
    read = load_cohort(write(tmp_path, stays), labels={"1": "F", "0": "M"}).stays
    assert read[["mortality", "sex"]].to_numpy().tolist() == [[1, "Female"], [0, "Male"]]


def test_the_manuals_example_is_what_the_commands_give(tmp_path):
    page = (ROOT / "book" / "own-data" / "icu.md").read_text("utf-8")
    for file in simulate(tmp_path):
        assert "\n".join(file.read_text("utf-8-sig").splitlines()[:3]) in page
    for line in check(tmp_path)[1]["Tasks"].to_string(index=False).splitlines():
        assert line.rstrip() in page


def test_the_length_that_the_user_names_wins(tmp_path):
    stays = "stay_id,patient_id,los_hours,icu days\n007,p,500,2\n"
    cohort = load_cohort(write(tmp_path, stays), columns={"los_days": "icu days"})
    assert cohort.stays["los_hours"].tolist() == [48]


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("NA,140", "Mortality,1", {}, "'mortality' tells how or when.*-p variables"),
        ("NA,140", "LOS,1", {}, "'los' tells how or when"),
        ("mortality", "gone", {"columns": {"mortality": "gone"}, "static": ["gone"]}, "static n"),
        ("death_hour", "los", {"static": ["los"]}, "static names 'los'"),
        ("", "", {"static": ["bmi"]}, "'bmi' is missing.*-p static"),
        ("", "", {"columns": {"age": "value"}}, "in the other table"),
        ("", "", {"codes": {"death": "X"}}, "-p codes is only for MEDS"),
        (",hours,", ",time,", {}, '-p columns .{"hours": "time"}'),
    ],
)
def test_a_slip_is_refused_with_its_option(tmp_path, old, new, options, message):
    with pytest.raises(InputError, match=message):
        check(write(tmp_path, STAYS.replace(old, new), MEASUREMENTS.replace(old, new)), **options)


@pytest.mark.parametrize("name", ["measurements_2.csv", "Stays (1).xlsx", "2021 measurements.tsv"])
def test_more_rows_of_a_table_are_not_passed_over(tmp_path, name):
    (write(tmp_path) / name).touch()
    with pytest.raises(InputError, match="looks like the table.*would not be read"):
        load_cohort(tmp_path)


def test_check_lists_what_it_did_not_read(tmp_path):
    write(tmp_path, STAYS.replace("death_hour", "end"))
    for name in ("labs.csv", ".DS_Store", "stays.sql"):
        (tmp_path / name).touch()
    (unread,) = (table for title, table in check(tmp_path)[1].items() if "Not read" in title)
    assert unread["name"].tolist() == ["labs.csv", "stays.sql", "end"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("icu.zip", "a zip archive.*Unpack"), ("icu.sqlite", "SQLite"), ("icu.csv", "is a folder")],
)
def test_a_single_file_is_named_for_what_it_is(tmp_path, name, message):
    (tmp_path / name).touch()
    for read in (check, load_cohort):
        with pytest.raises(InputError, match=message):
            read(tmp_path / name)


def test_two_cohorts_each_take_the_columns_that_they_have(tmp_path):
    first = write(tmp_path / "first")
    second = write(tmp_path / "second", STAYS.replace("patient_id", "mrn"))
    options = Options(columns={"patient_id": "mrn", "age": "mistyped"})
    assert options_for(first, second, options).columns == {"age": "mistyped"}
    assert options_for(second, first, options) == options
