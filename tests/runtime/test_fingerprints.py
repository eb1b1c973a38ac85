import importlib
import os
import pickle
import runpy
import shutil
import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from second_opinion.runtime.fingerprints import code_digest, digest
from second_opinion.runtime.imports import reached
from second_opinion.runtime.jobs import cached, run_jobs
from second_opinion.runtime.paths import PACKAGE

FRAME = pd.DataFrame({"a": [1, 2], "b": ["x", None], "c": pd.Categorical(["u", "v"])})
DISTINCT = [
    *(1, 1.0, True, "1", [1], (1,), {1}, {"1": 1}, None),
    *(np.zeros(4), np.zeros((2, 2)), np.zeros(4, int), np.eye(2)[::-1], np.eye(2)),
    *(FRAME, FRAME[::-1], FRAME.rename(columns={"a": "z"}), FRAME.set_axis([5, 6])),
    *(
        FRAME.astype({"a": float}),
        FRAME.fillna({"b": "y"}),
        FRAME["a"],
        FRAME.set_index(["a", "b"]),
    ),
    *(pd.Series([1, "2"]), pd.Series(["1", 2])),
]


def test_different_values_have_different_digests():
    assert len(set(map(digest, DISTINCT))) == len(DISTINCT)


@pytest.mark.parametrize("value", DISTINCT, ids=range(len(DISTINCT)))
def test_a_value_from_the_cache_has_its_originals_digest(value):
    assert digest(pickle.loads(pickle.dumps(value))) == digest(value)


@given(st.lists(st.integers(0, 9), min_size=6, max_size=6))
def test_memory_layout_and_sharing_do_not_count(items):
    array = np.reshape(items, (2, 3))
    assert digest([array, items, items]) == digest([np.asfortranarray(array), items, list(items)])


def test_a_function_typed_in_a_notebook_counts_by_its_body():
    assert digest(lambda: 1) != digest(lambda: 2)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_data_behind_a_link_counts_and_a_loop_ends(tmp_path):
    write(tmp_path, {"cohort/a.csv": "a", "elsewhere/b.csv": "b"})
    (tmp_path / "cohort/set").symlink_to(tmp_path / "elsewhere")
    before = digest(tmp_path / "cohort")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "cohort")
    (tmp_path / "cohort/itself").symlink_to("itself")
    (tmp_path / "cohort/up").symlink_to("..")
    assert digest(tmp_path / "cohort") == before
    write(tmp_path, {"elsewhere/b.csv": "c"})
    assert digest(tmp_path / "cohort") != before


def read_then_spoil(path):
    text = path.read_text()
    path.write_text("spoilt")
    return text, uuid.uuid4()


def test_a_file_that_changes_during_the_job_stores_nothing(tmp_path):
    results = []
    for _ in range(2):
        write(tmp_path, {"log.csv": "a"})
        results.append(cached(read_then_spoil, path=tmp_path / "log.csv"))
    assert results[0] != results[1]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder on the path. ``project()`` imports its module as a new session would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def forget():
        for name in [name for name in sys.modules if name.startswith("my_")]:
            del sys.modules[name]
        importlib.invalidate_caches()

    def start():
        forget()
        return importlib.import_module("my_fit")

    yield start
    forget()


HELPERS = {
    "my_helper.py": "from my_tools import deep\ndef rate():\n    return deep.rate()\n",
    "my_tools/__init__.py": "",
    "my_tools/deep.py": "from .rates import RATES\ndef rate():\n    return RATES['a']\n",
    "my_tools/rates.py": "RATES = {'a': 1}\n",
}
EDIT = {"my_tools/rates.py": "RATES = {'a': 2}\n"}
FITS = [
    "import my_helper\ndef fit(job=0):\n    return my_helper.rate()",
    "from my_helper import rate\ndef fit(job=0):\n    return rate()",
    "from my_helper import *\nRATE = rate()\ndef fit(job=0, rate=RATE):\n    return rate",
    "def fit(job=0):\n    from my_helper import rate\n    return rate()",
    "def fit(job=0):\n    from my_tools import deep\n    return deep.rate()",
    "import my_tools.deep\ndef fit(job=0):\n    return my_tools.deep.rate()",
    "import functools, my_helper\n@functools.cache\ndef fit(job=0):\n    return my_helper.rate()",
    "import my_helper\nclass A:\n    @property\n    def rate(self):\n"
    "        return my_helper.rate()\nclass B(A): ...\ndef fit(job=0):\n    return B().rate",
]


@pytest.mark.parametrize("fit", FITS)
def test_an_edit_to_a_helpers_helper_is_never_a_hit(project, tmp_path, fit):
    write(tmp_path, HELPERS | {"my_fit.py": fit})
    old = project()
    before = digest(old.fit)
    assert cached(old.fit) == 1
    assert digest(old.fit) == before == digest(project().fit)
    write(tmp_path, EDIT)
    assert cached(project().fit) == 2


@pytest.mark.parametrize("fit", FITS)
def test_a_module_edited_after_import_leaves_nothing_under_the_new_key(project, tmp_path, fit):
    write(tmp_path, HELPERS | {"my_fit.py": fit})
    old = project()
    old.fit()
    write(tmp_path, EDIT)
    assert cached(old.fit) == 1
    assert cached(project().fit) == 2


@pytest.mark.slow
def test_workers_do_not_keep_a_module_that_was_edited(project, tmp_path, monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_WORKERS", "2")
    write(tmp_path, HELPERS | {"my_fit.py": FITS[0]})
    jobs = [{"job": job} for job in range(4)]
    assert run_jobs(project().fit, jobs) == [1] * 4
    write(tmp_path, EDIT)
    assert run_jobs(project().fit, jobs) == [2] * 4


@pytest.mark.parametrize("fit", FITS)
def test_a_notebooks_function_follows_its_helpers_and_not_its_cell(project, tmp_path, fit):
    def typed(cell):
        project()
        scope = {"__name__": "__main__"}
        exec(compile(fit, cell, "exec"), scope)
        return scope["fit"]

    write(tmp_path, HELPERS | {"my_fit.py": ""})
    assert digest(typed("cell 1")) == digest(typed("cell 2"))
    assert cached(typed("cell 1")) == 1
    write(tmp_path, EDIT)
    assert cached(typed("cell 1")) == 2


def test_a_notebooks_function_follows_the_values_that_it_reads():
    scope = {"__name__": "__main__", "rates": [1]}
    exec("def fit(n=1):\n    return fit(0) if n else rates[0]", scope)
    assert cached(scope["fit"]) == 1
    scope["rates"][0] = 2
    assert cached(scope["fit"]) == 2


def test_a_function_that_uses_a_value_with_no_digest_is_run_every_time():
    scope = {"__name__": "__main__", "numbers": (n for n in range(9))}
    exec("def fit():\n    return next(numbers)", scope)
    assert [cached(scope["fit"]), cached(scope["fit"])] == [0, 1]


MODEL = """
import dataclasses, enum, torch
from sklearn.base import BaseEstimator
from second_opinion import evaluation
class Kind(enum.Enum):
    SMALL = 1
@dataclasses.dataclass
class Settings:
    sizes: list = dataclasses.field(default_factory=list)
class Forest(BaseEstimator):
    def fit(self, x, y, sample_weight=None):
        return evaluation.bootstrap
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = Settings(), Kind.SMALL, Forest()
    @torch.no_grad()
    def forward(self, values):
        import my_neighbour
        return my_neighbour.RATE * values
"""


def test_a_model_loaded_from_a_file_counts_by_the_file_and_its_neighbours(tmp_path):
    def digests():
        model = runpy.run_path(str(tmp_path / "mine.py"))["Net"]
        return {digest(model), digest(tmp_path / "mine.py"), code_digest(tmp_path / "mine.py")}

    write(tmp_path, {"mine.py": MODEL, "my_neighbour.py": "RATE = 1"})
    before = digests()
    assert digests() == before
    write(tmp_path, {"my_neighbour.py": "RATE = 2"})
    assert digests().isdisjoint(before)
    assert PACKAGE / "evaluation/resampling.py" in reached([tmp_path / "mine.py"])


def test_every_packaged_table_is_reached_from_the_code_beside_it():
    for study in ("icu", "crt", "care"):
        files = [path for path in (PACKAGE / study).rglob("*.*") if path.parent.name[0] != "_"]
        tables = {path for path in files if path.suffix not in (".py", ".pyi")}
        assert tables <= reached(path for path in files if path.suffix == ".py")


LIBRARY = {
    "study/__init__.py": "",
    "study/__init__.pyi": "from .model import rate as rate\nfrom .other import size as size",
    "study/fit.py": "def fit():\n    from second_opinion import errors, study\n"
    "    from .show import table\n    return study.rate",
    "study/model.py": "from .fast.kernel import step\nrate = 1",
    "study/other.py": "size = 1",
    "study/show/table.py": "digits = 1",
    "study/fast/kernel.py": "step = f'items_{2012}.csv'",
    "study/fast/items_2012.csv": "a",
}
EDITING = """
import sys
from pathlib import Path
from second_opinion.study.fit import fit
from second_opinion.runtime.fingerprints import UnknownCodeError, digest
before = digest(fit)
for name in sys.argv[1:]:
    file = Path("second_opinion", name)
    text = file.read_text()
    for addition in ("# prose", "import os"):
        file.write_text(f"{text}\\n{addition}")
        try:
            assert digest(fit) == before
        except UnknownCodeError:
            print(name, addition)
    file.write_text(text)
print(before)
"""


def test_a_fit_follows_imports_and_tables_but_not_prose_drawing_or_exports(tmp_path):
    def run(*names):
        command = [sys.executable, "-B", "-c", EDITING, *names]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    package = tmp_path / "second_opinion"
    shutil.copytree(PACKAGE / "runtime", package / "runtime")
    write(package, LIBRARY | {"__init__.py": "", "errors.py": ""})
    *refused, before = run(*LIBRARY, "errors.py").splitlines()
    assert refused == [
        "study/fit.py import os",
        "study/model.py import os",
        "study/fast/kernel.py import os",
        "study/fast/items_2012.csv # prose",
        "study/fast/items_2012.csv import os",
    ]
    write(package, {"study/__init__.pyi": "from .model import rate", "study/show/table.py": ""})
    assert run().strip() == before
    write(package, {"study/fast/items_2012.csv": "b"})
    assert run().strip() != before
