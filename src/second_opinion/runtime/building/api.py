"""The API reference, read from the library's docstrings without importing it."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from second_opinion.runtime.paths import PACKAGE

TITLES = {
    "icu": "ICU study",
    "crt": "CRT study",
    "care": "Care study",
    "evaluation": "Evaluation",
    "tables": "Reading tables",
    "audit": "Claims and the record",
    "report": "Tables and figures",
}
SHARED = ("runtime/jobs", "runtime/seeds", "runtime/datasets", "runtime/paths", "errors")


def _arguments(node: ast.arguments) -> str:
    return re.sub(r"^self\b(, )?", "", ast.unparse(node))


def _entries(body: list[ast.stmt], kind: str = "function") -> Iterator[str]:
    for node in body:
        if not isinstance(node, ast.FunctionDef | ast.ClassDef) or node.name.startswith("_"):
            continue
        text = ast.get_docstring(node) or ""
        if isinstance(node, ast.ClassDef):
            fields = [ast.unparse(line) for line in node.body if isinstance(line, ast.AnnAssign)]
            starts = [
                f.args for f in node.body if isinstance(f, ast.FunctionDef) and f.name == "__init__"
            ]
            arguments = _arguments(starts[0]) if starts else ", ".join(fields)
            head = f"class:: {node.name}({arguments})"
            text = "\n\n".join([text, *_entries(node.body, "method")])
        elif any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
            head = f"property:: {node.name}"
        else:
            returns = ast.unparse(node.returns or ast.Constant(None))
            head = f"{kind}:: {node.name}({_arguments(node.args)}) -> {returns}"
        yield f".. py:{head}\n\n{indent(text, '   ')}\n"


def _opening(package: str) -> str:
    """A package's docstring, and a link to each name that can be imported from the package."""
    about = ast.get_docstring(ast.parse((PACKAGE / package / "__init__.py").read_bytes()))
    targets = {
        alias.name: ".".join(filter(None, [PACKAGE.name, package, line.module, alias.name]))
        for line in ast.parse((PACKAGE / package / "__init__.pyi").read_bytes()).body
        if isinstance(line, ast.ImportFrom)
        for alias in line.names
    }
    links = [f":py:obj:`~{targets[name]}`" for name in sorted(targets, key=str.lower)]
    return (
        f"{about}\n\n.. rst-class:: so-names\n\n"
        f"Import these from ``{PACKAGE.name}.{package}``, and the rest from their modules: "
        f"{', '.join(links)}.\n"
    )


def _page(title: str, opening: str, files: list[Path]) -> str:
    parts = [f"{title}\n{'=' * len(title)}\n", opening]
    for file in files:
        module = ast.parse(file.read_bytes())
        name = ".".join(file.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")
        parts += [
            f"{name}\n{'-' * len(name)}\n",
            f".. py:module:: {PACKAGE.name}.{name}\n",
        ]
        parts += [f"{ast.get_docstring(module) or ''}\n", *_entries(module.body)]
    return "\n".join(parts)


def _modules(package: str) -> list[Path]:
    """A package's files, with those that open its subpackages."""
    folder = PACKAGE / package
    return sorted([*folder.rglob("[!_]*.py"), *folder.glob("*/__init__.py")])


def pages() -> dict[str, str]:
    """Each page's name and its reStructuredText."""
    found = {name: _page(title, _opening(name), _modules(name)) for name, title in TITLES.items()}
    opening = f"What the three studies share. Import each module from ``{PACKAGE.name}``.\n"
    files = [PACKAGE / f"{name}.py" for name in SHARED]
    return found | {"jobs": _page("Jobs and data sets", opening, files)}
