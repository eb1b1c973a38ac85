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

    def __post_init__(self) -> None:
        for name in SEARCH:
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} is {getattr(self, name)}. Give one between 0 and 1.")
        if self.episodes < 1:
            raise InputError(f"episodes is {self.episodes}. Give 1 or more.")


@dataclass(frozen=True)
class Agents:
    """Trained agents' values ``q`` and greedy ``policies``, both (agents, S, A).

    The mean return during training is in ``scores`` for each agent, and ``curve`` for each episode.
    """

    q: np.ndarray
    policies: np.ndarray
    scores: np.ndarray
    curve: np.ndarray


def learn(mdp: MDP, learner: str, settings: Settings, agents: int = 1, seed: int = 0) -> Agents:
    """Train independent agents on episodes drawn from ``mdp``."""
    if learner not in LEARNERS or agents < 1:
        raise InputError(f"Cannot train {agents} {learner} agents. Ask for some of {LEARNERS}.")
    episode = np.arange(settings.episodes)
    q, returns_by_agent, returns_by_episode = train(
        starts=cumulative(shares(mdp.starts)),
        transitions=cumulative(mdp.transitions),
        rewards=mdp.step_rewards,
        available=mdp.uses > 0,
        sarsa=learner == "sarsa",
        alpha=float(settings.alpha),
        halving=float(settings.halving),
        gamma=float(settings.gamma),
        epsilons=settings.epsilon / np.cbrt(1 + episode / (25 * settings.halving)),
        agents=agents,
        rng=np.random.default_rng(seed_for(seed, learner)),
    )
    scores = returns_by_agent / settings.episodes
    return Agents(q, greedy(mdp, q), scores, returns_by_episode / agents)


def tune(
    mdp: MDP, learner: str, runs: int, episodes: int, seed: int = 0
) -> tuple[Settings, pd.DataFrame]:
    """Choose gamma, then epsilon, then alpha, each by the mean return during ``runs`` trainings.

    Returns the choice, and every candidate's score with its 95% interval.
    """
    settings = Settings(alpha=0.1, epsilon=0.1, episodes=episodes)
    scores: dict[Settings, np.ndarray] = {}
    rows = []
    for name, values in SEARCH.items():
        candidates = [replace(settings, **{name: value}) for value in values]
        for value, candidate in zip(values, candidates, strict=True):
            if candidate not in scores:
                scores[candidate] = learn(mdp, learner, candidate, runs, seed).scores
            mean = scores[candidate].mean()
            error = 1.96 * scores[candidate].std() / np.sqrt(runs)
            rows.append((learner, name, value, mean, mean - error, mean + error))
        settings = max(candidates, key=lambda candidate: scores[candidate].mean())
    columns = ["policy", "setting", "value", "estimate", "low", "high"]
    return settings, pd.DataFrame(rows, columns=columns)
