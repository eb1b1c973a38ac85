"""From a folder of tables to its cohort, in one call."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from second_opinion.crt.cohort import Cohort, before_implant, build_cohort
from second_opinion.crt.data.definitions import traits
from second_opinion.crt.data.ending import given_end
from second_opinion.crt.data.note_values import with_findings
from second_opinion.crt.data.records import Records, read_records
from second_opinion.runtime.progress import tell


def read_cohort(
    folder: Path | str,
    end: str = "",
    option: str = "end",
    reports_only: bool = False,
    **reading: Any,
) -> tuple[Records, Cohort]:
    """A folder's records and cohort. The terminal is told what was passed over, and the end.

    ``reading`` goes to ``read_records``, ``reports_only`` to ``with_findings``, and the other
    two to ``build_cohort``.
    """
    given_end(end, option)
    records = read_records(folder, **reading)
    for remark in records.remarks:
        tell(f"{folder}: {remark}")
    records = with_findings(records, reports_only)
    cohort = build_cohort(records, end, option)
    if end:
        source = "as you gave it"
    else:
        source = f"its latest date. To give another: -p {option} YYYY-MM-DD"
    tell(f"{folder}: the extract is taken to end on {cohort.end:%Y-%m-%d}, {source}.")
    return records, cohort


def patient_traits(
    folder: Path | str,
    *,
    end: str = "",
    date_order: str = "",
    columns: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The included patients, indexed by ``patient_id``, with a column for each row of Table 2.

    A trait is 1 or 0, a measurement is the latest before the implant, and either is NaN where it
    is unknown. The options are those of ``second-opinion check crt``.
    """
    records, cohort = read_cohort(
        folder, end, date_order=date_order, columns=columns, labels=labels
    )
    past = before_implant(records, cohort)
    return traits(past.tables, past.definitions)
