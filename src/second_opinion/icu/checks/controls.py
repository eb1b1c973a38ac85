"""Checks that the paper lacks: bedside scores, subgroups, the unit of resampling, other hospitals.

Each returns a results frame, as :mod:`second_opinion.icu.scoring` describes. A metric of part of
the test set is named ``metric/part``.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.icu.experiment import Run, run_models
from second_opinion.icu.scoring import METRICS, compare
from second_opinion.icu.splits import hospital_splits

BEDSIDE = {"saps_i": "saps-i", "sofa": "sofa"}
AGE_BANDS = {"under 50": 0, "50 to 64": 50, "65 to 79": 65, "80 and over": 80}
#: A subgroup needs this many test patients with the outcome, and as many without.
SMALLEST_GROUP = SMALLEST
ROW_RESAMPLES = 1_000


def _part(results: pd.DataFrame, metrics: list[str], name: str) -> pd.DataFrame:
    rows = results[results.metric.isin(metrics)]
    return rows.assign(metric=rows.metric + f"/{name.lower()}", part=name)


def bedside_scores(run: Run) -> pd.DataFrame:
    """SAPS-I and SOFA against Dr. Agent, on the test stays that have both scores."""
    scores = run.cohort.stays.filter(list(BEDSIDE)).dropna(axis=1, how="all")
    if scores.empty or run.task.name != "mortality":
        return pd.DataFrame()
    stay = run.task.stay[run.test_samples()[0]]
    predictions = {BEDSIDE[name]: scores[[name]].to_numpy(float)[stay] for name in scores}
    predictions["dr-agent"] = run.predictions("dr-agent")
    known = scores.notna().all(axis=1).to_numpy()
    results = compare(run, predictions, "dr-agent", among=known, scorer="ranking")
    return results[results.model != "dr-agent"]


def subgroups(run: Run, models: tuple[str, ...] = ("dr-agent", "xgboost")) -> pd.DataFrame:
    """Discrimination and calibration of a binary task by sex, age and type of ICU."""
    if run.task.kind != "binary":
        return pd.DataFrame()
    stays = run.cohort.stays.reindex(columns=["sex", "age", "icu_type"])
    edges = [*AGE_BANDS.values(), np.inf]
    stays["age"] = pd.cut(stays.age, edges, right=False, labels=list(AGE_BANDS))
    samples, _ = run.test_samples()
    stay, event = run.task.stay[samples], run.task.target[samples, 0] == 1
    predictions = {model: run.predictions(model) for model in models if model in run.fits}
    metrics, parts = ["auroc", "calibration_slope", "calibration_intercept"], [pd.DataFrame()]
    for column, values in stays.items():
        for value in values.dropna().drop_duplicates().sort_values():
            among = values.isin([value]).to_numpy()
            sides = [np.unique(run.cohort.patient[stay[among[stay] & s]]) for s in (event, ~event)]
            if min(map(len, sides)) >= SMALLEST_GROUP:
                name = f"{str(column).replace('icu_type', 'unit')} {value}".lower()
                parts.append(_part(compare(run, predictions, among=among), metrics, name))
    return pd.concat(parts)


def intervals_by_row(run: Run) -> pd.DataFrame:
    """Dr. Agent's headline metric with the benchmark's interval, which resamples hours."""
    protocol = replace(run.protocol, resamples=min(run.protocol.resamples, ROW_RESAMPLES))
    results = compare(
        replace(run, protocol=protocol),
        {"dr-agent": run.predictions("dr-agent")},
        scorer="ranking" if run.task.kind == "binary" else "",
        by_row=True,
    )
    return _part(results, [METRICS[run.task.kind][0]], "by row")


def across_hospitals(run: Run) -> pd.DataFrame:
    """Train at each hospital alone, and score on each hospital's test patients.

    Models are named ``family/trained-at-x``. A lead is that of the locally trained model.
    """
    splits = hospital_splits(run.cohort, run.splits[0])
    if len(splits) < 2 or run.task.kind != "binary":
        return pd.DataFrame()
    families = [family for family in ("dr-agent", "xgboost") if family in run.fits]
    trained = run_models(replace(run, splits=splits), [f"{family}/untuned" for family in families])
    metrics, parts = ["auroc", "auroc_lead", "calibration_intercept"], []
    for family, fits in zip(families, trained.fits.values(), strict=True):
        names = [f"{family}/trained-at-{split.name.lower()}" for split in splits]
        predictions = {name: each.test for name, each in zip(names, fits, strict=True)}
        for local, split in zip(names, splits, strict=True):
            here = (run.cohort.stays.hospital == split.name).to_numpy()
            results = compare(replace(run, splits=run.splits[:1]), predictions, local, among=here)
            parts.append(_part(results, metrics, f"hospital {split.name}"))
    return pd.concat(parts)
