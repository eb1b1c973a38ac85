"""An XES event log (IEEE 1849) as a table, with a row for each event in the file's order.

An event's attributes are columns under their keys. Those of its trace are too, both with the usual
prefix ``case:`` and, where the event has no such key, without it.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import pyarrow as pa

from second_opinion.errors import InputError
from second_opinion.tables.archives import reading
from second_opinion.tables.limits import check_limit

NAME = "concept:name"
_OPENING = re.compile(rb"(?s)[^<]{0,9}(?:<\?.*?\?>\s*|<!--.*?-->\s*)*+<(?:\w+:)?log[\s>/]")


def is_xes(data: bytes) -> bool:
    """Whether the file is XML whose root is ``log``."""
    # Without its NULs, the markup of UTF-16 is that of UTF-8.
    return bool(_OPENING.match(data[:20_000].replace(b"\0", b"")))


def read_xes(path: Path, data: bytes) -> dict[str, pa.Array]:
    """Each attribute's values as text, with ``""`` where an event lacks it."""
    columns: dict[str, list[str]] = {}
    count = 0
    # The parser reports an encoding that it lacks as one of the last two.
    with reading(path, ElementTree.ParseError, ValueError, LookupError):
        for count, event in enumerate(_events(data), 1):
            for key in event:
                if key not in columns:
                    columns[key] = [""] * (count - 1)
                    check_limit(path, "columns", len(columns))
            check_limit(path, "cells", count * len(columns))
            for key, cells in columns.items():
                cells.append(event.get(key, ""))
    if not count:
        raise InputError(f"{path}: no trace in it has an event. Export it again, with its traces.")
    return {key: pa.array(cells, pa.large_string()) for key, cells in columns.items()}


def _events(data: bytes) -> Iterator[dict[str, str]]:
    traces = 0
    for _, element in ElementTree.iterparse(io.BytesIO(data)):
        if _tag(element) == "trace":
            traces += 1
            trace = _attributes(element)
            name = trace.pop(NAME, f"trace {traces}")
            case = {f"case:{key}": value for key, value in trace.items()}
            for event in element:
                if _tag(event) == "event":
                    yield trace | case | {f"case:{NAME}": name} | _attributes(event)
            element.clear()
        elif _tag(element) == "log":
            # An event outside any trace names its own case, or is refused for having none.
            yield from (_attributes(event) for event in element if _tag(event) == "event")


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    """An element's own attributes. The items of a list, or of a repeated key, are joined by ;"""
    values: dict[str, list[str]] = {}
    for child in element:
        if key := child.get("key"):
            items = [child] if "value" in child.attrib else _items(child)
            values.setdefault(key, []).extend(item.get("value", "") for item in items)
    return {key: ";".join(items) for key, items in values.items()}


def _items(collection: ElementTree.Element) -> ElementTree.Element:
    """The standard wraps a list's items in ``values``, and OpenXES does not."""
    wrapper = collection.find("{*}values")
    return collection if wrapper is None else wrapper


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
