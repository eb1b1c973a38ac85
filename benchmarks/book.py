"""The command and the whole book, in wall seconds on two workers."""

import subprocess
import sys
import tempfile
import time

from benchmarks.harness import Row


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
    return [
        Row("Default book, no cache, two cores", "limit", first, 90, 1),
        Row("The book again after a prose edit", "limit", again, 30, 1),
    ]


def scale_full_book():
    with tempfile.TemporaryDirectory() as out:
        seconds = _wall("build", "--profile", "full", "--workers", "2", "--out", out)
    return Row("Full book, no cache, two cores", "limit", seconds, 9000, 1)
