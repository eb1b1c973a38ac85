"""From a log of incidents to episodes and their MDP: the paper's preprocessing.

A client's incidents stay in one episode while they are at most ``gap_days`` apart; a longer gap is
``Tau``. The log cannot show how a client's last episode ended, so that one is incomplete.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from second_opinion.audit.flow import flow_table
from second_opinion.care.mdp import MDP, PREVENTIVE, TAU, Rewards
from second_opinion.errors import InputError

REDUCTIONS = ("most-frequent", "most-severe", "first-listed")


@dataclass(frozen=True)
class Log:
    """Incidents in file order. ``client`` is an integer from 0, ``state`` indexes ``states``, and
    ``cell`` indexes ``cells``, the distinct lists of measures. Episodes that use an ``excluded``
    measure are dropped.
    """

    client: np.ndarray
    time: np.ndarray
    state: np.ndarray
    cell: np.ndarray
    states: tuple[str, ...]
    cells: tuple[tuple[str, ...], ...]
    rewards: Rewards
    excluded: tuple[str, ...] = (PREVENTIVE,)
    name: str = "The simulated log"
    flow: pd.DataFrame | None = None

    def frame(self) -> pd.DataFrame:
        """The log as its input table, in order of time."""
        aggression, measure = (
            np.take(self.states, self.state),
            np.take(list(map("; ".join, self.cells)), self.cell),
        )
        table = {
            "client": self.client + 1,
            "time": self.time,
            "aggression": aggression,
            "measure": measure,
        }
        return pd.DataFrame(table).sort_values("time", kind="stable")


@dataclass(frozen=True)
class Episodes:
    """Each kept incident in order, with its ``client`` and its ``step``, a flat index into (S, A, S
    + 1).
    """

    client: np.ndarray
    step: np.ndarray
    states: tuple[str, ...]
    measures: tuple[str, ...]
    rewards: Rewards
    flow: pd.DataFrame

    @property
    def shape(self) -> tuple[int, int, int]:
        """States, measures and next states."""
        return len(self.states), len(self.measures), len(self.states) + 1

    @property
    def n_clients(self) -> int:
        """The number of clients with a kept episode."""
        return len(np.unique(self.client))

    @cached_property
    def first(self) -> np.ndarray:
        """The position of each episode's first incident."""
        return first_steps(self.step, len(self.states))

    @cached_property
    def start(self) -> np.ndarray:
        """The state in which each episode starts."""
        return self.step[self.first] // (self.shape[1] * self.shape[2])

    @cached_property
    def mdp(self) -> MDP:
        """The MDP of these episodes' transitions and start states."""
        counts = np.bincount(self.step, minlength=np.prod(self.shape)).reshape(self.shape)
        starts = np.bincount(self.start, minlength=len(self.states))
        return MDP(self.states, self.measures, counts, starts, self.rewards)

    def of_clients(self, clients: np.ndarray) -> "Episodes":
        """The episodes of these clients alone, on the same states and measures."""
        keep = np.isin(self.client, clients)
        return replace(self, client=self.client[keep], step=self.step[keep])


def first_steps(steps: np.ndarray, tau: int) -> np.ndarray:
    """Where each episode begins, in a run of whole episodes' steps."""
    return np.flatnonzero(np.roll(steps % (tau + 1) == tau, 1))


def segment(log: Log, gap_days: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log's order by client and time, keeping file order for ties; then, in that order, each
    incident's episode number, and whether it is its client's last.
    """
    order = np.lexsort((log.time.view(np.int64), log.client))
    last = np.append(np.diff(log.client[order]) != 0, True)
    ends = last | np.append(np.diff(log.time[order]) / np.timedelta64(1, "D") > gap_days, True)
    return order, np.cumsum(ends) - ends, last


def _reduce(log: Log, reduction: str) -> list[str]:
    """One measure for each of the log's cells; empty where it lists none. Ties go by the rewards'
    order.
    """
    uses = Counter(dict.fromkeys([*log.rewards.measures, *log.excluded], 0))
    for cell, count in zip(log.cells, np.bincount(log.cell, minlength=len(log.cells)), strict=True):
        uses.update(dict.fromkeys(cell, int(count)))
    if reduction == "first-listed":
        return [cell[0] if cell else "" for cell in log.cells]
    severity = log.rewards.measures if reduction == "most-severe" else {}
    ranked = sorted(uses, key=lambda measure: (severity.get(measure, 0), -uses[measure]))
    return [min(cell, key=ranked.index, default="") for cell in log.cells]


def build_episodes(
    log: Log, gap_days: float = 9, reduction: str = "most-frequent", min_length: int = 1
) -> Episodes:
    """Cut the log into episodes, and apply the paper's filters with a count at each.

    Where several measures are listed, ``reduction`` keeps the one that is most frequent in the
    whole log (the paper's rule), the most severe by its reward, or the first listed.
    """
    if reduction not in REDUCTIONS or not gap_days >= 0:
        raise InputError(
            f"Give a gap_days of 0 or more, and a reduction among {', '.join(REDUCTIONS)}."
        )
    order, episode, last = segment(log, gap_days)
    cell, lengths, reduced = (
        log.cell[order],
        np.bincount(episode),
        np.array(_reduce(log, reduction)),
    )
    kept, incidents, episodes = np.ones(len(lengths), bool), [], []

    def drop(step: str, unwanted: np.ndarray, remedy: str) -> None:
        before = kept.copy()
        kept[episode[unwanted]] = False
        if not kept.any():
            raise InputError(f"{log.name}: no episode is left after the filter '{step}'. {remedy}")
        incidents.append((step, "incidents", lengths[before & ~kept].sum(), lengths[kept].sum(), 0))
        episodes.append((step, "episodes", (before & ~kept).sum(), kept.sum(), 0))

    drop("Cut into episodes", np.zeros_like(last), "")
    drop(
        "Drop each client's last, incomplete episode",
        last,
        "Use a longer log, or a smaller gap_days.",
    )
    drop(
        "Drop episodes with a missing measure", (reduced == "")[cell], "Fill in the measure column."
    )
    several = np.array([len(listed) > 1 for listed in log.cells])[cell] & kept[episode]
    incidents.append(
        (
            f"Keep the {reduction} of several measures",
            "incidents",
            0,
            incidents[-1][3],
            several.sum(),
        )
    )
    drop(
        "Drop episodes with an excluded measure",
        np.isin(reduced, log.excluded)[cell],
        "Exclude fewer measures.",
    )
    if min_length > 1:
        drop("Drop short episodes", (lengths < min_length)[episode], "Ask for a smaller length.")
    flow = flow_table(incidents + episodes)
    if log.flow is not None:
        flow = pd.concat([log.flow, flow], ignore_index=True)

    rows, episode = order[kept[episode]], episode[kept[episode]]
    states, state = _in_use(
        tuple(s for s in log.rewards.states if s != TAU), np.array(log.states), log.state[rows]
    )
    measures, measure = _in_use(tuple(log.rewards.measures), reduced, log.cell[rows])
    following = np.where(episode == np.append(episode[1:], -1), np.roll(state, -1), len(states))
    step = (state * len(measures) + measure) * (len(states) + 1) + following
    return Episodes(log.client[rows], step, states, measures, log.rewards, flow)


def _in_use(
    known: tuple[str, ...], labels: np.ndarray, codes: np.ndarray
) -> tuple[tuple[str, ...], np.ndarray]:
    """The ``known`` labels that occur in ``labels[codes]``, and each row's position in them."""
    seen = set(labels[np.flatnonzero(np.bincount(codes))])
    used = tuple(label for label in known if label in seen)
    return used, np.array([used.index(label) if label in seen else -1 for label in labels])[codes]
