"""Fit classifiers on some patients and predict others. A split's features are made once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from xgboost import XGBClassifier

from second_opinion.crt.features import BASELINES, Features, feature_pipeline
from second_opinion.crt.transformers import LmiBigrams
from second_opinion.runtime.jobs import run_jobs, seed_for

Split = tuple[np.ndarray, np.ndarray]  # positions of the training and the held-out patients


@dataclass(frozen=True)
class Candidate:
    """A classifier and its settings, on all the paper's features or on the named ``groups``.

    Named groups are each divided by the square root of their width, except the baselines. One
    ridge penalty then suits a group of 5 features and one of 200, and hardly shrinks a baseline.
    """

    model: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    groups: tuple[str, ...] = ()


def make_classifier(model: str, settings: Mapping[str, Any], seed: int = 0) -> Any:
    """``lr``, ``svm``, ``random-forest`` or ``xgboost``, unfitted, with ``predict_proba``."""
    match model:
        case "lr":
            return LogisticRegression(max_iter=1000, **settings)
        case "svm":
            return CalibratedClassifierCV(SVC(**settings), cv=3, ensemble=False)
        case "random-forest":
            return RandomForestClassifier(200, random_state=seed, **settings)
        case "xgboost":
            fixed = {
                "learning_rate": 0.04,
                "subsample": 0.8,
                "colsample_bytree": 0.3,
                "max_bin": 32,
            }
            return XGBClassifier(n_jobs=1, random_state=seed, **{**fixed, **settings})
    raise ValueError(f"There is no model {model!r}.")


def _predict_splits(
    features: Features,
    y: np.ndarray,
    splits: Mapping[int, Split],
    candidates: Mapping[str, Candidate],
    leak: bool,
    seed: int,
) -> pd.DataFrame:
    uses = {name: one.groups or tuple(features.groups) for name, one in candidates.items()}
    pipeline = feature_pipeline(features, dict.fromkeys(sum(uses.values(), ())))
    if leak:
        everyone = LmiBigrams().fit(features.table["bigrams"], y)
        pipeline.set_params(groups__bigrams=FrozenEstimator(everyone))
    frames = []
    for number, (train, test) in splits.items():
        known = pipeline.fit_transform(features.table.iloc[train], y[train])
        unknown = pipeline.transform(features.table.iloc[test])
        risks = {}
        for name, one in candidates.items():
            weights = np.zeros(known.shape[1], np.float32)
            for group in uses[name]:
                part = weights[pipeline["groups"].output_indices_[group]]
                part[:] = max(len(part), 1) ** -0.5 if one.groups and group not in BASELINES else 1
            if not (used := weights > 0).any():
                risks[name] = np.full(len(test), y[train].mean())
                continue
            classifier = make_classifier(one.model, one.settings, seed_for(seed, number))
            classifier.fit((known * weights)[:, used], y[train])
            risks[name] = classifier.predict_proba((unknown * weights)[:, used])[:, 1].astype(float)
        index = pd.MultiIndex.from_product([[number], test], names=["split", "patient"])
        frames.append(pd.DataFrame(risks, index))
    return pd.concat(frames)


def predict(
    features: Features,
    y: np.ndarray,
    splits: Sequence[Split],
    candidates: Mapping[str, Candidate],
    seed: int = 0,
    leak: bool = False,
) -> pd.DataFrame:
    """Each candidate's risks for each split's held-out patients, indexed by ``split, patient``.

    ``leak`` makes the mistake on purpose: bigrams are selected on all patients, before splitting.
    """
    batches = np.array_split(np.arange(len(splits)), min(len(splits), 8))
    jobs = [{"splits": {int(i): splits[i] for i in batch}} for batch in batches]
    shared = {"features": features, "y": y, "candidates": candidates, "leak": leak, "seed": seed}
    return pd.concat(run_jobs(_predict_splits, jobs, shared, "CRT fits"))
