"""Run a chapter for its numbers alone: to replace the record, or to verify it."""

import contextlib
import platform
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import joblib

from second_opinion.audit.record import Record, altered_files, load_record, update_record
from second_opinion.audit.verify import differences
from second_opinion.errors import BuildError, InputError
from second_opinion.runtime import cache, datasets, jobs
from second_opinion.runtime.building import parameters
from second_opinion.runtime.building.execute import execute
from second_opinion.runtime.fingerprints import file_digest, library_versions
from second_opinion.runtime.paths import INSTALLED, ROOT, data_dir


def _numbers(study: str, values: Mapping[str, Any]) -> tuple[Record, float]:
    run = execute(ROOT / "notebooks" / f"{study}.py", values, recording=True)
    if run.record is None:
        raise BuildError(f"{study}.py never calls save_run, so it has no numbers to record.")
    return run.record, run.seconds


def _commit(study: str) -> str:
    """The checkout's commit, marked if the code that ran differs from it."""
    if INSTALLED or not (ROOT / ".git").exists():
        return "unknown"
    commit, changes = (
        subprocess.run(
            ["git", *words], cwd=ROOT, capture_output=True, text=True, check=False
        ).stdout
        for words in (
            ["rev-parse", "HEAD"],
            ["status", "-s", "src", f"notebooks/*{study}*", "data/published"],
        )
    )
    return commit.strip() + " with uncommitted changes" * bool(changes)


def _fingerprints(study: str, run: Record) -> dict[str, str]:
    files = {
        f"{name}/{path.name}": path
        for name in sorted(set(run.results["cohort"]) & set(datasets.NAMES))
        for path in sorted((data_dir() / name).iterdir())
    }
    files |= {f"published/{p.name}": p for p in sorted(ROOT.glob(f"data/published/{study}_*"))}
    return {name: file_digest(path) for name, path in files.items()}


def record(study: str, profile: str, folder: Path) -> None:
    """Run a chapter under ``profile`` and put its numbers in the record. It takes no overrides."""
    commit = _commit(study)
    values = parameters.defaults(study) | parameters.resolve(study, profile)
    run, seconds = _numbers(study, values)
    if (run.results["cohort"] == "own").any():
        raise InputError(
            f"The {profile} profile of {study} names your own data, which is never recorded."
        )
    system = f"{platform.system()} {platform.machine()}"
    how = {
        "profile": profile,
        "commit": commit,
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "parameters": values,
        "data": _fingerprints(study, run),
        "versions": {"python": platform.python_version(), **library_versions()},
        "hardware": f"{system}, {joblib.cpu_count()} cores, networks on {jobs.device()}",
        "wall_seconds": round(seconds, 1),
    }
    update_record(folder, replace(run, runs={study: how | run.runs[study]}))


def verify(studies: list[str], folder: Path, use_cache: bool) -> list[str]:
    """One line for each thing that differs between the record and a rerun with its parameters.

    With no ``studies``, all that the record holds.
    """
    recorded = load_record(folder)
    problems = [f"{name} does not match the manifest" for name in altered_files(folder)]
    for study in studies or recorded.runs:
        if study not in recorded.runs:
            raise InputError(
                f"{folder} has no record of {study}. Run 'second-opinion record {study}'."
            )
        known = parameters.defaults(study)
        values = {k: v for k, v in recorded.runs[study]["parameters"].items() if k in known}
        with contextlib.nullcontext() if use_cache else cache.emptied():
            problems += differences(recorded, _numbers(study, values)[0])
    return problems
