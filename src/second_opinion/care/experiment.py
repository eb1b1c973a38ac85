"""The paper's experiment: tune, train, play each policy, test, and list the commonest episodes."""

import heapq
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from second_opinion.care.episodes import first_steps
from second_opinion.care.fast.kernels import cumulative, walk
from second_opinion.care.learners import LEARNERS, Agents, Settings, learn, tune
from second_opinion.care.mdp import MDP, TAU, shares
from second_opinion.care.solver import choices, exact_return, require_ending
from second_opinion.runtime.jobs import run_jobs
from second_opinion.runtime.seeds import seed_for

TESTED = ["current", *LEARNERS]
AGENTS = 100  # trained with the chosen settings, of which the best is kept
RUN_LENGTH = 100  # episodes in a run
BLOCK = 1000  # runs held in memory at once

#: A whole episode's probability, and its steps as flat indices into (S, A, S + 1).
Variant = tuple[float, tuple[int, ...]]


@dataclass(frozen=True)
class Experiment:
    """Each learner's tuned ``settings``, ``search`` scores and ``agents``, and all ``policies``.

    For the paper's four policies, ``runs`` holds the mean return of each run, and ``variants`` the
    commonest episodes (its Tables 6 to 8).
    """

    mdp: MDP
    settings: dict[str, Settings]
    search: pd.DataFrame
    agents: dict[str, Agents]
    policies: dict[str, np.ndarray]
    runs: pd.DataFrame
    variants: pd.DataFrame


def _outcomes(mdp: MDP, policy: np.ndarray) -> np.ndarray:
    """``P(a, s' | s)`` under a policy, with a row for each state."""
    return (policy[..., None] * mdp.transitions).reshape(len(mdp.states), -1)


def commonest_variants(mdp: MDP, policy: np.ndarray, count: int = 5) -> list[Variant]:
    """The likeliest whole episodes.

    A step can only lower a probability, so extending the likeliest beginning first finds them in
    order. The heap gives its smallest item first, so it holds the probabilities negated.
    """
    outcomes = _outcomes(mdp, policy)
    tau, width = outcomes.shape
    beginnings: list[tuple[float, tuple[int, ...], int]] = []
    for s, chance in enumerate(shares(mdp.starts)):
        if chance:
            heapq.heappush(beginnings, (-chance, (), s))
    found: list[Variant] = []
    while beginnings and len(found) < count:
        negated, steps, s = heapq.heappop(beginnings)
        if s == tau:
            found.append((-negated, steps))
            continue
        for outcome in np.flatnonzero(outcomes[s]).tolist():
            longer = (*steps, s * width + outcome)
            following = outcome % (tau + 1)
            heapq.heappush(beginnings, (negated * outcomes[s, outcome], longer, following))
    return found


def _in_words(mdp: MDP, steps: tuple[int, ...]) -> str:
    """A variant as the paper writes it: (state, measure, next state) for each step."""
    states = (*mdp.states, TAU)
    triples = zip(*np.unravel_index(steps, mdp.counts.shape), strict=True)
    return " ".join(f"({states[s]}, {mdp.measures[a]}, {states[t]})" for s, a, t in triples)


def _times_played(variant: tuple[int, ...], steps: np.ndarray, first: np.ndarray) -> int:
    """How many of the episodes, which begin at ``first`` in ``steps``, are this variant."""
    matching = first
    for offset, step in enumerate(variant):
        matching = matching[steps[matching + offset] == step]
    return len(matching)


def play(mdp: MDP, policy: np.ndarray, runs: int, seed: int = 0) -> tuple[np.ndarray, pd.DataFrame]:
    """The mean return in each run of 100 episodes, and how often the commonest variants came up."""
    require_ending(mdp, policy, "Under a policy to be played")
    rng = np.random.default_rng(seed)
    starts = cumulative(shares(mdp.starts))
    outcomes = cumulative(_outcomes(mdp, policy))
    chances, variants = zip(*commonest_variants(mdp, policy), strict=True)
    played = np.zeros(len(variants), int)
    means = []
    for done in range(0, runs, BLOCK):
        steps = walk(starts, outcomes, min(BLOCK, runs - done) * RUN_LENGTH, rng)
        first = first_steps(steps, len(mdp.states))
        rewards = mdp.step_rewards.ravel()[steps]
        means.append(np.add.reduceat(rewards, first[::RUN_LENGTH]) / RUN_LENGTH)
        played += [_times_played(variant, steps, first) for variant in variants]
    words = [_in_words(mdp, variant) for variant in variants]
    table = pd.DataFrame({"variant": words, "played": played, "probability": chances})
    return np.concatenate(means), table


def best_policy(mdp: MDP, agents: Agents, scores: np.ndarray) -> np.ndarray:
    """The policy of the agent with the highest score, among those whose episodes end."""
    endless = np.isnan(exact_return(mdp, agents.policies))
    return agents.policies[np.where(endless, -np.inf, scores).argmax()]


def run_experiment(
    mdp: MDP,
    policies: Mapping[str, np.ndarray],
    tuning_runs: int,
    episodes: int,
    runs: int,
    seed: int = 0,
) -> Experiment:
    """Add the learners' policies to ``policies``, and play them beside ``random`` and ``current``.

    A learner's policy is that of its best-trained agent: the highest training return of 100.
    """
    shared = {"mdp": mdp, "runs": tuning_runs, "episodes": episodes, "seed": seed}
    tuned = run_jobs(tune, [{"learner": learner} for learner in LEARNERS], shared)
    search = pd.concat([scores for _, scores in tuned], ignore_index=True)

    policies = dict(policies)
    settings = {}
    agents = {}
    for learner, (chosen, _) in zip(LEARNERS, tuned, strict=True):
        settings[learner] = chosen
        agents[learner] = learn(mdp, learner, chosen, AGENTS, seed_for(seed, "final"))
        policies[learner] = best_policy(mdp, agents[learner], agents[learner].scores)

    means = {}
    tables = []
    for name in ("random", *TESTED):
        means[name], table = play(mdp, policies[name], runs, seed_for(seed, name))
        tables.append(table.assign(policy=name))
    variants = pd.concat(tables, ignore_index=True)
    return Experiment(mdp, settings, search, agents, policies, pd.DataFrame(means), variants)


def reward_table(experiment: Experiment) -> pd.DataFrame:
    """The paper's Table 4: each policy's mean return with a 95% interval, and its exact return."""
    rows = []
    for name in experiment.runs.columns:
        mean = experiment.runs[name].mean()
        error = 1.96 * stats.sem(experiment.runs[name])
        exact = float(exact_return(experiment.mdp, experiment.policies[name]))
        rows.append((name, mean, mean - error, mean + error, exact))
    return pd.DataFrame(rows, columns=["policy", "estimate", "low", "high", "exact"])


def policy_table(mdp: MDP, policies: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The paper's Table 5: the measure that each policy takes in each state, and its return."""
    rows = []
    for name, policy in policies.items():
        value = float(exact_return(mdp, policy))
        rows.append({"policy": name, **choices(mdp, policy), "return": value})
    return pd.DataFrame(rows)


def anova(runs: pd.DataFrame) -> float:
    """The p-value of the paper's one-way ANOVA, with a column of runs for each policy."""
    with warnings.catch_warnings(action="ignore"):  # runs that never vary have no p-value
        return float(stats.f_oneway(*runs.to_numpy().T).pvalue)


def tukey(runs: pd.DataFrame) -> pd.DataFrame:
    """Tukey's test: a ``policy``'s mean return ``minus`` another's, with joint 95% intervals."""
    with warnings.catch_warnings(action="ignore"):
        test = stats.tukey_hsd(*runs.to_numpy().T)
        low, high = test.confidence_interval()
    rows = []
    for i, j in combinations(range(len(runs.columns)), 2):
        numbers = test.statistic[j, i], low[j, i], high[j, i], test.pvalue[j, i]
        rows.append((runs.columns[j], runs.columns[i], *numbers))
    return pd.DataFrame(rows, columns=["policy", "minus", "estimate", "low", "high", "p"])
