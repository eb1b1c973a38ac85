"""The one gate between a user's data and a report: suppress, then round.

Nothing that rests on fewer than 11 people passes. Counts are rounded to tens, and shares are made
from the rounded counts, so that neither subtraction nor division gives a small count back.
"""

from collections.abc import Mapping, Sequence

import pandas as pd

from second_opinion.audit.results import Missing, matching

#: The fewest people behind anything that a report shows, names or advises.
SMALLEST = 11


def rounded(counts: pd.Series) -> pd.Series:
    """Counts to the nearest ten. One under 11 is missing; so is 0, which also tells on people."""
    exact = counts.astype(float).round()
    tens = (exact + 5) // 10 * 10
    return tens.where(exact >= SMALLEST).astype("Int64")


class Gate:
    """The tables that may be shown. A report's pages, figures and downloads use nothing else."""

    def __init__(self) -> None:
        self.tables: dict[str, pd.DataFrame] = {}
        self._thinned: set[str] = set()

    def release(
        self,
        name: str,
        frame: pd.DataFrame,
        people: str | Sequence[str],
        counts: Sequence[str] = (),
        shares: Mapping[str, tuple[str, str]] | None = None,
        digits: int = 2,
        settings: Sequence[str] = (),
    ) -> None:
        """Let through the rows in which every ``people`` column is at least 11.

        ``people``, ``counts`` and every other column of whole numbers are ``rounded``. Each of
        the ``shares`` is one rounded count over another. Other numbers keep ``digits`` decimals.
        Only ``settings``, which the user chose and the data did not, stay as they are.
        The index is dropped.
        """
        people = [people] if isinstance(people, str) else list(people)
        enough = (frame[people].astype(float) >= SMALLEST).all(axis="columns")
        if not enough.all():
            self._thinned.add(name)
        safe = frame[enough].infer_objects().reset_index(drop=True)
        for column in safe.columns.drop(list(settings)):
            if column in (*people, *counts) or pd.api.types.is_integer_dtype(safe[column]):
                safe[column] = rounded(safe[column])
            elif pd.api.types.is_float_dtype(safe[column]):
                safe[column] = safe[column].astype(float).round(digits)
            elif isinstance(safe[column].dtype, pd.CategoricalDtype):
                # A category would keep the name of a row that was dropped.
                safe[column] = safe[column].cat.remove_unused_categories()
        for column, (part, whole) in (shares or {}).items():
            safe[column] = (safe[part] / safe[whole]).astype(float).round(digits)
        self.tables[name] = safe

    def release_flow(self, name: str, flow: pd.DataFrame) -> None:
        """Let through a cohort flow, with each step's removed and changed rows as one count."""
        safe = flow.drop(columns=["removed", "changed", "remaining"])
        safe["removed or changed"] = rounded(flow["removed"] + flow["changed"])
        safe["remaining"] = rounded(flow["remaining"])
        self.tables[name] = safe.reset_index(drop=True)

    def table(self, name: str, /, **keys: object) -> pd.DataFrame:
        """What passed of the table ``name``, in the rows whose columns equal ``keys``."""
        if name in self.tables:
            rows = matching(self.tables[name], keys)
            if len(rows):
                return rows.reset_index(drop=True)
        raise Missing(f"This is left out, because it would rest on fewer than {SMALLEST} people.")

    def thinned(self, name: str) -> bool:
        """Whether any row of the table ``name`` was held back."""
        return name in self._thinned
