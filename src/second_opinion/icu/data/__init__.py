"""Where ICU cohorts come from: one reader for each format, and ``load_cohort`` to choose."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from second_opinion.errors import InputError
from second_opinion.icu.cohort import Cohort, Split
from second_opinion.icu.data.formats import recognise, require_folder
from second_opinion.icu.data.own import Options
from second_opinion.icu.data.simulator import simulate_cohort
from second_opinion.runtime import datasets
from second_opinion.runtime.jobs import cached
from second_opinion.tables.archives import reading

#: The open cohorts and their sizes, in stays.
OPEN_COHORTS = {"physionet-2012": 12_000, "physionet-2019": 40_336, "mimic-iii-demo": 114}


def load_cohort(
    name_or_path: str | Path,
    *,
    stays: int = 1000,
    seed: int = 0,
    benchmark: bool = False,
    published_splits: bool = True,
    **options: Any,
) -> Cohort:
    """Load ``"simulated"``, an open cohort by its name, or a folder in any supported format.

    A folder always counts as private data, whatever it holds. ``stays`` and ``seed`` are for the
    simulator. ``benchmark`` reproduces the faults of MIMIC-III's reference preprocessing. The
    ``options`` for a user's own tables or MEDS folder are ``static``, ``columns``, ``labels``,
    ``date_order``, ``variables`` and ``codes``.

    With ``published_splits``, ``"physionet-2012"`` brings the five splits that recent papers use,
    and MIMIC-III the benchmark's; their files must have been fetched.
    """
    if name_or_path == "simulated":
        return simulate_cohort(stays, seed)
    name = str(name_or_path) if name_or_path in OPEN_COHORTS else ""
    folder = datasets.locate(name) if name else Path(name_or_path).expanduser()
    require_folder(folder)
    if not name_or_path or not folder.is_dir():
        raise InputError(
            f"{name_or_path}: it is neither a folder nor a known cohort. Give the folder that "
            f"holds the tables, or one of: simulated, {', '.join(OPEN_COHORTS)}."
        )
    with reading(folder):
        reader, arguments = recognise(folder, benchmark, Options(**options))
        cohort = cached(reader, **arguments)
    # Arrow would keep what it parsed with, about 600 MB for PhysioNet, all through training.
    pa.default_memory_pool().release_unused()
    if name:
        # Whatever else lies under an open cohort's name may be private, or only a part of it.
        if len(cohort.stays) != OPEN_COHORTS[name]:
            raise InputError(
                f"{folder}: it has {len(cohort.stays)} stays, but {name} has {OPEN_COHORTS[name]}. "
                f"Give it by its path, or move it away and run 'second-opinion fetch {name}'."
            )
        cohort = replace(cohort, name=name, data="real")
    if published_splits and name == "physionet-2012":
        return replace(cohort, splits=_raindrop_splits(cohort))
    if published_splits and cohort.source == "mimic-iii":
        return replace(cohort, splits=_benchmark_splits(cohort))
    return cohort


def _raindrop_splits(cohort: Cohort) -> tuple[Split, ...]:
    """The five splits of Zhang et al. (2022): positions among the stays with a measurement."""
    measured = np.flatnonzero(cohort.stays["first_hour"].notna())
    splits = []
    for number in range(1, 6):
        # The files are pickles, which can run code: open only the very bytes that were published.
        file = datasets.verified("physionet-2012", f"phy12_split{number}.npy")
        parts = np.load(file, allow_pickle=True)
        splits.append(Split(str(number), *(np.sort(measured[part]) for part in parts)))
    return tuple(splits)


def _benchmark_splits(cohort: Cohort) -> tuple[Split, ...]:
    """The benchmark's split; none if most patients are unknown to it, as after renumbering."""
    folder, subject = datasets.locate("mimic-iii-benchmark"), cohort.stays["subject_id"]
    test, valid = (
        subject.map(pd.read_csv(folder / name, header=None, index_col=0)[1]).to_numpy()
        for name in ("testset.csv", "valset.csv")
    )
    if np.isnan(test).mean() > 0.5:
        return ()
    part = np.select([test == 1, valid == 1], [2, 1], 0)
    return (Split("benchmark", *(np.flatnonzero(part == number) for number in range(3))),)
