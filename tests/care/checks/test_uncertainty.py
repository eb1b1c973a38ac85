from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from second_opinion import care
from second_opinion.care.checks.held_out import importance_sampling
from second_opinion.care.checks.uncertainty import measure_values, policy_gains, policy_values
from second_opinion.care.checks.validation import coverage, held_out_errors
from tests.care.helpers import FORCE, TALK, small_mdp, write_log


def episodes_of(folder, rows):
    return care.build_episodes(care.read_log(write_log(folder, rows)))


def test_resampling_keeps_each_clients_episodes_together(tmp_path):
    rows = [("a", 20 * i, "va", TALK) for i in range(4)] + [
        ("b", 20 * i, "pp", TALK) for i in range(6)
    ]
    draws = care.resample_clients(episodes_of(tmp_path, rows), 420)
    starts, times = np.unique(draws.starts, axis=0, return_counts=True)
    assert starts.tolist() == [[0, 10], [3, 5], [6, 0]]
    assert times / 420 == pytest.approx([0.25, 0.5, 0.25], abs=0.07)
    assert (draws.counts.sum((2, 3)) == draws.starts).all()


def test_the_posterior_gives_the_analytic_interval_and_chance():
    mdp = small_mdp(
        [[[30, 20], [30, 20], [0, 0]]], [1], {"s": -1, "Tau": 0}, dict.fromkeys("abc", 0)
    )
    draws, policy = care.posterior(mdp, 20_000), care.fixed_policy(mdp, {"s": "a"})
    ends = stats.beta(20.5, 30.5).ppf([0.025, 0.975])
    row = policy_values(mdp, draws, {"a": policy}).iloc[0]
    assert [row.estimate, row.low, row.high] == pytest.approx([-1.5, *(1 - 1 / ends)], rel=0.02)
    assert measure_values(mdp, draws, policy)["chance"].tolist() == pytest.approx(
        [0.5, 0.5], abs=0.02
    )


def test_differences_are_paired(mdp, policies):
    gains = policy_gains(mdp, care.posterior(mdp, 500), policies, policies["current"]).set_index(
        "policy"
    )
    assert gains.loc["optimal"].tolist() == [0, 0, 0]
    assert gains.loc["most-frequent", "estimate"] == pytest.approx(-1.9854 + 1.8855, abs=1e-4)


def test_a_measure_that_one_client_alone_had_gets_no_interval(tmp_path):
    rows = [(c, 20 * i, "va", FORCE if c == i == 0 else TALK) for c in range(20) for i in range(3)]
    episodes = episodes_of(tmp_path, rows)
    force = {"force": care.fixed_policy(episodes.mdp, {"va": FORCE})}
    row = policy_values(episodes.mdp, care.resample_clients(episodes, 200), force).iloc[0]
    assert row.estimate == -1 and np.isnan(row.low)


def test_importance_sampling_by_hand(tmp_path):
    rows = [
        ("a", 0, "pp", TALK),
        ("a", 1, "pp", TALK),
        ("a", 20, "pp", TALK),
        ("a", 40, "pp", FORCE),
        ("a", 60, "pp", TALK),
    ]
    episodes = episodes_of(tmp_path, rows)
    talk = care.fixed_policy(episodes.mdp, {"pp": TALK})
    found = importance_sampling(episodes, talk, draws=10)
    long, short = (4 / 3) ** 2, 4 / 3
    assert found["estimate"] == pytest.approx((long * -3 + short * 1) / (long + short))
    assert found["effective episodes"] == pytest.approx((long + short) ** 2 / (long**2 + short**2))


def test_both_estimators_find_the_simulators_truth(mdp, policies):
    simulation = care.simulate_log(20_000, seed=1)
    episodes = care.build_episodes(simulation.log)
    near = 0.75 * policies["staff-mix"] + 0.25 * policies["current"]  # its weights have a variance
    truth = simulation.true_return(mdp, near)
    assert truth > simulation.true_return(mdp, policies["staff-mix"]) + 0.4
    assert importance_sampling(episodes, near, draws=2)["estimate"] == pytest.approx(
        truth, abs=0.08
    )
    assert care.exact_return(episodes.mdp, near) == pytest.approx(truth, abs=0.08)


def test_held_out_clients_remove_the_optimism_of_the_training_mdp():
    errors = held_out_errors(60).set_index(["policy", "judged by"])
    assert errors.loc[("optimal", "training MDP"), "low"] > 0.05
    assert errors.loc[("optimal", "held-out MDP"), "estimate"] == pytest.approx(0, abs=0.08)
    assert errors.loc[("staff-mix", "importance sampling"), "coverage"] > 0.85


@pytest.mark.slow
def test_the_interval_covers_the_truth_over_1000_logs():
    covered = coverage(1000, seed=1).set_index("method")
    assert 0.92 <= covered.loc["resampling clients", "estimate"] <= 0.98
    assert covered["width"].idxmin() == "dirichlet posterior"


def test_more_data_narrows_the_interval_by_its_square_root(mdp, policies):
    def width(times):
        more = replace(mdp, counts=mdp.counts * times, starts=mdp.starts * times)
        row = policy_values(more, care.posterior(more, 2000), policies).iloc[0]
        return row.high - row.low

    assert width(1) / width(16) == pytest.approx(4, rel=0.1)
