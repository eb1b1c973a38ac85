"""What a chapter shows: captioned tables and figures that say where their data comes from."""

import functools
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from html import escape
from pathlib import Path
from typing import Any, ParamSpec

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from second_opinion.audit.flow import COUNTS
from second_opinion.audit.results import Missing
from second_opinion.report import markup
from second_opinion.runtime.paths import ROOT

P = ParamSpec("P")
SOURCES = {
    "real": "Real data",
    "published": "Published data",
    "simulated": "Simulated data",
    "illustration": "Illustration, not a result",
    "own": "Your data",
    "mixed": "Data as marked",
    "settings": "Settings",
}

_SLIDE = """
const at = [...this.querySelectorAll('input')].map(input => {
  const text = JSON.parse(input.dataset.values)[input.value];
  input.setAttribute('aria-valuetext', input.nextElementSibling.textContent = text);
  return input.value;
}).join();
for (const frame of this.querySelectorAll('[data-at]')) frame.hidden = frame.dataset.at !== at;
"""


def style_sheet(extra: str) -> str:
    """The book's style sheet, then ``extra``, which stands in for the book's theme."""
    sheets = [ROOT / "book" / "_static" / "book.css", Path(__file__).with_name(extra)]
    css = "\n".join(sheet.read_text("utf-8") for sheet in sheets)
    return f"<style>{css}</style>"


def _to_notebook(html: str) -> None:
    if not os.environ.get("SECOND_OPINION_RUN"):  # in Jupyter, where any cell may be run alone
        html = f'{style_sheet("jupyter.css")}<div class="cell_output">{html}</div>'
    display({"text/html": html}, raw=True)


#: Where ``show`` sends its HTML.
OUTLET: ContextVar[Callable[[str], None]] = ContextVar("outlet", default=_to_notebook)


def show(html: str) -> None:
    """Put HTML on the page. MathJax skips these classes, so a dollar sign stays one."""
    OUTLET.get()(f'<div class="so tex2jax_ignore mathjax_ignore">{html}</div>')


def shows(function: Callable[P, None]) -> Callable[P, None]:
    """Make a function that shows something print one sentence if what it needs is missing."""

    @functools.wraps(function)
    def guarded(*arguments: P.args, **options: P.kwargs) -> None:
        try:
            function(*arguments, **options)
        except Missing as gap:
            show(f'<p class="so-missing">{escape(str(gap))}</p>')

    return guarded


def badge(data: str) -> str:
    """The mark that says what kind of data a table or figure shows."""
    return f'<span class="so-badge" data-source="{data}">{SOURCES[data]}</span>'


def _flat(frame: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """One row of headings, with the index as columns unless it only numbers the rows."""
    frame = pd.DataFrame(frame)
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis([" ".join(map(str, c)).strip() for c in frame.columns], axis=1)
    if any(frame.index.names):
        return frame.reset_index()
    if pd.api.types.is_integer_dtype(frame.index):
        return frame
    return frame.reset_index(names=[" " * level for level in range(frame.index.nlevels)])


class Page:
    """Shows sentences, tables and figures. ``data`` is one of the ``SOURCES``.

    Each method takes another ``data`` for one item. What is shown as ``own`` must have come
    through the ``Gate``.
    """

    def __init__(self, data: str) -> None:
        self.data = data

    def count(self, n: Any) -> str:
        """A count as text. A missing one was hidden by the gate."""
        return markup.HIDDEN if pd.isna(n) else f"{int(n):,}"

    def say(self, text: str, lead: str = "") -> None:
        """A paragraph of plain text, opened by ``lead`` in bold."""
        opening = f"<strong>{escape(lead)}</strong> " if lead else ""
        show(f"<p>{opening}{escape(text)}</p>")

    def _caption(self, caption: str, data: str | None, link: str = "") -> str:
        return f"<figcaption>{badge(data or self.data)} {escape(caption)} {link}</figcaption>"

    def table(
        self, frame: pd.DataFrame, caption: str, data: str | None = None, digits: int = 3
    ) -> None:
        """A table with its download. It is read downwards, so its caption comes first."""
        frame = _flat(frame)
        private = (data or self.data) == "own"
        if private:
            frame = frame.round(digits)  # the download holds no more digits than the page
        name = "-".join(re.findall("[a-z0-9]+", caption.lower())[:6])
        words = self._caption(caption, data, markup.download(frame, name))
        show(f"<figure>{words}{markup.table(frame, digits, private)}</figure>")

    def download(self, frame: pd.DataFrame, name: str, text: str) -> None:
        """A link to a table that is too long to show."""
        show(f"<p>{escape(text)} {markup.download(_flat(frame), name)}</p>")

    def figure(self, figure: Figure, caption: str, alt: str, data: str | None = None) -> None:
        """A figure. The caption says what to see; ``alt`` says what is drawn."""
        show(f"<figure>{markup.image(figure, alt)}{self._caption(caption, data)}</figure>")

    def flow(self, flow: pd.DataFrame, caption: str, data: str | None = None) -> None:
        """The count at each filter."""
        whole = {name: "Int64" for name in COUNTS if name in flow}
        self.table(flow.astype(whole).reset_index(drop=True), caption, data)

    def explorer(
        self,
        controls: Mapping[str, Sequence[Any]],
        frames: Mapping[tuple[Any, ...], Any],
        caption: str,
        start: tuple[Any, ...],
        data: str | None = None,
        digits: int = 3,
    ) -> None:
        """One slider for each control. ``frames`` holds what to show at each mix of their values.

        The browser only chooses among the frames, so every value shown is the library's.
        """

        def content(item: Any) -> str:
            match item:
                case list():
                    return "".join(map(content, item))
                case pd.DataFrame():
                    return markup.table(_flat(item), digits)
                case markup.Pictograph():
                    return markup.pictograph(item)
            return f"<p>{escape(item)}</p>"

        options, html = [list(values) for values in controls.values()], ""
        for name, values, first in zip(controls, options, start, strict=True):
            texts = [f"{v:g}".replace("-", "−") if not isinstance(v, str) else v for v in values]
            html += (
                f'<label><span>{escape(name)}</span><input type="range" max="{len(values) - 1}" '
                f'value="{values.index(first)}" data-values="{escape(json.dumps(texts))}" '
                f'aria-valuetext="{escape(texts[values.index(first)])}" '
                f'autocomplete="off"><b>{escape(texts[values.index(first)])}</b></label>'
            )
        for key, frame in frames.items():
            at = ",".join(str(values.index(v)) for values, v in zip(options, key, strict=True))
            html += f'<div data-at="{at}"{" hidden" * (key != start)}>{content(frame)}</div>'
        body = f'<div class="so-explorer" oninput="{escape(_SLIDE)}">{html}</div>'
        show(f"<figure>{body}{self._caption(caption, data)}</figure>")
