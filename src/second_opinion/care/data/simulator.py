"""An incident log of the paper's size, drawn from the published counts, with its truth known.

Clients differ in how many episodes they have, and in how readily these end. Each incident is mild
or severe, which the log does not record. With ``z = 1`` for a severe incident, an episode ends with
chance ``expit(theta(s, a) - SEVERITY z + calm)``, where ``calm`` belongs to the client, and
``theta`` is set so that an average client shows the published transitions. Confounding thus changes
the truth, not what is seen.

By default the paper's assumptions hold: staff choose without regard to severity, the episodes that
the filters drop are like the rest, and where two measures are listed, the most frequent is the one
that acted.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import newton
from scipy.special import expit, logit

from second_opinion.care.episodes import Log, first_steps, segment
from second_opinion.care.fast.kernels import cumulative, walk
from second_opinion.care.mdp import MDP, PREVENTIVE, published_mdp, shares
from second_opinion.care.solver import exact_return

CALM = np.array([-0.4, 0.0, 0.4])  # three equally common kinds of client, in log odds
SEVERITY = 3.0
DAY = 24 * 60  # minutes
PERIOD = 1096 * DAY
GAP = 9
MISSING = 0.09  # the share of episodes with a missing measure
PREVENTED = 0.025  # and with a preventive one
SECOND_MEASURE = 0.3  # how often talking is listed with another measure, which does nothing


@dataclass(frozen=True)
class Simulation:
    """A ``log``, whether each of its incidents was ``severe``, and the ``truth``.

    The truth is an MDP for each kind of client: what a measure does if taken whatever the severity.
    """

    log: Log
    severe: np.ndarray
    truth: MDP

    def true_return(self, mdp: MDP, policy: np.ndarray) -> float:
        """The mean return of a policy on ``mdp``'s states and measures, had staff followed it."""
        placed = pd.DataFrame(policy, mdp.states, mdp.measures)
        placed = placed.reindex(index=self.truth.states, columns=self.truth.measures, fill_value=0)
        return float(exact_return(self.truth, placed.to_numpy()).mean())


@cache
def _world(confounding: float) -> tuple[MDP, np.ndarray]:
    """The truth, and ``P(a, z, s' | s)`` for each kind of client, as (kinds, S, A, 2, S + 1)."""
    mdp = published_mdp()
    cost = -np.array([mdp.rewards.measures[measure] for measure in mdp.measures])
    severe = 0.5 + 0.45 * confounding * (cost - 1)
    given = np.stack([1 - severe, severe], -1)  # P(z | a)
    shift = np.array([0, -SEVERITY])
    seen = mdp.transitions[..., -1]

    def error(theta: np.ndarray) -> np.ndarray:
        """An average client's chance of calm, minus the published one."""
        return (given * expit(theta[..., None] + shift)).sum(-1) - seen

    theta = newton(error, logit(seen) + SEVERITY / 2)
    ends = expit(theta[..., None] + shift + CALM[:, None, None, None])[..., None]
    goes_on = (1 - ends) * shares(mdp.counts[..., None, :-1])
    outcomes = np.concatenate([goes_on, ends], -1)  # P(s' | s, a, z)
    acting = shares(mdp.uses)[..., None] * given  # P(a, z | s)
    truth = np.einsum("sz,ksazt->ksat", acting.sum(1), outcomes)
    return replace(mdp, counts=truth), acting[..., None] * outcomes


def _times(client: np.ndarray, opens: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Times in three years, with over nine days before each incident that ``opens`` an episode."""
    head = np.flatnonzero(np.diff(client, prepend=-1))  # each client's first incident

    def by_client(minutes: np.ndarray) -> np.ndarray:
        return np.add.reduceat(minutes, head)

    least = opens * (GAP * DAY + 2) + 1
    free = PERIOD - by_client(least)

    # Waits inside an episode are mostly short, and shrink if a busy client would not fit.
    inside = ~opens * GAP * DAY * rng.random(len(client)) ** 2
    shrinking = free / np.maximum(by_client(inside), free)
    inside *= shrinking[client]

    # The time left over is shared among the calm spells, and one after the last incident.
    quiet = opens * rng.exponential(size=len(client))
    after_last = rng.exponential(size=len(head))
    quiet /= (by_client(quiet) + after_last)[client]
    left_over = free - by_client(inside)

    waits = (least + inside + quiet * left_over[client]).astype(int)
    clock = waits.cumsum()
    origin = (clock - waits)[head]
    return np.datetime64("2015-01-01T00:00") + clock - origin[client]


def _reported(
    measures: tuple[str, ...],
    measure: np.ndarray,
    first: np.ndarray,
    also_talk: float,
    missing: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, tuple[tuple[str, ...], ...]]:
    """What staff wrote down for each ``measure`` taken, as a ``Log``'s ``cell`` and ``cells``."""
    talk, _, *others = measures  # the second is "no measure taken"
    alone = [(name,) for name in measures]
    with_talk = [(talk, other) for other in others]
    cells = (*alone, *with_talk, (PREVENTIVE,), ())

    chance = rng.random(len(measure))
    luck = rng.random(len(first))
    cell = measure.copy()
    talked_too = (measure >= 2) & (chance < also_talk)
    cell[talked_too] += len(others)
    idle_second = (measure == 0) & (chance < SECOND_MEASURE)
    cell[idle_second] = len(alone) + rng.integers(len(others), size=idle_second.sum())
    cell[first[luck < MISSING + PREVENTED]] = cells.index((PREVENTIVE,))
    cell[first[luck < MISSING]] = cells.index(())
    cell[rng.random(len(measure)) < missing] = cells.index(())
    return cell, cells


def simulate_log(
    clients: int = 1115,
    seed: int = 0,
    confounding: float = 0,
    also_talk: float = 0,
    missing: float = 0,
) -> Simulation:
    """Simulate three years. Each of the last three arguments, from 0 to 1, breaks an assumption.

    ``confounding``: staff keep costly measures for severe incidents. ``also_talk``: the share of
    other measures that are listed together with talking. ``missing``: each incident's own chance of
    having no measure listed.
    """
    rng = np.random.default_rng(seed)
    truth, joint = _world(confounding)
    n_states = len(truth.states)
    kinds = rng.integers(len(CALM), size=clients)
    n_episodes = 1 + np.minimum(rng.geometric(1 / 7.8, clients), 60)

    # All episodes of one kind of client are played together, and then dealt out to the clients.
    starts = cumulative(shares(truth.starts))
    outcomes = cumulative(joint.reshape(len(CALM), n_states, -1))
    totals = np.bincount(kinds, n_episodes).astype(int)
    played = [walk(starts, outcomes[kind], n, rng) for kind, n in enumerate(totals) if n]
    steps = np.concatenate(played)
    state, measure, severe, _ = np.unravel_index(steps, joint.shape[1:])
    first = first_steps(steps, n_states)
    opens = np.zeros(len(steps), bool)
    opens[first] = True
    ids = np.argsort(kinds, kind="stable")
    client_of_episode = np.repeat(np.arange(clients), n_episodes[ids])
    client = client_of_episode[opens.cumsum() - 1]

    cell, cells = _reported(truth.measures, measure, first, also_talk, missing, rng)
    times = _times(client, opens, rng)
    log = Log(ids[client], times, state, cell, truth.states, cells, truth.rewards)
    return Simulation(log, severe.astype(bool), truth)


def example_client(gap_days: float = GAP, incidents: int = 11) -> pd.DataFrame:
    """The last incidents of a small log's busiest client, with the ``episode`` of each."""
    log = simulate_log(clients=50).log
    order, episode, _ = segment(log, gap_days)
    table = log.frame().loc[order].assign(episode=episode)
    return table[table["client"] == table["client"].mode()[0]].tail(incidents)
