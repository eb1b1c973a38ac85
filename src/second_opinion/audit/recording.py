"""Run a study, or some of its parts, and put what it finds in a record."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from second_opinion.audit.machine import commit, machine
from second_opinion.audit.record import WHOLE, open_for_update, update_record
from second_opinion.audit.results import Results
from second_opinion.audit.study import Costs, Part, Study, run_parts
from second_opinion.errors import InputError
from second_opinion.runtime import datasets
from second_opinion.runtime.parameters import defaults
from second_opinion.runtime.progress import tell

#: Names no part, so ``--part claims`` refits nothing and only judges the claims again.
CLAIMS = "claims"


def _entry(part: Part, results: Results, code: str, costs: Costs) -> dict[str, Any]:
    """A part's entry in the manifest. ``code`` is the commit at which the run began."""
    return {
        **part.recipe(),
        "commit": code,
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        **costs,
        "data": {name: datasets.fingerprint(name) for name in part.data},
        "predictions": {
            name: table["model"].unique().tolist() for name, table in results.predictions.items()
        },
        **machine(),
    }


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
    held: dict[str, Part] = {}
    for part in parts:
        if held.keys() >= set(part.needs) and (part.name in chosen or part.is_in(stored)):
            held[part.name] = part
        else:
            tell(f"{study.name}: the record still lacks {part.name}")

    done = {name: old.part(study.name, name) for name in held if name not in chosen}
    entries = {name: stored[name] for name in done}
    code = commit()
    refitted = [part for part in held.values() if part.name in chosen]
    for part, costs in run_parts(study.name, refitted, done):
        entries[part.name] = _entry(part, done[part.name], code, costs)

    results = study.judged({name: done[name] for name in held}, parameters)
    in_order = {name: entries[name] for name in held}
    run = {"profile": profile, "parameters": results.parameters, "parts": in_order}
    update_record(folder, study.name, results, run)
