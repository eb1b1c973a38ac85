"""The claims that need no rerun: the paper's text, checked against its own Tables 1 to 3."""

from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.audit.claims import Rule, above, within
from second_opinion.audit.papers import published
from second_opinion.icu.models import BASELINES

#: The task and metric of each gain that the Results state as a whole percentage.
GAINS = {
    "gain-auprc": ("mortality", "auprc"),
    "gain-decompensation": ("decompensation", "auprc"),
    "gain-decompensation-min-re-p": ("decompensation", "min_re_p"),
    "gain-length-of-stay": ("length_of_stay", "kappa"),
    "gain-phenotyping": ("phenotyping", "macro_auroc"),
}
NARROWER = Rule(
    "Holds if under 0.9. Otherwise inconclusive: a useful policy can be uniform on average.",
    lambda published, ours, low, high: (ours < 0.9, False),
)


def merits() -> pd.DataFrame:
    """Tables 1 and 2 with a column for each model, signed so that higher is better.

    A calibration slope becomes ``line_error``, its distance from 1.
    """
    rows = published("icu_results").query("metric != 'line_intercept'")
    rows = rows.replace({"metric": {"line_slope": "line_error"}})
    rows.loc[rows.metric == "line_error", "estimate"] = (rows.estimate - 1).abs()
    rows.loc[rows.metric.isin(["mse", "mape", "line_error"]), "estimate"] *= -1
    return rows.pivot(index=["task", "metric"], columns="model", values="estimate")


def published_lead(task: str, metric: str, rivals: Sequence[str]) -> float:
    """Dr. Agent's printed lead over the best of ``rivals``; NaN on a task that the paper lacks."""
    table = merits()
    leads = table["dr-agent"] - table[list(rivals)].max(axis=1)
    return float(leads.get((task, metric), nan))


def _gaps_allowed() -> dict[str, Any]:
    """The least and greatest lead in mortality AUPRC that two printed intervals leave room for."""
    cells = published("icu_results").query("task == 'mortality' and metric == 'auprc'")
    cells = cells.set_index("model")
    best = cells.estimate[list(BASELINES)].idxmax()
    return {
        "rival": best,
        "ours": cells.estimate["dr-agent"] - cells.estimate[best],
        "low": cells.low["dr-agent"] - cells.high[best],
        "high": cells.high["dr-agent"] - cells.low[best],
    }


def arithmetic() -> dict[str, dict[str, Any]]:
    """By the name of each claim: its ``rule``, and the numbers that the tables give."""
    table_1 = merits().drop("line_error", level="metric")
    table_2 = merits().xs("line_error", level="metric")
    baselines = table_1[list(BASELINES)]
    wins = (table_1.idxmax(axis=1) == "dr-agent").sum()
    runners_up = baselines.idxmax(axis=1).isin(["dipole", "sand"]).sum()
    nearest = (table_2.idxmax(axis=1) == "dr-agent").sum()
    fair_die = np.arange(1, 11).std()
    found = {
        "all-metrics": {"rule": within(0), "ours": wins},
        "best-baselines": {"rule": above(len(table_1) / 2), "ours": runners_up},
        "nearest-slope": {"rule": within(0), "ours": nearest},
        "intervals-apart": {"rule": above(0), **_gaps_allowed()},
        "table-3": {"rule": NARROWER, "ours": published("icu_skips").sd.min() / fair_die},
    }
    gains = 100 * (table_1["dr-agent"] / baselines.max(axis=1) - 1)
    best = baselines.idxmax(axis=1)
    for name, cell in GAINS.items():
        found[name] = {"rule": within(0.5), "ours": gains[cell], "rival": best[cell]}
    return found
