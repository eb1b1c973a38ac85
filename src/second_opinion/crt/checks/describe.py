"""The cohort by outcome (the paper's Table 2), and the model's results by sex and race."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.crt.checks.decisions import small
from second_opinion.evaluation.resampling import bootstrap

SMALLEST_GROUP = SMALLEST  # patients of each outcome, for a group to have a row of its own


def chi_square_p(share_a: Any, n_a: Any, share_b: Any, n_b: Any) -> Any:
    """The p-value of Pearson's uncorrected chi-square test of two proportions."""
    pooled = (share_a * n_a + share_b * n_b) / (n_a + n_b)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.divide((share_a - share_b) ** 2, pooled * (1 - pooled) * (1 / n_a + 1 / n_b))
    return stats.chi2.sf(statistic, 1)


def table_2(traits: pd.DataFrame, y: np.ndarray, smallest: int = 1) -> pd.DataFrame:
    """Each trait in ``all`` patients and by outcome: a percentage, or a mean and overall ``sd``.

    ``p`` is from a chi-square or Welch's t-test, among the patients whose value is known. A row
    is blank if it would reveal a count below ``smallest``.
    """
    rows = {}
    for name, values in traits.items():
        a, b = (values[y == outcome].dropna() for outcome in (1, 0))
        binary = values.dropna().isin([0, 1]).all()
        counts = [a.sum(), b.sum(), (1 - a).sum(), (1 - b).sum()] if binary else []
        if min(len(a), len(b)) < 2 or small([len(a), len(b), *counts], smallest):
            rows[name] = [np.nan] * 5
        elif binary:
            p = chi_square_p(a.mean(), len(a), b.mean(), len(b))
            rows[name] = [100 * values.mean(), np.nan, 100 * a.mean(), 100 * b.mean(), p]
        else:
            summaries = (a.mean(), a.std(), len(a), b.mean(), b.std(), len(b))
            p = stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue
            rows[name] = [values.mean(), values.std(), a.mean(), b.mean(), p]
    columns = ["all", "sd", "reduced_benefit", "benefit", "p"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("row")


def _pooled(labels: pd.Series, y: np.ndarray) -> pd.Series:
    """The labels, with small groups pooled until the pool is large enough too."""
    rarer = pd.crosstab(labels.to_numpy(), y).min(axis=1).sort_values(kind="stable")
    for first_kept in range(int((rarer < SMALLEST_GROUP).sum()), len(rarer) + 1):
        pool = labels.isin(rarer.index[:first_kept]).to_numpy()
        if not pool.any() or min(y[pool].sum(), (1 - y[pool]).sum()) >= SMALLEST_GROUP:
            break
    named = [name for name in rarer.index[:first_kept] if rarer[name] >= SMALLEST_GROUP]
    return labels.mask(pool, " and ".join([*named, "smaller groups"]))


def by_group(patients: pd.DataFrame, risk: np.ndarray) -> pd.DataFrame:
    """For each sex and race: size, mean risk and observed share, and AUROC with interval."""
    y, rows = patients["reduced_benefit"].to_numpy(int), []
    for column in ("sex", "race"):
        labels = _pooled(patients[column].fillna("unknown"), y)
        for label in labels.value_counts().index:
            truth, own = (values[(labels == label).to_numpy()] for values in (y, risk))
            rows.append(
                {
                    "group": f"{column}: {label}",
                    "n": len(truth),
                    "observed": truth.mean(),
                    "predicted": own.mean(),
                    **bootstrap(truth, own, n_resamples=2000).loc["auroc"],
                }
            )
    return pd.DataFrame(rows).set_index("group")


def baseline_alone(patients: pd.DataFrame) -> pd.DataFrame:
    """AUROC of a higher baseline LVEF for each outcome, against the patients who benefited.

    The two parts of the outcome are left out unless each has ``SMALLEST_GROUP`` patients.
    """
    parts = {"died": "death", "lvef_fell": "a fall in LVEF"}
    shown = parts if patients[list(parts)].sum().min() >= SMALLEST_GROUP else {}
    rows = {}
    for column, name in {"reduced_benefit": "reduced benefit", **shown}.items():
        compared = patients[patients[column] | ~patients["reduced_benefit"]]
        rows[name] = bootstrap(compared[column], compared["baseline_lvef"], n_resamples=2000).loc[
            "auroc"
        ]
    return pd.DataFrame(rows).T.rename_axis("outcome")
