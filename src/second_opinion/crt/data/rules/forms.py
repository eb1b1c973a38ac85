"""Values in forms: check boxes, and fields that answer yes or no.

Each reader returns ``None`` if the name is not part of such a form.
"""

import re
from typing import NamedTuple

from second_opinion.crt.data.rules.cells import BLANK, NO, YES, read_cell
from second_opinion.crt.data.rules.language import REACH, Note, after, before, rule
from second_opinion.crt.data.rules.markup import EMPTY, TICKED
from second_opinion.crt.data.rules.measures import MEASURES, read_gap
from second_opinion.crt.data.rules.names import NAME, NAMES
from second_opinion.crt.data.rules.reading import CURRENT, IN_DOUBT, Reading, one_of

_MOST_LINES = 16  # of options under one question
_BOX = re.compile(f"[{EMPTY}{TICKED}]")
_OPENS_WITH_BOX = re.compile(rf"[ |*-]*[{EMPTY}{TICKED}]")
_BOX_FOLLOWS_TEXT = rule(rf"[{EMPTY}{TICKED}][_|.,;]*$")
_BOX_FOLLOWS_ANSWER = rule(r"(?:\b(?:yes|no|y|n|i)|[\d%])_*$")
_OPTION_ENDS = rule(r"(?<=\S)(?:\._|;|[_|]{2,}(?=[a-z][\w_]*:|qrs|(?:lv)?ef|nyha))")
# An empty box beside "no LBBB" or "sinus tachycardia" says nothing of the block or the rhythm.
_QUALIFIED = rule(r"\b(?:no|non|not|incomplete)\b|tach|brad|arr")
_SAYS_YES_OR_NO = rule(
    rf"[_:?|]*(?:present[_:?]+(?=\w))?({YES}|{NO})\b(?=\W*$|__|[_|,]+[\w_]+[:?])"
)

_QUESTION = r"""["']?(?:[_\x5f](?:present|pattern|morphology|flag|indicator|detected|comments?
    |(?:at|on) \w+(?=:)|yn|status|y/n|yes/no|on e[ck]g)\b)?["']?
    (?:\??_?[(\[](?P<key>[^()\[\]\n]{1,40})[)\]])?"""
_ANSWER = rf"""["'(\[]?(?P<answer>{YES}|{NO}|{BLANK}|\d\d?|\x5f+|[^\w\s(\[☐☒]
    |[^\x00-\x7f☐☒])["')\]]?
    (?=_*(?:[\n,;|)}}(]|\.(?!\d)|$)|__|_-_[a-z]|_[\w_]{{1,24}}[:=]
    |(?<=[01])_[a-z]+_[01]\b)"""
_FIELD = rule(
    rf"""{_QUESTION}(?:[_:?]*\.{{2,}}_*|_*[:=|?→]+\s{{0,20}}
    |_-_|,(?!_)|_+|_*\n_*){_ANSWER}"""
)
_ANSWERED_IN_WORDS = rule(
    rf"""{_QUESTION}(?:_*[:=|?]+_*(?:(?P<no>no (?:evidence|signs?)|none|negative|denied)
    |not (?:applicable|evaluated|assessed)|unable|cannot
    |equivocal|un(?:certain|clear)|possibl[ey]|maybe|0/1|1/0|0(?=_?%|_[a-z]))
    |(?<=y/n)|(?<=yes/no))(?![\w:?])(?!_*[(\[☐☒])"""
)
_UNANSWERED = rule(
    rf"{_QUESTION}_*[:=]_*(?:(?:y|yes)_?/_?no?\b(?![_:]+(?:y|yes|no?)\b)|$|\n\s*(?:$|[\w_]{{1,24}}:)|\w{{1,24}}:)"
)


class Option(NamedTuple):
    """The place of the words that go with a box, and whether it is ticked."""

    start: int
    end: int
    ticked: bool


def _options_on(line: str, offset: int) -> list[Option]:
    """A line's options. Each box comes before its words, or else each comes after them."""
    boxes = [box.start() for box in _BOX.finditer(line)]
    if not boxes:
        return []
    question = line[: boxes[0]]
    ends_with_box = _BOX_FOLLOWS_TEXT.search(line)
    if question.strip(" |*-") and (ends_with_box or _BOX_FOLLOWS_ANSWER.search(question)):
        spans = list(zip([0, *(box + 1 for box in boxes)], boxes, strict=False))
    else:
        spans = []
        for box, next_box in zip(boxes, [*boxes[1:], len(line)], strict=True):
            stop = _OPTION_ENDS.search(line, box + 2, next_box)
            spans.append((box + 1, stop.start() if stop else next_box))
    return [
        Option(offset + first, offset + last, line[box] == TICKED)
        for (first, last), box in zip(spans, boxes, strict=True)
    ]


def _options_from(lines: str, start: int) -> list[Option]:
    """The options on the line of ``start``, and on following lines that ask no new question."""
    offset = start - len(before(lines, start))
    line = lines[offset:start] + after(lines, start)
    options = _options_on(line, offset)
    for _ in range(_MOST_LINES):
        offset += len(line) + 1
        line = after(lines, offset)
        if not line.strip():
            continue
        if not (
            _OPENS_WITH_BOX.match(line) or (_BOX_FOLLOWS_TEXT.search(line) and ":" not in line)
        ):
            break
        options += _options_on(line, offset)
    return options


def _choice(lines: str, start: int, end: int, concept: str) -> Reading | None:
    """The value that an option offers."""
    if concept not in MEASURES:
        answer = _SAYS_YES_OR_NO.match(lines, start, end)
        return read_cell(lines, *answer.span(1), concept) if answer else None
    reading = read_cell(lines, start, end, concept)
    if not reading:
        return None
    names_another, _, _ = read_gap(NAME.sub(" ", " " + lines[start : reading.start]))
    return None if names_another else reading


def _choices(
    lines: str, options: list[Option], end: int, concept: str
) -> list[tuple[Reading, bool]]:
    """The values offered after a name that ends at ``end``, and whether each is ticked."""
    choices: list[tuple[Reading, bool]] = []
    for option in options:
        first = max(option.start, end)
        names = NAME.finditer(lines, first - 1, option.end)
        other = next((name for name in names if NAMES[str(name.lastgroup)][0] != concept), None)
        reading = _choice(lines, first, other.start() if other else option.end, concept)
        if reading and concept not in MEASURES and len(choices) == 2:
            break
        if reading:
            choices.append((reading, option.ticked))
        asks_again = first > end and lines[first : option.end].rstrip().endswith((":", "?"))
        if other or asks_again:
            break
    return choices


def read_boxes(note: Note, start: int, end: int, concept: str) -> list[Reading] | None:
    """The ticked choice that the name at ``start:end`` asks for, or the name's own box."""
    lines = note.lines
    options = _options_from(lines, start)
    own = next((option for option in options if option.start <= start < option.end), None)
    following = [option for option in options if option.end > end]
    if not own and (not following or _choice(lines, end, following[0].start, concept)):
        return None  # the name is answered in words
    if concept == "lbbb" and lines.startswith(("bbb:", "bundle branch block:"), start):
        sides = [lines[option.start : option.end] for option in following if option.ticked]
        return [Reading(side.strip().startswith("l"), start, end, CURRENT) for side in sides[:1]]
    choices = _choices(lines, following, end, concept)
    if own and own.ticked and len(choices) == 1 and concept in MEASURES:
        return None  # a ticked sentence is read like any other
    if choices:
        return one_of([reading for reading, ticked in choices if ticked])
    if not own:
        return None
    if concept in MEASURES or _QUALIFIED.search(lines, own.start, own.end):
        return None if own.ticked else []
    if not any(option.ticked for option in options) and len(options) > 1:
        return []  # the question was left blank
    return [Reading(own.ticked, start, end, CURRENT)]


def read_answer(note: Note, start: int, end: int, concept: str) -> list[Reading] | None:
    """The yes or no in a field such as "LBBB: 0" or "LBBB (Y/N): N"."""
    if concept in MEASURES:
        return None
    field = _FIELD.match(note.lines, end, end + REACH)
    if not field and (said := _ANSWERED_IN_WORDS.match(note.lines, end, end + REACH)):
        return [Reading(False, start, end, CURRENT)] if said["no"] else []
    if not field:
        return [] if _UNANSWERED.match(note.lines, end, end + REACH) else None
    answer = field["answer"]
    meaning = re.search(rf"\b{re.escape(answer)} ?[=:-] ?([a-z]+)", field["key"] or "")
    if meaning:  # "(1 = no, 2 = yes)"
        first, last = (field.start("key") + at for at in meaning.span(1))
    else:
        first, last = field.span("answer")
    if reading := read_cell(note.lines, first, last, concept):
        return [reading._replace(start=start, end=end)]
    if not re.search("[:=|?]", note.lines[end : field.start("answer")]):
        return None
    if answer == "-":
        return [Reading(False, start, end, CURRENT)]
    if answer.isdigit() and len(answer) > 1:  # a rate after a rhythm
        return None
    is_code = len(answer) == 1 and answer not in "?*_"  # but its key is not given
    return [Reading(True, start, end, IN_DOUBT)] if is_code else []
