"""How much of the result comes from the seed, the rewards or the rules, and not from the data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from second_opinion.care.episodes import REDUCTIONS, Log, build_episodes
from second_opinion.care.experiment import anova
from second_opinion.care.learners import LEARNERS, Settings, learn
from second_opinion.care.mdp import MDP
from second_opinion.care.solver import choices, exact_return, optimal_policy
from second_opinion.errors import InputError

GAPS = (3, 6, 9, 14, 28)


def seed_policies(
    mdp: MDP, learner: str, settings: Settings, seeds: int, seed: int = 0
) -> pd.DataFrame:
    """The policies that a learner ends with, commonest first, with their ``seeds`` and ``regret``.

    Regret is the optimal return minus the policy's; it is NaN if the policy's episodes never end.
    """
    agents = learn(mdp, learner, settings, seeds, seed)
    policies, counts = np.unique(agents.policies, axis=0, return_counts=True)
    regrets = exact_return(mdp, optimal_policy(mdp)) - exact_return(mdp, policies)
    table = pd.DataFrame([{"policy": learner, **choices(mdp, policy)} for policy in policies])
    table = table.assign(seeds=counts, regret=regrets.round(9))
    return table.sort_values("seeds", ascending=False, kind="stable")


def regret_table(found: pd.DataFrame) -> pd.DataFrame:
    """From ``seed_policies``: each learner's mean regret, with its 95% interval.

    Also the shares of seeds whose policy is ``optimal``, ``endless`` or the ``commonest``.
    """
    rows = []
    for learner, policies in found.groupby("policy"):
        regrets = policies["regret"].repeat(policies["seeds"])
        error = 1.96 * regrets.sem()
        rows.append(
            {
                "policy": learner,
                "estimate": regrets.mean(),
                "low": regrets.mean() - error,
                "high": regrets.mean() + error,
                "optimal": (regrets <= 0).mean(),
                "endless": regrets.isna().mean(),
                "commonest": policies["seeds"].max() / len(regrets),
                "policies": len(policies),
            }
        )
    return pd.DataFrame(rows)


def regret_curves(
    mdp: MDP, settings: Settings, budgets: Sequence[int], seeds: int, seed: int = 0
) -> pd.DataFrame:
    """Mean regret by length of training: with ``settings``, and undiscounted at decaying rates."""
    mean_length = mdp.counts.sum() / mdp.starts.sum()
    decaying = Settings(alpha=1, gamma=1, epsilon=1, halving=2 * mean_length)
    arms = {"fixed rates": settings, "decaying rates": decaying}
    tables = []
    for rates, episodes, learner in product(arms, budgets, LEARNERS):
        found = seed_policies(mdp, learner, replace(arms[rates], episodes=episodes), seeds, seed)
        tables.append(regret_table(found).assign(rates=rates, episodes=episodes, seeds=seeds))
    return pd.concat(tables)


def anova_by_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The ANOVA's p-value had the simulation stopped sooner."""
    sizes = np.unique(np.geomspace(2, len(runs), 60).round().astype(int))
    return pd.DataFrame({"runs": sizes, "p": [anova(runs.head(size)) for size in sizes]})


def advice(mdp: MDP) -> dict[str, str | float]:
    """The optimal measure in each state, and the optimal return."""
    policy = optimal_policy(mdp)
    return {**choices(mdp, policy), "return": float(exact_return(mdp, policy))}


def advice_by_rewards(mdp: MDP, costs: Sequence[float], penalties: Sequence[float]) -> pd.DataFrame:
    """The advice when the measures' costs and the penalties for aggression are multiplied.

    Factors under which it pays to prolong an episode have no row.
    """
    rows = []
    for cost, penalty in product(costs, penalties):
        with suppress(InputError):
            best = advice(mdp.rescaled(cost, penalty))
            rows.append({"costs": cost, "penalties": penalty, **best})
    return pd.DataFrame(rows)


def advice_by_preprocessing(
    log: Log, gap_days: float, reduction: str, min_length: int
) -> pd.DataFrame:
    """The advice with one rule changed at a time. A rule that empties the log has no row."""
    rules = {"unchanged": (gap_days, reduction, 1)}
    for gap in GAPS:
        if gap != gap_days:
            rules[f"gap of {gap} days"] = (gap, reduction, 1)
    for other in REDUCTIONS:
        if other != reduction:
            rules[f"{other} measure"] = (gap_days, other, 1)
    rules["long episodes only"] = (gap_days, reduction, min_length)
    rows = []
    for name, rule in rules.items():
        with suppress(InputError):
            rows.append({"rule": name, **advice(build_episodes(log, *rule).mdp)})
    return pd.DataFrame(rows)
