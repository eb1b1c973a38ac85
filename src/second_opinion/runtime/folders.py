"""List a folder's files, and replace a folder whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


def files_under(folder: Path) -> list[Path]:
    """Every file in a folder, at any depth, in order. Links are followed, but never in a loop."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        way_here = [path.resolve() for path in (here, *here.parents) if path.is_relative_to(folder)]
        folders[:] = [
            name
            for name in folders
            if name != "__pycache__"
            and not any(passed.is_relative_to((here / name).resolve()) for passed in way_here)
        ]
        files += filter(Path.is_file, (here / name for name in names))
    return sorted(files)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield an empty folder that takes ``target``'s place if the block ends without error.

    A killed or a concurrent run leaves no half of one. If ``target`` is a link, the folder that
    it points to is replaced, and the link stays.
    """
    target = Path(os.path.realpath(target))
    new, old, lock = (target.with_name(f".{target.name}.{end}") for end in ("new", "old", "lock"))
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        if old.exists() and not target.exists():  # killed between the two renames below
            old.rename(target)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
        new.mkdir()
        try:
            yield new
            if target.exists():
                target.rename(old)
            new.rename(target)
            shutil.rmtree(old, ignore_errors=True)
        finally:
            shutil.rmtree(new, ignore_errors=True)
