"""The record: everything that one full run found, in files that can be checked and compared."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from second_opinion import STUDIES
from second_opinion.audit.results import (
    COLUMNS,
    PART,
    Results,
    combine,
    csv_bytes,
    matching,
    read_csv,
    stack,
)
from second_opinion.errors import InputError
from second_opinion.runtime.fingerprints import file_digest
from second_opinion.runtime.folders import replacing
from second_opinion.runtime.paths import record_dir

FORMAT = 2
#: Format 1 knew no parts, so each of its studies opens as a single part of this name.
WHOLE = "whole study"
PREDICTIONS = ["split", "stay_id", "model", "seed", "risk"]


@dataclass(frozen=True, repr=False)
class Record(Results):
    """The results of every study, and in ``runs`` how each was made.

    A table's name begins with its study's, as in ``icu/calibration``.
    """

    runs: dict[str, dict[str, Any]] = field(default_factory=dict)

    def parts(self, study: str) -> dict[str, dict[str, Any]]:
        """The manifest's entry for each part of a study."""
        return self.runs.get(study, {}).get("parts", {})

    def part(self, study: str, name: str) -> Results:
        """What one part of a study found."""
        keys = {"study": study, PART: name}
        tables = {}
        for path, table in self.tables.items():
            owner, _, title = path.partition("/")
            rows = matching(table, {PART: name})
            if owner == study and len(rows):
                tables[title] = rows
        predictions = {
            title: matching(self.predictions[title], {"model": models})
            for title, models in self.parts(study)[name].get("predictions", {}).items()
        }
        return Results(
            matching(self.results, keys), matching(self.splits, keys), tables, predictions
        )

    def of(self, study: str) -> Results:
        """What one study found."""
        results = combine(self.part(study, name) for name in self.parts(study))
        claims = matching(self.claims, {"study": study}).reset_index(drop=True)
        parameters = self.runs.get(study, {}).get("parameters", {})
        return replace(results, claims=claims, parameters=parameters)


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / "manifest.json"
    try:
        manifest = json.loads(path.read_bytes())
        version, _, _ = manifest["format"], manifest["files"], manifest["runs"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is missing or damaged. Name a folder that 'second-opinion record' wrote."
        ) from error
    if version not in (1, FORMAT):
        raise InputError(f"{path} has format {version}, not {FORMAT}. Upgrade Second Opinion.")
    if not all(re.fullmatch(r"(\w+/)*\w[\w.-]*", name) for name in manifest["files"]):
        raise InputError(f"{path} names a file outside the record. Restore it.")
    return manifest


def _read(path: Path, kind: str = "", columns: list[str] | None = None) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(path) if path.suffix == ".parquet" else read_csv(path, kind)
        return frame if columns is None else frame[columns]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} cannot be read: {error}. Restore the file.") from error


def _from_format_1(folder: Path, runs: dict[str, dict[str, Any]]) -> Record:
    """Format 1 judged every claim as the paper's, and did not say when a rule was fixed."""
    results = _read(folder / "results.csv", "results", COLUMNS["results"])
    splits = _read(folder / "splits.csv", "splits", COLUMNS["splits"])
    claims = _read(folder / "claims.csv", "claims", COLUMNS["claims"][:12])
    claims = claims.assign(asked_by="paper", prespecified="no").reindex(columns=COLUMNS["claims"])
    return Record(
        results=results.assign(**{PART: WHOLE}),
        splits=splits.assign(**{PART: WHOLE}),
        claims=claims,
        runs={study: run | {"parts": {WHOLE: run}} for study, run in runs.items()},
    )


def load_record(folder: Path | str | None = None) -> Record:
    """Read the record in ``folder``; by default, the one that the book is built from."""
    folder = Path(folder or record_dir())
    manifest = _manifest(folder)
    if manifest["format"] == 1:
        return _from_format_1(folder, manifest["runs"])
    tables, predictions = {}, {}
    for name in manifest["files"]:
        path = Path(name)
        if path.parts[0] == "tables":
            tables[f"{path.parent.name}/{path.stem}"] = _read(folder / path)
        elif path.parts[0] == "predictions":
            predictions[path.stem] = _read(folder / path, columns=PREDICTIONS)
    return Record(
        results=_read(folder / "results.csv", "results", [*COLUMNS["results"], PART]),
        splits=_read(folder / "splits.csv", "splits", [*COLUMNS["splits"], PART]),
        claims=_read(folder / "claims.csv", "claims", COLUMNS["claims"]),
        tables=tables,
        predictions=predictions,
        runs=manifest["runs"],
    )


def file_sums(folder: Path) -> dict[str, str]:
    """The SHA-256 that the manifest gives for each of the record's other files."""
    return _manifest(folder)["files"]


def altered_files(folder: Path) -> list[str]:
    """The record's files that no longer match their manifest."""
    return [name for name, sha in file_sums(folder).items() if file_digest(folder / name) != sha]


def open_for_update(folder: Path, replaced: str = "") -> Record:
    """The record in ``folder``, or an empty one; refused if writing there could lose anything.

    An altered record is refused too, unless it holds only the study that will be ``replaced``.
    """
    if not folder.exists() or not any(folder.iterdir()):
        return Record()
    ours = {"manifest.json", *file_sums(folder)}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if not path.is_dir() and name not in ours:
            raise InputError(f"{folder} holds {name}, which is no part of a record. Move it.")
    record = load_record(folder)
    altered = altered_files(folder)
    if altered and set(record.runs) != {replaced}:
        raise InputError(f"{folder / altered[0]} does not match its manifest. Restore it.")
    return record


def _write(studies: Mapping[str, Results], runs: Mapping[str, Any], folder: Path) -> None:
    files = {}
    for kind in COLUMNS:
        files[f"{kind}.csv"] = csv_bytes(pd.concat(getattr(s, kind) for s in studies.values()))
    for study, results in studies.items():
        for name, table in sorted(results.tables.items()):
            files[f"tables/{study}/{name}.csv"] = csv_bytes(table)
    for name, table in stack(s.predictions for s in studies.values()).items():
        content = table[PREDICTIONS].to_parquet(index=False, compression="zstd")
        files[f"predictions/{name}.parquet"] = content
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    sums = {name: file_digest(folder / name) for name in files}
    manifest = {"format": FORMAT, "files": sums, "runs": runs}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n", newline="\n")


def update_record(folder: Path, study: str, results: Results, run: dict[str, Any]) -> None:
    """Put a study's ``results`` in the record, with how they were ``run``; keep the others'."""
    with replacing(folder) as new:
        old = open_for_update(folder, study)
        runs = old.runs | {study: run}
        runs = {name: runs[name] for name in STUDIES if name in runs}
        studies = {name: results if name == study else old.of(name) for name in runs}
        _write(studies, runs, new)
