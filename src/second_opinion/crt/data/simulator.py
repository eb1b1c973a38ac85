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
    return pd.concat(
        _events(
            people,
            people[name] * rng.integers(1, 3, len(people)),
            rng,
            code=np.where(newer, icd10, icd9),
            system=system,
        )
        for name, (icd9, icd10, *_) in words["conditions"].items()
    )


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
    rows = _events(
        people, rng.poisson(3, len(people)), rng, level=correlated(people, rng, loading), test=test
    )
    z, variance = rng.normal(0.9 * rows.pop("level"), np.sqrt(0.19)), np.log1p((sd / mean) ** 2)
    value = (mean * np.exp(np.sqrt(variance) * z - variance / 2)).round(2)  # log-normal
    return rows.assign(
        value=np.where(value < 0.01, "<0.01", value.astype(str)),
        flag=np.select([value < low, value > high], ["L", "H"], ""),
    )


def _vocabulary(words: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """The hospital's own few rows of the CCS table and of the drug classes."""
    paths = {
        code.replace(".", ""): ccs.split(".") for code, _, ccs, *_ in words["conditions"].values()
    }
    ccs = {
        f"CCS LVL {depth}": [
            ".".join(path[:depth]) if len(path) >= depth else "" for path in paths.values()
        ]
        for depth in range(1, 5)
    }
    classes = [(name, drug_class) for name, (drug_class, *_) in words["drugs"].items()]
    return {
        "ccs": pd.DataFrame({"ICD-9-CM CODE": list(paths), **ccs}),
        "drug_classes": pd.DataFrame(classes, columns=["name", "class"]),
    }


def simulate_hospital(recipients: int = 2641, notes: int = 8, seed: int = 0) -> Hospital:
    """Tables for ``recipients`` patients, with about ``notes`` clinic notes for each included one.

    Excluded patients get an eighth as many. Nothing is dated after a death or the extract's end.
    """
    if min(recipients, notes) < 1 or seed < 0:
        raise InputError("recipients and notes must be at least 1, and seed at least 0.")
    words = tomllib.loads(Path(__file__).with_name("hospital.toml").read_text("utf-8"))
    truth, rng, n = (
        simulate_patients(recipients, seed),
        np.random.default_rng([seed, 1]),
        recipients,
    )
    people = truth.assign(
        **{name: having(truth, rng, *spec[3:]) for name, spec in words["conditions"].items()}
    )
    survival = np.where(people["died"], rng.integers(1, 546, n), rng.integers(552, 6000, n))
    death = days_after(people["implant"], survival)
    counts = rng.gamma(6.7, np.where(people["included"], notes, notes / 8) / 6.7)
    dated = {
        "procedures": _procedures(people, rng),
        "notes": pd.concat(
            [
                clinic_notes(people, counts.round().clip(1).astype(int), words, rng),
                reports(people, words, rng),
            ]
        ),
        "diagnoses": _diagnoses(people, words, rng),
        "encounters": _encounters(people, rng),
        "labs": pd.concat(_lab(people, test, spec, rng) for test, spec in words["labs"].items()),
        "medications": pd.concat(
            _events(
                people,
                having(people, rng, *spec[1:]),
                rng,
                name=rng.choice([name, name.upper(), f"{name} 25 mg tablet"], n),
            )
            for name, spec in words["drugs"].items()
        ),
    }
    patients = {
        "birth_date": days_after(people["implant"], -365.25 * people["age"] // 1),
        "sex": np.where(people["female"], "F", "M"),
        "race": people["race"],
        "death_date": death.where(death <= END),
    }
    tables, last = {"patients": pd.DataFrame(patients).reset_index()}, death.clip(upper=END)
    for name, rows in dated.items():
        dates = rows.select_dtypes("datetime")
        rows = rows[dates.iloc[:, -1].to_numpy() <= last[rows.index].to_numpy()].reset_index()
        first = ["patient_id", *dates]
        rows = rows[first + [column for column in rows if column not in first]]
        tables[name] = rows.sort_values(first[:2], kind="stable", ignore_index=True)
    return Hospital(tables | _vocabulary(words), truth)
