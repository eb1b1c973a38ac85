"""The flow table, in which every study counts what each filter removes and each repair changes."""

from collections.abc import Iterable

import pandas as pd

COUNTS = ["removed", "remaining", "changed"]
#: What was done and to which unit, such as patients or rows; then the three counts.
Step = tuple[str, str, int, int, int]


def flow_table(steps: Iterable[Step]) -> pd.DataFrame:
    """One row for each step."""
    return pd.DataFrame(steps, columns=["step", "unit", *COUNTS]).astype(dict.fromkeys(COUNTS, int))
