"""From a user's stays and measurements to a cohort, whichever format they were read from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.audit.flow import Flow
from second_opinion.errors import InputError
from second_opinion.icu.cohort import MAX_HOURS, Cohort, Measurements
from second_opinion.icu.data.assemble import Variable, assemble, one_hot

MAX_VARIABLES = 500
MAX_CELLS = 1_000_000_000
#: What may be known at admission.
NUMBERS = ("age", "height", "weight")
CATEGORIES = ("sex", "icu_type", "ethnicity")
SEXES = {
    **dict.fromkeys(["f", "female", "woman"], "Female"),
    **dict.fromkeys(["m", "male", "man"], "Male"),
    **dict.fromkeys(["o", "other", "x", "u", "unknown"], "Other or unknown"),
    **{code: f"Code {code}" for code in "012"},
}


@dataclass(frozen=True)
class Options:
    """How to read a user's folder. The manual's page on ICU stays explains each option.

    Without ``hourly``, the cohort has no ``inputs``: it can be counted, but not trained on.
    Without ``every_variable``, a MEDS folder may lack some of the named ``variables``.
    """

    static: Sequence[str] = ()
    columns: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    date_order: str = ""
    variables: Sequence[str] = ()
    codes: dict[str, str | list[str]] = field(default_factory=dict)
    hourly: bool = True
    every_variable: bool = True


def own_cohort(
    source: str,
    path: Path,
    stays: pd.DataFrame,
    further: pd.DataFrame,
    rows: pd.DataFrame,
    flow: Flow,
    hourly: bool,
) -> Cohort:
    """A cohort from ``stays``, their ``further`` static inputs, and the ``rows`` read at ``path``.

    ``rows`` has the columns ``stay`` (a position in ``stays``), ``hours``, ``variable`` and
    ``value``. A record ends at its ``los_hours`` or, failing that, at its last measurement.
    """
    kept = flow.keep("Has a numeric value", "measurements", rows["value"].abs() < 1e30)
    kept = flow.keep("Not a copy of another row", "measurements", ~rows.duplicated(), kept)
    flow.require("measurements", path)
    rows = rows[kept]
    variable, names = pd.factorize(rows["variable"], sort=True)  # in the order of its categories

    stays = stays.assign(hours=stays.get("los_hours", np.nan), subject_id=stays["patient_id"])
    if stays["hours"].isna().any():
        step = "No length of stay, so it ends at its last measurement"
        flow.note(step, "stays", stays["hours"].isna())
        last = rows.groupby("stay")["hours"].max().clip(lower=0)
        stays["hours"] = stays["hours"].fillna(last).fillna(0)
    _check_size(path, stays, len(names))
    if "age" in stays and (masked := stays["age"] > 150).any():
        flow.note("Masked age over 150 set to 90", "stays", masked)
        stays["age"] = stays["age"].mask(masked, 90)

    static = _static_inputs(stays, further, flow)
    measured = Measurements(
        rows["stay"].to_numpy(), variable, rows["hours"].to_numpy(), rows["value"].to_numpy()
    )
    variables = [Variable(name) for name in names]
    cohort = assemble("own", "own", stays, static, measured, variables, flow, hourly=hourly)
    flow.require("measurements", path)
    return replace(cohort, source=source)


def in_other_units(one: ArrayLike, other: ArrayLike) -> bool:
    """Whether two sets of values differ as pounds do from kilograms, or by more.

    One's median is over twice the other's, and the middle half of ``other`` lies beyond all but
    2% of ``one``. A cohort that is only sicker differs less.
    """
    low, middle, high = np.quantile(np.asarray(one, float), [0.01, 0.5, 0.99])
    lower, median, upper = np.quantile(np.asarray(other, float), [0.25, 0.5, 0.75])
    smaller, larger = sorted([abs(middle), abs(median)])
    return bool((upper < low or lower > high) and larger > 2 * smaller)


def _check_size(path: Path, stays: pd.DataFrame, variables: int) -> None:
    if variables > MAX_VARIABLES:
        raise InputError(
            f"{path}: it has more than the limit of {MAX_VARIABLES} variables. "
            "Name those that the study needs with -p variables."
        )
    if stays["hours"].clip(upper=MAX_HOURS).sum() * 2 * variables > MAX_CELLS:
        raise InputError(
            f"{path}: its hourly inputs pass the limit of {MAX_CELLS:,} numbers. "
            "Name fewer variables with -p variables, or export fewer stays."
        )


def _static_inputs(stays: pd.DataFrame, further: pd.DataFrame, flow: Flow) -> pd.DataFrame:
    """The numbers known at admission, and a column for each label that is not rare."""
    parts = [stays.filter(NUMBERS), further]
    for name in stays.filter(CATEGORIES):
        patients = stays.groupby(name)["patient_id"].nunique()
        common = patients.index[patients >= SMALLEST]
        rare = stays[name].notna() & ~stays[name].isin(common)
        if rare.any():
            flow.note(f"{name}: a rare label is no input", "stays", rare)
        parts.append(one_hot(stays[name], common))
    static = pd.concat(parts, axis=1)
    if static.columns.empty:  # the networks start from the static inputs, so they need one
        static["constant"] = 1.0
    return static
