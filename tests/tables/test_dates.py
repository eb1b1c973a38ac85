from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from second_opinion.errors import InputError
from second_opinion.tables import Column, read_table

MOMENTS = st.datetimes(datetime(1907, 1, 1), datetime(2150, 1, 1))


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31",
        "2024/1/31",
        "20240131",
        "31/1/2024",
        "1/31/24",
        "31-01-24",
        "31. 1. 2024",
        "31 Jan 2024",
        "31-JAN-24",
        "31JAN2024",
        "January 31st, 2024",
        "Wed, 31 Jan 2024",
        "2024-Jan-31",
        "45322",
        "45322,0",
    ],
)
def test_spellings_of_a_day(cell, column):
    assert column([cell, ""], "date", blank=True) == [datetime(2024, 1, 31), None]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("1/31/2024 12:05 AM", "00:05"),
        ("1/31/2024 12:05 pm", "12:05"),
        ("31/01/2024, 9:05", "09:05"),
        ("31JAN2024:14:30:15", "14:30:15"),
        ("2024-01-31 14:30:15.1234567", "14:30:15.123457"),
        ("2024-01-31 14:30:15 UTC", "14:30:15"),
        ("2024-01-31 14:30+01", "13:30"),
        ("2024-01-31 14:30 GMT-0330", "18:00"),
        ("45322.604166667", "14:30"),
        ("20240131T0455", "04:55"),
        ("202401310455", "04:55"),
        ("202401310455.0", "04:55"),
        ("20240131 0455", "04:55"),
        ("20240131T045507Z", "04:55:07"),
        ("20240131045507", "04:55:07"),
        ("20240131045507.25+0100", "03:55:07.25"),
        ("202401310455-0130", "06:25"),
        ("2024-01-31T0455", "04:55"),
        ("2024-01-31 04.55.07", "04:55:07"),
        ("31-01-2024 14.30", "14:30"),
        ("31.01.2024 9.05", "09:05"),
        ("31/01/2024 14h30", "14:30"),
        ("31-JAN-24 02.30.15.000000 PM", "14:30:15"),
    ],
)
def test_spellings_of_a_time(cell, expected, column):
    assert column([cell], "time") == [datetime.fromisoformat(f"2024-01-31 {expected}")]


@given(st.lists(st.tuples(MOMENTS, st.integers(-48, 56)), min_size=1, max_size=5))
def test_a_date_keeps_its_clock_and_a_time_its_instant(column, pairs):
    zoned = [at.replace(tzinfo=timezone(timedelta(minutes=15 * zone))) for at, zone in pairs]
    cells = [at.isoformat() for at in zoned]
    assert column(cells, "date") == [at for at, _ in pairs]
    assert column(cells, "time") == [at.astimezone(UTC).replace(tzinfo=None) for at in zoned]


@given(st.lists(MOMENTS, min_size=1, max_size=4), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y"]))
def test_the_order_is_read_rightly_or_asked_for(column, moments, layout):
    cells = [at.strftime(f"{layout} %H:%M:%S.%f") for at in moments]
    if all(at.day <= 12 for at in moments) and any(at.day != at.month for at in moments):
        with pytest.raises(InputError, match="day-first or month-first.*-p date_order day-first"):
            column(cells, "date")
    else:
        assert column(cells, "date") == moments
    order = "day-first" if layout.startswith("%d") else "month-first"
    assert column(cells, "date", date_order=order) == moments


def test_another_column_settles_the_order(write):
    table = read_table(write("a,b\n01/02/2024,02/13/2024\n"), dict.fromkeys("ab", Column("date")))
    assert table.frame.loc[2, "a"] == datetime(2024, 1, 2)


def test_dates_that_contradict_the_order_are_refused(column):
    with pytest.raises(InputError, match="row 4.*not a day-first date"):
        column(["13/01/2024", "14/01/2024", "01/15/2024"], "date")
    with pytest.raises(InputError, match="row 2.*not a month-first date"):
        column(["13/01/2024"], "date", date_order="month-first")
    with pytest.raises(InputError, match="Give day-first or month-first"):
        column(["2024-01-31"], "date", date_order="european")


def test_two_digit_years_are_never_in_the_future_and_are_counted(write):
    year = date.today().year
    path = write(f"x\n1/31/{year % 100:02}\n1/31/{(year + 20) % 100:02}\n1/31/2001\n")
    table = read_table(path, {"x": Column("date")})
    assert table.frame["x"].dt.year.tolist() == [year, year - 80, 2001]
    assert table.flow["changed"].sum() == 2


@pytest.mark.parametrize("years_ago", [[70, 75, 101], [3, 2, -1]], ids=["centenarian", "next year"])
def test_a_two_digit_year_that_could_be_either_century_is_refused(years_ago, column):
    cells = [f"1/31/{(date.today().year - ago) % 100:02}" for ago in years_ago]
    with pytest.raises(InputError, match="row 4.*either century"):
        column(cells, "date")


@pytest.mark.parametrize("cells", [["24-01-31", "24-02-15"], ["24-01-15", "24-02-16", "24-02-01"]])
def test_a_leading_two_digit_year_is_not_taken_for_a_day(cells, column):
    with pytest.raises(InputError, match="row 2.*could be"):
        column(cells, "date")


def test_dates_that_a_spreadsheet_half_converted_are_refused(column):
    cells = [f"2024-{day:02}-03" if day <= 12 else f"{day}/03/2024" for day in range(1, 32)]
    with pytest.raises(InputError, match="row 2.*day and month swapped"):
        column(cells, "date")
    assert column([*cells, "2024-03-20"], "date")[-1] == datetime(2024, 3, 20)


def test_a_missing_offset_is_filled_in_only_if_the_others_agree(column):
    assert (
        column(["2024-01-31 10:00+01:00", "2024-01-31 10:00"], "time")
        == [datetime(2024, 1, 31, 9)] * 2
    )
    with pytest.raises(InputError, match="row 4.*no offset"):
        column(["2024-01-31 10:00+01:00", "2024-07-31 10:00+02:00", "2024-07-31 10:00"], "time")


@pytest.mark.parametrize(
    "cell",
    [
        "1950",
        "67",
        "2023-02-29",
        "2024-13-01",
        "0024-01-31",
        "01/2024",
        "14:30",
        "soon",
        "2024-01-31 25:00",
        "2024-01-31 10:00 EST",
        "1706711400",
        "1706711400000",
        "202401312560",
        "2024-01-31-0500",
        "31 Ju 2024",
    ],
)
def test_what_is_not_a_date_is_refused(cell, column):
    with pytest.raises(InputError, match="row 3.*is not a date"):
        column(["2024-01-31", cell], "date")


def test_a_warehouse_placeholder_is_no_date(column):
    assert column(["9999-12-31", "0000-00-00 00:00:00", "NULL"], "date", blank=True) == [None] * 3


def test_the_columns_that_came_with_offsets_are_listed(write):
    cells = {
        "local": "2024-01-31 10:00",
        "day": "31-01-2024",
        "utc": "20240131T1000Z",
        "summer": "2024-07-31 10:00:00.5+02:00",
    }
    path = write(",".join(cells) + "\n" + ",".join(cells.values()))
    assert read_table(path, dict.fromkeys(cells, Column("time"))).zoned == {"utc", "summer"}


def test_a_time_of_day_alone_is_refused_as_such(column):
    with pytest.raises(InputError, match="'9:30' is not a date, only a time of day"):
        column(["9:30"], "time")
