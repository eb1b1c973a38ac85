"""The study's parts. Each runs one piece of the method or its checks, and returns ``Results``.

``source`` holds the arguments of ``load_source``, and ``settings`` those of ``Settings``.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.audit.results import Results
from second_opinion.care.checks import best_trained, stability, uncertainty, validation
from second_opinion.care.checks.held_out import held_out
from second_opinion.care.data.sources import (
    SIMULATED,
    Changes,
    Source,
    load_source,
    rewarded_simulation,
)
from second_opinion.care.episodes import build_episodes
from second_opinion.care.experiment import (
    TESTED,
    Experiment,
    anova,
    play,
    policy_table,
    reward_table,
    run_experiment,
    tukey,
)
from second_opinion.care.learners import LEARNERS, Settings
from second_opinion.care.mdp import MDP, NO_MEASURE, TAU
from second_opinion.care.solver import baselines, optimal_policy, require_ending
from second_opinion.errors import InputError

Arguments = Mapping[str, Any]
TASK = "responses"
COSTS = (0, 0.25, 0.5, 1, 2)
PENALTIES = (0.5, 1, 2, 4, 8)
BUDGETS = (100, 300, 1_000, 3_000, 10_000, 30_000, 100_000)
CURVE_SEEDS = 30
SMOOTHING = 25  # episodes averaged in each point of a learning curve
STRESS_CLIENTS = 11_150


def _rows(cohort: str, **metrics: pd.DataFrame) -> pd.DataFrame:
    """Tables with a ``policy`` and an ``estimate`` as the results of the metrics that name them."""
    table = pd.concat(table.assign(metric=metric) for metric, table in metrics.items())
    return table.assign(cohort=cohort, task=TASK, model=table["policy"])


def _one(policy: str, estimate: float, **more: float) -> pd.DataFrame:
    return pd.DataFrame([{"policy": policy, "estimate": estimate, **more}])


def _draws(source: Source, draws: int, seed: int) -> MDP:
    """Other MDPs that the data could have given: by clients if it has them."""
    if source.episodes is None:
        return uncertainty.posterior(source.mdp, draws, seed)
    return uncertainty.resample_clients(source.episodes, draws, seed)


def _values(source: Source, worlds: MDP, policies: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The results for each policy's return, and its gain over the current one."""
    values = uncertainty.policy_values(source.mdp, worlds, policies)
    gains = uncertainty.policy_gains(source.mdp, worlds, policies, source.policies["current"])
    return _rows(
        source.cohort,
        exact_return=values.assign(n=source.mdp.counts.sum()),
        gain_over_current=gains[gains["policy"] != "current"],
    )


def _transitions(mdp: MDP) -> pd.DataFrame:
    following = (*mdp.states, TAU)
    rows = [
        (mdp.states[s], mdp.measures[a], following[t], mdp.counts[s, a, t], chance)
        for (s, a, t), chance in np.ndenumerate(mdp.transitions)
        if chance
    ]
    return pd.DataFrame(rows, columns=["state", "measure", "next", "count", "chance"])


def _rewards(mdp: MDP) -> pd.DataFrame:
    rows = [("next state", s, mdp.rewards.states[s]) for s in (*mdp.states, TAU)]
    rows += [("measure", a, mdp.rewards.measures[a]) for a in mdp.measures]
    return pd.DataFrame(rows, columns=["kind", "name", "reward"])


def exact(source: Arguments, draws: int, seed: int) -> Results:
    """All that needs no learning: the MDP, its optimum, and how sure that is."""
    data = load_source(**source)
    mdp = data.mdp
    current = data.policies["current"]
    worlds = _draws(data, draws, seed)
    measures = uncertainty.measure_values(mdp, worlds, current)

    is_optimal = (optimal_policy(worlds) == current).all(axis=(1, 2))
    without_costs = optimal_policy(mdp.rescaled(measures=0))
    moved = (without_costs != data.policies["optimal"]).any(-1)
    ends = (current * mdp.transitions[..., -1]).sum(-1)
    at_once = np.average(ends, weights=mdp.starts)
    low, high = sorted([at_once, ends.mean()])  # with observed and with equal starts
    no_measure = measures[(measures["state"] == "va") & (measures["measure"] == NO_MEASURE)]
    rows = _rows(
        data.cohort,
        chance_optimal=_one("current", is_optimal.mean(), n=draws),
        chance_va_no_measure=_one("optimal", no_measure["chance"].sum()),
        changes_without_costs=_one("optimal", moved.sum()),
        share_one_step=_one("current", at_once, low=low, high=high),
    )
    tables = {
        "transitions": _transitions(mdp),
        "rewards": _rewards(mdp),
        "policies": policy_table(mdp, data.policies),
        "measures": measures,
        "by_rewards": stability.advice_by_rewards(mdp, COSTS, PENALTIES),
    }
    return Results(pd.concat([_values(data, worlds, data.policies), rows]), tables=tables)


def _paper_tables(run: Experiment, episodes: str) -> dict[str, pd.DataFrame]:
    """What the paper reports of an experiment, on ``all`` or on ``long`` episodes."""
    tested = run.runs[TESTED]
    settings = [
        {"policy": learner, "alpha": chosen.alpha, "gamma": chosen.gamma, "epsilon": chosen.epsilon}
        for learner, chosen in run.settings.items()
    ]
    tables = {
        "search": run.search,
        "settings": pd.DataFrame(settings),
        "played": reward_table(run),
        "tukey": tukey(tested).assign(anova_p=anova(tested)),
        "learned": policy_table(run.mdp, {name: run.policies[name] for name in TESTED}),
        "variants": run.variants,
    }
    return {name: table.assign(episodes=episodes) for name, table in tables.items()}


def _learning_curves(run: Experiment) -> pd.DataFrame:
    curves = pd.DataFrame({learner: agents.curve for learner, agents in run.agents.items()})
    last = (curves.index // SMOOTHING + 1) * SMOOTHING
    return curves.groupby(np.minimum(last, len(curves))).mean().reset_index(names="episode")


def _p_values(run: Experiment, seed: int) -> pd.DataFrame:
    """The ANOVA by runs: for the paper's policies, and for the current one and a near copy."""
    current = run.policies["current"]
    rival = 0.99 * current + 0.01 * run.policies["random"]
    rival_runs, _ = play(run.mdp, rival, len(run.runs), seed)
    three = stability.anova_by_runs(run.runs[TESTED])
    pair = stability.anova_by_runs(run.runs[["current"]].assign(rival=rival_runs))
    gap = float(uncertainty.gain(run.mdp, current, rival))
    return pd.concat([three.assign(test="three"), pair.assign(test="rival", gap=gap)])


def experiment(source: Arguments, effort: Arguments, draws: int, seeds: int, seed: int) -> Results:
    """The paper's experiment, once, and the regret at the settings that its search chose."""
    data = load_source(**source)
    run = run_experiment(data.mdp, data.policies, **effort, seed=seed)
    learned = {learner: run.policies[learner] for learner in LEARNERS}
    values = _values(data, _draws(data, draws, seed), learned)
    played = _rows(data.cohort, played_return=reward_table(run).assign(n=len(run.runs)))
    found = pd.concat(
        stability.seed_policies(data.mdp, learner, chosen, seeds, seed)
        for learner, chosen in run.settings.items()
    )
    tables = _paper_tables(run, "all") | {
        "learning_curves": _learning_curves(run),
        "p_values": _p_values(run, seed),
        "regret": stability.regret_table(found).assign(training="tuned"),
    }
    return Results(pd.concat([values, played]), tables=tables)


def many_seeds(source: Arguments, settings: Arguments, seeds: int, seed: int) -> Results:
    """What single trainings end with, with either kind of start, and after longer training."""
    data = load_source(**source)
    given = Settings(**settings)

    def policies(mdp: MDP) -> pd.DataFrame:
        return pd.concat(
            stability.seed_policies(mdp, learner, given, seeds, seed) for learner in LEARNERS
        )

    found = policies(data.mdp)
    regrets = stability.regret_table(found)
    from_equal_starts = stability.regret_table(policies(data.mdp.with_equal_starts()))
    doing_nothing = found["seeds"].where(found["va"] == NO_MEASURE, 0)
    no_measure = doing_nothing.groupby(found["policy"]).sum()
    rows = _rows(
        data.cohort,
        regret=regrets,
        share_optimal=regrets[["policy"]].assign(estimate=regrets["optimal"]),
        share_commonest=regrets[["policy"]].assign(estimate=regrets["commonest"]),
        share_va_no_measure=(no_measure / seeds).reset_index(name="estimate"),
    )
    arms = [regrets.assign(training="given"), from_equal_starts.assign(training="equal starts")]
    tables = {
        "seed_policies": found,
        "regret": pd.concat(arms),
        "regret_curves": stability.regret_curves(data.mdp, given, BUDGETS, CURVE_SEEDS, seed),
    }
    return Results(rows, tables=tables)


def many_repeats(
    source: Arguments, settings: Arguments, repeats: int, draws: int, seed: int
) -> Results:
    """The best-trained agents of many repeats, under both readings."""
    data = load_source(**source)
    mdp = data.mdp
    current = data.policies["current"]
    worlds = _draws(data, draws, seed)
    picks = best_trained.pick(mdp, Settings(**settings), repeats, seed)
    tables = []
    means = []
    for (learner, reading), policies in picks.items():
        table, (low, high) = best_trained.describe(mdp, worlds, policies, current)
        name = f"{learner}/{reading}"
        tables.append(table.assign(policy=name, learner=learner, reading=reading))
        means.append(_one(name, table["estimate"].mean(), low=low, high=high, n=repeats))
    picked = pd.concat(tables)
    usual, _ = best_trained.describe(mdp, worlds, current[None], current)
    return Results(
        results=_rows(data.cohort, gain_over_current=pd.concat(means)),
        splits=_rows(data.cohort, gain_over_current=picked).assign(split=1),
        tables={"best_trained": picked, "current": usual},
    )


def simulated_log(
    rewards: Changes, rules: Arguments, min_length: int, draws: int, seed: int
) -> Results:
    """What needs clients and dates: the flow, held-out clients, and other preprocessing."""
    simulation = rewarded_simulation(rewards, seed)
    episodes = build_episodes(simulation.log, **rules)
    by_rule = stability.advice_by_preprocessing(simulation.log, **rules, min_length=min_length)
    judged = held_out(episodes, simulation, draws, seed)
    return Results(tables={"flow": episodes.flow, "held_out": judged, "by_rule": by_rule})


def long_episodes(
    rewards: Changes, rules: Arguments, min_length: int, effort: Arguments, seed: int
) -> Results:
    """The paper's additional analysis; nothing, if the log has too few long episodes."""
    log = rewarded_simulation(rewards, seed).log
    try:
        mdp = build_episodes(log, **rules, min_length=min_length).mdp
        policies = baselines(mdp)
        require_ending(mdp, policies["current"], "Long episodes")
    except InputError:
        return Results()
    run = run_experiment(mdp, policies, **effort, seed=seed)
    return Results(tables=_paper_tables(run, "long"))


def intervals(logs: int, seed: int) -> Results:
    """How well the intervals and the held-out estimates hold the truth, over many logs."""
    covered = validation.coverage(logs, seed)
    names = "current/" + covered["method"].str.replace(" ", "-")
    errors = validation.held_out_errors(max(logs // 10, 20), seed)
    rows = _rows(SIMULATED, coverage=covered.assign(policy=names))
    return Results(rows, tables={"coverage": covered, "held_out_errors": errors})


def assumptions(seed: int) -> Results:
    """What each broken assumption does to the advice."""
    stress = validation.stress_tests(STRESS_CLIENTS, seed)
    names = "optimal/" + stress["scenario"].str.replace(" ", "-")
    rows = _rows(
        SIMULATED,
        promised_return=pd.DataFrame({"policy": names, "estimate": stress["promises"]}),
        true_return=pd.DataFrame({"policy": names, "estimate": stress["delivers"]}),
    )
    return Results(rows, tables={"stress": stress})
