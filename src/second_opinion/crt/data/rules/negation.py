"""Whether a finding is denied.

A denial reaches a finding within its own phrase ("no evidence of", "did not return to") or
along a list ("no Q waves, LBBB or AF"), and no further. So "no change in LBBB" and "no ectopy,
sinus rhythm" both affirm.
"""

from functools import lru_cache

from second_opinion.crt.data.rules.language import REACH, rule, split_words, words

_DENIAL = rule(
    r"""\(-\)|\b(?:(?P<verb>not|never|[a-z]+n't|cannot|unable|inability|fail(?:ed|s|ing|ure(?= to))
    |unsuccessful\w*|ineffective|impossible|nothing|no (?:longer|time)|without(?= \w+ing\b))
    |no|non(?= $)|without|w/o|neither|nor|denie[sd]|neg(?:ative)? for|absen(?:ce of|t)|lacks?
    |rather than|as opposed to|resolved(?= $)|rule[ds] out|exclude[sd]
    |(?<!no_)(?<!without_)(?:resolution|disappearance|loss|failure|out|short|free|instead) of)\b"""
)
_PHRASE_ENDS = words(
    """but with and due because despite since from than except apart besides given while during on
    after before as by secondary only just doubt change changes changed improvement resolution left
    resolved difficulty presence setting context mention so when which who explain explains"""
)
_ADJECTIVE = r"""(?:an?|the|any|new|old|prior|true|clear|further|regular|known|rate|e[ck]g
    |[a-z]+(?:ed|[ae]nt|al|ic|te|ly|ous|ying|le|ive))"""
# "No" needs the finding to be its noun, or what its noun is of or for.
_NOUN_PHRASE = rule(
    rf"""(?:.*\b(?:of|for|to|suggest\w*|[eh]/o|either)\b)?
    [_(]*(?:{_ADJECTIVE} )*[_(-]*"""
)
# "In" is part of the verb in "not back in sinus rhythm", and not in "not dizzy in sinus rhythm".
_SETTING = rule(
    r"""\b(?!(?:be|been|yet|now|back|him|her|s?he|result\w*|remain\w*|stay\w*|\w+ly|success\w*
    |effective|is|was)\b)[a-z]+ in\b(?! \w+ing\b)"""
)
_HARMLESS = rule(r"_(?:(?:consistent|compatible|in keeping) with|\([^()]*\))|(?<=\w)-(?=\w)")
_LIST = rule(
    r"""(?:[\w_/'-]{1,45},){0,6}[\w_/'-]{0,60}?(?:\bn?or\b|(?<![eh])/|(?P<weak>,|\band\b))
    (?P<rest>[a-z_]*)$"""
)
_LIST_GOES_ON = rule(
    r"""(?:_?\(\w+\))?(?:(?:,(?! (?:no|not|with)\b)[\w_/-]{1,40}){0,5},? n?or\b
    |, (?:rbbb|lvh|av block|af|right bundle|and \w+\n))"""
)
_LIST_ENDS = rule(r"\b(?:but|with|due|because|despite|shows?|showed|is|was|from|since)\b|_to $")
_BREAK = rule(r"[,;:|/](?!o\b)|_-|___")
_DENIED_AFTER = rule(
    r"""(?:_?\(\w+\))?(?: (?:pattern|morphology|criteria|present|(?:and|or) rbbb))?(?:_?\(-\)
    |[_:=|?.-]*+[(\[]?(?:no|n|none|absent|neg(?:ative)?|false)\b(?=_*(?:[\n,;|)\]]|$|__|\w+:))
    |(?:,? (?:\w+ )?(?:seen|noted|present|described)[\w_]{0,32}?,?(?= (?:is|has)\b))?[_:,|-]*+\(?
    (?:(?:which|that|is|was|are|were|has|had|have|been|now|since|could|can|did|does|[a-z]+ly) ){0,5}
    (?:absent(?! [pq]\b)|resolved|disappeared|excluded|ruled out|lost|gone|unsuccessful
    |(?:not|never|cannot|no longer|[a-z]+n't) (?:be |been |[a-z]+ly )?
    (?:present|seen|noted|observed|identified|evident|found|demonstrated|detected|met|fulfilled
    |satisfied|restored|achieved|maintained|obtained|sustained|successful|recur\w*|exists
    |appreciated|confirmed|apparent|visible|return\w*|resume\w*|regained
    |(?:re(?: )?)?established|documented|recorded))
    (?! (?:(?:on|in) (?:the |an? |his |her )?)?(?:prior|previous|before|earlier|last)))"""
)
_DENYING_LABEL = rule(  # "Not seen: AF, LBBB"
    r"^\W*(?:absent|not? (?:seen|present|found|evidence)|negatives?|excluded)\b[a-z_]*:[^:;]*$"
)
_FAILED = rule(r"(?! was rest)[a-z_]{0,40}\b(?:unsuccessful|(?:not|without) success|failed)")


@lru_cache(maxsize=4096)  # reports are written from templates, so leads repeat
def _denial(lead: str) -> str:
    """How a denial reaches the end of ``lead``: "surely", "if listed", or not at all."""
    if _DENYING_LABEL.search(lead):
        return "surely"
    reach = ""
    for denial in _DENIAL.finditer(lead):
        gap, sure, of_verb = _HARMLESS.sub(" ", lead[denial.end() :]), True, denial["verb"]
        if listed := _LIST.match(gap):
            if _LIST_ENDS.search(gap):
                continue
            # After a comma or "and", a new statement is likelier than a list's next item.
            gap, of_verb = listed["rest"], None
            sure = not listed["weak"] or (denial[0] == "negative for" and gap == " ")
        said = split_words(gap)
        if len(said) > 9 or _BREAK.search(gap) or not _PHRASE_ENDS.isdisjoint(said):
            continue
        if not _SETTING.search(gap) and (of_verb or _NOUN_PHRASE.fullmatch(gap)):
            if sure:
                return "surely"
            reach = "if listed"
    return reach


def may_be_denied(text: str, lead: str, end: int) -> bool:
    """Whether a finding ends a denied list that has no "or": "no AF, heart block, LBBB"."""
    ends_list = lead.count(",") > 1 and text[end : end + 1] in "\n"
    return ends_list and _denial(lead) == "if listed"


def is_denied(text: str, lead: str, end: int, listable: bool = False) -> bool:
    """Whether the finding that follows ``lead``, and ends at ``end`` in folded text, is denied.

    A ``listable`` finding is an abnormality, which can stand in a list of things not found.
    """
    if _DENIED_AFTER.match(text, end, end + 90):
        return True
    if lead.endswith(("restore ", "version to ", "restore normal ")) and _FAILED.match(text, end):
        return True
    reach = _denial(lead)
    if reach == "if listed":
        return listable and bool(_LIST_GOES_ON.match(text, end, end + REACH))
    return bool(reach)
