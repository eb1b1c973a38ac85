"""Advice from one log: the best of the measures that were tried for enough clients.

A measure is *supported* after a kind of aggression if at least 11 clients received it there. Only
these compete. Each one's transition counts gain ``PRIOR`` imaginary incidents that went as those of
its kind do under any measure, so that a short run of luck is not taken for a sure thing.

Uncertainty comes from the Bayesian bootstrap over clients: in each draw, all of a client's
incidents share one exponential weight, and the imaginary incidents get gamma weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.care.checks.uncertainty import by_client
from second_opinion.care.episodes import Episodes
from second_opinion.care.mdp import MDP, Rewards, shares
from second_opinion.care.solver import action_values, greedy, optimal_policy, state_values

PRIOR = 4
REST = ""  # the measure that stands for several rare ones; no kept measure has this name
BLOCK = 100  # draws held in memory at once


@dataclass(frozen=True)
class Advice:
    """The ``usual`` and the ``best`` policy (S, A), among the ``available`` measures of an ``mdp``.

    Those are the supported ones. Where a state has none, its commonest measure stands in, so that
    episodes can pass through it; that one must never be named.
    """

    mdp: MDP
    available: np.ndarray
    usual: np.ndarray
    best: np.ndarray


def clients_in(client: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    """The number of distinct clients in each group, given each row's ``client`` and ``group``."""
    memberships = np.unique(client.astype(np.int64) * groups + group)
    return np.bincount(memberships % groups, minlength=groups)


def clients_by_measure(episodes: Episodes) -> np.ndarray:
    """How many clients received each measure in each state (S, A)."""
    n_states, n_measures, n_next = episodes.shape
    found = clients_in(episodes.client, episodes.step // n_next, n_states * n_measures)
    return found.reshape(n_states, n_measures)


def advise(episodes: Episodes, allowed: np.ndarray | bool = True) -> Advice:
    """Solve the MDP of the supported measures, among those ``allowed`` (S, A)."""
    mdp = episodes.mdp
    supported = (clients_by_measure(episodes) >= SMALLEST) & allowed
    commonest = greedy(mdp, mdp.uses) > 0
    available = np.where(supported.any(-1, keepdims=True), supported, commonest)
    # Half of the clients may lack a state altogether.
    available[~available.any(-1), 0] = True
    model = smoothed(mdp, available)
    return Advice(model, available, greedy(model, mdp.uses), optimal_policy(model))


def with_rest_pooled(episodes: Episodes, rest: np.ndarray) -> Episodes:
    """The episodes with the incidents marked ``rest`` under one last measure, at its mean cost."""
    state, measure, following = np.unravel_index(episodes.step, episodes.shape)
    rewards = episodes.rewards
    taking = np.array([rewards.measures[name] for name in episodes.measures])
    pooled = replace(
        episodes,
        measures=(*episodes.measures, REST),
        rewards=Rewards(rewards.states, {**rewards.measures, REST: taking[measure[rest]].mean()}),
    )
    measure = np.where(rest, len(episodes.measures), measure)
    return replace(pooled, step=np.ravel_multi_index((state, measure, following), pooled.shape))


def _prior(mdp: MDP) -> np.ndarray:
    """The imaginary incidents (S, 1, S + 1). A trace of the whole log lets every episode end."""
    whole_log = shares(mdp.counts.sum((0, 1)))
    return PRIOR * shares(mdp.counts.sum(1, keepdims=True) + whole_log)


def smoothed(mdp: MDP, available: np.ndarray) -> MDP:
    """The MDP of the ``available`` measures (S, A), with the imaginary incidents."""
    return replace(mdp, counts=(mdp.counts + _prior(mdp)) * available[..., None])


def plausible(episodes: Episodes, available: np.ndarray, draws: int, seed: int) -> Iterator[MDP]:
    """Stacks of MDPs like ``smoothed``, each under one draw of weights for the clients."""
    rng = np.random.default_rng(seed)
    mdp = episodes.mdp
    _, client = np.unique(episodes.client, return_inverse=True)
    steps = by_client(client, episodes.step, mdp.counts.size)
    starts = by_client(client[episodes.first], episodes.start, len(mdp.states))
    for done in range(0, draws, BLOCK):
        size = (min(BLOCK, draws - done), *episodes.shape)
        weights = rng.exponential(size=(size[0], episodes.n_clients))
        # A gamma weight can underflow to zero, and leave an episode no way to end.
        imaginary = rng.standard_gamma(_prior(mdp), size) + 1e-4
        counts = (weights @ steps).reshape(size) + imaginary
        yield replace(mdp, counts=counts * available[..., None], starts=weights @ starts)


def measure_draws(episodes: Episodes, advice: Advice, draws: int, seed: int) -> np.ndarray:
    """``q(s, a)`` in each draw (draws, S, A), when later incidents get the best measures."""
    stacks = plausible(episodes, advice.available, draws, seed)
    return np.concatenate([action_values(mdp, state_values(mdp, advice.best)) for mdp in stacks])
