"""From a hospital's tables to a cohort and its features."""

from collections.abc import Sequence
from textwrap import fill

import pandas as pd

from second_opinion.audit.results import Results
from second_opinion.crt.checks.arithmetic import paper_figures
from second_opinion.crt.cohort import BASELINE_DAYS, FOLLOW_UP_MONTHS, Cohort, chosen_lvefs
from second_opinion.crt.data.findings import Finding
from second_opinion.crt.data.records import Records
from second_opinion.crt.show.words import FINDINGS, arrow, box
from second_opinion.report import style
from second_opinion.report.page import Page, shows

DAYS_IN_A_MONTH = 30.44


def findings(passage: str, found: Sequence[Finding]) -> None:
    """What the rules read from a passage."""
    rows = [
        (passage[one.start : one.end], FINDINGS[one.concept], one.value, one.historical)
        for one in found
    ]
    Page("illustration").table(
        pd.DataFrame(rows, columns=["words", "finding", "value", "earlier result"]),
        "What the rules read from that invented passage: LVEF in percent, and QRS in milliseconds. "
        "A range is read as its midpoint.",
        digits=1,
    )


def timeline(records: Records, cohort: Cohort) -> None:
    """The notes and LVEFs of the survivor who has the most LVEFs, against the two windows."""
    lvefs = records.tables["findings"].query("concept == 'lvef'")
    survivors = cohort.patients.index[~cohort.patients["died"]]
    patient = lvefs.loc[lvefs["patient_id"].isin(survivors), "patient_id"].mode()[0]

    def months(rows: pd.DataFrame) -> pd.Series:
        dates = rows.loc[rows["patient_id"] == patient, "date"]
        return (dates - cohort.patients["implant"][patient]).dt.days / DAYS_IN_A_MONTH

    values = lvefs.loc[lvefs["patient_id"] == patient, "value"]
    notes = months(records.tables["notes"])
    first, _, last = FOLLOW_UP_MONTHS
    figure, axes = style.subplots(figsize=(6, 3))
    earliest = -BASELINE_DAYS / DAYS_IN_A_MONTH
    axes.axvspan(earliest, 0, color=style.SKY, alpha=0.4, lw=0, label="Baseline window")
    axes.axvspan(first, last, color=style.ORANGE, alpha=0.25, lw=0, label="Follow-up window")
    axes.axvline(0, color=style.BLACK, lw=1)
    axes.plot(months(lvefs), values, "o", color=style.BLUE, label="LVEF in a report")
    chosen = chosen_lvefs(records)
    used = chosen.loc[chosen["patient_id"] == patient, "value"]
    axes.plot(months(chosen), used, "o", ms=12, mfc="none", color=style.BLACK)
    axes.plot(notes, [3] * len(notes), "|", color=style.GREY, ms=11, mew=1.5, label="Any note")
    axes.set(xlabel="Months from the implant", ylabel="LVEF (%)", ylim=(0, values.max() + 8))
    figure.legend(loc="outside upper center", ncols=4, columnspacing=1)
    Page("illustration").figure(
        figure,
        "One simulated patient, with the baseline and the follow-up ringed. Only what lies left of "
        "the implant, the black line, may be used to predict.",
        "A timeline of one patient's notes and LVEF values, with the two windows shaded.",
    )


@shows
def flow(results: Results) -> None:
    """From all recipients, through the three exclusions, to the three outcomes."""
    exclusions = results.table("flow").tail(3)
    counts = results.select(model="cohort").set_index("metric")["estimate"]
    figure, axes = style.subplots(figsize=(5.2, 4.4))
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    left = 0.19
    box(axes, left, 0.95, f"{counts['eligible']:,.0f} CRT recipients", style.BLACK)
    for y, step in zip((0.81, 0.665, 0.52), exclusions.to_dict("records"), strict=True):
        arrow(axes, (left, y), (0.3, y))
        reason = fill(f"{step['removed']:,} excluded. {step['step']}", 42)
        box(axes, 0.32, y, reason, style.GREY, "left")
    arrow(axes, (left, 0.95), (left, 0.41))
    box(axes, left, 0.37, f"{counts['included']:,.0f} included", style.BLACK)
    benefited = counts["included"] - counts["reduced_benefit"]
    outcomes = [
        (left, f"{benefited:,.0f} benefited:\nLVEF held or rose", style.BLUE),
        (0.53, f"{counts['lvef_fell']:,.0f} had a\nfall in LVEF", style.RED),
        (0.83, f"{counts['died']:,.0f} died within\n18 months", style.RED),
    ]
    axes.plot([left, left, 0.83], [0.37, 0.25, 0.25], color=style.GREY, lw=1, zorder=0)
    for x, text, colour in outcomes:
        arrow(axes, (x, 0.25), (x, 0.14))
        box(axes, x, 0.075, text, colour)

    page = Page("simulated")
    page.figure(
        figure,
        "Who was included. The paper went from {eligible:,.0f} to {included:.0f}, of whom "
        "{lvef_fell:.0f} had a fall in LVEF and {died:.0f} died.".format(**paper_figures()),
        "A flow diagram from all recipients, through three exclusions, to three outcomes.",
    )
    page.say(
        "The simulator knows the truth, so it can check our reading of its tables: "
        f"{counts['agreement_with_truth']:.1%} of the patients get the right implant day, LVEFs "
        "and outcome."
    )
    page.download(results.table("steps"), "flow", "Every step that dropped or changed a row:")


@shows
def features(results: Results) -> None:
    """How many features each group has."""
    table = results.table("features")
    groups = ", ".join(f"{count} for {group}" for group, count in table.to_numpy())
    Page("simulated").say(
        f"In the full hospital, the model gets {table['features'].sum():,} features: {groups}."
    )
