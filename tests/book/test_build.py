"""Whole builds, through the command."""

import shutil
import subprocess
import sys

import psutil
import pytest
from bs4 import BeautifulSoup

from second_opinion import STUDIES
from second_opinion.runtime.fingerprints import file_digest
from second_opinion.runtime.paths import ROOT, record_dir

from ..audit.test_record import FORMAT_1

pytestmark = pytest.mark.slow
COMMAND = [sys.executable, "-m", "second_opinion"]


def command(*words):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, check=False)


def succeed(*words):
    done = command(*words)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def page(out, name):
    return BeautifulSoup((out / f"html/{name}.html").read_bytes(), "html.parser")


def test_every_study_is_refitted_at_a_small_size_then_verified_and_built(tmp_path, monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_DATA", str(tmp_path / "no-data"))
    record = tmp_path / "record"
    succeed("record", "--profile", "quick", "--record", record, "--workers", 2)
    succeed("verify", "--record", record, "--cache")
    succeed("build", "--record", record, "--out", tmp_path, "--workers", 2)
    for study in STUDIES:
        chapter = page(tmp_path, f"notebooks/{study}")
        assert chapter.select(".so-claim") and not chapter.select(".so-notice")
    assert not page(tmp_path, "notebooks/icu").select("figure [data-source=real]")


def test_a_record_of_format_1_builds_with_a_sentence_for_each_missing_table(tmp_path):
    succeed("build", "--record", FORMAT_1, "--out", tmp_path, "--workers", 2)
    cards = page(tmp_path, "book/findings").select(".so-claim")
    assert len(cards) == len((FORMAT_1 / "claims.csv").read_text().splitlines()) - 1
    assert all(page(tmp_path, f"notebooks/{study}").select(".so-missing") for study in STUDIES)


def test_a_full_build_shows_the_same_tables_and_figures_as_the_default(tmp_path, monkeypatch):
    if not (ROOT / "_build/html").exists():
        pytest.skip("needs the book: run make book")
    github = {"SHA": "abc123", "SERVER_URL": "https://github.com", "REPOSITORY": "our/book"}
    for name, value in github.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    before = file_digest(record_dir())
    done = succeed("build", "care", "--profile", "full", "--out", tmp_path)
    assert "care: " in done.stderr and file_digest(record_dir()) == before
    for name in ("notebooks/care", "book/findings", "index"):
        full, default = (page(out, name).select(".so") for out in (tmp_path, ROOT / "_build"))
        assert [part.text for part in full] == [part.text for part in default]
    source = "https://github.com/our/book/blob/abc123/notebooks/care.py"
    assert page(tmp_path, "notebooks/care").find("a", href=source)


def test_a_changed_parameter_gets_a_notice_and_no_verdict(tmp_path):
    done = succeed("build", "care", "--out", tmp_path, "-p", "state_rewards", '{"pp": -8}')
    assert "state_rewards changed. Refitting: " in done.stderr
    chapter = page(tmp_path, "notebooks/care")
    assert "state_rewards" in chapter.select_one(".so").select_one(".so-notice").text
    assert {mark.text for mark in chapter.select(".so-verdict")} == {"no verdict"}


def test_the_recorded_predictions_give_the_recorded_scores(data):
    data("physionet-2012")
    assert "agrees with the record" in succeed("verify", "--scores").stdout


def test_killed_failed_and_concurrent_builds_leave_a_whole_book(tmp_path):
    build = [*COMMAND, "build", "care", "--out", tmp_path]
    assert [p.wait() for p in [subprocess.Popen(build), subprocess.Popen(build)]] == [0, 0]
    good = file_digest(tmp_path / "html")
    for seconds in (2, 6):
        process = psutil.Popen([*build, "-p", "seed", "1"])
        with pytest.raises(psutil.TimeoutExpired):
            process.wait(seconds)
        for member in [process, *process.children(recursive=True)]:
            member.kill()
    (tmp_path / "empty.csv").write_text("client,time\n")
    failed = command(*build[3:], "-p", "cohort", tmp_path / "empty.csv")
    assert (failed.returncode, "Traceback" in failed.stderr) == (2, False)
    assert file_digest(tmp_path / "html") == good
    assert subprocess.call(build) == 0
    assert file_digest(tmp_path / "html") == good


def test_verify_agrees_with_the_record_and_names_an_edited_number(tmp_path):
    succeed("verify", "care", "--cache")
    file = shutil.copytree(record_dir(), tmp_path / "record") / "results.csv"
    file.write_text(
        file.read_text().replace("current,exact_return,-1.88", "current,exact_return,-1.87")
    )
    done = command("verify", "care", "--cache", "--record", file.parent)
    assert done.returncode == 1
    assert "results.csv does not match" in done.stdout
    assert "current exact_return: estimate was -1.87" in done.stdout
