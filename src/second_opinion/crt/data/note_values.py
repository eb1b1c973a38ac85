"""The one value of each finding that the study takes from each note."""

from dataclasses import replace

import pandas as pd

from second_opinion.audit.flow import Flow
from second_opinion.crt.data.findings import findings_table
from second_opinion.crt.data.formats import FINDINGS
from second_opinion.crt.data.records import Records
from second_opinion.crt.data.review import correct_findings
from second_opinion.runtime.jobs import cached

UNIT = "findings"


def with_findings(records: Records, reports_only: bool = False) -> Records:
    """Add the table ``findings``: each note's first current value of each finding it may give.

    The folder's ``corrections`` table, if it has one, is applied first. With ``reports_only``,
    which is enough for the cohort, only echo and catheter reports are read, and nothing is cached.
    """
    notes = records.tables["notes"]
    if reports_only and not records.corrections:
        notes = notes[notes["type"].isin(FINDINGS["lvef"])]
    found = findings_table(notes) if reports_only else cached(findings_table, notes=notes)
    flow = Flow()
    flow.count("Rows read", UNIT, len(found))
    if records.corrections:
        found, corrected = correct_findings(found, notes, records.corrections)
        flow.extend(corrected)
    sources = [(concept, kind) for concept, kinds in FINDINGS.items() for kind in kinds]
    allowed = pd.MultiIndex.from_frame(found[["concept", "type"]]).isin(sources)
    found = found[flow.keep("Not from this finding's kind of report", UNIT, allowed)]
    found = found[flow.keep("Quotes an earlier value", UNIT, ~found["historical"])]
    first = ~found.duplicated(["note", "concept"])
    found = found[flow.keep("Not the note's first value", UNIT, first)]

    # An ECG names what it shows, and seldom lists what it does not.
    ecgs = notes.loc[notes["type"] == "ecg", ["patient_id", "date"]].reset_index(names="note")
    silent = [ecgs.assign(concept=concept, value=0.0) for concept in ("lbbb", "sinus_rhythm")]
    found = pd.concat([found, *silent], ignore_index=True).drop_duplicates(["note", "concept"])
    added = found["type"].isna()
    flow.note("Added: an ECG that names no LBBB or sinus rhythm has none", UNIT, added)
    tied = found.duplicated(["patient_id", "date", "concept"], keep=False)
    flow.note("Shares its time stamp with another value, so their mean is used", UNIT, tied)

    steps = flow.frame().query("removed > 0 or changed > 0 or step == 'Rows read'")
    tables = records.tables | {"findings": found[["patient_id", "date", "concept", "value"]]}
    return replace(records, tables=tables, flow=pd.concat([records.flow, steps], ignore_index=True))
