"""A report as one HTML file that needs nothing beside it, and prints well."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

from second_opinion.report import page
from second_opinion.runtime.site import publishing, require_ours

FOOTER = "Made with Second Opinion. For research and teaching; not for decisions about a patient."


def output(html: str) -> str:
    """What a cell showed, in the frame that the book's style sheet expects."""
    return f'<div class="cell_output">{html}</div>'


def write(folder: Path, title: str, blocks: Iterable[str]) -> Path:
    """Write pieces of HTML as ``folder/html/index.html``, in place of an earlier report or book."""
    body = "\n".join(blocks)
    text = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title>{page.style_sheet('document.css')}</head>\n"
        f'<body><main class="bd-content">{body}</main><footer>{FOOTER}</footer></body></html>\n'
    )
    with publishing(folder / "html") as draft:
        (draft / "index.html").write_text(text, "utf-8")
    return folder / "html" / "index.html"


@contextmanager
def writing(folder: Path, title: str) -> Iterator[None]:
    """Outside a notebook: all that is shown within the block becomes a report in ``folder``."""
    require_ours(folder / "html")
    shown: list[str] = []
    token = page.OUTLET.set(shown.append)
    try:
        yield
    finally:
        page.OUTLET.reset(token)
    write(folder, title, [f"<h1>{escape(title)}</h1>", *map(output, shown)])
