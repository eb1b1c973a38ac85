"""Reading ICU data: window summaries, and MIMIC-III and MEDS from their files to the tasks."""

import csv
import gzip
import io
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import skew

from benchmarks.harness import Row, peak_megabytes, seconds
from second_opinion.icu.data import meds, mimic
from second_opinion.icu.data.own import Options
from second_opinion.icu.data.simulator import simulate_cohort
from second_opinion.icu.labels import make_task, task_names
from second_opinion.icu.splits import make_splits
from second_opinion.icu.summaries import summarise
from second_opinion.runtime import datasets
from second_opinion.runtime.paths import data_dir

IDENTIFIERS = ("subject_id", "hadm_id", "icustay_id")
MARK = b"\x01\x01\x01"  # stands where a copy's number goes, in front of each identifier
FULL_SIZE = 435  # copies of the demo in the real database's 330 million chart rows


def summaries_one_by_one(cohort, stay, hour):
    """The definition, a NumPy or SciPy call for each statistic, as the benchmark computes it."""
    m, features = cohort.measurements, []
    rows = slice(*np.searchsorted(m.stay, [stay, stay + 1]))
    for variable in range(len(cohort.variables)):
        seen = (m.variable[rows] == variable) & (m.hour[rows] <= hour + 1e-6)
        t, x = m.hour[rows][seen], m.value[rows][seen]
        for start, end in ((0, 1), (0, 0.1), (0, 0.25), (0, 0.5), (0.9, 1), (0.75, 1), (0.5, 1)):
            if not len(t):
                features += [np.nan] * 6
                continue
            w = x[(t > t[0] + start * np.ptp(t) - 1e-6) & (t < t[0] + end * np.ptp(t) + 1e-6)]
            with warnings.catch_warnings(action="ignore"):  # SciPy warns of constant windows
                shape = skew(w) if np.ptp(w) else np.nan
            features += [w.min(), w.max(), w.mean(), w.std(), shape, len(w)]
    return np.array(features)


def bench_summaries():
    cohort = simulate_cohort(1000)
    task = make_task(cohort, "length_of_stay")
    ours = seconds(
        lambda: summarise(cohort.measurements, len(cohort.variables), task.stay, task.hour)
    )
    some = np.random.default_rng(0).choice(len(task.stay), 50)
    theirs = seconds(
        lambda: [summaries_one_by_one(cohort, task.stay[j], task.hour[j]) for j in some], repeat=1
    )
    return Row(
        f"Window summaries, every hour of 1,000 stays ({len(task.stay):,})",
        "NumPy and SciPy, sample by sample (from 50)",
        ours,
        theirs * len(task.stay) / len(some),
        200,
    )


def repeat_demo(folder, copies):
    """Write the MIMIC demo ``copies`` times under new identifiers, gzipped.

    Events of items that the benchmark does not use, five rows in six, are compressed once and
    written again for each copy. A reader has to unpack and parse them all the same.
    """
    items = pd.read_csv(mimic.HERE / "mimic_items.csv", dtype=str)["itemid"]

    def marked(rows):
        ids = {c: MARK.decode() + rows[c].str.zfill(6) for c in IDENTIFIERS if c in rows}
        return rows.assign(**ids).to_csv(index=False, header=False).encode()

    def packed(text, copy):
        return gzip.compress(text.replace(MARK, b"%d" % (100 + copy)), compresslevel=1)

    for table, path in mimic.find_tables(datasets.locate("mimic-iii-demo")).items():
        rows = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
        used = rows["itemid"].isin(items) if "itemid" in rows else np.ones(len(rows), bool)
        changing, constant = marked(rows[used]), packed(marked(rows[~used]), 0)
        with (folder / f"{table}.csv.gz").open("wb") as file:
            file.write(packed(",".join(rows.columns).upper().encode() + b"\n", 0))
            for copy in range(1 if table.startswith("D_") else copies):
                file.write(packed(changing, copy) + constant)


def tables_to_tasks(folder):
    """CPU seconds to read a MIMIC folder and label its four tasks, and the cohort."""
    start = time.process_time()
    cohort = mimic.read_mimic(mimic.find_tables(folder))
    for name in task_names(cohort):
        make_task(cohort, name)
    return time.process_time() - start, cohort


def bench_mimic():
    """The yardstick is only the first step of the benchmark's scripts, so a bound from below."""
    demo = datasets.locate("mimic-iii-demo")
    tables_to_tasks(demo)

    def copy_rows():
        for table in ("CHARTEVENTS", "LABEVENTS"):
            path = mimic.find_tables(demo)[table]
            with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
                rows = csv.DictReader(file)
                csv.DictWriter(io.StringIO(), rows.fieldnames).writerows(rows)

    with tempfile.TemporaryDirectory() as folder:
        repeat_demo(Path(folder), 10)
        ours, _ = tables_to_tasks(Path(folder))
    return Row(
        "MIMIC tables to four tasks, the demo 10 times",
        "only copying its events with the csv module (from 1)",
        ours,
        10 * seconds(copy_rows, repeat=1, warm_up=False),
    )


def scale_mimic():
    """Time is linear in rows if the ratios are near 1. It needs 5 GB of temporary disk."""
    from second_opinion.icu.networks.dr_agent import DrAgent
    from second_opinion.icu.training import fit

    def load_and_train(copies):
        with tempfile.TemporaryDirectory() as folder:
            repeat_demo(Path(folder), copies)
            loading, cohort = tables_to_tasks(Path(folder))
        assert len(cohort.stays) == 114 * copies
        print(f"The demo {copies} times: {peak_megabytes():,.0f} MB to load.", file=sys.stderr)
        arrays = cohort.inputs, cohort.offsets, cohort.static
        task, split = make_task(cohort, "length_of_stay"), make_splits(cohort)[0]
        settings = {"hidden_size": 128, "agent_size": 128, "head_size": 72, "window": 5}
        return loading, seconds(
            lambda: fit(*arrays, task, split, DrAgent, settings, epochs=1), repeat=1, warm_up=False
        )

    load_and_train(1)
    works = (
        f"MIMIC tables to four tasks, 330 million chart rows (the demo {FULL_SIZE} times)",
        "One epoch of Dr. Agent on their hourly length of stay, with predictions",
    )
    return [
        Row(work, "the demo 20 times, scaled by rows", large, small * FULL_SIZE / 20, 0.75)
        for work, small, large in zip(works, *map(load_and_train, (20, FULL_SIZE)), strict=True)
    ]


def meds_to_tasks(copies):
    """CPU seconds to read and label the MIMIC-IV demo in MEDS, repeated under new identifiers.

    The demo is not among the fetched data sets: put it in the data folder, as mimic-iv-demo-meds.
    """
    demo = pd.read_parquet(data_dir() / "mimic-iv-demo-meds" / "data")
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "data").mkdir()
        for copy in range(copies):
            shard = demo.assign(subject_id=demo["subject_id"] + copy * 10**8)
            shard.to_parquet(Path(folder) / "data" / f"{copy}.parquet")
        start = time.process_time()
        cohort = meds.read_meds(folder, meds.find_shards(Path(folder)), Options())
        for name in task_names(cohort):
            make_task(cohort, name)
        taken = time.process_time() - start
    assert len(cohort.stays) == 140 * copies
    size = f"{len(demo) * copies:,} events"
    print(f"MEDS, {size}: {taken:.1f} s, {peak_megabytes():,.0f} MB.", file=sys.stderr)
    return taken


def scale_meds():
    """Time is linear in events if the ratio is near 1."""
    meds_to_tasks(1)
    small, large = map(meds_to_tasks, (11, 110))
    return Row(
        "MEDS to three tasks, 100 million events (the demo 110 times)",
        "the demo 11 times, scaled by events",
        large,
        10 * small,
        0.75,
    )
