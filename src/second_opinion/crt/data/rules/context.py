"""Whether a finding is the patient's own and current, quoted from earlier, or not a fact.

A cue such as "if" or "father" reaches forward through its sentence until something ends
its scope. A few cues follow the finding instead ("45% two years ago").
"""

import datetime
import re
from collections import defaultdict
from functools import lru_cache

from second_opinion.crt.data.rules.language import MONTH, rule, split_words
from second_opinion.crt.data.rules.reading import CURRENT, EARLIER, UNREAL

_KIN = """father mother son daughter parent parents brother brothers sister sisters sibling siblings
    grandfather grandmother uncle aunt cousin niece nephew twin child wife husband
    mum mom dad donor"""
_OLD = "prior previous prev last earlier former preceding outside old recent historical original"
_IS_KIN, _IS_OLD = (f"(?:{'|'.join(listed.split())})" for listed in (_KIN, _OLD))
_STUDY = r"""(?:stud(?:y|ies)|echo\w*|tte|tee|toe|exam\w*|reports?|records|mri|cmr|muga|scan|imaging
    |cath\w*|ventriculogra\w+|e[ck]gs?|electrocardiogram|tracings?|visit|admission|assessment|test
    |evaluation|measure\w+|estimate|values?|(?:lv)?ef|ejection|qrs\w?|nyha|class)\b"""
_NAME = r"(?:(?:lv)?ef|ejection(?: fraction)?|qrs|nyha)"
_RANGE = rf"(?: (?:range|value|limit)s?(?::| (?:for|of) (?:the )?{_NAME})|(?<=[(\[]normal) {_NAME})"
_YEAR = r"(?:19[89]|20[0-4])\d\b(?!_?(?:[a-zµ]+/|ml|ms|h\b|hours))"
DATE = rf"""(?:\d\d?[/.-]\d\d?[/.-]\d\d(?:\d\d)?\b|\d{{4}}[/-]\d\d[/-]\d\d
    |(?:\d\d?/|(?:\d\d?(?:st|nd|rd|th)? )?{MONTH}\W+(?:of |\d\d?(?:st|nd|rd|th)?,? )?)?{_YEAR})"""
_AGO = r"(?:\w+ ){1,3}(?:(?:year|month|week|day|time)s? (?:earlier|prior|before|back)|ago)"
_LAST = rf" (?:year|month|week|time|seen|spring|summer|autumn|fall|winter|{MONTH})"
_THEN = r" (?:that time|the time(?! of (?:th|exam|study|cath|imag))|diagnosis|presentation)"
_PRE = r"""(?:(?<!prior)| to) (?:the |his |her )?
    (?:crt|implant\w*|device|surgery|therapy|treatment|cabg)"""
_THIS_VISIT = rf"""(?:the |this |today's |his |her |to |hospital )*
    (?:(?!(?:lv)?ef|ejection){_STUDY}|proc|stress|exercise|recor|recov|monitor|disch|stay|hospital|follow|adenos|dobut)"""
NOW = r"""now|today|current(?:ly)?|presently|(?:at|the) present
    |this (?:year|study|exam\w*|echo\w*|time|visit|morning|afternoon|scan|trac\w+)"""
_FINITE = r"\b(?:is|are|was|were|has|had|shows|showed|remains|measures)\b"
_TURN = r";|\b(?:but|however|whereas|although|though|yet)\b"
_REASON = r"\b(?:given|because|since|due|in view|in light|as (?:he|she|his|her|the))\b"
_PERSON = r"\b(?:he|she|his|her|th(?:e|is) patient)\b"
_REPORTED = rf"{_TURN}|\b(?:{NOW}|repeat|follow up|findings|conclusions?|impression|results?)\b"
_MOVED_ON = r"""\b(?:subsequently|later)\b|(?:ed|ing|ell|ose|en) (?<!compared_)(?<!ated_)to\b
    |(?:,|\band\b).*\b(?:is|are|has|shows|remains|measures)\b
    |(?:\d(?:%|_?ms|,)|ef_\d|\bi[iv]*,|bbb,).*
    \b(?:post\w*|after|following|(?:on|with) (?:crt|biv\w*)|at \d\d? months)\b"""

# For each kind of cue: what it makes of a finding, what ends its scope, and its phrases.
# A phrase is any of some first words, and what must follow them.
_CUES = {
    "relative": (
        UNREAL,
        rf"""{_TURN}|\b(?:patient(?!'s {_IS_KIN})|pt|own|h..self|today|none|negative
        |noncontrib\w+)\b|(?:,|and) (?:he|she|his|her)\b|\b(?:e[ck]g|echo\w*|exam):""",
        {
            _KIN: r"""(?! (?:reports?|says|states|notes|thinks|feels|(?:is )?present|accompan
                |at bedside|that|about|of (?:\d|two|three|four)))""",
            "degree": " relative",
            "family": " history:",
            "fh fhx": ":",
        },
    ),
    "family": (UNREAL, rf",|{_TURN}|\bpatient\b", {"family": " (?:history|hx) ", "fh fhx": " "}),
    "wish": (
        UNREAL,
        rf"""[,)]|{_TURN}|{_REASON}
        |\b(?:{NOW}|with|for(?! (?:an? )?(?:lv)?ef (?:of )?[>≥])|was|actual
        |achieved|measured|successful\w*|which|result\w+|and (?:is|has))\b""",
        {
            "goal target": r"(?! (?:heart|hr|vessel|lesion|dos|directed|of care|inr|bp|weight))",
            "expected": "(?<!as_expected)(?<!than_expected)",
            "try trying like order effort scheduled": " (?:to|for)",
            "attempt plan planned planning consider recommend discussed listed booked view": (
                r":? (?:\w+ )?(?:to\b|\w*version)"
            ),
            "restore maintain achieve keep": r"""(?:(?<=to_keep)|(?<=to_.{7})|(?<=to_maintain))
                (?<!(?:able|nues|nued|aged)_to_maintain)(?<!(?:able|aged)_to_.{7})""",
        },
    ),
    # What follows a modal or a word of wishing is no fact, until a verb states one.
    "modal": (
        UNREAL,
        rf"""[:)]|{_TURN}|{_REASON}|{_FINITE}|\b(?:{NOW})\b
        |(?<!ing)(?<!hope),(?! (?:for|to|that|and)\b)|\bwith h(?:is|er)|\bfor (?:lv)?ef\b""",
        {
            "will would shall should may might can could must ought ll": r"""(?! \d)
                (?! (?:not |\w+ly )?(?:be )?(?:estim|seen?|calc|measure|put|say|call|grade|class
                |place|rate|confirm|report|read|have (?:been|read)|recall|remember|note))""",
            "aim aims aiming hope hoped hoping hopefully wish want expect anticipate intend": "",
            "require requires need needs": rf" an? {_NAME}",
            "unlikely doubt unsure uncertain suspect suppose": r"(?<!no_doubt)(?:[^,:;]* is)?",
            "not t": r" (?:convinced|sure|certain|think|believe|know)(?:.* is)?",
        },
    ),
    "doubt": (
        UNREAL,
        rf"[,:()]|{_TURN}|{_REASON}|\b(?:with|and|in|on|show\w*|reveal\w*|(?:lv)?ef|ejection|qrs)\b",
        {
            "rule": " out",
            "r": "/o",
            "evaluate assess monitor watch look check screen screening suspicious": " for",
            "risk question concern": " (?:of|for|about)",
            "cannot not unable": " (?:be |to )?(?:exclude|determine|confirm)",
            "mimicking mimics resembling resembles simulating": "",
            "possible possibly questionable query suspected": "(?! to)",
        },
    ),
    "condition": (
        UNREAL,
        rf"""\)|{_TURN}|{_REASON}|\b(?:{NOW}|then)\b|(?<!if)(?<!months)(?:
        (?<![%\d])(?<!ms|bb|ii|iv),|, (?:he|she|we|the|his|her)\b)""",
        {
            "if unless whether assuming": r"(?! (?:known|available))",
            "case event": " (?:of|that)",
            "provided providing": r" (?:that|the|his|her|s?he|(?:lv)?ef|qrs)\b",
            "long soon": " as",
            "cannot": " (?:say|tell|be (?:sure|certain))",
            "should were": rf"(?<![a-z]_were) (?:the|his|her|s?he|{_NAME})\b",
            "when once until": r"""(?=[^,;]*(?:[<>≤≥]|below|above|exceeds|reaches)
                | (?:s?he|patient) is | (?:back )?in $)""",
        },
    ),
    "others": (
        UNREAL,
        rf"{_TURN}|{_PERSON}|\b(?:{NOW})\b",
        {
            "people patients anyone someone plenty whose": rf"(?! (?:{_NAME}|rhythm|e[ck]g))",
            "sometimes often usually normally generally typically": r"(?! (?:\d|\w+(?:ic|ed)\b))",
            "normal usual typical healthy": rf"""(?: is an? {_NAME}
                |(?: (?!size|function|with|and)\w+){{0,2}} {_NAME}(?: \w+){{0,3}}?
                (?: (?:is|ranges?|lasts|lies|measures)\b|_?=)(?! (?:\w+ly )?(?:\w+ed|seen)))""",
            "means denotes defines convention ideally median": "(?! of| that)",
            "those subjects individuals": r" (?:with|without|who|in|have)\b",
            "trial cohort": r" (?:was|were|had)\b",
            "defined": " (?:as|by)",
            "effective useful used licensed reserved contraindicated benefit": " (?:in|for) ",
            "healthy normal typical average fit": r" (?:heart|person|adult)s?,? (?:ha[sv]|the)",
            "works benefit": r"(?: \w+){0,2}? (?:best|is greatest|in(?= \w*$))",
            "guideline guidelines guidance nice": r"(?: \w+)? (?:support|recommend|advise|suggest)",
            "risks differential": r" (?:(?:of|were) [\w_]{1,30})?includ",
        },
    ),
    "limit": (
        UNREAL,
        rf"[,)]|{_TURN}|{_PERSON}|\b(?:and|with)\b",
        {
            "threshold cutoff cut": "(?: off)? (?:for|is|$)",
            "drop fall increase decrease decline change improvement": rf" in {_NAME}(?: of|:) $",
            "limit limits": " of normal (?:for|is)",
        },
    ),
    "chance": (UNREAL, rf"[,)]|{_TURN}", {"chance chances likelihood survival variability": " "}),
    "reference": (UNREAL, r"[)\]]", {"reference ref normal": _RANGE}),
    # A rule of thumb is told from the patient's own values by the bounds in it.
    "policy": (
        UNREAL,
        rf"{_TURN}|{_REASON}|{_PERSON}|\bmet\b",
        {
            """guideline guidelines criteria criterion indicated recommend recommends recommended
            require requires required eligible eligibility threshold cutoff reserved trial
            consider considered hold stop avoid need must qualify""": "",
            "indication indications": " for",
            "crt icd": " class",
        },
    ),
    "compared": (
        EARLIER,
        rf"""[,;:](?! (?:wh(?:en|ich|ere)|in which|at wh|\d{{4}}))(?!.*\b(?:was|had been)\W*$)
        |\b(?:{NOW}|is|are|has|have|remains?|there|to)\b""",
        {
            "compared comparison relative": rf"(?: \w+){{1,5}}? (?:{_STUDY}|{_YEAR})",
            "since versus vs": rf"\W++(?!post|after|implant|crt|{NOW})(?:\w+ ){{0,2}}?{_STUDY}",
        },
    ),
    "past": (
        EARLIER,
        rf"{_REPORTED}|{_MOVED_ON}",
        {
            _OLD: rf"""(?<!no_prior)(?<!no_previous)(?<!year.old)(?! to\b)
                (?!(?<=most_recent) (?:(?:lv)?ef|ejection|qrs|nyha)[a-z_(%)]*:)
                (?:(?: (?!and|with)\w+){{0,2}}? {_STUDY}
                |(?<!old)(?=\W*$| was| of| (?:lbbb|left bundle)))""",
            "previously": r"""(?!(?<=[%s]_previously),)
                (?! (?!report|measur|estim|calc|docum|show|demon|reduc|depress|record)
                (?:\w*known|healthy|\w+ed|seen)\b(?! (?:lv)?ef| ejection| qrs))""",
            "when": r" (?:his |her |the )?\w+(?: fraction)? was",
            "once": r"(?! again| more| daily| a )(?<!at_once)",
            "formerly historically initially originally reportedly nadir yesterday": "",
            "quotes quoted recall recalls believes copied worst lowest highest": "",
            "then": "(?:(?<=back_then)| was)",
            "known": r" (?:to be|(?:\w+ )?(?=(?:lv)?ef|ejection))",
            "used": " to",
            "had": " been",
            "last": _LAST,
            "at": _THEN,
            "before prior pre": rf"{_PRE}\b(?![a-z_]*(?<!ef):)",
            "before during prior ahead while": rf"""(?! {_THIS_VISIT})
                (?:\D*\b{_NAME} (?:\w+ed|fell|stood)(?: to)?|(?=.*\b(?:was|had|s?he \w+ed)\b))""",
            "as": " an? (?:child|teenager|student|baby|young)",
            "another referring": " (?:hospital|centre|center|institution)",
            "in": f" (?:{MONTH}|the past(?! \\w))",
            "replaces replaced": "(?! by)",
        },
    ),
    "history": (
        EARLIER,
        rf"""{_REPORTED}|,(?! (?:(?:lv)?ef|ejection))
        |\b(?:present\w+|who|admitted|reports|here|is)\b
        |\band (?:he|she|his|her)\b""",
        {"history hx": "(?<!family_history) of", "h": "/o", "referred": " (?:for|with)"},
    ),
    "heading": (
        EARLIER,
        rf"{_REPORTED}|\bnone\b|(?<!ef)(?<!fraction)(?<![\d)]):",
        {"indication indications history referral comparison": ":", "reason": r" for \w+:"},
    ),
}
_PHRASES: dict[str, list[tuple[str, re.Pattern[str]]]] = defaultdict(list)
for _kind, (_, _, _phrases) in _CUES.items():
    for _firsts, _rest in _phrases.items():
        _phrase = rule(rf"\b(?:{'|'.join(_firsts.split())})\b{_rest}")
        for _first in _firsts.split():
            _PHRASES[_first].append((_kind, _phrase))
_ENDS = {kind: rule(end) for kind, (_, end, _) in _CUES.items()}
# What voids a cue by coming before it: "with his wife", "at goal", "unchanged from the last study".
_VOIDED = {
    "relative": rule(r"\b(?:with|by|per|to|told|patient and) (?:his |her |the |patient's )*$"),
    "wish": rule(r"\bat $|\b(?:delivered|given|required|\w+verted)\b[^,;]* to $"),
    "past": rule(r"(?:compar|since|chang\w+ from|similar|than)[^,;\d]{0,22}$"),
    "limit": rule(r"\bno (?:\w+ )?$"),
    "compared": rule(r"\bfor $"),
}

_ASIDE = rule(r"[(\[][^()\[\]]*(?:%|ms\b|bbb|goal|target|if\b)[^()\[\]]*[)\]]")
_BOUND = rule(r"[<>≤≥]|\b(?:than|below|above|under|over|least|or (?:less|more|greater|lower))\b")
_MET = rule(r"(?<!not_)(?<!longer_)(?<!to_)\b(?:meets?|met|fulfil\w*|satisf\w+)\b")
_HAS_DATE = re.compile(r"\d\d\d\d|\d[/.-]\d\d?[/.-]\d| '\d|ago|earlier|prior|before|back")
_DATED = rule(
    rf"""(?P<opens>^\W*(?:in|on|an?|about|some|over)?|, in|back in|\bh(?:is|er)
    |{_STUDY}(?:\W+[a-z]+){{0,3}}?)?\W*\b(?P<date>{DATE}|{_AGO}|(?<=_')\d\d\b)"""
)
# A date inside a sentence holds only for its own item of a list, unless the next looks back to it.
_NEXT_ITEM = rule(r"[,):](?!.*\b(?:when|which|then|was|were)\b)")
_DATED_END = rule(rf"{_REPORTED}|\b(?:is|has|remains)\b|(?<!up)_to\b")

# The cues that follow a finding.
_SO_NOW = rf"""\(?(?:(?:on|in|at|by|is|as of) )?(?:the )?(?:{NOW}|repeat|still|persists|again
    |unchanged)\b(?!\W*(?:it is )?[<>~]?\d\d?\W*(?:%|\d))"""
_NOT_SO = rf"""\?(?! (?:no|yes|[yn01]\b))
    |in (?:his|her|the|a|one) (?:\w+ )?{_IS_KIN}\b|runs in|if possible
    |(?:can(?: )?not|can't|could not|is not|not) (?:be )?(?:\w+ly )?(?:excluded|ruled out|assessed)
    |c\w+(?: not)? be confirmed|remains an? poss
    |(?:is|was|as) (?:the |our |a )?(?:usual )?(?:goal|target|aim|threshold|cut|required|needed
        |planned|desir|expected|suspected|considered (?:normal|abn))|threshold|cut(?: )?off
    |[_:|-]*(?:is )?(?:n/a|unknown|unlikely|indeterminate)\b|(?<=bbb_|ock_)(?:vs|versus)
    |(?:will|should|may|might) be (?:attempted|restored|required|needed)|is defined|means|refers
    |(?:or \w+ )?would (?:be|qual|make)"""
# After one of these, a date is that of something else.
_ELSEWHEN = r"(?:as|since|after|following|post|due|from|than|to|until|for|but|wh\w+|is|has|\w+ed)\b"
_SO_THEN = rf"""(?:(?:was |as |had been )?(?:noted|seen|measured|reported|present|recorded)_
        |by \w+ )?\(?
    (?:(?:previously|before|formerly|initially|then|prior)(?=\W*(?:[\n,;)]|$|and|but|to \d))
    |(?:(?:on|in|at|by|from|per|during) (?:the |an? |his |her |most )*)?{_IS_OLD}(?! to)
        (?: \w+){{0,2}}? {_STUDY}(?!(?: was| of)?[_:]*[\d-]+_?(?:%|ms))
    |(?:(?:(?<!\()(?!{_ELSEWHEN})[\w%]+ ){{0,8}}?(?:on|in|at|by|from|per|of|about|some|over
        |during|throughout|around)(?: \w+){{0,3}}? )?\(?
        (?:{_AGO}|last{_LAST}|(?P<date>{DATE}))
    |at{_THEN}|(?:symptoms )?pre{_PRE}|(?:symptoms )?(?:before|prior to) (?!{_THIS_VISIT})
    |when (?:s?he|we) (?:was|were|had|first|[a-z]+ed)|in {MONTH}|in the past|by history
    |(?:; it|and|but) has since \w+(?:\n|$)
    |(?:has been )?replaced by|lasted|until|at referral|when first
    |(?<![\d%is]_)(?:(?:has )?(?:\w+ed|gave way) )?(?:in)?to (?:af|atrial))"""
_FOLLOWING = rule(rf"[_)]*+(?:(?P<current>{_SO_NOW})|(?P<unreal>{_NOT_SO})|{_SO_THEN})")

_OVER = rule("no longer|has (?:now |since )?(?:resolved|disappeared)|now absent")
_HOLDS_VALUE = rule(r"(?<!\))[^()\n]*(?:%|\d_?ms)")
_OF_ANOTHER = rule(  # a time that is another value's: "unchanged from 2015", "(III a month ago)"
    r"""\b(?:unchanged|similar|same|stable|compar\w+|versus|vs|than|from \d\d?%)\b
    |\((?:class )?(?:i[iv]*|[1-4])\b(?![/.-]\d| (?:year|month|week|day))"""
)


def _is_own(date: str | None, written: datetime.date | None) -> bool:
    """Whether a date in a note is the note's own, in either order of day and month."""
    if not date or not written:
        return False
    numbers = {int(number) for number in re.findall(r"\d+", date)}
    month = written.month in numbers or written.ctime()[4:7].lower() in date
    return month and written.day in numbers and bool(numbers & {written.year, written.year % 100})


@lru_cache(maxsize=4096)  # reports are written from templates, so leads repeat
def _cues(lead: str) -> set[str]:
    """The kinds of cue whose scope reaches the end of ``lead``, and "date" if it may hold one."""
    lead = _ASIDE.sub("", lead)
    kinds = {"date"} if _HAS_DATE.search(lead) else set()
    for word in _PHRASES.keys() & split_words(lead):
        for kind, phrase in _PHRASES[word]:
            for cue in phrase.finditer(lead):
                void = kind in _VOIDED and _VOIDED[kind].search(lead[: cue.start()][-32:])
                if not void and not _ENDS[kind].search(lead, cue.end()):
                    kinds.add(kind)
    return kinds


def _is_dated(lead: str, opens_note: bool, written: datetime.date | None) -> bool:
    """Whether ``lead`` gives a date other than the note's own, or that of its title."""
    for cue in _DATED.finditer(lead):
        said = split_words(cue[0])
        full = len(re.findall(r"\d+", cue["date"])) + bool(split_words(cue["date"])) == 3
        title = opens_note and full and {"on", "in", "of", "from"}.isdisjoint(said)
        if title or "date" in said or _is_own(cue["date"], written):
            continue
        if cue["opens"] is None and _NEXT_ITEM.search(lead, cue.end()):
            continue
        # In "compared with 2014, the EF is 30%" the date is the other study's.
        compared = re.search("compar|since", cue[0] if re.match(_NAME, cue[0]) else lead)
        if not compared and not _DATED_END.search(lead, cue.end()):
            return True
    return False


def standing(
    text: str, lead: str, start: int, end: int, written: datetime.date | None, negated: bool = False
) -> str:
    """``CURRENT``, ``EARLIER`` or ``UNREAL``, for the finding at ``text[start:end]``.

    ``text`` is folded, ``lead`` is the finding's sentence so far, and ``written`` the note's date.
    Goals, doubts, conditions, rules and other people's findings are unreal.
    """
    following = None if text[end : end + 1] in "\n," else _FOLLOWING.match(text, end, end + 80)
    if following and following["unreal"]:
        return UNREAL
    result = CURRENT
    for kind in _cues(lead):
        if kind == "date":
            if _is_dated(_ASIDE.sub("", lead), start == len(lead), written):
                result = EARLIER
            continue
        if kind == "policy":
            rest = text[start : end + 80].partition("\n")[0]
            near = lead + rest
            if text[start].isdigit():  # only this number's own bound counts
                near = re.split(r"\d", lead[-16:])[-1] + rest[: end - start + 12].partition(",")[0]
            # Criteria that are met affirm a block or a rhythm, but their limits measure nothing.
            if not _BOUND.search(near) or (_MET.search(lead) and not text[start].isdigit()):
                continue
        if _CUES[kind][0] == EARLIER:
            result = EARLIER
        elif not (negated and kind in ("wish", "modal")):  # a failed attempt is a fact
            return UNREAL
    if negated and _OVER.search(lead + text[end : end + 60].partition("\n")[0]):
        return CURRENT
    if following:
        if following["current"]:
            return CURRENT
        aside = "(" in following[0] and _HOLDS_VALUE.match(text, following.end(), end + 120)
        if not (aside or _OF_ANOTHER.search(following[0]) or _is_own(following["date"], written)):
            return EARLIER
    return result
