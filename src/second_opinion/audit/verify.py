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
from second_opinion.audit.results import KEYS, PART, Results, matching
from second_opinion.audit.study import Part, Study, load_study, run_parts
from second_opinion.errors import InputError
from second_opinion.runtime import cache, datasets

ROUNDING = 1e-6
#: The chance that a number moves beyond its allowance when only the seeds have changed.
FALSE_ALARM = 1e-4
ESTIMATES = ["estimate", "low", "high"]
VERDICT = ["published", "ours", "low", "high", "verdict"]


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
                f" {self.within_spread:,} more lie within the recorded spread, and"
                f" {self.unchecked:,} have no recorded spread to be judged by."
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
        """Compare rows that share ``keys``. In ``old``, ``allowed_x`` is the allowance of ``x``."""
        both = old.merge(new, on=keys, how="outer", suffixes=("", "_new"), indicator="side")
        for row in both.to_dict("records"):
            where = " ".join([name, *(str(row[key]) for key in keys)])
            if row["side"] != "both":
                side = "record" if row["side"] == "left_only" else "rerun"
                self.differences.append(f"{where}: only in the {side}")
                continue
            for column in columns:
                allowed = row.get(f"allowed_{column}", 0)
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


def _allowance(variance: pd.Series, freedom: pd.Series, fits: pd.Series | int) -> pd.Series:
    """Two independent means of n fits differ with variance 2 s² / n."""
    return stats.t.isf(FALSE_ALARM / 2, freedom) * np.sqrt(2 * variance / fits)


def allowances(recorded: Results) -> pd.Series:
    """How far other seeds could move each result, indexed by ``KEYS``; NaN if nothing tells.

    The variance over seeds is pooled over a metric's models and splits. A model that varies more
    keeps its own, which with one seed on each split is at most its variance over the splits.
    A single fit has no spread. It gets the widest that its metric shows on any task, or the width
    of its own interval if that is more.
    """
    fits = recorded.splits.dropna(subset="estimate")
    within = fits["estimate"] - fits.groupby([*KEYS, "split"])["estimate"].transform("mean")
    own = (
        fits.assign(squares=within**2)
        .groupby(KEYS)
        .agg(
            n=("estimate", "size"),
            splits=("split", "nunique"),
            overall=("estimate", "var"),
            squares=("squares", "sum"),
        )
    )
    own["freedom"] = own["n"] - own["splits"]
    variance = (own["squares"] / own["freedom"]).where(own["freedom"] > 0, own["overall"])
    pooled = own.groupby(["cohort", "task", "metric"])[["squares", "freedom"]].transform("sum")
    pooled_variance = pooled["squares"] / pooled["freedom"]
    freedom = pooled["freedom"].where(pooled["freedom"] > 0, own["n"] - 1)
    of_means = _allowance(np.fmax(pooled_variance, variance), freedom, own["n"])

    results = recorded.results.set_index(KEYS)
    widest = _allowance(pooled_variance, freedom, 1).groupby("metric").max()
    metric = results.index.to_frame()["metric"]
    # A metric of a part of the test set, "auroc/hospital a", can borrow from the whole's.
    borrowed = metric.map(widest).fillna(metric.str.partition("/")[0].map(widest))
    width = results["high"] - results["low"]
    of_single_fits = np.fmax(borrowed, width.where(width > 0))
    return of_means.reindex(results.index).fillna(of_single_fits)


def compare_exactly(found: Comparison, old: Results, new: Results) -> None:
    """Hold all of a part to equality: its results, fits, tables and predictions."""
    found.rows("results", old.results, new.results, KEYS, [*ESTIMATES, "n", "events"])
    found.rows("splits", old.splits, new.splits, [*KEYS, "split", "seed"], ["estimate"])
    none = pd.DataFrame()
    for name in sorted(old.tables.keys() | new.tables.keys()):
        found.table(name, old.tables.get(name, none), new.tables.get(name, none))
    for name, table in old.predictions.items():
        keys = ["model", "split", "seed", "stay_id"]
        both = table.merge(new.predictions[name], on=keys, how="outer")
        if np.allclose(both["risk_x"], both["risk_y"], rtol=0, atol=ROUNDING):
            found.equal += len(both)
        else:
            found.differences.append(f"predictions {name} {both['model'].iloc[0]}: they differ")


def compare_loosely(found: Comparison, old: Results, new: Results, allowed: pd.Series) -> None:
    """Hold a part's results within their ``allowances``, and its counts to equality."""
    results = old.results.join(allowed.rename("allowed_estimate"), on=KEYS)
    # An interval is as wide as its seeds are spread, so its ends can move further than its middle.
    ends = results["allowed_estimate"] + results["high"] - results["low"]
    results = results.assign(allowed_low=ends, allowed_high=ends)
    found.rows("results", results, new.results, KEYS, [*ESTIMATES, "n", "events"])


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
    ours = {"study": study.name}
    claims = matching(record.claims, ours)
    recorded = Results(matching(record.results, ours), matching(record.splits, ours), claims=claims)
    parameters = study.parameters(record)
    parts = study.parts(parameters)
    if WHOLE in stored or not all(part.is_in(stored) for part in parts):
        raise InputError(
            f"The record of {study.name} is incomplete, or was made by another version, whose "
            "fits this one cannot repeat. Verify it at the commit that its manifest names, or "
            f"replace it with 'second-opinion record {study.name}'."
        )
    chosen = _chosen(parts, recorded, claim, scores)
    for name in {name for part in chosen for name in part.data}:
        datasets.locate(name)

    kept = {part.name: record.part(study.name, part.name) for part in parts}
    done = dict(kept)
    adrift: set[str] = set()  # the parts whose numbers depend on how this machine rounds
    allowed = allowances(recorded)
    for part, _ in run_parts(study.name, chosen, done):
        if adrift & set(part.needs) or (part.trains and _made_elsewhere(stored[part.name])):
            adrift.add(part.name)
            compare_loosely(found, kept[part.name], done[part.name], allowed)
        else:
            compare_exactly(found, kept[part.name], done[part.name])

    def asked(claims: pd.DataFrame) -> pd.DataFrame:
        return claims[claims["id"] == claim] if claim else claims

    # On any CPU, each verdict must follow from the recorded numbers that the rerun agreed with.
    firm = done | {name: kept[name] for name in adrift}
    verdicts = asked(study.judged(firm, parameters).claims)
    found.rows("claim", asked(recorded.claims), verdicts, ["id"], VERDICT)
    if adrift:
        _note_changes(found, verdicts, asked(study.judged(done, parameters).claims))
    if claim:
        found.notes.append(_restated(recorded.claim(claim), chosen))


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
            try:
                verify_study(load_study(name), record, found, claim, scores)
            except (KeyError, ValueError) as error:
                if not found.differences:
                    raise
                # Later parts read the record too, so a damaged one can stop them.
                found.notes.append(f"{name}: after these differences, the check stopped: {error}")
    return found


def _made_elsewhere(entry: dict[str, Any]) -> bool:
    here = machine()
    libraries = {name: version for name, version in here["versions"].items() if name != "python"}
    return entry["cpu"] != here["cpu"] or not libraries.items() <= entry["versions"].items()


def _note_changes(found: Comparison, old: pd.DataFrame, new: pd.DataFrame) -> None:
    """A verdict near its threshold can change though its numbers agree. That is no failure."""
    both = old.merge(new, on="id", suffixes=("", "_new"))
    for row in both[both["verdict"] != both["verdict_new"]].itertuples():
        found.notes.append(f"claim {row.id}: '{row.verdict}' is '{row.verdict_new}' on this CPU")


def _restated(claim: pd.Series, chosen: list[Part]) -> str:
    """A claim as recorded, and which of the parts that it rests on were computed again."""
    number = "" if pd.isna(claim["ours"]) else f", at {claim['ours']:.4g}"
    if pd.notna(claim["low"]):
        number += f" ({claim['low']:.4g} to {claim['high']:.4g})"
    lines = [f"{claim['id']}: {claim['claim']}", f"Recorded as: {claim['verdict']}{number}."]
    if pd.notna(claim["measured"]):
        lines.append(f"Measured: {claim['measured']}")
    if pd.notna(claim["rests_on"]):
        total = len(claim["rests_on"].split(";"))
        lines.append(f"Computed again: {len(chosen)} of the {total} parts that it rests on.")
        if len(chosen) < total:
            lines.append("What training gave is taken as recorded. Leave out --scores to refit.")
    return "\n".join(lines)
