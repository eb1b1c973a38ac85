"""Read an incident log: a table of ``client, time, aggression, measure``, in any organisation's
words.
"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from second_opinion.care.episodes import Log
from second_opinion.care.mdp import PREVENTIVE, TAU, Rewards, paper_rewards
from second_opinion.errors import InputError
from second_opinion.tables.cells import nearest, quote, spelling
from second_opinion.tables.reader import Column, find_table, match_labels, read_table

MAX_STATES, MAX_MEASURES = 25, 40
COLUMNS = {
    "client": Column("id"),
    "time": Column("time"),
    "aggression": Column("label"),
    "measure": Column("label", blank=True),
}


def _as_in(label: str, known: Sequence[str]) -> str:
    return {spelling(other): other for other in known}.get(spelling(label), label)


def _merge(
    option: str, paper: Mapping[str, float], changes: Mapping[str, float], limit: int
) -> dict[str, float]:
    if len(changes) > limit:
        raise InputError(
            f"{option} names more labels than the limit of {limit}. Merge some with the option "
            "labels."
        )
    for label, reward in changes.items():
        if (
            isinstance(reward, bool)
            or not isinstance(reward, int | float)
            or not math.isfinite(reward)
        ):
            raise InputError(f"{option} gives {quote(label)} the reward {reward!r}. Give a number.")
    return {
        **paper,
        **{_as_in(label, list(paper)): float(reward) for label, reward in changes.items()},
    }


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
    paper, used = (
        paper_rewards(),
        {*log.states, *(measure for cell in log.cells for measure in cell)},
    )
    for label in (*log.rewards.states, *log.rewards.measures, *log.excluded):
        if label not in {*used, *paper.states, *paper.measures, PREVENTIVE}:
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
) -> Log:
    """Read a file, or the table ``incidents`` in a folder.

    ``columns`` maps our column names to the file's, and ``labels`` the file's labels to those that
    have ``rewards`` or are ``excluded``; a measure mapped to nothing counts as missing. A cell may
    list several measures, separated by ``;``, ``,`` or ``|``.
    """
    path, rewards = Path(path).expanduser(), rewards or paper_rewards()
    if path.is_dir():
        path = find_table(path, "incidents", required=True) or path
    table = read_table(path, COLUMNS, rename=columns, date_order=date_order)
    frame = table.frame
    if frame.empty:
        raise table.error(
            None, None, "the log is empty before any filter", "Put the incidents below the header"
        )

    excluded = tuple(_as_in(str(label), [*rewards.measures, PREVENTIVE]) for label in excluded)
    states = {label: label for label in rewards.states if label != TAU}
    measures = {label: label for label in (*rewards.measures, *excluded)} | {"": ""}
    known, targets = [*states, *measures], {}
    for written, label in (labels or {}).items():
        if (label := _as_in(str(label), known)) not in known:
            cause = f"labels maps {quote(written)} to {quote(label)}, which has no reward"
            raise InputError(
                f"{cause}. Give it one, or map to a known label: {nearest(label, known)}."
            )
        targets[written] = label
    for side in (states, measures):
        side |= {_as_in(w, list(side)): label for w, label in targets.items() if label in side}

    if frame["aggression"].nunique() > MAX_STATES + len(labels or {}):
        cause = f"it holds more kinds of aggression than the limit of {MAX_STATES} states"
        raise table.error(
            None, "aggression", cause, "Check the column, or merge kinds with the option labels"
        )
    state, seen = pd.factorize(match_labels(table, "aggression", frame["aggression"], states))

    # Each distinct cell is split once, unless all of it is a label. Its index is its first row.
    written = frame["measure"].fillna("")
    distinct = written.drop_duplicates()
    whole = distinct.map(spelling).isin(set(map(spelling, measures)))
    parts = (
        distinct.where(whole, distinct.str.replace(r"[;,|]", "\n", regex=True))
        .str.split("\n")
        .explode()
    )
    listed = match_labels(table, "measure", parts, measures).fillna("").groupby(level=0, sort=False)
    cells = tuple(tuple(filter(None, dict.fromkeys(cell))) for _, cell in listed)

    # Numbering clients in sorted order makes every result independent of the order of the rows.
    client, cell = pd.factorize(frame["client"], sort=True)[0], pd.factorize(written)[0]
    time, flow = frame["time"].to_numpy(), table.flow.assign(unit="incidents")
    log = Log(client, time, state, cell, tuple(seen), cells, rewards, excluded, str(path), flow)
    require_used(log)
    return log
