"""The source files and tables that a piece of code can reach, found by reading its imports."""

import ast
import hashlib
import importlib.machinery
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from second_opinion.runtime.paths import AS_IMPORTED, PACKAGE

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
_TABLES = [path for path in AS_IMPORTED if path.suffix not in (".py", ".pyi")]


@dataclass(frozen=True)
class Source:
    """What one file says."""

    digest: str  # of its code, without docstrings, comments or layout
    imports: frozenset[str]  # dotted names; a relative one starts with dots
    words: frozenset[str]  # its attribute names and strings, with * for a gap in an f-string


@cache
def parse(content: bytes) -> Source:
    """Read the content of a Python file."""
    tree = ast.parse(content)
    imports: set[str] = set()
    words: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Module() | ast.ClassDef() | ast.FunctionDef() if ast.get_docstring(node):
                del node.body[0]
            case ast.Import():
                imports.update(alias.name for alias in node.names)
            case ast.ImportFrom():
                start = "." * node.level + (f"{node.module}." if node.module else "")
                imports.update(start + alias.name for alias in node.names)
            case ast.Call(args=[ast.Constant(value=str(name)), *_]) if _imports_by_name(node):
                imports.add(name)
            case ast.Attribute(attr=word) | ast.Constant(value=str(word)):
                words.add(word)
            case ast.JoinedStr():
                pieces = [x.value if isinstance(x, ast.Constant) else "*" for x in node.values]
                words.add("".join(map(str, pieces)))
    digest = hashlib.sha256(ast.dump(tree).encode()).hexdigest()
    return Source(digest, frozenset(imports), frozenset(words))


def _imports_by_name(call: ast.Call) -> bool:
    return ast.unparse(call.func).endswith(("import_module", "__import__"))


def is_installed(path: Path) -> bool:
    """Whether a file is Python's or another package's, rather than the library's or the user's."""
    if path.is_relative_to(PACKAGE):
        return False
    in_a_package = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_a_package or path.is_relative_to(_STANDARD_LIBRARY)


def _is_plumbing(path: Path) -> bool:
    """Whether a file decides where and when a job runs, and never what it returns."""
    in_runtime = path.is_relative_to(PACKAGE / "runtime") and path.name != "seeds.py"
    return in_runtime or path in (PACKAGE / "errors.py", PACKAGE / "__init__.py")


def _draws(path: Path) -> bool:
    if not path.is_relative_to(PACKAGE):
        return False
    folders = path.relative_to(PACKAGE).with_suffix("").parts
    return folders[0] == "report" or folders[1:2] == ("show",)


def places(name: str, beside: Path | None = None) -> list[Path]:
    """Where a top-level module may lie, without a suffix. Nothing is imported to find out."""
    if name == PACKAGE.name:
        return [PACKAGE]
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        spec = None
    if spec is None:  # a model's file may import its neighbours, which are not on the path
        return [beside / name] if beside else []
    if spec.submodule_search_locations:
        return [Path(folder).resolve() for folder in spec.submodule_search_locations]
    if spec.has_location and spec.origin:
        file = Path(spec.origin).resolve()
        return [file.with_name(file.name.partition(".")[0])]
    return []


@cache
def _exports(package: Path) -> dict[str, list[str]]:
    """For each name that a package of the library exports lazily, the way to its definition."""
    stub = ast.parse(AS_IMPORTED.get(package / "__init__.pyi", b""))
    return {
        alias.asname or alias.name: [*filter(None, (node.module or "").split(".")), alias.name]
        for node in stub.body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }


def _files_at(place: Path, parts: list[str], words: frozenset[str]) -> Iterator[Path]:
    """The files behind ``place.part.part``. Of a whole package, the members among ``words``."""
    exports = _exports(place)
    start = place / "__init__.py"
    if not start.is_file():
        for suffix in (".py", *importlib.machinery.EXTENSION_SUFFIXES):
            if (file := place.with_name(place.name + suffix)).is_file():
                yield file
                return
    if not place.is_dir():
        return
    members = {entry.name.partition(".")[0] for entry in place.iterdir()}
    only_passed_through = place.is_relative_to(PACKAGE) and parts and parts[0] in members
    if start.is_file() and not exports and not only_passed_through:
        yield start
    if not parts or parts == ["*"]:
        named = words & (members | exports.keys()) if not parts else exports.keys()
        ways = [[name] for name in named if name.isidentifier()]
    else:
        ways = [parts]
    for name, *rest in ways:
        name, *rest = exports.get(name, [name]) + rest
        yield from _files_at(place / name, rest, words)


def imported(name: str, words: frozenset[str], importer: Path | None = None) -> Iterator[Path]:
    """The files that a dotted name comes from; for an installed package, the package's place."""
    parts = name.lstrip(".").split(".")
    if level := len(name) - len(name.lstrip(".")):
        if importer:
            yield from _files_at(importer.parents[level - 1], parts, words)
        return
    for place in places(parts[0], importer.parent if importer else None):
        if not is_installed(place):
            yield from _files_at(place, parts[1:], words)
        elif parts[0] not in sys.stdlib_module_names:
            yield place


def _study(path: Path) -> str | None:
    return path.relative_to(PACKAGE).parts[0] if path.is_relative_to(PACKAGE) else None


def _named_tables(module: Path, words: Iterable[str]) -> Iterator[Path]:
    """The published tables, and those of a module's own package, that one of its words names."""
    names = {word.rpartition("/")[2] for word in words}
    # f"{study}_claims" names some tables. The f"{name}.csv" of a function that reads any does not.
    patterns = [name for name in names if "*" in name and re.search(r"\w{5}", name)]
    for table in _TABLES:
        if _study(table) not in (None, _study(module), "_sources"):
            continue
        forms = (table.name, table.stem)
        if any(form in names or any(fnmatchcase(form, p) for p in patterns) for form in forms):
            yield table


def reached(starts: Iterable[Path]) -> frozenset[Path]:
    """``starts``, and all that they import or name, to any depth, that can move a result."""
    starts = frozenset(starts)
    if all(path.is_relative_to(PACKAGE) for path in starts):
        return _reached_in_library(starts)
    return _follow(starts)


@cache  # this process goes on running the library as it was imported, even if that is edited
def _reached_in_library(starts: frozenset[Path]) -> frozenset[Path]:
    return _follow(starts)


def _follow(starts: Iterable[Path]) -> frozenset[Path]:
    waiting = list(starts)
    drawing = any(map(_draws, waiting))
    found: set[Path] = set()
    while waiting:
        path = waiting.pop()
        if path in found or _is_plumbing(path) or (_draws(path) and not drawing):
            continue
        ours = path.is_relative_to(PACKAGE)
        found.add(path)
        if path.suffix != ".py":
            continue
        source = parse(AS_IMPORTED.get(path) or path.read_bytes())
        waiting += _named_tables(path, source.words)
        for name in source.imports:
            # What the library itself imports from other packages is known by its version.
            if not ours or name.startswith((".", PACKAGE.name)):
                waiting += imported(name, source.words, path)
    return frozenset(found)
