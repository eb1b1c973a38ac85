"""Outcomes that were exported among the measurements, where a model would read them."""

import re

import pandas as pd

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.icu.labels import HORIZON
from second_opinion.tables.cells import quote
from second_opinion.tables.reader import Table

REMEDY = "Remove it, or list the variables that are measurements with -p variables"
_AN_OUTCOME = re.compile(
    r"death|died|dead|mortal|expire|surviv|outcome|label|target|discharg|remaining|\blos\b|stay\b"
)
#: No measurement has so close a correlation with an outcome.
_A_COPY = 0.98


def words(name: str) -> str:
    """``hadm_id`` and ``SepsisLabel`` as lower-case words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()


def sounds_like_an_outcome(name: str) -> bool:
    """Whether a name is like "In-hospital death" or, as it happens, "Expired volume"."""
    return bool(_AN_OUTCOME.search(words(name)))


def refuse_outcomes(table: Table, stays: pd.DataFrame, rows: pd.DataFrame) -> None:
    """Stop at a variable that tells how its stay ends. ``rows.stay`` are positions in ``stays``."""
    endings = stays.reindex(columns=["mortality", "los_hours", "death_hour"]).reset_index(drop=True)
    for name, measured in rows.dropna(subset="value").groupby("variable"):
        if cause := _what_it_tells(str(name), measured, endings):
            raise table.error(None, None, f"{quote(str(name))} {cause}", REMEDY)


def _what_it_tells(name: str, measured: pd.DataFrame, endings: pd.DataFrame) -> str:
    """Why one variable seems to be an outcome; empty if it does not."""
    once = measured.drop_duplicates("stay").join(endings, on="stay")
    if len(once) < SMALLEST:
        return ""
    if sounds_like_an_outcome(name) and measured.groupby("stay")["value"].nunique().max() == 1:
        return "is named like an outcome, and never changes within a stay"
    for end in ("los_hours", "death_hour"):
        if _counts_down_to(once, end):
            return "follows the time left until the stay's end or a death"
    if measured["value"].nunique() == 2:
        flag = measured.join(endings, on="stay")
        dies_soon = (flag["death_hour"] - flag["hours"] < HORIZON).astype(float)
        if _copies(flag, flag["mortality"]) or _copies(flag, dies_soon):
            return "marks the patients who die"
    return ""


def _counts_down_to(once: pd.DataFrame, end: str) -> bool:
    """Whether the values, one from each stay, are in the order of the time left until ``end``."""
    once = once[once[end] < float("inf")]
    if min(once[end].nunique(), once["value"].nunique()) < SMALLEST:
        return False
    time_left = once[end] - once["hours"]
    return once["value"].rank().corr(time_left.rank()) > _A_COPY


def _copies(flag: pd.DataFrame, outcome: pd.Series) -> bool:
    """Whether a variable of two values is the outcome, in too many stays for chance."""
    stays = flag["stay"].groupby(outcome.to_numpy()).nunique()
    if len(stays) < 2 or stays.min() < SMALLEST:
        return False
    return abs(flag["value"].corr(outcome)) > _A_COPY
