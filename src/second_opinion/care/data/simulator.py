"""An incident log of the paper's size, drawn from the published counts, whose true policy values
are known.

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
MINUTES, DAYS, GAP = 24 * 60, 1096, 9
MISSING, PREVENTED, SECOND_MEASURE = 0.09, 0.025, 0.3


@dataclass(frozen=True)
class Simulation:
    """A ``log``, whether each of its incidents was ``severe``, and the ``truth``: an MDP for each
    kind of client, of what a measure does when it is taken whatever the severity.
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
    """The truth, and the chance (kinds, S, A, 2, S + 1) of each measure, severity and next state in
    a state.
    """
    mdp = published_mdp()
    cost = -np.array([mdp.rewards.measures[measure] for measure in mdp.measures])
    severe = 0.5 + 0.45 * confounding * (cost - 1)
    given = np.stack([1 - severe, severe], -1)  # P(z | a)
    seen, shift = mdp.transitions[..., -1], np.array([0, -SEVERITY])
    theta = newton(
        lambda x: (given * expit(x[..., None] + shift)).sum(-1) - seen, logit(seen) + SEVERITY / 2
    )
    ends = expit(theta[..., None] + shift + CALM[:, None, None, None])[..., None]
    outcomes = np.concatenate([(1 - ends) * shares(mdp.counts[..., None, :-1]), ends], -1)
    acting = shares(mdp.uses)[..., None] * given  # P(a, z | s)
    truth = np.einsum("sz,ksazt->ksat", acting.sum(1), outcomes)
    return replace(mdp, counts=truth), acting[..., None] * outcomes


def _times(client: np.ndarray, opens: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Times within three years: more than nine days before an incident that ``opens`` an episode,
    else fewer.
    """
    head = np.flatnonzero(np.diff(client, prepend=-1))
    floor = opens * (GAP * MINUTES + 2)
    inside = ~opens * GAP * MINUTES * rng.random(len(client)) ** 2
    free = DAYS * MINUTES - np.add.reduceat(floor + 1, head)
    inside *= (free / np.maximum(np.add.reduceat(inside, head), free))[
        client
    ]  # the busiest clients must fit
    quiet = opens * rng.exponential(size=len(client))
    quiet /= (np.add.reduceat(quiet, head) + rng.exponential(size=len(head)))[client]
    waits = (floor + 1 + inside + quiet * (free - np.add.reduceat(inside, head))[client]).astype(
        int
    )
    clock = waits.cumsum()
    return np.datetime64("2015-01-01T00:00") + clock - (clock - waits)[head][client]


def simulate_log(
    clients: int = 1115,
    seed: int = 0,
    confounding: float = 0,
    also_talk: float = 0,
    missing: float = 0,
) -> Simulation:
    """Simulate three years. Each of the last three arguments, from 0 to 1, breaks one of the
    paper's assumptions.

    ``confounding``: staff keep costly measures for severe incidents. ``also_talk``: the share of
    other measures that are listed together with talking. ``missing``: each incident's own chance of
    having no measure listed.
    """
    rng = np.random.default_rng(seed)
    truth, joint = _world(confounding)
    n_states, n_measures = len(truth.states), len(truth.measures)
    kinds, per_client = (
        rng.integers(len(CALM), size=clients),
        1 + np.minimum(rng.geometric(1 / 7.8, clients), 60),
    )
    ids = np.argsort(kinds, kind="stable")
    starts, outcomes = (
        cumulative(shares(truth.starts)),
        cumulative(joint.reshape(len(CALM), n_states, -1)),
    )
    totals = np.bincount(kinds, per_client).astype(int)
    steps = np.concatenate(
        [walk(starts, outcomes[kind], n, rng) for kind, n in enumerate(totals) if n]
    )
    state, measure, severe, _ = np.unravel_index(steps, joint.shape[1:])
    first, opens = first_steps(steps, n_states), np.zeros(len(steps), bool)
    opens[first] = True
    client = np.repeat(np.arange(clients), per_client[ids])[opens.cumsum() - 1]

    # Cells list each measure alone (first talking, then no measure), then the rest with talking.
    others = truth.measures[2:]
    cells = (
        *zip(truth.measures),
        *((truth.measures[0], other) for other in others),
        (PREVENTIVE,),
        (),
    )
    chance, luck = rng.random(len(steps)), rng.random(len(first))
    cell = np.where((measure >= 2) & (chance < also_talk), n_measures + measure - 2, measure)
    idle = (measure == 0) & (chance < SECOND_MEASURE)
    cell[idle] = n_measures + rng.integers(len(others), size=idle.sum())
    cell[first[luck < MISSING + PREVENTED]] = len(cells) - 2
    cell[first[luck < MISSING]] = cell[rng.random(len(steps)) < missing] = len(cells) - 1
    log = Log(
        ids[client], _times(client, opens, rng), state, cell, truth.states, cells, truth.rewards
    )
    return Simulation(log, severe.astype(bool), truth)


def example_client(gap_days: float = GAP, incidents: int = 11) -> pd.DataFrame:
    """The last incidents of the busiest client of a small simulated log, with the ``episode`` of
    each.
    """
    log = simulate_log(clients=50).log
    order, episode, _ = segment(log, gap_days)
    table = log.frame().loc[order].assign(episode=episode)
    return table[table["client"] == table["client"].mode()[0]].tail(incidents)
