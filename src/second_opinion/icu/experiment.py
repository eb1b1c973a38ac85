"""The experiment: each model, at each of its settings and seeds, on each split of a task."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from second_opinion.errors import InputError
from second_opinion.icu.cohort import Cohort, Split
from second_opinion.icu.labels import make_task, task_names
from second_opinion.icu.models import Model
from second_opinion.icu.own_models import Models, as_models, try_network
from second_opinion.icu.splits import make_splits, require_learnable
from second_opinion.icu.tabular import fit_tabular
from second_opinion.icu.tasks import Task
from second_opinion.icu.training import Fit, fit
from second_opinion.runtime.jobs import device, run_jobs, seed_for

#: The least value of a protocol's fields, where it is not 1.
LEAST = {"seed": 0, "max_width": 2, "max_samples": 100}


@dataclass(frozen=True)
class Protocol:
    """The effort that every model gets.

    ``splits`` is for mortality: the other tasks have one. ``settings`` is how many of its two
    settings a model may try, and ``max_samples`` how many samples a tabular model trains on.
    The setting that wins on a split is then trained from further seeds, ``seeds`` in all.
    """

    epochs: int = 40
    patience: int = 5
    settings: int = 2
    splits: int = 5
    max_width: int = 256
    max_samples: int = 100_000
    resamples: int = 10_000
    seed: int = 0
    seeds: int = 1

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value, least = getattr(self, name), LEAST.get(name, 1)
            if not isinstance(value, Integral) or int(value) < least:
                raise InputError(f"{name} is {value!r}. Give a whole number, {least} or more.")


@dataclass(frozen=True, repr=False)
class Experiment:
    """One task of one cohort, with its splits and protocol: all that a comparison holds fixed."""

    cohort: Cohort
    task: Task
    splits: Sequence[Split]
    protocol: Protocol

    def seed(self, split: Split, repeat: int = 0) -> int:
        """Models share a split's seeds, so variants start alike and see the same batches."""
        first = seed_for("icu", self.protocol.seed, self.task.name, split.name)
        return seed_for(first, repeat) if repeat else first

    def test_samples(self) -> tuple[np.ndarray, np.ndarray]:
        """The test samples of all splits end to end, and the number of each one's split."""
        parts = [self.task.samples_of(split.test) for split in self.splits]
        return np.concatenate(parts), np.arange(len(parts)).repeat([len(part) for part in parts])


@dataclass(frozen=True, repr=False)
class Run(Experiment):
    """An experiment with its ``fits[model][split][seed]``, and the ``settings[model][split]``."""

    models: dict[str, Model]
    fits: dict[str, list[list[Fit]]]
    settings: dict[str, list[dict[str, Any]]]

    def predictions(self, model: str, repeat: int = 0) -> np.ndarray:
        """A model's probabilities for ``test_samples`` from one seed, as (samples, outputs)."""
        return np.concatenate([by_seed[repeat].test for by_seed in self.fits[model]])

    def predictions_by_seed(self, model: str) -> np.ndarray:
        """The same from every seed, as (seeds, samples, outputs)."""
        seeds = len(self.fits[model][0])
        return np.stack([self.predictions(model, repeat) for repeat in range(seeds)])

    def predict(
        self, model: str, cohort: Cohort, task: Task, samples: np.ndarray | None = None
    ) -> np.ndarray:
        """A model's first fit, frozen, on all or some ``samples`` of another cohort's task."""
        for names in ("variables", "input_names", "static_names"):
            if getattr(cohort, names) != getattr(self.cohort, names):
                raise InputError(f"The cohorts differ in their {names}. Give them the same ones.")
        wanted = np.arange(len(task.stay)) if samples is None else samples
        in_order, place = np.unique(wanted, return_inverse=True)
        frozen = pickle.loads(self.fits[model][0][0].frozen)
        return frozen.predict(cohort, task, in_order)[place]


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


class Trial(NamedTuple):
    """One fit to make: a model's name, a split's number, the settings, and which seed."""

    name: str
    split: int
    settings: dict[str, Any]
    repeat: int


def run_models(experiment: Experiment, models: Models) -> Run:
    """Train the models, in parallel and cached. Each split chooses its own setting.

    ``models`` is a list of names, or a dict whose values are names, :class:`Model` values,
    scikit-learn classifiers or the classes of plain modules.
    """
    chosen = as_models(models)
    tried = check_models(experiment, chosen)
    splits = range(len(experiment.splits))
    tuning = [Trial(name, s, each, 0) for name in chosen for s in splits for each in tried[name]]
    best: dict[tuple[str, int], tuple[Fit, Trial]] = {}
    for trial, result in zip(tuning, _fit_all(experiment, chosen, tuning), strict=True):
        key = trial.name, trial.split
        if key not in best or result.score > best[key][0].score:
            best[key] = result, trial

    fits = {name: [[best[name, s][0]] for s in splits] for name in chosen}
    settings = {name: [best[name, s][1].settings for s in splits] for name in chosen}
    further = range(1, experiment.protocol.seeds)
    repeats = [trial._replace(repeat=repeat) for _, trial in best.values() for repeat in further]
    for trial, result in zip(repeats, _fit_all(experiment, chosen, repeats), strict=True):
        fits[trial.name][trial.split].append(result)
    held = experiment.cohort, experiment.task, experiment.splits, experiment.protocol
    return Run(*held, chosen, fits, settings)


def check_models(experiment: Experiment, models: Mapping[str, Model]) -> dict[str, list[dict]]:
    """The settings that each model will try. One that cannot do the task is refused here."""
    cohort, task, protocol = experiment.cohort, experiment.task, experiment.protocol
    sizes = cohort.inputs.shape[1], cohort.static.shape[1], len(task.outputs)
    tried = {}
    for name, model in models.items():
        settings = model.settings(task.name, protocol.max_width, len(cohort.variables))
        try_network(name, model, settings[0], sizes, task.hourly)
        tried[name] = settings[: protocol.settings]
    return tried


def shuffle_labels(task: Task, split: Split, seed: int) -> Task:
    """The task with its training labels shuffled, and its validation labels; test labels stay."""
    rng = np.random.default_rng(seed)
    target = task.target.copy()
    for samples in map(task.samples_of, (split.train, split.valid)):
        target[samples] = target[rng.permutation(samples)]
    return replace(task, target=target)


def _job(experiment: Experiment, model: Model, trial: Trial) -> dict[str, Any]:
    task, protocol = experiment.task, experiment.protocol
    split = experiment.splits[trial.split]
    seed = experiment.seed(split, trial.repeat)
    job = {
        "task": shuffle_labels(task, split, seed) if model.shuffled_labels else task,
        "split": split,
        "settings": trial.settings,
        "epochs": protocol.epochs,
        "patience": protocol.epochs if model.all_epochs else protocol.patience,
        "seed": seed,
        "device": device(),
    }
    if model.learner:
        return job | {"learner": model.learner, "max_samples": protocol.max_samples}
    return job | {"network": model.network, "keep_skips": model.keep_skips}


def _fit_all(experiment: Experiment, models: Mapping[str, Model], trials: list[Trial]) -> list[Fit]:
    """Each trial's fit. Learners and networks read different arrays, so they run apart."""
    cohort = experiment.cohort
    summaries = {"measurements": cohort.measurements, "n_variables": len(cohort.variables)}
    sequences = {"inputs": cohort.inputs, "offsets": cohort.offsets}
    jobs = [_job(experiment, models[trial.name], trial) for trial in trials]
    label = f"{cohort.name} {experiment.task.name}"
    fits: dict[int, Fit] = {}
    kinds: Any = ("learner", fit_tabular, summaries), ("network", fit, sequences)
    for kind, function, arrays in kinds:
        waiting = {i: job for i, job in enumerate(jobs) if kind in job}
        if waiting:
            done = run_jobs(
                function, [*waiting.values()], arrays | {"static": cohort.static}, label
            )
            fits |= zip(waiting, done, strict=True)
    return [fits[i] for i in range(len(jobs))]
