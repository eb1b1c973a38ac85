"""Lists that are read respectively: "PR, QRS and QT are 160, 98 and 400 ms"."""

import re

from second_opinion.crt.data.rules.cells import CLASS, NUMBER, read_cell
from second_opinion.crt.data.rules.columns import Heading, headings_in, own_column
from second_opinion.crt.data.rules.language import Note, after, before, rule, split_words, words
from second_opinion.crt.data.rules.measures import MEASURES, read_gap
from second_opinion.crt.data.rules.reading import Reading, in_doubt

_UNIT = r"(?:_?(?:[cm]m(?:hg)?|ml(?:/m2)?|cc|bpm|l/min|degrees|beats(?:/| per )min\w*)\b)?"
_ITEM = rf"(?:{NUMBER}{_UNIT}|{CLASS})"
_AND = r"_?(?:,_?(?:and_|&_)?|/|;|and_|&)_*"
_VALUE = rule(_ITEM)
_VALUES = rule(rf"(?<![\w.]){_ITEM}(?:{_AND}{_ITEM}){{1,9}}(?![\w/]| (?:month|year|week))")
_SEPARATOR = rule(r",?_(?:and|&)_|[,/;]")
_LIST_ENDS = rule(r"_*(?:$|[,;)(]|respectively|resp\b|with\b)")
_PLURAL = rule(r"\b(?:are|were|measure)\b")
_NAMES_FOLLOW = rule(r"_?\(| for (?:the )?")
_QUANTITIES = words(
    """edv esv lvedv lvesv sv volume volumes diameter diameters dimension dimensions lvidd lvids
    lvedd lvesd lvedp pressure output index mass age weight bnp p q"""
)


def _items(text: str, offset: int) -> list[tuple[int, str]]:
    """The items of a list of names, each with its place, up to the one after the last "and"."""
    items = []
    position = 0
    last = None
    for separator in _SEPARATOR.finditer(text):
        items.append((offset + position, text[position : separator.start()]))
        position = separator.end()
        if separator[0] not in ",;":
            last = len(items)
    items.append((offset + position, text[position:]))
    return items if last is None else items[: last + 1]


def _is_quantity(item: str) -> bool:
    names_another, _, _ = read_gap(item)
    return names_another or not _QUANTITIES.isdisjoint(split_words(item))


def _headings(items: list[tuple[int, str]]) -> list[Heading] | None:
    """A heading for each item, if the items are times or chambers and not quantities."""
    found = []
    for position, item in items:
        headings = [h for h in headings_in(item) if h.kind != "result"]
        # In "prior and current LV EF" the time tells the items apart, not the chamber.
        headings.sort(key=lambda heading: heading.kind == "left")
        if not headings:
            return None
        found.append(headings[0]._replace(start=position))
    different = {h.words if h.kind in ("date", "later") else h.kind for h in found}
    return found if len(different) == len(found) else None


def _read_values_first(note: Note, start: int, end: int, concept: str) -> list[Reading] | None:
    """The value at the name's place in a list that follows its values: "160/98 ms (PR/QRS)"."""
    text = note.folded
    for values in _VALUES.finditer(text, start - len(before(text, start)), start):
        if link := _NAMES_FOLLOW.match(text, values.end(), start):
            listed = text[link.end() : end] + re.split(r"[);]|\bresp", after(text, end))[0]
            names = _items(listed.rstrip(", "), link.end())
            spans = [value.span() for value in _VALUE.finditer(text, *values.span())]
            if len(names) == len(spans):
                place = sum(position <= start for position, _ in names) - 1
                reading = read_cell(text, *spans[place], concept)
                return [reading] if reading else []
    return None


def read_list(note: Note, start: int, end: int, concept: str) -> list[Reading] | None:
    """The value at the name's place in a list, or ``None`` if the name is in no such list."""
    text = note.folded
    rest = after(text, end)
    values = _VALUES.search(rest) if concept in MEASURES else None
    if concept in MEASURES and not values:
        return _read_values_first(note, start, end, concept)
    if not values or re.search(
        r"\d_?(?:%|ms)|\bbetween\b|^\W*\d\d+ +[a-z]", rest[: values.start()]
    ):
        return None
    spans = [(end + v.start(), end + v.end()) for v in _VALUE.finditer(rest, *values.span())]
    readings = [read_cell(text, *span, concept) for span in spans]
    count = len(spans)
    lead = re.split(r"\d ?(?:%|ms\b)|\b\d{2,3}[,;]|:", before(text, start))[-1]
    names = _items(text[start - len(lead) : end + values.start()], start - len(lead))
    said_so = re.search(r"\bresp(?:ectively)?\b|in that order", lead + rest)

    trailing = re.sub(r",? ?\(?respectively\)?,?", "", rest[values.end() :])
    for items in (names, _items(trailing, 0)):
        if len(items) >= count and (headings := _headings(items[-count:])):
            return own_column(list(zip(headings, readings, strict=True)), note.written)

    if not (said_so or _LIST_ENDS.match(rest, values.end())):
        return None
    listed = names[-count:]
    quantities = [item for position, item in names if _is_quantity(item) or position == start]
    place = sum(position <= start for position, _ in listed) - 1
    others = [item for at, (_, item) in enumerate(listed) if at != place]
    one_more = len(names) > count and _is_quantity(names[-count - 1][1])
    if len(listed) == count and place >= 0 and not one_more:
        if re.search(r"\d", "".join(others)) and not said_so:
            return None
        plural = count > 2 or _PLURAL.search(rest, 0, values.start())
        at_an_end = place == count - 1 or (
            place == 0 and len(names) == count and " by " not in rest
        )
        known = sum(map(_is_quantity, others))
        if known == len(others) or (said_so and known) or (plural and at_an_end):
            of_axes = re.search(r"\bax(?:es|is(?!,))\b", lead + rest[: values.start()])
            reading = None if of_axes and "ms" not in rest else readings[place]
            return [reading] if reading else []
    unequal = len(quantities) > 1 and not re.search(r"\d", rest[: values.start()])
    return in_doubt([r for r in readings if r]) if said_so or unequal else None
