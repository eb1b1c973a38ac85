"""The sheet on which a person checks the extracted values by eye, as Hu et al. did.

It opens with the values that are in doubt or decide an outcome. ``corrections`` reads it back.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from second_opinion.crt.cohort import FOLLOW_UP_MONTHS, chosen_lvefs, implant_days
from second_opinion.crt.data.corrections import FORMAT
from second_opinion.crt.data.findings import findings_table, note_keys
from second_opinion.crt.data.formats import FINDINGS
from second_opinion.crt.data.note_values import is_from_its_report
from second_opinion.crt.data.records import Records, read_records
from second_opinion.crt.data.rules.measures import MEASURES
from second_opinion.errors import InputError
from second_opinion.runtime.progress import tell
from second_opinion.tables.writer import write_csv

IN_DOUBT = "in doubt"
NO_VALUE = "no value found"
DECIDES = "decides the outcome"
#: Why a row should be checked, in the sheet's order. The other rows follow, with no reason.
REASONS = (IN_DOUBT, NO_VALUE, DECIDES)
_CONTEXT = 120  # characters shown on each side of a finding
_WHOLE_REPORT = 4000  # characters shown of a report whose value is left open


def _typed(findings: pd.DataFrame) -> pd.Series:
    """The values as a person would type them."""
    number = findings["value"].map("{:g}".format, na_action="ignore").astype(object)
    answer = findings["value"].map({1: "yes", 0: "no"})
    return number.where(findings["concept"].isin(MEASURES), answer)


def _open_rows(notes: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """A row to fill in for each doubt, and for each echo or catheter report without an LVEF."""
    doubts = found[found["doubtful"]]
    readings = _typed(doubts).groupby([doubts["note"], doubts["concept"]])
    doubted = readings.agg(lambda typed: " or ".join(typed.unique())).reset_index(name="found")
    measured = found.loc[(found["concept"] == "lvef") & ~found["historical"], "note"]
    silent = notes.index[notes["type"].isin(FINDINGS["lvef"]) & ~notes.index.isin(measured)]
    missed = pd.DataFrame({"note": silent, "concept": "lvef", "found": "", "check": NO_VALUE})
    rows = pd.concat([doubted.assign(check=IN_DOUBT), missed], ignore_index=True)
    owners = notes.loc[rows["note"]].reset_index(drop=True)
    return rows.join(owners[["patient_id", "date", "type"]]).assign(
        historical=False,
        start=0,
        before="",
        after=owners["text"].str[:_WHOLE_REPORT],
        key=note_keys(owners) + "-" + rows["concept"].astype(str) + "-new",
    )


def _read_rows(notes: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """A row for each value that was read, between the text before and after it."""
    rows = found[~found["doubtful"]].reset_index(drop=True)
    places = zip(notes["text"][rows["note"]], rows["start"], rows["end"], strict=True)
    passages = [
        (text[max(0, start - _CONTEXT) : start], text[start:end], text[end : end + _CONTEXT])
        for text, start, end in places
    ]
    shown = pd.DataFrame(passages, columns=["before", "found", "after"], dtype=str)
    return rows.join(shown).assign(check="")


def _roles(records: Records, lvefs: pd.DataFrame) -> pd.Series:
    """Which of ``lvefs``, one to a report, the outcome would rest on: baseline or follow-up."""
    chosen = chosen_lvefs(replace(records, tables=records.tables | {"findings": lvefs}))
    patients = chosen["patient_id"]
    horizon = implant_days(records) + pd.DateOffset(months=FOLLOW_UP_MONTHS[-1])
    deaths = records.tables["patients"].set_index("patient_id")["death_date"].dt.normalize()
    died = deaths.reindex(patients).to_numpy() <= horizon.reindex(patients).to_numpy()
    has_both = patients.duplicated(keep=False)
    # A death decides the outcome by itself, but the patient still needs a baseline.
    chosen = chosen[np.where(died, chosen["role"] == "baseline", has_both)]
    roles = chosen.set_index(["patient_id", "date"])["role"]
    reports = pd.MultiIndex.from_frame(lvefs[["patient_id", "date"]])
    return roles.reindex(reports).set_axis(lvefs.index).dropna()


def review_sheet(records: Records) -> pd.DataFrame:
    """The findings that the study would use, and the values left open, those that matter first.

    ``check`` gives the reason to look at a row, and ``role`` says whether its LVEF is, or once
    filled in would be, the patient's baseline or follow-up.
    """
    notes = records.tables["notes"]
    found = findings_table(notes, doubtful=True)
    found = found[is_from_its_report(found)]
    rows = pd.concat([_read_rows(notes, found), _open_rows(notes, found)], ignore_index=True)
    rows = rows.astype({"date": notes["date"].dtype, "value": float, "historical": bool})

    lvefs = rows[(rows["concept"] == "lvef") & ~rows["historical"]].drop_duplicates("note")
    is_open = lvefs["value"].isna()
    used = _roles(records, lvefs[~is_open])
    if_filled_in = _roles(records, lvefs).drop(lvefs.index[~is_open], errors="ignore")
    rows["role"] = pd.concat([used, if_filled_in]).reindex(rows.index).fillna("")
    rows.loc[used.index, "check"] = DECIDES
    rows.loc[(rows["check"] == NO_VALUE) & (rows["role"] == ""), "check"] = ""

    rows["reason"] = rows["check"].map({reason: at for at, reason in enumerate(REASONS)})
    rows["has no role"] = rows["role"] == ""
    rows = rows.sort_values(["reason", "has no role", "patient_id", "date", "note", "start"])
    rows = rows.drop_duplicates("key").reset_index(drop=True)
    sheet = rows[["check", "role", "patient_id", "date", "type", "concept"]].assign(
        value=_typed(rows), historical=rows["historical"].map({True: "yes", False: "no"})
    )
    passages = rows[["before", "found", "after"]].astype(str).replace(r"\s+", " ", regex=True)
    return sheet.join(passages).assign(key=rows["key"], format=FORMAT)


def export_findings(
    folder: Path,
    out: Path,
    *,
    date_order: str = "",
    columns: Mapping[str, str] = {},
    labels: Mapping[str, str] = {},
) -> int:
    """Write the ``review_sheet`` of a folder's notes to a new CSV file, and count its rows."""
    out = Path(out)
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out}: the sheet is written as CSV. Give a name that ends in .csv.")
    if out.exists():
        raise InputError(f"{out}: it exists, and may hold corrections. Give a new name.")
    records = read_records(folder, date_order=date_order, columns=columns, labels=labels)
    for remark in records.remarks:
        tell(f"{folder}: {remark}")
    sheet = review_sheet(records)
    try:
        out.touch(mode=0o600, exist_ok=False)  # it holds identifiers and note text
        write_csv(sheet, out)
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}. Give a file that can be written.") from None
    return len(sheet)
