"""Dates and times as people, databases and spreadsheets write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from second_opinion.tables.cells import Changes, refuse

ORDERS = ("day-first", "month-first")
_MONTHS = "january february march april may june july august september october november december"
_SERIAL = "[0-9]{4,5}(?:[.,][0-9]+)?"
_CLOCK = r"(?i)\d\d?:\d\d[\d:.]* ?(?:[AP]M)?"
_YEAR_LAST = r"(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d)"
_MOMENT = (
    r"(?i)^(?P<day>.*?)(?:[T ,:]+(?P<hour>[01]?\d|2[0-3])[:.h](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>0|0?[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[AP]M)? ?"
    r"(?P<zone>Z|(?:UTC|GMT)? ?(?:[+-][01]\d(?::?[0-5]\d)?)?))?$"
)

# A time without colons, as ISO 8601 and HL7 write it.
_COMPACT = (
    r"^([0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2})[Tt _]?([0-9]{2})[.]?([0-9]{2})"
    r"(?:[.]?([0-9]{2}(?:[.,][0-9]+)?)|[.]0)?( ?[Z+-].*)?$"
)

_OFFSET = (
    r"(?i)(?:\d:\d\d|[T ]\d\d?[.h]\d\d|[T ]\d{4}|\d{12})[\d:.,]* ?(?:[AP]M ?)?(?:Z|UTC|GMT|[+-]\d)"
)


def proven_order(columns: Sequence[pd.Series]) -> str:
    """The order that a table's own dates show by a day above 12, or ``""`` if none does."""
    first = second = 0
    for cells in columns:
        numeric = cells[cells.str.match(_YEAR_LAST)]
        if _year_may_lead(numeric):
            return ""
        first += numeric.str.match(r"(?:1[3-9]|2\d|3[01])").sum()
        second += numeric.str.match(r"\d+\D+(?:1[3-9]|2\d|3[01])").sum()
    return ORDERS[int(second > first)] if first or second else ""


def _year_may_lead(numeric: pd.Series) -> bool:
    """Whether dates like ``24-01-31`` vary as year, month and day do, so that 24 is no proof."""
    short = numeric[numeric.str.match(r"\d\d\D\d\d\D\d\d\b")]
    lead, middle, last = (short.str.slice(at, at + 2) for at in (0, 3, 6))
    valid = len(short) == len(numeric) and (middle <= "12").all() and last.between("01", "31").all()
    return bool(valid and lead.nunique() < last.nunique())


def has_offsets(cells: pd.Series) -> bool:
    """Whether any time says how it stands to UTC."""
    return bool(cells.str.contains(_OFFSET).any())


def dates(cells: pd.Series, order: str, instant: bool) -> tuple[pd.Series, Changes]:
    """Read dates and times: the clock as written or, if ``instant``, moved to UTC by its offset."""
    values = None
    changes: Changes = {}
    if cells.str.fullmatch(r"(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+)?)?").all():
        with suppress(pa.ArrowInvalid):
            values = pa.array(cells.mask(cells == "")).cast(pa.timestamp("us")).to_pandas()
    if values is None:
        refuse(
            cells[cells.str.fullmatch(_CLOCK)],
            "is not a date, only a time of day",
            "Put both in one column, as 2024-01-31 14:30",
        )
        serial = cells.str.fullmatch(_SERIAL)
        values, changes = _written(cells.mask(serial, ""), order, instant)
        values[serial] = _serials(cells[serial])
        _refuse_half_converted(cells, values)
    refuse(
        cells[(cells != "") & ~values.dt.year.between(1800, 2300)],
        f"is not a {order + ' ' if order else ''}date between 1800 and 2300",
        "Write it as 2024-01-31 or 2024-01-31 14:30",
    )
    return values, changes


def _refuse_half_converted(cells: pd.Series, values: pd.Series) -> None:
    """A spreadsheet that expects the other order swaps the dates it can, and leaves the rest."""
    left, day = cells.str.match(_YEAR_LAST), values.dt.day
    taken = ~left & day.notna()
    if min(left.sum(), taken.sum()) >= 5 and (day[left] > 12).all() and (day[taken] <= 12).all():
        refuse(
            cells[taken],
            "seems to have had its day and month swapped by a spreadsheet, since every date with "
            "a day above 12 was left as text",
            "Use the file as it was first exported",
        )


def _serials(cells: pd.Series) -> pd.Series:
    # A smaller number is far more often a bare year than a day before 1906.
    days = _amount(cells).where(lambda days: days > 2200)
    return pd.Timestamp("1899-12-30") + pd.to_timedelta((days * 86_400).round(), unit="s")


def _written(cells: pd.Series, order: str, instant: bool) -> tuple[pd.Series, Changes]:
    # The zero stands in for absent seconds.
    spelt_out = pc.replace_substring_regex(pa.array(cells), _COMPACT, r"\1 \2:\3:0\4\5")
    found = pc.extract_regex(spelt_out, _MOMENT)
    parts = pa.Table.from_struct_array(found).to_pandas().fillna("")
    days = _days(cells, parts["day"], order)
    hour, minute, second = (_amount(parts[name]) for name in ("hour", "minute", "second"))
    half = parts["half"].str.upper()
    hour = hour.where(half == "", hour % 12 + 12 * ((half == "PM") | (hour > 12)))
    two_digits = ~parts["day"].str.contains(r"\d{4}|^$")
    _refuse_unsure_century(cells[two_digits], days.dt.year)
    changes = {"two-digit year given its century": two_digits}
    if instant and (parts["zone"] != "").any():
        codes, zones = pd.factorize(parts["zone"].mask(parts["zone"] == ""))
        offsets = np.array(list(map(_minutes, zones)))
        bare = days.notna() & (codes < 0)
        if len(set(offsets)) > 1:
            cause = "has no offset from UTC, while other times have several"
            refuse(cells[bare], cause, "Give every time its offset, or none")
        changes["time given the other times' offset"] = bare
        minute -= offsets[codes]
    microseconds = ((hour * 3600 + minute * 60 + second) * 1e6).round().astype("int64")
    return days + microseconds.astype("timedelta64[us]"), changes


def _refuse_unsure_century(cells: pd.Series, years: pd.Series) -> None:
    """Refuse a two-digit year whose other century is possible, and fits its column better."""
    now = date.today().year
    away = years[cells.index] - years.median()
    other = years[cells.index] - 100 * np.sign(away)
    refuse(
        cells[(away.abs() > 50) & other.between(now - 110, now + 10)],
        "has a two-digit year that could lie in either century",
        "Export the dates with four-digit years",
    )


def _days(cells: pd.Series, days: pd.Series, order: str) -> pd.Series:
    codes, distinct = pd.factorize(days)
    first, last = (
        pd.DatetimeIndex([_day(day, order or way) for day in distinct.tolist()]) for way in ORDERS
    )
    refuse(
        cells[((first != last) & first.notna())[codes]],
        "could be day-first or month-first, and no other date tells",
        "Say which with -p date_order day-first or -p date_order month-first, or write it as "
        "2024-01-31",
    )
    return pd.Series(first.as_unit("us")[codes])


def _amount(digits: pd.Series) -> pd.Series:
    text = digits.mask(digits == "", "0").str.replace(",", ".")
    return text.astype("float64[pyarrow]").astype(float)


def _minutes(zone: str) -> int:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (int(digits[:2]) * 60 + int(digits[2:])) * (-1 if "-" in zone else 1)


def _day(text: str, order: str) -> date | None:
    """One calendar date, or None if ``text`` is not one in that order."""
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)\w*\W+|(?<=\d)(st|nd|rd|th)\b", "", text.lower())
    if found := re.fullmatch(r"(\d{4})(?:[./-](\d\d?|[a-z]+)[./-](\d\d?)|(\d\d)(\d\d))", text):
        year, month, day = filter(None, found.groups())
    elif found := re.fullmatch(_YEAR_LAST, text):
        day, month, year = found.group(1, 2, 3) if order == "day-first" else found.group(2, 1, 3)
    elif found := re.fullmatch(r"(\d\d?)\W*([a-z]{3,9})\W*(\d{4}|\d\d)", text):
        day, month, year = found.groups()
    elif found := re.fullmatch(r"([a-z]{3,9})\W*(\d\d?)\W+(\d{4}|\d\d)", text):
        month, day, year = found.groups()
    else:
        return None
    named = [number for number, name in enumerate(_MONTHS.split(), 1) if name.startswith(month)]
    now = date.today().year
    with suppress(ValueError):
        full_year = int(year) if len(year) == 4 else now - (now - int(year)) % 100
        return date(full_year, named[0] if len(named) == 1 else int(month), int(day))
    return None
