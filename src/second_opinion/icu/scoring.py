"""From predictions to tidy results: the paper's metrics, calibration and paired differences.

A results frame has a row for each ``cohort, task, model, metric``, with ``estimate, low, high``,
the distinct test samples ``n`` and their ``events``, the kind of ``data``, and ``by_split``: each
fit's ``(split, seed, estimate)``. A metric ending in ``_lead`` is how far the reference model is
ahead of the row's model, so a positive lead favours the reference even where lower is better.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from second_opinion.errors import InputError
from second_opinion.evaluation.agreement import agreement_scorer
from second_opinion.evaluation.calibration import calibration_curve, calibration_scorer, line_scorer
from second_opinion.evaluation.fits import Scored, score_fits
from second_opinion.evaluation.ranking import multilabel_scorer, ranking_scorer
from second_opinion.evaluation.scorers import Scorer, Statistic, combine, mean_over_labels
from second_opinion.icu.data.simulator import true_risk
from second_opinion.icu.experiment import Experiment, Run
from second_opinion.icu.tasks import BUCKET_EDGES
from second_opinion.runtime.jobs import cached

#: The metrics of the paper's Table 1 for each kind of task.
METRICS = {
    "binary": ("auroc", "auprc", "min_re_p"),
    "multilabel": ("macro_auroc", "micro_auroc", "weighted_auroc"),
    "multiclass": ("kappa", "mse", "mape"),
}
TABLE_1 = tuple(metric for metrics in METRICS.values() for metric in metrics)
COMPARED = (*TABLE_1, "average_precision", "brier", "slope_error", "line_error")
LOWER_IS_BETTER = ("mse", "mape", "brier", "slope_error", "line_error")
#: These lie between 0 and 1, and so must their intervals.
SHARES = (*METRICS["binary"], *METRICS["multilabel"], "average_precision", "brier", "entropy")


def slopes_scorer(y_true: np.ndarray, y_score: np.ndarray, patient: np.ndarray) -> Statistic:
    """Both kinds of calibration, with ``slope_error`` and ``line_error``: distances from 1."""
    both = combine(calibration_scorer, line_scorer)(y_true, y_score, patient)

    def statistic(weights: np.ndarray) -> dict[str, np.ndarray]:
        values = both(weights)
        values["slope_error"] = np.abs(values["calibration_slope"] - 1)
        values["line_error"] = np.abs(values["line_slope"] - 1)
        return values

    return statistic


SCORERS: dict[str, Scorer] = {
    "binary": combine(ranking_scorer, slopes_scorer),
    "multilabel": combine(multilabel_scorer, mean_over_labels(slopes_scorer)),
    "multiclass": agreement_scorer(BUCKET_EDGES[1:].tolist()),
    "ranking": ranking_scorer,
}


def by_seed(experiment: Experiment, model: str, predictions: ArrayLike) -> np.ndarray:
    """Predictions of the test samples as (seeds, samples, outputs), or refused.

    One seed may come as (samples, outputs). A binary task also takes one risk for each sample, or
    the two columns of scikit-learn's ``predict_proba``.
    """
    given = np.asarray(predictions)
    wanted = len(experiment.test_samples()[0]), len(experiment.task.outputs)
    array = given[:, None] if given.ndim == 1 else given
    array = array[None] if array.ndim == 2 else array
    two_columns = experiment.task.kind == "binary" and array.shape[2:] == (2,)
    if two_columns and np.allclose(array.sum(axis=2), 1, atol=1e-3):
        array = array[..., 1:]
    if array.shape[1:] != wanted:
        raise InputError(
            f"The predictions of {model} have shape {given.shape}. Give {wanted}: a row for each "
            "of experiment.test_samples(), and a probability for each output."
        )
    if experiment.task.kind == "multiclass" and not np.isfinite(array).all():
        raise InputError(f"The predictions of {model} have missing values. Give every one.")
    return array


def _hours_left(experiment: Experiment, probabilities: np.ndarray, split: np.ndarray) -> np.ndarray:
    """The paper's forecast: the mean training stay in the likeliest bucket, or else its edge."""
    task = experiment.task
    assert task.remaining is not None
    means = []
    for part in experiment.splits:
        samples = task.samples_of(part.train)
        count = task.target[samples].sum(0)
        total = task.remaining[samples] @ task.target[samples]
        means.append(np.maximum(total / count.clip(min=1), BUCKET_EDGES))
    return np.array(means)[split, probabilities.argmax(axis=-1)]


def _score_fits(scorer: str, **arguments: ArrayLike) -> Scored:
    return score_fits(scorer=SCORERS[scorer], **arguments)  # type: ignore[arg-type]


def named_fits(experiment: Experiment, scored: Scored) -> Scored:
    """With each fit indexed by its split's name and its seed, in place of their numbers."""
    splits = [(experiment.splits[number], repeat) for number, repeat in scored.fits.index]
    names = [(split.name, experiment.seed(split, repeat)) for split, repeat in splits]
    return replace(scored, fits=scored.fits.set_axis(pd.MultiIndex.from_tuples(names)))


def measure(
    experiment: Experiment,
    predictions: np.ndarray,
    among: np.ndarray | None = None,
    scorer: str = "",
    by_row: bool = False,
) -> Scored:
    """The metrics of one model's ``predictions``, (seeds, samples, outputs); see ``compare``."""
    task = experiment.task
    samples, split = experiment.test_samples()
    truth = task.target[samples]
    if task.remaining is not None:
        truth = task.remaining[samples]
        predictions = _hours_left(experiment, predictions, split)
    elif task.kind == "binary":
        truth = truth[:, 0]
        predictions = predictions[..., 0]
    groups = samples if by_row else experiment.cohort.patient[task.stay[samples]]
    kept = slice(None) if among is None else among[task.stay[samples]]
    scored = cached(
        _score_fits,
        scorer=scorer or task.kind,
        y_true=truth[kept],
        by_seed=predictions[:, kept],
        groups=groups[kept],
        splits=split[kept],
        n_resamples=experiment.protocol.resamples,
        seed=experiment.protocol.seed,
    )
    return named_fits(experiment, scored)


def lead(reference: Scored, rival: Scored) -> Scored:
    """How far ``reference`` is ahead of ``rival``, in each compared metric that both have."""
    metrics = [m for m in COMPARED if m in reference.draws and m in rival.draws]
    signs = [-1 if metric in LOWER_IS_BETTER else 1 for metric in metrics]

    def higher_is_better(table: pd.DataFrame) -> pd.DataFrame:
        return (table[metrics] * signs).add_suffix("_lead")

    return reference.mapped(higher_is_better).minus(rival.mapped(higher_is_better))


def keys(experiment: Experiment) -> dict[str, str]:
    """The columns that say which experiment a row belongs to."""
    return {"cohort": experiment.cohort.name, "task": experiment.task.name}


def counts(experiment: Experiment, among: np.ndarray | None = None) -> dict[str, float]:
    """The distinct test samples ``n``, and their ``events``."""
    task = experiment.task
    samples = np.unique(experiment.test_samples()[0])
    if among is not None:
        samples = samples[among[task.stay[samples]]]
    events = np.nan if task.kind == "multiclass" else task.target[samples].sum(dtype=float)
    return {"n": len(samples), "events": events}


def rows(scored: Scored, seed: int, **columns: object) -> pd.DataFrame:
    """A row for each metric, with its interval, its fits, and any further ``columns``."""
    table = scored.intervals(seed).reset_index(names="metric")
    shares = table["metric"].str.split("/").str[0].isin(SHARES)
    table.loc[shares, ["low", "high"]] = table.loc[shares, ["low", "high"]].clip(0, 1)
    fits = [
        [(*fit, estimate) for fit, estimate in scored.fits[metric].items()]
        for metric in table["metric"]
    ]
    return table.assign(by_split=fits, **columns)


def results_frame(
    experiment: Experiment, model: str, scored: Scored, among: np.ndarray | None = None
) -> pd.DataFrame:
    """One model's ``scored`` metrics as a results frame."""
    about = keys(experiment) | counts(experiment, among)
    return rows(scored, experiment.protocol.seed, model=model, data=experiment.cohort.data, **about)


def compare(
    experiment: Experiment,
    predictions: Mapping[str, ArrayLike],
    reference: str = "",
    *,
    among: np.ndarray | None = None,
    scorer: str = "",
    by_row: bool = False,
) -> pd.DataFrame:
    """Results for predictions of ``experiment.test_samples()``, with leads of ``reference``.

    A model's are (samples, outputs), or (seeds, samples, outputs). A binary task also takes one
    risk for each sample, or ``predict_proba``'s two columns. ``among`` marks the stays to score.
    Patients are resampled, unless ``by_row``.
    """
    if reference and reference not in predictions:
        raise InputError(f"The reference {reference!r} is not one of: {', '.join(predictions)}.")
    arrays = {model: by_seed(experiment, model, given) for model, given in predictions.items()}
    scored = {m: measure(experiment, array, among, scorer, by_row) for m, array in arrays.items()}
    frames = []
    for model, own in scored.items():
        frames.append(results_frame(experiment, model, own, among))
        if reference and model != reference:
            frames.append(results_frame(experiment, model, lead(scored[reference], own), among))
    return pd.concat(frames, ignore_index=True)


def sizes(run: Run) -> pd.DataFrame:
    """Each model's mean number of fitted ``parameters``, as a results frame."""
    table = pd.DataFrame({"model": list(run.fits), "metric": "parameters"})
    means = [np.mean([[fit.parameters for fit in s] for s in fits]) for fits in run.fits.values()]
    return table.assign(estimate=means, data=run.cohort.data, **keys(run)).dropna()


def ceiling(experiment: Experiment) -> dict[str, np.ndarray]:
    """A simulator's own risks, which no model can beat except by luck."""
    if not experiment.cohort.truth:
        return {}
    samples, _ = experiment.test_samples()
    return {"true risk": true_risk(experiment.cohort, experiment.task)[samples]}


def score(run: Run, reference: str | None = None) -> pd.DataFrame:
    """Every model's results and ``parameters``, with the leads of Dr. Agent or of ``reference``."""
    if reference is None:
        reference = "dr-agent" if "dr-agent" in run.fits else ""
    predictions = {model: run.predictions_by_seed(model) for model in run.fits}
    results = compare(run, predictions | ceiling(run), reference)
    return pd.concat([results, sizes(run)], ignore_index=True)


def curve(experiment: Experiment, risks: np.ndarray) -> pd.DataFrame:
    """The calibration curve of one risk for each test sample of a binary task."""
    samples, _ = experiment.test_samples()
    patient = experiment.cohort.patient[experiment.task.stay[samples]]
    return calibration_curve(experiment.task.target[samples, 0], risks, patient)


def calibration_curves(run: Run) -> dict[str, pd.DataFrame]:
    """Each model's curve for a binary task, from its first seed."""
    return {model: curve(run, run.predictions(model)[:, 0]) for model in run.fits}


def split_results(results: pd.DataFrame) -> pd.DataFrame:
    """``by_split`` as rows, for the record; only where there are several fits."""
    fits = [
        (row.cohort, row.task, row.model, row.metric, *fit)
        for row in results.dropna(subset="by_split").itertuples()
        for fit in row.by_split
        if len(row.by_split) > 1
    ]
    columns = ["cohort", "task", "model", "metric", "split", "seed", "estimate"]
    return pd.DataFrame(fits, columns=columns)
