"""What may be shown of a user's log: no count from 1 to 10, nor a label that fewer than 11 clients
share.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.care.episodes import Log
from second_opinion.care.mdp import MDP, PREVENTIVE, TAU, Rewards, paper_rewards


def small(counts: np.ndarray | pd.Series) -> np.ndarray:
    """Which counts are from 1 to 10."""
    return np.asarray((counts > 0) & (counts < SMALLEST))


def showable(mdp: MDP, private: bool) -> np.ndarray:
    """The available pairs (S, A) whose transitions may be shown.

    Probabilities sum to one, so a single small count hides the whole of its row.
    """
    return (mdp.uses > 0) & ~(private & small(mdp.counts).any(-1))


def hide_rare_labels(log: Log) -> Log:
    """Number the labels that fewer than 11 clients share. The paper's are public, and stay."""
    paper = paper_rewards()
    public = {*paper.states, *paper.measures, PREVENTIVE}

    def names(
        kind: str, labels: list[str], cells: list[tuple[str, ...]], codes: np.ndarray
    ) -> dict[str, str]:
        rare = [
            label
            for label in dict.fromkeys(labels)
            if label not in public
            and len(np.unique(log.client[np.array([label in cell for cell in cells])[codes]]))
            < SMALLEST
        ]
        return {label: label for label in labels} | {
            label: f"rare {kind} {i + 1}" for i, label in enumerate(rare)
        }

    state = names("state", list(log.rewards.states), list(zip(log.states)), log.state)
    measure = names("measure", [*log.rewards.measures, *log.excluded], list(log.cells), log.cell)
    rewards = Rewards(
        {state[label]: reward for label, reward in log.rewards.states.items()},
        {measure[label]: reward for label, reward in log.rewards.measures.items()},
    )
    return replace(
        log,
        states=tuple(state[label] for label in log.states),
        cells=tuple(tuple(measure[label] for label in cell) for cell in log.cells),
        excluded=tuple(measure[label] for label in log.excluded),
        rewards=rewards,
    )


def transition_table(mdp: MDP, private: bool) -> pd.DataFrame:
    """The chance of each next state, for each pair that may be shown.

    A private table is rounded and has no totals, since the hidden rows would follow from the
    difference.
    """
    state, measure = np.nonzero(showable(mdp, private))
    pairs = pd.DataFrame(
        {"state": np.take(mdp.states, state), "measure": np.take(mdp.measures, measure)}
    )
    chances = pd.DataFrame(
        mdp.transitions[state, measure], columns=[f"to {s}" for s in (*mdp.states, TAU)]
    )
    return (
        pairs.join(chances.round(2))
        if private
        else pairs.assign(incidents=mdp.uses[state, measure]).join(chances)
    )
