"""How far the data pins the MDP down: other MDPs that it could have given, and intervals."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from second_opinion.care.episodes import Episodes
from second_opinion.care.mdp import MDP
from second_opinion.care.solver import action_values, exact_return, optimal_policy, state_values

ESTIMATE = ["estimate", "low", "high"]
BLOCK = 50  # resamples made at once, so that memory does not grow with draws times clients


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The central 95% of the draws; none if more are undefined than would fit in one tail."""
    if np.isnan(draws).mean() > 0.025:
        return np.nan, np.nan
    low, high = np.nanquantile(draws, [0.025, 0.975], method="weibull")
    return low, high


def posterior(mdp: MDP, draws: int, seed: int = 0) -> MDP:
    """A stack of MDPs from the Dirichlet posterior. The prior adds one incident to each used pair.

    It takes incidents to be independent. Those of one client are not, so its intervals are too
    narrow.
    """
    rng = np.random.default_rng(seed)
    prior = (mdp.uses > 0)[..., None] / mdp.counts.shape[-1]
    # Gamma variates, scaled to sum to one, are a Dirichlet draw; the MDP does the scaling.
    counts = rng.standard_gamma(mdp.counts + prior, (draws, *mdp.counts.shape))
    starts = rng.standard_gamma(mdp.starts, (draws, len(mdp.states)))
    return replace(mdp, counts=counts, starts=starts)


def resampled_sums(totals: sparse.sparray | np.ndarray, draws: int, seed: int) -> np.ndarray:
    """The column sums of ``totals`` (clients, k) in each resample of its rows."""
    rng = np.random.default_rng(seed)
    clients = totals.shape[0]
    sums = []
    for done in range(0, draws, BLOCK):
        picks = rng.integers(clients, size=(min(BLOCK, draws - done), clients))
        times_picked = np.array([np.bincount(row, minlength=clients) for row in picks])
        sums.append(times_picked @ totals)
    return np.concatenate(sums)


def by_client(client: np.ndarray, item: np.ndarray, items: int) -> sparse.csr_array:
    """How often each client has each item."""
    ones = np.ones(len(client))
    return sparse.csr_array((ones, (client, item)), shape=(client.max() + 1, items))


def resample_clients(episodes: Episodes, draws: int, seed: int = 0) -> MDP:
    """A stack of MDPs, each from clients drawn with replacement, with all their episodes."""
    mdp = episodes.mdp
    client, _ = pd.factorize(episodes.client)
    steps = by_client(client, episodes.step, mdp.counts.size)
    openings = by_client(client[episodes.first], episodes.start, len(mdp.states))
    sums = resampled_sums(sparse.hstack([steps, openings]), draws, seed)
    counts, starts = np.split(sums, [mdp.counts.size], axis=1)
    return replace(mdp, counts=counts.reshape(draws, *episodes.shape), starts=starts)


def gain(mdp: MDP, policy: np.ndarray, rival: np.ndarray) -> np.ndarray:
    """One policy's exact return minus another's, on each MDP of a stack."""
    return exact_return(mdp, policy) - exact_return(mdp, rival)


def policy_values(mdp: MDP, draws: MDP, policies: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Each policy's exact return, with its 95% interval over the ``draws``."""
    rows = []
    for name, policy in policies.items():
        low, high = interval(exact_return(draws, policy))
        rows.append((name, float(exact_return(mdp, policy)), low, high))
    return pd.DataFrame(rows, columns=["policy", *ESTIMATE])


def policy_gains(
    mdp: MDP, draws: MDP, policies: Mapping[str, np.ndarray], rival: np.ndarray
) -> pd.DataFrame:
    """Each policy's gain over the ``rival``, with a 95% interval paired by draw."""
    rows = []
    for name, policy in policies.items():
        low, high = interval(gain(draws, policy, rival))
        rows.append((name, float(gain(mdp, policy, rival)), low, high))
    return pd.DataFrame(rows, columns=["policy", *ESTIMATE])


def measure_values(mdp: MDP, draws: MDP, current: np.ndarray) -> pd.DataFrame:
    """For each state and measure, the ``chance`` that it is best, and its gain over ``current``.

    The gain is that of taking the measure once, and acting optimally afterwards.
    """

    def gains(world: MDP, optimal: np.ndarray) -> np.ndarray:
        q = action_values(world, state_values(world, optimal))
        usual = np.where(current > 0, q, 0).sum(-1, keepdims=True)
        return q - usual

    best = optimal_policy(draws)
    drawn = gains(draws, best)
    estimate = gains(mdp, optimal_policy(mdp))
    rows = []
    for s, a in np.argwhere(mdp.uses > 0):
        low, high = interval(drawn[:, s, a])
        rows.append(
            {
                "state": mdp.states[s],
                "measure": mdp.measures[a],
                "uses": mdp.uses[s, a],
                "current": current[s, a] > 0,
                "chance": best[:, s, a].mean(),
                "estimate": estimate[s, a],
                "low": low,
                "high": high,
            }
        )
    return pd.DataFrame(rows)
