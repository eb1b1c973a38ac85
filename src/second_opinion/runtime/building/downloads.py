"""The notebooks that a reader takes away: each chapter, and its exercises as a sheet to set."""

import base64
import mimetypes
import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from second_opinion.report.markup import data_address
from second_opinion.runtime.building.execute import read, tags

INSTALL = (
    "This notebook comes from the book *Second Opinion*, and needs its Python package. In a clone "
    'of the book\'s repository, run `pip install ".[lab]"`. Then start `jupyter lab` in any '
    "folder. It downloads no data."
)
SHEET = (
    "# Exercises for “{title}”\n\nEach exercise stands alone. Complete the cell that is left open, "
    "then run the one after it, which raises an error until your answer is right."
)
SET = ("exercise", "stub", "check")


def _standalone(cell: NotebookNode, folder: Path) -> NotebookNode:
    """A cell that needs no other file: it carries its images, and links into the book are words."""
    if cell.cell_type == "code":
        return nbformat.v4.new_code_cell(cell.source, metadata={"tags": tags(cell)})
    attachments = {}

    def attach(image: re.Match[str]) -> str:
        file = folder / image[2]
        kind, _ = mimetypes.guess_type(file)
        attachments[file.name] = {kind: base64.b64encode(file.read_bytes()).decode()}
        return f"![{image[1]}](attachment:{file.name})"

    text = re.sub(r"!\[([^\]]*)\]\(([\w./-]+)\)", attach, cell.source)
    text = re.sub(r"(?<!!)\[([^\]]*)\]\((?!https:|#)[^)\s]+\)", r"\1", text)
    copy = nbformat.v4.new_markdown_cell(text, metadata={"tags": tags(cell)})
    if attachments:
        copy.attachments = attachments
    return copy


def _text(path: Path, cells: list[NotebookNode]) -> str:
    """A notebook of these cells, with how to run it after the first."""
    notebook = read(path)
    notebook.cells = [_standalone(cell, path.parent) for cell in cells]
    notebook.cells.insert(1, nbformat.v4.new_markdown_cell(INSTALL))
    for position, cell in enumerate(notebook.cells):
        cell.id = f"cell-{position}"
    return nbformat.writes(notebook)


def notebooks(path: Path) -> dict[str, str]:
    """By file name: a page as a notebook, and its exercises without their solutions, if any."""
    cells = read(path).cells
    found = {f"{path.stem}.ipynb": _text(path, cells)}
    exercises = [cell for cell in cells if set(tags(cell)) & set(SET)]
    if exercises:
        title = re.findall("^# (.*)", cells[0].source, re.MULTILINE)[0]
        opening = nbformat.v4.new_markdown_cell(SHEET.format(title=title))
        found[f"{path.stem}-exercises.ipynb"] = _text(path, [opening, *exercises])
    return found


def links(files: dict[str, str]) -> str:
    """Links that hold their files, since a browser that reads from disk saves no other kind."""
    html = ""
    for name, text in files.items():
        address = data_address("application/x-ipynb+json", text.encode())
        html += f' <a download="{name}" href="{address}">{name}</a>'
    return f'<p class="so-take">Download to run:{html}</p>'
