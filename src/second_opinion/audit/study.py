"""A study: the parts that it is made of, and how their results are found or reused."""

import importlib
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from second_opinion.audit.claims import Claim, claims_table
from second_opinion.audit.record import Record, load_record
from second_opinion.audit.results import COLUMNS, KEYS, PART, Missing, Results, as_stored, combine
from second_opinion.errors import InputError
from second_opinion.runtime import jobs
from second_opinion.runtime.parameters import check_seed, defaults
from second_opinion.runtime.progress import tell

Parameters = dict[str, Any]
#: What a part took, under the manifest's names.
Costs = dict[str, float]


def _plain(value: Any) -> Any:
    """A value as it comes back from the manifest, where a tuple is a list."""
    return json.loads(json.dumps(value, default=repr))


@dataclass(frozen=True)
class Part:
    """A piece of a study that is recorded, reused and refitted as one.

    ``arguments`` are all that it depends on, as JSON values. ``compute`` takes them by name,
    after the results of the earlier parts that it ``needs``, if any. ``data`` names the open data
    sets that it reads. Unless it ``trains``, every CPU gives the same numbers, to rounding.
    A ``narrow`` part needs no other, and has too few fits at a time to keep the workers busy.
    """

    name: str
    compute: Callable[..., Results]
    arguments: Mapping[str, Any]
    needs: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    trains: bool = True
    narrow: bool = False

    def recipe(self) -> dict[str, Any]:
        """What the manifest keeps, to tell later whether the part is still the same."""
        return _plain({"arguments": dict(self.arguments), "needs": self.needs})

    def is_in(self, recorded: Mapping[str, Mapping[str, Any]]) -> bool:
        """Whether a manifest's parts include this one, made from the same arguments."""
        entry = recorded.get(self.name, {})
        return all(entry.get(key) == value for key, value in self.recipe().items())

    def run(self, study: str, done: Mapping[str, Results]) -> Results:
        """Compute the part, given the parts ``done`` so far, and mark each row as its own."""
        earlier = [combine(done[name] for name in self.needs)] if self.needs else []
        found = self.compute(*earlier, **self.arguments)
        marks = {"study": study, PART: self.name}
        marked = Results(
            results=found.results.reindex(columns=COLUMNS["results"]).assign(**marks),
            splits=found.splits.reindex(columns=COLUMNS["splits"]).assign(**marks),
            tables={name: t.assign(**{PART: self.name}) for name, t in found.tables.items()},
            predictions=found.predictions,
        )
        return combine([marked])


def _timed(study: str, part: Part, done: Mapping[str, Results]) -> tuple[Results, Costs]:
    tell(f"{study}: {part.name}")
    jobs.COSTS.clear()
    jobs.COMPUTED.clear()
    start = time.perf_counter()
    results = part.run(study, done)
    return results, {
        "wall_seconds": round(time.perf_counter() - start, 1),
        "jobs": len(jobs.COSTS),
        "jobs_reused": len(jobs.COSTS.keys() - jobs.COMPUTED),
        "job_cpu_seconds": round(sum(jobs.COSTS.values()), 1),
    }


def run_parts(
    study: str, parts: Sequence[Part], done: dict[str, Results]
) -> Iterator[tuple[Part, Costs]]:
    """Compute ``parts`` into ``done``, and yield each in order with its costs.

    The narrow parts are computed first, a worker for each. Every other has all the workers.
    """
    narrow = {part.name: partial(_timed, study, part, {}) for part in parts if part.narrow}
    early = dict(zip(narrow, jobs.side_by_side([*narrow.values()]), strict=True))
    for part in parts:
        if part.narrow:
            done[part.name], costs = early[part.name]
        else:
            done[part.name], costs = _timed(study, part, done)
        yield part, costs


@dataclass(frozen=True)
class Study:
    """All that the command, the build and the Findings know of a study.

    ``cohorts`` says whether each named cohort is ``real``, ``published`` or ``simulated``.
    ``plan`` checks the parameters and lists the parts, and ``claims`` judges their results.
    ``central`` are the ids of the headline claims, and ``answer`` shows the welcome page's
    paragraph. ``small`` holds the parameters of a tiny offline run. ``check`` and ``simulate``
    are the commands of those names.
    """

    name: str
    title: str
    paper: str
    data: str
    cohorts: Mapping[str, str]
    plan: Callable[[Parameters], list[Part]]
    claims: Callable[[Results], list[Claim]]
    central: tuple[str, ...]
    small: Mapping[str, Any]
    answer: Callable[[Results], None]
    check: Callable[..., tuple[Mapping[str, Any], Mapping[str, pd.DataFrame]]]
    simulate: Callable[..., list[Path]]

    def parameters(self, record: Record) -> Parameters:
        """The chapter's parameters, at the values with which ``record`` was made."""
        recorded = record.runs.get(self.name, {}).get("parameters", {})
        return {name: recorded.get(name, value) for name, value in defaults(self.name).items()}

    def parts(self, parameters: Parameters) -> list[Part]:
        """The study's parts at these parameters. A bad one is refused here, before any work."""
        check_seed(parameters)
        if parameters["cohort"] not in self.cohorts:
            raise InputError(
                f"A chapter's cohort is one of: {', '.join(self.cohorts)}. For your own data, "
                f"build a report: second-opinion build {self.name} -p cohort PATH"
            )
        return self.plan(parameters)

    def judged(self, parts: Mapping[str, Results], parameters: Parameters) -> Results:
        """The results of ``parts`` as one, with the claims that follow from them."""
        results = replace(combine(parts.values()), parameters=_plain(parameters))
        repeated = results.results.duplicated(KEYS)
        if repeated.any():
            raise ValueError(f"Repeated results: {results.results.loc[repeated, KEYS].values[:3]}")
        try:
            claims = claims_table(self.name, self.claims(results))
        except Missing as gap:
            tell(f"{self.name}: no claim is judged. {gap}")
            return results
        return replace(results, claims=as_stored(claims, "claims"))

    def rerun(
        self, parts: Sequence[Part], kept: Mapping[str, Results], parameters: Parameters
    ) -> Results:
        """The ``judged`` results of ``parts``, of which all but those ``kept`` are computed now."""
        done = dict(kept)
        list(run_parts(self.name, [part for part in parts if part.name not in kept], done))
        return self.judged({part.name: done[part.name] for part in parts}, parameters)

    def results(self, **given: Any) -> Results:
        """The record's results; or, if a parameter differs, with what depends on it refitted."""
        record = load_record()
        usual = self.parameters(record)
        if unknown := given.keys() - usual.keys():
            raise InputError(f"The {self.name} study has no parameter {min(unknown)!r}.")
        recorded = replace(record.of(self.name), parameters=usual)
        changed = tuple(name for name in given if _plain(given[name]) != usual[name])
        if not changed:
            return recorded

        parameters = usual | given
        parts = self.parts(parameters)
        stored = record.parts(self.name)
        refitted: list[str] = []
        for part in parts:
            if not part.is_in(stored) or set(part.needs) & set(refitted):
                refitted.append(part.name)
        if not refitted and len(parts) == len(stored):
            return recorded

        names = ", ".join(refitted) or "nothing"
        tell(f"{self.name}: {', '.join(changed)} changed. Refitting: {names}.")
        unchanged = [part.name for part in parts if part.name not in refitted]
        kept = {name: record.part(self.name, name) for name in unchanged}
        results = self.rerun(parts, kept, parameters)
        return replace(
            results,
            claims=results.claims.assign(verdict="no verdict"),
            changed=changed,
            refitted=tuple(refitted),
            recorded=recorded,
        )


def load_study(name: str) -> Study:
    """The ``STUDY`` of the package ``name``, which is one of ``second_opinion.STUDIES``."""
    return importlib.import_module(f"second_opinion.{name}.study").STUDY
