"""The care study: learning against plain Python, and reading a large log."""

import random
import tempfile
from pathlib import Path

from benchmarks.harness import Row, seconds
from second_opinion import care
from second_opinion.care.checks.held_out import importance_sampling
from second_opinion.care.checks.uncertainty import measure_values
from second_opinion.report.style import label
from second_opinion.runtime.building.listings import listings
from second_opinion.tables.writer import write_csv

PAPER_CLIENTS = 1115


def by_listing(mdp, learner, settings):
    """Train one agent with the chapter's listing, which the tests hold the kernel equal to."""
    plain = listings("care")
    train = {"q-learning": plain.q_learning, "sarsa": plain.sarsa}[learner]
    world = plain.Simulator(mdp, random)  # quicker than NumPy's, for one number at a time
    return train(world, settings.alpha, settings.gamma, settings.epsilon, settings.episodes)


def bench_learning():
    mdp, settings = care.published_mdp(), care.Settings(episodes=200_000)
    return [
        Row(
            f"{label(learner)}, 200,000 episodes",
            "the chapter's plain Python listing",
            seconds(lambda learner=learner: care.learn(mdp, learner, settings)),
            seconds(lambda learner=learner: by_listing(mdp, learner, settings)),
            15,
        )
        for learner in ("q-learning", "sarsa")
    ]


def _seconds_for(clients, work):
    """The incidents in a simulated log file, and the time of ``work`` on its episodes."""
    with tempfile.TemporaryDirectory() as folder:
        path, frame = Path(folder, "incidents.csv"), care.simulate_log(clients).log.frame()
        write_csv(frame, path)
        small = len(frame) < 500_000
        return len(frame), seconds(
            lambda: work(care.build_episodes(care.read_log(path))), 3 if small else 1, small
        )


def bench_million_incidents():
    incidents, time = _seconds_for(48 * PAPER_CLIENTS, lambda episodes: episodes.mdp.transitions)
    return Row(f"A care log of {incidents:,} incidents to its MDP", "limit", time, 10, 1)


def bench_growth():
    def analyse(episodes):
        worlds = care.resample_clients(episodes, 2000)
        current = care.baselines(episodes.mdp)["current"]
        measure_values(episodes.mdp, worlds, current)
        importance_sampling(episodes, current, 2000)

    (few, once), (many, tenfold) = (_seconds_for(n * PAPER_CLIENTS, analyse) for n in (1, 10))
    work = "Care log to intervals and importance sampling, at ten times the paper's size"
    return Row(work, "linear growth from the paper's size", tenfold, once * many / few, 0.8)
