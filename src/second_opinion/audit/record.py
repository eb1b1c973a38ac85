"""The record: a run's results, claims and manifest, as plain text that diffs well."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from second_opinion import STUDIES
from second_opinion.errors import InputError
from second_opinion.runtime.fingerprints import file_digest
from second_opinion.runtime.folders import replacing
from second_opinion.runtime.jobs import COMPUTED, COSTS
from second_opinion.runtime.paths import record_dir

FORMAT = 1
KEYS = ["study", "cohort", "task", "model", "metric"]
COLUMNS = {
    "results": [*KEYS, "estimate", "low", "high", "n", "events"],
    "splits": [*KEYS, "split", "seed", "estimate"],
    "claims": [
        *("id", "study", "claim", "source", "published", "ours", "low", "high"),
        *("evidence", "rule", "verdict", "section"),
    ],
}
NUMBERS = ["estimate", "low", "high", "n", "events", "published", "ours"]


@dataclass(frozen=True)
class Record:
    """The three tables of a record, and for each study how it was run."""

    results: pd.DataFrame
    splits: pd.DataFrame
    claims: pd.DataFrame
    runs: dict[str, dict[str, Any]]

    def select(self, **keys: Any) -> pd.DataFrame:
        """The rows of ``results`` whose columns equal ``keys``; a list allows any of its items."""
        rows = self.results
        for column, value in keys.items():
            rows = rows[rows[column].isin(value if isinstance(value, list | tuple) else [value])]
        return rows

    def row(self, **keys: Any) -> pd.Series:
        """The one row of ``results`` that ``keys`` pick out."""
        rows = self.select(**keys)
        if len(rows) != 1:
            raise KeyError(f"The record has {len(rows)} rows for {keys}, not one.")
        return rows.iloc[0]


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / "manifest.json"
    try:
        manifest = json.loads(path.read_bytes())
        version, _, _ = manifest["format"], manifest["files"], manifest["runs"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is missing or damaged. Name a folder that 'second-opinion record' wrote."
        ) from error
    if version != FORMAT:
        raise InputError(f"{path} has format {version}, not {FORMAT}. Upgrade Second Opinion.")
    return manifest


def _read(folder: Path, name: str) -> pd.DataFrame:
    path, columns = folder / f"{name}.csv", COLUMNS[name]
    types = {column: float if column in NUMBERS else str for column in columns}
    try:
        return pd.read_csv(
            path, usecols=columns, dtype=types, keep_default_na=False, na_values=[""]
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}. Restore the file.") from error


def load_record(folder: Path | None = None) -> Record:
    """Read the record in ``folder``; by default, the one that the book leads with."""
    folder = folder or record_dir()
    runs = _manifest(folder)["runs"]
    return Record(**{name: _read(folder, name) for name in COLUMNS}, runs=runs)


def altered_files(folder: Path) -> list[str]:
    """The record's files that no longer match their manifest."""
    files = _manifest(folder)["files"]
    names = [f"{name}.csv" for name in COLUMNS]
    return [name for name in names if file_digest(folder / name) != files.get(name)]


def _write(record: Record, folder: Path) -> None:
    files = {}
    for name in COLUMNS:
        path = folder / f"{name}.csv"
        getattr(record, name).to_csv(path, index=False, float_format="%.9g", lineterminator="\n")
        files[path.name] = file_digest(path)
    manifest = {"format": FORMAT, "files": files, "runs": record.runs}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n", newline="\n")


def update_record(folder: Path, run: Record) -> None:
    """Put ``run`` in the place of its study's part of the record, and keep the other parts."""
    with replacing(folder) as new:
        parts = dict.fromkeys(run.runs, run)
        if folder.exists() and any(folder.iterdir()):
            parts = dict.fromkeys((old := load_record(folder)).runs, old) | parts
            ours = {"manifest.json", *(f"{name}.csv" for name in COLUMNS)}
            if others := sorted({path.name for path in folder.iterdir()} - ours):
                raise InputError(
                    f"{folder} holds {others[0]}, which is no part of a record. Move it."
                )
            if old.runs.keys() - run.runs.keys() and (altered := altered_files(folder)):
                raise InputError(f"{folder / altered[0]} does not match its manifest. Restore it.")
        order = [(study, parts[study]) for study in STUDIES if study in parts]
        tables = {
            name: pd.concat(
                getattr(part, name).query(f"study == {study!r}") for study, part in order
            )
            for name in COLUMNS
        }
        _write(Record(**tables, runs={study: part.runs[study] for study, part in order}), new)


def save_run(
    study: str,
    results: pd.DataFrame,
    claims: pd.DataFrame | Iterable[Mapping[str, Any]],
    splits: pd.DataFrame | None = None,
    exact: Iterable[str] = (),
) -> None:
    """Hand a chapter's numbers to the command that is running it. The record is not touched.

    ``exact`` names the metrics that involve no training, which ``verify`` holds to rounding.
    """
    tables = {
        name: pd.DataFrame(table).assign(study=study).reindex(columns=COLUMNS[name])
        for name, table in {"results": results, "splits": splits, "claims": claims}.items()
    }
    for name, keys in {"results": KEYS, "claims": ["id"]}.items():
        if (repeats := tables[name].duplicated(keys)).any():
            raise ValueError(f"Repeated {name}: {tables[name].loc[repeats, keys].values[:3]}")
    if folder := os.environ.get("SECOND_OPINION_RUN"):
        costs = {"jobs": len(COSTS), "job_cpu_seconds": round(sum(COSTS.values()), 1)}
        costs["jobs_reused"] = len(COSTS.keys() - COMPUTED)
        _write(Record(**tables, runs={study: {"exact": sorted(exact), **costs}}), Path(folder))
