"""What the heading of a column says about its values, and which column is the report's own.

The same headings label the rows of a table, the items of a list and the clauses of a sentence.
"""

import datetime
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from second_opinion.crt.data.rules.context import DATE
from second_opinion.crt.data.rules.language import MONTH, rule
from second_opinion.crt.data.rules.reading import CURRENT, EARLIER, IN_DOUBT, Reading

_TREATMENT = r"""(?:the )?(?:crt(?: [dp]\b)?|implant\w*|device|biv\w*|therapy|treatment
    |op(?:erative)?|procedure|surgery|cabg|pci|ta?v[ir]|ablation|revasc\w+|upgrade)"""
# Not an age, nor the length of a history: "68M", "71-year-old".
_PERIOD = r"""(?:(?![3-9]\d_?[my]\b)\d\d?(?: )?|(?:one|two|three|six|twelve) )
    (?:months?|mos?|m|years?|yrs?|y|weeks?|wks?)(?! (?:old|history))"""
_STRESS = "(?:stress|exercise|dobutamine|pvc)"
_KINDS = {
    "reference": r"""normals?|norms?|nl|nml|ref(?:erence)?|ranges?|limits?|expected|predicted|target
        |desired|usual|typical|healthy|goal|threshold|criteri(?:a|on)|require[ds]
        |cut(?: )?off|lln|uln|low(?:er)?|high|upper|min|max""",
    "change": r"change|delta|diff(?:erence)?|δ|z(?: )?score",
    "right": r"rv|right(?: ventric\w+)?",
    "left": r"lv|left(?: ventric\w+)?",
    "earlier": rf"""{_PERIOD} (?:ago|earlier|prior|before)|prior|prev(?:ious(?:ly)?)?
        |last(?: year)?|old|then|earlier|past|former|comparison|historical|outside
        |(?:pre|before)(?! {_STRESS})(?:[_-]?{_TREATMENT})?""",
    "baseline": r"baseline|initial|admission|arrival",
    "stress": rf"(?:post |peak )?{_STRESS}|peak|recovery|paced|low dose",
    "rest": rf"rest(?:ing)?|pre {_STRESS}|intrinsic|native",
    "later": rf"""(?:{_PERIOD}|(?:month|year|week|visit) \d\d?(?![/.-]\d))
        (?: (?:post|after|follow(?: )?up))?|afterwards?
        |(?:post|after)(?:[_-]?{_TREATMENT})?|(?:on|with) crt|follow(?: )?up|f/?u|discharge
        |repeat|final""",
    "current": r"""curr(?:ent(?:ly)?)?|today|now|present|latest|most recent|new
        |this (?:study|exam|echo|visit|ecg|year|admission)""",
    "result": r"results?|values?|measured|observed|actual|achieved|obtained|patient|pt|findings?",
    "date": DATE,
}
HEADING = rule(
    r"(?<![a-z\d])(?:"
    + "|".join(f"(?P<{kind}>{spellings})" for kind, spellings in _KINDS.items())
    + r")(?![a-z\d])"
)
#: The kinds that can hold the patient's value. Of several, the highest is the report's own.
RANKS = {
    "stress": 0,
    "earlier": 1,
    "baseline": 2,
    "unknown": 2.5,
    "date": 3,
    "result": 4,
    "left": 4,
    "rest": 4,
    "later": 5,
    "current": 6,
}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rule(MONTH)
_SIGNED_WITHIN = 31  # days from a study to the date of its report


class Heading(NamedTuple):
    """One heading: its kind, its words and its place in the text that was searched."""

    kind: str
    words: str
    start: int
    end: int


@lru_cache(maxsize=4096)  # reports are written from templates, so lines repeat
def headings_in(text: str) -> tuple[Heading, ...]:
    """Every heading in ``text``, in order."""
    return tuple(Heading(str(h.lastgroup), h[0], *h.span()) for h in HEADING.finditer(text))


def rank(heading: Heading) -> float:
    """The heading's place in ``RANKS``, with "12 months" above "6 months"."""
    number = re.search(r"\d+", heading.words)
    if heading.kind != "later" or not number:
        return RANKS[heading.kind]
    days_each = 7 if re.search("week|wk", heading.words) else 30
    if re.search(r"year|yr|\dy|\by\b", heading.words):
        days_each = 365
    return RANKS["later"] + int(number[0]) * days_each / 100_000


def _day(written: str, day_first: bool) -> datetime.date | None:
    """The date that ``written`` gives in one order of day and month; a missing part is 1."""
    numbers = [int(number) for number in re.findall(r"\d+", written)]
    if numbers[0] > 1000:
        year, *rest = numbers
    else:
        *rest, year = numbers
        rest = rest[::-1] if day_first else rest
    if named := _MONTH.search(written):
        rest = [_MONTHS.index(named[0][:3]) + 1, *rest]
    month, day = [*rest, 1, 1][:2]
    try:
        return datetime.date(year if year > 99 else 2000 + year, month, day)
    except ValueError:
        return None


def _latest(dates: list[str], written: datetime.date | None) -> str | None:
    """The latest of ``dates``, if both orders of day and month agree and it can be the note's."""
    latest = set()
    for day_first in (False, True):
        days = {day: date for date in dates if (day := _day(date, day_first))}
        if len(days) < len(set(dates)):
            continue
        last = max(days)
        # A date without a day can only be held to its year.
        has_day = len(re.findall(r"\d+|[a-z]{3,}", days[last])) > 2
        allowed = _SIGNED_WITHIN if has_day else 366
        if written is None or abs((written - last).days) <= allowed:
            latest.add(days[last])
    return latest.pop() if len(latest) == 1 else None


def own_column(
    columns: Sequence[tuple[Heading, Reading | None]], written: datetime.date | None
) -> list[Reading]:
    """The values under the given headings: current in the report's own column, earlier elsewhere.

    An empty cell is ``None``. Reference ranges, changes and the right ventricle give nothing.
    """
    columns = [(heading, cell) for heading, cell in columns if heading.kind in RANKS]
    if not columns:
        return []
    highest = max(rank(heading) for heading, _ in columns)
    own = [heading for heading, _ in columns if rank(heading) == highest]
    status = EARLIER if own[0].kind == "earlier" else CURRENT
    if own[0].kind == "date":
        if latest := _latest([heading.words for heading in own], written):
            own = [heading for heading in own if heading.words == latest]
        else:
            status = IN_DOUBT
    values = {cell.value for heading, cell in columns if cell and heading in own}
    if len(values) > 1 and status == CURRENT:
        status = IN_DOUBT
    return [
        cell._replace(status=status if heading in own else EARLIER)
        for heading, cell in columns
        if cell
    ]
