"""The table reader on large files, beside pandas told exactly what each file holds."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import Row, seconds
from second_opinion.tables import Column, read_table

LOG = {"client": "id", "time": "time", "aggression": "label", "measure": "label"}
LONG = {"stay_id": "id", "hours": "number", "variable": "label", "value": "measure"}


def _compare(work, table, kinds, limit=None, target=None, quoting="none", **hints):
    columns = {name: Column(kind) for name, kind in kinds.items()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style=quoting))
        ours = seconds(lambda: read_table(path, columns))
        theirs = seconds(lambda: pd.read_csv(path, **hints))
    rows = [Row(work, "pandas.read_csv, told the format", ours, theirs, target)]
    return rows + [Row(work, "limit", ours, limit, 1)] if limit else rows


def _log(work, layout, limit):
    rng, rows = np.random.default_rng(0), 1_000_000
    times = pd.Series(rng.integers(14e8, 15e8, rows), dtype="timestamp[s][pyarrow]")
    table = pa.table(
        {
            "client": rng.integers(0, 50_000, rows),
            "time": times.dt.strftime(layout),
            "aggression": pa.array(["va", "po", "sib", "pp"]).take(rng.integers(0, 4, rows)),
            "measure": pa.array(["talk", "seclusion; talk"]).take(rng.integers(0, 2, rows)),
        }
    )
    return _compare(work, table, LOG, limit, parse_dates=["time"], date_format=layout)


def _long(rows):
    rng = np.random.default_rng(0)
    table = pa.table(
        {
            "stay_id": np.arange(rows) // 250,
            "hours": rng.integers(0, 20_000, rows) / 100,
            "variable": pa.array([f"lab {n}" for n in range(30)]).take(rng.integers(0, 30, rows)),
            "value": rng.integers(0, 5_000, rows) / 10,
        }
    )
    return _compare(f"Read a long ICU table of {rows:,} rows", table, LONG, target=1)


def bench_read_log():
    return _log("Read a care log of 1,000,000 rows", "%Y-%m-%d %H:%M:%S", 2)


def bench_read_day_first_log():
    return _log("Read that log with day-first dates", "%d/%m/%Y %H:%M:%S", None)


def bench_read_notes():
    line = 'LVEF is 25%, with "mild" regurgitation, no effusion and a temperature of 37 °C.\n'
    notes = [f"Note {number}\n{line * 15}" for number in range(80_000)]
    table = pa.table({"patient_id": np.arange(len(notes)) // 75, "text": notes})
    kinds = {"patient_id": "id", "text": "text"}
    return _compare("Read 100 MB of multi-line notes", table, kinds, 5, 0.5, quoting="needed")


def bench_read_long_table():
    return _long(1_000_000)


def scale_read_long_table():
    return _long(10_000_000)
