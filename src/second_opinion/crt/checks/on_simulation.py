"""The parts of the study that run on the simulated hospital. ``study.plan`` lists them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from second_opinion.audit.results import Results
from second_opinion.crt import decisions
from second_opinion.crt.checks import controls, describe, limits
from second_opinion.crt.checks.comparison import compare, restored_risks, stored_risks
from second_opinion.crt.checks.simulation import agreement_with_truth, read_hospital
from second_opinion.crt.classifiers import MODELS, describe_settings
from second_opinion.crt.cohort import Cohort, before_implant, build_cohort
from second_opinion.crt.data.definitions import traits
from second_opinion.crt.data.note_values import with_findings
from second_opinion.crt.data.population import END, simulate_patients
from second_opinion.crt.data.records import Records
from second_opinion.crt.data.simulator import simulate_hospital
from second_opinion.crt.features import (
    Features,
    feature_pipeline,
    make_features,
    top_bigrams,
    with_note_vectors,
)
from second_opinion.crt.fitting import Candidate, predict
from second_opinion.crt.selection import best_first, select_model, split_patients
from second_opinion.evaluation.calibration import calibration_curve
from second_opinion.evaluation.resampling import bootstrap

KEYS = {"cohort": "simulated", "task": "reduced_benefit"}
POPULATION = 100_000


@dataclass(frozen=True)
class _Prepared:
    """A simulated hospital, from its raw tables to its features and its one 80/20 split."""

    truth: pd.DataFrame
    cohort: Cohort
    past: Records
    features: Features
    y: np.ndarray
    train: np.ndarray
    test: np.ndarray


@lru_cache(maxsize=1)  # every part starts here
def _prepare(recipients: int, notes: int, seed: int) -> _Prepared:
    hospital = simulate_hospital(recipients, notes, seed)
    records = with_findings(read_hospital(hospital))
    cohort = build_cohort(records, f"{END:%Y-%m-%d}")
    y = cohort.patients["reduced_benefit"].to_numpy(int)
    train, test = split_patients(y, seed, f"A hospital of {recipients} recipients")
    past = before_implant(records, cohort)
    return _Prepared(hospital.truth, cohort, past, make_features(past), y, train, test)


def _seeds(first: int, repeats: int) -> range:
    return range(first, first + repeats)


def _values(model: str, values: dict[str, float]) -> pd.DataFrame:
    """Rows of results for numbers that have no interval."""
    rows = pd.DataFrame({"metric": list(values), "estimate": list(values.values())})
    return rows.assign(model=model, **KEYS)


def _scores(model: str, scores: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
    """Rows of results from ``estimate, low, high``, indexed by metric."""
    return scores.reset_index(names="metric").assign(model=model, n=len(y), events=y.sum(), **KEYS)


def cohort(recipients: int, notes: int, seed: int) -> Results:
    """Who is in the cohort, what they are like, and which features they have."""
    study = _prepare(recipients, notes, seed)
    patients = study.cohort.patients
    rows = study.features.table.iloc[study.train]
    groups = feature_pipeline(study.features).fit(rows, study.y[study.train])["groups"]
    widths = {group: groups.output_indices_[group] for group in study.features.groups}
    sizes = {group: columns.stop - columns.start for group, columns in widths.items()}
    agreement = agreement_with_truth(patients, study.truth[study.truth["included"]])
    described = patients[["sex", "race"]].assign(y=study.y, true_risk=study.truth["risk"])
    table_2 = describe.table_2(traits(study.past.tables, study.past.definitions), study.y)
    tables = {
        "flow": study.cohort.flow,
        "steps": study.past.flow,
        "patients": described.reset_index(),
        "features": pd.DataFrame({"group": list(sizes), "features": list(sizes.values())}),
        "table-2": table_2.reset_index(),
        "bigrams": top_bigrams(study.features, study.y, study.train).head(20),
        "baseline-alone": describe.baseline_alone(patients).reset_index(),
    }
    counts = study.cohort.counts | {"agreement_with_truth": agreement}
    return Results(_values("cohort", counts), tables=tables)


def model(
    name: str,
    source: str,
    recipients: int,
    notes: int,
    seed: int,
    beta: float,
    repeats: int,
    code: str = "",
) -> Results:
    """One model's search, and its best setting's risks for the test set and over other splits.

    ``code`` is the digest of a user's file. It only tells the record that the file has changed.
    """
    study = _prepare(recipients, notes, seed)
    features, y = study.features, study.y
    chosen = select_model(features, y, study.train, {name: source}, beta, seed)
    best = {name: Candidate(chosen.classifier)}
    test = predict(features, y, [(study.train, study.test)], best, seed)
    test = pd.concat({seed: test}, names=["seed"])
    others = controls.cross_validate(features, y, best, _seeds(seed, repeats))
    predictions = {
        "crt-simulated-test": stored_risks(test, features.table.index),
        "crt-simulated-splits": stored_risks(others, features.table.index),
    }
    return Results(tables={"search": chosen.table}, predictions=predictions)


def _winner(earlier: Results) -> pd.Series:
    return best_first(earlier.table("search")).iloc[0]


def _risks(earlier: Results, name: str) -> pd.DataFrame:
    patients = pd.Index(earlier.table("patients")["patient_id"])
    return restored_risks(earlier.predictions[name], patients)


def test_set(earlier: Results, beta: float) -> Results:
    """The search's winner on the test patients, by both rules and at every threshold."""
    winner = _winner(earlier)["model"]
    risk = _risks(earlier, "crt-simulated-test")[winner]
    patients = earlier.table("patients").iloc[risk.index.get_level_values("patient")]
    y = patients["y"].to_numpy()

    rules = decisions.thresholds(risk)
    results = []
    for rule, threshold in rules.items():
        scores = decisions.scores_at(y, risk, threshold, beta)
        results.append(_scores(f"selected/{rule}", scores, y))
    curves = []
    for name, own in {"selected": risk, "truth": patients["true_risk"]}.items():
        results.append(_scores(name, bootstrap(y, own).loc[["auroc", "auprc"]], y))
        curves.append(decisions.operating_points(y, own, beta=beta).assign(model=name))
    at_rules = decisions.operating_points(y, risk, list(rules.values()), beta)
    tables = {
        "test-rules": at_rules.assign(rule=list(rules), model=winner).reset_index(),
        "thresholds": pd.concat(curves).reset_index(),
    }
    return Results(pd.concat(results), tables=tables)


def calibration(earlier: Results) -> Results:
    """Whether the winner's held-out risks can be trusted: overall, and by sex and race."""
    risks = _risks(earlier, "crt-simulated-splits")[_winner(earlier)["model"]]
    patients = earlier.table("patients")
    y = patients["y"].to_numpy()
    risk = controls.once_each(risks)
    net_benefit = decisions.decision_curve(y, risk).reset_index()
    tables = {
        "calibration": calibration_curve(y, risk).assign(cohort="simulated"),
        "decision-curve": net_benefit.assign(cohort="simulated"),
        "groups": describe.by_group(patients[["sex", "race"]], y, risk),
    }
    return Results(_scores("selected", controls.calibration_scores(y, risks), y), tables=tables)


def comparison(earlier: Results, reference: str) -> Results:
    """Every model over the same splits, each paired with the ``reference``."""
    y = earlier.table("patients")["y"].to_numpy()
    return compare(y, _risks(earlier, "crt-simulated-splits"), [reference], **KEYS)


def spread(earlier: Results, recipients: int, notes: int, seed: int, repeats: int) -> Results:
    """The winner's precision and recall on many other test sets: their mean and 95% range."""
    study = _prepare(recipients, notes, seed)
    winner = _winner(earlier)
    settings = MODELS[winner["model"]]
    classifier = settings[describe_settings(settings).index(winner["settings"])]
    candidates = {"risk": Candidate(classifier)}
    risks = controls.cross_validate(study.features, study.y, candidates, _seeds(seed, repeats))
    scores = controls.split_scores(study.y, risks["risk"])
    scores = scores[["rule", "seed", "split", "flagged", "precision", "recall"]]

    each = scores.melt(["rule", "seed", "split"], ["precision", "recall"], "metric", "estimate")
    each = each.assign(model="other-splits/" + each["rule"], **KEYS)
    values = each.groupby(["cohort", "task", "model", "metric"])["estimate"]
    ranges = {
        "estimate": values.mean(),
        "low": values.quantile(0.025),
        "high": values.quantile(0.975),
    }
    return Results(pd.DataFrame(ranges).reset_index(), each, {"spread": scores})


def gain_rows(gains: pd.DataFrame, y: np.ndarray, **keys: str) -> pd.DataFrame:
    """The result of ``added_value`` as rows of results."""
    names = "lr/" + gains["baseline"] + " " + gains["group"]
    model = names.str.lower().str.replace(" ", "-")
    return gains.assign(model=model, metric="auroc_gain", n=len(y), events=y.sum(), **keys)


def added_value(recipients: int, notes: int, seed: int, dimensions: int, repeats: int) -> Results:
    """What each group of features, note vectors included, adds to the two baselines."""
    study = _prepare(recipients, notes, seed)
    texts = study.past.tables["notes"]
    features = with_note_vectors(study.features, texts, study.train, dimensions, seed)
    gains = controls.added_value(features, study.y, _seeds(seed, repeats))
    table = gains.assign(cohort="simulated")
    return Results(gain_rows(gains, study.y, **KEYS), tables={"added-value": table})


def leakage_results(table: pd.DataFrame, y: np.ndarray, **keys: str) -> Results:
    """The result of ``controls.leakage`` as a part's results."""
    table = table.reset_index().assign(cohort=keys["cohort"])
    model = "lr/bigrams-" + table["outcomes"].str.replace(" ", "-")
    rows = table.assign(model=model, metric="auroc_inflation", n=len(y), events=y.sum(), **keys)
    return Results(rows, tables={"leakage": table})


def leakage(recipients: int, notes: int, seed: int, repeats: int) -> Results:
    """What selecting bigrams before splitting would add."""
    study = _prepare(recipients, notes, seed)
    table = controls.leakage(study.features, study.y, _seeds(seed, repeats))
    return leakage_results(table, study.y, **KEYS)


def population(seed: int) -> Results:
    """What only a simulator can see: patients who were left out, true LVEFs, and no device."""
    truth = simulate_patients(POPULATION, seed)
    enriched = limits.enrichment(truth)
    aurocs = limits.regression_to_the_mean(truth)
    values = {
        "died_enrichment": enriched["died"]["the cohort"] - enriched["died"]["all recipients"],
        "auroc_of_true_lvef": aurocs["true"],
        "auroc_of_measured_lvef": aurocs["measured"],
    }
    tables = {
        "enrichment": enriched.reset_index(),
        "device-effect": limits.device_effect(truth).reset_index(),
    }
    return Results(_values("truth", values).assign(n=POPULATION), tables=tables)
