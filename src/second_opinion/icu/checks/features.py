"""Richer features than the paper's window summaries, for the ensemble.

Measurements are put on an hourly grid, and joined by the ratios and totals that clinicians read
from them. Each series is then described by its level, its recent level, its trend and when it was
measured, since what staff chose to measure is itself a sign of how ill they thought a patient was.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from second_opinion.icu.cohort import EPS, Measurements

#: Bedside indices, each made wherever a cohort has its variables under PhysioNet 2012's names.
DERIVED: dict[str, tuple[tuple[str, ...], Callable[..., Any]]] = {
    "mean pressure": (("MAP", "NIMAP"), lambda line, cuff: np.where(np.isnan(line), cuff, line)),
    "systolic": (("SysABP", "NISysABP"), lambda line, cuff: np.where(np.isnan(line), cuff, line)),
    "shock index": (("HR", "systolic"), np.divide),
    "pulse pressure": (("SysABP", "DiasABP"), np.subtract),
    "oxygenation": (("PaO2", "FiO2"), np.divide),
    "alveolar gradient": (("FiO2", "PaCO2", "PaO2"), lambda f, c, o: 713 * f - c / 0.8 - o),
    "base excess": (
        ("pH", "PaCO2"),
        lambda ph, c: 0.028 * c * 10 ** (ph - 6.1) + 13.8 * ph - 124.6,
    ),
    "urea to creatinine": (("BUN", "Creatinine"), np.divide),
    "AST to ALT": (("AST", "ALT"), np.divide),
    "osmolality": (("Na", "Glucose", "BUN"), lambda na, g, bun: 2 * na + g / 18 + bun / 2.8),
    "urine by weight": (("Urine", "Weight"), np.divide),
}
#: Variables that are amounts, so that an hour's values add up.
AMOUNTS = ("Urine",)


def hourly_series(
    measurements: Measurements, variables: Sequence[str], stay: np.ndarray, hours: int
) -> np.ndarray:
    """Each hour's mean of every variable, then of the derived ones, as (stays, series, hours).

    ``stay`` must be sorted. An hour with no measurement is NaN.
    """
    m, shape = measurements, (len(stay), len(variables), hours)
    kept = np.isin(m.stay, stay) & (m.hour < hours + EPS) & ~np.isnan(m.value)
    hour = (m.hour[kept] - EPS).astype(int).clip(0, hours - 1)
    cell = np.ravel_multi_index((stay.searchsorted(m.stay[kept]), m.variable[kept], hour), shape)
    count = np.bincount(cell, minlength=np.prod(shape)).reshape(shape)
    count[:, np.isin(variables, AMOUNTS)] = count[:, np.isin(variables, AMOUNTS)] > 0
    with np.errstate(all="ignore"):
        means = np.bincount(cell, m.value[kept], count.size).reshape(shape) / count
        series = list(means.astype(np.float32).swapaxes(0, 1))
        named = dict(zip(variables, series, strict=True))
        for name, (parts, formula) in DERIVED.items():
            if all(part in named for part in parts):
                value = formula(*(latest(named[part]) for part in parts))
                fresh = np.any([~np.isnan(named[part]) for part in parts], axis=0)
                named[name] = np.where(fresh & np.isfinite(value), value, np.nan)
                series.append(named[name])
    return np.stack(series, 1)


def latest(series: np.ndarray) -> np.ndarray:
    """The last known value at each hour, along the last axis."""
    known_at = np.where(np.isnan(series), 0, np.arange(series.shape[-1], dtype=np.int16))
    return np.take_along_axis(series, np.maximum.accumulate(known_at, axis=-1), -1)


def describe(series: np.ndarray) -> dict[str, np.ndarray]:
    """Statistics, each (stays, series), of ``series`` (stays, series, hours) with NaN for gaps."""
    hours = series.shape[2]
    known, values = (~np.isnan(series)).astype(np.float32), np.nan_to_num(series)
    age = np.arange(hours, dtype=np.float32)[::-1].copy()
    count, ordered, recent = known.sum(2), np.sort(series, 2), age < hours / 2

    def mean(weights: np.ndarray) -> np.ndarray:
        return values @ weights / (known @ weights)

    def at(array: np.ndarray, position: np.ndarray) -> np.ndarray:
        return np.take_along_axis(array, position[..., None].astype(int), 2)[..., 0]

    with np.errstate(all="ignore"):
        level = mean(np.ones_like(age))
        deviation = (values - level[..., None]) * known
        lateness = ((known @ age / count)[..., None] - age) * known
        first_at, since = known.argmax(2), known[..., ::-1].argmax(2)
        first, last = at(series, first_at), at(series, hours - 1 - since)
        return {
            "first": first,
            "last": last,
            "mean": level,
            "last hours": mean(np.exp(-age / 4)),
            "last day": mean(np.exp(-age / 16)),
            **{f"quantile {q}": at(ordered, (q * (count - 1)).round()) for q in (0, 0.25, 0.75, 1)},
            "recent low": np.fmin.reduce(series[..., recent], 2),
            "recent high": np.fmax.reduce(series[..., recent], 2),
            "recent total": values @ recent.astype(np.float32),
            "spread": np.sqrt(np.square(deviation).sum(2) / count),
            "change": last - first,
            # The added day shrinks the slope of a few close measurements towards 0.
            "slope": (deviation * lateness).sum(2) / (np.square(lateness).sum(2) + 24),
            "count": count,
            "recent count": known @ np.exp(-age / 12),
            "first hour": np.where(count > 0, first_at, hours),
            "hours since": np.where(count > 0, since, hours),
        }


def in_steps(series: np.ndarray, n_variables: int, hours: int) -> np.ndarray:
    """The series in steps of so many ``hours``, as (stays, steps, inputs), for a sequence model.

    The inputs are each series' latest mean over a step, then for each of the first ``n_variables``
    whether that step measured it, then whether it has yet to be measured.
    """
    starts = np.arange(0, series.shape[2], hours)
    count = np.add.reduceat(~np.isnan(series), starts, 2, dtype=np.float32)
    with np.errstate(invalid="ignore"):
        values = latest(np.add.reduceat(np.nan_to_num(series), starts, 2) / count)
    inputs = values, count[:, :n_variables] > 0, np.isnan(values[:, :n_variables])
    return np.concatenate(inputs, 1, dtype=np.float32).swapaxes(1, 2)
