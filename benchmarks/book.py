"""The command and the whole book, in wall seconds on two workers."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace

from benchmarks.harness import Row
from second_opinion.audit.study import load_study, run_parts
from second_opinion.runtime import cache
from second_opinion.runtime.parameters import defaults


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


def _parts_wall(parts):
    with cache.emptied():
        start = time.perf_counter()
        list(run_parts("icu", parts, {}))
        return time.perf_counter() - start


def scale_side_by_side():
    os.environ["SECOND_OPINION_WORKERS"] = "2"
    names = [f"physionet-2012/hospital_stay/{model}" for model in ("t-lstm", "lr", "gru", "mlp")]
    parts = [part for part in load_study("icu").parts(defaults("icu")) if part.name in names]
    in_turn = _parts_wall([replace(part, narrow=False) for part in parts])
    work = "Four models of hospital stay, three seeds each, side by side"
    return Row(work, "in turn", _parts_wall(parts), in_turn)


def scale_full_book():
    with tempfile.TemporaryDirectory() as out:
        seconds = _wall("build", "--profile", "full", "--workers", "2", "--out", out)
    return Row("Full book, no cache, two cores", "limit", seconds, 9000, 1)
