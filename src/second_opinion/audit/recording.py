"""Run a study, or some of its parts, and put what it finds in a record."""

import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from second_opinion.audit.machine import commit, machine
from second_opinion.audit.record import WHOLE, open_for_update, update_record
from second_opinion.audit.results import Results
from second_opinion.audit.study import Part, Study
from second_opinion.errors import InputError
from second_opinion.runtime import datasets, jobs
from second_opinion.runtime.parameters import defaults
from second_opinion.runtime.progress import tell

#: Names no part, so ``--part claims`` refits nothing and only judges the claims again.
CLAIMS = "claims"


def _timed(study: str, part: Part, done: Mapping[str, Results]) -> tuple[Results, dict[str, Any]]:
    """A part's results, and its entry in the manifest."""
    tell(f"{study}: {part.name}")
    code = commit()
    jobs.COSTS.clear()
    start = time.perf_counter()
    results = part.run(study, done)
    entry = part.recipe() | {
        "commit": code,
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "wall_seconds": round(time.perf_counter() - start, 1),
        "jobs": len(jobs.COSTS),
        "jobs_reused": len(jobs.COSTS.keys() - jobs.COMPUTED),
        "job_cpu_seconds": round(sum(jobs.COSTS.values()), 1),
        "data": {name: datasets.fingerprint(name) for name in part.data},
        "predictions": {
            name: table["model"].unique().tolist() for name, table in results.predictions.items()
        },
    }
    return results, entry | machine()


def choose(study: Study, parts: list[Part], prefixes: Sequence[str]) -> set[str]:
    """The parts whose names begin with one of the ``prefixes``, and all that need them."""
    names = [part.name for part in parts]
    for prefix in prefixes:
        if prefix != CLAIMS and not any(name.startswith(prefix) for name in names):
            raise InputError(
                f"No part of {study.name} begins with {prefix!r}. Its parts: {', '.join(names)}."
            )
    chosen: set[str] = set()
    for part in parts:
        if not prefixes or part.name.startswith(tuple(prefixes)) or chosen & set(part.needs):
            chosen.add(part.name)
    return chosen


def prepare(
    study: Study, profile: str, folder: Path, prefixes: Sequence[str] = ()
) -> tuple[dict[str, Any], list[Part], set[str]]:
    """The parameters, the parts and those to refit. Whatever would stop a run is refused here."""
    old = open_for_update(folder, "" if prefixes else study.name)
    if prefixes and WHOLE in old.parts(study.name):
        raise InputError(f"{folder} holds {study.name} in one piece. Record it without --part.")
    parameters = defaults(study.name)
    if profile == "quick":
        parameters |= study.small
    parts = study.parts(parameters)
    chosen = choose(study, parts, prefixes)
    for part in parts:
        if part.name in chosen:
            for name in part.data:
                datasets.locate(name)
    return parameters, parts, chosen


def record(study: Study, profile: str, folder: Path, prefixes: Sequence[str] = ()) -> None:
    """Refit a study at its chapter's parameters, or at its ``small`` ones if ``profile`` is quick.

    With ``prefixes``, only the parts that ``choose`` picks are refitted, and the rest are kept.
    """
    parameters, parts, chosen = prepare(study, profile, folder, prefixes)
    old = open_for_update(folder, study.name)
    stored = old.parts(study.name)
    done: dict[str, Results] = {}
    entries = {}
    for part in parts:
        ready = done.keys() >= set(part.needs)
        if ready and part.name in chosen:
            done[part.name], entries[part.name] = _timed(study.name, part, done)
        elif ready and part.is_in(stored):
            done[part.name] = old.part(study.name, part.name)
            entries[part.name] = stored[part.name]
        else:
            tell(f"{study.name}: the record still lacks {part.name}")
    results = study.judged(done, parameters)
    run = {"profile": profile, "parameters": results.parameters, "parts": entries}
    update_record(folder, study.name, results, run)
