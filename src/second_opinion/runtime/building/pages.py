"""A notebook as a page of the book: today's prose, with the outputs of its run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from second_opinion.runtime import cache
from second_opinion.runtime.building.execute import INJECTED, execute, read, strict, tags
from second_opinion.runtime.fingerprints import digest, library_versions
from second_opinion.runtime.paths import PACKAGE, ROOT, record_dir

Outputs = list[list[NotebookNode]]
#: For each of our tags that folds a cell: how, and what the bar calls it.
FOLDED = {
    "solution": ("hide-cell", "the solution"),
    "parameters": ("hide-input", "the parameters"),
    INJECTED: ("hide-input", "the parameters of this build"),
}


def execute_once(path: Path, parameters: Mapping[str, Any]) -> Outputs:
    """Run a notebook that reads only the record, unless it has run on the same code and record."""
    code = [cell.source for cell in read(path).cells if cell.cell_type == "code"]
    files = [PACKAGE, ROOT / "data" / "published", record_dir()]
    key = digest([code, dict(parameters), files, library_versions(), strict()])
    outputs = cache.load(key)
    if outputs is None:
        outputs = execute(path, parameters)
        cache.store(key, outputs)
    return outputs


def _fold(cell: NotebookNode) -> None:
    for tag, (how, name) in FOLDED.items():
        if tag in tags(cell):
            cell.metadata.tags.append(how)
            prompts = {"code_prompt_show": f"Show {name}", "code_prompt_hide": f"Hide {name}"}
            cell.metadata.mystnb = prompts


def assemble(path: Path, outputs: Outputs | None, parameters: Mapping[str, Any]) -> NotebookNode:
    """The notebook to publish. It holds no time or random id, so two builds are equal."""
    notebook = read(path)
    remaining = iter(outputs or [])
    cells = []
    for cell in notebook.cells:
        cell.metadata = nbformat.from_dict({"tags": tags(cell)})
        cells.append(cell)
        if cell.cell_type == "code":
            cell.outputs = next(remaining, [])
        if "parameters" in tags(cell) and parameters:
            lines = [f"{name} = {value!r}" for name, value in parameters.items()]
            source = "\n".join(["# Set for this build", *lines])
            cells.append(nbformat.v4.new_code_cell(source, metadata={"tags": [INJECTED]}))
    for position, cell in enumerate(cells):
        cell.id = f"cell-{position}"
        _fold(cell)
    notebook.cells = cells
    return notebook
