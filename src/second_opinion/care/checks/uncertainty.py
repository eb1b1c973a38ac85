"""How far the data pins the MDP down, and how a policy fares on clients that it has not seen."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from second_opinion.care.data.simulator import Simulation
from second_opinion.care.episodes import Episodes
from second_opinion.care.learners import LEARNERS, Settings, learn
from second_opinion.care.mdp import MDP, shares
from second_opinion.care.privacy import small
from second_opinion.care.solver import (
    action_values,
    baselines,
    exact_return,
    optimal_policy,
    state_values,
)

RARE = "a rarely taken measure"
ESTIMATE = ["estimate", "low", "high"]


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The central 95% of the draws; none if more are undefined than would fit in one tail."""
    if np.isnan(draws).mean() > 0.025:
        return np.nan, np.nan
    return tuple(np.nanquantile(draws, [0.025, 0.975], method="weibull"))


def posterior(mdp: MDP, draws: int, seed: int = 0) -> MDP:
    """A stack of MDPs from the Dirichlet posterior, whose prior adds one incident to each available
    pair.

    It takes incidents to be independent. Those of one client are not, so its intervals are too
    narrow.
    """
    rng, prior = np.random.default_rng(seed), (mdp.uses > 0)[..., None] / mdp.counts.shape[-1]
    counts = rng.standard_gamma(mdp.counts + prior, (draws, *mdp.counts.shape))
    return replace(
        mdp, counts=counts, starts=rng.standard_gamma(mdp.starts, (draws, len(mdp.states)))
    )


def _resampled_sums(totals: sparse.sparray | np.ndarray, draws: int, seed: int) -> np.ndarray:
    """The column sums of ``totals`` (clients, k) in each resample of its rows."""
    rng, n = np.random.default_rng(seed), totals.shape[0]
    sums, columns = [], totals.T
    for done in range(
        0, draws, 50
    ):  # in blocks, so that memory does not grow with draws times clients
        picks = rng.integers(n, size=(min(50, draws - done), n))
        sums.append((columns @ np.array([np.bincount(row, minlength=n) for row in picks]).T).T)
    return np.concatenate(sums)


def resample_clients(episodes: Episodes, draws: int, seed: int = 0) -> MDP:
    """A stack of MDPs, each from clients drawn with replacement, with all their episodes."""
    mdp, client = episodes.mdp, pd.factorize(episodes.client)[0]
    rows = np.concatenate([client, client[episodes.first]])
    cells = np.concatenate([episodes.step, mdp.counts.size + episodes.start])
    shape = client.max() + 1, mdp.counts.size + len(mdp.states)
    sums = _resampled_sums(
        sparse.csr_array((np.ones(len(rows)), (rows, cells)), shape), draws, seed
    )
    counts, starts = np.split(sums, [mdp.counts.size], axis=1)
    return replace(mdp, counts=counts.reshape(draws, *episodes.shape), starts=starts)


def policy_values(
    mdp: MDP, draws: MDP, policies: Mapping[str, np.ndarray], versus: str = ""
) -> pd.DataFrame:
    """Each fixed policy's exact return with its 95% interval, or its paired difference from the
    policy ``versus``.
    """
    base = [exact_return(world, policies[versus]) if versus else 0 for world in (mdp, draws)]
    rows = [
        (
            name,
            float(exact_return(mdp, policy) - base[0]),
            *interval(exact_return(draws, policy) - base[1]),
        )
        for name, policy in policies.items()
        if name != versus
    ]
    return pd.DataFrame(rows, columns=["policy", *ESTIMATE])


def measure_values(
    mdp: MDP, draws: MDP, current: np.ndarray, private: bool = False
) -> pd.DataFrame:
    """For each state and measure, the ``chance`` that it is best, and its gain over the ``current``
    measure.

    The gain is that of taking the measure once, and acting optimally afterwards. A ``private``
    table leaves out the measures that were taken 1 to 10 times in a state, or for so few clients
    that some draws lack them: the chance would tell how few.
    """

    def gains(world: MDP, policy: np.ndarray) -> np.ndarray:
        q = action_values(world, state_values(world, policy))
        return q - np.where(current > 0, q, 0).sum(-1, keepdims=True)

    best, rare = optimal_policy(draws), small(mdp.uses) | (draws.uses == 0).any(0)
    estimate, drawn = gains(mdp, optimal_policy(mdp)), gains(draws, best)
    rows = [
        (
            mdp.states[s],
            mdp.measures[a],
            current[s, a] > 0,
            best[:, s, a].mean(),
            estimate[s, a],
            *interval(drawn[:, s, a]),
        )
        for s, a in np.argwhere((mdp.uses > 0) & ~(private & rare))
    ]
    return pd.DataFrame(rows, columns=["state", "measure", "current", "chance", *ESTIMATE])


def importance_sampling(
    episodes: Episodes, policy: np.ndarray, draws: int, seed: int = 0
) -> tuple[float, ...]:
    """A policy's return from the observed episodes alone, its 95% interval, and the effective
    number of episodes.

    With ``b`` the staff's mix, an episode with return ``G`` weighs ``w``, the product of
    ``policy(a | s) / b(a | s)`` over its steps. The estimate is ``sum(w G) / sum(w)``, and the
    effective number is ``sum(w) ** 2 / sum(w ** 2)``.
    """
    mdp, first = episodes.mdp, episodes.first
    pair, client = episodes.step // episodes.shape[2], pd.factorize(episodes.client[first])[0]
    weights = np.multiply.reduceat(policy.ravel()[pair] / shares(mdp.uses).ravel()[pair], first)
    returns = np.add.reduceat(mdp.step_rewards.ravel()[episodes.step], first)
    totals = np.column_stack([np.bincount(client, weights * returns), np.bincount(client, weights)])
    with np.errstate(invalid="ignore"):  # no episode may have followed the policy
        low, high = interval(np.divide(*_resampled_sums(totals, draws, seed).T))
        return np.divide(*totals.sum(0)), low, high, weights.sum() ** 2 / (weights**2).sum()


def held_out(
    episodes: Episodes,
    draws: int,
    seed: int = 0,
    simulation: Simulation | None = None,
    private: bool = False,
) -> pd.DataFrame:
    """Fit policies on half of the clients, and judge each on its own MDP, then twice on the other
    half.

    The learners use the paper's settings. A ``simulation`` adds the ``truth``. A ``private`` table
    withholds importance sampling that rests on 10 effective episodes or fewer.
    """
    halves = np.array_split(np.random.default_rng(seed).permutation(np.unique(episodes.client)), 2)
    mdp, test = episodes.of_clients(halves[0]).mdp, episodes.of_clients(halves[1])
    policies = {
        name: policy for name, policy in baselines(mdp).items() if name not in ("random", "current")
    }
    policies |= {
        learner: learn(mdp, learner, Settings(), seed=seed).policies[0] for learner in LEARNERS
    }
    resamples, rows = resample_clients(test, draws, seed), []
    for name, policy in policies.items():
        sampled = importance_sampling(test, policy, draws, seed)
        judgements = {
            "training MDP": [float(exact_return(mdp, policy))],
            "held-out MDP": [
                float(exact_return(test.mdp, policy)),
                *interval(exact_return(resamples, policy)),
            ],
            "importance sampling": [] if private and small(np.asarray(sampled[-1])) else sampled,
        }
        truth = simulation.true_return(mdp, policy) if simulation else np.nan
        rows += [
            (name, judge, truth, *numbers, *[np.nan] * (4 - len(numbers)))
            for judge, numbers in judgements.items()
        ]
    return pd.DataFrame(
        rows, columns=["policy", "judged by", "truth", *ESTIMATE, "effective episodes"]
    )


def briefing(measures: pd.DataFrame, sure: float = 0.95) -> pd.DataFrame:
    """From ``measure_values``: each state's likeliest best measure, and its nearest ``rival``.

    There is no rival if the measure beat another that is shown, with a chance of at least ``sure``.
    """
    rows = []
    for state, group in measures.groupby("state", sort=False):
        chances = group.set_index("measure")["chance"]
        chances[RARE] = 1 - chances.sum()  # what a private table leaves out
        best, rival = chances.nlargest(2).index
        clear = chances[best] >= sure and best != RARE and len(group) > 1
        current = best in group["measure"][group["current"]].tolist()
        rows.append((state, best, chances[best], current, "" if clear else rival))
    return pd.DataFrame(rows, columns=["state", "measure", "chance", "current", "rival"])
