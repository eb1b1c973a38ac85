"""Checks of the paper's printed figures against each other.

They assume complete data, since the paper gives no count for each row of its Table 2.
"""

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from second_opinion.audit.papers import published
from second_opinion.crt.checks.describe import chi_square_p
from second_opinion.crt.decisions import f_beta


def paper_figures() -> pd.Series:
    """The counts and scores in the paper's abstract and results, by name."""
    return published("crt_figures", index_col="name")["value"]


def prevalence() -> float:
    """The share of the paper's patients with reduced benefit: the precision of random flags."""
    paper = paper_figures()
    return paper["reduced_benefit"] / paper["included"]


def recomputed_table_2() -> pd.DataFrame:
    """The paper's Table 2, with the ``pooled`` mean of its two groups and a ``recomputed_p``.

    Percentages get an uncorrected chi-square test, and means a t-test with the overall SD.
    """
    table = published("crt_table2", index_col="row", dtype={"p": str})
    paper = paper_figures()
    a, n_a = table["reduced_benefit"], paper["reduced_benefit"]
    b, n_b = table["benefit"], paper["benefit"]
    of_shares = chi_square_p(a / 100, n_a, b / 100, n_b)
    of_means = stats.ttest_ind_from_stats(a, table["sd"], n_a, b, table["sd"], n_b).pvalue
    return table.drop(columns="source").assign(
        pooled=(a * n_a + b * n_b) / (n_a + n_b),
        recomputed_p=np.where(table["sd"].isna(), of_shares, of_means),
    )


def lvef_readings() -> pd.DataFrame:
    """Two readings of Table 2's LVEF row, each with its pooled mean and the AUROC that it implies.

    If the reduced-benefit mean leaves out those who died, that group's full mean is taken from the
    overall one. For normal groups, ``AUROC = Phi(difference / (sqrt(2) SD within groups))``.
    """
    row = recomputed_table_2().loc["LVEF (%)"]
    paper = paper_figures()
    share = prevalence()
    patients = paper[["reduced_benefit", "lvef_fell"]].to_numpy()
    total = patients * row["reduced_benefit"] + paper["benefit"] * row["benefit"]
    printed_gap = row["reduced_benefit"] - row["benefit"]
    implied_gap = (row["all"] - row["benefit"]) / share
    gaps = np.array([printed_gap, implied_gap])
    within = np.sqrt(row["sd"] ** 2 - share * (1 - share) * gaps**2)
    readings = {
        "patients": patients.astype(int),
        "pooled_mean": total / (patients + paper["benefit"]),
        "AUROC": stats.norm.cdf(gaps / within / np.sqrt(2)),
    }
    names = pd.Index(["all with reduced benefit", "survivors only"], name="the group's mean is of")
    return pd.DataFrame(readings, names)


def _rounds_to(score: pd.Series, printed: float) -> pd.Series:
    return (score - printed).abs() <= 0.00501  # the paper prints two decimals


def confusion_matrices() -> pd.DataFrame:
    """Every test result that rounds to the paper's scores, with precision's Wilson interval."""
    paper = paper_figures()
    n = int(paper["test_patients"])
    flags = pd.MultiIndex.from_product([range(1, n + 1), range(n + 1)], names=["tp", "fp"])
    cells = flags.to_frame(index=False)
    cells = cells[_rounds_to(cells.tp / (cells.tp + cells.fp), paper["precision"])]
    cells = cells.merge(pd.Series(range(n + 1), name="fn"), how="cross")
    cells["tn"] = n - cells.tp - cells.fp - cells.fn
    cells = cells[cells.tn >= 0]
    cells = cells[_rounds_to(cells.tp / (cells.tp + cells.fn), paper["recall"])]
    cells = cells[_rounds_to((cells.tp + cells.tn) / n, paper["accuracy"])]
    cells = cells[_rounds_to(f_beta(cells.tp, cells.fp, cells.fn, paper["beta"]), paper["f_beta"])]
    flagged = cells.tp + cells.fp
    low, high = proportion_confint(cells.tp, flagged, method="wilson")
    return cells.assign(estimate=cells.tp / flagged, low=low, high=high).reset_index(drop=True)


def f_beta_of_few(flagged: int = 3) -> float:
    """The paper's score for flagging only ``flagged`` of its test patients, each one correctly."""
    matrices = confusion_matrices()
    positives = (matrices["tp"] + matrices["fn"]).max()
    return f_beta(flagged, 0, positives - flagged, paper_figures()["beta"])
