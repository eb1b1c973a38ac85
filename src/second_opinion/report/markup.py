"""Numbers, tables and figures as HTML. Every piece of text is escaped here."""

import base64
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.report import style
from second_opinion.tables.writer import csv_text

DPI = 150
HIDDEN = f"<{SMALLEST}"
#: The characters that fit across a page. In a wider table, every interval goes under its estimate.
PAGE_WIDTH = 98


@dataclass(frozen=True)
class Pictograph:
    """One mark for each person, in groups that differ in shape and colour."""

    counts: Mapping[str, int]


def number(value: Any, digits: int = 3) -> str:
    """A cell as text: counts with separators, decimals to ``digits`` places, a dash if missing."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, Real):
        return str(value)
    places = 0 if isinstance(value, Integral) or abs(float(value)) >= 1000 else digits
    return f"{float(value):z,.{places}f}".replace("-", "−")


def p_value(p: float) -> str:
    """A p-value as text, never rounded to zero."""
    return "<0.001" if p < 0.001 else number(p)


def interval(estimate: float, low: float, high: float, digits: int = 3) -> str:
    """An estimate with its interval, such as "0.866 (0.850 to 0.882)"."""
    bounds = "" if pd.isna(low) else f" ({number(low, digits)} to {number(high, digits)})"
    return number(estimate, digits) + bounds


def listed(names: Iterable[str]) -> str:
    """Names as in a sentence, such as "LR, MLP and GRU"."""
    *first, last = names
    if not first:
        return last
    return f"{', '.join(first)} and {last}"


def data_address(kind: str, content: bytes) -> str:
    """An address that holds its file."""
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def download(frame: pd.DataFrame, name: str) -> str:
    """A link that saves ``frame`` as ``name.csv``; the file is in the link, so needs no server."""
    address = data_address("text/csv;charset=utf-8", csv_text(frame).encode())
    return f'<a class="so-download" download="{escape(name)}.csv" href="{address}">CSV</a>'


def _cell(text: str) -> str:
    """A short cell stays on one line, except that an interval may drop below its estimate."""
    parts = re.split(r" (?=\()", text)
    return " ".join(f"<span>{escape(p)}</span>" if len(p) < 25 else escape(p) for p in parts)


def table(frame: pd.DataFrame, digits: int = 3, private: bool = False) -> str:
    """A flat frame as a table that scrolls by itself. Estimate, low and high share one cell.

    If it is ``private``, a missing count is one that the gate hid.
    """
    if {"estimate", "low", "high"} <= set(frame.columns):
        rows = frame[["estimate", "low", "high"]].to_numpy()
        merged = [interval(estimate, low, high, digits) for estimate, low, high in rows]
        frame = frame.assign(estimate=merged).drop(columns=["low", "high"])
        frame = frame.rename(columns={"estimate": "estimate (95% interval)"})
    head, columns, width = [], [], 0
    for name, column in frame.items():
        cells = [number(value, digits) for value in column]
        if private and isinstance(column.dtype, pd.Int64Dtype):
            cells = [HIDDEN if cell == "–" else cell for cell in cells]
        if name in ("model", "policy"):
            cells = [style.label(cell) for cell in cells]
        width += min(max(map(len, [*cells, *str(name).split()]), default=0), 30) + 3
        kind = "so-number" if all(cell[:1] in "0123456789−-+–<>" for cell in cells) else "so-text"
        head.append(f'<th scope="col" class="{kind}">{escape(str(name).replace("_", " "))}</th>')
        columns.append([f'<td class="{kind}">{_cell(cell)}</td>' for cell in cells])
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
    classes = "so-scroll so-stacked" if width > PAGE_WIDTH else "so-scroll"
    return (
        f'<div class="{classes}" tabindex="0"><table><thead><tr>{"".join(head)}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def image(figure: Figure, alt: str) -> str:
    """A figure on a white ground, which keeps it legible in the dark theme."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=DPI, facecolor="white", metadata={"Software": None})
    address, width = data_address("image/png", png.getvalue()), round(100 * figure.get_figwidth())
    return f'<img alt="{escape(alt)}" width="{width}" src="{address}">'


def pictograph(groups: Pictograph) -> str:
    """The marks, and under them a key with each group's count."""
    looks = zip("●▲◆○■△", [style.BLUE, style.RED, style.ORANGE, style.GREY] * 2, strict=False)
    marks, key = "", ""
    for (name, count), (mark, colour) in zip(groups.counts.items(), looks, strict=False):
        marks += f'<span style="color:{colour}">{f"{mark} " * int(count)}</span>'
        key += f'<li><span style="color:{colour}">{mark}</span> {escape(name)}: {count:,}</li>'
    return f'<div class="so-marks" aria-hidden="true">{marks}</div><ul class="so-key">{key}</ul>'


def verdict(name: str) -> str:
    """A verdict as a coloured mark."""
    return f'<span class="so-verdict" data-verdict="{escape(name)}">{escape(name)}</span>'
