"""The analysis behind a report on a user's own ICU stays. All that it finds leaves by the gate.

Each task's tables are named ``task/table``. The model that a report leads with is the best on the
validation patients, so the test patients play no part in choosing it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.audit.disclosure import SMALLEST, Gate
from second_opinion.errors import InputError
from second_opinion.icu.checks import own_data_evidence as evidence
from second_opinion.icu.checks import own_data_paper as paper
from second_opinion.icu.checks.own_data_export import export_file, patient_rows, write_export
from second_opinion.icu.checks.own_data_second import second_cohort, second_experiment
from second_opinion.icu.checks.own_data_variables import importance
from second_opinion.icu.cohort import Cohort
from second_opinion.icu.data import load_cohort, meds
from second_opinion.icu.data.formats import options_for, require_folder, unread_files
from second_opinion.icu.data.own import Options
from second_opinion.icu.experiment import Experiment, Protocol, Run, check_models, run_models
from second_opinion.icu.labels import RULES, label, task_flow, task_names
from second_opinion.icu.models import MODELS, Model
from second_opinion.icu.own_models import as_models
from second_opinion.icu.splits import make_splits, require_learnable
from second_opinion.icu.training import OPTIMISER
from second_opinion.runtime.progress import tell

#: ``quick`` trains a few narrow models until they stop improving. ``full`` is the paper's protocol.
PROTOCOLS = {
    "quick": Protocol(
        epochs=100, settings=1, splits=1, max_width=32, max_samples=20_000, resamples=1000
    ),
    "full": Protocol(seeds=3),
}
DEFAULT_MODELS = {"quick": ["lr", "xgboost", "gru", "dr-agent"], "full": list(MODELS)}
#: An epoch of a small cohort is only a few steps, so a network may go so many without a gain.
PATIENCE_IN_STEPS = 100


def protocol_for(profile: str, seed: int = 0, **effort: int) -> Protocol:
    """The profile's protocol, with each part of ``effort`` that is not 0 in place of its own."""
    given = {name: value for name, value in effort.items() if value}
    return replace(PROTOCOLS[profile], seed=seed, **given)


def analyse(
    folder: str,
    profile: str = "quick",
    effort: Mapping[str, int] | None = None,
    options: Options | None = None,
    tasks: Sequence[str] = (),
    models: Sequence[str] = (),
    benchmark: bool = False,
    validate_on: str = "",
    export: str = "",
) -> Gate:
    """Train and test the models on every task that is large enough. Bad input is refused first."""
    effort = effort or {}
    protocol = protocol_for(profile, **effort)
    models = models or DEFAULT_MODELS[profile]
    chosen = as_models(models)
    if profile == "quick" and protocol.settings == 1:
        chosen = {name: _with_one_setting(model) for name, model in chosen.items()}
    for name in tasks:
        if name not in RULES:
            raise InputError(f"There is no task {name!r}. Choose from: {', '.join(RULES)}.")
    file = export_file(export) if export else None
    options = options or Options()
    first, other = Path(folder), Path(validate_on or folder)
    for path in (first, other):
        require_folder(path)
    cohort = load_cohort(first, benchmark=benchmark, **vars(options_for(first, other, options)))
    unread = {path: unread_files(path) for path in (first, other)}
    for path, files in unread.items():
        if files:
            tell(f"In {path}, these are not read: {', '.join(files)}.")
    names = list(dict.fromkeys(tasks or task_names(cohort)))
    experiments = _large_enough(cohort, names, protocol)
    if profile == "quick" and not effort.get("patience"):
        experiments = list(map(_with_patience, experiments))
    for experiment in experiments:
        check_models(experiment, chosen)
    second = None
    if validate_on:
        second = second_cohort(other, experiments, benchmark, options_for(other, first, options))

    gate = Gate()
    _release_cohort(gate, cohort, names, experiments, second, bool(unread[first]))
    meanings = meds.descriptions(first) if cohort.source == "meds" else {}
    exported = []
    for experiment in experiments:
        run = run_models(experiment, chosen)
        tested: dict[str, tuple[Experiment, dict[str, np.ndarray]]] = {}
        tested["first"] = (run, {name: run.predictions_by_seed(name) for name in chosen})
        if second and (later := second_experiment(second, run)):
            frozen = {name: run.predict(name, later.cohort, later.task)[None] for name in chosen}
            tested["second"] = (later, frozen)
        _release_task(gate, run, tested, meanings)
        if file:
            exported += [patient_rows(which, *pair) for which, pair in tested.items()]
    if profile == "full" and cohort.source == "mimic-iii":
        paper.release(gate, experiments, models, PROTOCOLS["full"])
    if file:
        write_export(pd.concat(exported), file)
    return gate


def _with_one_setting(model: Model) -> Model:
    """With one try, a network takes its faster learning rate, which converges in fewer epochs."""
    return replace(model, tries=model.tries[-1:]) if model.network else model


def _with_patience(experiment: Experiment) -> Experiment:
    stays = np.intersect1d(experiment.splits[0].train, experiment.task.stay)
    steps = math.ceil(len(stays) / OPTIMISER["batch_size"])
    patience = int(np.clip(math.ceil(PATIENCE_IN_STEPS / steps), 3, 20))
    return replace(experiment, protocol=replace(experiment.protocol, patience=patience))


def _large_enough(cohort: Cohort, names: Sequence[str], protocol: Protocol) -> list[Experiment]:
    """An experiment for each task whose test patients include enough with each outcome."""
    experiments = []
    for name in names:
        task, _ = label(cohort, name)
        splits = make_splits(cohort, protocol.splits if name == "mortality" else 1, protocol.seed)
        parts = [part for split in splits for part in (split.train, split.test)]
        if not all(evidence.enough(cohort, task, task.samples_of(part)) for part in parts):
            continue
        try:
            for split in splits:
                require_learnable(cohort, task, split)
        except InputError:
            continue
        experiments.append(Experiment(cohort, task, splits, protocol))
    if not experiments:
        raise InputError(
            f"The cohort is too small for a report on {', '.join(names)}. A task needs at least "
            f"{SMALLEST} test patients with each outcome, and one patient in seven is tested. "
            "Add patients; 'second-opinion check icu FOLDER' counts them, however few."
        )
    return experiments


def _release_cohort(
    gate: Gate,
    cohort: Cohort,
    names: Sequence[str],
    experiments: Sequence[Experiment],
    second: Cohort | None,
    has_unread_files: bool,
) -> None:
    """The flows, and the facts that decide which limits apply."""
    kept = [experiment.task.name for experiment in experiments]
    patients = cohort.stays["patient"].nunique()
    facts = {
        "patients": patients,
        "stays": len(cohort.stays),
        "variables": len(cohort.variables),
        "source": cohort.source,
        "published_split": bool(cohort.splits),
        "second_cohort": second is not None,
        "unread_files": has_unread_files,
    }
    gate.release("cohort", pd.DataFrame([facts]), "patients", settings=["variables"])
    tasks = pd.DataFrame({"task": names, "patients": patients})
    gate.release("tasks", tasks.assign(kept=tasks["task"].isin(kept)), "patients")
    gate.release_flow("flow", cohort.flow)
    if second:
        gate.release_flow("second flow", second.flow)
    for name in kept:
        flow = task_flow(cohort, name)
        # The hours cut from long stays may all be one patient's, and would give that stay's length.
        gate.release_flow(f"{name}/flow", flow[flow["unit"] == "stays"].iloc[1:])


def _release_task(
    gate: Gate,
    run: Run,
    tested: Mapping[str, tuple[Experiment, Mapping[str, np.ndarray]]],
    meanings: Mapping[str, str],
) -> None:
    """One task's tables: for the test patients of the ``first`` cohort, and any ``second``."""
    name = run.task.name
    best = max(run.fits, key=lambda model: _validation_score(run, model))
    for which, (experiment, predictions) in tested.items():
        evidence.release(gate, f"{name}/{which}", experiment, predictions, best)

    training = evidence.people(run.cohort, run.task, run.task.samples_of(run.splits[0].train))
    protocol = run.protocol
    settings = {
        "patience": protocol.patience,
        "epochs": protocol.epochs,
        "splits": len(run.splits),
        "seeds": protocol.seeds,
        "max_width": protocol.max_width,
        "max_samples": protocol.max_samples,
    }
    rows = [
        {"model": model, "converged": _converged(run, model), **training, **settings}
        for model in run.fits
    ]
    gate.release(f"{name}/training", pd.DataFrame(rows), "patients", settings=list(settings))

    variables = importance(run, best)
    variables["variable"] = variables["variable"].map(lambda code: meanings.get(code, code))
    digits = evidence.digits(run.cohort, run.task, run.task.samples_of(run.splits[0].test))
    gate.release(f"{name}/variables", variables, "patients", digits=digits)


def _validation_score(run: Run, model: str) -> float:
    """The mean over the splits of the first seed's score on the validation patients."""
    return float(np.mean([by_seed[0].score for by_seed in run.fits[model]]))


def _converged(run: Run, model: str) -> bool:
    """Whether each of a network's fits ran out of patience before it ran out of epochs."""
    fits = [fit for by_seed in run.fits[model] for fit in by_seed]
    last = run.protocol.epochs - run.protocol.patience
    return last > 0 and all((fit.best_epoch or 0) <= last for fit in fits)
