"""How a policy fares on clients that it has not seen."""

import numpy as np
import pandas as pd

from second_opinion.care.checks.uncertainty import interval, resample_clients, resampled_sums
from second_opinion.care.data.simulator import Simulation
from second_opinion.care.episodes import Episodes
from second_opinion.care.learners import LEARNERS, Settings, learn
from second_opinion.care.mdp import shares
from second_opinion.care.solver import baselines, exact_return


def importance_sampling(
    episodes: Episodes, policy: np.ndarray, draws: int, seed: int = 0
) -> dict[str, float]:
    """A policy's return from the observed episodes alone, with its 95% interval over clients.

    With ``b`` the staff's mix, an episode with return ``G`` weighs ``w``, the product of
    ``policy(a | s) / b(a | s)`` over its steps. The estimate is ``sum(w G) / sum(w)``, and the
    number of effective episodes is ``sum(w) ** 2 / sum(w ** 2)``.
    """
    mdp = episodes.mdp
    s, a, following = np.unravel_index(episodes.step, episodes.shape)
    ratios = policy[s, a] / shares(mdp.uses)[s, a]
    weights = np.multiply.reduceat(ratios, episodes.first)
    returns = np.add.reduceat(mdp.step_rewards[s, a, following], episodes.first)

    client, _ = pd.factorize(episodes.client[episodes.first])
    totals = np.column_stack([np.bincount(client, weights * returns), np.bincount(client, weights)])
    resampled = resampled_sums(totals, draws, seed)
    with np.errstate(invalid="ignore"):  # no episode may have followed the policy
        estimate = (weights * returns).sum() / weights.sum()
        low, high = interval(resampled[:, 0] / resampled[:, 1])
        effective = weights.sum() ** 2 / (weights**2).sum()
    return {"estimate": estimate, "low": low, "high": high, "effective episodes": effective}


def held_out(episodes: Episodes, simulation: Simulation, draws: int, seed: int = 0) -> pd.DataFrame:
    """Fit policies on half of the clients; judge each on that half, and twice on the other.

    The learners use the paper's settings. The ``simulation`` gives each policy's ``truth``.
    """
    clients = np.random.default_rng(seed).permutation(np.unique(episodes.client))
    training_clients, test_clients = np.array_split(clients, 2)
    mdp = episodes.of_clients(training_clients).mdp
    test = episodes.of_clients(test_clients)

    fixed = baselines(mdp)
    policies = {name: fixed[name] for name in ("staff-mix", "most-frequent", "optimal")}
    for learner in LEARNERS:
        policies[learner] = learn(mdp, learner, Settings(), seed=seed).policies[0]

    resamples = resample_clients(test, draws, seed)
    rows = []
    for name, policy in policies.items():
        on_test = float(exact_return(test.mdp, policy))
        low, high = interval(exact_return(resamples, policy))
        judgements = {
            "training MDP": {"estimate": float(exact_return(mdp, policy))},
            "held-out MDP": {"estimate": on_test, "low": low, "high": high},
            "importance sampling": importance_sampling(test, policy, draws, seed),
        }
        truth = simulation.true_return(mdp, policy)
        for judge, numbers in judgements.items():
            rows.append({"policy": name, "judged by": judge, "truth": truth, **numbers})
    return pd.DataFrame(rows)
