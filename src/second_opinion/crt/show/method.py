"""The method's diagram, its search, and the checks of the chapter's listings."""

import numpy as np
import pandas as pd

from second_opinion.audit.results import Results
from second_opinion.crt.selection import Selection, best_first
from second_opinion.crt.show.words import arrow, box
from second_opinion.report import style
from second_opinion.report.page import Page, shows

TOLERANCE = 1e-5  # the library works in single precision
HEADINGS = {"f_beta": "Fβ", "flagged": "share flagged", "auroc": "AUROC"}


def diagram() -> None:
    """Our counterpart of the paper's Figure 1."""
    figure, axes = style.subplots(figsize=(5.2, 4.9))
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    left, middle, right = 0.17, 0.5, 0.83
    box(axes, left, 0.93, "Codes, drugs,\nlabs and visits", style.BLUE)
    box(axes, middle, 0.93, "Notes and\nreports", style.BLUE)
    box(axes, right, 0.93, "Later LVEFs\nand deaths", style.RED)
    box(axes, left, 0.74, "Structured\nfeatures", style.BLUE)
    box(axes, middle, 0.74, "Bigrams and\nfive findings", style.BLUE)
    box(axes, right, 0.74, "Outcome:\nreduced benefit", style.RED)
    for x in (left, middle, right):
        arrow(axes, (x, 0.93), (x, 0.795))
        arrow(axes, (x, 0.74), (x, 0.605))
    box(axes, middle, 0.57, "One row of features and an outcome for each patient", style.BLACK)
    training, test = 0.3, 0.8
    search = "80% for training. In 3 folds:\nrank bigrams by LMI, scale,\nfit 4 kinds of classifier"
    box(axes, training, 0.38, search, style.GREEN)
    box(axes, test, 0.38, "20% for the test,\nuntouched", style.INDIGO)
    arrow(axes, (training, 0.57), (training, 0.455))
    arrow(axes, (test, 0.57), (test, 0.435))
    box(axes, training, 0.14, "Keep the best Fβ, and\nrefit it on all the 80%", style.GREEN)
    box(axes, test, 0.14, "Flag, then score\nprecision and recall", style.INDIGO)
    arrow(axes, (training, 0.38), (training, 0.195))
    arrow(axes, (test, 0.38), (test, 0.195))
    arrow(axes, (training, 0.14), (0.645, 0.14))
    Page("illustration").figure(
        figure,
        "The method, after the paper's Figure 1. The outcome, at the top right, is known only "
        "after the implant. The test patients are used once, at the end.",
        "Records become features and an outcome. Four fifths of the patients choose and fit a "
        "classifier, which is scored on the other fifth.",
    )


def agreement(listing: pd.Series, library: pd.Series, what: str) -> None:
    """Say whether a listing's values are the library's, matched by their labels."""
    ours, theirs = listing.astype(float).align(library.astype(float))
    same = np.isclose(ours, theirs, rtol=TOLERANCE, atol=TOLERANCE * theirs.abs().max())
    verdict = "agree on all" if same.all() else f"differ on {(~same).sum():,} of"
    Page("illustration").say(f"The listing and the library {verdict} {len(same):,} {what}.")


def phrases(lmi: pd.Series) -> None:
    """The few bigrams with the highest LMI."""
    top = ", ".join(f"“{bigram}”" for bigram in lmi.nlargest(5).index)
    Page("illustration").say(
        f"In the small hospital, the top bigrams for reduced benefit are {top}."
    )


def flags(scores: pd.Series) -> None:
    """What the listing's flags come to."""
    Page("illustration").say(
        f"It flags {scores['tp'] + scores['fp']:.0f} of them, {scores['tp']:.0f} rightly: a "
        f"precision of {scores['precision']:.2f}, and a recall of {scores['recall']:.2f}."
    )


def own_search(chosen: Selection) -> None:
    """A live search's table."""
    Page("illustration").table(
        chosen.table.rename(columns=HEADINGS),
        "A search in the small hospital, best first. Each score is a mean over three folds.",
        digits=2,
    )


@shows
def search(results: Results) -> None:
    """Every setting that the study's search tried."""
    table = best_first(results.table("search")).reset_index(drop=True)
    best = table.iloc[0]
    Page("simulated").table(
        table.rename(columns=HEADINGS),
        f"The search, best first: {style.label(best['model'])} leads, with an Fβ of "
        f"{best['f_beta']:.2f}. Each score is a mean over three folds of the training patients, "
        "flagged at a risk of 0.5.",
        digits=2,
    )
