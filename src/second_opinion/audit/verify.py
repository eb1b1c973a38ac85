"""Compute a study again, or some of it, and compare it with the record number by number.

On the kind of CPU that made the record, every number must be the same. Another kind rounds
differently, which sends training down another path, much as another seed does. There a trained
number may move by what the record's own spread over seeds allows.
"""

import difflib
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from second_opinion.audit.machine import machine
from second_opinion.audit.record import WHOLE, Record, altered_files, load_record
from second_opinion.audit.results import KEYS, PART, Results
from second_opinion.audit.study import Part, Study, load_study
from second_opinion.errors import InputError
from second_opinion.runtime import cache
from second_opinion.runtime.progress import tell

ROUNDING = 1e-6
#: The chance that a number moves beyond its allowance when only the seeds have changed.
FALSE_ALARM = 1e-4
ESTIMATES = ["estimate", "low", "high"]


@dataclass
class Comparison:
    """The ``differences`` found, ``notes`` on what could not be held to equality, and counts."""

    differences: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    equal: int = 0
    within_spread: int = 0
    unchecked: int = 0

    def summary(self) -> str:
        """Each difference and note on a line of its own, then what it all comes to."""
        lines = [*self.differences, *self.notes]
        counts = f"{self.equal:,} values are equal."
        if self.within_spread or self.unchecked:
            counts += (
                " This machine is of another kind than the record's:"
                f" {self.within_spread:,} more lie within the recorded spread over seeds, and"
                f" {self.unchecked:,} have no such spread to be judged by."
            )
        lines.append(counts)
        if self.differences:
            lines.append(f"{len(self.differences):,} differ from the record.")
        else:
            lines.append("Every number compared agrees with the record.")
        return "\n".join(lines)

    def cell(self, where: str, was: Any, now: Any, allowed: float = 0) -> None:
        """Compare one value. An allowance that is not a number means that none is known."""
        if _same(was, now):
            self.equal += 1
        elif np.isnan(allowed):
            self.unchecked += 1
        elif allowed and abs(now - was) <= allowed:
            self.within_spread += 1
        else:
            self.differences.append(f"{where} was {was}, is {now}")

    def rows(
        self, name: str, old: pd.DataFrame, new: pd.DataFrame, keys: list[str], columns: list[str]
    ) -> None:
        """Compare rows that share ``keys``. In ``old``, ``allowed`` is an estimate's allowance."""
        both = old.merge(new, on=keys, how="outer", suffixes=("", "_new"), indicator="side")
        for row in both.to_dict("records"):
            where = " ".join([name, *(str(row[key]) for key in keys)])
            if row["side"] != "both":
                side = "record" if row["side"] == "left_only" else "rerun"
                self.differences.append(f"{where}: only in the {side}")
                continue
            for column in columns:
                allowed = row.get("allowed", 0) if column in ESTIMATES else 0
                self.cell(f"{where}: {column}", row[column], row[f"{column}_new"], allowed)

    def table(self, name: str, old: pd.DataFrame, new: pd.DataFrame) -> None:
        """Compare the table behind a figure, cell by cell."""
        old = old.dropna(axis="columns", how="all")
        new = new.dropna(axis="columns", how="all")
        if len(old) != len(new) or set(old) != set(new):
            self.differences.append(f"table {name}: its rows or columns differ")
            return
        for column in old.columns.drop(PART, errors="ignore"):
            for row, (was, now) in enumerate(zip(old[column], new[column], strict=True), 1):
                self.cell(f"table {name}, row {row}: {column}", was, now)


def _same(was: Any, now: Any) -> bool:
    if pd.isna(was) or pd.isna(now):
        return pd.isna(was) and pd.isna(now)
    if isinstance(was, str) or isinstance(now, str):
        return str(was) == str(now)
    return was == now or abs(now - was) <= ROUNDING * max(1, abs(was))


def allowances(splits: pd.DataFrame) -> pd.DataFrame:
    """How far other seeds could move ``one`` fit's result, and the ``mean`` over its fits.

    The variance over seeds is pooled over a metric's models and splits; a model that varies more
    keeps its own. Two independent means of n fits differ with variance 2 s² / n.
    """
    fits = splits.dropna(subset="estimate")
    by_split = fits.groupby([*KEYS, "split"], dropna=False)["estimate"]
    spread = pd.DataFrame({"n": by_split.size(), "freedom": by_split.size() - 1})
    spread["squares"] = by_split.var(ddof=0) * spread["n"]
    own = spread.groupby(KEYS).sum()
    pooled = own.groupby(["cohort", "task", "metric"]).transform("sum")
    variance = np.fmax(pooled["squares"] / pooled["freedom"], own["squares"] / own["freedom"])
    one = stats.t.isf(FALSE_ALARM / 2, pooled["freedom"]) * np.sqrt(2 * variance)
    return pd.DataFrame({"one": one, "mean": one / np.sqrt(own["n"])}).reset_index()


def compare_part(
    found: Comparison, old: Results, new: Results, allowed: pd.DataFrame | None = None
) -> None:
    """Compare a part's results: for equality, or else within ``allowed``, from ``allowances``."""
    results, splits = old.results, old.splits
    if allowed is None:
        for name in sorted(old.tables.keys() | new.tables.keys()):
            none = pd.DataFrame()
            found.table(name, old.tables.get(name, none), new.tables.get(name, none))
        for name, table in old.predictions.items():
            keys = ["model", "split", "seed", "stay_id"]
            both = table.merge(new.predictions[name], on=keys, how="outer")
            if not np.allclose(both["risk_x"], both["risk_y"], rtol=0, atol=ROUNDING):
                found.differences.append(f"predictions {name} {both['model'].iloc[0]}: they differ")
    else:
        results = results.merge(allowed.rename(columns={"mean": "allowed"}), on=KEYS, how="left")
        splits = splits.merge(allowed.rename(columns={"one": "allowed"}), on=KEYS, how="left")
    found.rows("results", results, new.results, KEYS, [*ESTIMATES, "n", "events"])
    found.rows("splits", splits, new.splits, [*KEYS, "split", "seed"], ["estimate"])


def _chosen(parts: list[Part], recorded: Results, claim: str, scores: bool) -> list[Part]:
    if claim:
        names = str(recorded.claim(claim)["rests_on"]).split(";")
        parts = [part for part in parts if part.name in names]
    if scores:
        parts = [part for part in parts if part.needs and not part.trains]
    return parts


def verify_study(
    study: Study, record: Record, found: Comparison, claim: str = "", scores: bool = False
) -> None:
    """Add to ``found`` how a rerun compares: of the whole study, or of what one ``claim`` rests on.

    With ``scores`` nothing is trained: only what follows from recorded predictions is computed.
    """
    stored = record.parts(study.name)
    recorded = record.of(study.name)
    parameters = study.parameters(record)
    parts = study.parts(parameters)
    if WHOLE in stored or not all(part.is_in(stored) for part in parts):
        raise InputError(
            f"The record of {study.name} is incomplete, or was made by another version, whose "
            "fits this one cannot repeat. Verify it at the commit that its manifest names, or "
            f"replace it with 'second-opinion record {study.name}'."
        )

    done = {part.name: record.part(study.name, part.name) for part in parts}
    adrift: set[str] = set()  # the parts whose numbers depend on how this machine rounds
    for part in _chosen(parts, recorded, claim, scores):
        tell(f"{study.name}: {part.name}")
        if adrift & set(part.needs) or (part.trains and _made_elsewhere(stored[part.name])):
            adrift.add(part.name)
        allowed = allowances(recorded.splits) if part.name in adrift else None
        old = done[part.name]
        done[part.name] = part.run(study.name, done)
        compare_part(found, old, done[part.name], allowed)

    old_claims = recorded.claims
    new_claims = study.judged(done, parameters).claims
    if claim:
        old_claims = old_claims[old_claims["id"] == claim]
        new_claims = new_claims[new_claims["id"] == claim]
    _compare_claims(found, old_claims, new_claims, adrift)


def verify_record(
    folder: Path, study: str | None, claim: str, scores: bool, use_cache: bool
) -> Comparison:
    """Check the files in ``folder``, then ``verify_study``: the one named, the claim's, or all."""
    record = load_record(folder)
    names = [study] if study else list(record.runs)
    if study and study not in record.runs:
        raise InputError(f"{folder} has no record of {study}. Run 'second-opinion record {study}'.")
    if claim:
        owners = record.claims[record.claims["study"].isin(names)].set_index("id")["study"]
        if claim not in owners:
            close = difflib.get_close_matches(claim, owners.index, 1)
            hint = f"Did you mean {close[0]!r}?" if close else "Each card on Findings gives its id."
            raise InputError(f"The record has no claim {claim!r}. {hint}")
        names = [owners[claim]]
    found = Comparison([f"{name} does not match the manifest" for name in altered_files(folder)])
    with nullcontext() if use_cache or scores else cache.emptied():
        for name in names:
            verify_study(load_study(name), record, found, claim, scores)
    return found


def _made_elsewhere(entry: dict[str, Any]) -> bool:
    here = machine()
    libraries = {name: version for name, version in here["versions"].items() if name != "python"}
    return entry["cpu"] != here["cpu"] or not libraries.items() <= entry["versions"].items()


def _compare_claims(
    found: Comparison, old: pd.DataFrame, new: pd.DataFrame, adrift: set[str]
) -> None:
    """A claim on results that may drift was compared through them; a changed verdict is noted."""
    drifts = [bool(adrift & set(str(names).split(";"))) for names in old["rests_on"]]
    loose = old.loc[drifts, "id"]
    columns = ["published", "ours", "low", "high", "verdict"]
    found.rows("claim", old[~old["id"].isin(loose)], new[~new["id"].isin(loose)], ["id"], columns)
    both = old[old["id"].isin(loose)].merge(new, on="id", suffixes=("", "_new"))
    for row in both[both["verdict"] != both["verdict_new"]].itertuples():
        found.notes.append(f"claim {row.id}: '{row.verdict}' is '{row.verdict_new}' on this CPU")
