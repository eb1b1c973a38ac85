import numpy as np
import pytest

from second_opinion import care
from second_opinion.care.checks.best_trained import describe, pick
from second_opinion.runtime.seeds import seed_for
from tests.care.helpers import NONE


def test_both_readings_pick_from_the_same_agents(mdp):
    settings = care.Settings(episodes=50)
    picks = pick(mdp, settings, repeats=2)
    agents = care.learn(mdp, "sarsa", settings, 100, seed_for(0, "repeat", 1))
    assert (picks["sarsa", "by-training"][1] == agents.policies[agents.scores.argmax()]).all()
    evaluated = care.exact_return(mdp, picks["sarsa", "by-evaluation"][1])
    assert evaluated == pytest.approx(care.exact_return(mdp, agents.policies).max())


def test_each_repeat_is_described_and_the_interval_spans_them(mdp, policies):
    current = policies["current"]
    other = care.fixed_policy(mdp, care.paper_policy() | {"va": NONE})
    repeats = np.array([other, current, other])
    table, (low, high) = describe(mdp, care.posterior(mdp, 2000), repeats, current)
    known = -2.0004 + 1.8855
    assert table["estimate"].tolist() == pytest.approx([known, 0, known], abs=1e-4)
    assert table["differences"].tolist() == [1, 0, 1]
    assert table["seed"].tolist() == [0, 1, 2]
    assert table["low"].min() < low < known and 0 < high < table["high"].max()
