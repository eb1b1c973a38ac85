"""A process map: a box for each state around ``Tau``, and an arrow for each chance.

A place on the page is a complex number, so that multiplying by ``1j`` is a quarter turn.
"""

from collections.abc import Mapping
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from second_opinion.care.mdp import TAU
from second_opinion.care.show.names import state_name
from second_opinion.report import style

#: How far an arrow bends: between neighbours, past ``Tau``, and back to its own box.
BESIDE, ACROSS, LOOP = 0.15, 0.38, 1.3
TEXT: dict[str, Any] = {"ha": "center", "va": "center", "size": 9}


def _box(axes: Axes, place: complex, text: str, colour: str) -> Any:
    look = {"boxstyle": "round,pad=0.5", "fc": "white", "ec": colour}
    # A box is laid out as it is drawn, so it must come before the arrows that stop at it.
    return axes.text(place.real, place.imag, text, zorder=1, bbox=look, **TEXT).get_bbox_patch()


def _path(start: complex, end: complex) -> tuple[complex, complex, float]:
    """Where an arrow between two boxes starts and ends, and its bend."""
    if start == end:
        outwards = 1j if start.imag >= 0 else -1j
        return start + outwards * (0.12 - 0.16j), start + outwards * (0.12 + 0.16j), LOOP
    if end == 0:
        return start, end, 0
    if abs(start + end) < 0.1:
        return start, end, ACROSS
    return start, end, BESIDE


def _label(axes: Axes, start: complex, end: complex, bend: float, chance: float) -> None:
    along = 0.3 if bend == ACROSS else 0.5  # the middle of an arrow that passes Tau is crowded
    on_line = start + along * (end - start)
    sideways = -2j * bend * along * (1 - along) * (end - start)
    place = on_line + sideways
    look = {"boxstyle": "square,pad=0.1", "fc": "white", "ec": "none"}
    axes.text(place.real, place.imag, f"{chance:.0%}", zorder=3, bbox=look, **TEXT)


def graph(texts: Mapping[str, str], arrows: pd.DataFrame, least: float = 0.05) -> Figure:
    """A box for each state in ``texts``, and the ``arrows`` with a chance of at least ``least``.

    ``arrows`` has the columns ``state, next, chance``. One without both its boxes is left out.
    """
    figure, axes = style.subplots(figsize=(6.4, 5.2))
    places = {TAU: 0j}
    boxes = {TAU: _box(axes, 0j, state_name(TAU), style.GREEN)}
    width = 26 if len(texts) <= 4 else 18
    for position, (state, text) in enumerate(texts.items()):
        angle = np.pi * (0.75 - 2 * position / len(texts))
        places[state] = complex(1.25 * np.cos(angle), np.sin(angle))
        words = f"{fill(state_name(state), width)}:\n{fill(text, 20)}"
        boxes[state] = _box(axes, places[state], words, style.BLUE)

    for source, target, chance in arrows[["state", "next", "chance"]].to_numpy():
        if source in boxes and target in boxes and chance >= least:
            start, end, bend = _path(places[source], places[target])
            arrow = FancyArrowPatch(
                (start.real, start.imag),
                (end.real, end.imag),
                arrowstyle="-|>",
                connectionstyle=f"arc3,rad={bend}",
                patchA=boxes[source],
                patchB=boxes[target],
                mutation_scale=14,
                color=style.GREEN if target == TAU else style.GREY,
                lw=0.5 + 6 * chance,
                zorder=2,
            )
            axes.add_patch(arrow)
            _label(axes, start, end, bend, chance)
    height = 1.18 if len(texts) == 4 else 1.45
    axes.set(xlim=(-1.5, 1.5), ylim=(-height, height), aspect=1)
    axes.set_axis_off()
    return figure
