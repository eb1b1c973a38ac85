"""Figures that more than one chapter draws."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from second_opinion.report import style


def draw_intervals(axes: Axes, rows: pd.DataFrame, xlabel: str, reference: float | None) -> None:
    """One line for each row, top to bottom; see ``forest``."""
    models = [str(model) for model in rows.get("model", rows.index)]
    for position, (model, row) in enumerate(zip(models, rows.to_dict("records"), strict=True)):
        axes.plot([row["low"], row["high"]], [position] * 2, color=style.colour(model), lw=2)
        axes.plot(row["estimate"], position, "o", color=style.colour(model))
    axes.set_yticks(range(len(rows)), list(rows.get("label", map(style.label, models))))
    axes.set(xlabel=xlabel, ylim=(len(rows) - 0.4, -0.6))
    if reference is not None:
        axes.axvline(reference, color=style.BLACK, lw=0.8)


def forest(
    rows: pd.DataFrame,
    xlabel: str = "",
    reference: float | None = None,
    margin: float = 0,
    width: float = 7,
) -> Figure:
    """Each row's ``estimate`` from ``low`` to ``high``, named by ``label``, ``model`` or the index.

    A line marks ``reference``, and a band the ``margin`` on each side of it.
    """
    figure, axes = style.subplots(figsize=(width, 0.9 + 0.28 * len(rows)))
    draw_intervals(axes, rows, xlabel, reference)
    if reference is not None and margin:
        axes.axvspan(reference - margin, reference + margin, color=style.GREY, alpha=0.15, lw=0)
    return figure


def calibration(curves: Mapping[str, pd.DataFrame], columns: int = 4) -> Figure:
    """One panel for each model's curve, a frame of ``predicted, observed, low, high``."""
    columns = min(columns, len(curves))
    lines = -(-len(curves) // columns)
    side = min(3.4, 7.4 / columns)
    size = (side * columns + 0.3, side * lines + 0.4)
    figure, grid = style.subplots(lines, columns, size, sharex=True, sharey=True, squeeze=False)
    top = min(
        1, 1.05 * max(curve[["predicted", "high"]].max(axis=None) for curve in curves.values())
    )
    for axes, (model, curve) in zip(grid.flat, curves.items(), strict=False):
        colour = style.colour(model)
        axes.plot([0, top], [0, top], "--", color=style.GREY, lw=0.8)
        axes.vlines(curve["predicted"], curve["low"], curve["high"], color=colour, lw=1)
        axes.plot(curve["predicted"], curve["observed"], "o-", color=colour, ms=3, lw=1.2)
        axes.set(title=style.label(model), xlim=(0, top), ylim=(0, top))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
    for axes in grid.flat[len(curves) :]:
        axes.set_axis_off()
    figure.supxlabel("Predicted risk", size=10)
    figure.supylabel("Observed share", size=10)
    return figure
