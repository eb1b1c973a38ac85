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


def recomputed_table_2() -> pd.DataFrame:
    """The paper's Table 2, with the ``pooled`` mean of its two groups and a ``recomputed_p``.

    Percentages get an uncorrected chi-square test, and means a t-test with the overall SD.
    """
    table, paper = published("crt_table2", index_col="row", dtype={"p": str}), paper_figures()
    a, b, n_a, n_b = (
        table["reduced_benefit"],
        table["benefit"],
        paper["reduced_benefit"],
        paper["benefit"],
    )
    of_means = stats.ttest_ind_from_stats(a, table["sd"], n_a, b, table["sd"], n_b).pvalue
    return table.drop(columns="source").assign(
        pooled=(a * n_a + b * n_b) / (n_a + n_b),
        recomputed_p=np.where(
            table["sd"].isna(), chi_square_p(a / 100, n_a, b / 100, n_b), of_means
        ),
    )


def lvef_readings() -> pd.DataFrame:
    """Two readings of Table 2's LVEF row, each with its pooled mean and the AUROC that it implies.

    If the reduced-benefit mean leaves out those who died, that group's full mean is taken from the
    overall one. For normal groups, ``AUROC = Phi(difference / (sqrt(2) SD within groups))``.
    """
    row, paper = recomputed_table_2().loc["LVEF (%)"], paper_figures()
    share = paper["reduced_benefit"] / paper["included"]
    weights = paper[["reduced_benefit", "lvef_fell"]].to_numpy()
    gaps = np.array(
        [row["reduced_benefit"] - row["benefit"], (row["all"] - row["benefit"]) / share]
    )
    within = np.sqrt(row["sd"] ** 2 - share * (1 - share) * gaps**2)
    pooled = (weights * row["reduced_benefit"] + paper["benefit"] * row["benefit"]) / (
        weights + paper["benefit"]
    )
    return pd.DataFrame(
        {
            "patients": weights.astype(int),
            "pooled_mean": pooled,
            "AUROC": stats.norm.cdf(gaps / within / np.sqrt(2)),
        },
        pd.Index(["all with reduced benefit", "survivors only"], name="the group's mean is of"),
    )


def confusion_matrices() -> pd.DataFrame:
    """Every test result that rounds to the paper's scores, with precision's Wilson interval."""
    paper = paper_figures()
    n = int(paper["test_patients"])
    cells = pd.MultiIndex.from_product(
        [range(1, n + 1), range(n + 1)], names=["tp", "fp"]
    ).to_frame(index=False)
    cells = cells[((cells.tp / (cells.tp + cells.fp)) - paper["precision"]).abs() <= 0.00501]
    cells = cells.merge(pd.Series(range(n + 1), name="fn"), how="cross")
    tp, fp, fn = cells.tp, cells.fp, cells.fn
    scores = {
        "recall": tp / (tp + fn),
        "accuracy": 1 - (fp + fn) / n,
        "f_beta": f_beta(tp, fp, fn, paper["beta"]),
    }
    fits = (pd.DataFrame(scores) - paper[list(scores)]).abs().max(axis=1) <= 0.00501
    cells = cells.assign(tn=n - tp - fp - fn, estimate=tp / (tp + fp))[fits & (tp + fp + fn <= n)]
    low, high = proportion_confint(cells.tp, cells.tp + cells.fp, method="wilson")
    return cells.assign(low=low, high=high).reset_index(drop=True)


def f_beta_of_few(flagged: int = 3) -> float:
    """The paper's score for flagging only ``flagged`` of its test patients, each one correctly."""
    matrices = confusion_matrices()
    positives = (matrices["tp"] + matrices["fn"]).max()
    return f_beta(flagged, 0, positives - flagged, paper_figures()["beta"])
