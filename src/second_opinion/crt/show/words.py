"""The names, numbers and boxes that several of the chapter's displays share."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from second_opinion.report import style
from second_opinion.report.markup import interval

DATA = {"simulated": "simulated", "music": "real"}
FINDINGS = {
    "lvef": "LVEF",
    "qrs": "QRS",
    "nyha": "NYHA class",
    "lbbb": "LBBB",
    "sinus_rhythm": "Sinus rhythm",
}
RULES = {"half": "a risk of 0.5", "flag-rate": "the paper's flag rate"}


def with_interval(row: Any, digits: int = 2) -> str:
    """A row's ``estimate, low, high`` as text."""
    return interval(row["estimate"], row["low"], row["high"], digits)


def intervals(table: pd.DataFrame, digits: int = 2) -> list[str]:
    """The same for each row of a table."""
    return [with_interval(row, digits) for row in table.to_dict("records")]


def slope_sentence(slope: pd.Series) -> str:
    """A calibration slope's ``estimate, low, high``, and what it means."""
    if slope[["estimate", "low", "high"]].isna().any():
        return "The calibration slope cannot be estimated."
    if slope["high"] < 1:
        meaning = "the risks are too extreme"
    elif slope["low"] > 1:
        meaning = "the risks are too close together"
    else:
        meaning = "the risks are not clearly too extreme or too close together"
    return f"The calibration slope is {with_interval(slope)}, where 1 is ideal: {meaning}."


def box(axes: Axes, x: float, y: float, text: str, colour: str, align: str = "center") -> None:
    """A box of a diagram."""
    frame = {"boxstyle": "round,pad=0.45", "facecolor": "white", "edgecolor": colour}
    axes.text(x, y, text, ha=align, va="center", bbox=frame)


def arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    """An arrow of a diagram, which passes under its boxes."""
    look = {"arrowstyle": "->", "color": style.GREY, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", end, start, arrowprops=look, zorder=0)
