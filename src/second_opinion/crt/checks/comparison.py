"""Held-out risks as the record stores them, and the paired comparison of several models."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from second_opinion.audit.results import Results
from second_opinion.crt.checks.controls import draws
from second_opinion.crt.decisions import thresholds
from second_opinion.evaluation.ranking import ranking_scorer
from second_opinion.evaluation.resampling import differences, intervals
from second_opinion.evaluation.scorers import Statistic, evaluate, patient_totals


def stored_risks(risks: pd.DataFrame, patients: pd.Index) -> pd.DataFrame:
    """The result of ``cross_validate`` as ``split, stay_id, model, seed, risk``."""
    rows = risks.melt(var_name="model", value_name="risk", ignore_index=False).reset_index()
    rows["stay_id"] = patients.astype(int)[rows["patient"]]
    return rows[["split", "stay_id", "model", "seed", "risk"]]


def restored_risks(rows: pd.DataFrame, patients: pd.Index) -> pd.DataFrame:
    """The reverse of ``stored_risks``."""
    rows = rows.assign(patient=patients.astype(int).get_indexer(rows["stay_id"]))
    risks = rows.pivot(index=["seed", "split", "patient"], columns="model", values="risk")
    return risks[rows["model"].unique()]


def flag_rate_scorer(y_true: np.ndarray, y_score: np.ndarray, patient: np.ndarray) -> Statistic:
    """``auroc``, and the ``precision`` of flagging as large a share as the paper did."""
    ranking = ranking_scorer(y_true, y_score, patient)
    flag = y_score >= thresholds(y_score)["flag-rate"]
    totals = patient_totals(patient, flag * y_true, flag)

    def statistic(weights: np.ndarray) -> dict[str, np.ndarray]:
        right, flagged = totals @ weights
        return {"auroc": ranking(weights)["auroc"], "precision": right / flagged}

    return statistic


def _each_fit(y: np.ndarray, risks: pd.DataFrame) -> pd.DataFrame:
    """A row for each ``seed, split``, and a column for each ``model, metric``."""
    rows = {}
    for fit, own in risks.groupby(["seed", "split"]):
        outcome = y[own.index.get_level_values("patient")]
        scores = {model: evaluate(flag_rate_scorer, outcome, own[model]) for model in own}
        rows[fit] = pd.DataFrame(scores).unstack().rename_axis(["model", "metric"])
    return pd.DataFrame(rows).T.rename_axis(["seed", "split"])


def _as_lead(rows: pd.DataFrame, reference: str) -> pd.DataFrame:
    return rows.assign(metric=rows["metric"] + f"_less_{reference}")


def compare(y: np.ndarray, risks: pd.DataFrame, references: Iterable[str], **keys: str) -> Results:
    """Each model's ``auroc`` and ``precision``, and its lead over each of the ``references``.

    A lead is named like ``auroc_less_xgboost``. ``keys`` are the cohort and the task.
    """
    resampled = draws(y, risks, flag_rate_scorer)
    fits = _each_fit(y, risks)
    long = {"value_name": "estimate", "ignore_index": False}
    results = [intervals(resampled).reset_index()]
    splits = [fits.melt(**long).reset_index()]
    for reference in references:
        results.append(_as_lead(differences(resampled, reference).reset_index(), reference))
        leads = fits.drop(columns=reference, level="model").sub(fits[reference], level="metric")
        splits.append(_as_lead(leads.melt(**long).reset_index(), reference))
    return Results(
        results=pd.concat(results).assign(n=len(y), events=y.sum(), **keys),
        splits=pd.concat(splits).assign(**keys),
    )
