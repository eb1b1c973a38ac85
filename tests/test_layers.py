"""Data flows one way, and so do imports."""

import ast
from graphlib import TopologicalSorter

import pytest

from second_opinion import STUDIES
from second_opinion.runtime.paths import PACKAGE

ORDER = [
    ["errors"],
    ["runtime"],
    ["evaluation"],
    ["audit"],
    ["tables"],
    ["report"],
    list(STUDIES),
    ["runtime.building"],
    ["cli"],
    ["__main__"],
]
RANK = {layer: rank for rank, layers in enumerate(ORDER) for layer in layers}
DRAWING = ("second_opinion.report", "matplotlib", "seaborn")


def name_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


def imports_of(path):
    found = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {f"{node.module}.{alias.name}" for alias in node.names}
    return found


IMPORTS = {name_of(path): imports_of(path) for path in PACKAGE.rglob("*.py")}


def layer_of(name):
    layers = [layer for layer in RANK if f"{name}.".startswith(f"second_opinion.{layer}.")]
    return max(layers, key=len, default=None)


def test_a_module_imports_only_its_own_layer_and_lower_ones():
    upwards = []
    for module, names in IMPORTS.items():
        for name in names:
            mine, theirs = layer_of(module), layer_of(name)
            if mine and theirs and mine != theirs and RANK[theirs] >= RANK[mine]:
                upwards.append(f"{module} imports {name}")
    assert upwards == []
    assert [module for module in IMPORTS if not layer_of(module)] == ["second_opinion.__init__"]


@pytest.mark.parametrize("study", STUDIES)
def test_only_show_draws(study):
    drawing = [
        module
        for module, names in IMPORTS.items()
        if layer_of(module) == study and any(name.startswith(DRAWING) for name in names)
    ]
    assert drawing
    assert [module for module in drawing if ".show." not in module] == []


def test_no_two_modules_import_each_other_however_indirectly():
    graph = {
        module: {name if name in IMPORTS else name.rpartition(".")[0] for name in names}
        for module, names in IMPORTS.items()
    }
    order = list(TopologicalSorter(graph).static_order())  # raises on a cycle, and names it
    assert order.index("second_opinion.errors") < order.index("second_opinion.cli")
