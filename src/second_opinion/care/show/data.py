"""One client's incidents, and what the filters remove."""

import pandas as pd

from second_opinion.audit.papers import published
from second_opinion.audit.results import Results
from second_opinion.care.checks.claims import paper_lengths
from second_opinion.care.data.simulator import example_client
from second_opinion.care.show.names import KINDS, short
from second_opinion.report import style
from second_opinion.report.page import Page, shows


def timeline(gap_days: float) -> None:
    """One simulated client's incidents by day, with a band for each episode."""
    incidents = example_client(gap_days).reset_index(drop=True)
    days = (incidents["time"] - incidents["time"].min()) / pd.Timedelta(days=1)
    figure, axes = style.subplots(figsize=(6.4, 3.4))
    for episode, group in days.groupby(incidents["episode"]):
        is_last = episode == incidents["episode"].max()
        colour, ending = (style.GREY, "incomplete") if is_last else (style.BLUE, "Tau")
        axes.axvspan(group.min() - 0.6, group.max() + 0.6, color=colour, alpha=0.15, lw=0)
        axes.plot(group, group.index, "o-", color=colour)
        end = group.max(), group.index.max()
        axes.annotate(ending, end, (10, -3), textcoords="offset points")
    measures = incidents["measure"].replace("", "(missing)").map(short)
    axes.set_yticks(incidents.index, incidents["aggression"].map(KINDS) + ": " + measures)
    axes.set(xlabel="Days", xlim=(-2, 1.35 * days.max() + 2), ylim=(len(days) - 0.4, -0.6))
    axes.grid(visible=False, axis="x")
    Page("simulated").figure(
        figure,
        "One invented client's last incidents, from top to bottom, each with its kind of "
        f"aggression and its measure. Each band is an episode, and ends after over {gap_days:g} "
        "calm days. The log stops before the last one is known to have ended.",
        "Incidents as dots along a time axis, grouped into shaded episodes that end in Tau.",
    )


def paper_flow() -> None:
    """The paper's own counts after each filter, and what they imply."""
    page = Page("published")
    counts = published("care_flow")[["step", "incidents", "episodes"]]
    page.table(
        counts.astype({"episodes": "Int64"}),
        "What each filter left of the paper's log. The last applies only to its analysis of long "
        "episodes.",
    )
    lengths = paper_lengths()
    page.say(
        f"By these counts, episodes dropped for a missing measure average {lengths['dropped']:.1f} "
        f"incidents, and those kept {lengths['kept']:.1f}. A long episode has more chances to miss "
        "a measure, so this filter tends to make every policy look better than it is."
    )


@shows
def flow(results: Results) -> None:
    """The same counts for the study's simulated log."""
    text = "What each filter removes from our simulated log:"
    Page("simulated").download(results.table("flow"), "simulated-flow", text)
