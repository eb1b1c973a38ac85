"""What every benchmark returns, and how it is timed."""

import contextlib
import importlib
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Row:
    """Seconds for one piece of work and for its yardstick; ``target`` is the least ratio wanted."""

    work: str
    against: str
    ours: float
    theirs: float
    target: float | None = None


def seconds(function: Callable[[], object], repeat: int = 3, warm_up: bool = True) -> float:
    """The least CPU time of ``repeat`` calls, after one call that compiles and fills caches."""
    if warm_up:
        function()
    times = []
    for _ in range(repeat):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def peak_megabytes():
    """The most memory that this process, or any one of its finished children, has held so far."""
    whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    peak = max(resource.getrusage(who).ru_maxrss for who in whose)
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def peak_together(done):
    """The most megabytes held at once by this process's descendants, sampled until ``done()``.

    Pages that several of them share count for each, so the machine needs somewhat less.
    """
    peak = 0
    while not done():
        with contextlib.suppress(psutil.NoSuchProcess):
            family = psutil.Process().children(recursive=True)
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.25)
    return peak / 2**20


def measure(module, name):
    """One benchmark's rows, and the peak megabytes of its largest process."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SECOND_OPINION_CACHE"] = folder
        rows = getattr(importlib.import_module(f"benchmarks.{module}"), name)()
    return rows if isinstance(rows, list) else [rows], peak_megabytes()
