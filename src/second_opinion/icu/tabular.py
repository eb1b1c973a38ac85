"""The models that read one row of window summaries, and the job that trains any of them.

A *learner* takes training and validation rows, then ``kind``, ``settings``, ``epochs``,
``patience``, ``seed`` and ``device``, and returns something with ``predict`` and ``parameters``.
It may overwrite the training rows, which are a job's largest array.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
import xgboost
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from second_opinion.icu.cohort import Cohort, Measurements, Split
from second_opinion.icu.scaling import BLOCK, fit_scaler
from second_opinion.icu.selection import validation_score
from second_opinion.icu.summaries import STATISTICS, summarise
from second_opinion.icu.tasks import Task
from second_opinion.icu.training import Fit

#: The steps of L-BFGS, or rounds of boosting, that count as one epoch.
STEPS = 15
#: With more rows than this, a pilot on so many picks the features that XGBoost then uses.
PILOT_ROWS, PILOT_TREES, KEPT_FEATURES = 20_000, 100, 200
TREES = {"eta": 0.05, "colsample_bytree": 0.3, "subsample": 0.8, "min_child_weight": 5}
TREES |= {"lambda": 10, "max_bin": 32, "nthread": 1}


@dataclass(frozen=True)
class Learned:
    """What a learner returns: features to probabilities ``(samples, outputs)``, and its size."""

    predict: Callable[[np.ndarray], np.ndarray]
    parameters: int


def logistic_regression(
    x: np.ndarray,
    y: np.ndarray,
    valid_x: np.ndarray,
    valid_y: np.ndarray,
    kind: str,
    settings: dict[str, Any],
    epochs: int,
    *_: Any,
) -> Learned:
    """Minimise mean cross-entropy plus ``penalty / 2`` times the squared weights.

    Multiclass tasks get one softmax and the others a sigmoid for each output. An output that never
    varies in training keeps its smoothed frequency.
    """
    scaler = fit_scaler(x)
    scaled = scaler(x, overwrite=True)
    seen = y.sum(axis=0)
    weights = np.zeros((y.shape[1], x.shape[1]), np.float32)
    bias = np.log((seen + 0.5) / (len(y) - seen + 0.5))
    model = LogisticRegression(C=1 / (settings["penalty"] * len(x)), max_iter=STEPS * epochs)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if kind == "multiclass":
            model.fit(scaled, y.argmax(axis=1))
            # With two classes, scikit-learn fits the second against a first whose logit is 0.
            bias[model.classes_] = 0
            fitted = model.classes_[-len(model.coef_) :]
            weights[fitted], bias[fitted] = model.coef_, model.intercept_
        else:
            for output in np.flatnonzero((seen > 0) & (seen < len(y))):
                model.fit(scaled, y[:, output])
                weights[output], bias[output] = model.coef_[0], model.intercept_[0]

    def predict(rows: np.ndarray) -> np.ndarray:
        logits = scaler(rows) @ weights.T + bias
        return softmax(logits, axis=1) if kind == "multiclass" else expit(logits)

    return Learned(predict, weights.size + bias.size)


def boosted_trees(
    x: np.ndarray,
    y: np.ndarray,
    valid_x: np.ndarray,
    valid_y: np.ndarray,
    kind: str,
    settings: dict[str, Any],
    epochs: int,
    patience: int,
    seed: int,
    *_: Any,
) -> Learned:
    """XGBoost, stopped at its least validation cross-entropy. Its size is its number of leaves.

    A tree's cost grows with rows times features, so long tables are narrowed by a pilot first.
    """
    multiclass = kind == "multiclass"
    outputs = y.shape[1]
    options = TREES | settings | {"seed": seed, "objective": "binary:logistic"}
    if multiclass:
        options |= {"objective": "multi:softprob", "num_class": outputs}

    def matrix(rows: np.ndarray, target: np.ndarray, binned: bool = True) -> xgboost.DMatrix:
        label = target.argmax(axis=1) if multiclass else target
        # Binned rows take least memory to train on, but are ten times slower to predict from.
        if binned:
            return xgboost.QuantileDMatrix(rows, label, max_bin=options["max_bin"], nthread=1)
        return xgboost.DMatrix(rows, label, nthread=1)

    columns = np.arange(x.shape[1])
    if len(x) > PILOT_ROWS:
        some = np.linspace(0, len(x) - 1, PILOT_ROWS, dtype=int)
        quick = options | {"eta": 0.2, "max_depth": 4}
        pilot = xgboost.train(quick, matrix(x[some], y[some]), math.ceil(PILOT_TREES / outputs))
        gains = pilot.get_score(importance_type="total_gain")
        gain = np.array([gains.get(f"f{column}", 0.0) for column in columns])
        columns = np.sort(np.argsort(-gain, kind="stable")[:KEPT_FEATURES])
    booster = xgboost.train(
        options,
        matrix(x.take(columns, axis=1), y),
        STEPS * epochs,
        evals=[(matrix(valid_x.take(columns, axis=1), valid_y, binned=False), "validation")],
        early_stopping_rounds=STEPS * patience,
        verbose_eval=False,
    )
    best = booster[: booster.best_iteration + 1]
    return Learned(
        lambda rows: best.inplace_predict(rows.take(columns, axis=1)).reshape(len(rows), outputs),
        sum(tree.count("leaf") for tree in best.get_dump()),
    )


def _in_blocks(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """``function(rows)`` as float32, a block at a time, so that its temporary arrays stay small."""
    first = function(rows[:BLOCK])
    result = np.empty((len(rows), first.shape[1]), np.float32)
    result[:BLOCK] = first
    for start in range(BLOCK, len(rows), BLOCK):
        result[start : start + BLOCK] = function(rows[start : start + BLOCK])
    return result


def features(
    measurements: Measurements,
    n_variables: int,
    static: np.ndarray,
    task: Task,
    samples: np.ndarray,
) -> np.ndarray:
    """For each sample, the window summaries up to its hour, the static inputs, and the hour."""
    stay, hour = task.stay[samples], task.hour[samples]
    summaries = summarise(measurements, n_variables, stay, hour)
    # That a test was never ordered is information, which imputing its count would erase.
    np.nan_to_num(summaries[:, STATISTICS.index("count") :: len(STATISTICS)], copy=False)
    return np.hstack([summaries, static[stay], hour[:, None]], dtype=np.float32)


@dataclass(frozen=True, repr=False)
class FrozenLearner:
    """What a learner returned, ready for any cohort with the same variables."""

    learned: Learned

    def predict(self, cohort: Cohort, task: Task, samples: np.ndarray) -> np.ndarray:
        """The probabilities, (samples, outputs)."""
        rows = partial(features, cohort.measurements, len(cohort.variables), cohort.static, task)
        return _in_blocks(lambda part: self.learned.predict(rows(part)), samples)


def fit_tabular(
    measurements: Measurements,
    n_variables: int,
    static: np.ndarray,
    task: Task,
    split: Split,
    learner: Callable[..., Any],
    settings: dict[str, Any],
    max_samples: int = 100_000,
    epochs: int = 40,
    patience: int = 5,
    seed: int = 0,
    device: str = "cpu",
) -> Fit:
    """Train on at most ``max_samples``, validate on half as many, and predict every test sample."""
    rng = np.random.default_rng(seed)
    rows = partial(features, measurements, n_variables, static, task)

    def sampled(stays: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        samples = np.sort(rng.permutation(task.samples_of(stays))[:most])
        return _in_blocks(rows, samples), task.target[samples]

    x, y = sampled(split.train, max_samples)
    valid_x, valid_y = sampled(split.valid, max_samples // 2)
    learned = learner(x, y, valid_x, valid_y, task.kind, settings, epochs, patience, seed, device)
    return Fit(
        score=validation_score(valid_y, _in_blocks(learned.predict, valid_x), task.kind),
        parameters=learned.parameters,
        test=_in_blocks(lambda part: learned.predict(rows(part)), task.samples_of(split.test)),
        frozen=cloudpickle.dumps(FrozenLearner(learned)),
    )
