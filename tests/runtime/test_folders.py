import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from second_opinion.runtime.folders import replacing

DIE_AT_STEP = """
import os, sys
from pathlib import Path
from second_opinion.runtime.folders import replacing
steps = iter(range(int(sys.argv[2]), -1, -1))
def die(event, arguments):
    if event in ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "open") and not next(steps):
        os._exit(9)
sys.addaudithook(die)
with replacing(Path(sys.argv[1])) as new:
    for name in "ab":
        (new / name).write_text("new")
"""


def fill(target, text):
    with replacing(target) as new:
        for name in "ab":
            (new / name).write_text(text)


def contents(folder):
    return [file.read_text() for file in sorted(folder.iterdir())]


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_the_old_folder_or_the_new_one(tmp_path):
    seen = []
    for step in range(100):
        fill(target := tmp_path / str(step) / "html", "old")
        killed = subprocess.call([sys.executable, "-c", DIE_AT_STEP, target, str(step)])
        with pytest.raises(ZeroDivisionError), replacing(target):  # the next run, which fails too
            raise ZeroDivisionError
        seen.append(contents(target))
        if not killed:
            break
    assert {tuple(texts) for texts in seen} == {("old", "old"), ("new", "new")}
    assert not killed


def test_runs_at_once_leave_one_whole_folder(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, [tmp_path / "html"] * 8, "12345678"))
    a, b = contents(tmp_path / "html")
    assert a == b


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_stays_and_what_it_points_to_is_replaced(tmp_path, exists):
    if exists:
        fill(tmp_path / "served/site", "old")
    (tmp_path / "html").symlink_to("served/site")
    for text in ("first", "second"):
        fill(tmp_path / "html", text)
        assert (tmp_path / "html").is_symlink()
        assert contents(tmp_path / "served/site") == [text, text]


def test_a_failure_leaves_the_last_good_folder(tmp_path):
    fill(tmp_path / "html", "good")
    with pytest.raises(KeyError), replacing(tmp_path / "html") as new:
        (new / "a").write_text("bad")
        raise KeyError
    assert contents(tmp_path / "html") == ["good", "good"]
