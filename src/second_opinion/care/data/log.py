"""Read an incident log in any organisation's words: a table of incidents, or an event log."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.audit.flow import Flow
from second_opinion.care.data import log_rows
from second_opinion.care.episodes import Log
from second_opinion.care.mdp import PREVENTIVE, TAU, Rewards, paper_rewards
from second_opinion.errors import InputError
from second_opinion.tables.cells import example, nearest, quote, spelling
from second_opinion.tables.reader import (
    Column,
    Table,
    check_mapping,
    find_table,
    match_labels,
    read_header,
    read_table,
)

MAX_STATES = 25
MAX_MEASURES = 40
#: The furthest that an incident may lie from the middle of its client's.
MAX_YEARS = 20
#: So few incidents may follow another within a minute by chance.
FEW_ROWS = 10
SAME_TIME = ("merge", "separate")
ASK_SAME_TIME = (
    "Give -p same_time merge if the log has a row for each measure, or -p same_time separate if it "
    "has one for each incident"
)
_SEPARATOR = re.compile("[;,|]")
# After XES's own names come those that process-mining tools give them in tables.
ACTIVITY = ("concept:name", "activity")
COLUMNS = {
    "client": Column("id", aliases=("case:concept:name", "case id", "case")),
    "time": Column("time", aliases=("time:timestamp", "timestamp", "complete timestamp")),
    "aggression": Column("label", aliases=ACTIVITY),
    "measure": Column("label", required=False, blank=True),
    "lifecycle": Column("label", required=False, blank=True, aliases=("lifecycle:transition",)),
}


def _as_in(label: str, known: Sequence[str]) -> str:
    """The ``known`` spelling of a label, if it has one."""
    return {spelling(other): other for other in known}.get(spelling(label), label)


def _merge(
    option: str, paper: Mapping[str, float], changes: Mapping[str, float], limit: int
) -> dict[str, float]:
    if len(changes) > limit:
        raise InputError(
            f"{option} names more labels than the limit of {limit}. Merge some with the option "
            "labels."
        )
    rewards = dict(paper)
    for label, reward in changes.items():
        is_number = isinstance(reward, int | float) and not isinstance(reward, bool)
        if not is_number or not math.isfinite(reward):
            raise InputError(f"{option} gives {quote(label)} the reward {reward!r}. Give a number.")
        rewards[_as_in(label, list(paper))] = float(reward)
    return rewards


def make_rewards(
    states: Mapping[str, float] | None = None, measures: Mapping[str, float] | None = None
) -> Rewards:
    """The paper's rewards, with these changed or added. A label with a reward is a known label."""
    paper = paper_rewards()
    return Rewards(
        _merge("state_rewards", paper.states, states or {}, MAX_STATES),
        _merge("measure_rewards", paper.measures, measures or {}, MAX_MEASURES),
    )


def require_used(log: Log) -> None:
    """Refuse an added label that the log never uses: it is more likely a slip than a plan."""
    paper = paper_rewards()
    used = {*log.states, *(measure for cell in log.cells for measure in cell)}
    allowed = {*used, *paper.states, *paper.measures, PREVENTIVE}
    for label in (*log.rewards.states, *log.rewards.measures, *log.excluded):
        if label not in allowed:
            raise InputError(
                f"{log.name}: the options name {quote(label)}, which no incident has; the nearest "
                f"labels are {nearest(label, sorted(used))}. Correct it, or take it out of the "
                "options."
            )


def read_log(
    path: Path,
    rewards: Rewards | None = None,
    columns: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    excluded: Sequence[str] = (PREVENTIVE,),
    date_order: str = "",
    same_time: str = "",
) -> Log:
    """Read a table or an XES file, or the one called ``incidents`` in a folder.

    ``columns`` maps our column names to the file's, and ``labels`` the file's labels to those that
    have ``rewards`` or are ``excluded``; a label mapped to nothing is ignored. A cell may list
    several measures, separated by ``;``, ``,`` or ``|``. In an event log, a measure may instead be
    an event that follows its incident.

    ``same_time`` says whether to ``merge`` rows that share a client, a time and a kind of
    aggression, or keep them ``separate``. It is needed only if the log leaves that open. Merging
    also joins such rows that are under a minute apart.
    """
    if same_time not in ("", *SAME_TIME):
        raise InputError(f"same_time is {same_time!r}. Give merge or separate.")
    rewards = rewards or paper_rewards()
    excluded = tuple(_as_in(str(label), [*rewards.measures, PREVENTIVE]) for label in excluded)
    states, measures = _spellings(rewards, excluded, {} if labels is None else labels)

    path = Path(path).expanduser()
    if path.is_dir():
        path = find_table(path, "incidents", required=True) or path
    table = read_table(
        path, COLUMNS, rename={} if columns is None else columns, date_order=date_order
    )
    if table.frame.empty:
        cause = "the log is empty before any filter"
        raise table.error(None, None, cause, "Put the incidents below the header")
    _refuse_further_measures(table)

    flow = Flow()
    flow.extend(table.flow)
    # Numbering clients in sorted order makes every result independent of the order of the rows.
    client, identifiers = pd.factorize(table.frame["client"], sort=True)
    _refuse_stray_dates(table, client)
    rows = _labelled(table, states, measures, flow)
    rows = rows.assign(client=pd.Series(client, table.frame.index))
    if "lifecycle" in rows and (rows["lifecycle"] != "complete").any():
        rows = log_rows.join_stages(rows, flow)
    has_measure_events = rows["state"].isna().any()
    if has_measure_events:
        rows = log_rows.join_measure_events(rows, flow)

    rows = _join_tied(table, rows, same_time, date_order, has_measure_events, flow)

    state, seen = pd.factorize(rows["state"])
    cell, cells = pd.factorize(rows["measures"].to_numpy())
    log = Log(
        client=rows["client"].to_numpy(),
        time=rows["time"].to_numpy(),
        state=state,
        cell=cell,
        states=tuple(seen),
        cells=tuple(cells),
        rewards=rewards,
        excluded=excluded,
        name=str(path),
        flow=flow.frame(),
        identifiers=tuple(identifiers),
    )
    require_used(log)
    return log


def _refuse_further_measures(table: Table) -> None:
    """Refuse a column such as "Measure 2", whose measures would go unread."""
    if "measure" not in table.headers or table.unit != "row":
        return
    ours = table.headers["measure"]
    stem = spelling(ours).rstrip("0123456789.")
    further = re.compile(rf"(second|2nd|other|additional)?{re.escape(stem)}[.(]?[0-9]*\)?")
    for header in read_header(table.path, table.headers.values()):
        if header != ours and further.fullmatch(spelling(header)):
            cause = f"the column {quote(header)} seems to hold further measures"
            remedy = "Put an incident's measures in one cell, with ';' between them, or rename it"
            raise table.error(None, "measure", cause, remedy)


def _spellings(
    rewards: Rewards, excluded: Sequence[str], labels: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """What may be written for each kind of aggression, and for each measure or for none."""
    check_mapping("labels", labels)
    states = {label: label for label in rewards.states if label != TAU}
    measures = {label: label for label in (*rewards.measures, *excluded, "")}
    known = [*states, *measures]
    sides = [(states, set(states)), (measures, set(measures))]
    for written, given in labels.items():
        label = _as_in(given, known)
        if label not in known:
            raise InputError(
                f"labels maps {quote(written)} to {quote(label)}, which has no reward. Give it one "
                f"with -p state_rewards or -p measure_rewards, or map to a known label: "
                f"{nearest(label, known)}."
            )
        for spellings, targets in sides:
            if label in targets:
                spellings[_as_in(written, list(spellings))] = label
    return states, measures


def _labelled(
    table: Table, states: dict[str, str], measures: dict[str, str], flow: Flow
) -> pd.DataFrame:
    """The table with each row's ``state`` and its ``measures``, in our words."""
    frame = table.frame.rename(columns={"aggression": "activity"})
    activity = frame["activity"]
    is_event_log = spelling(table.headers["aggression"]) in map(spelling, ACTIVITY)
    is_incident = pd.Series(True, frame.index)
    if is_event_log or "measure" not in frame:
        is_incident = _is_among(activity, states) | ~_is_among(activity, measures, any_part=True)

    if activity[is_incident].nunique() > max(MAX_STATES, len(states)):
        cause = f"it holds more kinds of aggression than the limit of {MAX_STATES} states"
        remedy = "Check the column, or merge kinds with -p labels"
        raise table.error(None, "aggression", cause, remedy)
    # In an event log, an unknown label may as well be a measure.
    known = states if is_incident.all() and not is_event_log else measures | states
    frame["state"] = _matched(table, "aggression", activity[is_incident], known)
    if not is_incident.any():
        remedy = f"Name that column with {example('columns', 'aggression', 'YOUR HEADER')}"
        raise table.error(None, "aggression", "it holds no kind of aggression", remedy)

    frame["measures"] = _listed(table, "aggression", activity.mask(is_incident, ""), measures)
    is_measure = frame["measures"].astype(bool)
    if "measure" in frame:
        frame["measures"] += _listed(table, "measure", frame["measure"].fillna(""), measures)
    elif not is_measure.any():
        raise InputError(
            f"{table.path}: the column 'measure' is missing, and no {table.unit} is a measure of "
            f"its own. Name the column with {example('columns', 'measure', 'YOUR HEADER')}, or the "
            f"measures with {example('labels', 'YOUR LABEL', 'talk to the client')}."
        )
    wanted = is_incident | is_measure
    if wanted.all():
        return frame
    return frame[flow.keep("Drop events that labels maps to nothing", "rows", wanted)]


def _matched(table: Table, column: str, cells: pd.Series, known: Mapping[str, str]) -> pd.Series:
    """``match_labels``, with a refusal that also says how to add a label."""
    try:
        return match_labels(table, column, cells, known)
    except InputError as error:
        raise InputError(
            f"{error} To keep a label as it is, give it a reward with -p state_rewards or "
            "-p measure_rewards; a measure can instead be named in -p excluded. Several measures "
            "in one cell need ';', ',' or '|' between them."
        ) from None


def _is_among(cells: pd.Series, known: Mapping[str, str], any_part: bool = False) -> pd.Series:
    """Which cells are a known label or, with ``any_part``, list one."""
    spellings = {spelling(label) for label in known if label}
    found = []
    for cell in cells.unique():
        parts = [cell, *_SEPARATOR.split(cell)] if any_part else [cell]
        if spellings.intersection(map(spelling, parts)):
            found.append(cell)
    return cells.isin(found)


def _listed(table: Table, column: str, cells: pd.Series, measures: Mapping[str, str]) -> pd.Series:
    """The tuple of measures that each cell lists."""
    # Each distinct cell is split once, unless all of it is a label. Its index is its first row.
    distinct = cells.drop_duplicates()
    lines = distinct.str.replace(_SEPARATOR, "\n", regex=True)
    is_label = _is_among(distinct, measures)
    parts = distinct.where(is_label, lines).str.split("\n").explode()
    labels = _matched(table, column, parts, measures).fillna("")
    listed = pd.Series(
        [tuple(filter(None, dict.fromkeys(cell))) for _, cell in labels.groupby(level=0)],
        dtype=object,
    )
    return listed.take(pd.factorize(cells)[0]).set_axis(cells.index)


def _join_tied(
    table: Table,
    rows: pd.DataFrame,
    same_time: str,
    date_order: str,
    has_measure_events: bool,
    flow: Flow,
) -> pd.DataFrame:
    """Join the rows of one client, time and kind that are one incident; ask where that is open."""
    if same_time == "merge":
        rows = rows.assign(time=log_rows.first_moment(rows))
    elif not same_time and not has_measure_events:
        _refuse_if_seconds_apart(table, rows)

    tied = rows.duplicated(log_rows.SAME_INCIDENT, keep=False).to_numpy()
    merged = tied & (same_time != "separate")
    if tied.any() and not same_time:
        no_clock = log_rows.has_no_clock(table.frame["client"], _as_written(table, date_order))
        on_dates = tied & no_clock[rows.index].to_numpy()
        if not has_measure_events:
            _refuse_if_on_one_date(table, rows, on_dates)
        merged = tied & ~on_dates
    if (tied & ~merged).any():
        step = "Take rows that share a client, a time and a kind for separate incidents"
        flow.note(step, "rows", tied & ~merged)
    if merged.any():
        rows = log_rows.join_same_time(rows, merged, flow)
    return rows


def _as_written(table: Table, date_order: str) -> pd.Series:
    """Each row's date and time on the writer's own clock, without its offset."""
    if "time" not in table.zoned:
        return table.frame["time"]
    columns = {name: Column("text", blank=True) for name in ("client", "aggression")}
    columns["time"] = Column("date")
    rename = {name: table.headers[name] for name in columns}
    return read_table(table.path, columns, rename=rename, date_order=date_order).frame["time"]


def _further_measures(rows: pd.DataFrame) -> pd.Index:
    """The rows that add another measure to an earlier row's client, time and kind."""
    distinct = rows.drop_duplicates([*log_rows.SAME_INCIDENT, "measures"])
    return distinct.index[distinct.duplicated(log_rows.SAME_INCIDENT)]


def _count_lists(rows: pd.DataFrame) -> int:
    """How many rows list several measures. A log with a row for each measure has hardly any."""
    return int((rows["measures"].map(len) > 1).sum())


def _refuse_if_on_one_date(table: Table, rows: pd.DataFrame, tied: np.ndarray) -> None:
    """Refuse ``tied`` rows of one client, day and kind that could be one incident's measures."""
    further = _further_measures(rows[tied])
    if len(further) > _count_lists(rows):
        cause = (
            f"an earlier {table.unit} has the same client, date and kind of aggression, but "
            "another measure. With no time of day, or one so common that it looks like a default, "
            "they could be one incident or two"
        )
        raise table.error(further[0], "time", cause, ASK_SAME_TIME)


def _refuse_if_seconds_apart(table: Table, rows: pd.DataFrame) -> None:
    """Refuse a log that seems to give each measure of an incident its own time of entry."""
    moment = log_rows.first_moment(rows)
    moved = rows.index[moment != rows["time"]]
    if len(moved) <= FEW_ROWS:
        return
    timeline = rows.sort_values("time", kind="stable")
    further = _further_measures(timeline.assign(time=moment)).intersection(moved)
    if len(further) > max(FEW_ROWS, _count_lists(rows)):
        cause = (
            f"under a minute earlier, another {table.unit} has the same client and kind of "
            f"aggression, but another measure. With {len(further):,} such pairs, each could be one "
            "incident or two"
        )
        raise table.error(further.min(), "time", cause, ASK_SAME_TIME)


def _refuse_stray_dates(table: Table, client: np.ndarray) -> None:
    """Refuse a date decades from a client's others, such as 1900-01-01 for an unknown one."""
    time = table.frame["time"]
    years = time.dt.year
    stray = (years - years.groupby(client).transform("median")).abs() > MAX_YEARS
    if stray.any():
        row = (years[stray] - years.median()).abs().idxmax()
        cause = (
            f"{time[row].date()} is over {MAX_YEARS} years from the client's other incidents, so "
            "it looks like a slip, or a stand-in for an unknown date"
        )
        raise table.error(row, "time", cause, f"Correct it, or remove the {table.unit}")
