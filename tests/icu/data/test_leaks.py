"""Files that would give a wrong label or an outcome away are refused; their look-alikes pass."""

import numpy as np
import pandas as pd
import pytest

from second_opinion.errors import InputError
from second_opinion.icu.commands import check
from second_opinion.icu.data.simulator import simulate_cohort
from tests.icu.data.test_plain import on_the_clock, widened, write


@pytest.fixture(scope="module")
def tables():
    """Stays of under 300 hours, so that even in minutes they pass no limit, and two variables."""
    cohort = simulate_cohort(120, 0)
    stays = cohort.stays.rename(columns={"patient": "patient_id"}).replace(np.inf, np.nan)
    stays = stays[["stay_id", "patient_id", "mortality", "los_hours", "death_hour"]]
    measured = cohort.measurements
    rows = pd.DataFrame({"hours": measured.hour, "value": measured.value})
    rows["stay_id"] = stays["stay_id"].to_numpy()[measured.stay]
    rows["variable"] = np.take(cohort.variables, measured.variable)
    stays = stays[stays["los_hours"] < 300]
    return stays, rows[rows.stay_id.isin(stays.stay_id) & rows.variable.isin(["Glucose", "pH"])]


def scaled(table, **factors):
    return table.assign(**{name: table[name] * factor for name, factor in factors.items()})


@pytest.mark.parametrize(
    ("of_stays", "of_rows", "message"),
    [
        ({}, {"hours": 1 / 24}, "different units"),
        ({"los_hours": 60, "death_hour": 60}, {}, "different units"),
        ({"death_hour": 1 / 24}, {}, "'death_hour'.* different units"),
        ({"death_hour": 60}, {}, "'death_hour'.* different units"),
        ({"los_hours": 1 / 24, "death_hour": 1 / 24}, {"hours": 1 / 24}, "'los_hours'.* in days"),
    ],
)
def test_a_time_that_is_not_in_hours_is_refused(tmp_path, tables, of_stays, of_rows, message):
    stays, rows = tables
    with pytest.raises(InputError, match=message):
        check(write(tmp_path, scaled(stays, **of_stays), scaled(rows, **of_rows)))


@pytest.mark.parametrize("hours", [2, 6, 24])
def test_an_export_of_the_first_hours_is_no_other_unit(tmp_path, tables, hours):
    stays, rows = tables
    rows = rows[rows["hours"] <= hours]
    expected = (stays.los_hours.ge(48) & stays.stay_id.isin(rows.stay_id)).sum()
    assert check(write(tmp_path, stays, rows))[0]["tasks"]["mortality"]["samples"] == expected


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        ("los_hours", lambda los: los.mask(los < 20, 9999), "9999 seems to stand for"),
        ("mortality", lambda died: died.replace(0, np.nan), "Write 0 for each survivor"),
        ("stay_id", lambda ids: ids.map("{:03}".format), "'1' is not in .* but '001' is"),
    ],
)
def test_a_placeholder_or_a_lost_zero_is_refused(tmp_path, tables, column, change, message):
    stays, rows = tables
    with pytest.raises(InputError, match=message):
        check(write(tmp_path, stays.assign(**{column: change(stays[column])}), rows))


@pytest.mark.parametrize("stamp", ["00:00:00", "12:00:00", "23:59:59"])
def test_dates_with_a_stamp_for_a_time_are_refused(tmp_path, tables, stamp):
    stays, rows = on_the_clock(*tables)
    deaths = stays["deathtime"].dt.normalize() + pd.Timedelta(stamp)
    with pytest.raises(InputError, match="'deathtime'.* without clock times"):
        check(write(tmp_path, stays.assign(deathtime=deaths), rows))
    days = rows["time"].dt.normalize() + pd.Timedelta(stamp)
    rows = rows.assign(time=rows["time"].mask(rows["variable"] == "pH", days))
    with pytest.raises(InputError, match="'ph' has dates without clock times"):
        check(write(tmp_path, stays, rows))
    assert list(check(tmp_path, variables=["glucose"])[1]["Variables"].variable) == ["glucose"]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("Discharge disposition", "stay_id % 5 + 5 * mortality", "named like an outcome"),
        ("status", "mortality", "marks the patients who die"),
        ("y", "(death_hour - hours < 24) * 1", "marks the patients who die"),
        ("tte", "(los_hours - hours) / 24", "follows the time left"),
    ],
)
def test_an_outcome_among_the_variables_is_refused(tmp_path, tables, name, value, message):
    stays, rows = tables
    joined = rows.merge(stays)
    leak = joined.assign(variable=name, value=joined.eval(value))[rows.columns]
    rows = pd.concat([rows, leak])
    with pytest.raises(InputError, match=message):
        check(write(tmp_path, stays, rows))
    with pytest.raises(InputError, match="-p variables"):
        check(write(tmp_path, stays, widened(rows)))


def test_measurements_that_only_look_like_outcomes_are_read(tmp_path, tables):
    stays, rows = tables
    so_far = rows.assign(variable="hours so far", value=rows["hours"])
    flag = rows.assign(variable="ventilated", value=(rows["hours"] > 30) * 1)
    rows = pd.concat([rows.replace("pH", "Expired volume"), so_far, flag])
    assert len(check(write(tmp_path, stays, rows))[1]["Variables"]) == 4
