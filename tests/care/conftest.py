import numpy as np
import pytest

from second_opinion import care
from second_opinion.audit import recording
from second_opinion.audit.record import load_record


@pytest.fixture(scope="session")
def mdp():
    return care.published_mdp()


@pytest.fixture(scope="session")
def policies(mdp):
    return care.baselines(mdp, care.paper_policy())


@pytest.fixture(scope="session")
def experiment(mdp, policies):
    return care.run_experiment(mdp, policies, tuning_runs=10, episodes=1000, runs=1500)


@pytest.fixture(scope="session")
def small_record(tmp_path_factory):
    folder = tmp_path_factory.mktemp("care") / "record"
    recording.record(care.STUDY, "quick", folder)
    return folder


@pytest.fixture(scope="session")
def results(small_record):
    return load_record(small_record).of("care")


@pytest.fixture(scope="session")
def sepsis(data):
    """ICU-Sepsis (Choudhary et al. 2024) and its expert. Its last state absorbs, so it is Tau."""
    with np.load(data("icu-sepsis") / "dynamics.npz") as file:
        counts, starts, expert = file["tx_mat"][:-1], file["d_0"][:-1], file["expert_policy"][:-1]
    states, measures = tuple(map(str, range(715))), tuple(map(str, range(25)))
    survival = dict.fromkeys((*states, "Tau"), 0) | {"714": 1}
    rewards = care.Rewards(survival, dict.fromkeys(measures, 0))
    return care.MDP(states, measures, counts, starts, rewards), expert
