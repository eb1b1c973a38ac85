"""From a log of incidents to episodes and their MDP: the paper's preprocessing.

A client's incidents stay in one episode while they are at most ``gap_days`` apart; a longer gap is
``Tau``. The log cannot show how a client's last episode ended, so that one is incomplete.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from second_opinion.audit.flow import Flow
from second_opinion.care.mdp import MDP, PREVENTIVE, TAU, Rewards
from second_opinion.errors import InputError

REDUCTIONS = ("most-frequent", "most-severe", "first-listed")
DROP_LAST = "Drop each client's last, incomplete episode"


@dataclass(frozen=True)
class Log:
    """Incidents in file order.

    ``client`` is an integer from 0, which indexes a file's ``identifiers``. ``state`` indexes
    ``states``, and ``cell`` indexes ``cells``, the distinct lists of measures. Episodes that use an
    ``excluded`` measure are dropped.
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
    identifiers: tuple[str, ...] = ()

    def frame(self) -> pd.DataFrame:
        """The log as its input table, in order of time."""
        listed = ["; ".join(cell) for cell in self.cells]
        table = {
            "client": self.client + 1,
            "time": self.time,
            "aggression": np.take(self.states, self.state),
            "measure": np.take(listed, self.cell),
        }
        return pd.DataFrame(table).sort_values("time", kind="stable")


@dataclass(frozen=True)
class Episodes:
    """Each kept incident in order, with its ``client`` and its ``step``.

    A step is a state, a measure and the next state, as one flat index into (S, A, S + 1).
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
    ends = steps % (tau + 1) == tau
    return np.flatnonzero(np.roll(ends, 1))


def segment(log: Log, gap_days: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut each client's incidents into episodes.

    Returns the log's order by client and time, keeping file order for ties; then, in that order,
    each incident's episode number, and whether it is its client's last.
    """
    order = np.lexsort((log.time.view(np.int64), log.client))
    last = np.append(np.diff(log.client[order]) != 0, True)
    days_to_next = np.diff(log.time[order]) / np.timedelta64(1, "D")
    ends = last | np.append(days_to_next > gap_days, True)
    return order, np.cumsum(ends) - ends, last


def _reduce(log: Log, reduction: str) -> list[str]:
    """One measure for each of the log's cells, or ``""``. Ties go by the rewards' order."""
    if reduction == "first-listed":
        return [cell[0] if cell else "" for cell in log.cells]
    uses = dict.fromkeys([*log.rewards.measures, *log.excluded], 0)
    for cell, count in zip(log.cells, np.bincount(log.cell, minlength=len(log.cells)), strict=True):
        for measure in set(cell):
            uses[measure] += count
    ranked = sorted(uses, key=lambda measure: -uses[measure])
    if reduction == "most-severe":
        ranked.sort(key=lambda measure: log.rewards.measures.get(measure, 0))
    return [min(cell, key=ranked.index, default="") for cell in log.cells]


def check_rules(gap_days: float, reduction: str) -> None:
    """Refuse a gap or a reduction that means nothing."""
    if reduction not in REDUCTIONS or not gap_days >= 0:
        raise InputError(
            f"Give a gap_days of 0 or more, and a reduction among {', '.join(REDUCTIONS)}."
        )


def build_episodes(
    log: Log, gap_days: float = 9, reduction: str = "most-frequent", min_length: int = 1
) -> Episodes:
    """Cut the log into episodes, and apply the paper's filters with a count at each.

    Where several measures are listed, ``reduction`` keeps the one that is most frequent in the
    whole log (the paper's rule), the most severe by its reward, or the first listed.
    """
    check_rules(gap_days, reduction)
    order, episode, last = segment(log, gap_days)
    cell = log.cell[order]
    reduced = np.array(_reduce(log, reduction))
    lengths = np.bincount(episode)

    incident_flow, episode_flow = Flow(), Flow()
    if log.flow is not None:
        incident_flow.extend(log.flow)
    incident_flow.count("Cut into episodes", "incidents", len(episode))
    episode_flow.count("Cut into episodes", "episodes", len(lengths))

    def drop(step: str, unwanted: np.ndarray, kept: np.ndarray, remedy: str) -> np.ndarray:
        """The ``kept`` episodes, without those that hold an ``unwanted`` incident."""
        clean = np.bincount(episode, unwanted) == 0
        incident_flow.keep(step, "incidents", clean[episode], among=kept[episode])
        left = episode_flow.keep(step, "episodes", clean, among=kept)
        if not left.any():
            raise InputError(f"{log.name}: no episode is left after the filter '{step}'. {remedy}")
        return left

    kept = np.ones(len(lengths), bool)
    kept = drop(DROP_LAST, last, kept, "Use a longer log, or a smaller gap_days.")

    step = "Drop episodes with a missing measure"
    kept = drop(step, (reduced == "")[cell], kept, "Fill in the measure column.")

    several = np.array([len(listed) > 1 for listed in log.cells])
    step = f"Keep the {reduction} of several measures"
    incident_flow.note(step, "incidents", several[cell][kept[episode]])

    step = "Drop episodes with an excluded measure"
    kept = drop(step, np.isin(reduced, log.excluded)[cell], kept, "Exclude fewer measures.")

    if min_length > 1:
        short = (lengths < min_length)[episode]
        kept = drop("Drop short episodes", short, kept, "Ask for a smaller length.")

    incident_flow.extend(episode_flow.frame())
    return _as_steps(log, order[kept[episode]], episode[kept[episode]], reduced, incident_flow)


def _as_steps(
    log: Log, rows: np.ndarray, episode: np.ndarray, reduced: np.ndarray, flow: Flow
) -> Episodes:
    """The log's ``rows`` as steps, given the ``episode`` of each and each cell's measure."""
    kinds = tuple(state for state in log.rewards.states if state != TAU)
    states, state = _in_use(kinds, np.array(log.states), log.state[rows])
    measures, measure = _in_use(tuple(log.rewards.measures), reduced, log.cell[rows])
    goes_on = episode == np.append(episode[1:], -1)
    following = np.where(goes_on, np.roll(state, -1), len(states))
    shape = len(states), len(measures), len(states) + 1
    step = np.ravel_multi_index((state, measure, following), shape)
    return Episodes(log.client[rows], step, states, measures, log.rewards, flow.frame())


def _in_use(
    known: tuple[str, ...], labels: np.ndarray, codes: np.ndarray
) -> tuple[tuple[str, ...], np.ndarray]:
    """The ``known`` labels that occur in ``labels[codes]``, and each row's position in them."""
    seen = set(labels[np.flatnonzero(np.bincount(codes))])
    used = tuple(label for label in known if label in seen)
    positions = np.array([used.index(label) if label in seen else -1 for label in labels])
    return used, positions[codes]
