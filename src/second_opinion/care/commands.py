"""What ``second-opinion check care`` and ``second-opinion simulate care`` do."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.care.data.log import make_rewards, read_log
from second_opinion.care.episodes import build_episodes, check_rules
from second_opinion.care.mdp import PREVENTIVE, TAU
from second_opinion.tables.writer import write_csv


def check(
    path: Path,
    *,
    columns: Mapping[str, str] = {},
    labels: Mapping[str, str] = {},
    state_rewards: Mapping[str, float] = {},
    measure_rewards: Mapping[str, float] = {},
    excluded: Sequence[str] = [PREVENTIVE],
    date_order: str = "",
    same_time: str = "",
    gap_days: float = 9.0,
    reduction: str = "most-frequent",
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """A log's exact counts after all filters, and its flow and transitions as tables."""
    check_rules(gap_days, reduction)
    rewards = make_rewards(state_rewards, measure_rewards)
    log = read_log(path, rewards, columns, labels, excluded, date_order, same_time)
    episodes = build_episodes(log, gap_days, reduction)
    mdp = episodes.mdp
    following = (*episodes.states, TAU)
    transitions = [
        {
            "state": mdp.states[s],
            "action": mdp.measures[a],
            "next_state": following[t],
            "count": int(count),
        }
        for (s, a, t), count in np.ndenumerate(mdp.counts)
        if count
    ]
    summary = {
        "incidents": len(episodes.step),
        "episodes": len(episodes.first),
        "clients": episodes.n_clients,
        "starts": dict(zip(mdp.states, mdp.starts.tolist(), strict=True)),
        "transitions": transitions,
    }
    pairs = pd.MultiIndex.from_product([mdp.states, mdp.measures], names=["state", "measure"])
    counts = pd.DataFrame(
        mdp.counts.reshape(len(pairs), -1), pairs, [f"to {state}" for state in following]
    )
    return summary, {
        "Flow": episodes.flow,
        "Start states": pd.DataFrame({"state": mdp.states, "episodes": mdp.starts}),
        "Transitions": counts[mdp.uses.ravel() > 0].reset_index(),
    }


def simulate(folder: Path, seed: int = 0) -> list[Path]:
    """Write a simulated log of the paper's size as ``incidents.csv``."""
    from second_opinion.care.data.simulator import simulate_log

    path = Path(folder) / "incidents.csv"
    write_csv(simulate_log(seed=seed).log.frame(), path)
    return [path]
