"""The Markov decision process: kinds of aggression are states, and the staff's measures are
actions.

With ``n(s, a, s')`` the number of times that measure ``a`` in state ``s`` led to ``s'``, the
paper's equation 1 is ``P(s, a, s') = n(s, a, s') / n(s, a)``. A step earns ``r(a) + r(s')`` (its
Table 3). An episode ends in the state ``Tau``. A state and measure never seen together is
unavailable.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from second_opinion.audit.papers import published

TAU = "Tau"
TALK = "talk to the client"
NO_MEASURE = "no measure taken"
PREVENTIVE = "preventive measures"


def shares(weights: np.ndarray) -> np.ndarray:
    """Scale the last axis to sum to one. A row of zeros stays zero."""
    total = weights.sum(-1, keepdims=True)
    return weights / np.where(total > 0, total, 1)


@dataclass(frozen=True)
class Rewards:
    """The reward for arriving in each state, ``Tau`` included, and for taking each measure."""

    states: Mapping[str, float]
    measures: Mapping[str, float]


@dataclass(frozen=True)
class MDP:
    """Transition ``counts`` (..., S, A, S + 1), with ``Tau`` last, and episode ``starts`` (..., S).

    Leading axes hold a stack of MDPs, such as resamples, which the solver treats in one call.
    """

    states: tuple[str, ...]
    measures: tuple[str, ...]
    counts: np.ndarray
    starts: np.ndarray
    rewards: Rewards

    @cached_property
    def transitions(self) -> np.ndarray:
        """``P(s, a, s')``; zero where the measure is unavailable."""
        return shares(self.counts)

    @cached_property
    def uses(self) -> np.ndarray:
        """``n(s, a)``, the number of times that each measure was taken in each state."""
        return self.counts.sum(-1)

    @cached_property
    def step_rewards(self) -> np.ndarray:
        """``r(a) + r(s')``, of shape (S, A, S + 1)."""
        taking = [self.rewards.measures[measure] for measure in self.measures]
        arriving = [self.rewards.states[state] for state in (*self.states, TAU)]
        return np.tile(np.add.outer(taking, arriving).astype(float), (len(self.states), 1, 1))

    def rescaled(self, measures: float = 1, aggression: float = 1) -> "MDP":
        """This MDP with the measures' costs and the penalties for aggression multiplied."""
        penalties = {s: reward * aggression for s, reward in self.rewards.states.items()}
        penalties[TAU] = self.rewards.states[TAU]
        costs = {a: reward * measures for a, reward in self.rewards.measures.items()}
        return replace(self, rewards=Rewards(penalties, costs))

    def with_equal_starts(self) -> "MDP":
        """This MDP with episodes that start equally often in every state."""
        return replace(self, starts=np.sign(self.starts))


def paper_rewards() -> Rewards:
    """The paper's Table 3."""
    rewards = published("care_rewards", index_col=["kind", "label"])["reward"].astype(float)
    return Rewards(rewards["state"].to_dict(), rewards["measure"].to_dict())


def published_mdp(rewards: Rewards | None = None) -> MDP:
    """The MDP of the counts that Koorn et al. published, without preventive measures.

    An incident that follows no other starts an episode, so a state's starts are its outflow minus
    its inflow.
    """
    table = published("care_transitions").query("measure != @PREVENTIVE")
    states = tuple(table["state"].unique())
    measures = tuple(table["measure"].unique())
    counts = np.ascontiguousarray(table[[*states, TAU]]).reshape(len(states), len(measures), -1)
    outflow = counts.sum(axis=(1, 2))
    inflow = counts.sum(axis=(0, 1))[:-1]
    return MDP(states, measures, counts, outflow - inflow, rewards or paper_rewards())


def paper_policy() -> dict[str, str]:
    """The measure that the paper gives as current practice in each state."""
    policies = published("care_current_policy", index_col="episodes")
    return policies.drop(columns="source").loc["all"].to_dict()
