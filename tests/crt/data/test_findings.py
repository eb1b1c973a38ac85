import datetime
import json
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from second_opinion.crt.data import fragments
from second_opinion.crt.data.findings import CONCEPTS, extract_findings, findings_table
from second_opinion.crt.data.fragments import read_as_labelled
from second_opinion.crt.data.rules.language import REACH, prepare
from second_opinion.errors import InputError

LINES = Path(__file__).with_name("findings_cases.txt").read_text("utf-8").splitlines()
CASES = [
    (text.replace(r"\n", "\n").replace(r"\t", "\t").replace(r"\r", "\r"), expected.strip())
    for text, _, expected in (line.rpartition(" =>") for line in LINES if " =>" in line[1:])
    if not text.startswith("#")
]


def read_fragments(name):
    return [
        (text.replace("⏎", "\n").replace("⇥", "\t"), expected)
        for line in Path(__file__).with_name(name).read_text("utf-8").splitlines()
        for text, arrow, expected in [line.rpartition(" => ")]
        if arrow and not line.startswith("#")
    ]


FRAGMENTS = read_fragments("structure_cases.txt")
UNREAD = read_fragments("unread_cases.txt")
LIMITS = {"lvef": (3, 95), "qrs": (40, 300), "nyha": (1, 4)}
TOKENS = sorted({token for text, _ in CASES + FRAGMENTS for token in text.split(" ")})
jumbles = st.lists(st.sampled_from(TOKENS) | st.text(max_size=3), max_size=60).map(" ".join)


def shown(value):
    return ("no", "yes")[value] if isinstance(value, bool) else f"{value:g}"


def summary(text, written=None):
    found = extract_findings(text, written)
    return ", ".join(f"{f.concept} {shown(f.value)}{' h' * f.historical}" for f in found)


@pytest.mark.parametrize(
    "dress",
    [
        pytest.param(str, id="as written"),
        pytest.param(lambda text: text.replace("\r", "").replace("\n", "\r\n"), id="CRLF"),
        pytest.param(lambda text: text.replace(" ", "\xa0"), id="no-break spaces"),
        pytest.param(lambda text: f"{text}\n\nSigned İ. Öz, 5 pages.", id="signed"),
    ],
)
def test_written_cases(dress):
    assert len(CASES) > 900
    read = [(text, expected, summary(dress(text))) for text, expected in CASES]
    assert [case for case in read if case[1] != case[2]] == []


@pytest.mark.parametrize(
    "dress",
    [
        pytest.param(str, id="as written"),
        pytest.param(lambda text: text.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(lambda text: text.replace("\n", "\\n"), id="typed line ends"),
        pytest.param(lambda text: text.replace("\n", "\\.br\\"), id="HL7 line ends"),
        pytest.param(lambda text: f"Name: A. Lee\n\n{text}\n\nSigned, 5 pages.", id="signed"),
    ],
)
def test_the_structure_of_a_report_is_read(dress):
    assert len(FRAGMENTS) > 1200
    read = [
        (text, expected, read_as_labelled(dress(text), expected)) for text, expected in FRAGMENTS
    ]
    assert [case for case in read if case[1] != case[2]] == []


@pytest.mark.parametrize(("text", "label"), UNREAD)
def test_what_is_not_understood_gives_no_wrong_value(text, label):
    assert fragments.outcome(read_as_labelled(text, label), label) != fragments.WRONG


@pytest.mark.parametrize(
    "text",
    [
        "LVEF 44%. Addendum: the old notes give an EF of 20%.",
        "LVEF <=35%? Yes",
        "Medicare covers the device for an EF of 35% or less.",
        "LVEF unobtainable due to 80% ectopic beats.",
    ],
)
def test_a_value_with_two_readings_is_kept_for_review(text):
    notes = pd.DataFrame({"patient_id": ["7"], "date": pd.NaT, "type": "echo", "text": text})
    assert findings_table(notes).empty
    assert findings_table(notes, doubtful=True)["doubtful"].any()


@pytest.mark.parametrize(
    ("read", "label", "expected"),
    [
        ("lvef 25, lbbb none", "lvef 25, lbbb none", "right"),
        ("lvef 25, lbbb none", "lvef 25, lbbb no", "no_value"),
        ("lvef none, lbbb yes", "lvef 25, lbbb no", "wrong"),
        ("lvef 25", "lvef none", "wrong"),
    ],
)
def test_a_fragment_is_right_only_if_every_value_is(read, label, expected):
    assert fragments.outcome(read, label) == expected


def test_held_out_fragments_are_unseen_and_all_counted():
    # No score is required of them: a pass mark would invite fitting the rules to them.
    texts = fragments.scored_fragments()["text"].str.replace("⏎", "\n").str.replace("⇥", "\t")
    assert set(texts).isdisjoint(text for text, _ in CASES + FRAGMENTS + UNREAD)
    total = fragments.held_out_accuracy().iloc[-1]
    assert total["right"] + total["no_value"] + total["wrong"] == total["fragments"] == len(texts)


@given(st.permutations(["Normal", "Prior", "Current", "Change"]), st.sampled_from(" |\t;"))
def test_columns_may_come_in_any_order(order, separator):
    cells = {"Normal": "55-70", "Prior": "20", "Current": "38", "Change": "+18"}
    header = separator.join(["Measure", *order])
    row = separator.join(["LVEF", *(cells[name] for name in order)])
    assert read_as_labelled(f"{header}\n{row}", "lvef 38") == "lvef 38"


@pytest.mark.parametrize(("written", "expected"), [("2020-04-21", [35]), ("2022-01-01", [])])
def test_the_latest_column_is_the_reports_own_only_if_its_date_is_near(written, expected):
    found = extract_findings("Date  3/14/2019  4/20/2020\nEF  20%  35%", pd.Timestamp(written))
    assert [f.value for f in found if not f.historical] == expected


@pytest.mark.parametrize("missing", [float("nan"), None, pd.NA, pd.NaT, ""])
def test_a_missing_text_has_no_findings(missing):
    assert extract_findings(missing) == []
    notes = pd.DataFrame({"patient_id": "7", "type": "echo", "text": [missing, "EF 30%"]})
    assert findings_table(notes.assign(date=pd.NaT))["value"].tolist() == [30]


@pytest.mark.parametrize("arguments", [(35,), (b"EF 35%",), (["EF 35%"],), ("EF 35%", "today")])
def test_what_is_no_text_or_date_is_refused(arguments):
    with pytest.raises(InputError, match="not a (string|date)"):
        extract_findings(*arguments)


def test_capitals_change_nothing():
    # Only case tells "Sr." from SR, or a wrapped line from a new one.
    lines = [case for case in CASES if "\n" not in case[0] and "Sr." not in case[0]]
    assert [text for text, expected in lines if summary(text.upper()) != expected] == []


def test_a_span_covers_the_name_and_its_value():
    text = "İİ ECG:\r\nno LBBB. LVEF of 30–35%, previously 20%."
    spans = [text[found.start : found.end] for found in extract_findings(text)]
    assert spans == ["LBBB", "LVEF of 30–35%", "20%"]


@pytest.mark.parametrize(
    "day", ["3/4/2015", "04/03/15", "2015-03-04", "March 4, 2015", "4 Mar 2015"]
)
@pytest.mark.parametrize("form", ["Echo on {} showed an EF of 30%.", "EF 30% on {}."])
def test_a_dated_value_is_current_only_on_the_day_of_the_note(day, form):
    assert summary(form.format(day), datetime.date(2015, 3, 4)) == "lvef 30"
    assert summary(form.format(day), datetime.date(2016, 3, 4)) == "lvef 30 h"


def test_the_edge_of_the_window_never_cuts_a_number():
    for spaces in range(REACH - 8, REACH + 4):
        assert summary("LVEF" + " " * spaces + "35%") in ("lvef 35", "")


def test_a_long_text_gives_what_its_parts_give():
    part = "Prior EF 45%. LVEF is 30%. No LBBB. Sinus rhythm, QRS 0.12 s, NYHA II. "
    assert summary(part * 500) == ", ".join([summary(part)] * 500)


@given(st.integers(10, 70), st.integers(1, 10), st.sampled_from(["-", " to ", "% - ", "–"]))
def test_a_range_is_its_midpoint(low, width, join):
    assert summary(f"LVEF is {low}{join}{low + width}%.") == f"lvef {low + width / 2:g}"


@given(st.text() | jumbles)
def test_folding_keeps_every_offset(text):
    note = prepare(text)
    assert len(note.lines) == len(note.folded) == len(text)


@given(st.lists(jumbles, min_size=5, max_size=10))
def test_any_text_gives_ordered_and_possible_findings(texts):
    for text in texts:
        found = extract_findings(text)
        assert [f.start for f in found] == sorted(f.start for f in found)
        assert len({(f.concept, f.start) for f in found}) == len(found)
        for f in found:
            assert 0 <= f.start < f.end <= len(text)
            assert isinstance(f.historical, bool)
            if f.concept in LIMITS:
                assert LIMITS[f.concept][0] <= f.value <= LIMITS[f.concept][1]
            else:
                assert isinstance(f.value, bool)


def test_the_table_names_each_note_whatever_its_place():
    notes = pd.DataFrame(
        {
            "patient_id": ["007", "7", "8"],
            "date": pd.to_datetime(["2015-03-04"] * 3),
            "type": "echo",
            "text": ["EF 30% on 3/4/2015. No LBBB.", "EF 30% on 3/4/2015. No LBBB.", "Well."],
        },
        index=[5, 9, 2],
    )
    table = findings_table(notes)
    assert table[["note", "patient_id", "value"]].to_numpy().tolist() == [
        [5, "007", 30],
        [5, "007", 0],
        [9, "7", 30],
        [9, "7", 0],
    ]
    assert not table["historical"].any()
    assert table["key"].is_unique
    assert set(findings_table(notes[::-1].reset_index(drop=True))["key"]) == set(table["key"])
    assert findings_table(notes[:0]).dtypes.equals(table.dtypes)


@pytest.mark.parametrize("concept", CONCEPTS)
def test_agreement_with_the_model_labelled_passages(data, concept):
    lines = data("clinical-notes/findings.jsonl").read_text("utf-8").splitlines()
    agreed = found = labelled = 0
    for passage in (p for p in map(json.loads, lines) if p["concept"] == concept):
        ours = Counter(f.value for f in extract_findings(passage["text"]) if f.concept == concept)
        agreed += (ours & Counter(passage["expected"])).total()
        found, labelled = found + ours.total(), labelled + len(passage["expected"])
    assert agreed / found >= 0.97
    assert agreed / labelled >= 0.95
