"""The care study: learning against plain Python, and reading a large log."""

import random
import tempfile
from bisect import bisect
from itertools import accumulate
from pathlib import Path

from benchmarks.harness import Row, seconds
from second_opinion import care
from second_opinion.report.style import label
from second_opinion.tables.writer import write_csv

PAPER_CLIENTS = 1115


def plain_learner(mdp, learner, settings, uniform):
    """The update rules as a plain loop over lists. The tests hold the kernel equal to it."""
    starts = list(accumulate((mdp.starts / mdp.starts.sum()).tolist()))
    following, rewards = mdp.transitions.cumsum(-1).tolist(), mdp.step_rewards.tolist()
    options = [[a for a, n in enumerate(row) if n] for row in mdp.uses.tolist()]
    alpha, gamma, epsilon, tau = settings.alpha, settings.gamma, settings.epsilon, len(options)
    q, total = [[0.0] * len(mdp.measures) for _ in options], 0.0

    def choose(s, u):
        if u < epsilon:
            return options[s][int(u / epsilon * len(options[s]))]
        return max(options[s], key=q[s].__getitem__)

    for _ in range(settings.episodes):
        s = bisect(starts, uniform())
        a = choose(s, uniform())
        while True:
            t = bisect(following[s][a], uniform())
            reward = rewards[s][a][t]
            total += reward
            if t == tau:
                q[s][a] += alpha * (reward - q[s][a])
                break
            u = uniform()
            b = choose(t, u if learner == "sarsa" else 1)
            q[s][a] += alpha * (reward + gamma * q[t][b] - q[s][a])
            s, a = t, b if learner == "sarsa" else choose(t, u)
    return q, total


def bench_learning():
    mdp, settings = care.published_mdp(), care.Settings(episodes=200_000)
    return [
        Row(
            f"{label(learner)}, 200,000 episodes",
            "a plain Python loop over lists",
            seconds(lambda learner=learner: care.learn(mdp, learner, settings)),
            seconds(lambda learner=learner: plain_learner(mdp, learner, settings, random.random)),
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
        care.measure_values(episodes.mdp, worlds, care.baselines(episodes.mdp)["current"])
        care.held_out(episodes, 2000)

    (few, once), (many, tenfold) = (_seconds_for(n * PAPER_CLIENTS, analyse) for n in (1, 10))
    work = "Care log to intervals and held-out clients, at ten times the paper's size"
    return Row(work, "linear growth from the paper's size", tenfold, once * many / few, 0.8)
