"""Finished results on disk, private to the user. An entry is whole or absent."""

import os
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from second_opinion.runtime.paths import cache_dir


def folder() -> Path:
    """The cache folder, made readable by its owner alone and invisible to git."""
    path = cache_dir()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (path / ".gitignore").exists():
        (path / ".gitignore").write_text("*\n")
    return path


def load(key: str) -> Any:
    """The entry stored under ``key``, or ``None``."""
    try:
        with (cache_dir() / key).open("rb") as file:
            return pickle.load(file)
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        return None


def store(key: str, entry: Any) -> None:
    """Write ``entry`` beside its place, then move it there in one step."""
    with tempfile.NamedTemporaryFile(dir=folder(), suffix=".partial", delete=False) as file:
        pickle.dump(entry, file, protocol=5)
    os.replace(file.name, cache_dir() / key)


@contextmanager
def emptied() -> Iterator[None]:
    """Within the block, this process and those it starts use a new cache, deleted afterwards."""
    before = os.environ.get("SECOND_OPINION_CACHE", "")
    with tempfile.TemporaryDirectory(dir=folder()) as empty:
        os.environ["SECOND_OPINION_CACHE"] = empty
        try:
            yield
        finally:
            os.environ["SECOND_OPINION_CACHE"] = before


def clear() -> int:
    """Delete every entry, and whatever a killed build left. Returns the bytes freed."""
    size = sum(path.stat().st_size for path in folder().rglob("*") if path.is_file())
    shutil.rmtree(cache_dir())
    return size
