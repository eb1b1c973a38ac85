"""The paper's method on a user's own hospital, against the guideline criteria.

The paper tests on one fifth of its patients, which leaves too few to say much. Here each fifth is
held out in turn, and the whole search is run again on the rest. So every patient is tested once,
by a model that was chosen and fitted without them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.audit.disclosure import SMALLEST, Gate
from second_opinion.audit.flow import Flow
from second_opinion.crt.checks import controls, own_data_export, own_data_tables
from second_opinion.crt.checks.own_data_tables import CHOSEN, SECOND
from second_opinion.crt.classifiers import Classifier, search_space
from second_opinion.crt.cohort import Cohort, before_implant
from second_opinion.crt.data.definitions import traits
from second_opinion.crt.data.ending import given_end
from second_opinion.crt.data.extract import read_cohort
from second_opinion.crt.data.records import Records
from second_opinion.crt.features import BASELINES, Features, make_features, second_cohort
from second_opinion.crt.fitting import Candidate, fit_model, predict
from second_opinion.crt.selection import check_beta, select_model
from second_opinion.errors import InputError
from second_opinion.runtime.progress import tell
from second_opinion.tables.cells import spelling

REPEATS = {"quick": 1, "full": 5}


@dataclass(frozen=True)
class Extract:
    """One folder's ``cohort``, and its records from before each implant."""

    cohort: Cohort
    past: Records

    @property
    def y(self) -> np.ndarray:
        """1 for each patient with reduced benefit."""
        return self.cohort.patients["reduced_benefit"].to_numpy(int)

    @property
    def is_large_enough(self) -> bool:
        """Whether a report may rest on each outcome."""
        return bool(np.bincount(self.y, minlength=2).min() >= SMALLEST)


def analyse(
    cohort: str | Path,
    *,
    models: str | Sequence[str] | Mapping[str, Any] = "",
    beta: float = 0.1,
    profile: str = "quick",
    repeats: int = 0,
    seed: int = 0,
    end: str = "",
    validate_on: str | Path = "",
    validate_end: str = "",
    export: str | Path = "",
    **reading: Any,
) -> Gate:
    """All that the report shows, from the folder ``cohort``. ``reading`` goes to ``read_records``.

    Patient-level results are written only if ``export`` names a place for them.
    """
    check_beta(beta)
    if repeats < 0:
        raise InputError(f"repeats is {repeats}. Give 1 or more, or 0 for the profile's number.")
    seeds = range(seed, seed + (repeats or REPEATS[profile]))
    space = search_space(models)
    given_end(validate_end, "validate_end")
    targets = own_data_export.targets(export, [cohort, validate_on]) if export else None

    first = _read(cohort, end, "end", reading)
    _require_enough(first, cohort)
    second = None
    if validate_on:
        second = _read(validate_on, validate_end, "validate_end", reading | {"like": cohort})
        _require_alike(second.past, first.past, validate_on)
        second = _new_patients(second, first)

    features = make_features(first.past)
    baselines = [name for name in BASELINES if name in features.columns]
    rival = baselines[-1]  # the guideline criteria, unless the definitions name none
    risks, winners = nested_risks(features, first.y, space, baselines, beta, seeds)
    gains = controls.added_value(features, first.y, seeds, [rival])

    gate = Gate()
    patients = first.cohort.patients
    table_2 = traits(first.past.tables, first.past.definitions)
    settings = {
        "rival": rival,
        "beta": beta,
        "repeats": len(seeds),
        "winners": ", ".join(winners),
        "scarce": ", ".join(_scarce_criteria(table_2, first.past.definitions)),
        "validated": second is not None,
    }
    own_data_tables.release_settings(gate, settings, len(patients))
    own_data_tables.release_cohort(gate, first.cohort, first.past, end_given=bool(end))
    own_data_tables.release_traits(gate, table_2, first.y)
    own_data_tables.release_scores(gate, first.y, risks, rival)
    own_data_tables.release_groups(gate, patients[["sex", "race"]], first.y, risks[CHOSEN])
    gate.release("gains", gains.assign(patients=len(patients)), "patients")
    exported = {"cohort": own_data_export.patient_rows(patients, risks, rival)}

    if second is not None and second.is_large_enough:
        outside = frozen_risks(features, first, second, space, rival, beta, seed)
        own_data_tables.release_cohort(gate, second.cohort, second.past, bool(validate_end), SECOND)
        own_data_tables.release_scores(gate, second.y, outside, rival, SECOND)
        theirs = second.cohort.patients
        exported["validate_on"] = own_data_export.patient_rows(theirs, outside, rival)
    elif second is not None:
        tell(f"{validate_on}: left out, since it lacks {SMALLEST} new patients with each outcome.")
    if targets:
        own_data_export.write(targets, exported, features, first.y)
    return gate


def _read(folder: str | Path, end: str, option: str, reading: Mapping[str, Any]) -> Extract:
    records, cohort = read_cohort(folder, end, option, **reading)
    return Extract(cohort, before_implant(records, cohort))


def _require_enough(extract: Extract, folder: str | Path) -> None:
    if not extract.is_large_enough:
        others, events = np.bincount(extract.y, minlength=2)
        raise InputError(
            f"{folder}: too few patients for a report: {events} with reduced benefit and {others} "
            f"without. It needs at least {SMALLEST} of each. Add patients; "
            "'second-opinion check crt' shows who is excluded."
        )


def _criteria(definitions: pd.DataFrame) -> pd.Index:
    return definitions.index[definitions["guideline"] == 1]


def _lab_units(past: Records) -> pd.Series:
    """Each test's unit, where it is stated. Reading kept the values of only one."""
    labs = past.tables["labs"].dropna(subset=["value", "unit"])
    return labs.groupby("test")["unit"].first().map(spelling)


def _require_alike(second: Records, first: Records, folder: str | Path) -> None:
    """Refuse a second cohort that the frozen models would misread."""
    absent = _criteria(first.definitions).difference(_criteria(second.definitions))
    if len(absent):
        raise InputError(
            f"{folder}: its definitions lack the first cohort's guideline criterion "
            f"{absent[0]!r}. Add that row, or remove the table to use the first cohort's."
        )
    ours, theirs = _lab_units(first).align(_lab_units(second), join="inner")
    differing = ours.index[ours != theirs]
    if len(differing):
        test = differing[0]
        raise InputError(
            f"{folder}: the lab test {test!r} is in {theirs[test]}, but in {ours[test]} in the "
            f"first cohort. Tests whose units differ: {len(differing)}. Give each the same in both."
        )


def _scarce_criteria(table_2: pd.DataFrame, definitions: pd.DataFrame) -> list[str]:
    """The guideline criteria that are known for under half of the patients."""
    criteria = table_2.filter(_criteria(definitions))
    return list(criteria.columns[criteria.notna().mean() < 0.5])


def _new_patients(second: Extract, first: Extract) -> Extract:
    """The second cohort without the first's patients, whom a later extract often holds again.

    Two hospitals may use the same numbers, so a patient must also have the same implant day.
    """
    patients = second.cohort.patients
    is_new = patients["implant"] != first.cohort.patients["implant"].reindex(patients.index)
    flow = Flow()
    flow.extend(second.cohort.flow)
    flow.keep("Also in the first cohort", "patients", is_new)
    cohort = replace(second.cohort, patients=patients[is_new], flow=flow.frame())
    tables = second.past.tables | {"patients": second.past.tables["patients"][is_new]}
    return Extract(cohort, replace(second.past, tables=tables))


def nested_risks(
    features: Features,
    y: np.ndarray,
    space: Mapping[str, list[Classifier]],
    baselines: Sequence[str],
    beta: float,
    seeds: Sequence[int],
) -> tuple[pd.DataFrame, list[str]]:
    """Held-out risks by ``seed, split, patient``, and the models that won a search.

    There is a column for the search's winner, for each model at its best setting, and for each
    baseline.
    """
    risks = {}
    winners = set()
    for seed in seeds:
        for number, (train, test) in enumerate(controls.five_splits(y, seed), start=1):
            tell(f"Choosing and fitting a model: split {number} of 5, seed {seed}")
            search = select_model(features, y, train, space, beta, seed)
            candidates = {name: Candidate(search.best[name]) for name in space}
            candidates |= {name: controls.ridge(name) for name in baselines}
            held_out = predict(features, y, [(train, test)], candidates, seed).droplevel("split")
            held_out.insert(0, CHOSEN, held_out[search.model])
            risks[seed, number] = held_out
            winners.add(search.model)
    return pd.concat(risks, names=["seed", "split"]), [name for name in space if name in winners]


def frozen_risks(
    features: Features,
    first: Extract,
    second: Extract,
    space: Mapping[str, list[Classifier]],
    rival: str,
    beta: float,
    seed: int,
) -> pd.DataFrame:
    """The second cohort's risks, from models that were chosen and fitted on all of the first."""
    everyone = np.arange(len(first.y))
    search = select_model(features, first.y, everyone, space, beta, seed)
    simple = controls.ridge(rival).classifier
    models = {
        CHOSEN: fit_model(features, first.y, everyone, search.classifier, seed),
        rival: fit_model(features, first.y, everyone, simple, seed, [rival]),
    }
    rows = second_cohort(features, first.past, second.past)
    risks = {name: model.predict_proba(rows)[:, 1] for name, model in models.items()}
    frame = pd.DataFrame(risks, dtype=float).rename_axis("patient")
    return pd.concat({(seed, 1): frame}, names=["seed", "split"])
