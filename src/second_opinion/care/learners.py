"""Q-learning and SARSA, and the paper's search for their settings (its Section 3.4).

After a step from ``s`` by ``a`` to ``s'``, both move ``Q(s, a)`` a share ``alpha`` of the way to
``r + gamma Q(s', a')``. For Q-learning ``a'`` is the best measure in ``s'``; for SARSA it is the
one taken next. Both start from ``Q = 0``, and take a random available measure with chance
``epsilon``.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.care.fast.kernels import cumulative, train
from second_opinion.care.mdp import MDP, shares
from second_opinion.care.solver import greedy
from second_opinion.errors import InputError
from second_opinion.runtime.seeds import seed_for

LEARNERS = ("q-learning", "sarsa")
SEARCH: dict[str, tuple[Any, ...]] = {
    "gamma": (0.2, 0.4, 0.6, 0.8, 1.0),
    "epsilon": (0.1, 0.2, 0.3, 0.4, 0.5),
    "alpha": (0.1, 0.2, 0.3, 0.4, 0.5),
}


@dataclass(frozen=True)
class Settings:
    """A learner's settings; by default, those that the paper chose.

    A finite ``halving``, ``h``, makes the rates decay: to ``alpha / (1 + n / h)`` for a measure
    taken ``n`` times, and to ``epsilon / (1 + t / (25 h)) ** (1 / 3)`` in episode ``t``. Both
    learners then converge to the optimum. Twice an episode's mean length is a good ``h``: with
    less, the starting values fade too slowly.
    """

    alpha: float = 0.2
    gamma: float = 0.2
    epsilon: float = 0.1
    episodes: int = 2000
    halving: float = np.inf


@dataclass(frozen=True)
class Agents:
    """Values ``q`` and greedy ``policies`` (agents, S, A), and the mean return during training:
    ``scores`` for each agent, and the ``curve`` for each episode."""

    q: np.ndarray
    policies: np.ndarray
    scores: np.ndarray
    curve: np.ndarray


def learn(mdp: MDP, learner: str, settings: Settings, agents: int = 1, seed: int = 0) -> Agents:
    """Train independent agents on episodes drawn from ``mdp``."""
    alpha, gamma, epsilon = rates = (
        float(settings.alpha),
        float(settings.gamma),
        float(settings.epsilon),
    )
    if (
        learner not in LEARNERS
        or not all(0 <= x <= 1 for x in rates)
        or min(settings.episodes, agents) < 1
    ):
        raise InputError(
            f"Cannot train {agents} {learner} agents with {settings}. Name one of {LEARNERS}, "
            "keep alpha, gamma and epsilon between 0 and 1, and ask for at least one agent and "
            "episode."
        )
    halving = float(settings.halving)
    epsilons = epsilon / np.cbrt(1 + np.arange(settings.episodes) / (25 * halving))
    world = (
        cumulative(shares(mdp.starts)),
        cumulative(mdp.transitions),
        mdp.step_rewards,
        mdp.uses > 0,
    )
    rng = np.random.default_rng(seed_for(seed, learner))
    q, scores, curve = train(
        *world, learner == "sarsa", alpha, halving, gamma, epsilons, agents, rng
    )
    return Agents(q, greedy(mdp, q), scores / settings.episodes, curve / agents)


def tune(
    mdp: MDP, learner: str, runs: int, episodes: int, seed: int = 0
) -> tuple[Settings, pd.DataFrame]:
    """Choose gamma, then epsilon, then alpha, each by the mean return during ``runs`` trainings.

    Returns the choice, and every candidate's score with its 95% interval.
    """
    settings, scores, rows = Settings(alpha=0.1, epsilon=0.1, episodes=episodes), {}, []
    for name, values in SEARCH.items():
        candidates = [replace(settings, **{name: value}) for value in values]
        for value, candidate in zip(values, candidates, strict=True):
            if candidate not in scores:
                scores[candidate] = learn(mdp, learner, candidate, runs, seed).scores
            mean, error = scores[candidate].mean(), 1.96 * scores[candidate].std() / runs**0.5
            rows.append((learner, name, value, mean, mean - error, mean + error))
        settings = max(candidates, key=lambda candidate: scores[candidate].mean())
    return settings, pd.DataFrame(
        rows, columns=["policy", "setting", "value", "estimate", "low", "high"]
    )
