"""Exact values and the optimal policy.

A policy is an array (..., S, A) of the chance of each measure in each state. Its values solve the
linear system ``v = r + gamma P v``, where ``r`` and ``P`` are a step's mean reward and transitions
under the policy. Policy iteration alternates that solution with taking the best measure of
``q(s, a) = sum over s' of P(s, a, s') (r(a) + r(s') + gamma v(s'))``.
"""

from collections.abc import Mapping

import numpy as np

from second_opinion.care.mdp import MDP, shares
from second_opinion.errors import InputError

# Without a cost for each step, a loop of free measures would tie with the best way to end the
# episode.
TIE_COST = 1e-9


def greedy(mdp: MDP, scores: np.ndarray) -> np.ndarray:
    """The policy that takes the best available measure by ``scores``; the first if tied."""
    available = mdp.uses > 0
    best = np.where(available, scores, -np.inf).argmax(-1)
    return np.eye(len(mdp.measures))[best] * available


def fixed_policy(mdp: MDP, choices: Mapping[str, str]) -> np.ndarray:
    """The policy that takes the measure named for each state."""
    taken = [mdp.measures.index(choices[state]) for state in mdp.states]
    return np.eye(len(mdp.measures))[taken]


def choices(mdp: MDP, policy: np.ndarray) -> dict[str, str]:
    """The measure that a policy takes in each state, or ``several`` if chance decides."""
    likeliest = np.take(mdp.measures, policy.argmax(-1))
    names = np.where(policy.max(-1) < 1, "several", likeliest)
    return dict(zip(mdp.states, names.tolist(), strict=True))


def _reaching(moves: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The states from which some sequence of ``moves`` (..., S, S) leads to one of ``targets``."""
    while True:
        one_move_away = (moves & targets[..., None, :]).any(-1)
        wider = targets | one_move_away
        if (wider == targets).all():
            return wider
        targets = wider


def state_values(
    mdp: MDP, policy: np.ndarray, gamma: float = 1, step_cost: float = 0
) -> np.ndarray:
    """The expected return from each state (..., S). A policy chooses among its available measures.

    The value is NaN where an episode may reach a state with none of them, or, undiscounted, never
    end.
    """
    policy = shares(policy * (mdp.uses > 0))
    step = np.einsum("...sa,...sat->...st", policy, mdp.transitions)
    reward = (policy * _mean_rewards(mdp)).sum(-1) - step_cost
    moves = step[..., :-1]
    has_measure = policy.sum(-1) > 0
    can_end = _reaching(moves > 0, step[..., -1] > 0)
    sound = can_end if gamma == 1 else has_measure
    undefined = _reaching(moves > 0, ~sound)
    system = np.eye(len(mdp.states)) - gamma * moves * ~undefined[..., None]
    values = np.linalg.solve(system, reward[..., None])[..., 0]
    return np.where(undefined, np.nan, values)


def _mean_rewards(mdp: MDP) -> np.ndarray:
    return np.einsum("...sat,sat->...sa", mdp.transitions, mdp.step_rewards)


def action_values(mdp: MDP, values: np.ndarray, gamma: float = 1) -> np.ndarray:
    """``q(s, a)`` when later steps are worth ``values``; NaN where the measure is unavailable."""
    later = np.einsum("...sat,...t->...sa", mdp.transitions[..., :-1], np.nan_to_num(values))
    return np.where(mdp.uses > 0, _mean_rewards(mdp) + gamma * later, np.nan)


def exact_return(mdp: MDP, policy: np.ndarray) -> np.ndarray:
    """The expected undiscounted return of an episode: by this, policies are compared."""
    weighted = shares(mdp.starts) * state_values(mdp, policy)
    return np.where(mdp.starts > 0, weighted, 0).sum(-1)


def optimal_policy(mdp: MDP, gamma: float = 1) -> np.ndarray:
    """Policy iteration, from the staff's own mix, under which every observed episode ended."""
    seen = mdp.uses.any(-1)
    values = state_values(mdp, mdp.uses, gamma, TIE_COST)
    while True:
        policy = greedy(mdp, action_values(mdp, values, gamma))
        before = values
        values = state_values(mdp, policy, gamma, TIE_COST)
        if np.isnan(values[seen]).any():
            raise InputError(
                "These rewards make it pay to prolong an episode, so the best policy's episodes "
                "never end. Make every value of state_rewards and measure_rewards, except Tau's, "
                "zero or negative."
            )
        if (values - before)[seen].max() < TIE_COST:
            return policy


def baselines(mdp: MDP, current: Mapping[str, str] | None = None) -> dict[str, np.ndarray]:
    """The policies that need no learning. ``current`` is the most frequent, unless it is stated."""
    frequent = greedy(mdp, mdp.uses)
    return {
        "random": shares(mdp.uses > 0),
        "staff-mix": shares(mdp.uses),
        "most-frequent": frequent,
        "current": fixed_policy(mdp, current) if current else frequent,
        "optimal": optimal_policy(mdp),
    }


def require_ending(mdp: MDP, policy: np.ndarray, context: str) -> None:
    """Refuse a policy whose episodes never end. ``context`` opens the message."""
    if np.isnan(exact_return(mdp, policy)):
        step = np.einsum("sa,sat->st", policy, mdp.transitions)
        can_end = _reaching(step[:, :-1] > 0, step[:, -1] > 0)
        stuck = mdp.uses.any(-1) & ~can_end
        state = mdp.states[stuck.argmax()]
        raise InputError(
            f"{context}, episodes never end: in the data, {choices(mdp, policy)[state]!r} after "
            f"{state!r} never leads on to Tau. Use a longer log or a smaller gap_days, or merge "
            "rare labels."
        )
