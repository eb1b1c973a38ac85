from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from second_opinion import care
from second_opinion.errors import InputError
from second_opinion.runtime.building.listings import listings
from tests.care.helpers import NONE, small_mdp, transitions

# Exact returns with the implied and with the uniform start, computed independently.
KNOWN = {
    "random": (-4.8150, -4.6177),
    "staff-mix": (-3.7998, -3.4648),
    "most-frequent": (-1.9854, -1.8738),
    "current": (-1.8855, -1.6451),
    "optimal": (-1.8855, -1.6451),
    "no measure for va": (-2.0004, -1.7521),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_returns_of_the_published_counts(mdp, policies, name):
    policy = policies.get(name, care.fixed_policy(mdp, care.paper_policy() | {"va": NONE}))
    returns = [care.exact_return(m, policy) for m in (mdp, replace(mdp, starts=np.ones(4)))]
    assert returns == pytest.approx(KNOWN[name], abs=5e-5)


def test_published_counts_match_their_source(mdp, data):
    source = pd.read_csv(data("care-incidents") / "transition_counts.csv", index_col=[0, 1, 2])
    assert transitions(mdp) == source["count"].drop("preventive measures", level=1).to_dict()
    assert mdp.starts.tolist() == [4548, 913, 1108, 10108]


def test_the_optimum_depends_on_the_costs_but_not_on_the_discount(mdp, policies):
    assert (care.optimal_policy(mdp, gamma=0.2) == policies["current"]).all()
    free = care.optimal_policy(mdp.rescaled(measures=0))
    assert (free != policies["current"]).any(-1).sum() == 3


def test_known_returns_of_icu_sepsis(sepsis):
    mdp, expert = sepsis
    policies = np.ones((715, 25)), expert + 1e-12, care.optimal_policy(mdp)
    returns = [care.exact_return(mdp, policy) for policy in policies]
    assert returns == pytest.approx([0.7801, 0.7818, 0.8751], abs=5e-5)


def test_a_geometric_episode_has_its_analytic_value():
    mdp = small_mdp([[[3, 1]]], [1], {"s": -2, "Tau": 1}, {"a": -1})
    assert care.exact_return(mdp, np.ones((1, 1))) == pytest.approx(4 * -1 + 3 * -2 + 1)
    step = -1 + 0.75 * -2 + 0.25
    assert care.state_values(mdp, np.ones((1, 1)), 0.5) == pytest.approx([step / (1 - 0.375)])


@given(st.integers(0, 10**6))
def test_policy_iteration_finds_the_best_policy_that_ends(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 5, (3, 3, 4)) * (rng.random((3, 3, 4)) < 0.35)
    counts[np.arange(3), rng.integers(3, size=3), -1] += 1
    states = dict(zip("xyz", -rng.integers(2, size=3), strict=True)) | {"Tau": 1}
    measures = dict(zip("abc", -3 * rng.integers(2, size=3), strict=True))
    mdp = small_mdp(counts, [1, 2, 3], states, measures)
    every = care.exact_return(mdp, np.array(list(product(np.eye(3), repeat=3))))
    assert care.exact_return(mdp, care.optimal_policy(mdp)) == pytest.approx(np.nanmax(every))


@given(st.integers(0, 10**6), st.sampled_from([0.2, 0.9, 1]))
def test_the_solver_equals_the_chapters_listing(seed, gamma):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 9, (3, 3, 4))
    counts[np.arange(3), rng.integers(3, size=3)] = 0  # each state lacks one measure
    states = dict(zip("xyz", -rng.integers(5, size=3), strict=True)) | {"Tau": 1}
    measures = dict(zip("abc", -rng.integers(3, size=3), strict=True))
    mdp = small_mdp(counts, [1, 2, 3], states, measures)
    plain = listings("care")
    rewards = plain.reward_table(mdp.rewards, mdp.states, mdp.measures)
    _, values = plain.policy_iteration(plain.chances(counts), rewards, gamma)
    assert care.state_values(mdp, care.optimal_policy(mdp, gamma), gamma) == pytest.approx(values)


def test_a_stack_is_solved_as_its_members_are(mdp):
    stack = care.posterior(replace(mdp, counts=mdp.counts // 30), 8)
    members = [
        replace(mdp, counts=c, starts=s) for c, s in zip(stack.counts, stack.starts, strict=True)
    ]
    expected = [care.exact_return(member, care.optimal_policy(member)) for member in members]
    assert care.exact_return(stack, care.optimal_policy(stack)) == pytest.approx(expected)


def test_an_unseen_pair_is_unavailable_and_not_free():
    mdp = small_mdp([[[0, 0], [0, 5]]], [5], {"s": 0, "Tau": 1}, {"free": 0, "costly": -9})
    assert care.choices(mdp, care.optimal_policy(mdp)) == {"s": "costly"}
    assert care.exact_return(mdp, care.baselines(mdp)["random"]) == -8
    assert np.isnan(care.exact_return(mdp, care.fixed_policy(mdp, {"s": "free"})))


def test_a_free_loop_has_no_return_and_is_not_optimal():
    mdp = small_mdp([[[4, 0], [0, 1]]], [1], {"s": 0, "Tau": 1}, {"loop": 0, "end": -9})
    loop = care.fixed_policy(mdp, {"s": "loop"})
    assert np.isnan(care.exact_return(mdp, loop))
    assert care.choices(mdp, care.optimal_policy(mdp)) == {"s": "end"}
    with pytest.raises(InputError, match="never end.*'loop' after 's'"):
        care.play(mdp, loop, runs=1)


def test_a_loop_that_no_episode_reaches_does_no_harm():
    mdp = small_mdp([[[0, 0, 1]], [[0, 1, 0]]], [1, 0], {"s": 0, "t": 0, "Tau": 1}, {"a": 0})
    assert care.exact_return(mdp, np.ones((2, 1))) == 1


def test_rewards_that_pay_for_looping_are_refused():
    mdp = small_mdp([[[4, 0], [0, 1]]], [1], {"s": 1, "Tau": 1}, {"loop": 0, "end": 0})
    with pytest.raises(InputError, match="never end.*state_rewards"):
        care.optimal_policy(mdp)
