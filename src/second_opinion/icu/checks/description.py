"""What was studied: the samples of each task, one example stay, and the settings that won."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from second_opinion.icu.experiment import Experiment, Run
from second_opinion.icu.models import TUNING


def sample_sizes(experiments: Sequence[Experiment]) -> pd.DataFrame:
    """Patients, samples and events in each part of each task's first split."""
    rows = []
    for experiment in experiments:
        task, split = experiment.task, experiment.splits[0]
        for part, stays in {
            "train": split.train,
            "validation": split.valid,
            "test": split.test,
        }.items():
            samples = task.samples_of(stays)
            patients = len(np.unique(experiment.cohort.patient[task.stay[samples]]))
            events = None if task.kind == "multiclass" else task.target[samples].sum(dtype=int)
            rows.append((task.name.replace("_", " "), part, patients, len(samples), events))
    table = pd.DataFrame(rows, columns=["task", "part", "patients", "samples", "events"])
    return table.astype({"events": "Int64"})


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


def chosen_settings(runs: Sequence[Run]) -> pd.DataFrame:
    """The setting that each model tunes, the values it tries, and what each task's splits chose."""
    rows = []
    for model in runs[0].fits:
        name, values = TUNING[model]
        row = {"model": model, "tunes": name.replace("_", " ")}
        row["tries"] = " or ".join(map(str, values[: runs[0].protocol.settings]))
        for run in runs:
            counts = Counter(settings[name] for settings in run.settings[model]).most_common()
            several = len(run.splits) > 1
            row[run.task.name] = ", ".join(f"{value}{f' (×{n})' * several}" for value, n in counts)
        rows.append(row)
    return pd.DataFrame(rows)
