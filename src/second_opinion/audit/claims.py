"""Claims, and the rules that turn their numbers into verdicts. No verdict is typed."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isnan, nan
from typing import Any

# For each kind of evidence: the verdict when its rule holds, and when it fails.
VERDICTS = {
    "real": ("replicates", "does not replicate"),
    "published": ("replicates", "does not replicate"),
    "arithmetic": ("consistent", "inconsistent"),
}
UNTESTABLE = {
    "simulated": "Simulated data can illustrate this claim, but cannot test it.",
    "none": "No open data can test this claim.",
}


@dataclass(frozen=True)
class Rule:
    """A rule in words, and as a function of (published, ours, low, high).

    The function returns whether the claim holds and whether it fails. If it does neither, it is
    inconclusive. ``point_text``, if given, words the rule for a value that has no interval.
    """

    text: str
    decide: Callable[[float, float, float, float], tuple[bool, bool]]
    point_text: str = ""


def above(x: float, margin: float = 0) -> Rule:
    """Holds if our interval lies above ``x``; fails if it reaches no higher than ``x + margin``."""
    return Rule(
        f"Holds if our interval lies above {x:g}; otherwise fails if it goes no higher than "
        f"{x + margin:g}.",
        lambda published, ours, low, high: (low > x, high <= x + margin),
        f"Holds if ours is above {x:g}.",
    )


def below(x: float, margin: float = 0) -> Rule:
    """Holds if our interval lies below ``x``; fails if it reaches no lower than ``x - margin``."""
    return Rule(
        f"Holds if our interval lies below {x:g}; otherwise fails if it goes no lower than "
        f"{x - margin:g}.",
        lambda published, ours, low, high: (high < x, low >= x - margin),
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


def claim(
    id: str,
    text: str,
    source: str,
    section: str,
    *,
    evidence: str,
    published: float = nan,
    ours: float = nan,
    low: float = nan,
    high: float = nan,
    rule: Rule | None = None,
    why: str = "",
) -> dict[str, Any]:
    """One row of ``claims.csv``. A value without an interval is judged as an interval of no width.

    ``section`` is the anchor of the chapter heading that shows the evidence, and ``why`` says
    why a claim with ``simulated`` evidence or ``none`` cannot be tested.
    """
    if evidence in UNTESTABLE:
        wording, verdict = why or UNTESTABLE[evidence], "not testable"
    elif rule is None:
        raise ValueError(f"Claim {id} has {evidence} evidence, so it needs a rule.")
    else:
        point = isnan(low) and isnan(high)
        holds, fails = rule.decide(published, ours, *((ours, ours) if point else (low, high)))
        yes, no = VERDICTS[evidence]
        wording = rule.point_text if point and rule.point_text else rule.text
        verdict = yes if holds else no if fails else "inconclusive"
    numbers = {"published": published, "ours": ours, "low": low, "high": high}
    return {
        "id": id,
        "study": id.partition("-")[0],
        "claim": text,
        "source": source,
        **{name: float(value) for name, value in numbers.items()},
        "evidence": evidence,
        "rule": wording,
        "verdict": verdict,
        "section": section,
    }
