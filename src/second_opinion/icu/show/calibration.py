"""The paper's Figures 2 and 3 and its Table 2, rerun: whether the stated risks are right."""

from second_opinion.audit.results import Results
from second_opinion.icu.show.names import find, wide
from second_opinion.icu.show.scores import beside_the_paper
from second_opinion.report import figures
from second_opinion.report.page import shows

LINE = ["line_slope", "line_intercept"]
LOGISTIC = ["calibration_slope", "calibration_intercept"]


@shows
def calibration_curves(results: Results, task: str) -> None:
    """A panel for each model, of what happened against what it predicted."""
    shown = find(results, task)
    curves = {model: shown.table("calibration", model=model) for model in shown.models}
    shown.page.figure(
        figures.calibration(curves),
        f"{shown.title}: {shown.size} in ten groups by risk, from each model's first seed. A "
        "calibrated model follows the diagonal; a point below it is a risk that was too high.",
        alt="A panel for each model, of observed share against predicted risk.",
    )


@shows
def calibration_table(results: Results, task: str) -> None:
    """Both kinds of slope for one task; every task's calibration as a download."""
    shown = find(results, task)
    table = wide(shown.rows(shown.models), ["line_slope", *LOGISTIC])
    caption = f"{shown.title}: calibration, with 95% intervals from {shown.size}."
    beside_the_paper(shown, table, caption, "line_slope", 2)
    every = results.select(model=shown.models, metric=[*LINE, *LOGISTIC, "brier"])
    columns = ["cohort", "task", "model", "metric", "estimate", "low", "high"]
    shown.page.download(
        every[columns], "calibration", "Every task, with intercepts and Brier scores:"
    )
