"""The chapter's tables as rows of the record."""

import re
from collections.abc import Mapping

import pandas as pd


def _key(name: object) -> str:
    return "-".join(re.findall(r"[a-z0-9_]+", str(name).lower()))


def result_rows(
    scores: pd.DataFrame | Mapping[str, float], model: str = "", metric: str = "", **keys: object
) -> pd.DataFrame:
    """Rows of ``results.csv`` from plain values, or from a table of ``estimate, low, high``.

    Each row's name goes in the place of ``{}`` in ``model`` or ``metric``.
    """
    table = scores if isinstance(scores, pd.DataFrame) else pd.Series(scores).to_frame("estimate")
    names = [_key(name) for name in table.index]
    return (
        table.reindex(columns=["estimate", "low", "high"])
        .reset_index(drop=True)
        .assign(
            model=[model.format(name) for name in names],
            metric=[metric.format(name) for name in names],
            **keys,
        )
    )


def split_rows(scores: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From ``split_scores``: each score's mean and 95% range over splits, and each split's."""
    each = scores.melt(var_name="metric", value_name="estimate", ignore_index=False).reset_index()
    each["model"] = "selected/" + each.pop("rule").map(_key)
    values = each.groupby(["model", "metric"])["estimate"]
    ranges = (
        values.mean().to_frame().assign(low=values.quantile(0.025), high=values.quantile(0.975))
    )
    return ranges.reset_index(), each
