"""The paper's experiment: tune, train, play each policy a million times, test, and list the
commonest episodes.
"""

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
from second_opinion.care.privacy import showable, small
from second_opinion.care.solver import choices, exact_return, require_ending
from second_opinion.errors import InputError
from second_opinion.runtime.jobs import run_jobs
from second_opinion.runtime.seeds import seed_for

TESTED = ["current", *LEARNERS]
AGENTS, RUN_LENGTH, BLOCK = (
    100,
    100,
    1000,
)  # agents trained at the end; episodes in a run; runs held in memory
Variant = tuple[float, tuple[int, ...]]


@dataclass(frozen=True)
class Experiment:
    """Each learner's tuned ``settings``, ``search`` scores and ``agents``; all ``policies``; and
    for the paper's four, the mean return of each of its ``runs`` and the commonest ``variants``.
    """

    mdp: MDP
    settings: dict[str, Settings]
    search: pd.DataFrame
    agents: dict[str, Agents]
    policies: dict[str, np.ndarray]
    runs: pd.DataFrame
    variants: pd.DataFrame


def require_sizes(**sizes: int) -> None:
    """Refuse an effort too small to have a spread, before any work is done."""
    for name, size in sizes.items():
        if size < 2:
            raise InputError(f"Parameter {name} is {size}. Give 2 or more.")


def commonest_variants(mdp: MDP, policy: np.ndarray, count: int = 5) -> list[Variant]:
    """The likeliest whole episodes, as their exact probability and steps.

    A step can only lower a probability, so extending the likeliest beginning first finds them in
    order.
    """
    joint, tau = (policy[..., None] * mdp.transitions).reshape(len(mdp.states), -1), len(mdp.states)
    queue: list[tuple[float, tuple[int, ...], int]] = [
        (-p, (), s) for s, p in enumerate(shares(mdp.starts)) if p
    ]
    heapq.heapify(queue)
    found: list[Variant] = []
    while queue and len(found) < count:
        minus_p, steps, s = heapq.heappop(queue)
        if s == tau:
            found.append((-minus_p, steps))
            continue
        for i in np.flatnonzero(joint[s]).tolist():
            heapq.heappush(
                queue, (minus_p * joint[s, i], (*steps, s * joint.shape[1] + i), i % (tau + 1))
            )
    return found


def play(mdp: MDP, policy: np.ndarray, runs: int, seed: int = 0) -> tuple[np.ndarray, pd.DataFrame]:
    """The mean return in each run of 100 episodes, and the commonest variants with how often each
    was played.
    """
    require_ending(mdp, policy, "Under a policy to be played")
    rng, variants, means = np.random.default_rng(seed), commonest_variants(mdp, policy), []
    outcomes = cumulative((policy[..., None] * mdp.transitions).reshape(len(mdp.states), -1))
    counts = np.zeros(len(variants), int)
    for done in range(0, runs, BLOCK):
        steps = walk(
            cumulative(shares(mdp.starts)), outcomes, min(BLOCK, runs - done) * RUN_LENGTH, rng
        )
        first = first_steps(steps, len(mdp.states))
        means.append(
            np.add.reduceat(mdp.step_rewards.ravel()[steps], first[::RUN_LENGTH]) / RUN_LENGTH
        )
        for v, (_, variant) in enumerate(variants):
            matching = first
            for offset, step in enumerate(variant):
                matching = matching[steps[matching + offset] == step]
            counts[v] += len(matching)
    return np.concatenate(means), pd.DataFrame(variants, columns=["probability", "steps"]).assign(
        played=counts
    )


def run_experiment(
    mdp: MDP,
    policies: Mapping[str, np.ndarray],
    tuning_runs: int,
    episodes: int,
    runs: int,
    seed: int = 0,
) -> Experiment:
    """Add the learners' policies to ``policies``, and play them beside ``random`` and ``current``.

    A learner's policy is that of its best-trained agent: the highest training return of 100 whose
    episodes end.
    """
    shared = {"mdp": mdp, "runs": tuning_runs, "episodes": episodes, "seed": seed}
    tuned, searches = zip(*run_jobs(tune, [{"learner": x} for x in LEARNERS], shared), strict=True)
    settings, agents, policies = dict(zip(LEARNERS, tuned, strict=True)), {}, dict(policies)
    for learner in LEARNERS:
        agents[learner] = trained = learn(
            mdp, learner, settings[learner], AGENTS, seed_for(seed, "final")
        )
        endless = np.isnan(exact_return(mdp, trained.policies))
        policies[learner] = trained.policies[np.where(endless, -np.inf, trained.scores).argmax()]
    played = {
        name: play(mdp, policies[name], runs, seed_for(seed, name)) for name in ("random", *TESTED)
    }
    means = pd.DataFrame({name: means for name, (means, _) in played.items()})
    variants = pd.concat(
        [table.assign(policy=name) for name, (_, table) in played.items()], ignore_index=True
    )
    return Experiment(
        mdp, settings, pd.concat(searches, ignore_index=True), agents, policies, means, variants
    )


def reward_table(experiment: Experiment) -> pd.DataFrame:
    """The paper's Table 4: each policy's mean return when played, with a 95% interval, and its
    exact return.
    """
    mean, error = experiment.runs.mean(), 1.96 * experiment.runs.sem()
    exact = [float(exact_return(experiment.mdp, experiment.policies[name])) for name in mean.index]
    table = pd.DataFrame(
        {"estimate": mean, "low": mean - error, "high": mean + error, "exact": exact}
    )
    return table.reset_index(names="policy")


def policy_table(mdp: MDP, policies: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The paper's Table 5: the measure in each state, for the policies that leave nothing to
    chance.
    """
    fixed = {
        name: policy for name, policy in policies.items() if name not in ("random", "staff-mix")
    }
    return pd.DataFrame(
        [{"policy": name, **choices(mdp, policy)} for name, policy in fixed.items()]
    )


def variant_table(experiment: Experiment, private: bool = False) -> pd.DataFrame:
    """The paper's Tables 6 to 8. A ``private`` table has no figures for a variant that rests on a
    small count.
    """
    mdp, table = experiment.mdp, experiment.variants
    names, allowed = (
        (*mdp.states, TAU),
        showable(mdp, private) & ~(private & small(mdp.starts).any()),
    )
    paths = [
        list(zip(*np.unravel_index(steps, mdp.counts.shape), strict=True))
        for steps in table["steps"]
    ]
    words = [
        " ".join(f"({names[s]}, {mdp.measures[a]}, {names[t]})" for s, a, t in path)
        for path in paths
    ]
    shown = pd.Series([all(allowed[s, a] for s, a, _ in path) for path in paths])
    figures = {
        "played": table["played"].astype("Int64").where(shown),
        "probability": table["probability"].where(shown),
    }
    return table[["policy"]].assign(variant=words, **figures)


def anova(runs: pd.DataFrame) -> float:
    """The p-value of the paper's one-way ANOVA, with a column of runs for each policy."""
    with warnings.catch_warnings(action="ignore"):  # runs that never vary have no p-value
        return float(stats.f_oneway(*runs.to_numpy().T).pvalue)


def tukey(runs: pd.DataFrame) -> pd.DataFrame:
    """Tukey's test: each pair's difference in mean return, with simultaneous 95% intervals."""
    with warnings.catch_warnings(action="ignore"):
        test = stats.tukey_hsd(*runs.to_numpy().T)
        columns = test.statistic, *test.confidence_interval(), test.pvalue
    pairs = combinations(enumerate(runs.columns), 2)
    rows = [(f"{b} minus {a}", *(column[j, i] for column in columns)) for (i, a), (j, b) in pairs]
    return pd.DataFrame(rows, columns=["comparison", "estimate", "low", "high", "p"])


def anova_by_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The ANOVA's p-value had the simulation stopped sooner."""
    sizes = np.unique(np.geomspace(2, len(runs), 60).round().astype(int))
    return pd.DataFrame({"runs": sizes, "p": [anova(runs.head(size)) for size in sizes]})
