"""How the text rules read hard fragments on which they were not revised.

A language model that had not seen the rules wrote and labelled ``fragments.csv``. Whoever revises
the rules must move these fragments to the tests, and get new ones from a writer who has not.
"""

from pathlib import Path

import pandas as pd

from second_opinion.crt.data.findings import extract_findings

RIGHT, NO_VALUE, WRONG = "right", "no_value", "wrong"


def _written(value: float | bool) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}"


def read_as_labelled(text: str, label: str) -> str:
    """The text's own value of each concept in ``label``, in its form: "lvef 25, lbbb none"."""
    first: dict[str, str] = {}
    for finding in extract_findings(text):
        if not finding.historical:
            first.setdefault(finding.concept, _written(finding.value))
    concepts = [item.split()[0] for item in label.split(", ")]
    return ", ".join(f"{concept} {first.get(concept, 'none')}" for concept in concepts)


def outcome(read: str, label: str) -> str:
    """``RIGHT`` if every value is; ``WRONG`` if any differs; ``NO_VALUE`` if some are missing."""
    mistakes = set(read.split(", ")) - set(label.split(", "))
    if not mistakes:
        return RIGHT
    return NO_VALUE if all(mistake.endswith(" none") for mistake in mistakes) else WRONG


def scored_fragments() -> pd.DataFrame:
    """Each fragment's ``kind, text, label, read, outcome``; ⏎ is a line end and ⇥ a tab."""
    table = pd.read_csv(Path(__file__).with_name("fragments.csv"), dtype=str)
    texts = table["text"].str.replace("⏎", "\n").str.replace("⇥", "\t")
    table["read"] = list(map(read_as_labelled, texts, table["label"]))
    table["outcome"] = list(map(outcome, table["read"], table["label"]))
    return table


def held_out_accuracy() -> pd.DataFrame:
    """For each ``kind``, and last for all, the ``fragments`` and how many had each outcome."""
    table = scored_fragments()
    counts = pd.get_dummies(table["outcome"]).reindex(
        columns=[RIGHT, NO_VALUE, WRONG], fill_value=0
    )
    counts.insert(0, "fragments", 1)
    counts = counts.groupby(table["kind"], sort=False).sum()
    counts.loc["All"] = counts.sum()
    return counts.reset_index()
