"""Load a user's own model, named on the command line as ``mine.py:NAME``."""

import hashlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from second_opinion.errors import InputError


def split_reference(reference: str) -> tuple[Path, str]:
    """The file and the name in ``file.py:NAME``, checked without running the file."""
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise InputError(
            f"{reference!r} names no model. Write a model of your own as file.py:NAME."
        )
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"{file}: there is no such file. Give the path of the file with {name}.")
    return path, name


def load_object(reference: str) -> Any:
    """What ``file.py:NAME`` names. The file is run again whenever its text has changed."""
    path, name = split_reference(reference)
    source = path.read_bytes()
    module_name = "user_" + hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    module = sys.modules.get(module_name) or _run(path, source, module_name)
    if not hasattr(module, name):
        raise InputError(f"{path.name} does not define {name}. Check the name after the colon.")
    return getattr(module, name)


def _run(path: Path, source: bytes, module_name: str) -> ModuleType:
    module = ModuleType(module_name)
    module.__file__ = str(path)
    sys.modules[module_name] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # like a script, it may import the files beside it
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        del sys.modules[module_name]
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path.name} cannot be run ({cause}). Correct the file.") from error
    # A worker cannot import this module by its name, so it is sent the code itself.
    cloudpickle.register_pickle_by_value(module)
    return module
