"""The two loops that cannot be vectorised, compiled by numba: learning, and playing episodes.

Distributions arrive as cumulative sums along their last axis. The tests hold the learner equal to
the chapter's listings.
"""

import numpy as np
from numba import njit

MAX_STEPS = 10_000  # a learner that never explores can circle for ever; its episode is cut off here


def cumulative(chances: np.ndarray) -> np.ndarray:
    """Cumulative sums that reach exactly one, so that rounding draws no impossible outcome."""
    sums = chances.cumsum(-1)
    return np.where(sums >= sums[..., -1:], 1.0, sums)


@njit(inline="always")
def _draw(sums: np.ndarray, chance: float) -> int:
    # A binary search that adds its comparisons: branches on random numbers cannot be predicted.
    low = 0
    size = len(sums)
    while size > 1:
        half = size // 2
        low += half * (sums[low + half - 1] <= chance)
        size -= half
    return low


@njit(cache=True, error_model="numpy")
def train(
    starts: np.ndarray,
    transitions: np.ndarray,
    rewards: np.ndarray,
    available: np.ndarray,
    sarsa: bool,
    alpha: float,
    halving: float,
    gamma: float,
    epsilons: np.ndarray,
    agents: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Train ``agents`` one after another, for one episode at each of ``epsilons``.

    Returns their values (agents, S, A), and the training returns summed by agent and by episode.
    """
    tau, n_measures = available.shape
    n_options = available.sum(1)
    options = np.zeros((tau, n_measures), np.int64)  # each state's available measures come first
    for s in range(tau):
        options[s, : n_options[s]] = np.flatnonzero(available[s])
    tables = np.zeros((agents, tau, n_measures))
    by_agent = np.zeros(agents)
    by_episode = np.zeros(len(epsilons))

    for agent in range(agents):
        q = tables[agent]
        visits = np.zeros((tau, n_measures))
        best = options[:, 0].copy()  # each state's greedy measure, kept up to date
        for episode, epsilon in enumerate(epsilons):
            total = 0.0
            s = _draw(starts, rng.random())
            u = rng.random()  # below epsilon it is uniform again, so it also picks the measure
            a = options[s, int(u / epsilon * n_options[s])] if u < epsilon else best[s]
            for _ in range(MAX_STEPS):
                t = _draw(transitions[s, a], rng.random())
                b = 0  # the next measure
                target = rewards[s, a, t]
                total += target
                if t != tau:
                    u = rng.random()
                    b = options[t, int(u / epsilon * n_options[t])] if u < epsilon else best[t]
                    target += gamma * q[t, b if sarsa else best[t]]
                q[s, a] += alpha / (1 + visits[s, a] / halving) * (target - q[s, a])
                visits[s, a] += 1
                top = 0
                highest = -np.inf
                for i in range(n_options[s]):
                    if q[s, options[s, i]] > highest:
                        top = options[s, i]
                        highest = q[s, top]
                best[s] = top
                if t == tau:
                    break
                # SARSA takes the measure that it learned from; Q-learning chooses afresh.
                a = b if sarsa or u < epsilon else best[t]
                s = t
            by_agent[agent] += total
            by_episode[episode] += total
    return tables, by_agent, by_episode


@njit(cache=True)
def walk(
    starts: np.ndarray, outcomes: np.ndarray, episodes: int, rng: np.random.Generator
) -> np.ndarray:
    """The steps of whole episodes, each as a flat index into (S, A, S + 1).

    ``outcomes`` (S, A * (S + 1)) is the joint distribution of measure and next state.
    """
    tau, width = outcomes.shape
    following = np.arange(width) % (tau + 1)
    steps = []
    for _ in range(episodes):
        s = _draw(starts, rng.random())
        while s != tau:
            outcome = _draw(outcomes[s], rng.random())
            steps.append(s * width + outcome)
            s = following[outcome]
    return np.array(steps)
