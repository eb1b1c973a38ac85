"""The cohort by outcome (the paper's Table 2), and the model's results by sex and race.

These tables are exact. A report passes them through ``audit.Gate`` before it shows them.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from second_opinion.crt.checks.controls import RESAMPLES
from second_opinion.evaluation.resampling import bootstrap


def chi_square_p(share_a: Any, n_a: Any, share_b: Any, n_b: Any) -> Any:
    """The p-value of Pearson's uncorrected chi-square test of two proportions."""
    pooled = (share_a * n_a + share_b * n_b) / (n_a + n_b)
    variance = pooled * (1 - pooled) * (1 / n_a + 1 / n_b)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.divide((share_a - share_b) ** 2, variance)
    return stats.chi2.sf(statistic, 1)


def _compare(values: pd.Series, y: np.ndarray) -> dict[str, float]:
    reduced = values[y == 1].dropna()
    others = values[y == 0].dropna()
    if min(len(reduced), len(others)) < 2:
        return {}
    means = {"all": values.mean(), "reduced_benefit": reduced.mean(), "benefit": others.mean()}
    if values.dropna().isin([0, 1]).all():
        percentages = {name: 100 * share for name, share in means.items()}
        p = chi_square_p(reduced.mean(), len(reduced), others.mean(), len(others))
        return percentages | {"p": p}
    summaries = [(group.mean(), group.std(), len(group)) for group in (reduced, others)]
    p = stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False).pvalue
    return means | {"sd": values.std(), "p": p}


def table_2(traits: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
    """Each trait in ``all`` patients and by outcome: a percentage, or a mean and overall ``sd``.

    ``p`` is from a chi-square or Welch's t-test, among the patients whose value is known.
    """
    rows = [_compare(values, y) for _, values in traits.items()]
    columns = ["all", "sd", "reduced_benefit", "benefit", "p"]
    return pd.DataFrame(rows, traits.columns, columns, dtype=float).rename_axis("row")


def _auroc(y: np.ndarray, score: np.ndarray) -> dict[str, float]:
    """``n``, ``events``, and the AUROC with its interval if both outcomes occur."""
    sizes = {"n": len(y), "events": int(y.sum())}
    if not 0 < y.sum() < len(y):
        return sizes | dict.fromkeys(["estimate", "low", "high"], np.nan)
    return sizes | dict(bootstrap(y, score, n_resamples=RESAMPLES).loc["auroc"])


def by_group(labels: pd.DataFrame, y: np.ndarray, risk: np.ndarray) -> pd.DataFrame:
    """A row for each label in each column of ``labels``, such as sex and race, largest first.

    Returns ``trait, group, predicted, n, events``, and the AUROC as ``estimate, low, high``.
    """
    rows = []
    for trait, column in labels.fillna("unknown").items():
        for label in column.value_counts().index:
            own = (column == label).to_numpy()
            names = {"trait": trait, "group": label, "predicted": risk[own].mean()}
            rows.append(names | _auroc(y[own], risk[own]))
    return pd.DataFrame(rows)


def baseline_alone(patients: pd.DataFrame) -> pd.DataFrame:
    """AUROC of a higher baseline LVEF for each outcome, against the patients who benefited."""
    outcomes = {
        "reduced_benefit": "reduced benefit",
        "died": "death",
        "lvef_fell": "a fall in LVEF",
    }
    rows = []
    for column, name in outcomes.items():
        compared = patients[patients[column] | ~patients["reduced_benefit"]]
        scores = _auroc(compared[column].to_numpy(int), compared["baseline_lvef"].to_numpy())
        rows.append({"outcome": name} | scores)
    return pd.DataFrame(rows).set_index("outcome")
