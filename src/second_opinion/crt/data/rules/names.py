"""What the five findings are called, and the look-alikes that share those names."""

import re

from second_opinion.crt.data.rules.language import REACH, before, rule
from second_opinion.crt.data.rules.measures import MEASURES, read_before, read_values
from second_opinion.crt.data.rules.negation import is_denied
from second_opinion.crt.data.rules.reading import Reading

# Each kind of name: its concept and its spellings. The later kinds of a concept are weaker
# evidence, and need more from the words around them.
NAMES = {
    "lvef": (
        "lvef",
        r"lv(?: )?ef(?:bp)?|l\.v\.e\.f|fevi|left ventric(?:ular|le) (?:ejection fraction|ef)",
    ),
    "ef": ("lvef", r"ef(?:bp|s)?|e[._]f|ej[a-z.]{0,6}?(?: )?f(?:r\w*|x)|fe(?=\W+\d\d_?%)"),
    "function": ("lvef", r"(?:systolic|lv|ventricular) (?:dys)?function|simpson|teichh?olz"),
    "qrs": ("qrs", r"q_?r_?s(?:d|dur|duration)?(?! to [lr]v)"),
    "nyha": ("nyha", r"nyha|nhya|n\.y\.h\.a|new york (?:heart(?: association)?|class)"),
    "grade": ("nyha", r"functional (?:class|grade)|class(?= [iv1-4otf])|[cf][cf](?= [iv]+\b)"),
    "lbbb": (
        "lbbb",
        r"""c?l_?bbb[hs]?|lbb block|(?<!right_)(?:bbb|bundle branch block)(?=:\s*[☐☒])
        |l\.b\.b\.b|(?:bbb|bundle branch block)(?: type)?[:,=(_-]+left(?!_[a-z])
        |bc?rih{0,3}|(?:(?:left|l(?:f?t)?\.?)(?: sided)? |left|lt\.)(?:(?:n?or|and) right )?
        (?:bbb|b\.b\.b|bb block|(?:his |main )?(?:b[undle]{2,6}\.?(?: )?(?:br[anch]{0,5}\.?)?
        |branch)(?: (?:conduction|heart))?(?: )?bl[oc]*[kc](?:ade|s)?
        |(?<!the_left_)bundle(?=_*(?:[\n,;]|$))
        |bundle(?: branch)?(?= (?:morph|pattern)))
        |block (?:of|in) the left bundle(?: branch)?""",
    ),
    "sinus": (
        "sinus_rhythm",
        r"""nsr|s\.? (?:tach|brady)|sinus\x5frhythm
        |sinus(?:al)? (?:rh?ythm|tach(?:y|ycardia)?|brady(?:cardia)?
        |arrh?ythmia|mechanism|activity(?= at))""",
    ),
    "short": ("sinus_rhythm", r"sinus|sr|rs|sb(?= \d\d\b)"),
}
RIVALS = {  # what may stand in a finding's place
    "lbbb": rule(r"\b(?:rbbb|right bundle|ivcd|conduction delay|pac(?:ed|ing))"),
    "sinus_rhythm": rule(r"\b(?:a(?: )?fib|af\b|fibrillation|flutter|junctional)"),
}
_KINDS = "|".join(f"(?P<{kind}>{spellings})" for kind, (_, spellings) in NAMES.items())
# Taking the character before a name, and checking two letters, lets the scan skip most text.
NAME = rule(
    rf"""[^a-z0-9](?=b[bclru]|c[fl]|e[fj._]|f[ceu]|l[beftv._-]|n[yhes.]|q[r_]|rs|s[iyrb._]|te|ve)
    (?:{_KINDS})(?:(?![a-z])|(?<=nyha))"""
)

# The last chamber or organ named before an ejection fraction is the one it belongs to.
_CHAMBER = rule(
    r"""(?s).*\b(?=[abcefghlr])(?:lv|left ventric\w+|biventricular|(?<!fetal_)echo\w*|cardi\w+|heart
    |(?P<other>(?<!and_)(?:rv
    |right ventric\w+)(?! (?:pac|lead|apex|apical p|(?:systolic )?pressure))
    |fetal|gall(?: )?bladder|gb|hida|cck|biliary
    |(?:la|ra|atrial|atrium)(?=\W*(?:total )?$)))\b"""
)
_OF_OTHER = rule(r"\W*(?:of|for) the (?:right|rv|gall|left atri)|_?\((?:rv|gb)")
_OTHER_SCALE = rule(
    r"\b(?:ccs|canadian|killip|who(?= $)|weber|acr|asa|ehra|ross|angina(?=\W*$))\b[^,;]{0,30}$"
)
_SCALE_FOLLOWS = rule(r"\W*(?:of the )?(?:ccs|canadian|killip|who\W*\n|indication|recommendation)")
_FAILURE = r"""(?:nyha|new york|dyspno?ea|symptoms
    |(?:(?:congestive|systolic|chronic) )*(?:heart failure|c?hf\b|hfref))"""
_FAILURE_BEFORE = rule(
    rf"""\b{_FAILURE}\W*
    (?:(?:symptoms|is|are|was|now|currently|remains?|stable|ambulatory|at|in|stage \w)\W+)*$"""
)
_FAILURE_AFTER = rule(rf"[_(-]+(?:of the |by |on the )?{_FAILURE}(?! of angina)")
_NOT_LBBB_BEFORE = rule(r"(?:\b(?:incomplete|partial)\W*(?:left[a-z_-]+\()?|\?(?:new_)?)$")
_NOT_LBBB_AFTER = rule(r" like\b| criteria:|\W*\d[\d.]*_?mg|\W+incomplete| (?:\w+ )?(?:vt|pvcs?)\b")
_SHAPE = rule(r"morpholog|pattern|configuration|image|shape|appearance|\btype\b|and inferior")
_BORROWED_SHAPE = rule(
    r"""\b(?:(?:ventricular|qrs|complex) tachycardia|(?:n?s?m|ns)?vt|pvcs?|vpcs?|ectop\w+
    |extrasyst\w+|premature ventricular|paced|pacing|\w*stimulation|escape|idioventricular)\b
    (?!.*\b(?:underlying|native|intrinsic|baseline|sinus|known|and (?:a )?$))"""
)
# What offers a rival as the other choice, or sets it against the finding: "LBBB, but it is RBBB".
_AGAINST = rule(
    r"""(?:_?/_?|[\w_,]{0,24}\b(?:but|turned out to be) )
    (?:(?:s?he|it|this|the|e[ck]g|is|shows|now|actually|in|atrial|ventricular) )*"""
)
_RHYTHM_TOPIC = rule(
    r"""(?:^|\b(?:rhythm|e[ck]g|telemetry)\W+(?:\w+\W+){0,2}|\b(?:normal|(?<!pain_)in|underlying|not)_
    |\b(?:\w+vert\w*|\w+version|back|return\w*) (?:\w+ly )?(?:in)?to )[_*"-]*$"""
)
_RHYTHM_BEFORE = rule(
    r"(?:[,:;(]|\b(?:into|to|of|is|was|show\w*|maintain\w*|remain\w*|restor\w+|not?))[_|-]*$"
)
_RHYTHM_AFTER = rule(
    r"""_*(?:$|[\n,;)@/"|]|(?:at|with|c|w|rate|on|today|now|after|and|but|throughout|since|was)\b
    |overnight|\d+_?(?:[bl]pm|[/\n,]|$))"""
)


def _of_other_chamber(text: str, lead: str, start: int, end: int) -> bool:
    """Whether an unqualified ejection fraction is the right ventricle's or the gallbladder's."""
    if text.startswith(" of the left v", end):
        return False
    last = _CHAMBER.match(text, max(0, start - REACH), start)
    if last and last["other"]:
        since = text[last.end() : start]
        same_clause = len(since) <= len(lead) and ";" not in since
        starts_line = not before(text, last.start("other")).strip()
        heading = since[:1] == ":" or (since[:1] == "\n" and starts_line)
        under_heading = heading and ":" not in since[1:] and not re.search(r"\n *\n", since)
        if same_clause or under_heading or last["other"] in ("hida", "cck"):
            return True
    return bool(_OF_OTHER.match(text, end))


def is_look_alike(text: str, kind: str, start: int, end: int, value_end: int) -> bool:
    """Whether the name at ``text[start:end]`` is that of another scale, or another chamber's."""
    lead = before(text, start)
    if kind != "grade":
        return kind in ("ef", "function") and _of_other_chamber(text, lead, start, end)
    if _OTHER_SCALE.search(lead) or _SCALE_FOLLOWS.match(text, value_end):
        return True
    of_failure = _FAILURE_BEFORE.search(lead) or _FAILURE_AFTER.match(text, value_end)
    return text[start:end] == "class" and not of_failure


def values_of(text: str, kind: str, lead: str, start: int, end: int) -> list[Reading]:
    """The values that belong to the name at ``text[start:end]``, unless it is a look-alike."""
    measure = MEASURES[NAMES[kind][0]]
    readings = read_values(text, end, measure, needs_unit=kind == "function")
    if not readings and kind not in ("function", "grade"):
        readings = read_before(text, lead, start, end, measure)
    if not readings or is_look_alike(text, kind, start, end, readings[0].end):
        return []
    others = ("p/", "axis ", "axis: ") if kind == "qrs" else ("δ", "δ ")  # an axis, or a change
    return [] if lead.endswith(others) else readings


def is_meant(text: str, kind: str, lead: str, written_as: str, end: int) -> bool:
    """Whether a name of LBBB or sinus rhythm is that, and not a look-alike."""
    against = _AGAINST.match(text, end)
    if against and RIVALS[NAMES[kind][0]].match(text, against.end()) and "no " not in lead:
        return False
    if kind == "lbbb":
        if _NOT_LBBB_BEFORE.search(lead[-40:]) or _NOT_LBBB_AFTER.match(text, end):
            return False
        shaped = _SHAPE.search(lead[-40:] + text[end : end + 16])
        return not (shaped and _BORROWED_SHAPE.search(lead))
    if kind == "sinus":
        # "No sinus tachycardia" denies the rate, and says nothing of the rhythm.
        of_rate = written_as.lower().endswith(("ia", "tach", "tachy", "brady"))
        denies_rate = of_rate and is_denied(text, lead, end)
        return not denies_rate and not lead.endswith(("coronary ", "sick ", "carotid "))
    introduced = _RHYTHM_TOPIC.search(lead[-40:])
    if written_as in ("SR", "RS"):
        introduced = introduced or _RHYTHM_BEFORE.search(lead[-16:])
    return bool(introduced and _RHYTHM_AFTER.match(text, end))
