"""The open data sets, and how to get them. ``datasets.csv`` has each file's address and SHA-256.

A checksum guards a download; where the table has none, the release's own list gives it. A file
that is already in the data folder is used as it is, and may also be there unpacked or gzipped.
"""

import csv
import hashlib
import io
import sys
import tempfile
from pathlib import Path

from second_opinion.errors import InputError
from second_opinion.runtime.paths import data_dir

FILES = list(csv.DictReader(Path(__file__).with_name("datasets.csv").read_text().splitlines()))
NAMES = tuple(dict.fromkeys(row["name"] for row in FILES))


def _files(name: str) -> dict[str, dict[str, str]]:
    if name not in NAMES:
        raise InputError(f"There is no data set called {name!r}. Choose from: {', '.join(NAMES)}.")
    return {row["address"].rpartition("/")[2]: row for row in FILES if row["name"] == name}


def _missing(name: str) -> list[str]:
    """The data set's files that its folder holds in no form."""
    folder, missing = data_dir() / name, []
    for file in _files(name):
        stem = file.partition(".")[0]
        forms = [file, f"{file}.gz", stem, f"training/{stem}"]
        if stem == "training_setA":  # this archive unpacks to a folder of another name
            forms.append("training/p000001.psv")
        if not any((folder / form).exists() for form in forms):
            missing.append(file)
    return missing


def locate(name: str) -> Path:
    """The folder of a data set that has been fetched. It never downloads."""
    if missing := _missing(name):
        raise InputError(
            f"{data_dir() / name}: {missing[0]} is not there. Run 'second-opinion fetch {name}', "
            "or set SECOND_OPINION_DATA to the folder that holds your copy of the data sets."
        )
    return data_dir() / name


def verified(name: str, file: str) -> io.BytesIO:
    """The content of a fetched file, only if it is byte for byte the published one."""
    path = locate(name) / file
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != _files(name)[file]["sha256"]:
        raise InputError(
            f"{path}: its checksum is not the published file's. "
            f"Delete it and run 'second-opinion fetch {name}'."
        )
    return io.BytesIO(content)


def fetch(name: str) -> Path:
    """Download what is missing of a data set, and return its folder. A file is whole or absent."""
    for file in _missing(name):
        row = _files(name)[file]
        checksum = row["sha256"] or _listed_checksum(row["address"])
        _download(row["address"], checksum, data_dir() / name / file)
    return locate(name)


def _listed_checksum(address: str) -> str:
    release, _, file = address.rpartition("/")
    with tempfile.TemporaryDirectory() as folder:
        _download(f"{release}/SHA256SUMS.txt", None, listing := Path(folder) / "listing")
        words = listing.read_text(errors="replace").split()
    if file not in words[1:]:
        raise InputError(f"{release}/SHA256SUMS.txt does not list {file}. Try again later.")
    return words[words.index(file, 1) - 1]


def _download(address: str, checksum: str | None, path: Path) -> None:
    import pooch  # slow to import, and most runs download nothing
    import requests

    pooch.get_logger().setLevel("WARNING")
    by_hand = f"or download it yourself into {path.parent}." if checksum else "later."
    try:
        pooch.retrieve(address, checksum, path.name, path.parent, progressbar=sys.stderr.isatty())
    except requests.RequestException as error:
        if error.response is not None:
            cause = f"the server answered {error.response.status_code}"
        elif isinstance(error, requests.ConnectionError | requests.Timeout):
            cause = "the server cannot be reached"
        else:
            cause = "the connection was cut"
        raise InputError(
            f"{address}: {cause}, so nothing was saved. Check your network and try again, {by_hand}"
        ) from error
    except ValueError as error:
        raise InputError(
            f"{address}: the download does not match its checksum, so nothing was saved. "
            "Try again; if it fails twice, the published file has changed."
        ) from error
    except OSError as error:
        raise InputError(
            f"{path.parent}: it cannot be written to. Set SECOND_OPINION_DATA to a folder that can."
        ) from error
