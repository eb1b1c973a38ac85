"""A positive control: can the agents find a lag that is really there?

Every input is white noise. A label at hour ``t`` depends only on the first input at ``t - lag``,
where the lag differs between patients and shows in their demographics. The state ``h_(t-lag)`` has
just read that value, so the right skip is ``k = lag``, which chance picks one time in ten.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import t

from second_opinion.evaluation.ranking import auroc
from second_opinion.icu.cohort import Split
from second_opinion.icu.networks.dr_agent import DrAgent
from second_opinion.icu.tasks import Task
from second_opinion.icu.training import fit
from second_opinion.runtime.jobs import run_jobs

LAGS = np.array([3, 5, 7])
HOURS, WINDOW = 24, 10
#: A small network, with a learning rate to suit the few steps that it takes.
SETTINGS = {"hidden_size": 16, "agent_size": 16, "window": WINDOW, "dropout": 0.0}
SETTINGS |= {"learning_rate": 0.01, "batch_size": 64}
VARIANTS: dict[str, dict[str, Any]] = {
    "dr-agent": {},
    "dr-agent/likelihood-reward": {"reward": "likelihood", "discount": 0.0},
    "dr-agent/random-skip": {"skip": "random"},
}


@dataclass(frozen=True, repr=False)
class PlantedLag:
    """A cohort's arrays and task, with each stay's true ``lag`` and each sample's true ``risk``."""

    inputs: np.ndarray
    offsets: np.ndarray
    static: np.ndarray
    task: Task
    lag: np.ndarray
    risk: np.ndarray


def plant_lag(stays: int, hourly: bool, seed: int) -> PlantedLag:
    """Stays of 24 hours, labelled at each hour past the window or else at the last alone."""
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(stays * HOURS, 2)).astype(np.float32)
    offsets, lag = np.arange(stays + 1) * HOURS, rng.choice(LAGS, stays)
    hours = np.arange(WINDOW + 1 if hourly else HOURS, HOURS + 1)
    stay, hour = np.repeat(np.arange(stays), len(hours)), np.tile(hours, stays)
    risk = expit(4 * inputs[offsets[stay] + hour - 1 - lag[stay], 0])
    target = (rng.random(len(risk)) < risk)[:, None].astype(np.float32)
    task = Task("planted_lag", "binary", hourly, ("event",), stay, hour, target)
    return PlantedLag(inputs, offsets, (lag[:, None] == LAGS).astype(np.float32), task, lag, risk)


def positive_control(
    stays: int = 1500, epochs: int = 15, repeats: int = 1, seed: int = 0, device: str = "cpu"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Train each variant with hourly labels and with one label a stay, and see what it chooses.

    Returns two frames about the test stays, with a ``repeat`` for each fresh cohort and seed. The
    first has, for each ``labels`` and ``model``, its ``auroc``, the ``best_auroc`` of the true
    risk, and the mean probability that the ``primary`` and ``history`` agents give the true lag.
    The second has the mean ``probability`` of each skip ``k``, by ``agent`` and true ``lag``.
    """
    jobs = [
        {"labels": labels, "model": model, "repeat": repeat}
        for labels in ("hourly", "whole stay")
        for model in VARIANTS
        for repeat in range(repeats)
    ]
    shared = {"stays": stays, "epochs": epochs, "seed": seed, "device": device}
    scores, policies = zip(*run_jobs(_trial, jobs, shared, "Planted lag"), strict=True)
    return pd.DataFrame(scores), pd.concat(policies, ignore_index=True)


def planted_lag_results(scores: pd.DataFrame) -> pd.DataFrame:
    """The positive control's scores as a results frame: means over repeats, with t intervals."""
    names = {"primary": "true_lag_primary", "history": "true_lag_history"}
    long = scores.rename(columns=names).melt(["labels", "model", "repeat"], var_name="metric")
    rows = []
    for (labels, model, metric), fits in long.groupby(["labels", "model", "metric"], sort=False):
        mean = fits["value"].mean()
        half = fits["value"].sem() * t.ppf(0.975, len(fits) - 1)
        low, high = np.clip([mean - half, mean + half], 0, 1)
        row = {"model": model, "metric": f"{metric}/{labels}", "estimate": mean}
        by_split = [("planted", fit.repeat, fit.value) for fit in fits.itertuples()]
        rows.append(row | {"low": low, "high": high, "by_split": by_split})
    return pd.DataFrame(rows).assign(cohort="simulated", task="planted_lag", data="simulated")


def _trial(
    labels: str, model: str, repeat: int, stays: int, epochs: int, seed: int, device: str
) -> tuple[dict[str, Any], pd.DataFrame]:
    data = plant_lag(stays, labels == "hourly", seed + repeat)
    split = Split("planted", *np.split(np.arange(stays), [stays * 70 // 100, stays * 85 // 100]))
    problem = data.inputs, data.offsets, data.static, data.task, split
    settings = SETTINGS | VARIANTS[model]
    result = fit(*problem, DrAgent, settings, epochs, epochs, seed + repeat, device, True)
    assert result.skips is not None
    policies = result.skips.policy[result.skips.at]

    test = data.task.samples_of(split.test)
    lag, target = data.lag[data.task.stay[test]], data.task.target[test, 0]
    primary, history = policies[np.arange(len(lag)), :, lag - 1].mean(0, dtype=float)
    keys = {"labels": labels, "model": model, "repeat": repeat}
    scores = {
        "auroc": auroc(target, result.test[:, 0]),
        "best_auroc": auroc(target, data.risk[test]),
    }
    policy = [
        keys | {"agent": agent, "lag": true, "k": k, "probability": float(probability)}
        for i, agent in enumerate(("primary", "history"))
        for true in np.unique(lag)
        for k, probability in enumerate(policies[lag == true, i].mean(0), 1)
    ]
    return keys | scores | {"primary": primary, "history": history}, pd.DataFrame(policy)
