"""Tables whose cells are marked off by bars, tabs or runs of spaces, and so may hold any text."""

import re
from functools import lru_cache

from second_opinion.crt.data.rules.cells import read_cell
from second_opinion.crt.data.rules.columns import RANKS, Heading, headings_in, own_column
from second_opinion.crt.data.rules.context import DATE
from second_opinion.crt.data.rules.language import Note, after, before, rule
from second_opinion.crt.data.rules.measures import MEASURES
from second_opinion.crt.data.rules.reading import CURRENT, EARLIER, UNREAL, Reading

LOOK_BACK = 2500  # characters from a row up to its table's header
RULED_LINE = re.compile(r"[ |+=_:-]*")
BARRED = re.compile(r"(?:^|(?<=\|))[^|]*")
SPACED = re.compile(r"\S+(?: \S+)*")
_NOT_A_VALUE = rule(
    rf"{DATE}|\d\d?[_-]?[myw][a-z]*|[234]d|(?:echo|study|visit|month|year|week) \d\d?"
)
_HAS_DIGIT = re.compile(r"\d")

#: Where a cell starts and ends in the note, and the heading above it.
Cell = tuple[int, int, Heading]


def _heading_of(cell: re.Match[str]) -> Heading:
    """What a header's cell says. The telling word may come last: "result (prior)", "latest ref"."""
    if cell[0].lstrip().startswith(("mild", "moderate", "severe")):  # a grading table
        return Heading("reference", cell[0], *cell.span())
    found = headings_in(cell[0]) if len(cell[0].split()) < 6 else ()
    references = [heading for heading in found if heading.kind == "reference"]
    telling = [heading for heading in found if heading.kind not in ("result", "left")]
    unknown = Heading("unknown", cell[0].strip(), 0, 0)
    return [*references, *telling, *found, unknown][0]._replace(start=cell.start())


@lru_cache(maxsize=1024)
def _as_header(line: str, split: re.Pattern[str]) -> list[Heading]:
    """The heading in each cell of ``line``; empty if it holds values."""
    if _HAS_DIGIT.search(_NOT_A_VALUE.sub("", line)) or line.endswith("."):
        return []
    return [_heading_of(cell) for cell in split.finditer(line)]


def _header_above(lines: str, offset: int, split: re.Pattern[str]) -> list[Heading]:
    """The nearest line of the table with two different headings, or else a top line with one.

    A row such as "wall motion | normal | normal" is thus no header.
    """
    header: list[Heading] = []
    known: set[str] = set()
    for line in lines[max(0, offset - LOOK_BACK) : offset].split("\n")[-2::-1]:
        if RULED_LINE.fullmatch(line):
            continue
        if len(split.findall(line)) < 2:
            break
        header = _as_header(line, split)
        known = {heading.words for heading in header if heading.kind != "unknown"}
        if len(known) > 1:
            break
    return header if known else []


def _row(lines: str, start: int) -> list[Cell]:
    """The cells of the line that holds ``start``, if it is a row with as many as its header."""
    lead = before(lines, start)
    row = lead + after(lines, start)
    offset = start - len(lead)
    if "|" not in row and "  " not in row.strip():
        return []
    split = BARRED if "|" in row else SPACED
    cells = list(split.finditer(row))
    header = _header_above(lines, offset, split)
    if len(header) == len(cells) - 1 > 0 and header[0].start > 1:
        header = [Heading("unknown", "", 0, 0), *header]  # the column of names has no heading
    if len(header) != len(cells):
        return []
    pairs = zip(cells, header, strict=True)
    return [(offset + cell.start(), offset + cell.end(), above) for cell, above in pairs]


def _own_half(cells: list[Cell], place: int) -> list[Cell]:
    """The other cells of a row. If two tables stand side by side, only those of this one."""
    _, _, over_name = cells[place]
    starts = [at for at, (_, _, above) in enumerate(cells) if above.words == over_name.words]
    if len(starts) == 1 or not over_name.words:
        return cells[:place] + cells[place + 1 :]
    return cells[place + 1 : min((at for at in starts if at > place), default=None)]


def read_grid(note: Note, start: int, end: int, concept: str) -> list[Reading] | None:
    """The values in the row that has the name at ``start:end`` in a cell of its own."""
    cells = _row(note.lines, start)
    place = next((at for at, (first, last, _) in enumerate(cells) if first <= start < last), None)
    if place is None:
        return None
    rest = re.sub(r"\(.*\)|[234]d", "", note.lines[end : cells[place][1]])
    if concept in MEASURES and read_cell(rest, 0, len(rest), concept):
        return None
    columns = []
    for first, last, heading in _own_half(cells, place):
        reading = read_cell(note.lines, first, last, concept)
        # Under an unknown heading, only a cell that is nothing but a value counts.
        bare = reading and not re.search("[a-z]{5}", note.lines[first:last])
        if heading.kind != "unknown" or (bare and first > start):
            columns.append((heading, reading))
    if not any(cell for _, cell in columns):
        return None
    return own_column(columns, note.written)


def column_standing(note: Note, start: int) -> str:
    """What the heading above makes of a whole statement in one cell, such as "EF 20%"."""
    cells = _row(note.lines, start)
    above = next((heading for first, last, heading in cells if first <= start < last), None)
    known = [cell for cell in cells if cell[2].kind != "unknown"]
    if above is None or above.kind == "unknown" or len(known) < 2:
        return CURRENT
    if above.kind not in RANKS:
        return UNREAL
    columns = [(h, Reading(0, first, last, CURRENT)) for first, last, h in known]
    statuses = [r.status for r in own_column(columns, None) if r.start <= start < r.end]
    return EARLIER if above.kind != "result" and statuses == [EARLIER] else CURRENT
