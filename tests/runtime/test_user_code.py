import subprocess
import sys

import cloudpickle
import pytest

from second_opinion.errors import InputError
from second_opinion.runtime.user_code import load_object


def test_an_edited_file_is_read_again(tmp_path):
    file = tmp_path / "my model.py"
    for value in (1, 2):
        file.write_text(f"MODEL = {value}")
        assert load_object(f"{file}:MODEL") == value


def test_a_loaded_class_reaches_a_process_that_cannot_import_it(tmp_path):
    (tmp_path / "mine.py").write_text("class Model:\n    answer = 42")
    sent = cloudpickle.dumps(load_object(f"{tmp_path}/mine.py:Model"))
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).answer)"
    assert subprocess.check_output([sys.executable, "-c", code], input=sent).strip() == b"42"


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("mine.py", "file.py:NAME"),
        ("absent.py:MODEL", "no such file"),
        ("mine.py:OTHER", "does not define OTHER"),
        ("broken.py:MODEL", "SyntaxError"),
    ],
)
def test_a_bad_reference_is_refused(tmp_path, reference, message):
    (tmp_path / "mine.py").write_text("MODEL = 1")
    (tmp_path / "broken.py").write_text("MODEL = (")
    with pytest.raises(InputError, match=message):
        load_object(f"{tmp_path}/{reference}")
