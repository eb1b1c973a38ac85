"""One page on a user's own predictions, set against the record."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from second_opinion import report
from second_opinion.icu.checks.outside import Audit

TITLE = "Your mortality predictions for PhysioNet 2012"
MEASURES = {
    "auroc": ("AUROC", "1"),
    "average_precision": ("Average precision", "1"),
    "auprc": ("AUPRC, by trapezoids", "1"),
    "min_re_p": ("min(Re, P+)", "1"),
    "calibration_slope": ("Calibration slope", "1"),
    "calibration_intercept": ("Calibration in the large", "0"),
    "brier": ("Brier score", "0"),
}
DRAWN = {"auroc": "Your lead in AUROC", "average_precision": "Your lead in average precision"}


def _text(row: pd.Series) -> str:
    return report.interval(row["estimate"], row["low"], row["high"])


def _leads(leads: pd.DataFrame) -> Figure:
    models = leads["model"].nunique()
    figure, panels = report.style.subplots(1, 2, (7.4, 0.9 + 0.2 * models), sharey=True)
    for axes, (metric, label) in zip(panels, DRAWN.items(), strict=True):
        report.figures.draw_intervals(axes, leads[leads["metric"] == metric], label, 0)
    return figure


def write_audit(audit: Audit, folder: Path) -> None:
    """Write the page as ``folder/html/index.html``."""
    scores = audit.scores.set_index("metric")
    # Dr. Agent's variants are controls, not rivals, so they are in the download alone.
    rivals = audit.leads[~audit.leads["model"].str.startswith("dr-agent/")]
    auroc = rivals[rivals["metric"] == "auroc"]
    ahead = (auroc["low"] > 0).sum()
    behind = (auroc["high"] < 0).sum()
    page = report.Page("real")
    with report.document.writing(folder, TITLE):
        page.say(
            f"Of {len(auroc)} recorded models, yours is clearly ahead of {ahead}, and clearly "
            f"behind {behind}. This rests on "
            f"{scores['n'].iloc[0]:,} test stays, with {scores['events'].iloc[0]:,.0f} deaths.",
            lead=f"Your AUROC is {_text(scores.loc['auroc'])}.",
        )
        page.figure(
            _leads(rivals),
            "Paired differences with 95% intervals. Right of 0 favours your predictions.",
            alt="Two panels of intervals, with a row for each recorded model.",
        )
        table = [(name, _text(scores.loc[m]), ideal) for m, (name, ideal) in MEASURES.items()]
        page.table(
            pd.DataFrame(table, columns=["measure", "yours", "ideal"]),
            "Your scores: means over the splits, with 95% intervals over patients.",
        )
        figure = report.figures.calibration({"Your predictions": audit.curve})
        figure.set_size_inches(2.8, 2.8)
        page.figure(
            figure,
            "Your risks in ten groups, over all splits. A calibrated model follows the diagonal.",
            alt="The observed share of deaths against the predicted risk.",
        )
        columns = ["model", "splits", "metric", "estimate", "low", "high"]
        page.download(audit.leads[columns], "leads", "Every lead, with Dr. Agent's variants:")
        page.say(
            "The intervals cover the recorded models' training seeds, but not yours. Nothing here "
            "can tell whether a test stay helped to choose your model."
        )
