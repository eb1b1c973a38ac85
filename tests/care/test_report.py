"""The report on a user's log: its answer, and that nothing private reaches it."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.optimize import LinearConstraint, milp

from second_opinion.care.checks.own_data import analyse
from second_opinion.care.data.log import read_log
from second_opinion.care.data.simulator import simulate_log
from second_opinion.care.episodes import build_episodes
from second_opinion.cli import main
from second_opinion.errors import InputError
from tests.care import marked
from tests.care.helpers import FORCE, NONE, TALK, write_log
from tests.care.reports import run_report


def planted(measures, clients=40, seed=0, episodes=6):
    """Rows of ``pp`` incidents. ``measures`` gives each one's share of use and chance of calm."""
    rng = np.random.default_rng(seed)
    names = list(measures)
    use, calm = np.transpose(list(measures.values()))
    rows = []
    for client in range(clients):
        day, ease = 0.5, rng.uniform(-0.2, 0.2)
        while day < 100 * episodes:
            taken = rng.choice(len(names), p=use)
            rows.append((client, day, "pp", names[taken]))
            day += 100 if rng.random() < calm[taken] + ease else 0.01
    return rows


def simulated(folder, clients, seed=0):
    simulate_log(clients, seed).log.frame().to_csv(folder / "incidents.csv", index=False)
    return folder / "incidents.csv"


def test_a_better_measure_comes_first_and_holds_for_other_clients(tmp_path):
    report = run_report(write_log(tmp_path, planted({TALK: (0.7, 0.3), NONE: (0.3, 0.75)})))
    assert (
        report.page.find("p")
        .get_text()
        .startswith(
            f"After aggression against people, “{NONE}” did better than the usual “{TALK}” "
            "(probability over 95%). This report rests on about"
        )
    )
    assert "about 40 clients" in report.page.find("p").get_text()
    # The return is 1 - 4 (1 - p) / p where calm has the chance p: about 8 more at 0.75 than at 0.3.
    lead = report.gate.table("held out", rival="usual").iloc[0]
    assert 0 < lead["low"] < 8 < lead["high"]


@pytest.mark.parametrize(("better", "warned"), [(NONE, True), ("distract client", False)])
def test_advice_to_do_nothing_carries_its_warning_above_the_table(better, warned, tmp_path):
    report = run_report(write_log(tmp_path, planted({TALK: (0.7, 0.3), better: (0.3, 0.75)})))
    opening = str(report.page).partition("<table")[0]
    assert "did better" in opening and "did not confirm" not in opening
    assert ("no reason to leave one unanswered" in opening) == warned


def test_a_cost_can_outweigh_a_gain_and_the_report_says_when_it_would_not(tmp_path):
    rows = planted({TALK: (0.6, 0.6), FORCE: (0.4, 0.75)}, clients=150)
    gate = analyse(read_log(write_log(tmp_path, rows)), draws=200)
    assert gate.table("answer")[["best", "rival"]].to_numpy().tolist() == [[TALK, FORCE]]
    assert gate.table("settings", setting="no costs for measures")["best"].item() == FORCE
    assert gate.table("settings", setting="doubled costs")["best"].item() == TALK


@pytest.mark.slow
def test_equal_measures_are_rarely_told_apart(tmp_path):
    sure = []
    for seed in range(40):
        rows = planted({TALK: (0.8, 0.5), NONE: (0.2, 0.5)}, clients=25, seed=seed)
        gate = analyse(read_log(write_log(tmp_path, rows)), draws=200, seed=seed)
        sure.append(gate.table("measures", measure=NONE)["probability"].item() >= 0.95)
    assert sum(sure) <= 6  # a true rate of 5% exceeds this about once in 300


@pytest.mark.parametrize(("clients", "times"), [(1, 1), (2, 40), (10, 3), (11, 3)])
def test_a_measure_is_named_and_advised_only_if_eleven_clients_had_it(clients, times, tmp_path):
    # Seclusion is always followed by calm, and talk seldom.
    rows = planted({TALK: (1, 0.25)})
    rows += [(c, -20 * (n + 1), "pp", "seclusion") for c in range(clients) for n in range(times)]
    report = run_report(write_log(tmp_path, rows))
    assert ("seclusion" in report.text) == (clients == 11)
    assert report.gate.table("answer")["best"].item() == ("seclusion" if clients == 11 else TALK)


def test_a_measure_that_passes_after_one_kind_is_not_named_after_another(tmp_path):
    rows = planted({TALK: (0.6, 0.5), FORCE: (0.4, 0.5)})
    rows += [(client, -20, "va", TALK) for client in range(30)] + [(0, -40, "va", FORCE)]
    report = run_report(write_log(tmp_path, rows))
    for name in ("measures", "settings", "answer"):
        assert FORCE not in report.gate.table(name, state="va").to_numpy()
    assert f"verbal aggression ({FORCE})" not in report.text


def test_a_measure_that_only_another_setting_would_support_is_not_named(tmp_path):
    rows = planted({TALK: (1, 0.25)})
    rows += [(client, -20, "pp", f"{TALK}; seclusion") for client in range(40)]
    assert "seclusion" not in run_report(write_log(tmp_path, rows)).text


def test_no_identifier_date_or_path_is_shown_and_labels_stay_text(tmp_path):
    parameters, markers = marked.write(tmp_path)
    report = run_report(**parameters, export=str(tmp_path / "private"))
    everything = (report.text + str(report.page)).lower()
    assert [marker for marker in markers if marker.lower() in report.text.lower()] == []
    assert tmp_path.name.lower() not in everything
    assert not re.search(r"\d{4}-\d\d|\d\d:\d\d|\b201[5-8]\b", report.text)
    assert marked.MARKUP in report.page.get_text() and marked.FORMULA in report.page.get_text()
    assert not report.page.find("script")
    assert not any(re.search(r'(?m)(^|,)"?=', download) for download in report.downloads)


def recoverable(gate, mdp, rounded):
    """The counts from 1 to 10 that the released counts pin down, as ``rounded`` or if exact.

    The unknowns are the transition counts. Each released count bounds a sum of them, and an integer
    program seeks another value for each small cell, and for each small total of a measure.
    """
    names = np.meshgrid(mdp.states, mdp.measures, [*mdp.states, "Tau"], indexing="ij")
    state, measure, following = (name.ravel() for name in names)
    truth = mdp.counts.ravel()
    calm = following == "Tau"
    released = [(truth >= 0, gate.table("size", part="analysed")["incidents"].item())]
    for row in gate.table("states").itertuples():
        released.append((calm if row.state == "Tau" else state == row.state, row.incidents))
    for row in gate.table("measures").itertuples():
        pair = (state == row.state) & (measure == row.measure)
        released += [(pair, row.incidents), (pair & calm, row.calm)]
    for row in gate.table("arrows").itertuples():
        released.append(((state == row.state) & (following == row.next), row.incidents))

    bounds = []
    for cells, count in released:
        if pd.notna(count):
            low, high = (max(11, count - 5), count + 4) if rounded else [truth[cells].sum()] * 2
            assert low <= truth[cells].sum() <= high
            bounds.append((cells, low, high))
    constraint = LinearConstraint(*map(np.array, zip(*bounds, strict=True)))

    cells = list(np.eye(len(truth), dtype=bool))
    totals = [(state == s) & (measure == a) for s in mdp.states for a in mdp.measures]
    not_calm = [pair & ~calm for pair in totals]
    found = []
    for target in (*cells, *totals, *not_calm):
        count = truth[target].sum()
        if 1 <= count <= 10:
            extremes = (
                milp(sign * target, constraints=constraint, integrality=1) for sign in (1, -1)
            )
            if all(round(abs(result.fun)) == count for result in extremes):
                found.append(count)
    return found


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 6))]
)
def test_no_count_from_one_to_ten_can_be_recovered(seed, tmp_path):
    clients = int(np.random.default_rng(seed).integers(25, 120))
    path = simulated(tmp_path, clients, seed)
    report = run_report(path)
    assert recoverable(report.gate, build_episodes(read_log(path)).mdp, rounded=True) == []

    # Nothing else on the page is finer: it is a count in tens, a share of two such, or a band.
    for table in report.gate.tables.values():
        counts = table.select_dtypes("integer").stack().dropna()
        assert (counts % 10 == 0).all() and (counts > 0).all()
    for name, share, part, whole in (
        ("measures", "share calm", "calm", "incidents"),
        ("arrows", "chance", "incidents", "of"),
    ):
        rows = report.gate.table(name).dropna(subset=share)
        assert np.allclose(rows[share], (rows[part] / rows[whole]).astype(float), atol=0.0051)
    assert all(int(foot) % 5 == 0 for foot in re.findall(r"(\d+)–\d+%", report.text))
    assert not re.search(r"\d\.\d\d", report.text)
    assert not any(re.search(r"(?m)(^|,)[1-9](,|$)", download) for download in report.downloads)


def test_that_attack_succeeds_on_exact_counts(tmp_path):
    rows = planted({TALK: (1, 0.5)}) + [(0, -20 * n, "pp", FORCE) for n in (1, 2, 3)]
    log = read_log(write_log(tmp_path, rows))
    gate, mdp = analyse(log, draws=2), build_episodes(log).mdp
    assert set(recoverable(gate, mdp, rounded=False)) == {3}
    assert recoverable(gate, mdp, rounded=True) == []


@pytest.mark.parametrize(("clients", "kinds"), [(42, 2), (160, 4)], ids=["800", "3,000"])
def test_a_modest_log_gets_a_useful_answer(clients, kinds, tmp_path):
    report = run_report(simulated(tmp_path, clients))
    assert report.gate.table("answer")["probability"].count() >= kinds
    assert len(report.gate.table("arrows")) >= 8
    assert not report.page.select(".so-missing")
    assert "–" not in [cell.get_text() for cell in report.page.select("td")]


def test_a_short_log_of_many_clients_sets_the_usual_measure_against_all_others(tmp_path):
    simulate_log().log.frame().head(800).to_csv(tmp_path / "incidents.csv", index=False)
    report = run_report(tmp_path / "incidents.csv")
    assert (report.gate.table("answer")["rival"] == "").all()
    assert report.page.find("table").get_text().count("against all others together") == 2
    assert "A longer log would say more." in report.text
    assert "leave the answer unchanged" not in report.text
    assert not any(name in report.text for name in (FORCE, NONE, "seclusion", "distract"))


@pytest.mark.parametrize(("clients", "calm"), [(5, True), (6, True), (6, False)])
def test_rare_measures_are_judged_together_from_eleven_clients_and_never_named(
    clients, calm, tmp_path
):
    rows = planted({TALK: (1, 0.5)})
    for client in range(5 + clients):
        measure = "distract client" if client < 5 else "terminate contact"
        days = [-20, -40, -60, -80] if calm else [0.1, 0.2, 0.3, 0.4]
        rows += [(client, day, "pp", measure) for day in days]
    report = run_report(write_log(tmp_path, rows))
    assert "distract" not in report.text and "terminate" not in report.text
    assert ("all others together" in report.text) == (clients == 6)
    assert ("taken together may have done better" in report.text) == (clients == 6 and calm)
    assert ("over 95%, against all others" in report.text) == (not calm)


def test_the_smallest_log_says_what_is_left_out_and_a_smaller_one_is_refused(tmp_path):
    rows = [(client, 20 * n, "va", TALK) for client in range(11) for n in range(2)]
    report = run_report(write_log(tmp_path, rows))
    assert "none can be compared" in report.text and report.page.select(".so-missing")
    assert not re.search(r"\bnan\b|<NA>", report.text)
    with pytest.raises(InputError, match="fewer than 11 clients.*check care"):
        run_report(write_log(tmp_path, rows[2:]))


def test_the_export_has_each_clients_results_and_replaces_only_an_export(tmp_path):
    rows = [(f"c{n:02}", day, "pp", TALK) for n in range(11) for day in (0, 1, 20)]
    rows += [("007", 0, "va", FORCE), ("007", 20, "va", TALK), ("=x", 0, "va", TALK)]
    path = write_log(tmp_path, rows)
    for _ in range(2):
        run_report(path, export=str(tmp_path / "out"))
    lines = (tmp_path / "out" / "clients.csv").read_text().splitlines()
    assert lines[1:4] == ["007,2,1,1,-1.0,0", "'=x,1,0,0,,0", "c00,3,2,1,-3.0,2"]

    before = path.read_bytes()
    for export, message in {path: "would be overwritten", path / "out": "no folder"}.items():
        with pytest.raises(InputError, match=message):
            run_report(path, export=str(export))
    assert path.read_bytes() == before


@pytest.mark.slow
def test_the_command_builds_the_report_with_the_chapters_old_parameters(tmp_path):
    path = simulated(tmp_path, 42)
    command = ["build", "care", "-p", "cohort", str(path), "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(main, [*command, "-p", "gap_days", "7", "-p", "seeds", "5"])
    assert result.exit_code == 0, result.output
    html = (tmp_path / "out" / "html" / "index.html").read_text("utf-8")
    assert html.index("Best supported") < html.index("more than 7 days") < html.index("<img")
    assert tmp_path.name not in html
