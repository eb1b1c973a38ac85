"""The printed names of states and measures."""

import pandas as pd

STATES = {
    "va": "verbal aggression",
    "po": "aggression against objects",
    "sib": "self-injury",
    "pp": "aggression against people",
    "Tau": "calm",
}
SHORT = {
    "talk to the client": "talk",
    "no measure taken": "no measure",
    "distract client": "distract",
    "send to another room": "send away",
}
#: For where "aggression" goes without saying.
KINDS = {"va": "verbal", "po": "against objects", "sib": "self-injury", "pp": "against people"}


def state_name(state: str) -> str:
    """The paper's abbreviation in words; any other label as it is."""
    return STATES.get(state, state)


def short(text: str) -> str:
    """``text`` with the paper's measures under names that fit a table."""
    for name, brief in SHORT.items():
        text = text.replace(name, brief)
    return text


def policies(table: pd.DataFrame) -> pd.DataFrame:
    """A table with a column for each state, under plain headings and narrow enough for the page."""
    return table.replace(SHORT).rename(columns=STATES)
