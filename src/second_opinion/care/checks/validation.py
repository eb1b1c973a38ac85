"""Try the methods where the truth is known: on simulated logs, with the paper's rewards."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from second_opinion.care.checks.held_out import held_out
from second_opinion.care.checks.uncertainty import interval, posterior, resample_clients
from second_opinion.care.data.simulator import simulate_log
from second_opinion.care.episodes import build_episodes
from second_opinion.care.mdp import MDP, paper_policy
from second_opinion.care.solver import choices, exact_return, fixed_policy, optimal_policy
from second_opinion.runtime.jobs import run_jobs
from second_opinion.runtime.seeds import seed_for

DRAWS = 200  # behind each interval on each log
LOGS_IN_A_JOB = 100
# Each scenario's arguments to simulate_log, and to build_episodes.
SCENARIOS: dict[str, tuple[dict, dict]] = {
    "assumptions hold": ({}, {}),
    "weak confounding": ({"confounding": 0.25}, {}),
    "moderate confounding": ({"confounding": 0.5}, {}),
    "strong confounding": ({"confounding": 1}, {}),
    "talking also listed": ({"also_talk": 0.5}, {}),
    "measures missing at random": ({"missing": 0.04}, {}),
    "long episodes only": ({}, {"min_length": 3}),
}


def _intervals(seeds: list[int]) -> pd.DataFrame:
    current = paper_policy()
    rows = []
    for seed in seeds:
        simulation = simulate_log(seed=seed)
        episodes = build_episodes(simulation.log)
        policy = fixed_policy(episodes.mdp, current)
        truth = simulation.true_return(episodes.mdp, policy)
        methods = {
            "resampling clients": resample_clients(episodes, DRAWS, seed + 1),
            "dirichlet posterior": posterior(episodes.mdp, DRAWS, seed + 1),
        }
        for method, draws in methods.items():
            rows.append((method, truth, *interval(exact_return(draws, policy))))
    return pd.DataFrame(rows, columns=["method", "truth", "low", "high"])


def _judgements(seeds: list[int]) -> pd.DataFrame:
    tables = []
    for seed in seeds:
        simulation = simulate_log(seed=seed)
        tables.append(held_out(build_episodes(simulation.log), simulation, DRAWS, seed + 1))
    return pd.concat(tables)


def _over_logs(job: Callable[..., pd.DataFrame], logs: int, seed: int) -> pd.DataFrame:
    """The rows of ``job`` on many logs, each with whether its interval ``covered`` the truth."""
    seeds = [seed_for(seed, "log", number) for number in range(logs)]
    jobs = [{"seeds": seeds[at : at + LOGS_IN_A_JOB]} for at in range(0, logs, LOGS_IN_A_JOB)]
    table = pd.concat(run_jobs(job, jobs, label="simulated logs"), ignore_index=True)
    covered = table["truth"].between(table["low"], table["high"])
    return table.assign(covered=covered.astype(float))


def _mean(values: pd.api.typing.SeriesGroupBy) -> pd.DataFrame:
    mean = values.mean()
    error = 1.96 * values.sem()
    return pd.DataFrame({"estimate": mean, "low": mean - error, "high": mean + error})


def coverage(logs: int, seed: int = 0) -> pd.DataFrame:
    """How often each method's 95% interval holds the current policy's true return; its width."""
    table = _over_logs(_intervals, logs, seed)
    table["width"] = table["high"] - table["low"]
    methods = table.groupby("method", sort=False)
    covered = _mean(methods["covered"]).clip(0, 1)
    return covered.assign(width=methods["width"].mean(), n=logs).reset_index()


def held_out_errors(logs: int, seed: int = 0) -> pd.DataFrame:
    """For each policy and way of judging it: estimate minus truth, and the intervals' coverage."""
    table = _over_logs(_judgements, logs, seed)
    table["error"] = table["estimate"] - table["truth"]
    table["covered"] = table["covered"].mask(table["low"].isna())
    groups = table.groupby(["policy", "judged by"], sort=False)
    errors = _mean(groups["error"])
    errors["spread"] = groups["error"].std()
    errors["coverage"] = groups["covered"].mean()
    return errors.assign(logs=logs).reset_index()


def _truly_best(truth: MDP) -> tuple[np.ndarray, float]:
    """The one policy that is best over all kinds of client, and its return, by trying them all."""
    one_measure = np.eye(len(truth.measures))
    policies = np.array(list(product(one_measure, repeat=len(truth.states))))
    each_kind = replace(truth, counts=truth.counts[:, None])
    returns = exact_return(each_kind, policies).mean(0)
    return policies[returns.argmax()], returns.max()


def stress_tests(clients: int, seed: int = 0) -> pd.DataFrame:
    """Break one assumption at a time: what the advice ``promises`` and ``delivers``.

    ``best`` is the highest true return of any policy with one measure for each state.
    """
    rows = []
    for name, (world, rules) in SCENARIOS.items():
        simulation = simulate_log(clients, seed, **world)
        mdp = build_episodes(simulation.log, **rules).mdp
        policy = optimal_policy(mdp)
        best_policy, best = _truly_best(simulation.truth)
        ideal = choices(simulation.truth, best_policy)
        wrong = [s for s, measure in choices(mdp, policy).items() if measure != ideal[s]]
        rows.append(
            {
                "scenario": name,
                "promises": float(exact_return(mdp, policy)),
                "delivers": simulation.true_return(mdp, policy),
                "best": best,
                "wrong advice in": ", ".join(wrong) or "none",
            }
        )
    return pd.DataFrame(rows)
