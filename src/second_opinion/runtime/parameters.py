"""A notebook's parameters: its defaults, and the user's overrides."""

import ast
import difflib
import json
import math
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
    dict: 'a JSON object of texts or numbers, such as {"name": 1}',
}


def defaults(notebook: str) -> dict[str, Any]:
    """The literals in the ``parameters`` cell of a notebook, such as ``icu`` or ``reports/icu``."""
    import jupytext

    cells = jupytext.read(ROOT / "notebooks" / f"{notebook}.py", fmt="py:percent").cells
    [cell] = [cell for cell in cells if "parameters" in cell.metadata.get("tags", ())]
    values = {}
    for line in ast.parse(cell.source).body:
        match line:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                try:
                    values[name] = ast.literal_eval(value or "None")
                except ValueError as error:
                    raise InputError(
                        f"{notebook}.py: the parameter {name} must be a plain number, text, list "
                        "or mapping. Compute with it in a later cell."
                    ) from error
    return values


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
            mapping = {**json.loads(text)}
            if not all(isinstance(value, str | int | float | list) for value in mapping.values()):
                raise ValueError(text)
            return mapping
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


def check_seed(values: Mapping[str, Any]) -> None:
    """Refuse a ``seed`` that NumPy, scikit-learn or gensim would."""
    if not 0 <= values.get("seed", 0) < 2**31:
        raise InputError(f"Parameter seed is {values['seed']}. Give one from 0 to {2**31 - 1:,}.")
