"""Paired differences: Dr. Agent's lead over its rivals, and over changed copies of itself."""

from collections.abc import Sequence

import pandas as pd
import seaborn
from matplotlib.figure import Figure

from second_opinion.audit.results import Results, matching
from second_opinion.icu.checks.claims import FEWEST_SEEDS, MARGIN, seeds_behind
from second_opinion.icu.labels import RULES
from second_opinion.icu.models import UNTUNED, VARIANTS
from second_opinion.icu.show.names import Shown, every_task, find, name, value, wide
from second_opinion.report import style
from second_opinion.report.figures import draw_intervals
from second_opinion.report.markup import listed
from second_opinion.report.page import shows

SHUFFLED = "dr-agent/shuffled-labels"
#: These variants are shown elsewhere, or would be off the scale.
APART = (UNTUNED, SHUFFLED, "dr-agent/all-epochs")


def _label(model: str) -> str:
    """A model's name, or for a variant of Dr. Agent only what was changed."""
    return style.label(model).removeprefix("Dr. Agent, ")


def _where_intervals_lie(leads: pd.DataFrame) -> str:
    """Which of one metric's intervals are clear of 0, as a sentence."""
    names = leads.model.map(_label).map("“{}”".format)
    sides = {"above": names[leads.low > 0], "below": names[leads.high < 0]}
    clauses = [
        f"wholly {side} 0 against {listed(list(rivals))}"
        for side, rivals in sides.items()
        if len(rivals)
    ]
    metric = name(leads.metric.iloc[0])
    if not clauses:
        return f"No interval of the {metric} is clear of 0."
    return f"The interval of the {metric} lies {', and '.join(clauses)}."


def _forest(shown: Shown, models: Sequence[str], metrics: Sequence[str]) -> Figure:
    """A panel of leads for each metric, with a tick for each fit."""
    first = shown.rows(models, metric=metrics[0])
    order = list(first.model)
    size = (6.4, 1.0 + 0.3 * len(order))
    figure, grid = style.subplots(1, len(metrics), size, sharey=True, squeeze=False)
    for axes, metric in zip(grid.flat, metrics, strict=True):
        keys = {"cohort": shown.cohort, "task": shown.task, "model": order, "metric": metric}
        fits = matching(shown.results.splits, keys)
        below = [order.index(model) + 0.3 for model in fits.model]
        seaborn.scatterplot(x=list(fits.estimate), y=below, marker="|", color=style.GREY, ax=axes)
        rows = shown.rows(order, metric=metric)
        labels = list(map(_label, rows.model))
        draw_intervals(axes, rows.assign(label=labels), f"Dr. Agent's {name(metric)}", 0)
        if metric == "auprc_lead":
            axes.axvspan(-MARGIN, MARGIN, color=style.GREY, alpha=0.15, lw=0)
        axes.locator_params(axis="x", nbins=4)
    return figure


def _show(shown: Shown, models: Sequence[str], caption: str, file: str) -> None:
    metrics = [f"{shown.headline}_lead"]
    if RULES[shown.task].kind == "binary":
        metrics.append("auroc_lead")
    shown.page.figure(
        _forest(shown, models, metrics),
        f"{shown.title}: {caption}",
        alt="Paired differences with 95% intervals, one row for each model.",
    )
    leads = shown.rows(models, metric=metrics[0])
    where = _where_intervals_lie(leads)
    shown.page.download(wide(shown.rows(models), metrics), file, f"{where} The numbers:")


@shows
def leads(results: Results, task: str) -> None:
    """Dr. Agent's lead over each other model of the comparison."""
    shown = find(results, task)
    caption = f"the lead over each model, from {shown.size}."
    rows = shown.rows(shown.models, metric=f"{shown.headline}_lead")
    if any(seeds_behind(results, row) < FEWEST_SEEDS for _, row in rows.iterrows()):
        caption += f" Rivals have fewer than {FEWEST_SEEDS} seeds here, so none gets a verdict."
    _show(shown, shown.models, caption, f"leads-{task}")


@shows
def variants(results: Results, task: str) -> None:
    """The whole model's lead over each ablation and control."""
    shown = find(results, task)
    models = [model for model in VARIANTS if model not in APART]
    tested = shown.rows(models, metric=f"{shown.headline}_lead").n
    sizes = " to ".join(f"{n:,.0f}" for n in sorted({tested.min(), tested.max()}))
    caption = (
        f"the lead over each variant, from {sizes} test samples. A part that matters puts its row "
        "to the right of 0."
    )
    _show(shown, models, caption, f"variants-{task}")
    shuffled = results.select(cohort=shown.cohort, task=shown.task, model=SHUFFLED, metric="auroc")
    for _, row in shuffled.iterrows():
        shown.page.say(
            "As a check on our code, we also trained Dr. Agent on shuffled labels. Its AUROC is "
            f"then {value(row)}. A coin gets 0.5, and a good score would mean that the test "
            "outcomes had leaked into training."
        )


@shows
def interval_widths(results: Results) -> None:
    """One fit's interval when hours are resampled, and when patients are."""
    rows = []
    for shown in every_task(results):
        if RULES[shown.task].hourly:
            metric = "auroc" if RULES[shown.task].kind == "binary" else "kappa"
            row = {"task": f"{name(shown.task)}: {name(metric)}"}
            row["resampling hours"] = value(shown.row("dr-agent", f"{metric}/by row"))
            row["resampling patients"] = value(shown.row("dr-agent", f"{metric}/by patient"))
            rows.append(row)
    page = find(results, "sepsis").page
    page.table(pd.DataFrame(rows), "One fit of Dr. Agent, with both kinds of 95% interval.")
