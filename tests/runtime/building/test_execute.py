import json

import pytest

from second_opinion.errors import BuildError, InputError
from second_opinion.runtime.building.execute import execute
from second_opinion.runtime.building.pages import assemble, execute_once

NOTEBOOK = """\
# %% [markdown]
# # Title

# %% tags=["parameters"]
cohort = ""

# %%
import uuid
# %time x = 1
print(len(cohort), uuid.uuid4())

# %% tags=["solution"]
{last}
"""
WARNS = "import sys; print('Ward7', file=sys.stderr)"


def write(tmp_path, last="pass", title="Title"):
    path = tmp_path / "chapter.py"
    path.write_text(NOTEBOOK.format(last=last).replace("Title", title))
    return path


def test_a_prose_edit_reuses_the_run_and_a_parameter_stays_text(tmp_path):
    values = {"cohort": '"{pm[run_uuid]}" \\n é'}
    outputs = execute_once(write(tmp_path), values)
    path = write(tmp_path, title="Better")
    notebook = assemble(path, execute_once(path, values), values)
    assert notebook.cells[0].source == "# Better"
    assert notebook.cells[3].outputs == outputs[1]
    assert outputs[1][-1].text.split()[-2] == str(len(values["cohort"]))
    assert "hide-cell" in notebook.cells[4].metadata.tags


def test_a_warning_stops_only_a_strict_build_and_is_never_kept(tmp_path, monkeypatch, capsys):
    path = write(tmp_path, WARNS)
    monkeypatch.setenv("SECOND_OPINION_STRICT", "1")
    with pytest.raises(BuildError, match="Ward7"):
        execute_once(path, {})
    monkeypatch.delenv("SECOND_OPINION_STRICT")
    assert "Ward7" not in json.dumps(execute_once(path, {}))
    assert "Ward7" in capsys.readouterr().err


def test_the_users_own_settings_do_not_reach_the_kernel(tmp_path, monkeypatch):
    startup = tmp_path / "ipython/profile_default/startup"
    startup.mkdir(parents=True)
    (startup / "mine.py").write_text("mine = 1")
    (tmp_path / "matplotlibrc").write_text("no.such.key: 1\nlines.linewidth: 9\n")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("MATPLOTLIBRC", str(tmp_path / "matplotlibrc"))
    last = "import matplotlib; print('mine' in dir(), matplotlib.rcParams['lines.linewidth'])"
    assert execute(write(tmp_path, last), {})[-1][0].text == "False 1.5\n"


@pytest.mark.parametrize(
    ("last", "error", "message"),
    [
        ("1 / 0", BuildError, r"chapter.py: code cell 3 failed with ZeroDivisionError.*\n.*1 / 0"),
        ("import second_opinion.errors as e; raise e.InputError('Row 4.')", InputError, "^Row 4.$"),
    ],
)
def test_a_failing_cell_is_named(tmp_path, last, error, message):
    with pytest.raises(error, match=message):
        execute(write(tmp_path, last), {})
