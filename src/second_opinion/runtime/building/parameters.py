"""A chapter's parameters: its defaults, a profile's values, then the user's overrides."""

import ast
import difflib
import json
import math
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from second_opinion.errors import InputError
from second_opinion.runtime.paths import ROOT

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_WANTED = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list, such as a,b or 1,2",
    dict: 'a JSON object, such as {"name": 1}',
}


def defaults(study: str) -> dict[str, Any]:
    """The literals in the chapter's ``parameters`` cell, which are the quick profile."""
    import jupytext

    cells = jupytext.read(ROOT / "notebooks" / f"{study}.py", fmt="py:percent").cells
    [cell] = [cell for cell in cells if "parameters" in cell.metadata.get("tags", ())]
    lines: list[Any] = ast.parse(cell.source).body
    names = [ast.unparse(getattr(line, "target", None) or line.targets[0]) for line in lines]
    return {name: ast.literal_eval(line.value) for name, line in zip(names, lines, strict=True)}


def _convert(text: str, like: Any) -> Any:
    """``text`` as a value of the same type as ``like``. Text is never evaluated."""
    match like:
        case bool():
            return _FLAGS[text.strip().lower()]
        case int():
            return int(text)
        case float():
            if not math.isfinite(float(text)):
                raise ValueError(text)
            return float(text)
        case list() | tuple() if text.lstrip().startswith("["):
            return _convert_all(map(str, json.loads(text)), like)
        case list() | tuple():
            return _convert_all(filter(str.strip, text.split(",")), like)
        case dict() | Mapping():
            return {**json.loads(text)}
    return text


def _convert_all(items: Iterable[str], like: Any) -> list[Any]:
    return [_convert(item.strip(), like[0] if like else "") for item in items]


def overrides(pairs: Iterable[tuple[str, str]], known: Mapping[str, Any]) -> dict[str, Any]:
    """``-p NAME VALUE`` pairs, checked against ``known`` and typed like its values."""
    values = {}
    for name, text in pairs:
        if name not in known:
            close = "".join(
                f" Did you mean {m!r}?" for m in difflib.get_close_matches(name, known, 1)
            )
            raise InputError(
                f"There is no parameter {name!r}.{close} Valid ones: {', '.join(known) or 'none'}."
            )
        try:
            values[name] = _convert(text, known[name])
        except (KeyError, TypeError, ValueError) as error:
            wanted = _WANTED.get(type(known[name]), "a value")
            raise InputError(
                f"Parameter {name} needs {wanted}, not {text!r}. Its default is {known[name]!r}."
            ) from error
    return values


def resolve(study: str, profile: str, pairs: Iterable[tuple[str, str]] = ()) -> dict[str, Any]:
    """The values that a run injects: the profile's, then the overrides."""
    known = defaults(study)
    profiles = tomllib.loads((ROOT / "notebooks" / "profiles" / f"{study}.toml").read_text("utf-8"))
    values = profiles.get(profile, {})
    if unknown := values.keys() - known.keys():
        raise InputError(f"profiles/{study}.toml sets {min(unknown)!r}, which is no parameter.")
    return values | overrides(pairs, known)
