"""Whole builds, through the command."""

import base64
import importlib
import re
import shutil
import subprocess
import sys

import psutil
import pytest
from bs4 import BeautifulSoup

from second_opinion import STUDIES
from second_opinion.audit import published
from second_opinion.runtime.fingerprints import file_digest
from second_opinion.runtime.paths import record_dir

pytestmark = pytest.mark.slow
COMMAND = [sys.executable, "-m", "second_opinion"]


def command(*words):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, check=False)


def all_text(folder):
    """Each file's text, followed by the text of the downloads embedded in it."""
    for file in (file for file in folder.rglob("*") if file.is_file()):
        text = file.read_text(errors="replace")
        tables = re.findall(r"data:text/csv[^,]*,([\w+/=]+)", text)
        text = re.sub(r"base64,[\w+/=]+", "", text)
        yield file, text, [base64.b64decode(table).decode() for table in tables]


@pytest.mark.parametrize("study", STUDIES)
def test_a_book_from_private_data_holds_no_marker_and_no_live_markup(study, tmp_path):
    (folder := tmp_path / "Wardzq Seven").mkdir()
    overrides, markers = importlib.import_module(f"tests.{study}.marked").write(folder)
    pairs = [word for pair in overrides.items() for word in ("-p", *pair)]
    inputs, record = file_digest(folder), file_digest(record_dir())
    done = command("build", study, "--out", tmp_path / "out", *pairs)
    assert done.returncode == 0, done.stderr
    assert (file_digest(folder), file_digest(record_dir())) == (inputs, record)
    for file, text, tables in all_text(tmp_path / "out"):
        everything = "\n".join([text, *tables]).lower()
        assert not [m for m in [*markers, "Wardzq", str(tmp_path)] if m.lower() in everything], file
        assert not any(re.search(r'(^|,)"?=', table, re.MULTILINE) for table in tables), file
    page = BeautifulSoup(
        (tmp_path / f"out/html/notebooks/{study}.html").read_bytes(), "html.parser"
    )
    assert page.select(".so-badge[data-source=own]")
    assert not [script for script in page.select("script") if "inert" in script.text]


def test_the_icu_chapter_runs_on_real_stays(data, tmp_path):
    data("physionet-2012")
    brief = ["-p", "cohort", "physionet-2012", "-p", "epochs", 1, "-p", "tasks", "mortality"]
    done = command("build", "icu", "--out", tmp_path, "--workers", 2, *brief)
    assert done.returncode == 0, done.stderr
    assert "11,988" in (tmp_path / "html/notebooks/icu.html").read_text()


def test_a_mimic_folder_is_read_in_the_notebook_and_set_beside_the_paper(
    data, tmp_path, monkeypatch
):
    monkeypatch.setenv("SECOND_OPINION_CACHE", str(tmp_path))  # so that the kernel does the reading
    brief = {"cohort": data("mimic-iii-demo"), "epochs": 1, "models": "gru", "lag_stays": 0}
    pairs = [word for pair in brief.items() for word in ("-p", *pair)]
    done = command("build", "icu", "--out", tmp_path, *pairs, "-p", "tasks", "decompensation")
    assert done.returncode == 0, done.stderr
    page = BeautifulSoup((tmp_path / "html/notebooks/icu.html").read_bytes(), "html.parser")
    own = [badge.find_parent("figure").text for badge in page.select("figure [data-source=own]")]
    paper = published("icu_results").set_index(["task", "model", "metric"]).estimate
    assert any(f"{paper['decompensation', 'dr-agent', 'auprc']:.3f}" in text for text in own)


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
    assert (done := command("verify", "care")).returncode == 0, done.stdout
    file = shutil.copytree(record_dir(), tmp_path / "record") / "results.csv"
    file.write_text(
        file.read_text().replace("current,exact_return,-1.88", "current,exact_return,-1.87")
    )
    done = command("verify", "care", "--cache", "--record", file.parent)
    assert done.returncode == 1
    assert "results.csv does not match" in done.stdout
    assert "current exact_return: estimate was -1.87" in done.stdout
