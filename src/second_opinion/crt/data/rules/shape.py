"""Whether a finding stands in a plain statement. Any other shape leaves it in doubt.

A plain clause is a bare label ("LVEF 30%"), or has a verb that states a fact ("the ECG shows").
A plain list has no title, or one that announces findings.
"""

from second_opinion.crt.data.rules.language import REACH, Note, after, before, rule
from second_opinion.crt.data.rules.measures import bound, read_gap
from second_opinion.crt.data.rules.names import NAME
from second_opinion.crt.data.rules.reading import CURRENT, IN_DOUBT, UNREAL, Reading

_CLAUSE = rule(r"[,;:(]|_-_|\b(?:with|and|but|despite|given|because|due|since|secondary)\b")
_PROSE = rule(r"\b(?:s?he|we|they|you|it|him|about|like)\b|[a-z]{3} (?:an?|for)\b")
_STATES = rule(
    r"""\b(?:is|are|was|were|ha[sd]|have|been|now|today|still|came|went|g[ao][vt]e?|found|did|s
    |[a-z]+ed)\b|\b(?:show|reveal|demonstrat|estimat|confirm|giv|put|find|indicat|yield|measur
    |remain|record|report|call|note|suggest|maintain|includ|present|continu|stay|h[eo]ld|meet|fulfil
    |see|plac|discuss|implant|appear|equal)"""
)
_ASKS = rule(r"^\W*(?:had|were|is|does|could) (?:s?he|this|there|it)\b|\beither\b[^,]*$")
# What is said of a block or a rhythm must be that it is there, and not what it is like.
_PREDICATE = rule(
    r"""(?: (?:is|has|can|may|will|would)\b|(?<=bbb|ock)_*[:=](?=_*[a-z]+\W*(?:\n|$)))
    (?! (?:be |been |\w+ly )?(?:present|seen|new|old|known|chronic|back|still|again|now|not?|gone|of
    |there|the|complete|stable|shown|found|also|\d+|\w+ent|\w+ed)\b)"""
)
# A bound is a result only in a label or after a word that reports it. Elsewhere it is a rule's.
_REPORTS = rule(
    r"""[,;:(]|(?<!ed_)\bwith\b|\b(?:his|her|patient|ha[sd]|was|given|gave|remains|still)\b
    |show|reveal|demonstrat|estimat\w*(?: the)?"""
)
_RULE = rule(r"(?<!and_)\b(?:an?|the|to(?! be)|for|when|needs)\b|(?:[>≥]=?|above|over)_?[34]\d$")
_ASKED = rule(r"(?: or \w+)?\)?(?:_?\?|[_:=|-]+(?:yes|y|true|met)\b)")
_ANSWERED_NO = rule(r"[_:?=|-]+(?:(?:no|n|false|not met)_*(?:$|[\n,;|])|☐_*y|yes_*☐)")
# "An EF of 25% carries a risk" and "EF <40% is abnormal" are about any such value.
_ANY_SUCH = rule(r"(?:^\W*|\bthat |, )an? $")
_VERB = rule(
    r"""(?: (?:or|and) \w+)?(?:_?=_?[a-z]| (?:[a-z]+[^\Wasu]s|is|are|would|will|can|may)\b
    (?! (?:\w+ly )?(?:(?!consid|class|defin|reduc|preserv)\w+ed|seen|found|present)))"""
)

_ITEM = rule(r"_*(?:[•*·-]|\(?\w[.)]_)")
_FINDINGS = rule(
    r"""diagnos|problem|finding|impression|conclu|summ|result|assess|histor|interpret|issue|report
    |investig|test|stud|echo|cath|ventric|rhythm|conduct|measur|exam|data|cardi|heart|status|current
    |today|present|note|comment|background|plan\b|addend|function|reason|point|progress|active|known
    |morbid|condition|observ|detail|valv|clinic|review|relevant|hx|e[ck]g|^\W*[\w/]{1,4}:"""
)
_NO_FINDINGS = rule(  # things that are wished for, feared or looked for
    r"""\b(?:(?:goal|target|aim|objective(?=s)|contraindication|risk|requirement|example|option)s?
    (?! of care$| heart| hr| vessel| factor| assess)|possible|potential|expected|future|differential
    |if(?! yes| so| known)|to (?:watch|look|be|do|consider|exclude)|may(?! \d)|should|would|must|ddx
    |questions|complications|side effects|outstanding|family)\b"""
)


def _has_plain_title(note: Note, start: int) -> bool:
    """Whether the label of a name's sentence, or else the title of its list, allows a fact."""
    *above, own = note.lines[max(0, start - REACH) : start].split("\n")
    label, _, rest = own.rpartition(". ")[2].rpartition(":")
    if label and ":" not in label and not NAME.search(" " + label):
        return "none" in rest or not _NO_FINDINGS.search(label)
    if not above or not (_ITEM.match(own) or above[-1].endswith(":")):
        return True
    title = next((line.rstrip() for line in reversed(above) if not _ITEM.match(line)), "")
    if _NO_FINDINGS.search(title) and not title.endswith("."):
        return False
    return not (_ITEM.match(own) and title.endswith(":")) or bool(_FINDINGS.search(title))


def _may_be_a_rule(text: str, lead: str, value: Reading) -> bool:
    """Whether a bound is asked about, or follows unknown words: "CRT needs an EF <35%"."""
    clause = _REPORTS.split(lead)[-1]
    _, only_links, _ = read_gap(NAME.sub(" ", " " + clause))
    is_prose = _RULE.search(clause + text[value.start : value.start + 2])
    return bool(_ASKED.match(text, value.end) or (is_prose and not only_links))


def shape_standing(note: Note, start: int, value: Reading) -> str:
    """``CURRENT`` if the name at ``start`` is plainly said to have ``value``."""
    text = note.folded
    lead = before(text, start)
    if value.value is True:
        odd = bool(_PREDICATE.match(text, value.end))
    else:
        is_bound = bound(text, value.start, value.end)
        any_such = is_bound or _ANY_SUCH.search(lead[-12:])
        if _ANSWERED_NO.match(text, value.end) or (any_such and _VERB.match(text, value.end)):
            return UNREAL
        odd = bool(is_bound) and _may_be_a_rule(text, before(text, value.start), value)
    if lead and _PROSE.search(clause := _CLAUSE.split(lead)[-1]):
        whole = clause + text[start : value.end] + _CLAUSE.split(after(text, value.end))[0]
        odd = odd or not _STATES.search(whole)
    return IN_DOUBT if odd or _ASKS.search(lead) or not _has_plain_title(note, start) else CURRENT
