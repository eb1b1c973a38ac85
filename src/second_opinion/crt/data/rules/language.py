"""How the extraction rules are written, and the form of text that they read.

In a rule, a space stands for any run of spaces or hyphens, an underscore for one plain
space, and a line break for nothing. Rules read *folded* text: lower case, one sentence to
a line. Each reads a bounded window, so the time taken is linear in the text.
"""

import datetime
import re
from typing import NamedTuple

from second_opinion.crt.data.rules.markup import EMPTY, TICKED, plain

REACH = 220  # characters: no cue or value is sought further from a finding than this
# A note is searched for a distant correction only if it holds one of these.
_AMENDING = ["addend", "correct", "erro", "errat", "amend", "revis", "should read", "i mean"]
_AMENDING += ["sorry", "re-read", "reinterp", "recalc", "remeas", "disregard", "wrong"]
split_words = re.compile("[a-z]+").findall


def rule(pattern: str) -> re.Pattern[str]:
    """Compile a pattern written as described above."""
    return re.compile(re.sub(r"\n *", "", pattern).replace(" ", "[ -]++").replace("_", " "))


def words(text: str) -> frozenset[str]:
    """The set of the words in ``text``."""
    return frozenset(text.split())


MONTH = r"""(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?
    |sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"""

# A line break only wraps a sentence if the next line is no new label or list item, and either
# starts in lower case or follows a colon or a word that cannot end a sentence.
_WRAP = rule(
    r"""\n(?!_{0,16}\d\d?[.)]\s)(?:(?<=[:=]\n)|(?![^\n]{0,24}:)(?:
    (?<=[a-z,]\n)(?=_{0,64}[a-z\d(<>~])|(?<=EF\n|MS\n|.\)\n)(?=_{0,16}[<>~]?\d)|(?<=[%\d]\n)(?=to\b)
    |(?<=[%\d]-\n)
    |(?i:(?<=\b(?:an|of|to|in|is|at|by|or)\n)|(?<=\b(?:the|was|and|for|his|her)\n)
    |(?<=(?<![:=|?_]_)\bno\n)|(?<=(?<![:=|]_)\bnot\n)|(?<=\b(?:with|from|than)\n)|(?<=\bleft\n)(?=_*[bv])
    |(?<=sinus\n)(?=_*(?:rh|ta|br|ar))
    |(?<=bundle\n|branch\n)|(?<=ejection\n)|(?<=vef\n|qrs\n)(?=_*(?:is|was|of|duration)_)
    |(?<=fraction\n)(?=\d|is|of))))"""
)
_FULL_STOP = rule(
    r"""\.(?![\d.])(?<!\.\.)(?<!approx\.)(?<!\b(?:vs|dr|ca|cl|lt|br|ej|fr)\.)
    (?<!\b(?:prev|calc|vent)\.)(?<!\.h\.a\.)
    (?<!\b(?:est|ref|dur|e\.g|i\.e|l\.v|e\.f)\.)(?<![\s(.][a-z]\.(?=[a-z]\.))(?<!^[a-z]\.(?=[a-z]\.))
    (?!(?<=\bl\.)_b(?:undle|bb)|(?<=\bs\.)_(?:tach|brady))"""
)


class Note(NamedTuple):
    """A note in lower case, in two forms that keep its offsets, and the day it was ``written``.

    ``lines`` keeps the layout, for tables and forms. ``folded`` has one sentence to a line.
    """

    lines: str
    folded: str
    written: datetime.date | None
    has_boxes: bool
    is_amended: bool


def prepare(text: str, written: datetime.date | None = None) -> Note:
    """Put ``text`` in the forms that the rules read."""
    text = plain(text)
    folded = _FULL_STOP.sub("\n", _WRAP.sub(" ", text).lower())
    is_amended = any(map(folded.__contains__, _AMENDING))
    return Note(text.lower(), folded, written, EMPTY in text or TICKED in text, is_amended)


def after(text: str, position: int) -> str:
    """The rest of the line, or of the folded sentence, from ``position``."""
    return text[position : position + REACH].partition("\n")[0]


def before(text: str, position: int) -> str:
    """The part of a folded sentence that comes before ``position``."""
    return text[position - REACH if position > REACH else 0 : position].rpartition("\n")[2]
