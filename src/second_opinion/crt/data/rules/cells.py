"""A value that stands alone: in a table's cell, a list, or a field of a form."""

from second_opinion.crt.data.rules.language import rule
from second_opinion.crt.data.rules.measures import MEASURES, midpoint
from second_opinion.crt.data.rules.reading import CURRENT, Reading

YES = r"yes|y|true|t|present|pos(?:itive)?|checked|1(?:\.0)?|\+(?:ve)?"
NO = r"no|n|false|f|absent|neg(?:ative)?|none|nil|never|off|-ve|unchecked|00?(?:\.0)?"
BLANK = r"""n/?a|n/?d|nr|nm|null|unknown|pending|tbd|not (?:done|measured|assessed|available
    |documented|recorded|stated)|[-?*]++(?!>)"""
UNIT = r"%|percent\b|m?s(?:ec(?:onds)?)?\b|milliseconds\b"

_DIGITS = r"(?!\d\d?[./]\d\d?[./]\d\d(?:\d\d)?\b)(?:\d{1,3}(?:\.\d+|,\d(?!\d))?|\.\d+)(?!\d)"
_ROMAN = r"(?:class )?(?:iv|i{1,3})[ab]?"
NUMBER = rf"""(?:[<>≤≥~+-]|[<>]/?=)?(?:(?<=[<>≤≥=])_)?{_DIGITS}
    (?:(?:_?%)?(?:-|_-_|_to_|_?±_?){_DIGITS})?(?:_?(?:{UNIT}))?"""
CLASS = rf"{_ROMAN}(?:[-/]{_ROMAN})?\b"

_YES = rule(YES)
_NO = rule(NO)


def read_cell(text: str, start: int, end: int, concept: str) -> Reading | None:
    """The value of ``concept`` that the cell ``text[start:end]`` holds, if it holds one."""
    if measure := MEASURES.get(concept):
        found = measure.pattern.search(text, start, end)
        value = midpoint(found, measure) if found else None
        return Reading(value, *found.span(), CURRENT) if found and value else None
    answer = text[start:end].strip(" ()[]")
    if _YES.fullmatch(answer) or _NO.fullmatch(answer):
        return Reading(bool(_YES.fullmatch(answer)), start, end, CURRENT)
    return None
