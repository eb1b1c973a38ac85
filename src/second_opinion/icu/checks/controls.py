"""Checks that the paper lacks: bedside scores, subgroups, the unit of resampling, other hospitals.

Each returns a results frame, as :mod:`second_opinion.icu.scoring` describes, and takes predictions
as its ``compare`` does. A metric of a ``part`` of the test set is named ``metric/part``.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.icu.experiment import Experiment, run_models
from second_opinion.icu.models import Model
from second_opinion.icu.scoring import METRICS, compare
from second_opinion.icu.splits import hospital_splits

BEDSIDE = {"saps_i": "saps-i", "sofa": "sofa"}
AGE_BANDS = {"under 50": 0, "50 to 64": 50, "65 to 79": 65, "80 and over": 80}
#: The columns of the stays that define subgroups, and what results call them.
TRAITS = {"sex": "sex", "age": "age", "icu_type": "unit"}
#: Resampling each of several hundred thousand hours is slow, so it is done less often.
ROW_RESAMPLES = 1_000


def _part(results: pd.DataFrame, metrics: list[str], name: str) -> pd.DataFrame:
    rows = results[results.metric.isin(metrics)]
    return rows.assign(metric=rows.metric + f"/{name.lower()}", part=name, measure=rows.metric)


def bedside_scores(experiment: Experiment, agent: np.ndarray) -> pd.DataFrame:
    """SAPS-I and SOFA against Dr. Agent's predictions, on the test stays that have both scores."""
    scores = experiment.cohort.stays.filter(list(BEDSIDE)).dropna(axis=1, how="all")
    if scores.empty or experiment.task.name != "mortality":
        return pd.DataFrame()
    samples, _ = experiment.test_samples()
    stay = experiment.task.stay[samples]
    predictions = {BEDSIDE[name]: scores[name].to_numpy(float)[stay] for name in scores}
    predictions["dr-agent"] = agent
    known = scores.notna().all(axis=1).to_numpy()
    results = compare(experiment, predictions, "dr-agent", among=known, scorer="ranking")
    return results[results.model != "dr-agent"]


def _groups(stays: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Each subgroup's name, and which stays are in it."""
    traits = stays.reindex(columns=list(TRAITS)).rename(columns=TRAITS)
    edges = [*AGE_BANDS.values(), np.inf]
    traits["age"] = pd.cut(traits["age"], edges, right=False, labels=list(AGE_BANDS))
    for trait, values in traits.items():
        for value in values.dropna().drop_duplicates().sort_values():
            yield f"{trait} {value}".lower(), values.isin([value]).to_numpy()


def subgroups(experiment: Experiment, predictions: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Discrimination and calibration of a binary task by sex, age and type of ICU.

    A subgroup needs eleven test patients with the outcome, and as many without.
    """
    cohort, task = experiment.cohort, experiment.task
    if task.kind != "binary":
        return pd.DataFrame()
    samples, _ = experiment.test_samples()
    stay = task.stay[samples]
    event = task.target[samples, 0] == 1
    metrics = ["auroc", "calibration_slope", "calibration_intercept"]
    parts = [pd.DataFrame()]
    for name, among in _groups(cohort.stays):
        with_event = np.unique(cohort.patient[stay[among[stay] & event]])
        without = np.setdiff1d(cohort.patient[stay[among[stay]]], with_event)
        if min(len(with_event), len(without)) >= SMALLEST:
            parts.append(_part(compare(experiment, predictions, among=among), metrics, name))
    return pd.concat(parts)


def intervals_by_row(experiment: Experiment, agent: np.ndarray) -> pd.DataFrame:
    """The first metric of one fit of Dr. Agent, resampled by hour as in the benchmark, and not."""
    kind = experiment.task.kind
    resamples = min(experiment.protocol.resamples, ROW_RESAMPLES)
    fewer = replace(experiment, protocol=replace(experiment.protocol, resamples=resamples))
    scorer = "ranking" if kind == "binary" else kind
    parts = []
    for name, by_row in {"by row": True, "by patient": False}.items():
        results = compare(fewer, {"dr-agent": agent}, scorer=scorer, by_row=by_row)
        parts.append(_part(results, [METRICS[kind][0]], name))
    return pd.concat(parts)


def across_hospitals(experiment: Experiment, name: str, model: Model) -> pd.DataFrame:
    """Train at each hospital alone, and score on each hospital's test patients.

    Models are called ``name/trained-at-x``. A lead is that of the locally trained model.
    """
    whole = replace(experiment, splits=experiment.splits[:1])
    splits = hospital_splits(whole.cohort, whole.splits[0])
    run = run_models(replace(whole, splits=splits), {name: model})
    predictions = {
        f"{name}/trained-at-{split.name.lower()}": np.stack([fit.test for fit in fits])
        for split, fits in zip(splits, run.fits[name], strict=True)
    }
    metrics = ["auroc", "auroc_lead", "calibration_intercept"]
    parts = []
    for local, split in zip(predictions, splits, strict=True):
        here = (whole.cohort.stays["hospital"] == split.name).to_numpy()
        results = compare(whole, predictions, local, among=here)
        parts.append(_part(results, metrics, f"hospital {split.name}"))
    return pd.concat(parts)
