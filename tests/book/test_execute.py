import json

import pytest

from second_opinion.errors import BuildError, InputError
from second_opinion.runtime.building.execute import assemble, execute

NOTEBOOK = """\
# %% [markdown]
# # Title

# %% tags=["parameters"]
cohort = ""

# %%
import sys, uuid
print(len(cohort), flush=True)
print(uuid.uuid4())
print(cohort, file=sys.stderr)

# %% tags=["solution"]
{last}
"""


def write(tmp_path, last="pass", title="Title"):
    path = tmp_path / "chapter.py"
    path.write_text(NOTEBOOK.format(last=last).replace("Title", title))
    return path


def test_prose_edits_reuse_the_run_and_private_text_stays_out(tmp_path):
    data = tmp_path / 'Ward7 "{pm[run_uuid]}" \\n é.csv'
    data.write_text("a")
    values = {"cohort": str(data)}
    run = execute(write(tmp_path), values)
    path = write(tmp_path, title="Better")
    notebook = assemble(path, execute(path, values), values)
    assert notebook.cells[0].source == "# Better"
    [output] = notebook.cells[3].outputs
    assert output in run.cells[2].outputs
    assert int(output.text.split()[0]) == len(str(data))
    assert "Ward7" not in json.dumps(notebook)
    assert "hide-cell" in notebook.cells[4].metadata.tags
    data.write_text("b")
    assert output not in execute(path, values).cells[2].outputs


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
