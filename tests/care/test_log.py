import json

import pandas as pd
import pytest
from click.testing import CliRunner

from second_opinion import care
from second_opinion.care.commands import check
from second_opinion.cli import main
from second_opinion.errors import InputError
from tests.care.helpers import FORCE, TALK, transitions, write_log

CLEAN = care.simulate_log(clients=15).log.frame().drop_duplicates(["client", "time"])
HOURS = CLEAN["time"].dt.tz_localize("UTC")


def csv(frame=CLEAN, name="log.csv", before="", after="", encoding="utf-8", **options):
    def write(folder):
        text = before + frame.to_csv(index=False, **options) + after
        (folder / name).write_bytes(text.encode(encoding))
        return folder / name

    return write


def saved(name, method):
    def write(folder):
        getattr(CLEAN, method)(folder / name, index=False)
        return folder / name

    return write


FORMS = {
    "tsv": csv(name="log.tsv", sep="\t"),
    "gzip": saved("log.csv.gz", "to_csv"),
    "xlsx": saved("log.xlsx", "to_excel"),
    "parquet": saved("log.parquet", "to_parquet"),
    "semicolons": csv(sep=";"),
    "byte-order mark": csv(encoding="utf-8-sig"),
    "utf-16": csv(encoding="utf-16", sep="\t"),
    "windows-1252": csv(
        CLEAN.assign(client="Zoë " + CLEAN["client"].astype(str)), encoding="cp1252"
    ),
    "crlf": csv(lineterminator="\r\n"),
    "cr": csv(lineterminator="\r"),
    "title": csv(before="Incident export\n\n"),
    "empty rows and columns": csv(CLEAN.assign(**{"": ""}), after=",,,,\n\n"),
    "reordered and extra columns": csv(CLEAN.iloc[:, ::-1].assign(note="two\nlines, quoted")),
    "headers' case": csv(CLEAN.rename(columns=lambda name: f" {name.upper()} ")),
    "labels' case": csv(
        CLEAN.assign(
            aggression=CLEAN.aggression.str.upper(), measure=" " + CLEAN.measure.str.title()
        )
    ),
    "commas between measures": csv(CLEAN.assign(measure=CLEAN.measure.str.replace("; ", ","))),
    "bars and repeats": csv(CLEAN.assign(measure=CLEAN.measure + " | " + CLEAN.measure + "|")),
    "NA for no report": csv(CLEAN.assign(measure=CLEAN.measure.replace("", "NA"))),
    "unsorted": csv(CLEAN.sample(frac=1, random_state=0)),
    "day-first": csv(date_format="%d/%m/%Y %H:%M"),
    "month-first": csv(date_format="%m/%d/%Y %I:%M %p"),
    "excel serials": csv(
        CLEAN.assign(time=(CLEAN.time - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)),
        sep=";",
        decimal=",",
    ),
    "Z": csv(date_format="%Y-%m-%dT%H:%M:%SZ"),
    "summer offsets": csv(CLEAN.assign(time=HOURS.dt.tz_convert("Europe/Amsterdam"))),
    "identifiers": csv(CLEAN.assign(client=CLEAN.client.replace({1: "NA", 2: "007"}))),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return check(csv()(tmp_path_factory.mktemp("clean")))[0]


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, clean, form):
    path = FORMS[form](tmp_path)
    before = path.read_bytes()
    assert check(path)[0] == clean
    assert path.read_bytes() == before


def test_a_gap_is_measured_between_instants(tmp_path):
    times = ["2016-03-20T12:00+01:00", "2016-03-29T12:30+02:00", "2016-06-01T00:00+02:00"]
    frame = pd.DataFrame({"client": 1, "time": times, "aggression": "va", "measure": TALK})
    assert check(csv(frame)(tmp_path))[0]["incidents"] == 2
    assert check(csv(frame)(tmp_path))[0]["episodes"] == 1


def test_simulate_then_check_gives_the_simulators_counts(tmp_path):
    assert CliRunner().invoke(main, ["simulate", "care", str(tmp_path)]).exit_code == 0
    counts = json.loads(CliRunner().invoke(main, ["check", "care", str(tmp_path), "--json"]).stdout)
    mdp = care.build_episodes(care.simulate_log().log).mdp
    found = {(t["state"], t["action"], t["next_state"]): t["count"] for t in counts["transitions"]}
    assert found == transitions(mdp)
    assert (counts["incidents"], counts["episodes"]) == (mdp.counts.sum(), mdp.starts.sum())


def test_another_organisation_uses_its_own_words(tmp_path):
    path = tmp_path / "meldingen.csv"
    path.write_text(
        "Cliënt;Datum;Soort;Maatregel\n"
        "A;01-02-2016;schelden;Praten, rustig\n"
        "A;03-02-2016;Other;OTHER\n"
        "A;08-02-2016;other;wandelen\n"
        "A;12-02-2016;other;onbekend\n"
        "A;01-03-2016;other;other\n",
        encoding="utf-8",
    )
    options = {
        "columns": {
            "client": "Cliënt",
            "time": "Datum",
            "aggression": "Soort",
            "measure": "Maatregel",
        },
        "labels": {"Schelden": "VA", "praten, rustig": TALK, "onbekend": ""},
        "state_rewards": {"Other": -2},
        "measure_rewards": {"Other": -1},
        "excluded": ["Wandelen"],
        "gap_days": 3,
    }
    arguments = [x for name, value in options.items() for x in ("-p", name, json.dumps(value))]
    command = ["check", "care", str(path), "--json", *arguments]
    unsure = CliRunner().invoke(main, command)
    assert unsure.exit_code == 2 and "date_order" in unsure.stderr
    counts = json.loads(
        CliRunner().invoke(main, [*command, "-p", "date_order", "day-first"]).stdout
    )
    steps = [tuple(t.values()) for t in counts["transitions"]]
    assert steps == [("va", TALK, "Other", 1), ("Other", "Other", "Tau", 1)]


def test_a_changed_reward_replaces_the_papers_in_any_case():
    rewards = care.make_rewards({"PP": -8, "tau": 2}, {"Seclusion": -5})
    assert rewards.states == {"va": 0, "po": -1, "sib": -3, "pp": -8, "Tau": 2}
    assert (len(rewards.measures), rewards.measures["seclusion"]) == (7, -5)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        (
            ("va", f"{FORCE}; talk to clint"),
            {},
            f"row 3, column 'measure'.*'talk to clint'.*nearest are '{TALK}'",
        ),
        (("sip", TALK), {}, "row 3, column 'aggression'.*'sip'.*nearest are 'sib'"),
        (("Tau", TALK), {}, "row 3, column 'aggression'.*not a known label"),
        (("", TALK), {}, "row 3, column 'aggression'.*Fill it in"),
        (("va", TALK), {"columns": {"time": "when"}}, "'when' is missing"),
        (
            ("va", TALK),
            {"labels": {"x": "secluson"}},
            "'secluson', which has no reward.*'seclusion'",
        ),
        (
            ("va", FORCE),
            {"measure_rewards": {"hold with farce": -5}},
            f"no incident has.*'{FORCE}'",
        ),
        (("va", TALK), {"state_rewards": {"va": "high"}}, "Give a number"),
        (("va", TALK), {"state_rewards": {f"s{i}": 0 for i in range(26)}}, "limit of 25"),
        (("va", TALK), {"measure_rewards": {f"m{i}": 0 for i in range(41)}}, "limit of 40"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, row, options, message):
    path = write_log(tmp_path, [("a", 0, "va", TALK), ("a", 20, *row), ("a", 40, *row)])
    with pytest.raises(InputError, match=message):
        check(path, **options)


def test_too_many_states_are_refused(tmp_path):
    path = write_log(tmp_path, [("a", day, f"kind {day}", TALK) for day in range(30)])
    with pytest.raises(InputError, match="column 'aggression'.*limit of 25 states"):
        check(path)


def test_a_header_alone_is_an_empty_log(tmp_path):
    with pytest.raises(InputError, match="log.csv: the log is empty"):
        check(csv(CLEAN.head(0))(tmp_path))
