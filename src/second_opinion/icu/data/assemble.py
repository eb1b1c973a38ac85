"""From a source's measurements to a cohort: range checks, hourly bins and carrying forward.

The hourly inputs follow Harutyunyan et al. (2019). A measurement at time ``t`` falls in the bin
``trunc(t - eps)``. The latest one in a bin wins, and of simultaneous ones the largest. An empty bin
repeats the last earlier one; nothing is ever carried backwards.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numba import njit

from second_opinion.audit.flow import Flow
from second_opinion.icu.cohort import EPS, MAX_HOURS, Cohort, Measurements

#: The longest stay that is believed, in hours: over two years.
MAX_STAY = 20_000


@dataclass(frozen=True)
class Variable:
    """How to treat one measured quantity.

    Values outside ``[low, high]`` cannot be true. ``normal`` stands in before the first
    measurement. A ``summed`` variable is an amount, which adds up within an hour. A categorical
    variable has ``levels`` with their ``scores``, and its values are positions among the levels.
    """

    name: str
    unit: str = ""
    low: float = -np.inf
    high: float = np.inf
    normal: float = np.nan
    summed: bool = False
    levels: tuple[str, ...] = ()
    scores: tuple[float, ...] = ()


def read_variables(path: Path) -> list[Variable]:
    """Variables from one of the package's tables, where ``|`` separates levels and scores."""
    rows = pd.read_csv(path, dtype={"levels": str, "scores": str}).to_dict("records")
    variables = []
    for row in rows:
        given: dict[str, Any] = {str(key): value for key, value in row.items() if pd.notna(value)}
        if "levels" in given:
            given["levels"] = tuple(given["levels"].split("|"))
            given["scores"] = tuple(map(float, given["scores"].split("|")))
        variables.append(Variable(**given))
    return variables


def one_hot(values: pd.Series, levels: Any) -> pd.DataFrame:
    """A column of zeros and ones for each level; a blank has all zeros."""
    return pd.DataFrame({f"{values.name}->{level}": values.isin([level]) for level in levels})


def assemble(
    name: str,
    data: str,
    stays: pd.DataFrame,
    static: pd.DataFrame,
    rows: Measurements,
    variables: list[Variable],
    flow: Flow,
    hourly: bool = True,
    **optional: Any,
) -> Cohort:
    """A cohort from its ``stays``, their ``static`` inputs and measurement ``rows`` in any order.

    ``stays`` needs ``stay_id`` and ``hours``. Without ``patient_id``, each stay is its own patient.
    ``optional`` sets the other fields of the ``Cohort``. Without ``hourly``, its ``inputs`` are
    left empty, which saves their memory when stays are only to be counted.
    """
    hours = stays["hours"].to_numpy(float)
    low, high = np.array([(v.low, v.high) for v in variables]).T
    inside = (rows.hour > -EPS) & (rows.hour < hours[rows.stay] + EPS)
    kept = flow.keep("Taken during the stay", "measurements", inside)
    if np.isfinite(low).any():
        possible = (rows.value >= low[rows.variable]) & (rows.value <= high[rows.variable])
        kept = flow.keep("Value is physically possible", "measurements", possible, kept)
    rows = _sorted(rows, kept, len(variables))

    first, last = np.full((2, len(stays)), np.nan)
    np.fmin.at(first, rows.stay, rows.hour)
    np.fmax.at(last, rows.stay, rows.hour)
    stays = stays.reset_index(drop=True).assign(
        patient=pd.factorize(stays.get("patient_id", stays["stay_id"]), sort=True)[0],
        first_hour=np.asarray(stays.get("first_hour", first)),
        last_hour=last,
    )

    lengths = np.clip((hours + 1 - EPS).astype(np.int64), 1, MAX_HOURS)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    names = [[f"{v.name}->{level}" for level in v.levels] or [v.name] for v in variables]
    columns = np.cumsum([0, *map(len, names)])
    inputs = np.zeros((offsets[-1] if hourly else 0, columns[-1] + len(variables)), np.float32)
    if hourly:
        summed = np.array([v.summed for v in variables])
        normal = np.array([v.normal for v in variables], float)
        _bin(rows.stay, rows.variable, rows.hour, rows.value, offsets, columns, summed, inputs)
        _carry_forward(offsets, columns, normal, inputs)
    for index, variable in enumerate(variables):
        if variable.levels:
            chosen = rows.variable == index
            rows.value[chosen] = np.take(variable.scores, rows.value[chosen].astype(int))

    return Cohort(
        name=name,
        data=data,
        stays=stays.drop(columns="patient_id", errors="ignore"),
        variables=tuple(v.name for v in variables),
        units=tuple(v.unit for v in variables),
        measurements=rows,
        inputs=inputs,
        input_names=(
            *(n for group in names for n in group),
            *(f"mask->{v.name}" for v in variables),
        ),
        offsets=offsets,
        static=np.ascontiguousarray(static.to_numpy(np.float32)),
        static_names=tuple(static.columns),
        flow=flow.frame(),
        **optional,
    )


def _sorted(rows: Measurements, kept: np.ndarray, n_variables: int) -> Measurements:
    """The kept rows by stay, variable, time and value, whatever order they came in."""
    # One integer key, good to the second, sorts several times faster than four keys in turn.
    key = (rows.stay.astype(np.int64) * n_variables + rows.variable) << 32
    key += (rows.hour * 3600).astype(np.int64)
    order = np.flatnonzero(kept)
    order = order[np.argsort(key[order])]
    same = np.flatnonzero(np.diff(key[order]) == 0)
    tied = np.union1d(same, same + 1)
    ties = order[tied]
    order[tied] = ties[np.lexsort((rows.value[ties], rows.hour[ties], key[ties]))]
    return Measurements(
        rows.stay[order].astype(np.int32, copy=False),
        rows.variable[order].astype(np.int16, copy=False),
        rows.hour[order].astype(float, copy=False),
        rows.value[order].astype(float, copy=False),
    )


@njit(cache=True)
def _bin(
    stay: np.ndarray,
    variable: np.ndarray,
    hour: np.ndarray,
    value: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    summed: np.ndarray,
    inputs: np.ndarray,
) -> None:
    """Put each hour's value in the first of its variable's columns, and set its mask."""
    for i in range(len(stay)):
        row, v = offsets[stay[i]] + int(hour[i] - EPS), variable[i]
        if row < offsets[stay[i] + 1]:
            inputs[row, columns[v]] = value[i] + (inputs[row, columns[v]] if summed[v] else 0)
            inputs[row, columns[-1] + v] = 1


@njit(cache=True)
def _carry_forward(
    offsets: np.ndarray, columns: np.ndarray, normal: np.ndarray, inputs: np.ndarray
) -> None:
    """Fill each stay's empty bins, and spread levels over their one-hot columns."""
    for stay in range(len(offsets) - 1):
        latest = normal.copy()
        for row in range(offsets[stay], offsets[stay + 1]):
            for v in range(len(normal)):
                if inputs[row, columns[-1] + v]:
                    latest[v] = inputs[row, columns[v]]
                if columns[v + 1] - columns[v] == 1:
                    inputs[row, columns[v]] = latest[v]
                else:
                    inputs[row, columns[v]] = 0
                    inputs[row, columns[v] + int(latest[v])] = 1
