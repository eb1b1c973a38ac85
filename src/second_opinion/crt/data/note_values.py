"""The one value of each finding that the study takes from each note."""

from dataclasses import replace

import numpy as np
import pandas as pd

from second_opinion.audit.flow import Flow
from second_opinion.crt.data.corrections import UNIT, correct_findings
from second_opinion.crt.data.findings import findings_table
from second_opinion.crt.data.formats import FINDINGS
from second_opinion.crt.data.records import Records, steps_taken
from second_opinion.runtime.jobs import cached


def is_from_its_report(findings: pd.DataFrame) -> np.ndarray:
    """Whether each finding is in a kind of note that the study takes it from."""
    sources = [(concept, kind) for concept, kinds in FINDINGS.items() for kind in kinds]
    return pd.MultiIndex.from_frame(findings[["concept", "type"]]).isin(sources)


def with_findings(records: Records, reports_only: bool = False) -> Records:
    """Add the table ``findings``: each note's first current value of each finding it may give.

    The folder's ``corrections`` table, if it has one, is applied first. With ``reports_only``,
    which is enough for the cohort, only echo and catheter reports are read, and nothing is cached.
    """
    notes = records.tables["notes"]
    if reports_only and not records.corrections:
        notes = notes[notes["type"].isin(FINDINGS["lvef"])]
    if reports_only:
        found = findings_table(notes, doubtful=True)
    else:
        found = cached(findings_table, notes=notes, doubtful=True)
    flow = Flow()
    flow.count("Rows read", UNIT, len(found))
    if records.corrections:
        found, corrected = correct_findings(found, notes, records.corrections)
        flow.extend(corrected)
    allowed = is_from_its_report(found)
    found = found[flow.keep("Not from this finding's kind of report", UNIT, allowed)]
    found = found[flow.keep("Quotes an earlier value", UNIT, ~found["historical"])]
    found = found.sort_values("doubtful", kind="stable")
    first = ~found.duplicated(["note", "concept"])
    found = found[flow.keep("Not the note's first value", UNIT, first)]

    # An ECG names what it shows, and seldom lists what it does not.
    ecgs = notes.loc[notes["type"] == "ecg", ["patient_id", "date"]].reset_index(names="note")
    silent = [ecgs.assign(concept=concept, value=0.0) for concept in ("lbbb", "sinus_rhythm")]
    found = pd.concat([found, *silent], ignore_index=True).drop_duplicates(["note", "concept"])
    added = found["type"].isna()
    flow.note("Added: an ECG that names no LBBB or sinus rhythm has none", UNIT, added)
    sure = ~found["doubtful"].fillna(False).astype(bool)
    found = found[flow.keep("In doubt between two readings, until it is reviewed", UNIT, sure)]
    tied = found.duplicated(["patient_id", "date", "concept"], keep=False)
    flow.note("Shares its time stamp with another value, so their mean is used", UNIT, tied)

    steps = steps_taken(flow.frame())
    tables = records.tables | {"findings": found[["patient_id", "date", "concept", "value"]]}
    return replace(records, tables=tables, flow=pd.concat([records.flow, steps], ignore_index=True))
