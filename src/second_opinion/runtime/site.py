"""A folder of pages that we publish into. Only files that we wrote are ever replaced."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from second_opinion.errors import InputError
from second_opinion.runtime.folders import replacing

#: This file begins with the ``HEADING``, and then lists the files that we wrote.
LISTING = ".buildinfo"
HEADING = "Second Opinion replaces"
#: What a book holds whose listing has only the heading, as those of version 0.1 do.
UNLISTED = (
    *("index.html", "genindex.html", "py-modindex.html", "search.html", "searchindex.js"),
    *("objects.inv", "book/**/*.html", "notebooks/*.html", "_static/**/*", "_sources/**/*"),
)


def _names(folder: Path) -> list[str]:
    """Every file, link and empty folder below ``folder``."""
    paths = [p for p in folder.rglob("*") if p.is_symlink() or p.is_file() or not any(p.iterdir())]
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def require_ours(folder: Path) -> set[str]:
    """The files that we wrote in ``folder``. A folder that holds someone else's site is refused."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return set()
    listing = folder / LISTING
    text = listing.read_text("utf-8", errors="replace") if listing.is_file() else ""
    if not text.startswith(HEADING):
        raise InputError(
            f"{folder} holds files that Second Opinion did not write. Choose another --out."
        )
    names = text.splitlines()[1:]
    if not names:
        found = [path for pattern in UNLISTED for path in folder.glob(pattern)]
        names = [path.relative_to(folder).as_posix() for path in found]
    return {LISTING, *names}


def _keep(source: Path, target: Path) -> None:
    """Carry one of the user's files, such as a ``CNAME``, over to the new site."""
    if source.is_dir() and not source.is_symlink():
        target.mkdir(parents=True, exist_ok=True)
        return
    if target.exists():
        raise InputError(f"{source} is not ours, and this build has a file of that name. Move it.")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder whose files replace ours in ``folder`` if the block ends well."""
    with replacing(folder) as draft:
        ours = require_ours(folder)
        yield draft
        lines = [f"{HEADING} these files at each build, and keeps any others:", *_names(draft)]
        (draft / LISTING).write_text("\n".join(lines) + "\n", "utf-8")
        for name in _names(folder):
            if name not in ours:
                _keep(folder / name, draft / name)
