"""Fit classifiers on some patients and predict others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from second_opinion.crt.classifiers import Classifier, seeded
from second_opinion.crt.features import BASELINES, Features, feature_pipeline
from second_opinion.crt.transformers import LmiBigrams
from second_opinion.runtime.jobs import run_jobs

Split = tuple[np.ndarray, np.ndarray]  # positions of the training and the held-out patients


@dataclass(frozen=True)
class Candidate:
    """An unfitted classifier, on all of ``features.groups`` or on the named ``groups``.

    Named groups are each divided by the square root of their width, except the baselines. One
    ridge penalty then suits a group of 5 features and one of 200, and hardly shrinks a baseline.
    """

    classifier: Classifier
    groups: tuple[str, ...] = ()


def fit_model(
    features: Features,
    y: np.ndarray,
    train: np.ndarray,
    classifier: Classifier,
    seed: int = 0,
    groups: Sequence[str] | None = None,
) -> Pipeline:
    """The whole pipeline, fitted on the patients at ``train``.

    Its ``predict_proba`` takes rows of ``features.table``, or those of a ``second_cohort``.
    """
    steps = [
        ("features", feature_pipeline(features, groups)),
        ("classifier", seeded(classifier, seed)),
    ]
    return Pipeline(steps).fit(features.table.iloc[train], y[train])


def _weights(
    candidate: Candidate, features: Features, fitted: ColumnTransformer, width: int
) -> np.ndarray:
    """What each column is multiplied by for this candidate; 0 for one that it does not read."""
    weights = np.zeros(width, np.float32)
    for group in candidate.groups or features.groups:
        columns = fitted.output_indices_[group]
        if candidate.groups and group not in BASELINES:
            weights[columns] = max(columns.stop - columns.start, 1) ** -0.5
        else:
            weights[columns] = 1
    return weights


def _predict_split(
    features: Features,
    y: np.ndarray,
    split: Split,
    candidates: Mapping[str, Candidate],
    leak: bool,
    seed: int,
) -> pd.DataFrame:
    """The features are the costly step, so they are made once for all the candidates."""
    train, test = split
    groups = [group for one in candidates.values() for group in one.groups or features.groups]
    pipeline = feature_pipeline(features, dict.fromkeys(groups))
    if leak:
        everyone = LmiBigrams().fit(features.table["bigrams"], y)
        pipeline.set_params(groups__bigrams=FrozenEstimator(everyone))
    known = pipeline.fit_transform(features.table.iloc[train], y[train])
    unknown = pipeline.transform(features.table.iloc[test])
    risks = {}
    for name, candidate in candidates.items():
        weights = _weights(candidate, features, pipeline["groups"], known.shape[1])
        used = weights > 0
        if used.any():
            classifier = seeded(candidate.classifier, seed)
            classifier.fit((known * weights)[:, used], y[train])
            risks[name] = classifier.predict_proba((unknown * weights)[:, used])[:, 1]
        else:
            risks[name] = np.full(len(test), y[train].mean())
    return pd.DataFrame(risks, test, dtype=float)


def predict(
    features: Features,
    y: np.ndarray,
    splits: Sequence[Split],
    candidates: Mapping[str, Candidate],
    seed: int = 0,
    leak: bool = False,
) -> pd.DataFrame:
    """Each candidate's risks for each split's held-out patients, indexed by ``split, patient``.

    Splits count from 1, and a patient is a position in ``features.table``. ``leak`` makes a
    mistake on purpose: bigrams are selected on all patients, before splitting.
    """
    jobs = [{"split": split} for split in splits]
    shared = {"features": features, "y": y, "candidates": candidates, "leak": leak, "seed": seed}
    risks = run_jobs(_predict_split, jobs, shared)
    return pd.concat(risks, keys=range(1, len(splits) + 1), names=["split", "patient"])
