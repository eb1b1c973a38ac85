"""Values in tables, where a heading says which is the result, the prior value or the normal range.

A finding's name may start a row, or head a column. Each reader returns ``None`` if the name is in
no such table.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from second_opinion.crt.data.rules.cells import (
    BLANK,
    CLASS,
    NO,
    NUMBER,
    UNIT,
    YES,
    in_doubt,
    one_of,
    read_cell,
)
from second_opinion.crt.data.rules.columns import HEADING, Heading, headings_in, own_column
from second_opinion.crt.data.rules.context import DATE
from second_opinion.crt.data.rules.grids import BARRED, LOOK_BACK, RULED_LINE, SPACED, heading_of
from second_opinion.crt.data.rules.language import (
    REACH,
    Note,
    Reading,
    after,
    before,
    rule,
    split_words,
    words,
)
from second_opinion.crt.data.rules.measures import MEASURES, bound, read_gap, width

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
        if previous.kind == "later" and heading.kind == "later":
            finishes = False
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
        if not split_words(line[: run[0].start]):  # "Finding" or "Patient" may head the names
            heads_names = run[0].kind == "result" or run[0].words.startswith("criteri")
            readings.append(_joined(line, run[1:]) if heads_names else [])
    return [reading for reading in readings if len(reading) > 1]


def _lines_above(lines: str, start: int, stacked: bool) -> list[str]:
    """The lines up to ``start``, nearest first. A ``stacked`` header's lines are joined."""
    above = lines[max(0, start - LOOK_BACK) : start]
    return [above.replace("\n", "|")] if stacked else above.split("\n")[::-1]


def _word_for_word(lines: str, start: int, count: int) -> list[Heading]:
    """The headings of a table with one word over each of ``count`` cells, some of them unknown."""
    above = _lines_above(lines, start, stacked=False)[1:]
    header = next((line for line in above if not re.search(r"\d|^[ |+=_:-]*$", line)), "")
    headings = [heading_of(word) for word in re.finditer(r"[^\s|,;]+", header)]
    known = any(heading.kind != "unknown" for heading in headings[1:])
    is_header = known and len(headings) == count + 1 and not re.search(r"[.:]", header)
    return headings[1:] if is_header else []


def _is_normal_range(lines: str, cell: Reading, concept: str) -> bool:
    """Whether a cell is a bound or a wide range, and lies among healthy values."""
    if concept not in ("lvef", "qrs"):
        return False
    measure = MEASURES[concept]
    wide = width(lines, cell.start, cell.end, measure) > measure.tolerance
    healthy = cell.value >= 50 if concept == "lvef" else cell.value <= 120
    return healthy and bool(wide or bound(lines, cell.start, cell.end))


def _heading_over(header: str, headings: list[Heading], row: str, cell: Span) -> Heading | None:
    """The heading above ``row[cell[0]:cell[1]]``, by the lines' separators or their alignment."""
    for separator in "|;,":
        if separator in header and header.count(separator) == row.count(separator):
            place = row.count(separator, 0, cell[0])
            above = [h for h in headings if header.count(separator, 0, h.start) == place]
            return above[0] if above else None
    if "  " in header.strip() and "  " in row.strip():
        above = [h for h in headings if h.start <= cell[1] and cell[0] <= h.end]
        return above[0] if len(above) == 1 else None
    return None


def _read_short_row(
    note: Note, start: int, cells: list[Span], concept: str
) -> list[Reading] | None:
    """A row with fewer cells than the header just above it has columns."""
    lead, *above = _lines_above(note.lines, start, stacked=False)
    for header in above:
        if _headers(header) or not (RULED_LINE.fullmatch(header) or re.search(r"\d", header)):
            break
    else:
        return None
    if not _headers(header) or header.endswith("."):
        return None
    headings = _headers(header)[0]
    offset = start - len(lead)
    row = lead + after(note.lines, start)
    columns: dict[Heading, Reading | None] = dict.fromkeys(headings)
    readings = [read_cell(note.lines, *cell, concept) for cell in cells]
    for (first, last), reading in zip(cells, readings, strict=True):
        heading = _heading_over(header, headings, row, (first - offset, last - offset))
        if heading is None or columns[heading]:
            break
        if (
            reading
            and heading.kind != "reference"
            and _is_normal_range(note.lines, reading, concept)
        ):
            return in_doubt([reading])
        columns[heading] = reading
    else:
        return own_column(list(columns.items()), note.written)
    # The cells cannot be placed. That matters only if one of them could be an earlier value.
    results = [r for r in readings if r and not _is_normal_range(note.lines, r, concept)]
    timed = [h for h in headings if h.kind not in ("reference", "change")]
    if len(results) == len(timed):
        return own_column(list(zip(timed, results, strict=True)), note.written)
    if not results:  # only the normal range is filled in
        return []
    return in_doubt(results) if len(timed) > 1 and ":" not in row else None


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
        if ends_line and (headings := _word_for_word(lines, start, len(cells))):
            return own_column(list(zip(headings, readings, strict=True)), note.written)
    if ends_line and (placed := _read_short_row(note, start, cells, concept)) is not None:
        return placed
    if stacked or ends_row or len(cells) > 2:
        return _read_bare_row(lines, cells, concept)
    return None


_ANY_VALUE = rule(rf"{NUMBER}|{CLASS}|{YES}|{NO}|{BLANK}")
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
        plain_row = len(cells) > 2 and split is not _SPLITS[-1]
        if not (labels or plain_row or _ANY_VALUE.fullmatch(label)):
            break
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
    if not note.lines.startswith("\n", end + len(rest)) or re.search(r"\b\d+\b|:|\.$", rest):
        return None
    if ":" in before(note.lines, start):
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


_BEFORE_VALUE = rule(r"(?:[_:,;)=>→/-]|(?:duration|class|was|is|of|and|to|vs|versus|from)\b){0,20}")
_AFTER_VALUE = rule(r"(?:[_(]|(?:at|on|in|the)\b){0,8}")


def _labels_first(lines: str, position: int, concept: str) -> list[tuple[Heading, Reading | None]]:
    columns: list[tuple[Heading, Reading | None]] = []
    while len(columns) < _MOST_CELLS:
        gap = _BEFORE_LABEL.match(lines, position)
        label = HEADING.match(lines, gap.end()) if gap else None
        gap = _AFTER_LABEL.match(lines, label.end()) if label else None
        cell = _CELLS[concept].match(lines, gap.end()) if gap else None
        if not label or not cell:
            break
        heading = Heading(str(label.lastgroup), label[0], *label.span())
        columns.append((heading, read_cell(lines, *cell.span(), concept)))
        position = cell.end()
    return columns


def _labels_last(lines: str, position: int, concept: str) -> list[tuple[Heading, Reading | None]]:
    columns: list[tuple[Heading, Reading | None]] = []
    while len(columns) < _MOST_CELLS:
        gap = _BEFORE_VALUE.match(lines, position)
        cell = _CELLS[concept].match(lines, gap.end()) if gap else None
        gap = _AFTER_VALUE.match(lines, cell.end()) if cell else None
        label = HEADING.match(lines, gap.end()) if gap else None
        if not cell or not label:
            break
        # Outside brackets, these words may describe the value or lead to the next one.
        describes = label.lastgroup in ("stress", "rest", "reference", "result")
        if describes and lines[label.start() - 1 : label.end() + 1] != f"({label[0]})":
            break
        heading = Heading(str(label.lastgroup), label[0], *label.span())
        columns.append((heading, read_cell(lines, *cell.span(), concept)))
        position = label.end()
    return columns


def read_labelled(note: Note, start: int, end: int, concept: str) -> list[Reading] | None:
    """Values with a heading each: "EF: prior 20%, current 38%", "EF 20% before and 38% after"."""
    for labelled in (_labels_first, _labels_last):
        columns = labelled(note.lines, end, concept)
        is_field = (
            columns and columns[0][0].kind == "result" and note.lines[columns[0][0].end] == ":"
        )
        if len(columns) > 1 or is_field:
            return own_column(columns, note.written)
    return None
