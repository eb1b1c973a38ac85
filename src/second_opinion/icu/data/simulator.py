"""Simulated ICU stays whose true risks are known exactly.

Each stay has a hidden severity, from 0 to 8, which moves up or down by one step an hour as a
Markov chain. The mildest levels tend to end in discharge and the gravest in death, more readily
in older patients. Vital signs and laboratory values are noisy readings of the severity, taken
more often when it is high. Five hidden traits, partly shared by a patient's stays, shift those
readings and set the odds of 25 conditions.

With ``Q`` the hourly transitions between severities and ``d`` the hourly risk of death, the risk
of dying within ``n`` hours is ``(I + Q + ... + Q^(n-1)) d``, and at any time ``(I - Q)^-1 d``.
No model can beat these risks, since it sees the severity only through noise.
"""

import numpy as np
import pandas as pd

from second_opinion.audit.flow import Flow
from second_opinion.errors import InputError
from second_opinion.icu.cohort import Cohort, Measurements
from second_opinion.icu.data.assemble import Variable, assemble, one_hot
from second_opinion.icu.labels import HORIZON
from second_opinion.icu.tasks import BUCKET_EDGES, Task

LEVELS, TRAITS, CONDITIONS = 9, 5, 25
MAX_STAYS = 200_000
ICU_TYPES = ("Medical", "Surgical", "Cardiac")
AGE_BANDS = (55, 75)
SIGNS = pd.DataFrame(
    [
        ("Heart rate", "/min", 74, 4.5, 11, 0.9, 0, 20, 250),
        ("Mean blood pressure", "mmHg", 88, -3.5, 10, 0.9, 0, 20, 200),
        ("Respiratory rate", "/min", 15, 1.3, 4, 0.8, 0, 4, 60),
        ("Oxygen saturation", "%", 98, -0.8, 2, 0.8, 0, 50, 100),
        ("Temperature", "°C", 36.7, 0.1, 0.6, 0.25, 1, 30, 43),
        ("Glasgow coma scale", "points", 15, -0.9, 2, 0.25, 0, 3, 15),
        ("Glucose", "mg/dL", 115, 6, 30, 0.15, 0, 30, 800),
        ("Lactate", "mmol/L", 1.2, 0.45, 0.9, 0.06, 1, 0.3, 25),
        ("Creatinine", "mg/dL", 0.9, 0.15, 0.4, 0.06, 1, 0.2, 15),
        ("pH", "", 7.42, -0.018, 0.05, 0.08, 2, 6.7, 7.8),
    ],
    columns=[
        "name",
        "unit",
        "healthy",
        "per_level",
        "noise",
        "per_hour",
        "decimals",
        "low",
        "high",
    ],
)


def _chain() -> np.ndarray:
    """Hourly probabilities, (age bands, levels, levels + 2); the last two are leaving and dying."""
    level = np.arange(LEVELS)
    moves = np.zeros((len(AGE_BANDS) + 1, LEVELS, LEVELS + 2))
    for band, frailty in enumerate((0.8, 1.0, 1.25)):
        moves[band, level[1:], level[:-1]] = 0.062 - 0.003 * level[1:]
        moves[band, level[:-1], level[1:]] = frailty * (0.018 + 0.004 * level[:-1])
        moves[band, :, -2] = 0.06 * 0.35**level
        moves[band, :, -1] = frailty * 0.035 * 0.4 ** level[::-1]
        moves[band, level, level] = 1 - moves[band].sum(axis=1)
    return moves


def _courses(
    band: np.ndarray, start: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Run every stay to its end: the stay, row and severity of each whole hour, and who died."""
    thresholds = _chain().cumsum(axis=2)[..., :-1]
    stay, level, died = np.arange(len(band)), start, np.zeros(len(band), bool)
    hours: list[np.ndarray] = []
    while len(stay):
        hours.append(np.stack([stay, np.full(len(stay), len(hours)), level]))
        level = (rng.random((len(stay), 1)) > thresholds[band[stay], level]).sum(axis=1)
        died[stay[level == LEVELS + 1]] = True
        stay, level = stay[level < LEVELS], level[level < LEVELS]
    table = np.concatenate(hours, axis=1)
    stay, row, level = table[:, np.argsort(table[0], kind="stable")]
    return stay, row, level, died


def _readings(
    stay: np.ndarray,
    row: np.ndarray,
    level: np.ndarray,
    shift: np.ndarray,
    rng: np.random.Generator,
) -> Measurements:
    """Noisy readings of each hour's severity; ``shift`` (stays, signs) is in units of noise."""
    parts = []
    for index, sign in enumerate(SIGNS.to_dict("records")):
        taken = np.flatnonzero(rng.random(len(stay)) < sign["per_hour"] * (0.8 + 0.06 * level))
        error = shift[stay[taken], index] + rng.standard_normal(len(taken))
        value = sign["healthy"] + sign["per_level"] * level[taken] + sign["noise"] * error
        value = value.clip(sign["low"], sign["high"]).round(sign["decimals"])
        hour = (100 * row[taken] + rng.integers(1, 101, len(taken))) / 100
        parts.append((stay[taken], np.full(len(taken), index), hour, value))
    return Measurements(*map(np.concatenate, zip(*parts, strict=True)))


def simulate_cohort(stays: int = 1000, seed: int = 0) -> Cohort:
    """A cohort with all four of the paper's tasks, in which some patients have several stays."""
    if not 1 <= stays <= MAX_STAYS:
        raise InputError(f"Cannot simulate {stays} stays. Ask for 1 to {MAX_STAYS:,}.")
    rng = np.random.default_rng(seed)
    age = rng.normal(64, 16, stays).clip(18, 95).round()
    band = np.digitize(age, AGE_BANDS)
    icu_type = rng.integers(len(ICU_TYPES), size=stays)
    start = rng.binomial(LEVELS - 1, 0.42 - 0.05 * icu_type)
    stay, row, level, died = _courses(band, start, rng)

    # A survivor may come back: the next stay in the same age band is then the same patient's.
    order = np.argsort(band, kind="stable")
    returns = (rng.random(stays - 1) < 0.2) & ~died[order[:-1]] & (np.diff(band[order]) == 0)
    first = np.empty(stays, int)
    first[order] = order[np.maximum.accumulate(np.arange(stays) * np.append(True, ~returns))]

    traits = 0.8 * rng.standard_normal((stays, TRAITS))[first] + 0.6 * rng.standard_normal(
        (stays, TRAITS)
    )
    world = np.random.default_rng(0)  # every seed draws from the same population
    odds = np.exp(
        traits @ world.normal(0, 0.55, (TRAITS, CONDITIONS)) + world.uniform(-3, -0.7, CONDITIONS)
    )
    risk = odds / (1 + odds)
    rows = _readings(stay, row, level, traits @ world.normal(0, 0.4, (TRAITS, len(SIGNS))), rng)

    hours = (100 * np.bincount(stay) + rng.integers(1, 100, stays)) / 100
    frame = pd.DataFrame(
        {
            "stay_id": np.arange(1, stays + 1),
            "patient_id": first,
            "age": age[first],
            "sex": rng.choice(["Female", "Male"], stays)[first],
            "icu_type": np.take(ICU_TYPES, icu_type),
            "hours": hours,
            "mortality": died.astype(float),
            "los_hours": hours,
            "death_hour": np.where(died, hours, np.inf),
        }
    )
    static = pd.concat(
        [frame["age"], one_hot(frame["sex"], ["Male"]), one_hot(frame["icu_type"], ICU_TYPES)],
        axis=1,
    )
    flow = Flow()
    flow.count("Simulated", "stays", stays)
    names = [f"Simulated condition {number}" for number in range(1, CONDITIONS + 1)]
    return assemble(
        "simulated",
        "simulated",
        frame,
        static,
        rows,
        [Variable(name, unit) for name, unit in zip(SIGNS["name"], SIGNS["unit"], strict=True)],
        flow,
        source="simulator",
        phenotypes=pd.DataFrame(rng.random(risk.shape) < risk, columns=names),
        truth={"band": band, "stay": stay, "severity": level, "phenotyping": risk},
    )


def true_risk(cohort: Cohort, task: Task) -> np.ndarray:
    """The simulator's own probabilities for a task's samples, in the shape of ``task.target``."""
    if task.name == "phenotyping":
        return cohort.truth["phenotyping"][task.stay]
    moves = _chain()
    q, death = moves[..., :LEVELS], moves[..., -1:]
    ever = np.linalg.solve(np.eye(LEVELS) - q, death)
    if task.name == "mortality":
        table = ever
    elif task.name == "decompensation":
        table = ever - np.linalg.matrix_power(q, HORIZON) @ ever
    else:
        staying = np.stack([np.linalg.matrix_power(q, n).sum(axis=2) for n in BUCKET_EDGES], axis=2)
        table = -np.diff(staying, append=0)
    rows = np.searchsorted(cohort.truth["stay"], task.stay) + task.hour - 1
    return table[cohort.truth["band"][task.stay], cohort.truth["severity"][rows]]
