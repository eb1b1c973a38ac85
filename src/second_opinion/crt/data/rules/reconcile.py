"""Which of a note's statements of one finding is the report's own.

In order: a correction replaces what it corrects; the report's body outranks its background; a later
time outranks an earlier one, and rest outranks stress; a measurement outranks a limit. If
statements that disagree are left after that, all of them are in doubt.
"""

import re
from collections.abc import Callable
from itertools import dropwhile, takewhile

from second_opinion.crt.data.rules.columns import HEADING, RANKS, headings_in, rank
from second_opinion.crt.data.rules.language import REACH, Note, after, before, rule
from second_opinion.crt.data.rules.measures import MEASURES, bound, read_gap, width
from second_opinion.crt.data.rules.names import NAME, NAMES, RIVALS
from second_opinion.crt.data.rules.reading import CURRENT, EARLIER, IN_DOUBT, Reading
from second_opinion.crt.data.rules.sections import Section, is_in_legend, section_at
from second_opinion.crt.data.rules.unnamed import CORRECTS, EDITING

_WITHDRAWN_BEFORE = rule(
    r"""\b(?:(?:incorrect|erroneous|mistaken|wrong)(?:ly)?|in error|mis(?:stated|reported|typed)
    |disregard|ignore|instead of|rather than|replace)\b(?:(?!\b(?:and|but|should)\b)[^,;\d])*$"""
)
_WITHDRAWN_AFTER = rule(
    r"""[^,;\d]{0,40}\b(?:in error|an? (?:\w+ )?(?:error|mistake|typo)|incorrect|erroneous|wrong\b
    |withdrawn|retracted|(?:should be|is|was) (?:disregard|ignor)|(?:should|please) (?:read|say))"""
)
_FAULT = rule(r"\b(?:error|typo|incorrect|erroneous|wrong|disregard|withdrawn|retracted)")
_WRONG_PATIENT = rule(r"\b(?:wrong|another|different|incorrect) (?:patient|chart|study)")
_MOST_ADDENDA = 5  # only the last few are weighed against each other
_LONGEST_BACKGROUND = 300  # characters; a longer history is a narrative, and may hold results
_ANSWERED = rule(r"_*[:=|]")
_COMPARES = rule(r"\b(?:none|no prior|now|today|current\w*|compared|has \w+ed|from)\b")
_CLAUSE = rule(r"[,;]|\d_?(?:%|ms\b)|\b(?:and|but|versus|vs)\b")
# A value that one of these introduces gives way to any other.
_OUTRANKED = rule("pre |before|expected|predicted|require|healthy|threshold|normals|reference")
_VAGUE_TIMES = ("after", "present", "new", "recovery")  # headings in a table, but not in prose
_ROUGH_METHOD = rule(
    r"teich|m mode|cubed|quinones|\b(?:(?:a|sp)[24]c?|[24](?: )?(?:ch?|chamber))\b|single plane"
)
_METHOD = rule(r"simpson|biplane|visual|calculated|[23]d\b|teich|m mode|mod\b|a[24]c")


def _clause(note: Note, reading: Reading) -> tuple[str, str]:
    """The words of a value's own clause, before it and after it."""
    lead = _CLAUSE.split(before(note.folded, reading.start))[-1]
    rest = after(note.folded, reading.end)
    following = _CLAUSE.split(rest, maxsplit=1)[0]
    if NAME.search(following) or following[-1:].isdigit():  # these words lead to the next value
        following = ""
    return lead, following


def _named(said: str) -> set[str]:
    """The concepts that some words name."""
    return {NAMES[str(name.lastgroup)][0] for name in NAME.finditer(" " + said)}


def _is_limit(note: Note, reading: Reading, concept: str) -> bool:
    """Whether a value is a bound, or a range too wide to be an estimate."""
    if concept not in MEASURES:
        return False
    measure = MEASURES[concept]
    wide = width(note.folded, reading.start, reading.end, measure) >= 2 * measure.tolerance
    return wide or bool(bound(note.folded, reading.start, reading.end))


def _is_rough(note: Note, reading: Reading) -> bool:
    """Whether a value was measured in one plane or one dimension."""
    return bool(_ROUGH_METHOD.search(" ".join(_clause(note, reading))))


def _is_theirs(note: Note, section: Section, reading: Reading, concept: str) -> bool:
    """Whether a section of criteria or of family history says this, and not of the patient."""
    if section.kind == "family":
        return section.alone and "patient" not in before(note.lines, reading.start)
    if section.kind != "rules":
        return False
    if concept in MEASURES:
        return _is_limit(note, reading, concept)
    return section.alone and not _ANSWERED.match(note.lines, reading.end)


def _is_quoted(note: Note, section: Section, reading: Reading, concept: str, last: int) -> bool:
    """Whether a section gives an earlier value. The report's ``last`` own section starts there."""
    if section.kind == "earlier":
        compares = _COMPARES.search(
            note.lines, max(section.start, reading.start - 300), reading.end
        )
        in_the_past = " was " in before(note.folded, reading.start)
        return (section.alone or in_the_past) and not compares
    # A history is the usual home of a functional class, but not of a report's measurements.
    brief = section.end - section.start < _LONGEST_BACKGROUND
    return section.kind == "background" and brief and section.start < last and concept != "nyha"


def _in_sections(
    note: Note, sections: list[Section], readings: list[Reading], concept: str
) -> list[Reading]:
    """Drop the readings in criteria and family history, and mark those that are quoted."""
    last = max((section.start for section in sections if section.kind == "own"), default=-1)
    kept = []
    for reading in readings:
        section = section_at(sections, reading.start)
        if section and _is_quoted(note, section, reading, concept, last):
            kept.append(reading._replace(status=EARLIER))
        elif not (section and _is_theirs(note, section, reading, concept)):
            kept.append(reading)
    return kept


def _addenda(note: Note, sections: list[Section], first: int) -> list[tuple[int, int]]:
    """The stretches that amend the report, whose ``first`` value starts there; the latest last.

    An addendum reaches to the next one. Those above the report have only their own sections, and
    count as one, since either may be the later.
    """
    stretches: list[tuple[int, int]] = []
    end = len(note.lines)
    for section in reversed(sections):
        if section.kind == "addendum":
            stretches.insert(0, (section.start, end))
        if section.kind in ("addendum", "draft"):
            end = section.start
    if not stretches or stretches[0][0] > first:
        return stretches
    from_top = dropwhile(lambda section: section.kind != "addendum", sections)
    on_top = list(takewhile(lambda section: section.kind == "addendum", from_top))
    return [(on_top[0].start, on_top[-1].end), *stretches[len(on_top) :]]


def _admits_fault(said: str) -> bool:
    """Whether some words say that the report is corrected. An addendum's title alone does not."""
    return bool(_FAULT.search(said) or CORRECTS.search(said.replace("addend", "")))


def _is_withdrawn(note: Note, reading: Reading) -> bool:
    said_before = _WITHDRAWN_BEFORE.search(before(note.folded, reading.start))
    return bool(said_before or _WITHDRAWN_AFTER.match(after(note.folded, reading.end)))


def _is_disowned(said: str, concept: str) -> bool:
    """Whether an addendum that gives no new value takes the old one back."""
    if concept in RIVALS and RIVALS[concept].search(said):
        return True
    return bool(_WRONG_PATIENT.search(said) or (concept in _named(said) and _FAULT.search(said)))


def _amended(
    note: Note, addenda: list[tuple[int, int]], readings: list[Reading], concept: str
) -> list[Reading]:
    """Mark the values that are taken back."""
    withdrawn = {reading.value for reading in readings if _is_withdrawn(note, reading)}
    readings = [r._replace(status=EARLIER) if r.value in withdrawn else r for r in readings]
    last = max((reading.end for reading in readings), default=0)
    start, end = addenda[-1] if addenda else (last, last + REACH)
    said = note.folded[start:end]
    if last <= start and (addenda or _FAULT.search(said)) and _is_disowned(said, concept):
        return [r._replace(status=IN_DOUBT) if r.status == CURRENT else r for r in readings]
    return readings


def _subtitle(note: Note, reading: Reading) -> str:
    """The nearest line above a value, in its paragraph, that is only a heading: "Post-CRT"."""
    paragraph = note.lines[max(0, reading.start - REACH) : reading.start].rpartition("\n\n")[2]
    above = [line.strip(" :*#") for line in paragraph.split("\n")[-2::-1]]
    return next((f"{line}:" for line in above if HEADING.fullmatch(line)), "")


def _time(note: Note, reading: Reading, concept: str) -> float:
    """The rank of the time or the condition that a value's clause names."""
    lead, following = _clause(note, reading)
    opening = _CLAUSE.split(before(note.folded, reading.start))[0]  # "Baseline: EF 20%, QRS 160"
    if concept in _named(opening):  # then its time is that of its own value
        opening = ""
    for said in (f"{lead} {following[:30]}", opening, _subtitle(note, reading)):
        labelled = said.lstrip().startswith(("before:", "after:"))
        headings = [h for h in headings_in(said) if labelled or h.words not in _VAGUE_TIMES]
        for kinds in (("stress",), ("current",), ("later", "baseline", "rest")):
            if ranks := [rank(h) for h in headings if h.kind in kinds]:
                return max(ranks)
        if any(_OUTRANKED.match(heading.words) for heading in headings):
            return RANKS["earlier"]
    return RANKS["result"]


def _agree(note: Note, readings: list[Reading], concept: str) -> bool:
    """Whether the values differ by no more than two honest estimates of one thing may."""
    values = [reading.value for reading in readings]
    spread = max(values) - min(values)
    if concept not in MEASURES:
        return spread == 0
    measure = MEASURES[concept]
    if spread <= measure.tolerance or spread >= 2 * measure.tolerance:
        return spread <= measure.tolerance
    return any(
        width(note.folded, r.start, r.end, measure) or _METHOD.search(" ".join(_clause(note, r)))
        for r in readings
    )


def _best(readings: list[Reading], score: Callable[[Reading], float]) -> list[Reading]:
    scores = [score(reading) for reading in readings]
    highest = max(scores)
    return [reading for reading, own in zip(readings, scores, strict=True) if own == highest]


def _is_within(note: Note, limit: Reading, value: float) -> bool:
    """Whether ``value`` fits a limit, or the limit is one of the guidelines' own."""
    if re.search(r"[<≤]|less|below|under|most|lower", bound(note.folded, limit.start, limit.end)):
        return value <= limit.value + 5 or limit.value in (35, 120)
    return True


def _is_correction(note: Note, addendum: str, reading: Reading) -> bool:
    """Whether a value in an addendum is said to correct the report, or stands there bare.

    A value with a time or a story of its own may be another study's, so it replaces nothing.
    """
    lead, following = _clause(note, reading)
    said = f" {lead.rpartition(':')[2]} {following}"
    if any(heading.kind in ("earlier", "baseline", "stress") for heading in headings_in(said)):
        return False
    _, only_links, _ = read_gap(EDITING.sub("", NAME.sub(" ", said)))
    return only_links or _admits_fault(addendum)


def _authority(
    note: Note, sections: list[Section], addenda: list[tuple[int, int]], reading: Reading
) -> int:
    """Above 0 for a correction, and more for a later one; below 0 for a draft or a background."""
    section = section_at(sections, reading.start)
    if section and section.kind in ("draft", "earlier", "background", "rules"):
        finalised = section.kind == "draft" and CORRECTS.search(_clause(note, reading)[0])
        if not finalised:
            return -1
    for number, (start, end) in enumerate(addenda, 2):
        if start <= reading.start < end:
            addendum = note.folded[max(start, reading.start - REACH) : min(end, reading.end + 40)]
            return number if _is_correction(note, addendum, reading) else 0
    *_, previous, own = ["", *_CLAUSE.split(before(note.folded, reading.start))]
    retort = len(previous) < 24 and CORRECTS.search(previous)  # "40%, sorry, EF 25%"
    return int(bool(retort or CORRECTS.search(own)))


def _not_replaced(note: Note, authority: dict[Reading, int], concept: str) -> list[Reading]:
    """The readings that neither a correction nor a later time replaces."""
    own = _best(list(authority), authority.__getitem__)
    if authority[own[0]] > 0:  # a correction often repeats the value that it corrects
        old = {reading.value for reading in authority if authority[reading] < authority[own[0]]}
        own = [reading for reading in own if reading.value not in old] or own
    times = {reading: _time(note, reading, concept) for reading in own}
    if RANKS["stress"] in times.values():  # then "baseline" means at rest, and nothing is replaced
        return own
    return _best(own, times.__getitem__)


def _preferred(note: Note, own: list[Reading], concept: str) -> list[Reading]:
    """Of the readings of one time, those at rest, measured, and by the better method."""
    own = _best(own, lambda reading: _time(note, reading, concept) != RANKS["stress"])
    measured = _best(own, lambda reading: not _is_limit(note, reading, concept))
    if all(_is_within(note, limit, measured[0].value) for limit in set(own) - set(measured)):
        own = measured
    return _best(own, lambda reading: not _is_rough(note, reading))


def reconcile(
    note: Note, sections: list[Section], readings: list[Reading], concept: str
) -> list[Reading]:
    """The note's readings of ``concept``, marked so that the first current one is its value."""
    if concept in MEASURES:
        readings = [reading for reading in readings if not is_in_legend(note, reading)]
    addenda = []
    if sections and readings:
        first = readings[0].start
        readings = _in_sections(note, sections, readings, concept)
        addenda = _addenda(note, sections, first)[-_MOST_ADDENDA:]
    if addenda or note.is_amended:
        readings = _amended(note, addenda, readings, concept)
    candidates = [reading for reading in readings if reading.status != EARLIER]
    if len({reading.value for reading in candidates}) < 2:
        return readings

    authority = {reading: _authority(note, sections, addenda, reading) for reading in candidates}
    latest = _not_replaced(note, authority, concept)
    own = _preferred(note, latest, concept)
    settled = _agree(note, own, concept) and all(reading.status == CURRENT for reading in own)
    rivals = set(latest)
    marked = []
    for reading in readings:
        if reading not in rivals:
            marked.append(reading._replace(status=EARLIER))
        elif not settled:
            marked.append(reading._replace(status=IN_DOUBT))
        elif reading.status == CURRENT and reading.start >= own[0].start:
            marked.append(reading)
        elif reading.status == CURRENT and not _is_limit(note, reading, concept):
            # It comes first, so it would be taken for the report's value unless it is set aside.
            close = _agree(note, [reading, own[0]], concept) and not _is_rough(note, reading)
            close = close and _time(note, reading, concept) != RANKS["stress"]
            marked.append(reading if close else reading._replace(status=EARLIER))
    return marked
