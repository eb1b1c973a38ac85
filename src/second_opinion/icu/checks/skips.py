"""What Dr. Agent's two agents choose (the paper's Table 3), and whether they choose at all."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import entr

from second_opinion.evaluation.fits import score_fits
from second_opinion.evaluation.scorers import Statistic, patient_totals
from second_opinion.icu.experiment import Run
from second_opinion.icu.scoring import keys, named_fits, results_frame
from second_opinion.icu.training import Fit, Skips

AGENTS = ("primary", "history")


def uniform_skip(window: int) -> tuple[float, float]:
    """The mean and standard deviation of ``k`` drawn uniformly from 1 to ``window``."""
    return (window + 1) / 2, ((window**2 - 1) / 12) ** 0.5


def _skips(fit: Fit) -> Skips:
    assert fit.skips is not None
    return fit.skips


def _choices(fit: Fit, hourly: bool) -> np.ndarray:
    """For each test hour and agent, the sampled skip, then the policy: (hours, agents, 1 + K)."""
    skips = _skips(fit)
    choices = np.concatenate([skips.k[..., None], skips.policy], axis=2, dtype=np.float32)
    return choices[skips.at] if hourly else choices


def _agent_scorer(counted: np.ndarray, choices: np.ndarray, patient: np.ndarray) -> Statistic:
    """One agent's measures, from its ``choices`` (hours, 1 + K)."""
    k, policy = choices[:, 0], choices[:, 1:]
    most = np.log(policy.shape[1])
    moments = patient_totals(patient, counted, counted * k, counted * k**2)
    entropies = patient_totals(patient, np.ones_like(k), entr(policy).sum(axis=1))
    policies = patient_totals(patient, *policy.T)

    def statistic(weights: np.ndarray) -> dict[str, np.ndarray]:
        n, first, second = moments @ weights
        hours, entropy = entropies @ weights
        pooled = entr(policies @ weights / hours).sum(axis=0)
        return {
            "skip_mean": first / n,
            "skip_sd": np.sqrt(second / n - (first / n) ** 2),
            "entropy": entropy / hours / most,
            "responsiveness": (pooled - entropy / hours) / most,
        }

    return statistic


def _skip_scorer(counted: np.ndarray, choices: np.ndarray, patient: np.ndarray) -> Statistic:
    agents = {
        agent: _agent_scorer(counted[:, i, 0], choices[:, i], patient)
        for i, agent in enumerate(AGENTS)
    }

    def statistic(weights: np.ndarray) -> dict[str, np.ndarray]:
        weights = weights.astype(float)
        values = {
            f"{metric}/{agent}": value
            for agent, measures in agents.items()
            for metric, value in measures(weights).items()
        }
        return values | {"skip_gap": values["skip_mean/history"] - values["skip_mean/primary"]}

    return statistic


def skip_results(run: Run, model: str = "dr-agent") -> pd.DataFrame:
    """Results rows named ``metric/agent``, for Dr. Agent on the test stays.

    ``skip_mean`` and ``skip_sd`` describe the sampled ``k``, on the hours of events if the task is
    binary; ``skip_gap`` is the history agent's mean minus the primary's. Over all hours,
    ``entropy`` is the policy's mean entropy as a share of ``log K``, and ``responsiveness`` is the
    entropy of the mean policy minus that: 0 if the policy ignores what it sees.
    """
    task, protocol = run.task, run.protocol
    samples, split = run.test_samples()
    if not task.hourly:
        # A label of the whole stay stands for each of its hours.
        hours = task.hour[samples]
        samples, split = samples.repeat(hours), split.repeat(hours)
    by_seed = [
        np.concatenate([_choices(fit, task.hourly) for fit in fits])
        for fits in zip(*run.fits[model], strict=True)
    ]
    counted = task.target[samples, 0] if task.kind == "binary" else np.ones(len(samples))
    counted = np.broadcast_to(counted.astype(float)[:, None, None], by_seed[0].shape)
    patient = run.cohort.patient[task.stay[samples]]
    scored = score_fits(
        counted, by_seed, patient, split, _skip_scorer, protocol.resamples, protocol.seed
    )
    frames = [results_frame(run, model, named_fits(run, scored))]

    window = by_seed[0].shape[2] - 1
    mean, sd = uniform_skip(window)
    die = {"window": window, "skip_mean/uniform": mean, "skip_sd/uniform": sd}
    die |= {"entropy/uniform": 1, "responsiveness/uniform": 0}
    frames.append(pd.DataFrame({"metric": list(die), "estimate": list(die.values())}))
    if not task.hourly:
        frames.append(_sampled_ranges(run, model))
    return pd.concat(frames).assign(**keys(run), model=model, data=run.cohort.data)


def _sampled_ranges(run: Run, model: str) -> pd.DataFrame:
    """How far sampled skips move the risk of a fit's median test stay, and of its most moved."""
    rows = []
    summaries: dict[str, Callable] = {"median": np.median, "most": np.max}
    for name, summary in summaries.items():
        fits = [
            (split.name, run.seed(split, repeat), float(summary(_skips(fit).sampled_range)))
            for split, by_seed in zip(run.splits, run.fits[model], strict=True)
            for repeat, fit in enumerate(by_seed)
        ]
        mean = np.mean([value for _, _, value in fits])
        rows.append({"metric": f"sampled_range/{name}", "estimate": mean, "by_split": fits})
    return pd.DataFrame(rows)


def entropy_history(run: Run, model: str = "dr-agent") -> pd.DataFrame:
    """``entropy`` in training, as a share of ``log K``, by ``split, seed, epoch, agent``.

    ``score`` is the validation score after that epoch.
    """
    histories = {
        (split.name, run.seed(split, repeat)): fit.history
        for split, by_seed in zip(run.splits, run.fits[model], strict=True)
        for repeat, fit in enumerate(by_seed)
    }
    wide = pd.concat(histories, names=["split", "seed"]).reset_index(["split", "seed"])
    wide = wide.rename(columns={f"entropy_{agent}": agent for agent in AGENTS})
    return wide.melt(["split", "seed", "epoch", "score"], AGENTS, "agent", "entropy")


def stay_skips(run: Run, stay: int) -> np.ndarray:
    """One draw of the skips, (hours, agents), of a stay in the first test set."""
    samples = run.task.samples_of(run.splits[0].test)
    hours = pd.Series(run.task.hour[samples]).groupby(run.task.stay[samples]).max()
    return _skips(run.fits["dr-agent"][0][0]).k[hours.index.repeat(hours) == stay]
