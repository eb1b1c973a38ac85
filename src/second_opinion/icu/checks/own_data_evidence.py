"""What a report says of one set of test patients: scores, leads, calibration and subgroups."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from second_opinion.audit.claims import wording
from second_opinion.audit.disclosure import SMALLEST, Gate
from second_opinion.icu.checks.controls import AGE_BANDS, BEDSIDE
from second_opinion.icu.cohort import Cohort
from second_opinion.icu.experiment import Experiment
from second_opinion.icu.scoring import METRICS, compare
from second_opinion.icu.tasks import Task

#: A row passes the gate only with enough patients on each side of the outcome.
SIDES = ["with_outcome", "without_outcome"]
INTERVAL = ["estimate", "low", "high"]
#: The metrics that a report shows for each kind of task. The first is its headline.
SHOWN = {kind: metrics[:2] for kind, metrics in METRICS.items()} | {"multiclass": ("kappa",)}
MOST_DIGITS = 3
CALIBRATION = ("calibration_slope", "calibration_intercept")
GROUPINGS = {
    "sex": "Sex",
    "age": "Age",
    "icu_type": "Unit",
    "ethnicity": "Ethnicity",
    "hospital": "Hospital",
}


def people(cohort: Cohort, task: Task, samples: np.ndarray) -> dict[str, int]:
    """The patients behind some samples: in all, with the outcome, and without it.

    Of several outcomes, the one that divides the patients most evenly is counted. A patient of an
    hourly task is without the outcome only if no hour has it, unless the outcomes are buckets of
    time left, through which every patient passes.
    """
    patient = cohort.patient[task.stay[samples]]
    by_patient = pd.DataFrame(task.target[samples] == 1).groupby(patient)
    has = by_patient.any().sum()
    lacks = by_patient.ngroups - has
    if task.kind == "multiclass":
        lacks = (~by_patient.all()).sum()
    outcome = np.minimum(has, lacks).argmax()
    return {
        "patients": by_patient.ngroups,
        "with_outcome": int(has[outcome]),
        "without_outcome": int(lacks[outcome]),
    }


def _fewest(cohort: Cohort, task: Task, samples: np.ndarray) -> int:
    return min(people(cohort, task, samples).values())


def enough(cohort: Cohort, task: Task, samples: np.ndarray) -> bool:
    """Whether some samples have enough patients with each outcome to be reported on."""
    return _fewest(cohort, task, samples) >= SMALLEST


def digits(cohort: Cohort, task: Task, samples: np.ndarray) -> int:
    """The decimals that a score may have.

    An AUROC is a whole number of half pairs over all pairs, so its digits must not outnumber the
    pairs: or they would give back the exact counts, and small ones by subtraction.
    """
    return MOST_DIGITS if _fewest(cohort, task, samples) >= 100 else 2


def scores(
    experiment: Experiment,
    predictions: Mapping[str, np.ndarray],
    reference: str = "",
    among: np.ndarray | None = None,
    scorer: str = "",
) -> pd.DataFrame:
    """Each model's metrics with their intervals, and the leads of ``reference``."""
    found = compare(experiment, predictions, reference, among=among, scorer=scorer)
    return found[["model", "metric", *INTERVAL]]


def release(
    gate: Gate,
    name: str,
    experiment: Experiment,
    predictions: Mapping[str, np.ndarray],
    best: str,
) -> None:
    """Release the tables ``name/...``. Predictions are of shape (seeds, samples, outputs)."""
    cohort, task = experiment.cohort, experiment.task
    samples = task.samples_of(experiment.splits[0].test)
    counted = people(cohort, task, samples)
    places = digits(cohort, task, samples)
    shown = SHOWN[task.kind]
    about = counted | {"samples": len(samples), "best": best, "metric": shown[0], "digits": places}
    gate.release(f"{name}/about", pd.DataFrame([about]), SIDES, settings=["digits"])

    found = scores(experiment, predictions, best).assign(**counted)
    gate.release(f"{name}/scores", found[found["metric"].isin(shown)], SIDES, digits=places)
    leads = found[found["metric"] == f"{shown[0]}_lead"]
    leads = pd.concat([leads, *_bedside_leads(experiment, predictions[best], best)])
    leads["wording"] = list(map(wording, leads["low"], leads["high"]))
    gate.release(f"{name}/leads", leads, SIDES, digits=places)
    # A group is smaller than the whole, so its scores keep the fewest digits.
    gate.release(f"{name}/subgroups", _subgroups(experiment, predictions[best]), SIDES, digits=2)
    if task.kind != "binary":
        return

    # With more digits, the intercept and the mean risk would give back the number of events.
    fits = found[found["metric"].isin(CALIBRATION)]
    ideal = (fits["metric"] == "calibration_slope").astype(float)
    fits = fits.assign(too_low=fits["high"] < ideal, too_high=fits["low"] > ideal)
    gate.release(f"{name}/calibration", fits, SIDES, digits=places - 1)
    bands = _risk_bands(cohort, task, samples, predictions[best][0, : len(samples), 0])
    shares = {"observed": ("events", "samples")}
    gate.release(f"{name}/bands", bands, SIDES, shares=shares, digits=3)


def _bedside_leads(experiment: Experiment, risks: np.ndarray, best: str) -> list[pd.DataFrame]:
    """The lead in mortality over each bedside score, among the stays that have that score."""
    cohort, task = experiment.cohort, experiment.task
    if task.name != "mortality":
        return []
    stay = task.stay[experiment.test_samples()[0]]
    leads = []
    for column, points in cohort.stays.filter(list(BEDSIDE)).items():
        known = points.notna().to_numpy()
        if counted := _people_among(experiment, known):
            rivals = {best: risks, BEDSIDE[str(column)]: points.fillna(0).to_numpy()[stay, None]}
            found = scores(experiment, rivals, best, known, scorer="ranking")
            leads.append(found[found["metric"] == "auroc_lead"].assign(**counted))
    return leads


def _people_among(experiment: Experiment, among: np.ndarray) -> dict[str, int]:
    """``people`` for the marked stays of the first test set; nothing if any set has too few."""
    cohort, task = experiment.cohort, experiment.task
    parts = [task.samples_of(split.test[among[split.test]]) for split in experiment.splits]
    if all(enough(cohort, task, samples) for samples in parts):
        return people(cohort, task, parts[0])
    return {}


def _subgroups(experiment: Experiment, risks: np.ndarray) -> pd.DataFrame:
    """The headline metric by sex, age and so on. A small group is counted as empty, not scored."""
    stays = experiment.cohort.stays.filter(list(GROUPINGS))
    if "age" in stays:
        edges = [*AGE_BANDS.values(), np.inf]
        stays["age"] = pd.cut(stays["age"], edges, right=False, labels=list(AGE_BANDS))
    metric = SHOWN[experiment.task.kind][0]
    rows = []
    for column, groups in stays.items():
        for group in groups.dropna().drop_duplicates().sort_values():
            among = (groups == group).to_numpy()
            row = {"group": f"{GROUPINGS[str(column)]}: {group.lower()}"}
            if counted := _people_among(experiment, among):
                found = scores(experiment, {"": risks}, among=among).set_index("metric")
                row |= counted | found.loc[metric, INTERVAL].to_dict()
            rows.append(row)
    table = pd.DataFrame(rows, columns=["group", "patients", *SIDES, *INTERVAL])
    counts = ["patients", *SIDES]
    table[counts] = table[counts].fillna(0).astype(int)
    return table


def _risk_bands(cohort: Cohort, task: Task, samples: np.ndarray, risk: np.ndarray) -> pd.DataFrame:
    """Tenths of the samples by risk, joined until each band has enough patients on both sides."""
    tenth = np.quantile(risk, np.arange(1, 10) / 10).searchsorted(risk)
    bands: list[np.ndarray] = []
    band = np.zeros(len(samples), bool)
    for number in range(9, -1, -1):
        band = band | (tenth == number)
        if enough(cohort, task, samples[band]):
            bands.append(band)
            band = np.zeros(len(samples), bool)
    # Those left over join the lowest band, so that subtraction cannot single them out.
    bands[-1] = bands[-1] | band
    rows = [
        {
            "predicted": risk[band].mean(dtype=float),
            "samples": int(band.sum()),
            "events": int(task.target[samples[band]].sum()),
            **people(cohort, task, samples[band]),
        }
        for band in reversed(bands)
    ]
    return pd.DataFrame(rows)
