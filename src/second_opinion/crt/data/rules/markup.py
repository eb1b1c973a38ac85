r"""Undo what an export did to a report: escaped line ends, tags, entities and drawn check boxes.

Each replacement is padded with spaces to the length of what it replaces, so that an offset in the
plain text is the same offset in the note.
"""

import html
import re

EMPTY, TICKED = "☐", "☒"

_HTML = "table|thead|tbody|tr|td|th|p|div|span|font|b|i|u|em|strong|ul|ol|li|pre|h[1-6]|html|body"
_ESCAPED = r"""\\(?:
    (?P<line_end>
        (?:E\\|\\){0,3}\.(?:br|sp\d?)\\(?:\\(?!\.)|E\\)?  # HL7
        |X0D\\\\X0A\\|X(?:0D0A|0D|0A)\\
        |(?:par|line|row)\b  # RTF
        |\\{0,3}(?:r\\{1,4}n|(?-i:[nr])(?!tf))|(?-i:N(?=[A-Z\d]))|u000[ad]|x0[ad]  # JSON, SQL
    )
    |(?P<cell_end>(?:tab|cell)\b|\\{0,3}(?-i:t)|F\\)
    |(?P<style>[HN]\\|(?:pard|plain|b|i|ul)\b|[a-z]{1,8}\d+)
)"""
_TAG = rf"""<(?:
    (?P<line_end>br\ ?/?>\n?|/(?:p|div|tr|li|h[1-6])>\s{{0,40}})
    |(?P<cell_end>/t[dh]>\s{{0,40}})
    |(?P<style>(?:tr|table|tbody)>\s{{0,40}}|/?(?:{_HTML})(?:\ [^<>]{{0,200}})?>)
    |(?P<field>[a-z]\w{{0,40}}(?:\ \w+="[^"<>]{{0,40}}"){{0,4}}>)  # XML: <LVEF>30</LVEF>
    |(?P<field_end>/[a-z]\w{{0,40}}>)
)"""
# Each kind of markup, under the characters that start it.
_MARKUP = {
    start: re.compile(pattern, re.IGNORECASE | re.VERBOSE)
    for start, pattern in {
        "\\": _ESCAPED,
        "<": _TAG,
        "&": r"&(?:(?P<line_end>(?:\#(?:13|xd);&)?\#(?:10|13|xa|xd);)|(?P<entity>\#?\w{2,8};))",
        "_": r"_(?P<line_end>x000d_(?:_x000a_|\r?\n)?|x000a_)",  # Excel
        "/n": r"(?P<line_end>/(?-i:n(?=[A-Z]{2})))",  # a mistyped escape
        "||": r"(?P<style>\|{3,9}[FPC]\b[|\d]*|OBX\|\d+\|(?:TX|FT)\|[^|\n]*\|\d*\|)",  # HL7 framing
        "[": r"(?P<line_end>(?:\[(?:cr|lf|crlf)\])+)",
        "=": r"=(?:(?P<arrow>>)(?=\ )|(?P<line_end>0D=0A))",  # the latter from e-mail
        "~": r"~(?P<line_end>(?=[a-z\[]))",  # HL7; before a number it means "about"
        "full stop": r"(?P<line_end>full\ stop)",  # dictation
        "^": r"\^(?P<line_end>(?-i:[pM](?![a-z])))",  # Word, and terminals
    }.items()
}
_STANDS_FOR = {"line_end": "\n", "cell_end": "|", "style": "", "arrow": "→", "field_end": "\n"}

_PLAIN = dict(zip("İ\t\xa0\u2009\u202f‐‑‒–—−’％ⅠⅡⅢⅣ", "i|   ------'%1234", strict=True))
_PLAIN |= dict.fromkeys("│┃║¦", "|") | dict.fromkeys("─━═┼├┤┬┴┌┐└┘╪╬", "-")
_PLAIN |= dict.fromkeys("¶↵⏎\x85\u2028\u2029", "\n")
_UNUSUAL = re.compile(f"[{''.join(_PLAIN)}]")
_LINE_END = re.compile(r"\r\n?|(?<! ) ++\r?\n")

_EMPTY_BOX = re.compile(r"\[(?:[ _]{0,3}|-)\]|\{ \}|\([ _]{1,3}\)|[❑◻⬜▢]|\(un(?:check|select)ed\)")
_TICKED_BOX = re.compile(
    r"[\[({] ?[xX✓✔✗✘√*•]{1,2} ?[\])}]|\[[+/#v]\]|[☑⊠✅]|\((?:check|select)ed\)"
)
_ROUND_BOX = re.compile(r"\((?:[ _xX*]{1,3}|un(?:check|select)ed)\)")
# These marks also serve as bullets and blanks, so they are boxes only in pairs: empty, ticked.
_PAIRED_BOXES = [
    (re.compile("[□❏☐]"), re.compile("[■✓✔✗✘☒]")),
    (re.compile("[○◯⚪]"), re.compile(r"[◉⦿⚫]|●(?=[^\n]{0,80}\n?[○◯]|[ \n]*[<>\dI])|(?<=\S )●")),
    (re.compile(r"(?<![\w])_{2,4}(?!\S)"), re.compile(r"(?<!\w)_{0,2}[xX]_{1,2}(?!\S)")),
    (re.compile(r"(?i)\[(?:no?|0)\](?= ?[<>\d])"), re.compile(r"(?i)\[(?:y|yes|1)\](?= ?[<>\d])")),
]


def _unescaped(found: re.Match[str]) -> str:
    written = found[0]
    if found.lastgroup == "entity":
        return html.unescape(written).rjust(len(written))
    if found.lastgroup == "field":
        return f" {written[1:-1].split()[0]}:".ljust(len(written))
    return _STANDS_FOR[str(found.lastgroup)].ljust(len(written))


def _redrawn(text: str, empty: re.Pattern[str], ticked: re.Pattern[str]) -> str:
    text = ticked.sub(lambda box: TICKED.ljust(len(box[0])), text)
    return empty.sub(lambda box: EMPTY.ljust(len(box[0])), text)


def plain(text: str) -> str:
    """``text`` with real line ends, ``|`` between cells, and one pair of signs for check boxes."""
    for start, markup in _MARKUP.items():
        if start in text:
            text = markup.sub(_unescaped, text)
    if "\t" in text or not text.isascii():
        text = _UNUSUAL.sub(lambda found: _PLAIN[found[0]], text)
    if "[" in text or "{" in text or not text.isascii() or _ROUND_BOX.search(text):
        text = _redrawn(text, _EMPTY_BOX, _TICKED_BOX)
    if "__" in text or "[" in text or not text.isascii():
        for empty, ticked in _PAIRED_BOXES:
            if empty.search(text) and ticked.search(text):
                text = _redrawn(text, empty, ticked)
    if "\r" in text or " \n" in text:
        text = _LINE_END.sub(lambda end: "\n".ljust(len(end[0])), text)
    return text
