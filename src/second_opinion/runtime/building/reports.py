"""Build a report on a user's own data, from the study's notebook in ``notebooks/reports``."""

import os
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from nbformat import NotebookNode

from second_opinion.audit.study import Study
from second_opinion.errors import InputError
from second_opinion.report import document
from second_opinion.runtime.building.execute import execute, read
from second_opinion.runtime.parameters import check_seed, defaults, overrides
from second_opinion.runtime.paths import ROOT
from second_opinion.runtime.progress import tell
from second_opinion.runtime.site import require_ours

PATHS = ("cohort", "validate_on", "export")


def _parameters(study: Study, pairs: Iterable[tuple[str, str]], out: Path) -> dict[str, Any]:
    """The user's parameters, checked, without those that only the chapter has."""
    known = defaults(f"reports/{study.name}")
    given = overrides(pairs, defaults(study.name) | known)
    if ignored := [name for name in given if name not in known]:
        tell(f"A report does not use: {', '.join(ignored)}.")
    values = {name: value for name, value in given.items() if name in known}
    check_seed(values)
    for name in PATHS:
        if name in values:
            values[name] = os.path.expanduser(values[name])  # noqa: PTH111

    if not values["cohort"] or not os.path.exists(values["cohort"]):  # noqa: PTH110
        raise InputError(
            f"The cohort {values['cohort']!r} is no file or folder. Give the path of your data, "
            f"or one of: {', '.join(study.cohorts)}."
        )
    if values.get("validate_on") and not os.path.exists(values["validate_on"]):  # noqa: PTH110
        raise InputError(f"validate_on: {values['validate_on']} does not exist. Check the path.")
    html = (out / "html").resolve()
    if values.get("export") and Path(values["export"]).resolve().is_relative_to(html):
        raise InputError(
            f"export: {values['export']} would put patient-level results inside the report. "
            f"Choose a place outside {html}."
        )
    return values


def _html(output: NotebookNode) -> str:
    data = output.get("data", {})
    if "text/html" in data:
        return document.output(data["text/html"])
    return f"<pre>{escape(output.get('text') or data.get('text/plain', ''))}</pre>"


def build_report(study: Study, profile: str, out: Path, pairs: Iterable[tuple[str, str]]) -> Path:
    """Run the report's notebook, and write its prose and outputs, without its code, as one page."""
    values = _parameters(study, pairs, out)
    require_ours(out / "html")
    out.mkdir(parents=True, exist_ok=True)
    path = ROOT / "notebooks" / "reports" / f"{study.name}.py"
    outputs = iter(execute(path, {"profile": profile} | values))

    markdown = MarkdownIt("commonmark").enable("table")
    cells = read(path).cells
    blocks = []
    for cell in cells:
        if cell.cell_type == "markdown":
            blocks.append(markdown.render(cell.source))
        elif cell.cell_type == "code":
            blocks += map(_html, next(outputs))
    title = cells[0].source.splitlines()[0].lstrip("# ")
    return document.write(out, title, blocks)
