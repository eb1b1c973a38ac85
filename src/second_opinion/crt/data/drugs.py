"""The drugs in a prescription, and their classes, however the pharmacy wrote it."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

_KNOWN = tomllib.loads(Path(__file__).with_name("drugs.toml").read_text("utf-8"))
_LOCAL = {*_KNOWN["local"]["routes"].split(), *_KNOWN["local"]["drugs"].split()}
_EYE_ROUTES = {"ou", "od", "os", "op"}  # in a name, "od" may mean once daily
_BY_MOUTH = re.compile(r"\b(?:tab|cap|oral|po\b|mouth)|\d ?mg")
_LIQUID = re.compile(r"%|(?<![a-z])ml\b|\b(?:drop|gtt|sol|susp|gel)")
_UNIT = r"(?:hr?|hours?|days?|ml|mg|mcg|g|meq|units?|actuat|dose)\b"
_STEM = re.compile(r"\w+?(?:olol|dilol|pril|sartan)")  # a generic name, before any ending or salt
_LONGEST = 8  # words in the name of a drug or a class


def words(text: str) -> list[str]:
    """The words and numbers of a text in lower case: ``Toprol-XL50`` has three."""
    return re.findall(r"[^\W\d_]+|\d+", unicodedata.normalize("NFKC", text).lower())


def phrases(text: str) -> set[str]:
    """Each run of words in a text, joined without spaces, and each without its plural s."""
    found = words(text)
    runs = {
        "".join(found[start : start + length])
        for start in range(len(found))
        for length in range(1, _LONGEST + 1)
    }
    return runs | {run.removesuffix("s") for run in runs}


def short_name(text: str) -> str:
    """The ingredients without their doses: ``a 97 MG / b 103 MG Oral Tablet`` is ``a / b``."""
    text = " ".join(text.lower().split())
    names = []
    for part in re.split(r" ?[/+] ?", text):
        part = re.sub(rf"^[\d.,]+ ?{_UNIT} ", "", part)  # 24 HR metoprolol
        name = re.split(r" \(?\d", part)[0]
        if name and not re.match(rf"\d|{_UNIT}", name):
            names.append(name)
    return " / ".join(names) or text


def is_local(name: str, route: str, drug_class: str) -> bool:
    """Whether a drug is put in the eye or ear or on the skin, and so does not treat the heart."""
    text = f"{name} {route} {drug_class}".lower()
    found = set(words(text))
    if found & _LOCAL or route in _EYE_ROUTES:
        return True
    if "timolol" in found:  # seldom given by mouth
        return bool(_LIQUID.search(text)) or not _BY_MOUTH.search(text)
    return "betaxolol" in found and bool(_LIQUID.search(text))


def class_table(rows: Iterable[tuple[str, str]]) -> dict[tuple[str, ...], set[str]]:
    """The classes of each drug, by the words of its name: ``(name, class)`` rows, and our own."""
    table = defaultdict(set)
    for drug_class, names in _KNOWN["classes"].items():
        for name in names.split():
            table[tuple(words(name))].add(drug_class)
    for name, drug_class in rows:
        table[tuple(words(name))].add(drug_class)
    return dict(table)


def classes_of(name: str, table: Mapping[tuple[str, ...], set[str]]) -> set[str]:
    """The classes of every known drug that is named anywhere in ``name``.

    Other languages add to a generic name, as in ``metoprololsuccinat`` and ``bisoprololo``.
    """
    found = words(name)
    found += [stem[0] for stem in map(_STEM.match, found) if stem]
    classes: set[str] = set()
    for start in range(len(found)):
        for length in range(1, _LONGEST + 1):
            classes |= table.get(tuple(found[start : start + length]), set())
    return classes
