"""What a study found: tidy results, the table behind each figure, predictions and claims."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from second_opinion.audit import claims

KEYS = ["cohort", "task", "model", "metric"]
COLUMNS = {
    "results": ["study", *KEYS, "estimate", "low", "high", "n", "events"],
    "splits": ["study", *KEYS, "split", "seed", "estimate"],
    "claims": claims.COLUMNS,
}
NUMBERS = ["estimate", "low", "high", "n", "events", "published", "ours"]
#: In a record, the column that names the part which made a row.
PART = "recorded_as"


class Missing(KeyError):
    """A result or table that a run does not hold. The message is a sentence for the page."""

    def __str__(self) -> str:
        return str(self.args[0])


def matching(frame: pd.DataFrame, keys: Mapping[str, Any]) -> pd.DataFrame:
    """The rows whose columns equal ``keys``; a list allows any of its items."""
    for column, value in keys.items():
        allowed = value if isinstance(value, list | tuple) else [value]
        frame = frame[frame[column].isin(allowed)]
    return frame


def _no_rows(name: str) -> Any:
    return field(default_factory=lambda: pd.DataFrame(columns=COLUMNS[name]))


@dataclass(frozen=True, repr=False)
class Results:
    """A run's findings, whether they were read from the record or fitted just now.

    ``results`` has a row for each ``cohort, task, model, metric``, and ``splits`` a row for each
    fit behind it. If parameters were ``changed`` from the record's, then ``recorded`` holds the
    record's findings, ``refitted`` names the parts that were run again, and no claim has a verdict.
    """

    results: pd.DataFrame = _no_rows("results")
    splits: pd.DataFrame = _no_rows("splits")
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    predictions: dict[str, pd.DataFrame] = field(default_factory=dict)
    claims: pd.DataFrame = _no_rows("claims")
    parameters: dict[str, Any] = field(default_factory=dict)
    changed: tuple[str, ...] = ()
    refitted: tuple[str, ...] = ()
    recorded: "Results | None" = None

    def select(self, **keys: Any) -> pd.DataFrame:
        """The rows of ``results`` whose columns equal ``keys``; a list allows any of its items."""
        return matching(self.results, keys)

    def row(self, **keys: Any) -> pd.Series:
        """The one row of ``results`` that ``keys`` pick out."""
        rows = self.select(**keys)
        if rows.empty:
            raise Missing(f"This run has no result for {_listed(keys.values())}.")
        if len(rows) > 1:
            raise KeyError(f"There are {len(rows)} results for {keys}, not one.")
        return rows.iloc[0]

    def table(self, name: str, /, **keys: Any) -> pd.DataFrame:
        """The rows of the table ``name`` whose columns equal ``keys``."""
        if name in self.tables:
            rows = matching(self.tables[name], keys)
            if len(rows):
                return rows.drop(columns=PART, errors="ignore").reset_index(drop=True)
        raise Missing(f"This run has no table of {_listed([name, *keys.values()])}.")

    def claim(self, id: str) -> pd.Series:
        """The row of ``claims`` with this id."""
        rows = matching(self.claims, {"id": id})
        if rows.empty:
            raise Missing(f"This run has no result for the claim {id}.")
        return rows.iloc[0]


def _listed(values: Iterable[Any]) -> str:
    words = [" or ".join(map(str, v)) if isinstance(v, list | tuple) else str(v) for v in values]
    return ", ".join(words).replace("_", " ")


def stack(frames: Iterable[Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Several sets of named tables as one, in which tables of the same name are end to end."""
    pieces: dict[str, list[pd.DataFrame]] = {}
    for each in frames:
        for name, frame in each.items():
            pieces.setdefault(name, []).append(frame)
    return {name: pd.concat(found, ignore_index=True) for name, found in pieces.items()}


def combine(parts: Iterable[Results]) -> Results:
    """The findings of several parts as one, with the very values that a record would hold."""
    parts = [Results(), *parts]
    together = Results(
        results=pd.concat([part.results for part in parts]),
        splits=pd.concat([part.splits for part in parts]),
        tables=stack(part.tables for part in parts),
        predictions=stack(part.predictions for part in parts),
    )
    return replace(
        together,
        results=as_stored(together.results, "results"),
        splits=as_stored(together.splits, "splits"),
        tables={name: as_stored(table) for name, table in together.tables.items()},
    )


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """A table as the record stores it, to ten significant digits."""
    typed = frame.infer_objects()
    return typed.to_csv(index=False, float_format="%.10g", lineterminator="\n").encode()


def read_csv(source: Path | io.BytesIO, kind: str = "") -> pd.DataFrame:
    """A stored table. One of the three ``kind`` in ``COLUMNS`` has fixed types."""
    types = {name: float if name in NUMBERS else str for name in COLUMNS.get(kind, [])}
    return pd.read_csv(
        source,
        dtype=types | {PART: str},
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )


def as_stored(frame: pd.DataFrame, kind: str = "") -> pd.DataFrame:
    """A table as it would be after writing and reading, so that fresh and recorded runs agree."""
    return read_csv(io.BytesIO(csv_bytes(frame)), kind)
