"""The sections of a report, and the legends that grade values without measuring any."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from second_opinion.crt.data.rules.language import REACH, Note, after, rule
from second_opinion.crt.data.rules.markup import TICKED
from second_opinion.crt.data.rules.reading import Reading

_STUDY = r"(?:stud(?:y|ies)|echo\w*|tte|exam\w*|e[ck]gs?|tracings?|imaging|results?|findings|data)"
_TITLES = {
    "addendum": r"""(?:(?:report|echo|signed|late|physician|second|third|further) )?
        (?:addend(?:um|a)|amendment|correction|erratum)(?: \#?\d)?
        |(?:amended|corrected|revised|supplement\w*|final|updated?|edit)
        (?: (?:report|results?|read(?:ing)?|interpretation|review|impression))?|over(?: )?read
        |late entry""",
    "draft": r"""(?:original|prelim(?:inary)?|provisional|draft|machine|computer|automated)
        (?: (?:report|results?|read(?:ing)?|interpretation|text|impression))?""",
    "earlier": rf"""(?:prior|previous|last|old|outside|comparison)(?: \w+)?
        (?: (?:{_STUDY}|report|values))|comparisons?|(?:prior|previous)(?=:)""",
    "family": r"family (?:history|hx)|fhx?",
    "background": r"""(?:(?:clinical|past|medical|cardiac|patient|relevant) ){0,2}
        (?:history|hx|indications?(?! for (?:crt|icd)))(?: (?:for|of) \w+(?: illness)?)?
        |pmhx?|hpi|background|reason for \w+|referral(?: \w+)?
        |clinical (?:information|details|data|question)""",
    "rules": r"""(?:[\w/]+ ){0,3}(?:criteria|eligibility|guidelines?|grading|legend|key|definitions?
        |thresholds)(?: for [\w_-]{1,24})?|indications? for (?:crt|icd)[\w-]*|(?:in|ex)clusions?
        |(?:\w+ )?(?:reference|normal) (?:ranges?|values|limits)|(?:reference|normals)(?=:)""",
    "own": rf"""(?:\w+ )?(?:findings?|conclusions?|impressions?|summary|measurements?|results?
        |interpretation|assessment)|(?:current|today's|this|present) {_STUDY}|current|today
        |left ventric\w+|lv|report|procedure|plan|(?:attending|cardiologist|physician)(?: \w+)?""",
}
_TITLE = rule(
    r"(?:[\n,.;|]|__)[_*\#=\[-]{0,20}+(?=[a-z])(?:"
    + "|".join(f"(?P<{kind}>{titles})" for kind, titles in _TITLES.items())
    + r""")\b(?:_?\([^()\n]{0,60}\)|(?:[_,-]+(?:on|of|by|dated|from))?[_,-]+\d[\d/.:_-]{3,20}+)?
    (?:[_*\#=\]-]*+(?:(?::?[_*]*(?=\n|$))|:)|_-_
    |(?<=addendum|rrection|_erratum)(?=[_,.]))"""
)
_BLOCK_ENDS = rule(r"\n_*\n|\n[a-z][a-z_]{2,30}:_*\n")
_LINE_ENDS = rule(r"\n|\._*,")  # transcripts that have lost their line ends keep a comma
_OTHER_TITLE = rule(r"[\n.,]_*(?!(?:lv_?)?ef|ejection|qrs|nyha|lbbb)[a-z][a-z/_]{1,40}:")
_LONGEST_TITLE = 80

_GRADE = r"""(?:normal|preserved|hyperdynamic|borderline|mild|moderate|severe|reduced|mid range
    |hf[pr]ef|hfmref|narrow|wide|prolonged)"""
_LIMITS = r"(?:(?:[<>≤≥]=?_?|(?:above|below|over|under) )\d+|\d+%?_?(?:-|to)_?\d+)_?(?:%|ms)?"
_MAY_BE_LIMITS = rule(r"[<>≤≥-]|to|above|below|over|under")
_GRADED = rule(
    rf"""\b{_GRADE}(?:ly)?(?: (?:reduced|impaired|abnormal|dysfunction|depressed))?
    [_:=|(]*(?:(?:lv)?ef|qrs|is)?[_:=|]*{_LIMITS}(?!_?(?:stenos|lesion|lad|rca|\d))
    |{_LIMITS}[_:=|(]*(?:is_)?{_GRADE}(?!_?[<>\d])"""
)


class Section(NamedTuple):
    """A stretch of a note under one kind of title, which may stand ``alone`` on its line."""

    kind: str
    start: int
    end: int
    alone: bool


@lru_cache(maxsize=4096)  # reports are written from templates, so titles repeat
def _titles_in(sentence: str) -> list[tuple[str, int, int]]:
    """The kind, start and end of each title in a sentence."""
    titles = []
    for title in _TITLE.finditer("\n" + sentence):
        kind = next(kind for kind in _TITLES if title[kind])
        # Without a colon, only a whole line is a title: a table's last heading is not.
        if title.start() == 0 or ":" in title[0] or kind == "addendum":
            titles.append((kind, title.start(kind) - 1, title.end() - 1))
    return titles


def _titles(lines: str) -> Iterator[tuple[str, int, int, bool]]:
    """Each title's kind, its start and end, and whether it is alone on its line."""
    amended = "addend" in lines or "correction" in lines or "erratum" in lines
    if not (amended or ":" in lines or "\n" in lines):
        return
    offset = 0
    for sentence in lines.replace(". ", ".\n").split("\n"):
        whole_line = sentence[-1:] != "." and len(sentence) < _LONGEST_TITLE
        if amended or whole_line or ":" in sentence:
            for kind, start, end in _titles_in(sentence):
                yield kind, offset + start, offset + end, not after(lines, offset + end)
        offset += len(sentence) + 1


def sections_of(note: Note) -> list[Section]:
    """The note's sections that have a known title, in order.

    A section ends at any other title. Before that, it ends with its line if the title shares that
    line, and otherwise at a blank line.
    """
    lines = note.lines
    titles = list(_titles(lines))
    limits = [start for _, start, _, _ in titles[1:]] + [len(lines)]
    sections = []
    for (kind, start, body, alone), limit in zip(titles, limits, strict=False):
        if alone:
            stop = _BLOCK_ENDS.search(lines, body + 2, limit)
        else:
            stop = _LINE_ENDS.search(lines, body, limit)
        end = stop.start() if stop else limit
        if kind == "background" and (label := _OTHER_TITLE.search(lines, body + 2, end)):
            end = label.start()
        sections.append(Section(kind, start, end, alone))
    return sections


def section_at(sections: list[Section], position: int) -> Section | None:
    """The section that holds ``position``."""
    at = bisect_right(sections, position, key=lambda section: section.start)
    return sections[at - 1] if at and position < sections[at - 1].end else None


def is_in_legend(note: Note, reading: Reading) -> bool:
    """Whether a range or bound is one step of a scale: "normal >55%, mild 45-54%"."""
    _, start, end, _ = reading
    if not _MAY_BE_LIMITS.search(note.lines, max(0, start - 7), end):
        return False
    offset = max(0, start - REACH // 2)
    near = note.lines[offset : end + REACH // 2]
    first = start - offset
    if TICKED in near:  # a scale with a tick is a form, and was read as one
        return False
    # The steps of a scale follow each other, with no more than a name between them.
    pairs = pairwise(_GRADED.finditer(near))
    return any(b.start() - a.end() < 12 and a.start() <= first < b.end() for a, b in pairs)
