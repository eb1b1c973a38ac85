"""Our additions to Sphinx: claims in the search, and each page's downloads and source."""

import os
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.config import Config

from second_opinion.audit.record import load_record
from second_opinion.runtime.building import downloads, signatures
from second_opinion.runtime.paths import ROOT

#: The pages that are offered as notebooks. The others only show the record.
RUNNABLE = ("notebooks/", "book/methods")


def _find_scorer(app: Sphinx, config: Config) -> None:
    """Sphinx looks for the search's scorer in the working folder, which may be any."""
    config.html_search_scorer = str(app.srcdir / config.html_search_scorer)


def _index_claims(app: Sphinx, doctree: nodes.document) -> None:
    """The search ranks an index entry above all else, so a pasted claim finds its own card."""
    if app.env.docname == "book/findings":
        claims = load_record().claims
        # A pair of entries is split at its first semicolon alone, so a claim may hold more.
        entries = [("single", f"claim; {c.claim}", c.id, "main", None) for c in claims.itertuples()]
        entries += [("single", id, id, "main", None) for id in claims["id"]]
        doctree += addnodes.index(entries=entries)


def _source(page: str) -> str:
    """A page's source in the repository, or nothing for one that Sphinx makes."""
    stem = "book/index" if page == "index" else page
    for name in (f"{stem}.py", f"{stem}.md", f"{stem}.rst"):
        if (ROOT / name).exists():
            return name
    return ""


def _add_links(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    source = _source(page)
    if page.startswith(RUNNABLE):
        files = downloads.notebooks(ROOT / source)
        (app.outdir / "downloads").mkdir(exist_ok=True)
        for name, text in files.items():
            (app.outdir / "downloads" / name).write_text(text, "utf-8")
        context["body"] = context["body"].replace("</h1>", f"</h1>{downloads.links(files)}", 1)
    if source and os.environ.get("GITHUB_SHA"):
        repository = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}".format_map(os.environ)
        address = f"{repository}/blob/{os.environ['GITHUB_SHA']}/{source}"
        context["body"] += f'<p class="so-take"><a href="{address}">This page\'s source</a></p>'


def setup(app: Sphinx) -> dict[str, Any]:
    """Called by Sphinx, because ``_config.yml`` names this module."""
    app.connect("config-inited", _find_scorer)
    app.connect("autodoc-process-signature", signatures.shorten)
    app.connect("doctree-read", _index_claims)
    app.connect("html-page-context", _add_links)
    return {"parallel_read_safe": True}
