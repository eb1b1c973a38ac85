"""What the chapter studies: the published counts, or a log simulated from them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from second_opinion.care.data.log import make_rewards
from second_opinion.care.data.simulator import Simulation, simulate_log
from second_opinion.care.episodes import Episodes, build_episodes
from second_opinion.care.mdp import MDP, paper_policy, published_mdp
from second_opinion.care.solver import baselines

COUNTS = "care-incidents"
SIMULATED = "simulated"
COHORTS = {COUNTS: "published", SIMULATED: "simulated"}

#: The arguments of ``make_rewards``: changes to the rewards of ``states`` and of ``measures``.
Changes = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Source:
    """A cohort's ``mdp``, the ``policies`` that need no learning, and its ``episodes`` if any."""

    cohort: str
    mdp: MDP
    policies: dict[str, np.ndarray]
    episodes: Episodes | None = None


def rewarded_simulation(rewards: Changes, seed: int) -> Simulation:
    """A simulated log of the paper's size, scored by these rewards."""
    simulation = simulate_log(seed=seed)
    log = replace(simulation.log, rewards=make_rewards(**rewards))
    truth = replace(simulation.truth, rewards=log.rewards)
    return replace(simulation, log=log, truth=truth)


def load_source(
    cohort: str,
    rewards: Changes,
    gap_days: float = 9,
    reduction: str = "most-frequent",
    seed: int = 0,
) -> Source:
    """One of the ``COHORTS``. The last three arguments concern only the simulated log.

    On the counts, ``current`` is the policy that the paper states; on a log, its most frequent.
    """
    if cohort == COUNTS:
        mdp = published_mdp(make_rewards(**rewards))
        return Source(cohort, mdp, baselines(mdp, paper_policy()))
    episodes = build_episodes(rewarded_simulation(rewards, seed).log, gap_days, reduction)
    return Source(cohort, episodes.mdp, baselines(episodes.mdp), episodes)
