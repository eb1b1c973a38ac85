"""A chapter's listings as a module, so that tests and benchmarks use the code that readers see."""

from functools import cache
from types import ModuleType

import jupytext

from second_opinion.runtime.paths import ROOT


@cache
def listings(study: str) -> ModuleType:
    """What the cells tagged ``method`` in a study's chapter define."""
    path = ROOT / "notebooks" / f"{study}.py"
    module = ModuleType("__main__")  # as in a notebook
    for cell in jupytext.read(path, fmt="py:percent").cells:
        if cell.cell_type == "code" and "method" in cell.metadata.get("tags", ()):
            exec(compile(cell.source, path.name, "exec"), vars(module))
    return module
