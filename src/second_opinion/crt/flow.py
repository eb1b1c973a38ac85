"""A count of the rows that each step drops or changes."""

from dataclasses import dataclass, field

import pandas as pd

from second_opinion.audit.flow import Step, flow_table


@dataclass
class Flow:
    """The steps taken on one ``unit``: patients, or the rows of one table."""

    unit: str
    steps: list[Step] = field(default_factory=list)

    def keep(self, rows: pd.DataFrame, kept: pd.Series, step: str) -> pd.DataFrame:
        """The ``kept`` rows, with the others counted as removed."""
        left = rows if kept.all() else rows[kept]
        self.steps.append((step, self.unit, len(rows) - len(left), len(left), 0))
        return left

    def note(self, changed: pd.Series, step: str) -> None:
        """Count the rows that a step changed."""
        self.steps.append((step, self.unit, 0, len(changed), int(changed.sum())))

    def frame(self) -> pd.DataFrame:
        """One row for each step."""
        return flow_table(self.steps)


def join_flows(*flows: pd.DataFrame) -> pd.DataFrame:
    """Several flows as one, unit by unit, without the steps that did nothing."""
    steps = pd.concat(flows, ignore_index=True)
    steps["changed"] = steps["changed"].fillna(0).astype(int)
    acted = (steps["removed"] > 0) | (steps["changed"] > 0)
    steps = steps[acted | (steps["step"] == "Rows read")]
    order = pd.factorize(steps["unit"])[0].argsort(kind="stable")
    return steps.iloc[order].reset_index(drop=True)
