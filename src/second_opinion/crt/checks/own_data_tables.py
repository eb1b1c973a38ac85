"""The report's tables, each of which passes the gate here.

A table that shows a share lets through only its counts. The report works out shares and their
intervals from the rounded counts, so no digit of theirs can give an exact count back.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.audit.claims import standing
from second_opinion.audit.disclosure import SMALLEST, Gate
from second_opinion.crt.checks import controls, describe
from second_opinion.crt.checks.claims import AUROC_MARGIN
from second_opinion.crt.cohort import FILTERS, Cohort
from second_opinion.crt.data.formats import REQUIRED, TABLES
from second_opinion.crt.data.records import Records
from second_opinion.evaluation.calibration import calibration_curve
from second_opinion.evaluation.resampling import differences, intervals

CHOSEN = "chosen model"  # the winner of each search
SECOND = "second "  # begins the name of each table about the cohort of ``validate_on``
CELLS = ["tp", "fp", "fn", "tn"]
OUTCOMES = ["events", "others"]  # the patients with reduced benefit, and the rest
PATIENTS_PER_BIN = 200
OPTIONAL = [name for name in TABLES if name not in REQUIRED]
TRAIT_CELLS = ["events_with", "events_without", "others_with", "others_without"]


def release_settings(gate: Gate, settings: Mapping[str, Any], patients: int) -> None:
    """``settings``: how the analysis was run."""
    row = pd.DataFrame([{**settings, "patients": patients}])
    gate.release("settings", row, "patients", settings=list(settings))


def release_cohort(
    gate: Gate, cohort: Cohort, past: Records, end_given: bool, prefix: str = ""
) -> None:
    """``cohort``, one row of sizes and facts; its ``exclusions``; and the ``assumptions``."""
    counts = cohort.counts
    row = {
        "patients": counts["included"],
        "events": counts["reduced_benefit"],
        "others": counts["included"] - counts["reduced_benefit"],
        "died": counts["died"],
        "lvef_fell": counts["lvef_fell"],
        "end_given": end_given,
        "reviewed": past.corrections is not None,
        "absent": ", ".join(name for name in OPTIONAL if past.tables[name].empty),
    }
    gate.release(prefix + "cohort", pd.DataFrame([row]), OUTCOMES)
    gate.release_flow(prefix + "exclusions", cohort.flow)
    steps = past.flow[~past.flow["step"].isin([*FILTERS, "Patient is excluded"])]
    effect = np.select([steps["removed"] > 0, steps["changed"] > 0], ["dropped", "changed"], "read")
    gate.release_flow(prefix + "assumptions", steps.assign(effect=effect))


def release_traits(gate: Gate, traits: pd.DataFrame, y: np.ndarray) -> None:
    """The paper's Table 2, as counts in ``traits`` and as means in ``measurements``.

    A trait that is too rare, or too common, to split by outcome goes whole into ``totals``.
    """
    exact = describe.table_2(traits, y)
    counts, totals, means = [], [], []
    for place, (name, values) in enumerate(traits.items()):
        events = values[y == 1].dropna()
        others = values[y == 0].dropna()
        row = {"place": place, "row": name}
        p = {"p": _p_band(exact["p"][name])}
        sizes = [(group == value).sum() for group in (events, others) for value in (1, 0)]
        if not values.dropna().isin([0, 1]).all():
            known = {"events": len(events), "others": len(others)}
            means.append(row | known | dict(exact.loc[name]) | p)
        elif min(sizes) >= SMALLEST:
            counts.append(row | dict(zip(TRAIT_CELLS, sizes, strict=True)) | p)
        else:
            totals.append(row | {"having": (values == 1).sum(), "lacking": (values == 0).sum()})
    for table, rows, people in (
        ("traits", counts, TRAIT_CELLS),
        ("totals", totals, ["having", "lacking"]),
        ("measurements", means, OUTCOMES),
    ):
        if rows:
            gate.release(table, pd.DataFrame(rows), people, digits=1, settings=["place"])


def _p_band(p: float) -> str:
    """A p-value's band. Its digits would give back the counts that it was made from."""
    for limit in (0.001, 0.01, 0.05):
        if p < limit:
            return f"<{limit}"
    return ">0.05"


def release_scores(
    gate: Gate, y: np.ndarray, risks: pd.DataFrame, rival: str, prefix: str = ""
) -> None:
    """``auroc``, ``leads``, ``flags``, ``calibration`` and ``bins``, from held-out ``risks``."""
    sizes = {"events": int(y.sum()), "others": int((1 - y).sum())}
    aurocs = controls.auroc_draws(y, risks)
    gate.release(prefix + "auroc", intervals(aurocs).reset_index().assign(**sizes), OUTCOMES)
    leads = differences(aurocs, rival).reset_index()
    # Rounding must not move an interval's end across 0, so it is judged first.
    bounds = leads[["low", "high"]].itertuples(index=False)
    leads["standing"] = [standing(low, high, AUROC_MARGIN) for low, high in bounds]
    gate.release(prefix + "leads", leads.assign(**sizes), OUTCOMES)

    flags = [_flags(y, risks[model]).assign(model=model) for model in (CHOSEN, rival)]
    gate.release(prefix + "flags", pd.concat(flags), CELLS)
    calibration = controls.calibration_scores(y, risks[CHOSEN]).reset_index()
    gate.release(prefix + "calibration", calibration.assign(**sizes), OUTCOMES)
    gate.release(prefix + "bins", _bins(y, controls.once_each(risks[CHOSEN])), OUTCOMES)


def _flags(y: np.ndarray, risks: pd.Series) -> pd.DataFrame:
    """For each rule, how many patients are flagged rightly and wrongly, and how many are not."""
    splits = controls.split_scores(y, controls.first_seed(risks))
    return splits.groupby("rule", sort=False)[CELLS].sum().reset_index()


def _bins(y: np.ndarray, risk: np.ndarray) -> pd.DataFrame:
    """Equal bins of risk: as many as will hold enough patients of each outcome, or else one."""
    most = int(np.clip(round(len(y) / PATIENTS_PER_BIN), 3, 10))
    for n_bins in range(most, 0, -1):
        bins = calibration_curve(y, risk, n_bins=n_bins)
        bins["others"] = bins["n"] - bins["events"]
        if bins[OUTCOMES].min(axis=None) >= SMALLEST:
            break
    return bins[["predicted", *OUTCOMES]]


def release_groups(gate: Gate, labels: pd.DataFrame, y: np.ndarray, risks: pd.Series) -> None:
    """``groups``: the outcomes, mean risk and AUROC of each label in each column of ``labels``."""
    risks = controls.first_seed(risks)
    patient = risks.index.get_level_values("patient")
    rows = []
    for trait, column in labels.fillna("not recorded").items():
        for label in sorted(column.unique()):
            member = (column == label).to_numpy()
            events = int(y[member].sum())
            others = int(member.sum()) - events
            row = {"trait": trait, "group": label, "events": events, "others": others}
            if min(events, others) >= SMALLEST:
                own = risks[member[patient]]
                row |= {"predicted": own.mean(), **_auroc(y, own)}
            rows.append(row)
    gate.release("groups", pd.DataFrame(rows), OUTCOMES)


def _auroc(y: np.ndarray, risks: pd.Series) -> dict[str, float]:
    """The mean AUROC, with its interval, over the splits that hold both outcomes."""
    outcome = pd.Series(y[risks.index.get_level_values("patient")], risks.index)
    has_both = outcome.groupby("split").transform("nunique") == 2
    if not has_both.any():
        return dict.fromkeys(["estimate", "low", "high"], np.nan)
    return dict(intervals(controls.auroc_draws(y, risks[has_both].to_frame())).iloc[0])
