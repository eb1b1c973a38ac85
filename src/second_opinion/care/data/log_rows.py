"""From the rows of a log to its incidents, where several rows tell of one incident.

Each ``join`` takes and returns a frame in the file's order, with the columns ``client``, ``time``,
``state`` (missing on the row of a measure) and ``measures`` (a tuple). It counts what it does.
"""

from collections import defaultdict, deque

import numpy as np
import pandas as pd

from second_opinion.audit.flow import Flow

SAME_INCIDENT = ["client", "time", "state"]
# The stages of XES's standard lifecycle that are neither an activity's start nor its completion.
OTHER_STAGES = (
    *("schedule", "assign", "reassign", "suspend", "resume"),
    *("withdraw", "autoskip", "manualskip", "ate_abort", "pi_abort"),
)
#: On so few days, incidents may all have happened at the same time of day.
FEW_DAYS = 5
#: A time is a stamp if it is over ``FAR_COMMONER`` times as common as the one of this rank.
ORDINARY_RANK = 6
FAR_COMMONER = 3
HOUR = pd.Timedelta(hours=1)
MINUTE = pd.Timedelta(minutes=1)


def has_no_clock(client: pd.Series, time: pd.Series) -> pd.Series:
    """Which rows give only a date, perhaps with a stamp such as 00:00 or 12:00 for the time.

    Real times spread over the day, even if staff round them to the hour. A stamp stands out.
    """
    day = time.dt.normalize()
    clock = time - day
    # Moved to UTC, a stamp with summer time shows as just two clock times, an hour apart.
    if day.nunique() > FEW_DAYS and clock.nunique() == 2 and clock.max() - clock.min() == HOUR:
        return pd.Series(True, clock.index)

    # An incident counts once, however many rows it has.
    moments = pd.DataFrame({"client": client, "day": day, "clock": clock}).drop_duplicates()
    uses = moments["clock"].value_counts()
    ordinary = uses.iloc[ORDINARY_RANK - 1] if len(uses) >= ORDINARY_RANK else 0
    far_commoner = clock.map(uses) > FAR_COMMONER * ordinary
    on_many_days = day.groupby(clock).transform("nunique") > FEW_DAYS

    at_midnight = clock == pd.Timedelta(0)
    often_midnight = at_midnight.mean() > 0.1  # a few incidents do happen then
    return (far_commoner & on_many_days) | (at_midnight & often_midnight)


def first_moment(rows: pd.DataFrame) -> pd.Series:
    """Each row's time or, in a run of one client and kind under a minute apart, the first's."""
    time = rows["time"]
    if (time == time.dt.floor("min")).all():
        return time
    timeline = rows.sort_values("time", kind="stable")
    alike = [timeline["client"], timeline["state"]]
    follows = timeline["time"].groupby(alike).diff() < MINUTE
    return timeline["time"].mask(follows).groupby(alike).ffill().reindex(rows.index)


def join_stages(rows: pd.DataFrame, flow: Flow) -> pd.DataFrame:
    """Make one row, at its start, of the rows that record an ``activity``'s ``lifecycle``."""
    rows = rows[
        flow.keep("Drop stages such as schedule", "rows", ~rows["lifecycle"].isin(OTHER_STAGES))
    ]
    stages = rows[rows["lifecycle"].isin(["start", "complete"])]
    stages = stages.sort_values(["time", "lifecycle"], ascending=[True, False], kind="stable")
    under_way: dict[tuple, deque] = defaultdict(deque)
    owner = dict(zip(rows.index, rows.index, strict=True))
    for row in stages.itertuples():
        starts = under_way[row.client, row.activity]
        if row.lifecycle == "start":
            starts.append(row.Index)
        elif starts:
            owner[row.Index] = starts.popleft()
    return _join(rows, pd.Series(owner), "Join each completion to its start", flow)


def join_measure_events(rows: pd.DataFrame, flow: Flow) -> pd.DataFrame:
    """Give each measure that has a row of its own to the client's incident before it."""
    timeline = rows.sort_values("time", kind="stable")
    incident = timeline.index.to_series().where(timeline["state"].notna())
    same_moment = incident.groupby([timeline["client"], timeline["time"]])
    earlier = incident.groupby(timeline["client"]).ffill()
    # Sorting a table can put a measure above an incident that has the very same time.
    owner = same_moment.ffill().fillna(same_moment.bfill()).fillna(earlier)

    kept = flow.keep("Drop measures that follow no incident", "rows", owner.notna())
    step = "Join each measure to the incident that it follows"
    return _join(timeline[kept], owner[kept].astype(int), step, flow).sort_index()


def join_same_time(rows: pd.DataFrame, among: np.ndarray, flow: Flow) -> pd.DataFrame:
    """Make one incident of the rows, ``among`` these, that share a client, a time and a kind."""
    own = rows.index.to_series()
    first = own.groupby([rows[name] for name in SAME_INCIDENT]).transform("first")
    step = "Join rows that share a client, a time and a kind of aggression"
    return _join(rows, first.where(among, own), step, flow)


def _join(rows: pd.DataFrame, owner: pd.Series, step: str, flow: Flow) -> pd.DataFrame:
    """Keep the rows that are their own ``owner``, and add the others' measures to theirs."""
    is_owner = flow.keep(step, "rows", owner == owner.index)
    measures = rows["measures"][is_owner].to_dict()
    for row, further in zip(owner[~is_owner], rows["measures"][~is_owner], strict=True):
        measures[row] = tuple(dict.fromkeys(measures[row] + further))
    kept = rows[is_owner]
    return kept.assign(measures=pd.Series(list(measures.values()), kept.index, dtype=object))
