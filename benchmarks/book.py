"""The command and the whole book, in wall seconds on two workers."""

import subprocess
import sys
import tempfile
import time

from benchmarks.harness import Row
from second_opinion.audit import load_record


def _wall(*words):
    start = time.perf_counter()
    command = [sys.executable, "-m", "second_opinion", *words]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def bench_help():
    return Row("`second-opinion --help`", "limit", min(_wall("--help") for _ in range(5)), 0.3, 1)


def bench_book():
    # Prose is in no cache key and every page is written anew, so any rebuild costs as much as
    # one after a prose edit.
    with tempfile.TemporaryDirectory() as out:
        first, again = (_wall("build", "--workers", "2", "--out", out) for _ in range(2))
    runs = load_record().runs.values()
    rows = [
        Row("Quick book, no cache, two cores", "limit", first, 180, 1),
        Row("The book again after a prose edit", "limit", again, 30, 1),
    ]
    if all(run.get("jobs_reused") == 0 for run in runs):
        recorded = sum(run["wall_seconds"] for run in runs)
        rows.append(Row("Full chapters, as the record timed them", "limit", recorded, 5400, 1))
    return rows


def scale_full_book():
    with tempfile.TemporaryDirectory() as out:
        seconds = _wall("build", "--profile", "full", "--workers", "2", "--out", out)
    return Row("Full book, no cache, two cores", "limit", seconds, 5400, 1)
