import numpy as np
import pytest

from second_opinion import care
from second_opinion.care.checks.validation import stress_tests
from tests.care.helpers import FORCE, TALK

# Three standard errors, plus 0.015: clients with longer episodes supply more of the incidents.
TOLERANCE = 0.04


def test_the_log_has_the_papers_size_and_its_flaws():
    log = care.simulate_log().log
    frame = log.frame()
    assert frame["client"].nunique() == 1115
    assert len(frame) == pytest.approx(21_384, rel=0.05)
    assert frame["time"].dt.year.unique().tolist() == [2015, 2016, 2017]
    flow = care.build_episodes(log).flow.query("unit == 'incidents'")
    assert (flow["removed"] + flow["changed"]).iloc[1:].min() > 100
    assert frame.equals(care.simulate_log().log.frame())


def test_the_busiest_clients_fit_in_three_years():
    assert care.simulate_log(20_000, seed=3).log.time.max() < np.datetime64("2018-01-01")


@pytest.mark.parametrize("confounding", [0, 1])
def test_the_log_shows_the_published_transitions_whatever_the_confounding(mdp, confounding):
    seen = care.build_episodes(care.simulate_log(11_150, confounding=confounding).log).mdp
    common = mdp.uses > 800
    np.testing.assert_allclose(seen.transitions[common], mdp.transitions[common], atol=TOLERANCE)


def test_the_true_return_is_the_mean_return_of_simulated_episodes(mdp, policies):
    simulation = care.simulate_log(20_000)
    seen = care.build_episodes(simulation.log).mdp
    mean = (seen.counts * seen.step_rewards).sum() / seen.starts.sum()
    assert simulation.true_return(mdp, policies["staff-mix"]) == pytest.approx(mean, abs=0.06)


def test_adjusting_for_severity_recovers_what_force_truly_does():
    simulation = care.simulate_log(20_000, confounding=1)
    frame = simulation.log.frame().sort_index().assign(severe=simulation.severe)
    gap = frame.groupby("client")["time"].diff().shift(-1).dt.total_seconds() / 86_400
    rows = frame.assign(ends=gap > 9)[gap.notna() & (frame["aggression"] == "pp")]
    forced = rows[rows["measure"] == FORCE]
    assert forced["severe"].mean() > 0.9 > 0.1 > rows[rows["measure"] == TALK]["severe"].mean()
    adjusted = forced.groupby("severe")["ends"].mean() @ rows["severe"].value_counts(normalize=True)
    truth = simulation.truth.transitions[:, 3, simulation.truth.measures.index(FORCE), -1].mean()
    assert adjusted == pytest.approx(truth, abs=TOLERANCE)
    assert truth > forced["ends"].mean() + 0.2


def test_each_broken_assumption_bends_the_promise_its_own_way():
    table = stress_tests(11_150).set_index("scenario")
    error, regret = table["promises"] - table["delivers"], table["best"] - table["delivers"]
    assert abs(error["assumptions hold"]) < 0.1 and regret["assumptions hold"] < 0.05
    assert error["strong confounding"] > 1 and regret["strong confounding"] > 1
    assert error["measures missing at random"] > 0.1
    assert error["talking also listed"] < error["assumptions hold"] - 0.1
    assert error["long episodes only"] < -3
