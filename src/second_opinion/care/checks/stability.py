"""How much of the advice comes from the seed, the rewards and the preprocessing, and not from the
data.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from second_opinion.care.episodes import REDUCTIONS, Log, build_episodes
from second_opinion.care.learners import LEARNERS, Settings, learn
from second_opinion.care.mdp import MDP
from second_opinion.care.solver import choices, exact_return, optimal_policy
from second_opinion.errors import InputError

GAPS = (3, 6, 9, 14, 28)


def seed_policies(mdp: MDP, settings: Settings, seeds: int, seed: int = 0) -> pd.DataFrame:
    """The policies that each learner ends with, commonest first: the ``share`` of seeds, and the
    ``regret``.

    Regret is the optimal return minus the policy's; it is NaN for a policy whose episodes never
    end.
    """
    best, rows = exact_return(mdp, optimal_policy(mdp)), []
    for learner in LEARNERS:
        policies, counts = np.unique(
            learn(mdp, learner, settings, seeds, seed).policies, axis=0, return_counts=True
        )
        regrets = (best - exact_return(mdp, policies)).round(9)
        for i in np.argsort(-counts, kind="stable"):
            rows.append(
                {
                    "policy": learner,
                    **choices(mdp, policies[i]),
                    "share": counts[i] / seeds,
                    "regret": regrets[i],
                }
            )
    return pd.DataFrame(rows)


def regret_table(found: pd.DataFrame, seeds: int) -> pd.DataFrame:
    """From ``seed_policies``: the mean regret with its 95% interval, and the shares of optimal and
    endless policies.
    """
    rows = []
    for learner, group in found.groupby("policy"):
        regrets = group["regret"].repeat((group["share"] * seeds).round())
        mean, error = regrets.mean(), 1.96 * regrets.sem()
        rows.append(
            (
                learner,
                mean,
                mean - error,
                mean + error,
                (regrets <= 0).mean(),
                regrets.isna().mean(),
                len(group),
            )
        )
    return pd.DataFrame(
        rows, columns=["policy", "estimate", "low", "high", "optimal", "endless", "policies"]
    )


def agreement(found: pd.DataFrame, measures: Mapping[str, str]) -> float:
    """From ``seed_policies``: the mean share of states in which a learner takes these measures."""
    same = found[list(measures)] == pd.Series(measures)
    return float(np.average(same.mean(axis=1), weights=found["share"]))


def regret_curves(
    mdp: MDP, settings: Settings, budgets: Sequence[int], seeds: int, seed: int = 0
) -> pd.DataFrame:
    """Mean regret by length of training: with ``settings``, and with decaying rates and no
    discount.
    """
    halving = 2 * mdp.counts.sum() / mdp.starts.sum()
    decaying = Settings(alpha=1, gamma=1, epsilon=1, halving=halving)
    arms = {"fixed rates": settings, "decaying rates": decaying}
    return pd.concat(
        regret_table(seed_policies(mdp, replace(arm, episodes=n), seeds, seed), seeds).assign(
            rates=name, episodes=n
        )
        for name, arm in arms.items()
        for n in budgets
    )


def advice(mdp: MDP) -> dict[str, str | float]:
    """The optimal measure in each state, and the optimal return."""
    policy = optimal_policy(mdp)
    return {**choices(mdp, policy), "return": float(exact_return(mdp, policy))}


def advice_by_rewards(mdp: MDP, costs: Sequence[float], penalties: Sequence[float]) -> pd.DataFrame:
    """The advice when the measures' costs, and the penalties for aggression, are multiplied by
    these factors.
    """
    index = pd.MultiIndex.from_product([costs, penalties], names=["costs", "penalties"])
    return pd.DataFrame([advice(mdp.rescaled(*factors)) for factors in index], index)


def advice_by_preprocessing(
    log: Log, gap_days: float, reduction: str, min_length: int
) -> pd.DataFrame:
    """The advice with one rule of the preprocessing changed at a time. A rule that empties the log
    has no row.
    """
    rules = {
        "unchanged": (gap_days, reduction, 1),
        **{f"gap of {gap} days": (gap, reduction, 1) for gap in GAPS if gap != gap_days},
        **{f"{other} measure": (gap_days, other, 1) for other in REDUCTIONS if other != reduction},
        "long episodes only": (gap_days, reduction, min_length),
    }
    rows = []
    for name, rule in rules.items():
        with suppress(InputError):
            rows.append({"rule": name, **advice(build_episodes(log, *rule).mdp)})
    return pd.DataFrame(rows)
