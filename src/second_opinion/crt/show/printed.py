"""The paper's printed figures, checked against each other."""

import pandas as pd

from second_opinion.crt.checks.arithmetic import (
    f_beta_of_few,
    lvef_readings,
    paper_figures,
    prevalence,
)
from second_opinion.crt.checks.claims import ROUNDING
from second_opinion.crt.show.words import intervals
from second_opinion.report.markup import p_value
from second_opinion.report.page import Page


def printed_table_2(table: pd.DataFrame) -> None:
    """The result of ``recomputed_table_2``, and the two readings of its LVEF row."""
    columns = {
        "printed for all": table["all"].astype(str),
        "pooled from groups": table["pooled"].round(2),
        "printed p": table["p"],
        "our p": table["recomputed_p"].map(p_value),
    }
    page = Page("published")
    page.table(
        pd.DataFrame(columns).rename_axis("before the implant"),
        "The paper's Table 2 against itself. A row with no unit is a percentage of patients, and "
        "gets an uncorrected χ² test. A mean gets a t-test with the overall standard deviation. "
        "The last two rows are classes of heart drug.",
        digits=2,
    )
    pooled = lvef_readings()["pooled_mean"]
    apart = table.index[(table["pooled"] - table["all"]).abs() > ROUNDING]
    page.say(
        f"The groups pool to within {ROUNDING} of the printed figure, except for "
        f"{'; '.join(apart)}. Missing values could explain such gaps. "
        f"The mean LVEF is printed as {table['all']['LVEF (%)']}. The groups pool to "
        f"{pooled['all with reduced benefit']:.1f}, or to {pooled['survivors only']:.1f} if the "
        "reduced-benefit mean leaves out those who died, for whom the paper reports no change in "
        "LVEF."
    )


def test_counts(matrices: pd.DataFrame) -> None:
    """The result of ``confusion_matrices``, and how little recall counts."""
    paper = paper_figures()
    table = matrices[["tp", "fp", "fn", "tn"]].rename(columns=str.upper)
    table["precision (95% interval)"] = intervals(matrices)
    page = Page("published")
    page.table(
        table,
        f"Every set of counts for {paper['test_patients']:.0f} test patients that fits the four "
        "scores. The interval is Wilson's, the usual one for a share of few people.",
    )
    page.say(
        f"Random flags would have a precision of {prevalence():.2f}. "
        "With so small a β the score hardly rewards recall: flagging three patients correctly and "
        f"nobody else would score {f_beta_of_few(3):.3f}, where the paper has {paper['f_beta']}. "
        "That is a weakness of the score, and not what the paper's model did."
    )
