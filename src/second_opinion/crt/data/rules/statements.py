"""What each name in a note states: by its place in a form, table or list, or else by its words."""

from second_opinion.crt.data.rules.context import standing
from second_opinion.crt.data.rules.forms import read_answer, read_boxes
from second_opinion.crt.data.rules.grids import column_standing, read_grid
from second_opinion.crt.data.rules.language import REACH, Note, after, before, rule
from second_opinion.crt.data.rules.lists import read_list
from second_opinion.crt.data.rules.measures import MEASURES
from second_opinion.crt.data.rules.names import NAME, NAMES, is_look_alike, is_meant, values_of
from second_opinion.crt.data.rules.negation import is_denied, may_be_denied
from second_opinion.crt.data.rules.reading import (
    CURRENT,
    EARLIER,
    IN_DOUBT,
    UNREAL,
    Reading,
    in_doubt,
)
from second_opinion.crt.data.rules.shape import shape_standing
from second_opinion.crt.data.rules.tables import read_column, read_labelled, read_row
from second_opinion.crt.data.rules.unnamed import with_unnamed

_NUMBER = rule(r"\d[\d.]*(?:-\d+)?|\b(?:i[iv]*|yes|no)\b")
_NEXT_NAME = rule(r"(?:__|\|).*[a-z].*\n")  # the header goes on, and may name the finding again
_SCALE = rule(
    r"\d+-\d+%?(?:[^\d\n]{1,12}\d+-\d+%?){2}|i-iv|1-4|[i1]_?[=:\]].{1,50}\b(?:ii|2)_?[=:\]]"
)
_TWO_DIGITS = rule(r"\d\d")
_RESTATED = rule(r"[a-z_]{0,12}[(\[][a-z_]{0,12}")  # "left bundle branch block (LBBB)"
_BOTH_VENTRICLES = rule(
    r"\b(?:[lr]v|left|right)(?: ventric\w+)?[_|/,]+(?:and_)?(?:[lr]v|left|right)\b"
)


def _is_plain_sentence(note: Note, end: int) -> bool:
    """Whether a name's sentence ends on its line, with a full stop and at most one number."""
    rest = after(note.folded, end)
    stop = end + len(rest)
    if note.lines[stop : stop + 1] != "." or "\n" in note.lines[end:stop]:
        return False
    return len(_NUMBER.findall(rest)) < 2 and ")" not in rest[-1:] and "respectively" not in rest


def _by_layout(note: Note, kind: str, start: int, end: int) -> list[Reading] | None:
    """The values that the layout gives the name at ``start:end``; ``None`` in running text."""
    concept = NAMES[kind][0]
    layouts = [read_boxes] if note.has_boxes else []
    if kind != "function" and not _is_plain_sentence(note, end):  # too weak a name for a cell
        layouts += [read_grid, read_labelled, read_list, read_row, read_answer, read_column]
    elif concept not in MEASURES:
        layouts.append(read_answer)
    readings = None
    for layout in layouts:
        if (readings := layout(note, start, end, concept)) is not None:
            break
    if not readings:
        return readings
    # Only the name's own line counts, since a header above it is no part of its sentence.
    lead = min(before(note.folded, start), before(note.lines, start), key=len)
    told_apart = _BOTH_VENTRICLES.search(note.lines, max(0, start - 600), readings[0].start)
    if not told_apart and is_look_alike(note.folded, kind, start, end, readings[0].end):
        return []
    if len(readings) > 1 and readings[0].status != IN_DOUBT:
        return readings  # their headings have placed them in time
    status = standing(note.folded, lead, start, readings[-1].end, note.written)
    if status == EARLIER:
        return [reading._replace(status=EARLIER) for reading in readings]
    return [] if status == UNREAL and layout not in (read_row, read_grid) else readings


def _measured(note: Note, kind: str, start: int, end: int) -> list[Reading]:
    """The numbers that the words of a sentence give to the name at ``start:end``."""
    text = note.folded
    lead = before(text, start)
    readings = values_of(text, kind, lead, start, end)
    if readings and NAMES[kind][0] == "nyha" and is_denied(text, lead, start):
        return [reading._replace(status=UNREAL) for reading in readings]
    if readings and lead.endswith(("from ", "from an ")):  # "improved from NYHA III"
        readings[0] = readings[0]._replace(status=EARLIER)
    if readings and _SCALE.match(text, readings[0].start):  # unmarked, or with no known box
        return in_doubt(readings)
    placed = []
    for reading in readings:
        lead = before(text, reading.start)
        status = standing(text, lead, reading.start, reading.end, note.written)
        placed.append(reading if status == CURRENT else reading._replace(status=status))
    return placed


def _affirmed(note: Note, kind: str, start: int, end: int, written_as: str) -> list[Reading]:
    """Whether a sentence affirms or denies the block or rhythm named at ``start:end``."""
    text = note.folded
    lead = before(text, start)
    if not is_meant(text, kind, lead, written_as, end):
        return []
    denied = is_denied(text, lead, end, listable=kind == "lbbb")
    status = standing(text, lead, start, end, note.written, denied)
    if status == CURRENT and kind == "lbbb" and not denied and may_be_denied(text, lead, end):
        status = IN_DOUBT
    return [Reading(not denied, start, end, status)]


def _in_words(note: Note, start: int, readings: list[Reading], concept: str) -> list[Reading]:
    """A sentence's readings, allowing for its shape, and for the column in which it may stand."""
    if not readings:
        return readings
    has_line_above = note.lines.find("\n", max(0, start - REACH), start) >= 0
    status = column_standing(note, start) if has_line_above else CURRENT
    if status != CURRENT:
        return [r._replace(status=status) if r.status != UNREAL else r for r in readings]
    first, *others = readings
    # A denial has its own grammar, which is already known.
    if first.value and first.status == CURRENT:
        status = shape_standing(note, start, first)
    return readings if status == CURRENT else [first._replace(status=status), *others]


def read_statements(text: str, note: Note) -> tuple[dict[str, list[Reading]], dict[int, int]]:
    """Each concept's readings in order, and for the first value after a name, where that starts."""
    statements: dict[str, list[Reading]] = {}
    name_starts: dict[int, int] = {}
    read_to: dict[str, int] = {}
    for name in NAME.finditer(" " + note.folded):
        kind = str(name.lastgroup)
        concept = NAMES[kind][0]
        start = name.start()
        end = name.end() - 1
        position = read_to.get(concept, 0)
        if start < position:
            continue
        readings = _by_layout(note, kind, start, end)
        # A place names a value on a review sheet, so a later cell must not take the first one's.
        skips_a_cell = readings and _TWO_DIGITS.search(note.lines, end, readings[0].start)
        if readings is None and concept in MEASURES:
            readings = _in_words(note, start, _measured(note, kind, start, end), concept)
        elif readings is None:
            restated = position and _RESTATED.fullmatch(note.folded, position, start)
            readings = [] if restated else _affirmed(note, kind, start, end, text[start:end])
            readings = _in_words(note, start, readings, concept)
        if concept not in MEASURES:
            read_to[concept] = end
        elif readings or not (
            kind == "function" or is_look_alike(note.folded, kind, start, end, end)
        ):
            readings = with_unnamed(note, readings, end, concept)
        if not readings:
            continue
        heads_column = _NEXT_NAME.search(note.lines, end, readings[0].start)
        read_to[concept] = end if heads_column else max(end, readings[-1].end)
        first = min(start, readings[0].start)
        if not skips_a_cell:
            name_starts[readings[0].start] = first
        kept = statements.get(concept)
        repeats = kept and kept[-1].value == readings[0].value
        if kept and repeats and _RESTATED.fullmatch(note.folded, kept[-1].end, first):
            readings = readings[1:]
        real = [r for r in readings if r.status != UNREAL and r.start >= position]
        if real:
            statements.setdefault(concept, []).extend(real)
    for concept, readings in statements.items():
        by_place = {reading.start: reading for reading in reversed(readings)}
        statements[concept] = [by_place[place] for place in sorted(by_place)]
    return statements, name_starts
