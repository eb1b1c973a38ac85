"""What a chapter studies: the published counts, a simulated log, or the user's log."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from second_opinion.audit.papers import published
from second_opinion.care.data.log import read_log, require_used
from second_opinion.care.data.simulator import Simulation, simulate_log
from second_opinion.care.episodes import Episodes, Log, build_episodes
from second_opinion.care.mdp import MDP, PREVENTIVE, Rewards, published_mdp
from second_opinion.care.privacy import SMALLEST, hide_rare_labels
from second_opinion.care.solver import baselines, require_ending
from second_opinion.errors import InputError

COUNTS = "care-incidents"


@dataclass(frozen=True)
class Source:
    """The ``mdp`` under study with its ``policies``, and a ``log`` with its ``episodes``.

    The published counts hold no clients or dates, so beside them the log is that of a
    ``simulation``. ``data`` and ``log_data`` say which each is: ``published``, ``simulated`` or
    ``own``.
    """

    data: str
    log_data: str
    mdp: MDP
    policies: dict[str, np.ndarray]
    log: Log
    episodes: Episodes
    simulation: Simulation | None


def paper_policy() -> dict[str, str]:
    """The current policy as the paper states it."""
    return (
        published("care_current_policy", index_col="episodes")
        .drop(columns="source")
        .loc["all"]
        .to_dict()
    )


def load_source(
    cohort: str,
    rewards: Rewards,
    gap_days: float = 9,
    reduction: str = "most-frequent",
    seed: int = 0,
    **options: Any,
) -> Source:
    """Load ``care-incidents``, ``simulated``, or the log at a path, for which ``options`` go to
    ``read_log``.
    """
    simulation = None
    if cohort in (COUNTS, "simulated"):
        for name, value in options.items():
            if value != ([PREVENTIVE] if name == "excluded" else type(value)()):
                raise InputError(f"{name} applies to your own log only. Give its path as cohort.")
        simulation = simulate_log(seed=seed)
        simulation = replace(simulation, truth=replace(simulation.truth, rewards=rewards))
        log = replace(simulation.log, rewards=rewards)
        require_used(log)
    else:
        log = read_log(Path(cohort), rewards, **options)
    episodes = build_episodes(log, gap_days, reduction)
    if cohort == COUNTS:
        mdp = published_mdp(rewards)
        return Source(
            "published", "simulated", mdp, baselines(mdp, paper_policy()), log, episodes, simulation
        )

    require_ending(
        episodes.mdp,
        baselines(episodes.mdp)["current"],
        f"{log.name}: under the most frequent measures",
    )
    if episodes.n_clients < SMALLEST:
        raise InputError(
            f"{log.name}: the filters leave fewer than {SMALLEST} clients, too few to publish. "
            "Use a larger log, or read this one with 'second-opinion check care'."
        )
    log = hide_rare_labels(log)
    episodes, data = build_episodes(log, gap_days, reduction), "simulated" if simulation else "own"
    return Source(data, data, episodes.mdp, baselines(episodes.mdp), log, episodes, simulation)


def long_episodes(
    source: Source, gap_days: float, reduction: str, min_length: int
) -> Episodes | None:
    """The log's episodes of ``min_length`` incidents or more; None if they are too few to study."""
    try:
        episodes = build_episodes(source.log, gap_days, reduction, min_length)
        require_ending(episodes.mdp, baselines(episodes.mdp)["current"], "Long episodes")
    except InputError:
        return None
    return episodes if episodes.n_clients >= SMALLEST else None
