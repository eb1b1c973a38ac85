"""Values that are given without their name: "Today it measures 36%", "sorry, 25%".

Any number in a measure's unit that closely follows its name, or stands in a correction, must be
explained. If it is not another quantity's, it replaces the value before it or puts that in doubt.
"""

from second_opinion.crt.data.rules.cells import read_cell
from second_opinion.crt.data.rules.context import NOW, standing
from second_opinion.crt.data.rules.language import REACH, Note, before, rule
from second_opinion.crt.data.rules.measures import (
    MEASURES,
    OTHER_THING,
    bound,
    describes_next,
    read_gap,
)
from second_opinion.crt.data.rules.names import NAME, NAMES
from second_opinion.crt.data.rules.reading import CURRENT, EARLIER, IN_DOUBT, UNREAL, Reading

CORRECTS = rule(
    r"""\b(?:addend|amend|correct(?!ed qt|ly)|revis|supersed|edited|updated?\b|errat|over(?: )?read
    |re(?: )?(?:measur|calculat|interpret|read)|clarif|retract|no wait
    |should (?:read|say|have|be \d)|final\b|(?:on|after|upon) (?:\w+ )?(?:review|look|question)
    |manual|(?:over|under)estimated|actually|i mean|sorry|apolog|pardon|rather,
    |struck|on reflection|(?:scratch|strike|make) that|(?<!of_)error\b|typo)"""
)
_NEXT_SENTENCE = rule(r"[^\n]*\s*(?:\w\W+){0,2}[^\n]*")
_CLAUSE = rule(r"[,;(]|\d_?(?:%|m?s\b)|\b(?:and|but)\b")
# What stands for the name. Only the words after it must lead to the number.
_PRO_FORM = rule(
    r""".*\b(?:it|that|this|hers|yours|(?:his|\w+'s)(?= (?:own )?(?:is|was|came))|s?he|we|i|figure
    |value|number|reading|estimate|width|result|answer|patient|echo)\b
    |(?:.*\b(?:in|is|to|now|functional)|^\W*)_*class\b"""
)
EDITING = rule(  # words about the report itself, which name no quantity
    r"""\b(?:addend|amend|correct|revis|erra|error|typo|mistake|replace|change|read|figure|number
    |re(?: )?(?:measur|calculat|interpret|read)|wait|report|please|note|there|with\b|for\b
    |own|ought|sorry|mean\b)\w*"""
)
_UNIT = rule(r"%|\b(?<!qtc_)(?<!qt_)\d+_?m?s|cent|second|class")  # a quick first test
_NO_RESULT = rule(r"\b(?:not|than|normal\w*(?: is)?)\W*$|[☐☒]")
_OBLIGES = rule(r"\b(?:should|ought|must)\b")  # in a correction, these state a fact
_NOW = rule(rf"\b(?:{NOW})\b")
_LATER = rule(r"\b(?:post|after|later|follow|subsequent|repeat|year|month|day)")
_CLASS = rule(r"class(?: \w|.*\Wi)$")
_DESCRIBED = rule(r" (?:in the|of|for)\b")  # "80% in the circumflex"


def _status(note: Note, value: Reading, since: int, has_rival: bool) -> str | None:
    """What a number is to the name or value that ends at ``since``; ``None`` if it is nothing."""
    text = note.folded
    _, start, end, _ = value
    lead = before(text, start)
    gap = lead[max(0, len(lead) - (start - since)) :]
    names_another, _, excluded = read_gap(gap)
    if names_another or excluded or OTHER_THING.match(text, end) or _DESCRIBED.match(text, end):
        return None
    clause = _CLAUSE.split(gap)[-1]
    if bound(text, start, end) or _NO_RESULT.search(clause):
        return None
    said = text[max(since, start - REACH // 2) : end]
    corrects = CORRECTS.search(said)
    status = EARLIER if lead.endswith("from ") else standing(text, lead, start, end, note.written)
    now = _NOW.search(clause) or _NOW.match(text, end + 1)
    _, linked, _ = read_gap(EDITING.sub("", _PRO_FORM.sub("", clause)))
    refers = corrects or ((now or _PRO_FORM.match(clause)) and not describes_next(text, end))
    if not (linked and refers):
        later = now or _LATER.search(gap + text[end : end + 7])
        moved_on = later and has_rival and status == CURRENT and gap != lead
        faulted = CORRECTS.search(said.replace("addend", ""))
        return IN_DOUBT if status != EARLIER and (faulted or moved_on) else None
    if status == EARLIER or (status == UNREAL and not _OBLIGES.search(clause)):
        return status
    return CURRENT if corrects or now or not has_rival else IN_DOUBT


def with_unnamed(note: Note, readings: list[Reading], named: int, concept: str) -> list[Reading]:
    """One name's ``readings``, and the values that follow them unnamed. It ends at ``named``."""
    text = note.folded
    if note.is_amended:  # here "should be" is no wish
        wishes = [r for r in readings if r.status == UNREAL and "should be" in text[named : r.end]]
        readings = [reading for reading in readings if reading not in wishes]
    since = readings[-1].end if readings else named
    nearby = _NEXT_SENTENCE.match(text, since, since + 2 * REACH)
    near = nearby.end() if nearby else since
    limit = len(text) if note.is_amended else near
    if not (note.is_amended or _UNIT.search(text, since, near)):
        return readings
    for name in NAME.finditer(text, since, limit):
        if NAMES[str(name.lastgroup)][0] == concept and name[0][1:] != "class":
            limit = name.start()
            break
    for found in MEASURES[concept].pattern.finditer(text, since, limit):
        if found.start() > near and not CORRECTS.search(text, found.start() - 100, found.end()):
            continue
        has_unit = found["unit"] or found["units"]
        if concept == "nyha":
            has_unit = _CLASS.search(text, max(since, found.start() - 32), found.start() + 1)
        value = read_cell(text, *found.span(), concept)
        if not (has_unit and value) or any(r.value == value.value for r in readings):
            continue
        rivals = [reading for reading in readings if reading.status == CURRENT]
        has_rival = any(not bound(text, r.start, r.end) for r in rivals)
        status = _status(note, value, since, has_rival)
        if status in (CURRENT, IN_DOUBT):
            old = EARLIER if status == CURRENT else IN_DOUBT
            readings = [r._replace(status=old) if r in rivals else r for r in readings]
        if status:
            readings = [*readings, value._replace(status=status)]
    return readings
