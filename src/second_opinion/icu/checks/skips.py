"""What Dr. Agent's two agents choose (the paper's Table 3), and whether they choose at all."""

import numpy as np
import pandas as pd
from scipy.stats import entropy, t

from second_opinion.evaluation.resampling import differences, intervals, resample
from second_opinion.evaluation.scorers import Statistic, patient_totals
from second_opinion.icu.experiment import Run
from second_opinion.icu.scoring import keys

AGENTS = ("primary", "history")


def uniform_skip(window: int) -> tuple[float, float]:
    """The mean and standard deviation of ``k`` drawn uniformly from 1 to ``window``."""
    return (window + 1) / 2, ((window**2 - 1) / 12) ** 0.5


def _choices(run: Run) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each test hour: its sample, its split, the sampled skips and the policies."""
    (samples, split), fits = run.test_samples(), run.fits["dr-agent"]
    # A label of the whole stay stands for each of its hours.
    hours, prefix = (1, "") if run.task.hourly else (run.task.hour[samples], "stay_")
    skips, policy = (
        np.concatenate([getattr(each, prefix + name) for each in fits], dtype=float)
        for name in ("skips", "policy")
    )
    return samples.repeat(hours), split.repeat(hours), skips, policy


def _moments(_: np.ndarray, k: np.ndarray, patient: np.ndarray) -> Statistic:
    totals = patient_totals(patient, np.ones_like(k), k, k**2)

    def statistic(weights: np.ndarray) -> dict[str, np.ndarray]:
        n, first, second = totals @ weights
        return {"skip_mean": first / n, "skip_sd": np.sqrt(second / n - (first / n) ** 2)}

    return statistic


def skip_results(run: Run) -> pd.DataFrame:
    """Results rows named ``metric/agent``, for Dr. Agent on the test stays.

    ``skip_mean`` and ``skip_sd`` describe the sampled ``k``, on the hours of events if the task is
    binary; ``skip_gap`` is the history agent's mean minus the primary's. Over all hours,
    ``entropy`` is the policy's mean entropy as a share of ``log K``, and ``responsiveness`` is the
    entropy of the mean policy minus that: 0 if the policy ignores what it sees.
    """
    sample, split, skips, policy = _choices(run)
    at = run.task.target[sample, 0] == 1 if run.task.kind == "binary" else slice(None)
    patient, protocol = run.cohort.patient[run.task.stay[sample[at]]], run.protocol
    by_agent = dict(zip(AGENTS, skips[at].T, strict=True))
    draws = resample(
        patient, by_agent, patient, split[at], _moments, protocol.resamples, protocol.seed
    )
    rows = {f"{metric}/{agent}": row for (agent, metric), row in intervals(draws).iterrows()}
    rows["skip_gap"] = differences(draws, "primary").loc["history", "skip_mean"]
    window = policy.shape[2]
    each = [policy[split == number] for number in np.unique(split)]
    own = np.mean([entropy(p, base=window, axis=2).mean(0) for p in each], axis=0)
    pooled = np.mean([entropy(p.mean(0), base=window, axis=1) for p in each], axis=0)
    mean, sd = uniform_skip(window)
    points = {"window": window, "skip_mean/uniform": mean, "skip_sd/uniform": sd}
    points |= {"entropy/uniform": 1, "responsiveness/uniform": 0}
    for agent, kept, overall in zip(AGENTS, own, pooled, strict=True):
        points |= {f"entropy/{agent}": kept, f"responsiveness/{agent}": overall - kept}
    if not run.task.hourly:
        moves = np.concatenate([each.sampled_range for each in run.fits["dr-agent"]])
        points |= {"sampled_range/median": np.median(moves), "sampled_range/most": moves.max()}
    rows |= {metric: pd.Series({"estimate": float(value)}) for metric, value in points.items()}
    table = pd.DataFrame(rows).T.reset_index(names="metric")
    return table.assign(**keys(run), model="dr-agent")


def entropy_history(run: Run) -> pd.DataFrame:
    """``entropy`` in training, as a share of ``log K``, by ``split``, ``epoch`` and ``agent``."""
    histories = {
        split.name: f.history for split, f in zip(run.splits, run.fits["dr-agent"], strict=True)
    }
    wide = pd.concat(histories, names=["split"]).reset_index("split")
    wide = wide.rename(columns={f"entropy_{agent}": agent for agent in AGENTS})
    return wide.melt(["split", "epoch"], AGENTS, "agent", "entropy")


def stay_skips(run: Run, stay: int) -> np.ndarray:
    """One draw of the skips, (hours, agents), of a stay in the first test set."""
    samples = run.task.samples_of(run.splits[0].test)
    hours = pd.Series(run.task.hour[samples]).groupby(run.task.stay[samples]).max()
    return run.fits["dr-agent"][0].stay_skips[hours.index.repeat(hours) == stay]


def planted_lag_results(scores: pd.DataFrame) -> pd.DataFrame:
    """The positive control's scores as results rows: means over repeats, with t intervals."""
    names = {"primary": "true_lag_primary", "history": "true_lag_history"}
    long = scores.rename(columns=names).melt(["labels", "model", "repeat"], var_name="metric")
    rows = long.groupby(["labels", "model", "metric"], sort=False).value.agg(
        ["mean", "sem", "size"]
    )
    half = rows["sem"] * t.ppf(0.975, rows["size"] - 1)
    bounds = {"estimate": rows["mean"], "low": rows["mean"] - half, "high": rows["mean"] + half}
    rows = pd.DataFrame(bounds).clip(0, 1).reset_index().rename(columns={"labels": "part"})
    about = {"cohort": "simulated", "task": "planted_lag", "data": "simulated"}
    return rows.assign(**about, metric=rows.metric + "/" + rows.part)
