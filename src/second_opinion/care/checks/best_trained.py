"""The paper's "best-trained agent", found many times over and under both readings of the words.

The best of 100 agents may be the one with the highest return while it trained, or the one whose
final policy does best. The second is judged by its exact return, which a long evaluation tends to.
"""

import numpy as np
import pandas as pd

from second_opinion.care.checks.uncertainty import gain, interval
from second_opinion.care.experiment import AGENTS, best_policy, commonest_variants
from second_opinion.care.learners import LEARNERS, Settings, learn
from second_opinion.care.mdp import MDP
from second_opinion.care.solver import choices, exact_return
from second_opinion.runtime.seeds import seed_for

READINGS = ("by-training", "by-evaluation")
#: For each learner and reading, the policy kept in each repeat: (repeats, S, A).
Picks = dict[tuple[str, str], np.ndarray]


def pick(mdp: MDP, settings: Settings, repeats: int, seed: int = 0) -> Picks:
    """Train 100 agents of each learner and keep the best, ``repeats`` times with other seeds."""
    picks = {}
    for learner in LEARNERS:
        by_training = []
        by_evaluation = []
        for repeat in range(repeats):
            agents = learn(mdp, learner, settings, AGENTS, seed_for(seed, "repeat", repeat))
            by_training.append(best_policy(mdp, agents, agents.scores))
            by_evaluation.append(best_policy(mdp, agents, exact_return(mdp, agents.policies)))
        picks[learner, "by-training"] = np.array(by_training)
        picks[learner, "by-evaluation"] = np.array(by_evaluation)
    return picks


def one_step_variants(mdp: MDP, policy: np.ndarray) -> int:
    """How many of a policy's four commonest variants are a single step."""
    return sum(len(steps) == 1 for _, steps in commonest_variants(mdp, policy, 4))


def describe(
    mdp: MDP, draws: MDP, policies: np.ndarray, current: np.ndarray
) -> tuple[pd.DataFrame, tuple[float, float]]:
    """A row for each repeat's policy, and the central 95% of the gain over repeats and draws.

    A row has the policy's gain over ``current`` with its own interval, the states in which the two
    differ, and its ``one_step_variants`` with observed and with equal starts.
    """
    distinct, which = np.unique(policies, axis=0, return_inverse=True)
    drawn = np.array([gain(draws, policy, current) for policy in distinct])
    rows = []
    for policy, gains in zip(distinct, drawn, strict=True):
        low, high = interval(gains)
        rows.append(
            {
                **choices(mdp, policy),
                "estimate": float(gain(mdp, policy, current)),
                "low": low,
                "high": high,
                "differences": (policy != current).any(-1).sum(),
                "one step, observed starts": one_step_variants(mdp, policy),
                "one step, equal starts": one_step_variants(mdp.with_equal_starts(), policy),
            }
        )
    table = pd.DataFrame(rows).iloc[which].assign(seed=np.arange(len(policies)))
    return table, interval(drawn[which])
