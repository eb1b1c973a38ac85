"""The parts of the study: what each fits or scores, and the results and tables that it leaves.

Every model is a part of its own, so that one can be refitted or added without the others. Leads
are computed afterwards, from what the parts keep. For mortality that is each test stay's risk. The
other tasks have too many predictions, so they keep each model's score in each resample of
patients. All models meet the same resamples, so the differences are still paired.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.audit.results import Results, matching
from second_opinion.errors import InputError
from second_opinion.evaluation.fits import Scored
from second_opinion.icu import scoring
from second_opinion.icu.checks import controls, description, skips
from second_opinion.icu.checks.ensemble import ENSEMBLES, run_ensemble
from second_opinion.icu.checks.positive_control import planted_lag_results, positive_control
from second_opinion.icu.cohort import Cohort
from second_opinion.icu.data import load_cohort
from second_opinion.icu.experiment import Experiment, Protocol, Run, plan, run_models
from second_opinion.icu.labels import task_flow
from second_opinion.icu.models import VARIANTS
from second_opinion.icu.own_models import as_model, model_name
from second_opinion.runtime import datasets
from second_opinion.runtime.jobs import device

#: How many of a model's resamples the record keeps, on a task without predictions.
KEPT_RESAMPLES = 2_000
#: The windows that the paper calls best, and those on either side of them.
BEST_WINDOWS = ("dr-agent/window-5", "dr-agent/untuned")
OTHER_WINDOWS = ("dr-agent/window-2", "dr-agent/window-20")


@lru_cache(maxsize=1)
def _load(name: str, folder: object, stays: int, seed: int) -> Cohort:
    """Consecutive parts mostly share their cohort. ``folder`` only tells two copies apart."""
    return load_cohort(name, stays=stays, seed=seed)


def _cohort(cohort: str | Cohort, stays: int = 0, seed: int = 0) -> Cohort:
    if isinstance(cohort, Cohort):
        return cohort
    if cohort == "simulated":
        return _load(cohort, None, stays, seed)
    return _load(cohort, datasets.locate(cohort), 0, 0)


def experiment_of(cohort: str | Cohort, task: str, stays: int = 0, **effort: int) -> Experiment:
    """The experiment that a part's arguments describe. ``effort`` holds a protocol's fields."""
    protocol = Protocol(**effort)
    (planned,) = plan(_cohort(cohort, stays, protocol.seed), protocol, [task])
    return planned


def _results(frames: list[pd.DataFrame], tables: dict[str, pd.DataFrame], **about: str) -> Results:
    """Results frames and tables as ``Results``. Each table begins with the columns ``about``."""
    labelled = {
        name: table.assign(**about)[[*about, *table.columns.difference([*about], sort=False)]]
        for name, table in tables.items()
    }
    frames = [frame for frame in frames if len(frame)]
    if not frames:
        return Results(tables=labelled)
    results = pd.concat([*frames, pd.DataFrame({"by_split": []})], ignore_index=True)
    return Results(results, scoring.split_results(results), labelled)


def cohort_flow(cohort: str | Cohort, stays: int = 0, seed: int = 0) -> Results:
    """What each step of reading a cohort removed."""
    loaded = _cohort(cohort, stays, seed)
    return _results([], {"cohort_flow": loaded.flow}, cohort=loaded.name)


def task_data(**arguments: Any) -> Results:
    """A task's flow and sizes, and on the simulator the scores of the true risk."""
    experiment = experiment_of(**arguments)
    tables = {
        "task_flow": task_flow(experiment.cohort, experiment.task.name),
        "sizes": description.sample_sizes(experiment),
    }
    truth = scoring.ceiling(experiment)
    frames = [scoring.compare(experiment, truth)] if truth else []
    return _results(frames, tables, **scoring.keys(experiment))


def _run(model: str, changes: dict[str, Any], **arguments: Any) -> Run:
    experiment = experiment_of(**arguments)
    if model in ENSEMBLES:
        return run_ensemble(experiment, model)
    return run_models(experiment, {model_name(model): as_model(model).varied(**changes)})


def _about_fits(run: Run, name: str) -> tuple[list[pd.DataFrame], dict[str, pd.DataFrame]]:
    """What only the fits themselves can tell: their sizes, settings and skips."""
    frames = [scoring.sizes(run)]
    tables = {"settings": description.chosen_settings(run, name)}
    if run.models[name].keep_skips:
        frames.append(skips.skip_results(run, name))
        tables["entropy"] = skips.entropy_history(run, name)
    if name == "dr-agent" and run.cohort.data == "simulated" and run.task.name == "mortality":
        stay, tables["example_signs"] = description.example_stay(run)
        drawn = pd.DataFrame(skips.stay_skips(run, stay), columns=list(skips.AGENTS))
        tables["example_skips"] = drawn.assign(hour=drawn.index + 1)
    return frames, tables


def predictions_name(experiment: Experiment) -> str:
    """What the record calls an experiment's predictions."""
    return f"{experiment.cohort.name}-{experiment.task.name}"


def stays_tested(experiment: Experiment) -> pd.DataFrame:
    """The ``split``, counted from 1, and ``stay_id`` of each test sample."""
    samples, split = experiment.test_samples()
    stay_id = experiment.cohort.stays["stay_id"].to_numpy()[experiment.task.stay[samples]]
    return pd.DataFrame({"split": split + 1, "stay_id": stay_id})


def _seeds(experiment: Experiment, tested: pd.DataFrame, repeat: int) -> np.ndarray:
    seeds = [experiment.seed(split, repeat) for split in experiment.splits]
    return np.array(seeds)[tested["split"] - 1]


def fit_and_predict(model: str, changes: dict[str, Any], **arguments: Any) -> Results:
    """Fit one model to mortality, and keep its risk for each test stay."""
    run = _run(model, changes, **arguments)
    name = model_name(model)
    tested = stays_tested(run)
    predictions = [
        tested.assign(model=name, seed=_seeds(run, tested, repeat), risk=risks.astype(np.float32))
        for repeat, risks in enumerate(run.predictions_by_seed(name)[..., 0])
    ]
    frames, tables = _about_fits(run, name)
    results = _results(frames, tables, **scoring.keys(run), model=name)
    return replace(results, predictions={predictions_name(run): pd.concat(predictions)})


def stored_risks(experiment: Experiment, results: Results, model: str) -> np.ndarray:
    """A model's risks for the test samples as a record holds them: (seeds, samples, 1)."""
    stored = matching(results.predictions[predictions_name(experiment)], {"model": model})
    tested = stays_tested(experiment)
    risks = []
    for repeat in range(max(1, stored.loc[stored["split"] == 1, "seed"].nunique())):
        wanted = tested.assign(seed=_seeds(experiment, tested, repeat))
        found = wanted.merge(stored, how="left", on=["split", "stay_id", "seed"])["risk"]
        if len(found) != len(wanted) or found.isna().any():
            raise InputError(
                f"The record does not hold one risk of {model} for each test stay. Restore it."
            )
        risks.append(found.to_numpy())
    return np.stack(risks)[..., None]


def _curves(experiment: Experiment, model: str, risks: np.ndarray) -> dict[str, pd.DataFrame]:
    if experiment.task.kind != "binary" or model in VARIANTS:
        return {}
    return {"calibration": scoring.curve(experiment, risks[0, :, 0])}


def score_predictions(earlier: Results, model: str, reference: str, **arguments: Any) -> Results:
    """A model's scores from its stored risks, and the lead of ``reference`` over it."""
    experiment = experiment_of(**arguments)
    risks = {name: stored_risks(experiment, earlier, name) for name in (model, reference)}
    results = scoring.compare(experiment, risks, reference)
    curves = _curves(experiment, model, risks[model])
    own = results[results["model"] == model]
    return _results([own], curves, **scoring.keys(experiment), model=model)


def best_window(earlier: Results, **arguments: Any) -> Results:
    """The lead of the better of the paper's best windows over the better of the others."""
    experiment = experiment_of(**arguments)

    def better(models: tuple[str, str]) -> Scored:
        one, other = (
            scoring.measure(experiment, stored_risks(experiment, earlier, m)) for m in models
        )
        metrics = list(scoring.METRICS["binary"])
        draws = np.maximum(one.draws[metrics], other.draws[metrics])
        # The same window counts for every fit: the one whose mean is the higher.
        fits = {m: max(one.fits[m], other.fits[m], key=pd.Series.mean) for m in metrics}
        return Scored.of(draws, pd.DataFrame(fits))

    lead = scoring.lead(better(BEST_WINDOWS), better(OTHER_WINDOWS))
    return _results([scoring.results_frame(experiment, "dr-agent/best-window", lead)], {})


def _by_part(frame: pd.DataFrame, name: str) -> dict[str, pd.DataFrame]:
    """Results about parts of the test set as a table, in which the part has its own column."""
    if frame.empty:
        return {}
    columns = ["model", "part", "measure", "estimate", "low", "high", "n", "events"]
    return {name: frame[columns].rename(columns={"measure": "metric"})}


def subgroup_scores(earlier: Results, model: str, **arguments: Any) -> Results:
    """A model's scores by sex, age and type of ICU."""
    experiment = experiment_of(**arguments)
    groups = controls.subgroups(experiment, {model: stored_risks(experiment, earlier, model)})
    return _results([groups], _by_part(groups, "subgroups"), **scoring.keys(experiment))


def bedside_scores(earlier: Results, **arguments: Any) -> Results:
    """Dr. Agent against the bedside scores, if the cohort has them."""
    experiment = experiment_of(**arguments)
    agent = stored_risks(experiment, earlier, "dr-agent")
    return _results([controls.bedside_scores(experiment, agent)], {})


def fit_and_score(model: str, changes: dict[str, Any], paired: bool, **arguments: Any) -> Results:
    """Fit and score one model. If it will be ``paired`` with others, keep its resampled scores."""
    run = _run(model, changes, **arguments)
    name = model_name(model)
    risks = run.predictions_by_seed(name)
    scored = scoring.measure(run, risks)
    frames, tables = _about_fits(run, name)
    frames.insert(0, scoring.results_frame(run, name, scored))
    if paired:
        tables |= _curves(run, name, risks)
        kept = scored.draws.filter(scoring.TABLE_1).iloc[1 : KEPT_RESAMPLES + 1]
        values = [" ".join(f"{value:.5g}" for value in kept[metric]) for metric in kept]
        tables["resamples"] = pd.DataFrame({"metric": kept.columns, "values": values})
    if paired and name == "dr-agent" and run.task.hourly:
        frames.append(controls.intervals_by_row(run, risks[0]))
    return _results(frames, tables, **scoring.keys(run), model=name)


def _stored_scores(results: Results, model: str) -> Scored:
    """What ``fit_and_score`` kept of a model, ready to be paired."""
    resamples = results.table("resamples", model=model).set_index("metric")["values"]
    estimates = results.select(model=model).set_index("metric")["estimate"][resamples.index]
    draws = {m: [estimates[m], *map(float, str(text).split())] for m, text in resamples.items()}
    listed = matching(results.splits, {"model": model, "metric": list(resamples.index)})
    fits = listed.pivot(index=["split", "seed"], columns="metric", values="estimate")
    if fits.empty:
        fits = estimates.to_frame().T.set_axis(pd.MultiIndex.from_tuples([("only", "only")]))
    return Scored.of(pd.DataFrame(draws), fits[resamples.index])


def lead_from_resamples(earlier: Results, model: str, reference: str, seed: int) -> Results:
    """The lead of ``reference`` over a model, from the resampled scores that both kept."""
    lead = scoring.lead(_stored_scores(earlier, reference), _stored_scores(earlier, model))
    about = earlier.select(model=model).iloc[0][["cohort", "task", "model", "n", "events"]]
    return _results([scoring.rows(lead, seed, **about.to_dict())], {})


def across_hospitals(model: str, changes: dict[str, Any], **arguments: Any) -> Results:
    """A model trained at each hospital, and tested at each."""
    experiment = experiment_of(**arguments)
    moves = controls.across_hospitals(experiment, model, as_model(model).varied(**changes))
    return _results([moves], _by_part(moves, "hospitals"), **scoring.keys(experiment))


def planted_lag(stays: int, repeats: int, seed: int) -> Results:
    """The positive control: its scores, and the mean probability of each skip."""
    trials, policy = positive_control(stays, repeats=repeats, seed=seed, device=device())
    by = ["labels", "model", "agent", "lag", "k"]
    mean = policy.groupby(by, sort=False, as_index=False)["probability"].mean()
    return _results([planted_lag_results(trials)], {"planted_lag": mean})
