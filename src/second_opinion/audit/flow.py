"""The flow table, in which every study counts what each filter removes and each repair changes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from second_opinion.errors import InputError

COUNTS = ["removed", "remaining", "changed"]
#: What was done and to which unit, such as patients or rows; then the three counts.
Step = tuple[str, str, int, int, int]


def flow_table(steps: Iterable[Step]) -> pd.DataFrame:
    """One row for each step."""
    return pd.DataFrame(steps, columns=["step", "unit", *COUNTS]).astype(dict.fromkeys(COUNTS, int))


class Flow:
    """A running count of what each filter removes, and what each repair or assumption changes."""

    def __init__(self) -> None:
        self.steps: list[Step] = []

    def count(
        self, step: str, unit: str, remaining: int, removed: int = 0, changed: int = 0
    ) -> None:
        """Add one step."""
        self.steps.append((step, unit, int(removed), int(remaining), int(changed)))

    def keep(self, step: str, unit: str, kept: ArrayLike, among: ArrayLike = True) -> np.ndarray:
        """Count a filter that passes ``kept`` of the rows ``among``, and mark those left."""
        passes = np.asarray(kept, dtype=bool)
        candidates = np.broadcast_to(np.asarray(among, dtype=bool), passes.shape)
        left = candidates & passes
        self.count(step, unit, left.sum(), removed=candidates.sum() - left.sum())
        return left

    def note(self, step: str, unit: str, changed: ArrayLike) -> None:
        """Count the rows that a repair or an assumption ``changed``."""
        marks = np.asarray(changed, dtype=bool)
        self.count(step, unit, len(marks), changed=marks.sum())

    def extend(self, frame: pd.DataFrame) -> None:
        """Add the steps of another flow's ``frame``."""
        self.steps += frame[["step", "unit", *COUNTS]].itertuples(index=False, name=None)

    def require(self, unit: str, source: object) -> None:
        """Refuse a source that has no ``unit`` left, naming the step that took the last."""
        for step, counted, _, remaining, _ in self.steps:
            if counted == unit and not remaining:
                raise InputError(
                    f'{source}: no {unit} are left at the step "{step}". '
                    "Check the columns that this step reads, and their units."
                )

    def frame(self) -> pd.DataFrame:
        """One row for each step."""
        return flow_table(self.steps)
