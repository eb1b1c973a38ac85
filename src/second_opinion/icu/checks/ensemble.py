"""A mortality model that goes past the paper: four unlike learners, averaged and calibrated.

The members are an additive logistic model, boosted trees, a support vector machine and a small
sequence network. Their scores are put on one scale and averaged with equal weights, and a logistic
curve fitted to the validation stays turns that mean into a risk.

The features, members and settings were chosen by five-fold cross-validation on the 7,033 stays of
PhysioNet 2012 that are in none of its five published test sets.

``ensemble/graded`` is a second attempt, designed in the same way after the first had been scored.
Its members learn from each training stay's ``grade`` in place of its label, so its kernel member
is a ridge regression. Validation and test stays keep their labels.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
import xgboost
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from torch import Tensor, nn

from second_opinion.errors import InputError
from second_opinion.icu.checks.features import describe, hourly_series, in_steps
from second_opinion.icu.cohort import Measurements, Split
from second_opinion.icu.experiment import Experiment, Run
from second_opinion.icu.fast.kernels import Recurrence
from second_opinion.icu.fast.layers import Dropout
from second_opinion.icu.fast.packing import Batch
from second_opinion.icu.models import Model
from second_opinion.icu.networks.base import Network
from second_opinion.icu.scaling import fit_scaler
from second_opinion.icu.selection import validation_score
from second_opinion.icu.tasks import Task
from second_opinion.icu.training import Fit, fit
from second_opinion.runtime.jobs import device, run_jobs

TREES = {"objective": "binary:logistic", "eta": 0.03, "max_depth": 5, "lambda": 20}
TREES |= {"colsample_bytree": 0.06, "subsample": 0.6, "min_child_weight": 8}
TREES |= {"max_bin": 32, "nthread": 1}
TREES_PER_EPOCH = 15
#: A demographic input stands alone, where each series is described by many features.
STATIC_RELEVANCE = 8.0
#: The kernel matrix grows with the square of the training stays, so no more than these enter it.
KERNEL_STAYS = 10_000
NETWORKS = 3
STEP_HOURS = 4
GRADED = "ensemble/graded"
ENSEMBLES = ("ensemble", GRADED)


@dataclass(frozen=True, repr=False, kw_only=True)
class EnsembleFit(Fit):
    """A fit with ``members``: each member's own uncalibrated score for the test samples."""

    members: dict[str, np.ndarray]


def run_ensemble(experiment: Experiment, name: str = "ensemble") -> Run:
    """The ensemble on each split of a mortality experiment, at its one fixed design."""
    if name not in ENSEMBLES:
        raise InputError(f"There is no ensemble {name!r}. Choose from: {', '.join(ENSEMBLES)}.")
    cohort, splits = experiment.cohort, experiment.splits
    shared: dict[str, Any] = {"measurements": cohort.measurements, "variables": cohort.variables}
    shared |= {"static": cohort.static, "task": experiment.task}
    shared |= {"epochs": experiment.protocol.epochs, "device": device()}
    if name == GRADED:
        shared["grades"] = grade(cohort.stays)[experiment.task.stay]
    jobs = [{"split": split, "seed": experiment.seed(split)} for split in splits]
    fits: list[list[Fit]] = [[each] for each in run_jobs(fit_ensemble, jobs, shared, name)]
    held = cohort, experiment.task, splits, experiment.protocol
    return Run(*held, {name: Model()}, {name: fits}, {name: [{} for _ in splits]})


def grade(stays: pd.DataFrame) -> np.ndarray:
    """How badly each stay ended, from 0 to 1: a training target that says more than its label.

    A death in hospital gets 0.7 to 1, more if sooner. A survivor gets up to 0.45 for dying soon
    after, or up to 0.25 for a long stay. A time that the cohort lacks adds nothing.
    """
    known = stays.reindex(columns=["survival_days", "death_hour", "hospital_hours", "los_hours"])
    lived = known["survival_days"].fillna(known["death_hour"] / 24).fillna(np.inf)
    stayed = known["hospital_hours"].fillna(known["los_hours"]).fillna(0).clip(lower=0) / 24
    death = 0.7 + 0.3 * np.exp(-(lived - 2).clip(lower=0) / 10)
    soon_after = 0.45 * np.exp(-(lived - stayed).clip(lower=0) / 180)
    long_stay = 0.25 * (1 - np.exp(-(stayed - 2).clip(lower=0) / 25))
    survival = np.maximum(soon_after, long_stay)
    return np.where(stays["mortality"] == 1, death, survival).astype(np.float32)


def fit_ensemble(
    measurements: Measurements,
    variables: Sequence[str],
    static: np.ndarray,
    task: Task,
    split: Split,
    epochs: int = 40,
    seed: int = 0,
    device: str = "cpu",
    grades: np.ndarray | None = None,
) -> EnsembleFit:
    """Train on one split of a binary task that is asked at the same hour of every stay.

    With ``grades``, one for each sample, the members learn from those of the training samples.
    """
    if task.kind != "binary" or np.ptp(task.hour) > 0:
        raise InputError(f"The ensemble needs one binary label at a fixed hour, not {task.name}.")
    train, valid, test = map(task.samples_of, (split.train, split.valid, split.test))
    held = np.r_[valid, test]
    y = task.target[train, 0]
    series = hourly_series(measurements, variables, task.stay, int(task.hour[0]))
    statistics = describe(series)
    x = np.hstack([*statistics.values(), static[task.stay]], dtype=np.float32)
    z = fit_scaler(x, train)(x)
    weights = relevance(z[train], y, len(statistics), series.shape[1])
    steps = in_steps(series, len(variables), STEP_HOURS)

    kernel = _kernel
    if grades is not None:
        y = grades[train]
        target = task.target.copy()
        target[train, 0] = y
        task = replace(task, target=target)
        kernel = _kernel_ridge

    members = {
        "additive": _additive(z[train] * weights**0.5, y, z[held] * weights**0.5),
        "trees": _trees(x[train], y, x[held], weights, TREES_PER_EPOCH * epochs, seed),
        "kernel": kernel(z[train] * weights**0.6, y, z[held] * weights**0.6, seed),
        "sequence": _sequence(steps, static, task, split, epochs, seed, device),
    }
    mean = np.mean([s / (s[: len(valid)].std() or 1) for s, _ in members.values()], axis=0)
    slope, intercept = platt(mean[: len(valid)], task.target[valid, 0])
    risk = expit(slope * mean + intercept)[:, None].astype(np.float32)
    return EnsembleFit(
        score=validation_score(task.target[valid], risk[: len(valid)], task.kind),
        parameters=sum(size for _, size in members.values()) + 2,
        test=risk[len(valid) :],
        members={name: score[len(valid) :] for name, (score, _) in members.items()},
    )


def relevance(z: np.ndarray, y: np.ndarray, n_statistics: int, n_series: int) -> np.ndarray:
    """A weight for each feature, about 1 on average, from a first additive model.

    It is the importance of the feature's series times that of its statistic, each a mean squared
    coefficient. Pooling so is far steadier than judging a thousand features one by one.
    """
    squares = np.square(_logistic(z, y).coef_).reshape(3, -1).sum(0) + 1e-12
    table = squares[: n_statistics * n_series].reshape(n_statistics, n_series)
    pooled = np.outer(table.mean(1), table.mean(0)).ravel() / table.mean() ** 2
    return np.r_[pooled, np.full(z.shape[1] - len(pooled), STATIC_RELEVANCE)].astype(np.float32)


def platt(score: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Platt's calibration: the line in ``risk = sigmoid(slope * score + intercept)``.

    His softened targets keep both finite on few stays; a positive slope keeps the ranking.
    """
    soft = np.where(y > 0, (y.sum() + 1) / (y.sum() + 2), 1 / (len(y) - y.sum() + 2))

    def loss(line: np.ndarray) -> float:
        logits = line[0] * score.astype(float) + line[1]
        return float(np.mean(np.logaddexp(0, logits) - soft * logits))

    slope, intercept = minimize(loss, [1.0, 0.0], bounds=[(0.01, None), (None, None)]).x
    return slope, intercept


def _hinged(z: np.ndarray) -> np.ndarray:
    """A separate slope each side of the median, since both high and low values can be bad."""
    return np.hstack([z, z.clip(min=0), -z.clip(max=0)])


def _logistic(z: np.ndarray, y: np.ndarray) -> LogisticRegression:
    hinged = _hinged(z)
    centre = hinged.mean(0)
    rows, weights = hinged - centre, None
    if not np.isin(y, (0, 1)).all():
        # A stay graded g counts as g of a death, and 1 - g of a survival.
        rows, weights = np.vstack([rows, rows]), np.r_[y, 1 - y]
        y = np.repeat([1, 0], len(y))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=0.001, max_iter=60, tol=1e-3).fit(rows, y, weights)
    model.intercept_ -= model.coef_ @ centre
    return model


def _additive(z: np.ndarray, y: np.ndarray, held: np.ndarray) -> tuple[np.ndarray, int]:
    model = _logistic(z, y)
    return model.decision_function(_hinged(held)), model.coef_.size + 1


def _trees(
    x: np.ndarray, y: np.ndarray, held: np.ndarray, weights: np.ndarray, rounds: int, seed: int
) -> tuple[np.ndarray, int]:
    rows = xgboost.QuantileDMatrix(x, y, feature_weights=weights, max_bin=32, nthread=1)
    booster = xgboost.train(TREES | {"seed": seed}, rows, rounds)
    leaves = sum(tree.count("leaf") for tree in booster.get_dump())
    return booster.inplace_predict(held, predict_type="margin"), leaves


def _kernel_stays(z: np.ndarray, y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The stays that enter the kernel, and its gamma: 1 over their mean squared distance."""
    some = np.random.default_rng(seed).permutation(len(z))[:KERNEL_STAYS]
    return z[some], y[some], 1 / (2 * float(z[some].var(0).sum()) or 1)


def _kernel_ridge(
    z: np.ndarray, y: np.ndarray, held: np.ndarray, seed: int
) -> tuple[np.ndarray, int]:
    z, y, gamma = _kernel_stays(z, y, seed)
    model = KernelRidge(alpha=1, kernel="rbf", gamma=gamma).fit(z, y - y.mean())
    return model.predict(held), len(z)


def _kernel(z: np.ndarray, y: np.ndarray, held: np.ndarray, seed: int) -> tuple[np.ndarray, int]:
    z, y, gamma = _kernel_stays(z, y, seed)
    model = SVC(kernel="precomputed", class_weight={0: 0.6, 1: 2})
    model.fit(rbf_kernel(z, gamma=gamma), y.astype(int))
    score = rbf_kernel(held, z[model.support_], gamma=gamma) @ model.dual_coef_[0]
    return score, len(model.support_)


class StepNetwork(Network):
    """A layer that reads each step, a GRU over it, and the steps' logits averaged, late ones most.

    Every stay must have the same number of steps.
    """

    def __init__(self, n_inputs: int, n_static: int, n_outputs: int, multiclass: bool) -> None:
        super().__init__(n_inputs, n_static, n_outputs, multiclass)
        self.input_dropout, self.dropout = Dropout(0.3), Dropout(0.5)
        self.embed = nn.Linear(2 * n_inputs + n_static, 128)
        self.gru = Recurrence(128, 32)
        self.output = nn.Linear(128 + 32, n_outputs)

    def logits(self, batch: Batch) -> Tensor:
        values = self.input_dropout(torch.cat([batch.values, batch.values.abs()], 1))
        steps = self.dropout(self.embed(batch.with_static(values)).relu())
        logits = self.output(torch.cat([self.gru(batch, steps), steps], 1))
        weights = torch.linspace(-2, 0, len(batch.sizes), device=logits.device).softmax(0)
        return (weights @ logits.view(len(weights), -1)).view(batch.sizes[0], -1)


def _sequence(
    steps: np.ndarray,
    static: np.ndarray,
    task: Task,
    split: Split,
    epochs: int,
    seed: int,
    device: str,
) -> tuple[np.ndarray, int]:
    samples, length, _ = steps.shape
    offsets = np.searchsorted(task.stay, np.arange(len(static) + 1)) * length
    stepped = replace(task, hour=np.full(samples, length))
    problem = steps.reshape(samples * length, -1), offsets, static, stepped, split
    fits = [
        fit(*problem, StepNetwork, {"learning_rate": 0.002}, epochs, 3, seed + i, device)
        for i in range(NETWORKS)
    ]
    risks = np.array([np.r_[each.validation, each.test][:, 0] for each in fits], float)
    parameters = sum(each.parameters for each in fits)
    return logit(risks.clip(1e-7, 1 - 1e-7)).mean(0), int(parameters)
