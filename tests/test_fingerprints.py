import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from second_opinion.runtime.fingerprints import digest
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


def test_a_functions_digest_follows_its_code_imports_and_tables_but_not_its_prose(tmp_path):
    package = tmp_path / "second_opinion"
    (package / "study").mkdir(parents=True)
    for file in PACKAGE.glob("*.py"):
        shutil.copy(file, package)
    (package / "study/fit.py").write_text("def fit():\n    from .model import rate\n")
    (package / "study/model.py").write_text("rate = 1\nitems = 'items.csv'\n")
    (package / "study/items.csv").write_text("a\n")
    script = """
from pathlib import Path
from second_opinion import jobs
from second_opinion.fingerprints import digest
from second_opinion.study.fit import fit
before = digest(fit)
Path("second_opinion/study/model.py").write_text("'Prose.'\\nrate = (1) #\\nitems = 'items.csv'")
assert digest(fit) == before
Path("second_opinion/study/items.csv").write_text("b")
assert digest(fit) != before
print(digest(fit))
Path("second_opinion/study/model.py").write_text("rate = 2\\nitems = 'items.csv'")
assert jobs._keys(fit, {}, [{}]) == [""], "either version may be loaded, so nothing is stored"
"""
    again = "\n".join([*script.splitlines()[:5], "print(digest(fit))"])
    old, new = (
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
        for code in (script, again)
    )
    assert old != new
