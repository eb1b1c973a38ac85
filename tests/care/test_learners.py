from dataclasses import replace

import numpy as np
import pytest

from second_opinion import care
from second_opinion.care.checks.stability import regret_table, seed_policies
from second_opinion.errors import InputError
from second_opinion.runtime.building.listings import listings
from second_opinion.runtime.seeds import seed_for
from tests.care.helpers import small_mdp

each_learner = pytest.mark.parametrize("learner", ["q-learning", "sarsa"])
DECAYING = care.Settings(alpha=1, gamma=1, epsilon=1, halving=4)


@pytest.mark.parametrize(("learner", "listing"), [("q-learning", "q_learning"), ("sarsa", "sarsa")])
def test_the_kernel_equals_the_chapters_listing(mdp, learner, listing):
    mdp = replace(mdp, counts=mdp.counts * (mdp.uses > 110)[..., None])  # some are unavailable
    rewards = []

    class Watched(listings("care").Simulator):
        def step(self, s, a):
            reward, s_next = super().step(s, a)
            rewards.append(reward)
            return reward, s_next

    settings = {"alpha": 0.3, "gamma": 0.9, "epsilon": 0.25, "episodes": 3000}
    world = Watched(mdp, np.random.default_rng(seed_for(7, learner)))
    rows = getattr(listings("care"), listing)(world, **settings)
    q = [[row.get(a, 0) for a in range(len(mdp.measures))] for row in rows]
    agent = care.learn(mdp, learner, care.Settings(**settings), seed=7)
    np.testing.assert_allclose(agent.q[0], q, atol=1e-12)
    assert agent.scores[0] == agent.curve.mean() == pytest.approx(sum(rewards) / 3000)
    assert not agent.policies[0][mdp.uses == 0].any()


@each_learner
def test_decaying_rates_converge_to_the_exact_solution(mdp, policies, learner):
    exact = care.state_values(mdp, policies["optimal"])
    errors = []
    for episodes in (10_000, 2_000_000):
        agents = care.learn(mdp, learner, replace(DECAYING, episodes=episodes), agents=3)
        errors.append(np.abs(agents.q.max(-1) - exact).max())
    assert (agents.policies == policies["optimal"]).all()
    # SARSA's values include the little exploration that is left.
    assert errors[1] < min(errors[0] / 3, 0.12 if learner == "sarsa" else 0.04)


@each_learner
def test_the_papers_settings_seldom_find_the_optimum(mdp, policies, learner):
    agents = care.learn(replace(mdp, starts=np.ones(4)), learner, care.Settings(), agents=1000)
    assert (agents.policies == policies["optimal"]).all((1, 2)).mean() == pytest.approx(
        0.08, abs=0.03
    )
    assert agents.policies[:, 0, 1].mean() == pytest.approx(0.36, abs=0.05)


@pytest.mark.slow
@each_learner
def test_learners_approach_the_known_optimum_of_icu_sepsis(sepsis, learner):
    mdp, _ = sepsis
    agent = care.learn(mdp, learner, replace(DECAYING, episodes=4_000_000, halving=20))
    # Acting at random returns 0.7801, so this closes nine tenths of the gap.
    assert care.exact_return(mdp, agent.policies[0]) == pytest.approx(0.8751, abs=0.0095)


def test_the_search_keeps_each_choice_for_the_next(mdp):
    settings, scores = care.tune(mdp, "sarsa", runs=20, episodes=300)
    assert scores["setting"].unique().tolist() == ["gamma", "epsilon", "alpha"]
    best = scores.loc[scores.groupby("setting")["estimate"].idxmax()].set_index("setting")
    assert best["value"].to_dict() == {name: getattr(settings, name) for name in best.index}
    assert best["estimate"]["alpha"] == care.learn(mdp, "sarsa", settings, 20).scores.mean()


def test_a_learner_that_never_explores_is_cut_off_in_a_loop():
    mdp = small_mdp([[[4, 0], [0, 1]]], [1], {"s": 0, "Tau": 1}, {"loop": 0, "end": -9})
    found = seed_policies(mdp, "sarsa", care.Settings(epsilon=0, episodes=3), seeds=2)
    assert regret_table(found)["endless"].tolist() == [1]


@pytest.mark.parametrize("wrong", [{"alpha": 1.5}, {"epsilon": -0.1}, {"episodes": 0}])
def test_impossible_settings_are_refused(mdp, wrong):
    with pytest.raises(InputError, match=f"{min(wrong)} is"):
        care.learn(mdp, "sarsa", care.Settings(**wrong))
