"""An ICU cohort, in the one shape that every source is read into.

Time is in hours since ICU admission. Row ``r`` of a stay's hourly inputs covers the hour
``(r, r + 1]``, so a prediction made at hour ``h`` sees rows ``0`` to ``h - 1`` and nothing later.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

#: The paper cuts every stay at 400 hours ("Evaluation strategy").
MAX_HOURS = 400
#: The benchmark's slack, in hours, wherever two times are compared.
EPS = 1e-6


@dataclass(frozen=True)
class Measurements:
    """Every measurement as parallel arrays, sorted by stay, then variable, then time.

    ``stay`` is a row of ``Cohort.stays`` and ``variable`` a position in ``Cohort.variables``.
    The ``value`` of a categorical variable is its level's score.
    """

    stay: np.ndarray
    variable: np.ndarray
    hour: np.ndarray
    value: np.ndarray


@dataclass(frozen=True)
class Split:
    """Three sorted arrays of rows of ``Cohort.stays``. No patient is in two of them."""

    name: str
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, repr=False)
class Cohort:
    """ICU stays with their measurements, model inputs and outcomes.

    ``stays`` has one row per stay, with ``stay_id``, ``patient`` (0, 1, 2, ...), ``hours`` (the
    length of the record), and ``first_hour`` and ``last_hour`` (of its measurements). Where the
    source has them, it also has ``sex``, ``age``, ``icu_type``, ``hospital``, the scores ``saps_i``
    and ``sofa``, and the outcomes that ``icu.labels`` turns into tasks. Models never see it.

    Models see ``static``, of shape (stays, static inputs), and ``inputs``, which holds the hours
    of all stays end to end: stay ``i`` is ``inputs[offsets[i]:offsets[i + 1]]``, at most 400 rows.
    Its columns are each variable's latest value (one-hot if categorical), then one mask for each
    variable, which is 1 where that hour had a measurement. Neither array is scaled, and both hold
    NaN where nothing is known yet: that is for a scaler fitted on training stays to settle.

    ``data`` is ``"real"`` (open data), ``"simulated"`` or ``"own"`` (private). ``flow`` counts
    what each filter removed, ``splits`` holds the published splits if there are any, and ``truth``
    what only a simulator can know.

    ``source`` is the format that was read, such as ``"mimic-iii"`` or ``"plain"``. Nothing is
    predicted for a patient who has died, except in the tasks ``after_death``, where MIMIC-III's
    benchmark does so.
    """

    name: str
    data: str
    stays: pd.DataFrame
    variables: tuple[str, ...]
    units: tuple[str, ...]
    measurements: Measurements
    inputs: np.ndarray
    input_names: tuple[str, ...]
    offsets: np.ndarray
    static: np.ndarray
    static_names: tuple[str, ...]
    flow: pd.DataFrame
    phenotypes: pd.DataFrame | None = None
    splits: tuple[Split, ...] = ()
    truth: dict[str, np.ndarray] = field(default_factory=dict)
    source: str = ""
    after_death: tuple[str, ...] = ()

    @property
    def patient(self) -> np.ndarray:
        """Each stay's patient, as an integer: the unit of splitting and of resampling."""
        return self.stays["patient"].to_numpy()

    @property
    def lengths(self) -> np.ndarray:
        """Each stay's number of rows in ``inputs``."""
        return np.diff(self.offsets)

    def __repr__(self) -> str:
        # The generated one would print patients' rows into a notebook.
        return f"Cohort({self.name!r}, {self.data} data)"
