"""Run independent fits: cached, one thread each, in local processes or on a Dask cluster.

Three variables, which the command sets from its options, say where jobs run:
``SECOND_OPINION_WORKERS``, ``SECOND_OPINION_SCHEDULER`` and ``SECOND_OPINION_DEVICE``.
A job never touches the cache, so a cluster's workers need no shared disk.
"""

import functools
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from second_opinion.errors import InputError
from second_opinion.runtime import cache, memory, progress
from second_opinion.runtime.fingerprints import (
    EDITS,
    Fingerprint,
    UnknownCodeError,
    library_versions,
)
from second_opinion.runtime.seeds import seed_for

__all__ = ["cached", "device", "run_jobs", "seed_for", "workers"]

T = TypeVar("T")
Arguments = Mapping[str, Any]
Finished = tuple[int, Any, float]  # the job's position, its result, its CPU seconds

#: At the full study's peak, the memory of two workers and their caller, divided by three.
WORKER_BYTES = 2_600_000_000
MOST_WORKERS = 8

# CPU seconds of every result that this process has used, cached or not, for the record.
COSTS: dict[str, float] = {}
# The keys of those that it computed itself. It found the others in the cache.
COMPUTED: set[str] = set()

# Kernels and workers inherit these. glibc then reuses large freed buffers; returning each to the
# system and faulting it in again can cost a training step more than its arithmetic.
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**25))
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**29))
# Between jobs, joblib replaces a worker that has grown large. No job is lost, but it warns.
warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)


def workers() -> int:
    """The number of local worker processes; by default, as many as cores and free memory allow."""
    return int(os.environ.get("SECOND_OPINION_WORKERS") or _workers_that_fit())


@functools.cache  # asked again, it would count the memory of its own idle workers as taken
def _workers_that_fit() -> int:
    room = memory.free_bytes() // WORKER_BYTES - 1  # the calling process needs as much
    return max(1, min(joblib.cpu_count(), room, MOST_WORKERS))


def device() -> str:
    """The torch device that networks train on."""
    return os.environ.get("SECOND_OPINION_DEVICE") or "cpu"


def _call(index: int, function: Callable[..., Any], shared: Arguments, job: Arguments) -> Finished:
    if "torch" in sys.modules:
        # A Dask worker may still be importing it in another thread; this waits for that to end.
        import torch

        torch.set_num_threads(1)
    start = time.process_time()
    with threadpool_limits(1):
        result = function(**shared, **job)
    return index, result, time.process_time() - start


def _locally(
    function: Callable[..., Any], shared: Arguments, jobs: Mapping[int, Arguments]
) -> Iterator[Finished]:
    # Workers are kept between calls, with the modules, paths and variables that they began with.
    # joblib starts new ones when their initial arguments differ, as these do after any change.
    variables = {name: value for name, value in os.environ.items() if "SECOND_OPINION" in name}
    renewal = {"initializer": str, "initargs": ([len(EDITS), Path.cwd(), variables, *sys.path],)}
    with joblib.parallel_config(backend="loky", inner_max_num_threads=1, **renewal):
        yield from joblib.Parallel(
            workers() if len(jobs) > 1 else 1,
            return_as="generator_unordered",
            batch_size=1,
            mmap_mode="c",
            temp_folder=str(cache.folder()),  # where a killed run's arrays stay private
        )(joblib.delayed(_call)(index, function, shared, job) for index, job in jobs.items())


def _sources(function: Callable[..., Any], job: Arguments) -> str:
    """Digest of the source files that a job needs; empty if they were edited under this process."""
    fingerprint = Fingerprint()
    try:
        fingerprint.of([function, job])
    except UnknownCodeError:
        return ""
    return fingerprint.sources()


def _call_remotely(
    expected: str, index: int, function: Callable[..., Any], shared: Arguments, job: Arguments
) -> Finished:
    if _sources(function, job) != expected or EDITS:
        raise InputError(
            "A Dask worker has another version of Second Opinion, or of your own modules, than "
            "this machine. Install the same one on every worker, and restart the workers."
        )
    return _call(index, function, shared, job)


def _on_cluster(
    function: Callable[..., Any], shared: Arguments, jobs: Mapping[int, Arguments]
) -> Iterator[Finished]:
    address = os.environ["SECOND_OPINION_SCHEDULER"]
    try:
        import dask
        import distributed

        client = distributed.Client(address, timeout=10, set_as_default=False)
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install '.[cluster]'.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Check the address.") from error
    # The data goes as a task, not by scatter: the scheduler can then send it again when the
    # worker that held it dies. Dask's advice against large tasks does not apply.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        data: Any = client.submit(dict, shared, pure=False)
        futures = distributed.as_completed(
            [
                client.submit(
                    _call_remotely, _sources(function, job), i, function, data, job, pure=False
                )
                for i, job in jobs.items()
            ],
            loop=client.loop,
        )
        yield from (future.result() for future in futures)


def _keys(
    function: Callable[..., Any],
    shared: Arguments,
    jobs: Sequence[Arguments],
    fingerprint: Fingerprint,
) -> list[str]:
    """Each job's cache key; empty, so never stored, if what would run cannot be told."""
    versions = sorted(library_versions().items())
    try:
        common = fingerprint.of([function, versions, sorted(shared.items())])
        return [fingerprint.of([common, sorted(job.items())]) for job in jobs]
    except UnknownCodeError:
        return [""] * len(jobs)


def _run(
    function: Callable[..., T],
    jobs: Sequence[Arguments],
    shared: Arguments,
    label: str,
    runner: Callable[..., Iterator[Finished]],
) -> list[T]:
    cache.expire()
    fingerprint = Fingerprint()
    keys = _keys(function, shared, jobs, fingerprint)
    entries: list[Any] = [cache.load(key) if key else None for key in keys]
    waiting = {index: job for index, job in enumerate(jobs) if entries[index] is None}
    if waiting:
        terminal = progress.terminal()
        for index, result, seconds in tqdm(
            runner(function, shared, waiting),
            desc=label,
            total=len(jobs),
            initial=len(jobs) - len(waiting),
            file=terminal,
            disable=not label,
            mininterval=0.2 if terminal and terminal.isatty() else 10,
            leave=False,
        ):
            entries[index] = result, seconds
            COMPUTED.add(keys[index])
            if keys[index] and fingerprint.still_holds():
                cache.store(keys[index], entries[index])
    COSTS.update({key: seconds for key, (_, seconds) in zip(keys, entries, strict=True)})
    return [result for result, _ in entries]


def run_jobs(
    function: Callable[..., T],
    jobs: Sequence[Arguments],
    shared: Arguments | None = None,
    label: str = "",
) -> list[T]:
    """``function(**shared, **job)`` for each job, in order; ``label`` names the progress bar.

    Each result is stored as it arrives, under a key of the code, the arguments and the library
    versions, so an interrupted run resumes. Give each job its own seed, from ``seed_for``.
    """
    runner = _on_cluster if os.environ.get("SECOND_OPINION_SCHEDULER") else _locally
    return _run(function, jobs, shared or {}, label, runner)


def _alone(work: Callable[[], T]) -> T:
    os.environ["SECOND_OPINION_WORKERS"] = "1"  # this is a worker, and must start none of its own
    return work()


def side_by_side(works: Sequence[Callable[[], T]]) -> list[T]:
    """Call each of ``works`` in a local worker, where its own jobs run one after another."""
    if len(works) < 2 or workers() == 1:
        return [work() for work in works]
    jobs = {index: {"work": work} for index, work in enumerate(works)}
    results = {index: result for index, result, _ in _locally(_alone, {}, jobs)}
    return [results[index] for index in jobs]


def cached(function: Callable[..., T], /, **arguments: Any) -> T:
    """One cached call in this process. It may read the files that it is given as ``Path``."""
    return _run(function, [{}], arguments, "", _locally)[0]
