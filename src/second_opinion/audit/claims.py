"""Claims, and the rules that turn their numbers into verdicts. No verdict is typed."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from math import isnan, nan

import pandas as pd

#: By who asks and on what evidence: the verdict when the rule holds, and when it fails.
VERDICTS = {
    ("paper", "real"): ("replicates", "does not replicate"),
    ("paper", "published"): ("replicates", "does not replicate"),
    ("paper", "arithmetic"): ("consistent", "inconsistent"),
    ("us", "real"): ("yes", "no"),
    ("us", "published"): ("yes", "no"),
    ("us", "arithmetic"): ("yes", "no"),
}
UNTESTABLE = {
    "simulated": "Simulated data can illustrate this, but cannot test it.",
    "none": "No open data can test this.",
}
COLUMNS = [
    *("id", "study", "claim", "source", "published", "ours", "low", "high"),
    *("evidence", "rule", "verdict", "section"),
    *("asked_by", "prespecified", "data_set", "rival", "rests_on", "measured"),
]


@dataclass(frozen=True)
class Rule:
    """A rule in words, and as a function of (published, ours, low, high).

    The function returns whether the claim holds and whether it fails. If it does neither, it is
    inconclusive. ``point_text``, if given, words the rule for a value that has no interval.
    """

    text: str
    decide: Callable[[float, float, float, float], tuple[bool, bool]]
    point_text: str = ""


def standing(low: float, high: float, margin: float = 0) -> str:
    """What the interval of a lead shows: ``ahead``, ``behind``, ``level`` or ``unclear``.

    Two things are level only if the interval includes 0 and lies inside the ``margin``.
    """
    if low > 0:
        return "ahead"
    if high < 0:
        return "behind"
    if -margin <= low and high <= margin:
        return "level"
    return "unclear"


def wording(low: float, high: float, margin: float = 0) -> str:
    """The ``standing`` of a lead as the words between the two models' names."""
    words = {
        "ahead": "better than",
        "behind": "worse than",
        "level": f"no better (within ±{margin:g}) than",
        "unclear": "not distinguishable from",
    }
    return words[standing(low, high, margin)]


def beats(margin: float = 0) -> Rule:
    """Holds if a lead's ``standing`` is ahead; fails if it is behind or level."""

    def decide(published: float, ours: float, low: float, high: float) -> tuple[bool, bool]:
        found = standing(low, high, margin)
        return found == "ahead", found in ("behind", "level")

    text = "Holds if the lead's interval lies above 0. Fails if it lies below 0"
    if margin:
        text += f", or includes 0 and lies within ±{margin:g}"
    return Rule(f"{text}.", decide)


def alike(margin: float) -> Rule:
    """Holds if the interval of a difference lies within the ``margin``; fails if wholly outside."""

    def decide(published: float, ours: float, low: float, high: float) -> tuple[bool, bool]:
        inside = -margin <= low and high <= margin
        outside = low > margin or high < -margin
        return inside, outside

    return Rule(f"Holds if our interval lies within ±{margin:g}; fails if wholly outside.", decide)


def undecided(reason: str) -> Rule:
    """Inconclusive whatever the numbers, for the ``reason`` given."""
    return Rule(reason, lambda published, ours, low, high: (False, False))


def above(x: float) -> Rule:
    """Holds if all of our interval lies above ``x``; fails if none of it does."""
    limit = f"{x:g}".replace("-", "−")
    return Rule(
        f"Holds if all of our interval lies above {limit}. Fails if none of it does.",
        lambda published, ours, low, high: (low > x, high <= x),
        f"Holds if ours is above {limit}.",
    )


def below(x: float) -> Rule:
    """Holds if all of our interval lies below ``x``; fails if none of it does."""
    return Rule(
        f"Holds if all of our interval lies below {x:g}. Fails if none of it does.",
        lambda published, ours, low, high: (high < x, low >= x),
        f"Holds if ours is below {x:g}.",
    )


def covers() -> Rule:
    """Holds if our interval contains the published value."""
    return Rule(
        "Holds if our interval contains the published value.",
        lambda published, ours, low, high: (
            low <= published <= high,
            published < low or published > high,
        ),
    )


def within(tolerance: float) -> Rule:
    """Holds if our value is within ``tolerance`` of the published one."""
    limit = tolerance * (1 + 1e-9)  # so that 0.3 - 0.2 is within 0.1
    return Rule(
        f"Holds if ours is within {tolerance:g} of the published value."
        if tolerance
        else "Holds if ours equals the published value.",
        lambda published, ours, low, high: (
            abs(ours - published) <= limit,
            abs(ours - published) > limit,
        ),
    )


@dataclass(frozen=True)
class Claim:
    """Something that the ``paper`` says at ``source``, or a question asked by ``us``.

    ``text`` holds the claim alone, and ``measured`` our words on what its numbers are. ``section``
    is the anchor of the chapter heading that prints them. ``why`` says why ``simulated`` evidence
    or ``none`` cannot test it. ``prespecified`` is true if the rule was fixed before any result
    for it was seen. ``rests_on`` names the parts that give its numbers.
    """

    id: str
    text: str
    source: str
    section: str
    _: KW_ONLY
    asked_by: str
    evidence: str
    prespecified: bool = False
    rule: Rule | None = None
    why: str = ""
    measured: str = ""
    published: float = nan
    ours: float = nan
    low: float = nan
    high: float = nan
    data_set: str = ""
    rival: str = ""
    rests_on: tuple[str, ...] = ()

    def judge(self) -> tuple[str, str]:
        """The verdict, and the words of the rule that gave it.

        A value without an interval is judged as an interval of no width.
        """
        if self.evidence in UNTESTABLE:
            return "not testable", self.why or UNTESTABLE[self.evidence]
        if self.rule is None:
            raise ValueError(f"Claim {self.id} has {self.evidence} evidence, so it needs a rule.")
        if isnan(self.low) and isnan(self.high):
            holds, fails = self.rule.decide(self.published, self.ours, self.ours, self.ours)
            words = self.rule.point_text or self.rule.text
        else:
            holds, fails = self.rule.decide(self.published, self.ours, self.low, self.high)
            words = self.rule.text
        if_holds, if_fails = VERDICTS[self.asked_by, self.evidence]
        if holds:
            return if_holds, words
        if fails:
            return if_fails, words
        return "inconclusive", words

    @property
    def verdict(self) -> str:
        """The first half of ``judge``."""
        return self.judge()[0]


def claims_table(study: str, claims: Iterable[Claim]) -> pd.DataFrame:
    """The rows of ``claims.csv``."""
    rows = []
    for claim in claims:
        row = dict(vars(claim), study=study, claim=claim.text)
        row["verdict"], row["rule"] = claim.judge()
        row["prespecified"] = "yes" if claim.prespecified else "no"
        row["rests_on"] = ";".join(claim.rests_on)
        rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS)
