"""The times in a user's tables: from clock times to hours, and what cannot be true of them.

When a record ends says much about how it ended. So a time that could mean two things is refused.
"""

import numpy as np
import pandas as pd

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.audit.flow import Flow
from second_opinion.icu.data.assemble import MAX_STAY
from second_opinion.icu.labels import FIRST_HOUR, MORTALITY_HOUR
from second_opinion.tables.cells import quote
from second_opinion.tables.reader import Table

HOUR = pd.Timedelta(hours=1)
OUTCOMES = ("mortality", "los_hours", "death_hour")
#: The other columns that a time may have been read from.
_READ_FROM = {
    "los_hours": ("los_days", "outtime"),
    "death_hour": ("deathtime",),
    "hours": ("time",),
}
_TOO_LONG = f"it is above the limit of {MAX_STAY:,} hours"
_EMPTY_IF_ALIVE = "Leave it empty for a survivor"
#: Times that differ by more than this factor are in different units: days, hours or minutes.
_OTHER_UNIT = 12
#: Programs write a date that has no time as midnight, noon or 23:59. These are minutes of the day.
_STAMPS = (0, 12 * 60, 24 * 60 - 1)
_ONLY_DATES = (
    "it holds dates without clock times, or all at noon or 23:59, which would move events",
    "Export it with its hours and minutes",
)


def _error(table: Table, row: int | None, name: str, cause: str, remedy: str) -> Exception:
    """The reader's message, on the column that ``name`` was read from."""
    column = next((other for other in _READ_FROM.get(name, ()) if other in table.headers), name)
    return table.error(row, column, cause, remedy)


def _refuse(table: Table, wrong: pd.Series, name: str, cause: str, remedy: str) -> None:
    if wrong.any():
        raise _error(table, int(wrong.idxmax()), name, cause, remedy)


def _column(stays: pd.DataFrame, name: str) -> pd.Series:
    return stays.reindex(columns=[name])[name]


def stays_in_hours(table: Table, flow: Flow) -> pd.DataFrame:
    """One row for each stay, under its row in the file, with times in hours since admission.

    A survivor's ``death_hour`` is infinite, and an unknown one is NaN.
    """
    stays = table.frame
    stays = stays[flow.keep("Not a copy of another row", "stays", ~stays.duplicated())]
    flow.require("stays", table.path)
    repeated = stays["stay_id"].duplicated()
    _refuse(table, repeated, "stay_id", "this stay has an earlier row that differs", "Keep one")
    if "los_days" in stays:
        stays["los_hours"] = 24 * stays.pop("los_days")
    for clock, hours in (("outtime", "los_hours"), ("deathtime", "death_hour")):
        if clock in stays:
            _check_clock(table, clock, table)
            stays[hours] = (stays.pop(clock) - stays["intime"]) / HOUR
    if stays.filter(OUTCOMES).columns.empty:
        remedy = f"Add a column, or name yours with -p columns: {' or '.join(OUTCOMES)}"
        raise table.error(None, None, "it has no outcome", remedy)

    los = _column(stays, "los_hours")
    _refuse(table, los > MAX_STAY, "los_hours", _TOO_LONG, "Give the real end, or leave it empty")
    cause = "it is negative, so the stay ends before it starts"
    _refuse(table, los < 0, "los_hours", cause, "Correct it, or leave it empty")
    if los.max() in (999, 9999) and (los == los.max()).sum() > 1:
        cause = f"{los.max():.0f} seems to stand for an unknown length"
        _refuse(table, los == los.max(), "los_hours", cause, "Leave it empty")
    if "death_hour" in stays:
        stays = _with_deaths(table, stays, flow)
    return stays.sort_values("stay_id")


def _with_deaths(table: Table, stays: pd.DataFrame, flow: Flow) -> pd.DataFrame:
    """Tell survivors, deaths and unknown outcomes apart, and drop deaths before admission."""
    mortality = _column(stays, "mortality")
    los = _column(stays, "los_hours")
    death = stays["death_hour"]
    survived = mortality == 0
    from_clock = "deathtime" in table.headers

    # A clock may be a little off, but a negative number or a day in 1900 is a placeholder.
    earliest = -30 * 24 if from_clock else 0
    cause = "it is negative, so the death comes before the admission"
    placeholder = (death < earliest) | (survived & (death < 0))
    _refuse(table, placeholder, "death_hour", cause, _EMPTY_IF_ALIVE)

    zero = death == 0
    doubtful = zero & ~survived & (mortality.isna() | (zero & survived).any())
    cause = "a death at hour 0 could mean a survivor, an unknown time or a death on arrival"
    _refuse(table, doubtful, "death_hour", cause, "Give the time of death, or leave it empty")
    if zero.any():
        flow.note("A survivor's death at hour 0 read as no death", "stays", zero & survived)
    death = death.mask(zero & survived)

    cause = "the patient dies during this stay, but mortality is 0"
    remedy = f"Correct one of them. {_EMPTY_IF_ALIVE}"
    _refuse(table, survived & (death <= los), "death_hour", cause, remedy)
    if "mortality" in stays:
        no_death = death.isna() & survived
    else:
        no_death = death.isna()
        if len(stays) >= SMALLEST and not no_death.any():
            cause = "every stay has one, so it may be the end of follow-up and not a death"
            raise _error(table, None, "death_hour", cause, _EMPTY_IF_ALIVE)
    stays = stays.assign(death_hour=death.mask(no_death, np.inf))
    if (death < 0).any():
        stays = stays[flow.keep("Alive at admission", "stays", ~(death < 0))]
        flow.require("stays", table.path)
    return stays


def _check_clock(table: Table, name: str, stays: Table) -> None:
    """Refuse times that cannot be subtracted from the stays' ``intime``."""
    times = table.frame[name].dropna()
    if len(times) and (name in table.zoned) != ("intime" in stays.zoned):
        cause = "either it or the stays' intime has an offset from UTC, but not both"
        raise table.error(None, name, cause, "Give every time its offset, or none")
    if _only_dates(times):
        raise table.error(None, name, *_ONLY_DATES)


def _only_dates(times: pd.Series) -> bool:
    minute = (times - times.dt.normalize()) // pd.Timedelta(minutes=1)
    return len(times) >= SMALLEST and any((minute == stamp).all() for stamp in _STAMPS)


def since_admission(
    stays_table: Table, table: Table, stays: pd.DataFrame, rows: pd.DataFrame
) -> pd.Series:
    """The hours from each measurement's admission to its clock ``time``."""
    _check_clock(table, "time", stays_table)
    for name, times in rows.groupby("variable")["time"]:
        if _only_dates(times):
            cause = f"{quote(str(name))} has dates without clock times, so it could be read early"
            remedy = f"{_ONLY_DATES[1]}, or list the other variables with -p variables"
            raise table.error(None, "time", cause, remedy)
    hours = (rows["time"] - stays["intime"].to_numpy()[rows["stay"]]) / HOUR
    # Admissions may really be at midnight, but then their measurements begin soon after.
    first = hours.where(hours >= 0).groupby(rows["stay"].to_numpy()).min()
    if _only_dates(stays["intime"]) and first.median() > 6:
        raise stays_table.error(None, "intime", *_ONLY_DATES)
    return hours


def check_records(
    stays_table: Table, table: Table, stays: pd.DataFrame, rows: pd.DataFrame
) -> None:
    """Refuse measurements whose times contradict the stays, or leave their ends in doubt."""
    _refuse(table, rows["hours"] > MAX_STAY, "hours", _TOO_LONG, _remedy_for_times(table))
    last = rows.groupby("stay")["hours"].max().reindex(range(len(stays))).set_axis(stays.index)
    los = _column(stays, "los_hours")

    _check_records_unit(stays_table, table, last, los)
    _check_deaths_unit(stays_table, stays, los.fillna(last))
    dies_on_record = los.isna() & (_column(stays, "death_hour") <= last)
    cause = "the patient dies during this stay, but mortality is 0"
    wrong = dies_on_record & (_column(stays, "mortality") == 0)
    _refuse(stays_table, wrong, "death_hour", cause, f"Correct one of them. {_EMPTY_IF_ALIVE}")

    # An export of the first two days cannot show by its measurements who stayed that long.
    cut_short = MORTALITY_HOUR - 1 < last.max() <= MORTALITY_HOUR
    if "mortality" in stays and los.isna().all() and cut_short and len(stays) >= SMALLEST:
        raise stays_table.error(
            None,
            None,
            "it has no length of stay, and no record runs past hour 48, so nothing shows which "
            "stays lasted 48 hours",
            "Add los_hours or outtime, or name your column with -p columns. If every stay is known "
            "to have lasted so long, give each a los_hours of 48, and use -p tasks mortality",
        )


def _remedy_for_times(table: Table) -> str:
    if "time" in table.headers:
        return "Check that both tables have the same dates, with the same shift if they are masked"
    return "Give hours since ICU admission, not minutes; a clock time goes in the column time"


def _typical(values: pd.Series) -> float:
    """The median of the finite values; NaN if they are too few to judge a whole column by."""
    values = values[np.isfinite(values)]
    return float(values.median()) if len(values) >= SMALLEST else np.nan


def _check_records_unit(stays_table: Table, table: Table, last: pd.Series, los: pd.Series) -> None:
    """Refuse lengths of stay and measurements' times of which either is not in hours."""
    covered = _typical(last / los)
    if covered > _OTHER_UNIT and _typical(los) >= _OTHER_UNIT:
        cause = "most records run over twelve times as long as their stays"
        raise _error(table, None, "hours", cause, _remedy_for_times(table))
    if covered > _OTHER_UNIT:
        cause = "most records run over twelve times as long, so it seems to be in days"
        remedy = "Call it los_days, in the file or with -p columns"
        raise _error(stays_table, None, "los_hours", cause, remedy)

    # An export of each stay's first hours is short too, but is no longer for a longer stay.
    both = pd.DataFrame({"last": last, "los": los})
    if covered < 1 / _OTHER_UNIT and both.corr("spearman", SMALLEST)["last"]["los"] > 0.7:
        cause = (
            "the measurements end at under a twelfth of it, though later in longer stays, so the "
            "two seem to be in different units"
        )
        remedy = "Give los_hours and the measurements' hours in hours, and los_days in days"
        raise _error(stays_table, None, "los_hours", cause, remedy)
    if "los_hours" in stays_table.headers and _typical(los) < FIRST_HOUR:
        cause = f"most stays last under {FIRST_HOUR} hours, so it seems to be in days"
        remedy = "Call it los_days, and give every other time in hours"
        raise _error(stays_table, None, "los_hours", cause, remedy)


def _check_deaths_unit(table: Table, stays: pd.DataFrame, end: pd.Series) -> None:
    """Refuse times of death that are far from the stays' ends. After discharge, any may be true."""
    ratio = _column(stays, "death_hour") / end
    in_hospital = _column(stays, "mortality") == 1
    if _typical(ratio) < 1 / _OTHER_UNIT or _typical(ratio[in_hospital]) > _OTHER_UNIT:
        cause = (
            "most deaths are over twelve times earlier or later than the ends of their stays, so "
            "the two seem to be in different units"
        )
        raise _error(table, None, "death_hour", cause, "Give every time in hours since admission")
