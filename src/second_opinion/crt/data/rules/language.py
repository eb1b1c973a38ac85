"""How the extraction rules are written, and the form of text that they read.

In a rule, a space stands for any run of spaces or hyphens, an underscore for one plain
space, and a line break for nothing. Rules read *folded* text: lower case, one sentence to
a line. Each reads a bounded window, so the time taken is linear in the text.
"""

import re

REACH = 220  # characters: no cue or value is sought further from a finding than this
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
    r"""\n(?!_{0,8}\d\d?[.)]\s)(?:(?<=[:=]\n)|(?![^\n]{0,24}:)(?:
    (?<=[a-z,]\n)(?=_{0,8}[a-z\d(<>~])|(?<=EF\n|MS\n|.\)\n)(?=_{0,8}[<>~]?\d)|(?<=[%\d]\n)(?=to\b)
    |(?<=[%\d]-\n)
    |(?i:(?<=\b(?:an|of|to|in|is|at|by|or)\n)|(?<=\b(?:the|was|and|for|his|her)\n)
    |(?<=(?<![:=|]_)\bno\n)|(?<=(?<![:=|]_)\bnot\n)|(?<=\b(?:with|from|than|left)\n)|(?<=sinus\n)
    |(?<=bundle\n|branch\n)|(?<=ejection\n)|(?<=fraction\n)(?=\d|is|of))))"""
)
_LINE_END = re.compile(r"\r\n?|(?<! ) ++\r?\n")
_FULL_STOP = rule(
    r"""\.(?![\d.])(?<!\.\.)(?<!approx\.)(?<!\b(?:vs|dr|ca|cl)\.)(?<!\b(?:prev|calc|vent)\.)
    (?<!\b(?:est|ref|dur|e\.g|i\.e|l\.v|e\.f)\.)(?<![\s(.][a-z]\.(?=[a-z]\.))(?<!^[a-z]\.(?=[a-z]\.))
    (?<!\.h\.a\.)"""
)
_PLAIN = dict(zip("İ\t\xa0\u2009\u202f‐‑‒–—−’％ⅠⅡⅢⅣ", "i|   ------'%1234", strict=True))
_UNUSUAL = re.compile(f"[{''.join(_PLAIN)}]")


def fold(text: str) -> str:
    """Lower-case ``text`` and put each sentence on one line, leaving every offset unchanged."""
    if "\t" in text or not text.isascii():
        text = _UNUSUAL.sub(lambda found: _PLAIN[found[0]], text)
    if "\r" in text or " \n" in text:
        text = _LINE_END.sub(lambda end: "\n".ljust(len(end[0])), text)
    return _FULL_STOP.sub("\n", _WRAP.sub(" ", text).lower())


def before(text: str, position: int) -> str:
    """The part of a folded sentence that comes before ``position``."""
    return text[position - REACH if position > REACH else 0 : position].rpartition("\n")[2]
