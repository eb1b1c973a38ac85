"""What was studied: the samples of each task, one example stay, and the settings that won."""

import numpy as np
import pandas as pd

from second_opinion.icu.experiment import Experiment, Run


def sample_sizes(experiment: Experiment) -> pd.DataFrame:
    """Patients, stays, samples and events in each part of the first split."""
    task, split = experiment.task, experiment.splits[0]
    parts = {"train": split.train, "validation": split.valid, "test": split.test}
    rows = []
    for part, stays in parts.items():
        samples = task.samples_of(stays)
        stay = task.stay[samples]
        row = {"part": part, "patients": len(np.unique(experiment.cohort.patient[stay]))}
        row |= {"stays": len(np.unique(stay)), "samples": len(samples)}
        if task.kind != "multiclass":
            row["events"] = task.target[samples].sum(dtype=int)
        rows.append(row)
    return pd.DataFrame(rows).reindex(columns=["part", "patients", "stays", "samples", "events"])


def example_stay(experiment: Experiment, n_signs: int = 4) -> tuple[int, pd.DataFrame]:
    """The first test stay with an event, and ``sign, hour, value`` of its most varied signs."""
    cohort, task = experiment.cohort, experiment.task
    if cohort.data == "own":
        raise ValueError("A picture of one case must come from open or simulated data.")
    samples = task.samples_of(experiment.splits[0].test)
    stay = int(task.stay[samples[task.target[samples, -1].argmax()]])
    m = cohort.measurements
    rows = (m.stay == stay) & (m.hour <= task.hour[task.stay == stay].max())
    signs = pd.DataFrame({"sign": m.variable[rows], "hour": m.hour[rows], "value": m.value[rows]})
    varied = signs.drop_duplicates(["sign", "value"]).sign.value_counts().index[:n_signs]
    names = {i: f"{cohort.variables[i]}, {cohort.units[i]}".strip(", ") for i in varied}
    return stay, signs.assign(sign=signs.sign.map(names)).dropna()


def chosen_settings(run: Run, name: str) -> pd.DataFrame:
    """For each fit of a model, the ``value`` chosen for the setting that it ``tunes``.

    A network also has the ``epochs`` that it ran, and the best of them.
    """
    tunes = run.models[name].tunes
    rows = []
    for split, settings, fits in zip(run.splits, run.settings[name], run.fits[name], strict=True):
        for repeat, fit in enumerate(fits):
            row = {"split": split.name, "seed": run.seed(split, repeat)}
            row |= {"tunes": tunes, "value": settings.get(tunes), "score": fit.score}
            row |= {"width": settings.get("hidden_size"), "best_epoch": fit.best_epoch}
            row["epochs"] = None if fit.history is None else len(fit.history)
            rows.append(row)
    return pd.DataFrame(rows)
