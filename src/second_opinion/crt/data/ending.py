"""The extract's last day, which decides who has been followed for 18 months."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from second_opinion.errors import InputError

GAP_YEARS = 5
LARGE = 2000  # dated rows
FEW_ROWS = 5
FEW_SHARE = 0.002  # of the rows, if that is more than FEW_ROWS
MOVED_DAYS = 60
LATE_SHARE = 0.05  # of the rows, among which a long silence marks the end


def given_end(end: str, option: str = "end") -> pd.Timestamp | None:
    """The day that the user gave, if any."""
    if not end:
        return None
    day = pd.to_datetime(str(end), format="%Y-%m-%d", errors="coerce")
    if pd.isna(day):
        raise InputError(f"{option} is {end!r}, which is not a date. Write it as YYYY-MM-DD.")
    return day


def extract_end(
    tables: Mapping[str, pd.DataFrame], first_implant: pd.Timestamp, folder: Path, option: str
) -> pd.Timestamp:
    """The latest date in any table, unless the last dates stand apart from the rest.

    A mistyped year or a booked appointment would count patients as followed when they were not.
    """
    columns = {
        (name, column): dates.dropna().dt.normalize()
        for name, rows in tables.items()
        for column, dates in rows.select_dtypes("datetime").items()
        if name != "findings" and column not in ("birth_date", "end")
    }
    days = pd.concat(columns).sort_values(kind="stable")
    last = days.iloc[-1]
    usual = _usual_end(days, first_implant)
    if usual < last:
        name, _, row = days.index[-1]
        raise InputError(
            f"{folder}: the extract's end is in doubt. Its records seem to end on "
            f"{usual:%Y-%m-%d}, but {(days > usual).sum():,} of {len(days):,} dates are later, up "
            f"to {last:%Y-%m-%d} in the table {name!r}, row {row}. Give the last day up to which "
            f"the records are complete, as in -p {option} {usual:%Y-%m-%d}."
        )
    return last


def _usual_end(days: pd.Series, first_implant: pd.Timestamp) -> pd.Timestamp:
    """The last of the sorted ``days``, once the stray ones are set aside."""
    # A gap in the old history that patients bring with them says nothing about the end.
    recent = days.iloc[(len(days) - 1) // 2 :]
    recent = recent[recent >= first_implant]
    before_gap = recent[recent.shift(-1) > recent + pd.DateOffset(years=GAP_YEARS)]
    if len(before_gap):
        days = days[days <= before_gap.iloc[0]]
    if len(days) < LARGE:
        return days.iloc[-1]

    late = days.iloc[-int(LATE_SHARE * len(days)) :]
    before_silence = _before_gaps(late, MOVED_DAYS)
    if len(before_silence):
        late = late[late <= before_silence.iloc[0]]
    few = max(FEW_ROWS, int(FEW_SHARE * len(days)))
    tail = late.iloc[-few - 1 :]
    while (tail.iloc[-1] - tail.iloc[0]).days > MOVED_DAYS:
        # Suggest the day on which the records thin out: the last before a week without any.
        before_lull = _before_gaps(tail, 7)
        end = before_lull.iloc[0] if len(before_lull) else tail.iloc[0]
        tail = late[late <= end].iloc[-few - 1 :]
    return tail.iloc[-1]


def _before_gaps(days: pd.Series, longest: int) -> pd.Series:
    """The sorted ``days`` that are followed by more than ``longest`` days without a record."""
    return days[days.diff().shift(-1) > pd.Timedelta(days=longest)]
