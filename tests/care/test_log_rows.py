"""One incident over several rows, and event logs: each gives the plain log's result."""

import gzip
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd
import pytest

from second_opinion.care.commands import check
from second_opinion.care.data.log import read_log
from second_opinion.care.data.simulator import simulate_log
from second_opinion.errors import InputError
from tests.care.helpers import FORCE, TALK, log_frame

PLAIN = simulate_log(clients=20).log.frame().reset_index(drop=True)
PLAIN.loc[PLAIN["measure"].str.contains(";").idxmax(), "time"] = pd.Timestamp("2015-01-01")
BY_MEASURE = PLAIN.assign(measure=PLAIN["measure"].str.split("; ")).explode("measure")
STANDARD = {"client": "case:concept:name", "time": "time:timestamp", "aggression": "concept:name"}


def saved(folder, frame):
    frame.to_csv(folder / "log.csv", index=False)
    return folder / "log.csv"


def measures_as_events(minutes):
    measures = BY_MEASURE.query("measure != ''")
    later = measures["time"] + pd.Timedelta(minutes=minutes)
    events = pd.concat([PLAIN, measures.assign(aggression=measures["measure"], time=later)])
    return events.drop(columns="measure").sort_index(kind="stable")


def with_stages(frame):
    """The measure is noted on completion only."""
    start = frame.assign(**{"lifecycle:transition": "START", "measure": ""})
    end = frame.assign(**{"lifecycle:transition": "complete"})
    end["time"] += pd.Timedelta(minutes=20)
    planned = start.assign(**{"lifecycle:transition": "schedule"})
    return pd.concat([planned, start, end]).sort_index(kind="stable")


def xes(frame, declaration='<?xml version="1.0" encoding="UTF-8"?>'):
    lines = [
        declaration,
        '<!-- exported --><log xes.version="1.0" xmlns="http://www.xes-standard.org/">',
        '<global scope="event"><string key="measure" value="__INVALID__"/></global>',
        '<string key="concept:name" value="Incidents"/><trace/>',
    ]
    for client, events in frame.rename(columns=STANDARD).groupby("case:concept:name"):
        lines.append(f'<trace><string key="concept:name" value="Zoë {client:03}"/>')
        for event in events.drop(columns="case:concept:name").to_dict("records"):
            time = event.pop("time:timestamp").tz_localize("UTC").tz_convert("Europe/Amsterdam")
            lines.append(f'<event><date key="time:timestamp" value="{time.isoformat()}"/>')
            lines += [f'<string key="{k}" value={quoteattr(v)}/>' for k, v in event.items() if v]
            lines.append('<int key="ward" value="3"><string key="measure" value="m2"/></int>')
            lines.append("</event>")
        lines.append("</trace>")
    return "\n".join([*lines, "</log>"])


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return check(saved(tmp_path_factory.mktemp("plain"), PLAIN))[0]


LAYOUTS = {
    "plain": PLAIN,
    "a row for each measure": BY_MEASURE,
    "those rows shuffled": BY_MEASURE.sample(frac=1, random_state=0),
    "every row twice": pd.concat([PLAIN, PLAIN]),
    "measures just after": measures_as_events(0.5),
    "measures at once, shuffled": measures_as_events(0).sample(frac=1, random_state=0),
    "start and complete": with_stages(PLAIN),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_plain_result_as_a_table_and_as_xes(layout, plain, tmp_path):
    frame = LAYOUTS[layout]
    assert check(saved(tmp_path, frame))[0] == plain
    assert check(saved(tmp_path, frame.rename(columns=STANDARD)))[0] == plain
    (tmp_path / "incidents.xes").write_text(xes(frame), encoding="utf-8")
    assert check(tmp_path)[0] == plain


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(xes(PLAIN).encode()),
        xes(PLAIN, "").encode("utf-8-sig"),
        xes(PLAIN, '<?xml version="1.0" encoding="UTF-16"?>').encode("utf-16"),
        xes(PLAIN, '<?xml version="1.0" encoding="ISO-8859-1"?>').encode("latin-1"),
        xes(PLAIN).replace("\n", "").replace(" xmlns=", " source=").encode(),
    ],
    ids=["gzip", "byte-order mark", "utf-16", "latin-1", "one line, no namespace"],
)
def test_xes_reads_the_same_however_it_was_saved(content, plain, tmp_path):
    (tmp_path / "log.xes.gz").write_bytes(content)
    assert check(tmp_path / "log.xes.gz")[0] == plain
    assert read_log(tmp_path / "log.xes.gz").identifiers[0] == "Zoë 001"


def test_xes_lists_trace_attributes_and_faults(tmp_path):
    def event(day, name):
        return (
            f'<event><date key="time:timestamp" value="2020-01-{day}T10:00:00"/>'
            f'<string key="concept:name" value="{name}"/><list key="measure"><values>'
            f'<string key="m" value="{TALK}"/><string key="m" value="{FORCE}"/></values></list>'
            "</event>"
        )

    def trace(content):
        return f'<trace><string key="resident" value="A"/>{content}</trace>'

    path = tmp_path / "log.xes"
    whole = f"<log>{trace(event(10, 'va'))}{trace(event(25, 'pp'))}</log>"
    path.write_text(whole)
    assert read_log(path).client.tolist() == [0, 1]
    assert read_log(path, columns={"client": "resident"}).client.tolist() == [0, 0]
    assert read_log(path).cells == ((TALK, FORCE),)
    for content, message in {
        whole.replace('"pp"', '"kick"'): "event 2, column 'concept:name': 'kick'.*-p labels",
        whole[:-9]: "cut off",
        "<log/>": "no trace in it has an event",
    }.items():
        path.write_text(content)
        with pytest.raises(InputError, match=message):
            read_log(path)


def test_the_joined_rows_are_counted_and_other_kinds_stay_apart(tmp_path):
    rows = [("a", 0.5, "va", TALK), ("a", 0.5, "pp", TALK), ("a", 0.5, "va", FORCE)]
    path = saved(tmp_path, log_frame([*rows, ("b", 0.5, "va", TALK)]))
    log = read_log(path)
    assert log.frame()["measure"].tolist() == [f"{TALK}; {FORCE}", TALK, TALK]
    assert log.flow[["removed", "remaining"]].iloc[-1].tolist() == [1, 3]
    assert len(read_log(path, same_time="separate").client) == 4


@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%Y-%m-%d 00:00", "%Y-%m-%dT00:00:00+01:00"])
def test_with_dates_alone_a_log_that_could_mean_either_is_refused(layout, tmp_path):
    frame = log_frame([("a", 0, "va", TALK), ("a", 0, "va", FORCE), ("a", 20, "va", TALK)])
    path = saved(tmp_path, frame.assign(time=frame["time"].dt.strftime(layout)))
    with pytest.raises(InputError, match="row 3.*one incident or two.*-p same_time merge"):
        check(path)
    assert check(path, same_time="merge")[0]["incidents"] == 1
    assert check(path, same_time="separate")[0]["incidents"] == 2
    with pytest.raises(InputError, match="Give merge or separate"):
        check(path, same_time="yes")


@pytest.mark.parametrize("second", [TALK, f"{TALK}; {FORCE}"])
def test_with_dates_alone_a_repeat_or_a_list_shows_that_rows_are_incidents(second, tmp_path):
    log = read_log(saved(tmp_path, log_frame([("a", 0, "va", TALK), ("a", 0, "va", second)])))
    assert len(log.client) == log.flow["changed"].sum() == 2


def test_a_stray_list_does_not_make_every_dated_row_an_incident(tmp_path):
    frame = pd.concat([BY_MEASURE, PLAIN[PLAIN["measure"].str.contains(";")].head(1)])
    with pytest.raises(InputError, match="one incident or two"):
        read_log(saved(tmp_path, frame.assign(time=frame["time"].dt.date)))


def test_dates_that_were_moved_to_utc_or_stamped_at_noon_are_still_dates(tmp_path):
    days = PLAIN["time"].dt.normalize()
    in_utc = days.dt.tz_localize("Europe/Amsterdam").dt.tz_convert("UTC")
    assert PLAIN.assign(time=days).duplicated(["client", "time", "aggression"]).any()
    noon = days + pd.Timedelta(hours=12)
    mostly_noon = noon.mask(noon.index == 0, days + pd.Timedelta(hours=15))
    for times in (in_utc, in_utc.dt.tz_localize(None), noon, mostly_noon):
        assert len(read_log(saved(tmp_path, PLAIN.assign(time=times))).client) == len(PLAIN)


@pytest.mark.parametrize(
    ("share", "stamps"),
    [(0.04, ["12:00"]), (0.5, ["12:00"]), (0.04, ["00:00"]), (0.2, ["07:00", "15:00", "23:00"])],
)
def test_a_default_time_on_some_rows_merges_no_incidents(share, stamps, tmp_path):
    frame = simulate_log(clients=80).log.frame()
    days = frame["time"].dt.normalize()
    stamp = pd.to_timedelta([f"{time}:00" for time in stamps])[days.dt.day % len(stamps)]
    has_twin = frame.assign(time=days).duplicated(["client", "time", "aggression"], keep=False)
    stamped = (days.dt.day_of_year % 50 < 50 * share) | (has_twin & (days.dt.month == 3))
    frame["time"] = frame["time"].mask(stamped, days + stamp.to_numpy())
    assert frame.duplicated(["client", "time", "aggression"]).any()
    assert len(read_log(saved(tmp_path, frame)).client) == len(frame)

    one_measure = frame.assign(measure=frame["measure"].str.split("; ").str[0])
    with pytest.raises(InputError, match="looks like a default.*-p same_time merge"):
        read_log(saved(tmp_path, one_measure))


@pytest.mark.parametrize("minutes", [1, 15, 60])
@pytest.mark.parametrize("incidents", [30, 300, 3000])
def test_rounded_times_that_peak_in_the_afternoon_are_no_default(incidents, minutes, tmp_path):
    hours = np.random.default_rng(0).normal(15, 3, incidents).clip(1, 23)
    days = np.arange(incidents) + (hours * 60 // minutes) * minutes / (24 * 60)
    rows = [("a", day, "va", measure) for day in days for measure in (TALK, FORCE)]
    assert len(read_log(saved(tmp_path, log_frame(rows))).client) == incidents


@pytest.mark.parametrize("step", ["7ms", "2s"])
def test_measures_entered_seconds_apart_make_no_phantom_incidents(step, plain, tmp_path):
    delay = BY_MEASURE.groupby(level=0).cumcount().to_numpy() * pd.Timedelta(step)
    path = saved(tmp_path, BY_MEASURE.assign(time=BY_MEASURE["time"] + delay).iloc[::-1])
    with pytest.raises(InputError, match="under a minute earlier.*-p same_time merge"):
        check(path)
    assert check(path, same_time="merge")[0] == plain
    assert len(read_log(path, same_time="separate").client) == len(BY_MEASURE)


@pytest.mark.parametrize("date", ["1900-01-01", "1970-01-01", "2061-03-04"])
def test_a_date_decades_from_the_clients_others_is_refused(date, tmp_path):
    frame = PLAIN.assign(time=PLAIN["time"].mask(PLAIN.index == 5, pd.Timestamp(date)))
    with pytest.raises(InputError, match=f"row 7, column 'time': {date} is over 20 years"):
        read_log(saved(tmp_path, frame))


def test_dates_shifted_by_decades_for_each_client_give_the_plain_result(plain, tmp_path):
    shift = pd.to_timedelta(PLAIN["client"] * 3_000, unit="D")
    assert check(saved(tmp_path, PLAIN.assign(time=PLAIN["time"] + shift)))[0] == plain


def test_a_label_that_is_no_longer_excluded_is_told_how_to_stay(tmp_path):
    with pytest.raises(InputError, match="'preventive measures'.*measure_rewards.*-p excluded"):
        read_log(saved(tmp_path, PLAIN), excluded=["seclusion"])


def test_other_events_can_be_ignored_and_a_measure_needs_an_incident(tmp_path):
    names = [TALK, "va", "Intake", "gesprek", "pp"]
    times = pd.date_range("2020-01-01 10:00", periods=5)
    path = saved(tmp_path, pd.DataFrame({"Case ID": "a", "Activity": names, "Timestamp": times}))
    with pytest.raises(InputError, match="row 4, column 'Activity': 'intake'.*-p labels"):
        read_log(path)
    log = read_log(path, labels={"intake": "", "gesprek": TALK})
    assert log.frame()[["aggression", "measure"]].to_numpy().tolist() == [["va", TALK], ["pp", ""]]
    assert log.flow["removed"].tolist() == [0, 1, 1, 1]


def test_a_log_with_no_measures_names_both_options(tmp_path):
    with pytest.raises(InputError, match="'measure' is missing.*-p columns.*-p labels"):
        read_log(saved(tmp_path, PLAIN.rename(columns={"measure": "actie"})))


@pytest.mark.parametrize("option", ["columns", "labels"])
def test_a_null_in_an_option_gets_a_message(option, tmp_path):
    with pytest.raises(InputError, match=f"{option} maps 'client' to null"):
        check(saved(tmp_path, PLAIN), **{option: {"client": None}})


def test_check_stores_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    path = saved(tmp_path, PLAIN)
    assert check(path)[0]["clients"]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("first", "second"),
    [("measure", "Measure 2"), ("measure", "measure.1"), ("Maatregel_1", "Maatregel_2")],
)
def test_a_second_column_of_measures_is_not_passed_over(tmp_path, first, second):
    frame = PLAIN.rename(columns={"measure": first}).assign(**{second: FORCE, "measured by": "A"})
    with pytest.raises(InputError, match=f"'{second}' seems to hold further measures"):
        read_log(saved(tmp_path, frame), columns={"measure": first})
    log = read_log(saved(tmp_path, frame.drop(columns=second)), columns={"measure": first})
    assert len(log.client) == len(PLAIN)
