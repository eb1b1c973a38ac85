"""The care study as the command, the build and the Findings see it."""

from typing import Any

from second_opinion.audit.study import Parameters, Part, Study
from second_opinion.care import commands
from second_opinion.care.checks import parts
from second_opinion.care.checks.claims import CENTRAL, claims
from second_opinion.care.data.log import make_rewards
from second_opinion.care.data.sources import COHORTS, SIMULATED, Changes
from second_opinion.care.episodes import check_rules
from second_opinion.care.learners import Settings
from second_opinion.care.mdp import paper_rewards, published_mdp
from second_opinion.care.show.overview import answer
from second_opinion.care.solver import optimal_policy
from second_opinion.errors import InputError

#: Each needs to be at least 2, to have a spread.
SIZES = ("tuning_runs", "runs", "seeds", "repeats", "draws", "logs")


def _check_rewards(changes: Changes) -> None:
    """Refuse a label that the counts lack, and rewards that make it pay to prolong an episode."""
    rewards = make_rewards(**changes)
    paper = paper_rewards()
    known = [*paper.states, *paper.measures]
    added = (rewards.states.keys() - paper.states) | (rewards.measures.keys() - paper.measures)
    if added:
        raise InputError(
            f"The rewards name {min(added)!r}, which no incident has. The chapter's states and "
            f"measures are: {', '.join(known)}."
        )
    optimal_policy(published_mdp(rewards))


def plan(parameters: Parameters) -> list[Part]:
    """The parts, each with only the parameters that it depends on."""

    def given(*names: str) -> dict[str, Any]:
        return {name: parameters[name] for name in names}

    cohort = parameters["cohort"]
    rewards = {"states": parameters["state_rewards"], "measures": parameters["measure_rewards"]}
    rules = given("gap_days", "reduction")
    settings = given("alpha", "gamma", "epsilon", "episodes")
    effort = given("tuning_runs", "episodes", "runs")

    _check_rewards(rewards)
    check_rules(**rules)
    Settings(**settings)
    for name, size in given(*SIZES, "min_length").items():
        least = 2 if name in SIZES else 1
        if size < least:
            raise InputError(f"Parameter {name} is {size}. Give {least} or more.")

    source = {"cohort": cohort, "rewards": rewards}
    if cohort == SIMULATED:
        source |= rules | given("seed")
    log = {"rewards": rewards, "rules": rules} | given("min_length")

    def part(name: str, compute: Any, **arguments: Any) -> Part:
        # The learners draw from seeded streams and use no vector arithmetic: every CPU agrees.
        return Part(name, compute, arguments | given("seed"), trains=False)

    return [
        part(f"{cohort}/exact", parts.exact, source=source, **given("draws")),
        part(
            f"{cohort}/experiment",
            parts.experiment,
            source=source,
            effort=effort,
            **given("draws", "seeds"),
        ),
        part(
            f"{cohort}/seeds", parts.many_seeds, source=source, settings=settings, **given("seeds")
        ),
        part(
            f"{cohort}/best-trained",
            parts.many_repeats,
            source=source,
            settings=settings,
            **given("repeats", "draws"),
        ),
        part("simulated/log", parts.simulated_log, **log, **given("draws")),
        part("simulated/long-episodes", parts.long_episodes, **log, effort=effort),
        part("simulated/intervals", parts.intervals, **given("logs")),
        part("simulated/assumptions", parts.assumptions),
    ]


STUDY = Study(
    name="care",
    title="Responses to aggression in residential care",
    paper="Verhoef and Lu, BPM Workshops 2023",
    data=(
        "Transition counts that Koorn et al. published from the same organisation's incidents, a "
        "close relative of the paper's private log; and logs simulated from them."
    ),
    cohorts=COHORTS,
    plan=plan,
    claims=claims,
    central=CENTRAL,
    small={"tuning_runs": 10, "runs": 200, "seeds": 100, "repeats": 4, "draws": 200, "logs": 10},
    answer=answer,
    check=commands.check,
    simulate=commands.simulate,
)
