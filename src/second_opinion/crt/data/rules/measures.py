"""The numbers that belong to a measure's name: ranges, bounds, units and changes.

The hard part is knowing when to stop. In "LVEF 35%, previously 20%, with a 70% stenosis"
two percentages belong to the name and the third does not. A number counts if the words
that lead to it say only how, when or how nearly it was measured.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from second_opinion.crt.data.rules.language import MONTH, REACH, before, rule, split_words, words
from second_opinion.crt.data.rules.reading import CURRENT, EARLIER, IN_DOUBT, Reading

_SMALL = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SPOKEN = (
    {word: n for n, word in enumerate(_SMALL, 1)}
    | {word: 10 * n for n, word in enumerate(_TENS, 2)}
    | {"i": 1, "ii": 2, "iii": 3, "iv": 4}
)
_TO_99 = rf"(?:(?:{'|'.join(_TENS)})(?: (?:{'|'.join(_SMALL[:9])}))?|{'|'.join(_SMALL)})\b"
_NUMBER = rf"""(?:(?<!\d)(?<!\d[.:])(?:\d{{1,3}}(?:\.\d+|,\d\d?(?=_?(?:%|s\b)))?(?!\d)|\.\d\d+)
    |\b(?:(?:one|two|a) hundred(?: (?:and )?{_TO_99})?|(?:one_)?{_TO_99}))"""
_CLASS = r"""(?:(?:\b|(?<=nyha))(?:iv|i{1,3}|(?<!\d[.:])[1-4](?:\.[05])?|one|two|three|four)
    (?=[ab]?\b))"""


class Measure(NamedTuple):
    """How one measure is written, and the values it can take."""

    pattern: re.Pattern[str]
    low: float
    high: float
    scale: float  # multiplies a number below 1: a fraction to percent, seconds to ms
    tolerance: float  # two statements that lie this close say the same thing


def _stated(number: str, unit: str, tail: str = "") -> re.Pattern[str]:
    return rule(
        rf"""(?=[\d.]|\b[aefinost]|(?<=nyha))(?P<a>{number})(?P<unit>[_|\x5f]*(?:{unit}))?
        (?:(?P<join>_*(?:-+>|→|-+|to|or|and|/(?![5-9]|\d\d))_*(?:class )?)(?P<b>{number}))?
        (?:_?\(?(?:±|\+/?-)_?\d+)?(?P<units>[_|]*(?:{unit}))?{tail}"""
    )


LVEF = Measure(_stated(_NUMBER, r"%|per(?: )?cent\b|pct\b"), 3, 95, 100, 5)
QRS = Measure(_stated(_NUMBER, r"(?:m|milli(?: )?)?s(?:ec(?:ond)?s?|e?g)?\b"), 40, 300, 1000, 10)
NYHA = Measure(
    _stated(_CLASS, r"(?<![_|])[ab]\b", r"(?:_?(?:/|out of|of)_?(?:iv|4)\b)?"), 1, 4, 1, 0.5
)
MEASURES = {"lvef": LVEF, "qrs": QRS, "nyha": NYHA}
_MOST_NUMBERS = 12  # looked at after one name, dates included

# Words that may stand between a name and its value.
_LINKS = words(
    """a an the of is was are were be been being has had have to at as by in on from it its this
    that which his her hers here s about approx approximately around roughly near nearly almost
    circa ca only just still again somewhere probably likely perhaps between range ranges ranging
    ranged region neighborhood neighbourhood vicinity order value values level less more greater
    lower higher than least most below above under over up down equal equals or no not exceeds
    exceeding best estimate estimated est estimation calculated calc computed measured measures
    measuring measurement quantified quantitative assessed assessment determined derived obtained
    reported recorded documented noted found felt thought judged seen shown shows showed appears
    appeared seems remains remained remaining stays stable unchanged persists visual visually visu
    eyeball considered simpson simpsons biplane biplanar bp teich teichholz teicholz mod modified
    method disc discs disks m mode d c ch sp apical view auto contrast definity volumetric using via
    per according based gated spect echo echocardiogram echocardiography tte tee mri cmr muga
    cardiac nuclear cath ventriculogram ventriculography lv left ventricular global overall study
    exam ecg ekg tracing visit normal preserved low borderline mild mildly moderate moderately
    severe severely markedly slightly significantly very reduced depressed impaired diminished
    hyperdynamic poor good limit limits within improved improving improvement increased increase
    decreased decrease declined decline dropped drop fell fall falls fallen rose risen recovered
    recovery reduction worsened worsening deteriorated progressed changed normalised normalized went
    gone further now today currently current present then later subsequently since previously
    previous prev prior last earlier formerly initially baseline compared comparison versus vs
    before after pre post crt implant rest resting stress peak exercise admission discharge ago year
    years month months repeat time duration dur interval width wide widened widening broad narrow
    narrowed narrowing prolonged shortened complex complexes paced native intrinsic ms msec sec
    percent pct numeric result class classification functional function status grade stage score fc
    cf ambulatory symptoms heart failure hf consistent cl p l lbbb rbbb morphology patient actual
    follow followup yes normally should one two three six twelve true yours sits stands comes came
    back out would say climbed measure known if fact um i colon
    gives give put assigned nearer closer excess he she"""
)
# Words that announce another quantity, or this one's name again.
_OTHERS = words(
    """ef lvef ejection rvef rv right fs shortening strain gls stenosis stenoses lesion occlusion
    lad rca lcx circumflex artery saturation saturations sat sats spo sao fio oxygen hba hematocrit
    haematocrit hct burden regurgitant collapse scar risk mortality predicted qrs qt qtc pr rr hv ah
    jt cycle axis axes rate hr voltage amplitude angle tachycardia escape nyha ccs killip intermacs
    angina aha acc o av onset signal variability wave sts euroscore"""
)
_OTHER_UNIT = rule(
    rf"""[/:]\d(?!\d_?%)|[a-z]|_?[°º%]|'s|[_-]*(?:(?:[mc]m|ml|cc|mg|kg|ms|mv|[bl]pm|beats|deg\w*|x|d
    |y/?o|(?:hour|hr|day|week|wk|month|year|yr|min|minute|point|time|chamber|vessel|lead|pillow
    |flight|block|view|visit|patient)s?|diuretics?|furosemide|lasix|fluids|iron)\b
    |[ml]/|t [+-]?\d|{MONTH})"""
)
_ATTACHED = rule(r".?/$|\d-|.[a-z]")  # part of a date, or of a label such as "sp4"
OTHER_THING = rule(  # what shows a number to measure something else
    r""" (?:(?:proximal|mid|distal|diagonal|ostial|diameter|in stent|absolute|relative|left main) )?
    (?:stenos[ie]s|lesion|occlu|narrowing|blockage|disease|(?:lad|rca)\b(?!\W*\d)|points?\b
    |on (?:room )?air|(?:bi\w+ |rv |v )?pac(?:ed|ing)\b(?<!ms_paced)
    |(?<![iv]_)of (?:the (?!left v|n)|his|her|all|time|pred|max|target|\w+s\b)
    |for the r|(?:below|above) (?:normal|baseline)
    |(?:drop|fall|increase|decrease|improvement|decline|reduction|higher|lower|longer|shorter)\b
    (?! from| limit))"""
)
_CLAUSE = rule(r"[,;(\[\n]|\b(?:with|and|but|despite|while|whereas|due|so|because)\b")
_NEXT_WORD = rule(r"_([a-z]++)(?<!ing)")
_GOES_ON = rule(  # a value alone on the next line, or a sentence that leaves out its subject
    r"""\n[_\n]{0,4}\(?(?:previously|(?:prior|previous)(?: \w+)?[:_]+(?:was )?\d
    |(?:visually )?estimated|(?:measured|actual)[:=_]+\d)[^\n]*
    |(?<=[:=fnsda])\n[_\n]{0,24}[<>~]?[\d.iv-]+_?(?:%|ms(?:ec)?\b|(?<!\.)(?=\n|$))"""
)
_REFERENCE = rule(
    r"""\b(?:ref|reference|nl|nv|norm|normal(?: (?:range|values?))?|lln|uln|n)\W*
    (?:(?:is|than|above|over|greater|less)\W*)*$"""
)
_ONLY_REFERENCE = rule(  # a field left blank: "EF: n/a (normal 55-70%)"
    r"(?:[(\[]|n/a|\bnot \w+|\x5f|\*)\W*(?:normal|nl|norm)(?: (?:range|values?|is))?[_:=<>≥≤]*$"
)
_KEY = rule(r"[a-z_]{0,12}[(\[][^()\[\]\n]{0,40}(?:[<>≤≥]|\d-)[^()\[\]\n]{1,20}[)\]](?=[_:=]*\d)")
_STATED_RANGE = rule(r"""(?:\b(?:ref|reference|expected)(?: \w+)?|^ (?:lower|upper|normal) limit
    |^\W*normal (?:range|values?)|\b(?:above|below|under|than) the(?: normal)?)\W*$""")
_VALUE_FOLLOWS = rule(
    r"""_?(?:[)\]]|,(?= is))[_:=|,]*(?:(?:is|was|at|of|estimated|calculated|measured) )*
    [<>~]?(?:\d|i[iv]*\b)"""
)
_DIFFERENCE = rule(
    r"""(?:\b(?:by|(?:not|never|nowhere|no longer)(?: been)?(?: below| under| above| near)?
    |(?:increase|decrease|drop|fall|gain|decline|change|rise|improvement|reduction) of
    |(?:ha[sd]|have) (?:improved|increased|risen|fallen|dropped)|shortened|narrowed|widened
    |(?<!follow.)up|down)|\+)(?: (?:about|approximately|over|more than|at least))?_?$"""
)
_FROM = rule(r"(?<!ranging_)(?<!range[sd]_)(?<!anywhere_)\bfrom\b(?:(?!\b(?:to|at)\b)[^\d,;)])*$")
_BOUND_BEFORE = rule(
    r"""(?:(?<!-)[<>≤≥][/=_]*(?:or_=)?
    |\b(?:\w+ than(?: or equal to)?|below|above|under|over|least|most))_*$"""
)
_BOUND_AFTER = rule(r" or (?:less|more|greater|lower|higher|below|above|longer)\b")
_MOVES = rule(r"\b(?:to|from|now|today|current\w*|was|prev\w*|prior|compared|versus|vs|the)\b|->|→")
_BARE_NEXT = rule(r"(?<!bp_)\b(?:to|from|now|was|previously|prior|vs)\W*(?:class )?$|->|→")
_PRESENT = rule(
    r"""\b(?:now|today|current(?:ly)?|this (?:study|scan)|these days|(?:hers|yours|his) [iw]a?s)\b
    |->|→|\w(?:ed|ing|ell|ose|en|ion|ment) to\b(?<!compared_to)(?<!opposed_to)(?<!ated_to)"""
)
_TIMED = rule(r"\b(?:pre|post)-[a-z]+")  # "post-upgrade" says when, whatever was done
_PAST = rule(
    r"""\b(?:baseline|(?<!_his_|hers_|ours_)was|compared|versus|vs)\b
    (?!.*\b(?:estim|calc|measured|now|to \w))"""
)
_OPENS = rule(r"(?:^|[,;:(]|\b(?:an?|with|and|ha[sd]|of|show\w+|estimated|about|grade))[_<>~]*$")


def _number(written: str, measure: Measure) -> float:
    if written[0].isalpha():
        total = 0
        for word in split_words(written):
            if word == "hundred" or (total == 1 and word in _SPOKEN):  # "one forty" is 140
                total = max(total, 1) * 100
            total += _SPOKEN.get(word, 0)
        return float(total)
    value = float(written.replace(",", "."))
    return round(value * measure.scale, 6) if value < 1 else value


def _has_second(found: re.Match[str]) -> bool:
    # "II/IV" is two out of four, but "III/IV" more often means "III or IV".
    out_of_four = found["b"] in ("iv", "4") and "/" in found["join"] and found["a"] != "iii"
    return bool(found["b"]) and not out_of_four


def midpoint(found: re.Match[str], measure: Measure) -> float | None:
    """The value that a match of ``measure.pattern`` states, if it is a possible one."""
    value = _number(found["a"], measure)
    if _has_second(found):
        value = (value + _number(found["b"], measure)) / 2
    return value if measure.low <= value <= measure.high else None


def _is_range(found: re.Match[str], lead: str, gap: str, measure: Measure) -> bool:
    """Whether two joined numbers are a range, and not a change or a list."""
    if OTHER_THING.match(found.string, found.end()) and found["unit"]:
        return False
    join, width = found["join"], _number(found["b"], measure) - _number(found["a"], measure)
    if "to" in join:
        # In "down from an EF of 50 to 55%", the customary width shows the range.
        changed = _FROM.search(gap if width == 5 else lead) or _DIFFERENCE.search(lead)
        if changed or width > 4 * measure.tolerance:
            return False
    elif ">" in join or "→" in join or ("and" in join and "between" not in lead):
        return False
    # A falling pair is a range only if closely written: "35-30%", but not "35% - 3 vessels".
    return width >= 0 or (join == "-" and not found["unit"])


def bound(text: str, start: int, end: int) -> str:
    """The words that make the value at ``text[start:end]`` a bound ("<", "or less"), if any."""
    found = _BOUND_BEFORE.search(text, max(0, start - 28), start) or _BOUND_AFTER.match(text, end)
    return found[0] if found else ""


def width(text: str, start: int, end: int, measure: Measure) -> float:
    """How wide a range the value at ``text[start:end]`` is; 0 for a single number."""
    found = measure.pattern.search(text, start, end)
    if not found or not _has_second(found):
        return 0
    return abs(_number(found["b"], measure) - _number(found["a"], measure))


@lru_cache(maxsize=4096)  # reports are written from templates, so gaps repeat
def read_gap(gap: str) -> tuple[bool, bool, bool]:
    """Whether a gap names another quantity, holds only links, and brings in a non-result."""
    found = split_words(_TIMED.sub("", gap))
    excluded = _DIFFERENCE.search(gap) or _STATED_RANGE.search(gap)
    return not _OTHERS.isdisjoint(found), _LINKS.issuperset(found), bool(excluded)


def _belongs(gap: str, first: bool, has_unit: bool) -> bool:
    """Whether a gap with unknown words in it still leads to the same measure."""
    clauses = [clause for clause in map(split_words, _CLAUSE.split(gap)) if clause]
    if not clauses:
        return has_unit
    if first and has_unit and len(clauses) == 1 and not _CLAUSE.match(gap.lstrip(" ()[]")):
        return True
    return _LINKS.issuperset(clauses[-1]) and (has_unit or bool(_PRESENT.search(gap)))


def describes_next(text: str, end: int) -> bool:
    """Whether an unknown word follows the number that ends at ``end``: "80% ectopic beats"."""
    word = _NEXT_WORD.match(text, end)
    return bool(word and word[1] not in _LINKS and not _CLAUSE.match(word[1]))


def _is_result(gap: str, found: re.Match[str], first: bool) -> bool:
    """Whether a value was measured, and is not a reference range or the limit of a grade."""
    vague = found["b"] or _BOUND_BEFORE.search(gap)
    if first:
        explains = _ONLY_REFERENCE.search(gap) or _VALUE_FOLLOWS.match(found.string, found.end())
        return not (vague and explains)
    if _REFERENCE.search(gap) and not _PRESENT.search(gap):
        return False
    return not vague or bool(_MOVES.search(gap) or re.search(r"estimat|visual|\band\b", gap))


def read_values(text: str, position: int, measure: Measure, needs_unit: bool) -> list[Reading]:
    """The values of ``measure`` that follow its name, which ends at ``position`` in folded text."""
    limit = text.find("\n", position, position + REACH)
    if limit < 0:
        cut = position + REACH
        limit = len(text) if cut >= len(text) else text.rfind(" ", position, cut)
    elif more := _GOES_ON.match(text, limit, limit + REACH):
        limit = more.end()
    readings: list[Reading] = []
    if key := _KEY.match(text, position, limit):  # "EF (normal 55-70): 30"
        position = key.end()
    cursor = position
    for _ in range(_MOST_NUMBERS):
        if cursor >= limit or not (found := measure.pattern.search(text, cursor, limit)):
            break
        start, cursor = found.span()
        gap, first = text[position:start], not readings
        names_another, linked, excluded = read_gap(gap)
        if names_another:
            break
        has_unit = bool(found["unit"] or found["units"]) and measure is not NYHA
        if _has_second(found) and not _is_range(found, before(text, start), gap, measure):
            cursor = found.start("join")  # take the first, and come back for the second
            found = measure.pattern.match(text, start, cursor) or found
        if not has_unit:
            axis = measure is QRS and gap.endswith(" -")
            if needs_unit or axis or _OTHER_UNIT.match(text, cursor) or _ATTACHED.match(gap[-2:]):
                continue
            if not first and not _BARE_NEXT.search(gap):
                continue
        if (value := midpoint(found, measure)) is None:
            continue
        if readings and _PRESENT.match(text, cursor + 1):
            gap += " now"  # "40% today" says what "now 40%" does
        of_other = OTHER_THING.match(text, cursor)
        if of_other or not (linked or _belongs(gap, first, has_unit)):
            if has_unit:
                break
            continue
        if not excluded and _is_result(gap, found, first):
            earlier = "from" in gap and _FROM.search(gap)
            earlier = earlier or ((readings or "(was" in gap) and _PAST.search(gap))
            if readings and not earlier and _PRESENT.search(gap):  # it replaces the value before
                readings[-1] = readings[-1]._replace(status=EARLIER)
            status = CURRENT if linked or not describes_next(text, cursor) else IN_DOUBT
            readings.append(Reading(value, start, cursor, EARLIER if earlier else status))
        position = cursor
    return readings


def read_before(text: str, lead: str, start: int, end: int, measure: Measure) -> list[Reading]:
    """A value just before the name at ``text[start:end]``: "a 35% ejection fraction"."""
    for found in measure.pattern.finditer(text, start - min(len(lead), 30), start):
        adjacent = found.end() >= start - 1 and (found["unit"] or found["units"] or measure is NYHA)
        if adjacent and _OPENS.search(before(text, found.start())):
            value = midpoint(found, measure)
            return [Reading(value, found.start(), end, CURRENT)] if value else []
    return []
