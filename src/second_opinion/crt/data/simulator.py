"""A simulated hospital's raw extract, in the format that ``read_records`` takes."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.crt.data.population import END, correlated, having, simulate_patients
from second_opinion.crt.data.simulated_notes import clinic_notes, days_after, reports
from second_opinion.errors import InputError


@dataclass(frozen=True)
class Hospital:
    """Raw ``tables`` by name, and each recipient's ``truth``, from ``simulate_patients``."""

    tables: dict[str, pd.DataFrame]
    truth: pd.DataFrame


def _events(
    people: pd.DataFrame, counts: Any, rng: np.random.Generator, **columns: Any
) -> pd.DataFrame:
    """``counts`` rows for each patient: the first before the implant, others up to a year after."""
    rows = people.assign(**columns).iloc[np.repeat(np.arange(len(people)), counts)]
    days = rng.integers(-1200, np.where(rows.index.duplicated(), 365, -30))
    return rows[list(columns)].assign(date=days_after(rows["implant"], days))


def _procedures(people: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    n = len(people)
    codes = rng.choice(["00.50", "00.51", "0051", "33224", "33225"], n)
    first = pd.DataFrame({"date": people["implant"], "code": codes})
    revised = first.assign(date=days_after(first["date"], rng.integers(1, 1500, n)), code="33226")
    others = _events(people, rng.poisson(1, n), rng, code=rng.choice(["37.22", "93306"], n))
    return pd.concat([first, revised[rng.random(n) < 0.1], others])


def _diagnoses(
    people: pd.DataFrame, words: Mapping[str, Any], rng: np.random.Generator
) -> pd.DataFrame:
    newer = rng.random(len(people)) < 0.1
    system = np.where(newer, "ICD-10", "ICD-9")
    rows = []
    for name, (icd9, icd10, *_) in words["conditions"].items():
        times = people[name] * rng.integers(1, 3, len(people))
        code = np.where(newer, icd10, icd9)
        rows.append(_events(people, times, rng, code=code, system=system))
    return pd.concat(rows)


def _encounters(people: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    rows = _events(people, 1 + rng.poisson(8, len(people)), rng, need=correlated(people, rng, 0.6))
    admitted = rng.normal(0.5 * rows["need"]) > 0.9
    return pd.DataFrame(
        {
            "start": rows["date"],
            "end": days_after(rows["date"], admitted * rng.geometric(0.2, len(rows))),
            "type": np.where(admitted, "Inpatient", "Outpatient"),
            "n_diagnoses": 1 + rng.poisson(np.exp(0.8 + 0.2 * rows["need"] + admitted)),
        }
    )


def _lab(
    people: pd.DataFrame, test: str, spec: list[float], rng: np.random.Generator
) -> pd.DataFrame:
    mean, sd, loading, low, high = spec
    times = rng.poisson(3, len(people))
    rows = _events(people, times, rng, level=correlated(people, rng, loading), test=test)
    z = rng.normal(0.9 * rows.pop("level"), np.sqrt(0.19))  # standard normal
    variance = np.log1p((sd / mean) ** 2)
    value = (mean * np.exp(np.sqrt(variance) * z - variance / 2)).round(2)  # log-normal
    return rows.assign(
        value=np.where(value < 0.01, "<0.01", value.astype(str)),
        flag=np.select([value < low, value > high], ["L", "H"], ""),
    )


def _medications(
    people: pd.DataFrame, words: Mapping[str, Any], rng: np.random.Generator
) -> pd.DataFrame:
    rows = []
    for name, (_, share, loading) in words["drugs"].items():
        treated = having(people, rng, share, loading)
        written = rng.choice([name, name.upper(), f"{name} 25 mg tablet"], len(people))
        rows.append(_events(people, treated, rng, name=written))
    return pd.concat(rows)


def _note_counts(people: pd.DataFrame, notes: int, rng: np.random.Generator) -> np.ndarray:
    shape = 6.7  # gives the paper's SD of 29 notes at its mean of 75
    mean = np.where(people["included"], notes, notes / 8)
    return rng.gamma(shape, mean / shape).round().clip(1).astype(int)


def _vocabulary(words: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """The hospital's own few rows of the CCS table and of the drug classes."""
    ccs = []
    for code, _, category, *_ in words["conditions"].values():
        path = category.split(".")
        row = {"ICD-9-CM CODE": code.replace(".", "")}
        for depth in range(1, 5):
            row[f"CCS LVL {depth}"] = ".".join(path[:depth]) if depth <= len(path) else ""
        ccs.append(row)
    classes = [(name, drug_class) for name, (drug_class, *_) in words["drugs"].items()]
    return {
        "ccs": pd.DataFrame(ccs),
        "drug_classes": pd.DataFrame(classes, columns=["name", "class"]),
    }


def _until(rows: pd.DataFrame, last_day: pd.Series) -> pd.DataFrame:
    """The rows that end by their patient's ``last_day``, in order, with the dates first."""
    dates = list(rows.select_dtypes("datetime"))
    in_time = rows[dates[-1]].to_numpy() <= last_day[rows.index].to_numpy()
    rows = rows.loc[in_time, [*dates, *rows.columns.drop(dates)]].reset_index()
    return rows.sort_values(["patient_id", dates[0]], kind="stable", ignore_index=True)


def simulate_hospital(recipients: int = 2641, notes: int = 8, seed: int = 0) -> Hospital:
    """Tables for ``recipients`` patients, with about ``notes`` clinic notes for each included one.

    Excluded patients get an eighth as many. Nothing is dated after a death or the extract's end.
    """
    if min(recipients, notes) < 1 or seed < 0:
        raise InputError("recipients and notes must be at least 1, and seed at least 0.")
    words = tomllib.loads(Path(__file__).with_name("hospital.toml").read_text("utf-8"))
    truth = simulate_patients(recipients, seed)
    rng = np.random.default_rng([seed, 1])
    people = truth.copy()
    for name, (*_, share, frailty, reserve) in words["conditions"].items():
        people[name] = having(truth, rng, share, frailty, reserve)
    within_18_months = rng.integers(1, 546, recipients)
    later = rng.integers(552, 6000, recipients)
    death = days_after(people["implant"], np.where(people["died"], within_18_months, later))

    counts = _note_counts(people, notes, rng)
    dated = {
        "procedures": _procedures(people, rng),
        "notes": pd.concat([clinic_notes(people, counts, words, rng), reports(people, words, rng)]),
        "diagnoses": _diagnoses(people, words, rng),
        "encounters": _encounters(people, rng),
        "labs": pd.concat(_lab(people, test, spec, rng) for test, spec in words["labs"].items()),
        "medications": _medications(people, words, rng),
    }
    patients = {
        "birth_date": days_after(people["implant"], np.floor(-365.25 * people["age"])),
        "sex": np.where(people["female"], "F", "M"),
        "race": people["race"],
        "death_date": death.where(death <= END),
    }
    tables = {"patients": pd.DataFrame(patients).reset_index()}
    for name, rows in dated.items():
        tables[name] = _until(rows, death.clip(upper=END))
    return Hospital(tables | _vocabulary(words), truth)
