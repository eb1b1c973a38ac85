import functools
import os
import signal
import stat
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pytest

from second_opinion.errors import InputError
from second_opinion.runtime import cache, jobs, memory
from second_opinion.runtime.jobs import cached, run_jobs, seed_for
from second_opinion.runtime.paths import ROOT, cache_dir


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_CACHE", str(tmp_path / "cache"))


def stamp(**arguments):
    """Differs at every call, so an equal result can only have come from the cache."""
    if arguments.get("job") == os.environ.get("FAILING_JOB", "none"):
        raise RuntimeError("interrupted")
    return uuid.uuid4()


def draw(data, seed, fuse=""):
    if fuse and not Path(fuse).exists():
        Path(fuse).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return np.random.default_rng(seed).choice(data, 5).tolist()


SHARED = {"data": np.arange(300_000.0)}
JOBS = [{"seed": seed_for("draw", i)} for i in range(6)]


def test_a_result_is_reused_only_for_the_same_arguments():
    first = cached(stamp, x=np.arange(3))
    assert cached(stamp, x=np.arange(3)) == first
    assert cached(stamp, x=np.arange(3.0)) != first
    assert cached(stamp, y=np.arange(3)) != first


def test_a_file_edited_within_the_same_instant_is_read_again(tmp_path):
    file = tmp_path / "log.csv"
    file.write_text("a")
    first, before = cached(stamp, path=file), file.stat()
    file.write_text("b")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cached(stamp, path=file) != first


def test_an_interrupted_run_keeps_what_it_finished(monkeypatch):
    monkeypatch.setenv("FAILING_JOB", "b")
    with pytest.raises(RuntimeError):
        run_jobs(stamp, [{"job": "a"}, {"job": "b"}])
    monkeypatch.setenv("FAILING_JOB", "a")  # would raise, were it run again
    assert len(run_jobs(stamp, [{"job": "a"}, {"job": "b"}])) == 2


def test_a_cut_off_entry_is_fitted_again():
    first = cached(stamp)
    [entry] = cache_dir().glob("[0-9a-f]*")
    entry.write_bytes(entry.read_bytes()[:-9])
    assert cached(stamp) != first


def test_the_cache_is_private_ignored_by_git_and_cleared_alone(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    first = cached(stamp)
    assert stat.S_IMODE(cache_dir().stat().st_mode) == 0o700
    assert not subprocess.check_output(["git", "status", "-s"], cwd=tmp_path)
    (tmp_path / "cache" / "thesis.txt").write_text("mine")
    assert cache.clear() > 0
    assert (tmp_path / "cache" / "thesis.txt").exists()
    assert cached(stamp) != first


def test_an_emptied_cache_refits_and_leaves_the_real_one():
    first = cached(stamp)
    with cache.emptied():
        assert cached(stamp) != first
    assert cached(stamp) == first


def age(days):
    """Make everything in the cache that much older."""
    for path in cache_dir().rglob("*"):
        then = path.stat().st_mtime - days * 24 * 3600
        os.utime(path, (then, then))


def test_what_is_unused_for_thirty_days_is_deleted():
    used = cached(stamp, name="used")
    unused = cached(stamp, name="unused")
    (cache_dir() / "killed-build").mkdir()
    (cache_dir() / "killed-build/patients").touch()
    age(29)
    assert cached(stamp, name="used") == used
    assert len(list(cache_dir().glob("[!.]*"))) == 3
    age(2)
    assert cached(stamp, name="used") == used
    assert len(list(cache_dir().glob("[!.]*"))) == 1
    assert cached(stamp, name="unused") != unused


WITHOUT_A_HOME = """
from second_opinion.runtime import cache, jobs
from uuid import uuid4
assert jobs.cached(uuid4) == jobs.cached(uuid4)
print(cache.folder(), oct(cache.folder().parent.stat().st_mode)[-3:])
"""


def test_a_home_that_cannot_be_written_to_gets_a_private_cache_for_one_run(tmp_path):
    (tmp_path / "home").touch()  # no folder can be made below a file, even by root
    settings = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": "", "SECOND_OPINION_CACHE": ""}
    command = [sys.executable, "-c", WITHOUT_A_HOME]
    folder, mode = subprocess.check_output(command, env=os.environ | settings, text=True).split()
    assert mode == "700"
    assert not Path(folder).parent.exists()


def test_a_chosen_cache_that_cannot_be_written_to_is_bad_input(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(InputError, match="Set SECOND_OPINION_CACHE"):
        cached(stamp)


@pytest.mark.parametrize(
    ("cores", "gigabytes", "expected"),
    [(16, 64, 8), (4, 64, 4), (16, 11, 3), (16, 10, 2), (16, 1, 1)],
)
def test_the_default_workers_fit_the_cores_and_the_memory(monkeypatch, cores, gigabytes, expected):
    monkeypatch.delenv("SECOND_OPINION_WORKERS")
    monkeypatch.setattr(jobs.joblib, "cpu_count", lambda: cores)
    monkeypatch.setattr(memory, "free_bytes", lambda: gigabytes * 10**9)
    monkeypatch.setattr(jobs, "_workers_that_fit", jobs._workers_that_fit.__wrapped__)
    assert jobs.workers() == expected


@pytest.mark.parametrize(
    ("membership", "folder", "names"),
    [
        ("0::/job/step", "job", ["max", "current", "inactive_file"]),
        ("4:memory:/hidden", "memory", ["limit_in_bytes", "usage_in_bytes", "total_inactive_file"]),
    ],
)
def test_a_containers_limit_caps_the_free_memory(tmp_path, membership, folder, names):
    limit, use, droppable = names
    files = {
        "proc/self/cgroup": f"3:cpu,cpuacct:/\n{membership}\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        f"sys/fs/cgroup/{folder}/memory.{limit}": "9000\n",
        f"sys/fs/cgroup/{folder}/memory.{use}": "5000\n",
        f"sys/fs/cgroup/{folder}/memory.stat": f"anon 3000\n{droppable} 2000\n",
    }
    assert memory.free_bytes(tmp_path) > 6000
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.free_bytes(tmp_path) == 6000


def test_workers_give_the_plain_loops_results_in_order(monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_WORKERS", "2")
    assert run_jobs(draw, JOBS, SHARED) == [draw(**SHARED, **job) for job in JOBS]


def stamp_in_a_job(job):
    return job, os.getpid(), jobs.workers(), run_jobs(stamp, [{"job": job}])


def test_works_side_by_side_use_the_callers_cache_and_start_no_workers(monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_WORKERS", "2")
    works = [functools.partial(stamp_in_a_job, job) for job in "abc"]
    names, processes, workers, stamps = zip(*jobs.side_by_side(works), strict=True)
    assert (names, workers) == (tuple("abc"), (1, 1, 1))
    assert os.getpid() not in processes
    assert jobs.workers() == 2
    assert stamps == tuple(run_jobs(stamp, [{"job": job}]) for job in "abc")
    with cache.emptied():  # as in verify, which would otherwise compare the cache with itself
        assert all(again[3] not in stamps for again in jobs.side_by_side(works))


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """A scheduler and two workers on loopback, each with a cache folder of its own."""
    import distributed

    file, dask = tmp_path / "scheduler.json", [sys.executable, "-m", "dask"]
    common = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", file]
    scheduler = ["scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    processes = [
        subprocess.Popen(
            [*dask, *role, *common],
            env=os.environ | {"SECOND_OPINION_CACHE": str(tmp_path / f"remote-{i}")},
            cwd=ROOT,
        )
        for i, role in enumerate([scheduler, worker, worker])
    ]
    try:
        with distributed.Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            monkeypatch.setenv("SECOND_OPINION_SCHEDULER", client.scheduler.address)
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_a_cluster_gives_the_same_results_and_survives_a_killed_worker(cluster, tmp_path):
    jobs = [JOBS[0] | {"fuse": str(tmp_path / "blown")}, *JOBS[1:]]
    assert run_jobs(draw, jobs, SHARED) == [draw(**SHARED, **job) for job in JOBS]
    assert [process.poll() for process in cluster].count(-signal.SIGKILL) == 1
    assert not list(tmp_path.glob("remote-*"))


@pytest.mark.slow
def test_a_study_on_a_cluster_equals_the_local_run(cluster, monkeypatch):
    from second_opinion.icu import STUDY

    remote = STUDY.results(**STUDY.small)
    assert list(cache_dir().glob("[0-9a-f]*")), "nothing was fitted"
    monkeypatch.delenv("SECOND_OPINION_SCHEDULER")
    monkeypatch.setenv("SECOND_OPINION_WORKERS", "2")
    with cache.emptied():
        local = STUDY.results(**STUDY.small)
    assert remote.results.equals(local.results)
    assert remote.splits.equals(local.splits)


def test_an_address_that_is_no_scheduler_is_bad_input(monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_SCHEDULER", "nonsense://127.0.0.1:1")
    with pytest.raises(InputError, match="No Dask scheduler"):
        run_jobs(draw, JOBS, SHARED)


HALF_IMPORTED = """
import sys, threading, time
from second_opinion.runtime import jobs
sys.path.insert(0, sys.argv[1])
threading.Thread(target=__import__, args=["torch"]).start()
while "torch" not in sys.modules:
    time.sleep(0.01)
jobs._call(0, dict, {}, {})
"""


def test_a_job_waits_for_a_torch_that_another_thread_is_importing(tmp_path):
    (tmp_path / "torch.py").write_text("import time\ntime.sleep(1)\nset_num_threads = print\n")
    assert subprocess.check_output([sys.executable, "-c", HALF_IMPORTED, tmp_path]).strip() == b"1"
