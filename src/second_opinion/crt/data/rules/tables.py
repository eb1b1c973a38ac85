"""Values in tables, where a heading says which is the result, the prior value or the normal range.

A finding's name may start a row, or head a column. Each reader returns ``None`` if the name is in
no such table.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from second_opinion.crt.data.rules.cells import BLANK, CLASS, NO, NUMBER, UNIT, YES, read_cell
from second_opinion.crt.data.rules.columns import HEADING, Heading, headings_in, own_column
from second_opinion.crt.data.rules.context import DATE
from second_opinion.crt.data.rules.grids import BARRED, LOOK_BACK, RULED_LINE, SPACED
from second_opinion.crt.data.rules.language import (
    REACH,
    Note,
    after,
    before,
    rule,
    split_words,
    words,
)
from second_opinion.crt.data.rules.measures import MEASURES, bound, read_gap, width
from second_opinion.crt.data.rules.reading import Reading, in_doubt, one_of

Span = tuple[int, int]
_MOST_CELLS = 12  # in a row, or in a column

_VALUES = {"lvef": NUMBER, "qrs": NUMBER, "nyha": f"{CLASS}|{NUMBER}"}
_VALUES |= dict.fromkeys(("lbbb", "sinus_rhythm"), f"{YES}|{NO}")
_CELLS = {
    concept: rule(rf"[(\[]?(?:{value}|{BLANK})(?![a-z\d/])[)\]]?")
    for concept, value in _VALUES.items()
}
# The rest of a row's name: "(%)", ", biplane", "(A4C):", "duration in ms".
_REST_OF_NAME = rule(
    rf"""(?:[_,;.:|=%/]|-(?=_?[a-z])|[(\[](?:%|[\w_,%'-]*[a-z][\w_,%'-]*)[)\]]|[234]d\b|a[24]c\b
    |(?!(?:{CLASS}|yes|no|y|n|present|absent|{BLANK})\b)[a-z']++){{0,80}}+"""
)
_BETWEEN_CELLS = rule(rf"(?:[_|;,/*↑↓]|\(?(?:{UNIT}|(?:[lha]|low|high|abnormal)\b)\)?)*+")
_NEXT_LINE = rule(rf"(?:_*\n_*(?:{UNIT})(?=\n))?_*\n\s{{0,20}}")
_IN_TABLE = re.compile(rf"{RULED_LINE.pattern}|.*\d.*")
_ROW_ENDS = rule(r"\.?_*(?:\n|$)|\._|(?<=__)|(?<=[|;])|(?<=[|;]_)")
# Words in a header that name no column of values.
_FILLERS = words(
    """unit units flag flags study exam echo ecg visit date adult male female men women method
    comment status interval of vs versus and at ms msec s crt implant"""
)
# The kinds of heading that can finish another: "normal range", "prior value", "last (3/4/2015)".
_FINISHED_BY = {"reference": {"reference"}, "result": {"result"}} | dict.fromkeys(
    ("earlier", "baseline", "later", "current"), {"result", "date", "later"}
)


def _cells(lines: str, position: int, concept: str, stacked: bool) -> tuple[list[Span], int]:
    """The cells from ``position`` on, and where they end. ``stacked`` cells have a line each."""
    cells: list[Span] = []
    while len(cells) < _MOST_CELLS and (cell := _CELLS[concept].match(lines, position)):
        gap = _BETWEEN_CELLS.match(lines, cell.end(), cell.end() + REACH)
        position = gap.end() if gap else cell.end()
        if stacked and after(lines, position):
            break
        cells.append(cell.span())
        if stacked and (below := _NEXT_LINE.match(lines, position)):
            position = below.end()
    return cells, position


def _joined(line: str, run: list[Heading]) -> list[Heading]:
    """The headings, with those of two words taken as one."""
    joined = run[:1]
    for previous, heading in zip(run, run[1:], strict=False):
        close = line[previous.end : heading.start] in (" ", " (", ". ", ": ")
        finishes = heading.kind in _FINISHED_BY.get(previous.kind, ())
        if close and (finishes or heading.words.startswith("value")):
            joined[-1] = joined[-1]._replace(end=heading.end)
        else:
            joined.append(heading)
    return joined


@lru_cache(maxsize=1024)
def _headers(line: str) -> list[list[Heading]]:
    """The ways to read a part of ``line`` as two or more headings, likeliest first."""
    found = headings_in(line)
    if not {"left", "right"} <= {heading.kind for heading in found}:
        found = tuple(heading for heading in found if heading.kind not in ("left", "right"))
    runs: list[list[Heading]] = []
    for heading in found:
        gap = line[runs[-1][-1].end : heading.start] if runs else ""
        if runs and _FILLERS.issuperset(split_words(gap)) and not re.search(r"\d", gap):
            runs[-1].append(heading)
        else:
            runs.append([heading])
    readings = []
    for run in reversed(runs):
        readings += [_joined(line, run), run]
    return [reading for reading in readings if len(reading) > 1]


def _lines_above(lines: str, start: int, stacked: bool) -> list[str]:
    """The lines up to ``start``, nearest first. A ``stacked`` header's lines are joined."""
    above = lines[max(0, start - LOOK_BACK) : start]
    return [above.replace("\n", "|")] if stacked else above.split("\n")[::-1]


def _is_normal_range(lines: str, cell: Reading, concept: str) -> bool:
    """Whether a cell is a bound or a wide range, and lies among healthy values."""
    if concept not in ("lvef", "qrs"):
        return False
    measure = MEASURES[concept]
    wide = width(lines, cell.start, cell.end, measure) > measure.tolerance
    healthy = cell.value >= 50 if concept == "lvef" else cell.value <= 120
    return healthy and bool(wide or bound(lines, cell.start, cell.end))


def _read_short_row(
    note: Note, start: int, cells: list[Span], concept: str
) -> list[Reading] | None:
    """A row with fewer cells than the header just above it has columns: placed by alignment."""
    lead, *above = _lines_above(note.lines, start, stacked=False)
    row = lead + after(note.lines, start)
    in_words = (line for line in above if _headers(line) or not _IN_TABLE.fullmatch(line))
    header = next(in_words, "")
    is_grid = "|" in row and row.count("|") == header.count("|")
    if is_grid or not _headers(header) or header.endswith("."):
        return None
    headings = _headers(header)[0]
    readings = [read_cell(note.lines, *cell, concept) for cell in cells]
    results = [r for r in readings if r and not _is_normal_range(note.lines, r, concept)]
    offset = start - len(lead)
    columns: dict[Heading, Reading | None] = dict.fromkeys(headings)
    for result in results:
        first, last = result.start - offset, result.end - offset
        over = [heading for heading in headings if heading.start <= last and first <= heading.end]
        if len(over) != 1 or "  " not in row.strip():
            # The cells cannot be placed. That matters only if one could be an earlier value.
            timed = [heading for heading in headings if heading.kind not in ("reference", "change")]
            return in_doubt(results) if len(timed) > 1 and ":" not in row else None
        columns[over[0]] = result
    return own_column(list(columns.items()), note.written)


def _read_bare_row(lines: str, cells: list[Span], concept: str) -> list[Reading] | None:
    """A row without a header. A normal range shows by its shape; other columns cannot be told."""
    if concept not in MEASURES:
        return None
    cells = [(first, last) for first, last in cells if lines[first] not in "([+-"]
    readings = [reading for cell in cells if (reading := read_cell(lines, *cell, concept))]
    results = [reading for reading in readings if not _is_normal_range(lines, reading, concept)]
    return one_of(results) if len(readings) > 1 and results else None


def read_row(note: Note, start: int, end: int, concept: str) -> list[Reading] | None:
    """The values in the row that the name at ``start:end`` begins."""
    lines = note.lines
    rest = _REST_OF_NAME.match(lines, end)
    position = rest.end() if rest else end
    stacked = _NEXT_LINE.match(lines, position)
    cells, row_end = _cells(lines, stacked.end() if stacked else position, concept, bool(stacked))
    ends_line = lines[row_end : row_end + 1] in "\n"
    if not cells or (len(cells) == 1 and (stacked or not ends_line)):
        return None
    names_another, linked, _ = read_gap(re.sub(r"\(.*\)", "", lines[end:position]))
    if names_another or not (linked or ends_line):
        return None
    ends_row = ends_line or _ROW_ENDS.match(lines, row_end)
    if not ends_row and ", " in lines[position:row_end]:  # "EF 35%, 70% stenosis"
        return None
    if len(cells) > 1:
        readings = [read_cell(lines, *cell, concept) for cell in cells]
        for line in _lines_above(lines, start, bool(stacked)):
            for headings in [] if line.endswith(".") else _headers(line):
                if len(headings) == len(cells):
                    return own_column(list(zip(headings, readings, strict=True)), note.written)
    if ends_line and (placed := _read_short_row(note, start, cells, concept)) is not None:
        return placed
    if stacked or ends_row or len(cells) > 2:
        return _read_bare_row(lines, cells, concept)
    return None


_SPLITS = [  # the ways to cut a line into cells, surest first
    BARRED,
    re.compile(r"(?:^|(?<=[,;]))[^,;]*"),
    SPACED,
    rule(
        rf"""(?:ejection fraction|lv ef|heart rate|vent\.? rate|sinus rhythm|{DATE}
        |\d\d? (?:month|year|week)s?|{NUMBER}(?!\S)|\S+)
        (?:_(?:\([^)]*\)|(?:duration|dur|interval|class|study|echo|ms|bpm|ml|[cm]m)\b|%))*"""
    ),
]


def _rows_below(lines: str, position: int) -> Iterator[tuple[int, str]]:
    """Where each line after ``position`` starts, and its text, without rules, blanks or units."""
    for _ in range(_MOST_CELLS):
        position += 1
        row = after(lines, position)
        if not RULED_LINE.fullmatch(re.sub(r"\([a-z%]+\)", "", row)):
            yield position, row
        position += len(row)


def _column(
    lines: str, start: int, end: int, split: re.Pattern[str], concept: str
) -> list[tuple[Heading, Reading | None]]:
    """The cells below the name at ``start:end``, each with the heading that begins its row."""
    lead = before(lines, start)
    header = lead + after(lines, start)
    names = [cell.span() for cell in split.finditer(header)]
    to_the_right = sum(first > len(lead) + end - start - 1 for first, _ in names)
    own_cell = next((header[first:last] for first, last in names if last > len(lead)), "")
    qualifiers = [h for h in headings_in(own_cell) if h.kind != "left"]  # "Normal LVEF"
    column = []
    for position, row in _rows_below(lines, start + len(header) - len(lead)):
        cells = list(split.finditer(row))
        label = next((cell[0].strip() for cell in cells if cell[0].strip()), "")
        labels = headings_in(label)
        unnamed_labels = bool(labels) and len(cells) == len(names) + 1
        if len(cells) < 2 or not (len(cells) == len(names) or unnamed_labels):
            break
        cell = cells[-1 - to_the_right]
        if not (_CELLS[concept].fullmatch(cell[0].strip()) or not cell[0].strip()):
            break
        dates = [h for h in headings_in(row[: cell.start()]) if h.kind == "date"]
        heading = [*labels, *dates, *qualifiers, Heading("result", "", 0, 0)][0]
        reading = read_cell(lines, position + cell.start(), position + cell.end(), concept)
        column.append((heading._replace(start=position), reading))
    return column


def read_column(note: Note, start: int, end: int, concept: str) -> list[Reading] | None:
    """The values in the column that the name at ``start:end`` heads."""
    rest = after(note.lines, end)
    answered = ":" in before(note.lines, start) or re.search(r"\b\d+\b|:|\.$", rest)
    if answered or not note.lines.startswith("\n", end + len(rest)):
        return None
    for split in _SPLITS:
        column = _column(note.lines, start, end, split, concept)
        if any(reading for _, reading in column):
            return own_column(column, note.written)
    return None


_BEFORE_LABEL = rule(
    r"""(?:[\s:,;|*•(/-]|%\)|ms\)|(?:duration|class|trend|history|at|on|in|and)\b
    |(?:method|technique|units?|flag|status):[^\n;,]{0,40}){0,40}"""
)
_AFTER_LABEL = rule(
    r"(?:[_:=|).]|-_|\([^()]*\)|(?:ranges?|values?|study|echo|ecg|ef|lvef)\b){0,40}"
)
_BEFORE_VALUE = rule(
    r"(?:[_:,;)=>→/-]|(?:duration|class|trend|was|is|of|and|to|vs|versus|from)\b){0,20}"
)
_AFTER_VALUE = rule(r"(?:[_(]|(?:at|on|in|the)\b){0,8}")


def _labelled(
    lines: str, position: int, concept: str, label_first: bool
) -> list[tuple[Heading, Reading | None]]:
    """The values from ``position`` on that each have a label before them, or each after."""
    parts = [_BEFORE_VALUE, _CELLS[concept], _AFTER_VALUE, HEADING]
    if label_first:
        parts = [_BEFORE_LABEL, HEADING, _AFTER_LABEL, _CELLS[concept]]
    columns: list[tuple[Heading, Reading | None]] = []
    while len(columns) < _MOST_CELLS:
        found = {}
        for part in parts:
            if not (match := part.match(lines, position)):
                return columns
            found[part] = match
            position = match.end()
        label = found[HEADING]
        # After a value and outside brackets, these words may describe it or lead to the next one.
        describes = not label_first and label.lastgroup in ("stress", "rest", "reference", "result")
        if describes and lines[label.start() - 1 : label.end() + 1] != f"({label[0]})":
            break
        heading = Heading(str(label.lastgroup), label[0], *label.span())
        columns.append((heading, read_cell(lines, *found[_CELLS[concept]].span(), concept)))
    return columns


def read_labelled(note: Note, start: int, end: int, concept: str) -> list[Reading] | None:
    """Values with a heading each: "EF: prior 20%, current 38%", "EF 20% before and 38% after"."""
    for label_first in (True, False):
        columns = _labelled(note.lines, end, concept, label_first)
        is_field = any(h.kind == "result" and note.lines[h.end] == ":" for h, _ in columns[:1])
        if len(columns) > 1 or is_field:
            return own_column(columns, note.written)
    return None
