"""What a chapter shows: captioned tables and figures that say where their data comes from."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from html import escape
from numbers import Integral
from typing import Any

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from second_opinion.audit.disclosure import SMALLEST
from second_opinion.audit.flow import COUNTS
from second_opinion.report import markup

SOURCES = {
    "real": "Real data",
    "published": "Published data",
    "simulated": "Simulated data",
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


def show(html: str) -> None:
    """Put HTML in the notebook. MathJax skips these classes, so a dollar sign stays one."""
    display({"text/html": f'<div class="so tex2jax_ignore mathjax_ignore">{html}</div>'}, raw=True)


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
    """A chapter's display. ``data`` is ``real``, ``published``, ``simulated`` or ``own``.

    Each method takes another ``data`` for one item. For a user's own data, whole numbers from 1
    to 10 are hidden, in the table and in its download alike.
    """

    def __init__(self, data: str) -> None:
        self.data = data
        self.private = data == "own"

    def count(self, n: float, data: str | None = None) -> str:
        """A count as text, hidden if it is small and private."""
        return (
            f"<{SMALLEST}" if (data or self.data) == "own" and 0 < n < SMALLEST else f"{int(n):,}"
        )

    def say(self, text: str, lead: str = "") -> None:
        """A paragraph of plain text, opened by ``lead`` in bold."""
        show(f"<p>{f'<strong>{escape(lead)}</strong> ' if lead else ''}{escape(text)}</p>")

    def _safe(
        self, frame: pd.DataFrame, data: str | None, not_counts: Collection[str] = ()
    ) -> pd.DataFrame:
        frame = _flat(frame)
        if (data or self.data) != "own":
            return frame
        safe = frame.astype(object)
        for name in (name for name in frame.columns if name not in not_counts):
            for row, value in enumerate(frame[name]):
                whole = isinstance(value, Integral) and not isinstance(value, bool)
                if (
                    (whole or name in ("n", "events"))
                    and pd.notna(value)
                    and not isinstance(value, str)
                ):
                    small = 0 < value < SMALLEST
                    safe.iat[row, frame.columns.get_loc(name)] = (
                        f"<{SMALLEST}" if small else int(value)
                    )
        return safe

    def _captioned(
        self, body: str, caption: str, data: str | None, recorded: bool, link: str = ""
    ) -> None:
        badges = f"{badge(data or self.data)} "
        badges += '<span class="so-badge">Recorded full run</span> ' * recorded
        words = f"<figcaption>{badges}{escape(caption)} {link}</figcaption>"
        # A table is read downwards, so its caption comes first. Only a table has a link.
        show(f"<figure>{words + body if link else body + words}</figure>")

    def table(
        self,
        frame: pd.DataFrame,
        caption: str,
        data: str | None = None,
        digits: int = 3,
        not_counts: Collection[str] = (),
        recorded: bool = False,
    ) -> None:
        """A table with its download. ``not_counts`` names whole-number columns to leave alone."""
        frame = self._safe(frame, data, not_counts)
        link = markup.download(frame, "-".join(re.findall("[a-z0-9]+", caption.lower())[:6]))
        self._captioned(markup.table(frame, digits), caption, data, recorded, link)

    def download(self, frame: pd.DataFrame, name: str, text: str) -> None:
        """A link to a table that is too long to show."""
        show(f"<p>{escape(text)} {markup.download(self._safe(frame, None), name)}</p>")

    def figure(
        self,
        figure: Figure,
        caption: str,
        alt: str,
        data: str | None = None,
        recorded: bool = False,
    ) -> None:
        """A figure. The caption says what to see; ``alt`` says what is drawn."""
        self._captioned(markup.image(figure, alt), caption, data, recorded)

    def flow(self, flow: pd.DataFrame, caption: str, data: str | None = None) -> None:
        """The count at each filter.

        Subtraction would give a hidden count away, so a private flow shows only its last total,
        and rounds the counts that it does show.
        """
        counts = flow.filter(COUNTS).astype("Int64")
        if (data or self.data) == "own":
            counts = counts.mask(counts >= SMALLEST, -(-counts // 10) * 10)
            counts.iloc[:-1, counts.columns.get_loc("remaining")] = pd.NA
            caption += " Counts are rounded up to tens; 'second-opinion check' has them exactly."
        flow = flow.assign(**{name: column.array for name, column in counts.items()})
        self.table(flow.reset_index(drop=True), caption, data)

    def claims(self, claims: pd.DataFrame | Iterable[Mapping[str, Any]], chapter: str = "") -> None:
        """Each claim with its verdict, linked to its section in ``chapter`` or on this page."""
        frame = pd.DataFrame(claims)
        cards = "".join(markup.claim_card(claim, chapter) for claim in frame.to_dict("records"))
        show(f"{cards}<p>These claims as {markup.download(frame, 'claims')}.</p>")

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
                    return markup.table(self._safe(item, data), digits)
                case markup.Pictograph():
                    return markup.pictograph(item)
            return f"<p>{escape(item)}</p>"

        options, html = [list(values) for values in controls.values()], ""
        for name, values, first in zip(controls, options, start, strict=True):
            texts = [f"{v:g}".replace("-", "−") if not isinstance(v, str) else v for v in values]
            html += (
                f'<label><span>{escape(name)}</span><input type="range" max="{len(values) - 1}" '
                f'value="{values.index(first)}" data-values="{escape(json.dumps(texts))}" '
                f'autocomplete="off"><b>{escape(texts[values.index(first)])}</b></label>'
            )
        for key, frame in frames.items():
            at = ",".join(str(values.index(v)) for values, v in zip(options, key, strict=True))
            html += f'<div data-at="{at}"{" hidden" * (key != start)}>{content(frame)}</div>'
        body = f'<div class="so-explorer" oninput="{escape(_SLIDE)}">{html}</div>'
        self._captioned(body, caption, data, recorded=False)
