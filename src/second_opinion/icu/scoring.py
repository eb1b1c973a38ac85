"""From predictions to tidy results: the paper's metrics, calibration and paired differences.

A results frame has a row for each ``cohort, task, model, metric``, with ``estimate, low, high``,
the distinct test samples ``n`` and their ``events``, the kind of ``data``, and ``by_split``: a list
of ``(split, seed, estimate)``. A metric ending in ``_lead`` is how far the reference model is ahead
of the row's model, so a positive lead favours the reference even where lower is better.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from second_opinion.evaluation.agreement import agreement_scorer
from second_opinion.evaluation.calibration import calibration_curve, calibration_scorer, line_scorer
from second_opinion.evaluation.ranking import multilabel_scorer, ranking_scorer
from second_opinion.evaluation.resampling import intervals, resample
from second_opinion.evaluation.scorers import Scorer, combine, mean_over_labels
from second_opinion.icu.data.simulator import true_risk
from second_opinion.icu.experiment import Experiment, Run
from second_opinion.icu.tasks import BUCKET_EDGES
from second_opinion.runtime.jobs import cached

#: The metrics of the paper's Table 1 for each kind of task. The first is our headline.
METRICS = {
    "binary": ("auroc", "auprc", "min_re_p"),
    "multilabel": ("macro_auroc", "micro_auroc", "weighted_auroc"),
    "multiclass": ("kappa", "mse", "mape"),
}
LOWER_IS_BETTER = ("mse", "mape", "slope_error")
COMPARED = (*(m for kind in METRICS.values() for m in kind), "average_precision", "slope_error")
#: The largest difference in AUROC that still counts as "no better".
MARGIN = 0.005
_CALIBRATION = combine(calibration_scorer, line_scorer)
SCORERS: dict[str, Scorer] = {
    "binary": combine(ranking_scorer, _CALIBRATION),
    "multilabel": combine(multilabel_scorer, mean_over_labels(_CALIBRATION)),
    "multiclass": agreement_scorer(BUCKET_EDGES[1:].tolist()),
    "ranking": ranking_scorer,
}


def _with_leads(draws: pd.DataFrame, reference: str) -> pd.DataFrame:
    columns = {key: draws[key].to_numpy() for key in draws}
    for model, metric in draws:
        if metric == "calibration_slope":
            columns[model, "slope_error"] = np.abs(columns[model, metric] - 1)
    for (model, metric), values in list(columns.items()):
        if model != reference and metric in COMPARED and (reference, metric) in columns:
            sign = -1 if metric in LOWER_IS_BETTER else 1
            columns[model, f"{metric}_lead"] = sign * (columns[reference, metric] - values)
    return pd.DataFrame(columns).rename_axis(columns=["model", "metric"])


def _bootstrap(
    truth: np.ndarray,
    predictions: Mapping[str, np.ndarray],
    groups: np.ndarray,
    split: np.ndarray,
    scorer: str,
    reference: str,
    n_resamples: int,
    seed: int,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The intervals over all splits, and a column of estimates for each split."""
    draws = resample(truth, predictions, groups, split, SCORERS[scorer], n_resamples, seed)
    each = {}
    for number in np.unique(split):
        part = {model: values[split == number] for model, values in predictions.items()}
        alone = resample(truth[split == number], part, scorer=SCORERS[scorer], n_resamples=0)
        each[number] = _with_leads(alone, reference).iloc[0]
    return intervals(_with_leads(draws, reference)), pd.DataFrame(each)


def _hours_left(experiment: Experiment, probabilities: np.ndarray, split: np.ndarray) -> np.ndarray:
    """The paper's forecast: the mean training stay in the likeliest bucket, or else its edge."""
    task, means = experiment.task, []
    for part in experiment.splits:
        samples = task.samples_of(part.train)
        assert task.remaining is not None
        count, total = task.target[samples].sum(0), task.remaining[samples] @ task.target[samples]
        means.append(np.maximum(total / count.clip(min=1), BUCKET_EDGES))
    return np.array(means)[split, probabilities.argmax(axis=1)]


def keys(experiment: Experiment) -> dict[str, str]:
    """The columns that every results row of an experiment shares."""
    cohort = experiment.cohort
    return {"cohort": cohort.name, "task": experiment.task.name, "data": cohort.data}


def compare(
    experiment: Experiment,
    predictions: Mapping[str, np.ndarray],
    reference: str = "",
    *,
    among: np.ndarray | None = None,
    scorer: str = "",
    by_row: bool = False,
) -> pd.DataFrame:
    """Results for predictions of ``experiment.test_samples()``, with leads of ``reference``.

    ``among`` marks the stays to score. Patients are resampled, unless ``by_row``.
    """
    task, protocol = experiment.task, experiment.protocol
    samples, split = experiment.test_samples()
    truth = task.target[samples]
    if task.remaining is not None:
        truth = task.remaining[samples]
        predictions = {m: _hours_left(experiment, p, split) for m, p in predictions.items()}
    elif task.kind == "binary":
        truth, predictions = truth[:, 0], {m: p[:, 0] for m, p in predictions.items()}
    kept = slice(None) if among is None else among[task.stay[samples]]
    table, each = cached(
        _bootstrap,
        truth=truth[kept],
        predictions={model: values[kept] for model, values in predictions.items()},
        groups=(samples if by_row else experiment.cohort.patient[task.stay[samples]])[kept],
        split=split[kept],
        scorer=scorer or task.kind,
        reference=reference,
        n_resamples=protocol.resamples,
        seed=protocol.seed,
    )
    splits = {number: experiment.splits[number] for number in each}
    by_split = [
        [(s.name, experiment.seed(s, model), row[number]) for number, s in splits.items()]
        for (model, _), row in each.iterrows()
    ]
    distinct = np.unique(samples[kept])
    events = np.nan if task.kind == "multiclass" else task.target[distinct].sum(dtype=float)
    counts = {"n": len(distinct), "events": events}
    return table.assign(**keys(experiment), **counts, by_split=by_split).reset_index()


def score(run: Run, reference: str = "dr-agent") -> pd.DataFrame:
    """Every model's results and ``parameters``. A simulator's own risks are scored as a ceiling."""
    predictions = {model: run.predictions(model) for model in run.fits}
    if run.cohort.truth and reference == "dr-agent":
        predictions["true risk"] = true_risk(run.cohort, run.task)[run.test_samples()[0]]
    sizes = [
        {"model": model, "metric": "parameters", "estimate": np.mean([f.parameters for f in fits])}
        for model, fits in run.fits.items()
    ]
    return pd.concat(
        [compare(run, predictions, reference), pd.DataFrame(sizes).assign(**keys(run))]
    )


def calibration_curves(run: Run, smallest: int = 0) -> dict[str, pd.DataFrame]:
    """Each model's curve for a binary task, without bins that hold a count under ``smallest``."""
    samples, _ = run.test_samples()
    truth, patient = run.task.target[samples, 0], run.cohort.patient[run.task.stay[samples]]
    curves = {}
    for model in run.fits:
        curve = calibration_curve(truth, run.predictions(model)[:, 0], patient)
        counts = np.stack([curve.events, curve.n - curve.events])
        curves[model] = curve[((counts == 0) | (counts >= smallest)).all(axis=0)]
    return {model: curve for model, curve in curves.items() if len(curve)}


def split_results(results: pd.DataFrame) -> pd.DataFrame:
    """``by_split`` as rows, for the record; only where there are several splits."""
    rows = [
        (row.cohort, row.task, row.model, row.metric, *part)
        for row in results.dropna(subset="by_split").itertuples()
        for part in row.by_split
        if len(row.by_split) > 1
    ]
    return pd.DataFrame(
        rows, columns=["cohort", "task", "model", "metric", "split", "seed", "estimate"]
    )
