"""Try the methods where the truth is known: on simulated logs, with the paper's rewards."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from second_opinion.care.checks.uncertainty import held_out, interval, posterior, resample_clients
from second_opinion.care.data.simulator import simulate_log
from second_opinion.care.data.sources import paper_policy
from second_opinion.care.episodes import build_episodes
from second_opinion.care.mdp import MDP, published_mdp
from second_opinion.care.solver import choices, exact_return, fixed_policy, optimal_policy
from second_opinion.runtime.jobs import run_jobs
from second_opinion.runtime.seeds import seed_for

DRAWS, CHUNK = 200, 100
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


def _intervals(world: MDP, seeds: list[int]) -> pd.DataFrame:
    rows, current = [], paper_policy()
    for seed in seeds:
        simulation = simulate_log(seed=seed)
        episodes = build_episodes(simulation.log)
        policy = fixed_policy(episodes.mdp, current)
        truth = exact_return(simulation.truth, fixed_policy(world, current)).mean()
        resampled, dirichlet = (
            resample_clients(episodes, DRAWS, seed + 1),
            posterior(episodes.mdp, DRAWS, seed + 1),
        )
        for method, draws in {
            "resampling clients": resampled,
            "dirichlet posterior": dirichlet,
        }.items():
            rows.append((method, truth, *interval(exact_return(draws, policy))))
    return pd.DataFrame(rows, columns=["method", "truth", "low", "high"])


def _judgements(world: MDP, seeds: list[int]) -> pd.DataFrame:
    simulations = {seed: simulate_log(seed=seed) for seed in seeds}
    return pd.concat(
        held_out(build_episodes(s.log), DRAWS, seed + 1, s) for seed, s in simulations.items()
    )


def _over_logs(job: Callable[..., pd.DataFrame], logs: int, seed: int) -> pd.DataFrame:
    seeds = [seed_for(seed, "log", number) for number in range(logs)]
    jobs = [{"seeds": seeds[start : start + CHUNK]} for start in range(0, logs, CHUNK)]
    # The counts go along so that the cache notices a change in them.
    table = pd.concat(
        run_jobs(job, jobs, {"world": published_mdp()}, "simulated logs"), ignore_index=True
    )
    return table.assign(covered=table["truth"].between(table["low"], table["high"]).astype(float))


def _mean(values: pd.api.typing.SeriesGroupBy) -> pd.DataFrame:
    mean, error = values.mean(), 1.96 * values.sem()
    return pd.DataFrame({"estimate": mean, "low": mean - error, "high": mean + error})


def coverage(logs: int, seed: int = 0) -> pd.DataFrame:
    """How often each method's 95% interval holds the true return of the paper's current policy, and
    its width.
    """
    methods = (
        _over_logs(_intervals, logs, seed).eval("width = high - low").groupby("method", sort=False)
    )
    return (
        _mean(methods["covered"])
        .clip(0, 1)
        .assign(width=methods["width"].mean(), n=logs)
        .reset_index()
    )


def held_out_errors(logs: int, seed: int = 0) -> pd.DataFrame:
    """For each policy and way of judging it: the mean of estimate minus truth, and its intervals'
    coverage.
    """
    table = _over_logs(_judgements, logs, seed).eval("error = estimate - truth")
    table["covered"] = table["covered"].mask(table["low"].isna())
    groups = table.groupby(["policy", "judged by"], sort=False)
    return (
        _mean(groups["error"])
        .assign(spread=groups["error"].std(), coverage=groups["covered"].mean())
        .reset_index()
    )


def stress_tests(clients: int, seed: int = 0) -> pd.DataFrame:
    """Break one assumption at a time: the advice, the return it ``promises``, what it ``delivers``,
    and the ``best``.

    The best is the highest true return of any policy with one measure for each state, found by
    trying them all.
    """
    rows = []
    for name, (world, rules) in SCENARIOS.items():
        simulation = simulate_log(clients, seed, **world)
        mdp, truth = build_episodes(simulation.log, **rules).mdp, simulation.truth
        every = np.array(list(product(np.eye(len(truth.measures)), repeat=len(truth.states))))
        returns, policy = (
            exact_return(replace(truth, counts=truth.counts[:, None]), every).mean(0),
            optimal_policy(mdp),
        )
        advised, ideal = choices(mdp, policy), choices(truth, every[returns.argmax()])
        wrong = "; ".join(
            f"{s}: {advised[s]}, not {ideal[s]}" for s in advised if advised[s] != ideal[s]
        )
        rows.append(
            (
                name,
                float(exact_return(mdp, policy)),
                simulation.true_return(mdp, policy),
                returns.max(),
                wrong,
            )
        )
    return pd.DataFrame(rows, columns=["scenario", "promises", "delivers", "best", "wrong advice"])
