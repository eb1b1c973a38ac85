"""The experiment: each model, at each of its settings, on each split of a task."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any

import numpy as np

from second_opinion.errors import InputError
from second_opinion.icu.checks.ensemble import fit_ensemble
from second_opinion.icu.cohort import Cohort, Split
from second_opinion.icu.labels import make_task, task_names
from second_opinion.icu.models import (
    ABLATIONS,
    CONTROLS,
    INSTANT,
    LEARNERS,
    NETWORKS,
    UNTUNED,
    settings_for,
)
from second_opinion.icu.splits import make_splits, require_learnable
from second_opinion.icu.tabular import fit_tabular
from second_opinion.icu.tasks import Task
from second_opinion.icu.training import fit
from second_opinion.runtime.jobs import device, run_jobs, seed_for


@dataclass(frozen=True)
class Protocol:
    """The effort that every model gets; the defaults are the full profile's.

    ``splits`` is for mortality: the other tasks have one. ``settings`` is how many of its two
    settings a model may try, and ``max_samples`` how many samples a tabular model trains on.
    """

    epochs: int = 40
    patience: int = 5
    settings: int = 2
    splits: int = 5
    max_width: int = 256
    max_samples: int = 100_000
    resamples: int = 10_000
    seed: int = 0

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            least = {"seed": 0, "max_width": 2, "max_samples": 100}.get(name, 1)
            if getattr(self, name) < least:
                raise InputError(f"{name} is {getattr(self, name)}. Give {least} or more.")


@dataclass(frozen=True, repr=False)
class Experiment:
    """One task of one cohort, with its splits and protocol: all that a comparison holds fixed."""

    cohort: Cohort
    task: Task
    splits: Sequence[Split]
    protocol: Protocol

    def seed(self, split: Split, model: str = "") -> int:
        """Models share a split's seed, so variants start alike and see the same batches."""
        other = model.endswith("/other-seed")
        return seed_for("icu", self.protocol.seed + other, self.task.name, split.name)

    def test_samples(self) -> tuple[np.ndarray, np.ndarray]:
        """The test samples of all splits end to end, and the number of each one's split."""
        parts = [self.task.samples_of(split.test) for split in self.splits]
        return np.concatenate(parts), np.arange(len(parts)).repeat([len(part) for part in parts])


@dataclass(frozen=True, repr=False)
class Run(Experiment):
    """An experiment with, for each model and split, the fit that did best on validation data."""

    fits: dict[str, list[Any]]
    settings: dict[str, list[dict[str, Any]]]

    def predictions(self, model: str) -> np.ndarray:
        """A model's probabilities for ``test_samples``, as (samples, outputs)."""
        return np.concatenate([each.test for each in self.fits[model]])


def plan(cohort: Cohort, protocol: Protocol, tasks: Sequence[str] = ()) -> list[Experiment]:
    """An experiment for each named task, or else for every task that the cohort has."""
    experiments = []
    for name in dict.fromkeys(tasks or task_names(cohort)):
        task = make_task(cohort, name)
        splits = make_splits(cohort, protocol.splits if name == "mortality" else 1, protocol.seed)
        for split in splits:
            require_learnable(cohort, task, split)
        experiments.append(Experiment(cohort, task, splits, protocol))
    return experiments


def shuffle_labels(task: Task, split: Split, seed: int) -> Task:
    """The task with its training labels shuffled, and its validation labels; test labels stay."""
    rng, target = np.random.default_rng(seed), task.target.copy()
    for samples in map(task.samples_of, (split.train, split.valid)):
        target[samples] = target[rng.permutation(samples)]
    return replace(task, target=target)


def _job(
    experiment: Experiment, model: str, split: Split, settings: dict[str, Any]
) -> dict[str, Any]:
    family, seed = model.partition("/")[0], experiment.seed(split, model)
    job = {"task": experiment.task, "split": split, "settings": settings, "seed": seed}
    if family in LEARNERS:
        return job | {"learner": LEARNERS[family], "max_samples": experiment.protocol.max_samples}
    if model.endswith("/shuffled-labels"):
        job["task"] = shuffle_labels(experiment.task, split, seed)
    if family == "t-lstm":
        job["settings"] = settings | {"n_variables": len(experiment.cohort.variables)}
    return job | {"network": NETWORKS[family], "keep_skips": model in ("dr-agent", UNTUNED)}


def run_models(experiment: Experiment, models: Sequence[str]) -> Run:
    """Train the models, in parallel and cached. Each split chooses its own setting."""
    cohort, task, protocol = experiment.cohort, experiment.task, experiment.protocol
    tried = {m: settings_for(m, task.name, protocol.max_width)[: protocol.settings] for m in models}
    common = {"static": cohort.static, "epochs": protocol.epochs, "patience": protocol.patience}
    summaries = {"measurements": cohort.measurements, "n_variables": len(cohort.variables)}
    sequences = {"inputs": cohort.inputs, "offsets": cohort.offsets}
    best: dict[tuple[str, str], tuple[Any, dict[str, Any]]] = {}
    kinds: Any = (fit_tabular, LEARNERS, summaries), (fit, NETWORKS, sequences)
    for function, families, arrays in kinds:
        grid = [
            (model, split, settings)
            for model in tried
            if model.partition("/")[0] in families
            for split, settings in product(experiment.splits, tried[model])
        ]
        jobs = [_job(experiment, *cell) | {"device": device()} for cell in grid]
        label = f"{cohort.name} {task.name}"
        results = run_jobs(function, jobs, common | arrays, label) if jobs else []
        for (model, split, settings), result in zip(grid, results, strict=True):
            key = model, split.name
            if key not in best or result.score > best[key][0].score:
                best[key] = result, settings
    fits, chosen = (
        {model: [best[model, split.name][part] for split in experiment.splits] for model in tried}
        for part in (0, 1)
    )
    return Run(cohort, task, experiment.splits, protocol, fits, chosen)


def run_variants(experiments: Sequence[Experiment]) -> list[Run]:
    """The ablations and controls on the first task; the reward's on the first hourly one.

    Both get another seed too, to show how much of a gap can be the luck of training.
    """
    hourly = next((each for each in experiments if each.task.hourly), None)
    runs = []
    for each in experiments:
        models = [*ABLATIONS, *CONTROLS] * (each is experiments[0])
        models += [INSTANT, "dr-agent/other-seed"] * (each is hourly)
        if models:
            runs.append(run_models(each, [UNTUNED, *models]))
    return runs


def add_ensemble(run: Run) -> Run:
    """A mortality run with the ensemble as one more model, at its one fixed design."""
    cohort = run.cohort
    shared: dict[str, Any] = {"measurements": cohort.measurements, "variables": cohort.variables}
    shared |= {"static": cohort.static, "task": run.task, "epochs": run.protocol.epochs}
    jobs = [{"split": split, "seed": run.seed(split), "device": device()} for split in run.splits]
    return replace(
        run, fits=run.fits | {"ensemble": run_jobs(fit_ensemble, jobs, shared, "ensemble")}
    )
