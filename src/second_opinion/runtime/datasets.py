"""The open data sets: where they lie, how to get them, and their fingerprints.

``datasets.csv`` has a row for each download, with its address and SHA-256. Where it has no
checksum, the server's own list gives it. A row that stands for many files also gives the
``places`` in the data set's folder where they may lie, packed or not, the names that it ``holds``,
and their ``count``. A copy that is already in the data folder is used as it is.
"""

import csv
import fnmatch
import gzip
import hashlib
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from filelock import FileLock

from second_opinion.errors import InputError
from second_opinion.runtime.folders import files_under
from second_opinion.runtime.paths import can_write, data_dir

FILES = list(csv.DictReader(Path(__file__).with_name("datasets.csv").read_text().splitlines()))
NAMES = tuple(dict.fromkeys(row["name"] for row in FILES))
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")
_DAMAGED = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


@dataclass(frozen=True)
class _Download:
    """One row of the table: a file, an archive, or a folder of files."""

    address: str
    sha256: str
    file: str
    places: list[str]
    holds: re.Pattern[str]
    count: int

    def copies(self, folder: Path) -> list[Path]:
        """The archives and loose files in ``folder`` that hold any of it."""
        found = []
        for place in sorted({path for name in self.places for path in folder.glob(name)}):
            if place.is_dir():
                found += [path for path in files_under(place) if self.holds.match(_name(path))]
            elif place.is_file() and (_is_archive(place) or self.holds.match(_name(place))):
                found.append(place)
        return found

    def fault(self, folder: Path) -> str:
        """Why ``folder`` does not hold all of it; empty if it does."""
        copies = self.copies(folder)
        held = len(set(map(_name, copies)))
        if held >= self.count or any(map(_is_archive, copies)):
            return ""
        if held:
            return f"{self.file} has only {held:,} of its {self.count:,} files"
        return f"{self.file} is not there"


def _downloads(name: str) -> list[_Download]:
    if name not in NAMES:
        raise InputError(f"There is no data set called {name!r}. Choose from: {', '.join(NAMES)}.")
    downloads = []
    for row in FILES:
        if row["name"] == name:
            file = PurePosixPath(row["address"]).name
            places = row["places"].split() or [file, f"{file}.gz"]
            holds = re.compile(fnmatch.translate(row["holds"] or file))
            count = int(row["count"] or 1)
            downloads.append(_Download(row["address"], row["sha256"], file, places, holds, count))
    return downloads


def _name(path: Path) -> str:
    return path.name.removesuffix(".gz")


def _is_archive(path: Path) -> bool:
    return path.name.endswith(_ARCHIVES)


def _contents(path: Path, holds: re.Pattern[str]) -> Iterator[tuple[str, bytes]]:
    """The name and content of a loose file, or of the files in an archive that fit ``holds``."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                if holds.match(name := member.rpartition("/")[2]):
                    yield name, archive.read(member)
    elif _is_archive(path):
        with tarfile.open(path) as tar:
            for entry in tar:
                name = entry.name.rpartition("/")[2]
                if holds.match(name) and (file := tar.extractfile(entry)):
                    yield name, file.read()
    elif path.suffix == ".gz":
        yield _name(path), gzip.decompress(path.read_bytes())
    else:
        yield path.name, path.read_bytes()


def _all_contents(copies: Iterable[Path], holds: re.Pattern[str]) -> Iterator[tuple[str, bytes]]:
    for path in copies:
        try:
            yield from _contents(path, holds)
        except _DAMAGED as error:
            raise InputError(
                f"{path}: it is damaged or cut short. Delete it and run 'second-opinion fetch'."
            ) from error


def locate(name: str) -> Path:
    """The folder of a data set that has been fetched, whole. It never downloads."""
    folder = data_dir() / name
    for download in _downloads(name):
        if fault := download.fault(folder):
            raise InputError(
                f"{folder}: {fault}. Run 'second-opinion fetch {name}', "
                "or set SECOND_OPINION_DATA to the folder that holds your copy of the data sets."
            )
    return folder


def verified(name: str, file: str) -> io.BytesIO:
    """The content of a fetched file, packed or not, if it is byte for byte the published one."""
    folder = locate(name)
    [download] = [each for each in _downloads(name) if each.holds.match(file)]
    for _, content in _all_contents(download.copies(folder), download.holds):
        if _sha256(content) == download.sha256:
            return io.BytesIO(content)
    raise InputError(
        f"{folder / file}: its checksum is not the published file's. "
        f"Delete it and run 'second-opinion fetch {name}'."
    )


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def fingerprint(name: str) -> str:
    """SHA-256 of the names and contents of a data set's files, however they are packed.

    Other files in its folder do not count.
    """
    folder = locate(name)
    lines: set[str] = set()
    for download in _downloads(name):
        copies = tuple((path, path.stat().st_ctime_ns) for path in download.copies(folder))
        as_table = download.file.endswith(".csv") and not download.sha256
        lines |= _checksums(copies, download.holds, as_table)
    return _sha256("".join(sorted(lines)).encode())


@cache
def _checksums(
    copies: tuple[tuple[Path, int], ...], holds: re.Pattern[str], as_table: bool
) -> frozenset[str]:
    """A line for each file. ``copies`` come with their times, so a changed one is read again."""
    contents = _all_contents((path for path, _ in copies), holds)
    return frozenset(
        f"{name}  {_sha256(_plain_table(content) if as_table else content)}\n"
        for name, content in contents
    )


def _plain_table(content: bytes) -> bytes:
    """A table in one spelling. Copies of those with no fixed checksum differ in order and form."""

    @cache
    def plain(cell: str) -> str:
        try:
            return f"{float(cell):.12g}"
        except ValueError:
            return cell.strip()

    rows = csv.reader(io.StringIO(content.decode("utf-8-sig", errors="replace"), newline=""))
    return "\n".join(sorted("\t".join(map(plain, row)) for row in rows)).encode()


def fetch(name: str) -> Path:
    """Download what is missing of a data set, and return its folder. A file is whole or absent."""
    folder = data_dir() / name
    if not any(download.fault(folder) for download in _downloads(name)):
        return folder
    if not can_write(folder):
        raise InputError(
            f"{folder}: it cannot be written to. Set SECOND_OPINION_DATA to a folder that can."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        try:
            for download in _downloads(name):
                if download.fault(folder):
                    _download(download, folder)
        except InputError as error:
            raise InputError(
                f"{error} Run 'second-opinion fetch {name}' again, which goes on from here, "
                f"or download it yourself into {folder}."
            ) from error
    return locate(name)


def _download(download: _Download, folder: Path) -> None:
    from second_opinion.runtime import downloads  # most runs download nothing

    if download.address.endswith("/"):
        held = set(map(_name, download.copies(folder)))
        target = folder / "training" / download.file  # as PhysioNet lays it out
        downloads.folder(download.address, target, download.holds, held)
        return
    checksum = download.sha256
    if not checksum:
        listing = download.address.removesuffix(download.file) + "SHA256SUMS.txt"
        words = downloads.text(listing).split()
        if download.file not in words[1:]:
            raise InputError(f"{listing}: it does not list {download.file}.")
        checksum = words[words.index(download.file, 1) - 1]

    def is_right(path: Path) -> bool:
        if download.count > 1:
            return _sha256(path.read_bytes()) == checksum
        try:  # the checksum is of the one file, whether or not it comes in an archive
            found = _contents(path, download.holds)
            return [_sha256(content) for _, content in found] == [checksum]
        except _DAMAGED:
            return False

    downloads.file(download.address, folder / download.file, is_right)
