"""Downloads, against a server on the loopback address. No test here names a real host."""

import gzip
import hashlib
import io
import shutil
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from click.testing import CliRunner

from second_opinion.cli import main
from second_opinion.errors import InputError
from second_opinion.runtime import datasets, downloads

CONTENT = b"a,b\n1,2\n" * 100_000
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()
PUBLISHED = list(datasets.FILES)
STAYS = {f"p00000{number}.psv": b"HR\n%d\n" % number for number in (1, 2, 4, 7, 9)}
REQUESTS = []


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


def listing(prefix, start):
    """Two files to a page, as S3's ListObjectsV2 writes them."""
    files = list((STAYS | {"index.html": b""}).items())
    page = '<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
    for name, content in files[start : start + 2]:
        tag = hashlib.md5(content).hexdigest()
        page += f"<Contents><Key>{prefix}{name}</Key><ETag>&quot;{tag}&quot;</ETag></Contents>"
    if start + 2 < len(files):
        page += f"<NextContinuationToken>{start + 2}</NextContinuationToken>"
    return f"{page}</ListBucketResult>".encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if query := parse_qs(urlsplit(self.path).query):
            start = int(query.get("continuation-token", [0])[0])
            return self.answer(200, listing(query["prefix"][0], start))
        _, behaviour, *_, file = self.path.split("/")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        REQUESTS.append((file, start))
        if file == "SHA256SUMS.txt":
            return self.answer(200, f"{CHECKSUM} table.csv\n".encode())
        body = (STAYS | {"table.zip": zipped({"table.csv": CONTENT})}).get(file, CONTENT)
        if behaviour == "gone" or (behaviour == "gap" and file == "p000007.psv"):
            return self.answer(404, b"")
        if behaviour == "busy" and len(REQUESTS) < 3:
            return self.answer(503, b"")
        if behaviour == "wrong":
            return self.answer(200, body.swapcase())
        if behaviour == "cut":  # and it cannot resume
            return self.answer(200, body, 100_000)
        if start >= len(body):
            return self.answer(416, b"")
        sent = 100_000 if behaviour == "flaky" else None
        return self.answer(206 if start else 200, body[start:], sent)

    def answer(self, status, body, sent=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:sent])

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def port():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def offer(port, tmp_path, monkeypatch):
    """Replace every data set with one, called example, whose server behaves as asked."""
    monkeypatch.setenv("SECOND_OPINION_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(datasets, "NAMES", ("example",))
    monkeypatch.setattr(downloads, "WAITS", (0, 0))

    def serve(behaviour, checksum=CHECKSUM, file="table.csv", port=port, **columns):
        address = f"http://127.0.0.1:{port}/{behaviour}/{file}"
        row = {"name": "example", "address": address, "sha256": checksum}
        row |= {"places": "", "holds": "", "count": ""} | columns
        monkeypatch.setattr(datasets, "FILES", [row])
        REQUESTS.clear()
        return row

    serve("good")
    return serve


@pytest.fixture
def offer_stays(offer):
    """Offer a folder of five stays, under the rules for PhysioNet 2019's first."""
    [row] = [row for row in PUBLISHED if row["address"].endswith("training_setA/")]
    rules = {"places": row["places"], "holds": row["holds"], "count": len(STAYS)}
    return lambda behaviour: offer(behaviour, "", "training_setA/", **rules)


def visible(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("checksum", [CHECKSUM, ""])
@pytest.mark.parametrize("behaviour", ["good", "busy", "flaky"])
def test_a_download_is_checked_and_then_found(offer, behaviour, checksum):
    offer(behaviour, checksum)
    with pytest.raises(InputError, match="csv is not there. Run 'second-opinion fetch example'"):
        datasets.locate("example")
    assert visible(datasets.fetch("example")) == {"table.csv": CONTENT}
    offer("gone")
    assert datasets.fetch("example") == datasets.locate("example")


@pytest.mark.parametrize(
    ("behaviour", "checksum", "message"),
    [
        ("wrong", CHECKSUM, "does not match its checksum"),
        ("wrong", "", "does not match its checksum"),
        ("cut", CHECKSUM, "the connection was cut"),
        ("gone", CHECKSUM, "the server answered 404"),
    ],
)
def test_a_failed_download_leaves_no_file(offer, tmp_path, behaviour, checksum, message):
    offer(behaviour, checksum)
    with pytest.raises(InputError, match=message):
        datasets.fetch("example")
    assert not visible(tmp_path)


def test_the_next_fetch_goes_on_where_the_last_stopped(offer):
    offer("cut")
    with pytest.raises(InputError):
        datasets.fetch("example")
    offer("good")
    assert visible(datasets.fetch("example")) == {"table.csv": CONTENT}
    [(_, start)] = REQUESTS
    assert start > 0


@pytest.mark.parametrize("left", [CONTENT, b"something else", CONTENT * 2], ids=len)
def test_whatever_a_killed_fetch_left_the_file_ends_right(offer, tmp_path, left):
    write(tmp_path, {"example/.unfinished-table.csv": left})
    assert visible(datasets.fetch("example")) == {"table.csv": CONTENT}


def test_no_network_leaves_no_file(offer, tmp_path):
    with socket.socket() as deaf:  # bound, so the port is ours, but not listening
        deaf.bind(("127.0.0.1", 0))
        offer("good", port=deaf.getsockname()[1])
        with pytest.raises(InputError, match="cannot be reached"):
            datasets.fetch("example")
    assert not visible(tmp_path)


def test_the_command_goes_on_past_a_data_set_that_fails(offer, tmp_path, monkeypatch):
    rows = [offer("gone", name="lost"), offer("good")]
    monkeypatch.setattr(datasets, "FILES", rows)
    monkeypatch.setattr(datasets, "NAMES", ("lost", "example"))
    result = CliRunner().invoke(main, ["fetch"])
    assert result.exit_code == 2
    assert "fetch lost" in result.stderr
    assert visible(tmp_path / "example") == {"table.csv": CONTENT}


def test_a_partial_folder_is_incomplete_and_only_the_rest_is_fetched(offer_stays, tmp_path):
    offer_stays("gap")
    with pytest.raises(InputError, match="p000007.psv: the server answered 404"):
        datasets.fetch("example")
    with pytest.raises(InputError, match="training_setA has only [34] of its 5 files"):
        datasets.locate("example")
    lacking = STAYS.keys() - visible(tmp_path).keys()
    offer_stays("good")
    assert visible(datasets.fetch("example")) == STAYS
    assert {file for file, _ in REQUESTS} == lacking


def test_a_mirrors_file_is_checked_against_its_listing(offer_stays, tmp_path):
    offer_stays("wrong")
    with pytest.raises(InputError, match="does not match its checksum"):
        datasets.fetch("example")
    assert not visible(tmp_path)


def test_an_archive_is_checked_and_read_by_its_one_table(offer):
    offer("good", file="table.zip", places="table*", holds="table.csv")
    datasets.fetch("example")
    assert datasets.verified("example", "table.csv").read() == CONTENT


def test_every_packing_is_used_as_it_is_and_has_one_fingerprint(offer_stays, tmp_path):
    offer_stays("good")
    folder = datasets.fetch("example")
    expected = datasets.fingerprint("example")
    offer_stays("gone")
    unpacked = {f"training/{name}": content for name, content in STAYS.items()}
    write(tmp_path / "source", unpacked)
    tar = shutil.make_archive(tmp_path / "packed", "gztar", tmp_path / "source")
    for files in (
        unpacked,
        unpacked | {"README": b"", "training/notes.txt": b"", "training/._p000001.psv": b""},
        {f"training_setA/{name}.gz": gzip.compress(content) for name, content in STAYS.items()},
        {"training_setA.zip": zipped(dict(reversed(unpacked.items())))},
        {"training_setA.zip": zipped(STAYS), "training/p000001.psv": STAYS["p000001.psv"]},
        {"training_setA.tar.gz": (tmp_path / tar).read_bytes()},
    ):
        shutil.rmtree(folder)
        write(folder, files)
        datasets.fetch("example")
        assert datasets.fingerprint("example") == expected
    write(folder, {"training/p000001.psv": b"HR\n0\n"})
    assert datasets.fingerprint("example") != expected


def test_a_table_with_no_fixed_checksum_counts_by_its_values(offer, tmp_path):
    def fingerprint(content):
        write(tmp_path, {"example/table.csv": content})
        datasets._checksums.cache_clear()
        return datasets.fingerprint("example")

    offer("gone", checksum="")
    expected = fingerprint(b"a,b\n1,x\n2.5,y\n")
    assert fingerprint(b'a,b\r\n2.50,"y "\r\n1.0,x\r\n') == expected
    assert fingerprint(b"a,b\n1,y\n2.5,x\n") != expected


def test_a_damaged_archive_is_named(offer_stays, tmp_path):
    offer_stays("gone")
    write(tmp_path, {"example/training_setA.zip": zipped(STAYS)[:-30]})
    with pytest.raises(InputError, match="training_setA.zip: it is damaged"):
        datasets.fingerprint("example")


def test_a_changed_file_is_never_verified(offer):
    path = datasets.fetch("example") / "table.csv"
    assert datasets.verified("example", "table.csv").read() == CONTENT
    path.write_bytes(CONTENT + b" ")
    with pytest.raises(InputError, match="checksum is not the published file's"):
        datasets.verified("example", "table.csv")


def test_an_unknown_name_lists_the_known_ones(offer):
    with pytest.raises(InputError, match="Choose from: example"):
        datasets.fetch("exmaple")


def test_the_listed_checksums_fit_the_published_files(data):
    # The authors' weights have no licence, so the tests cannot count on a copy.
    for row in PUBLISHED:
        if row["sha256"] and row["count"] in ("", "1") and row["name"] != "dr-agent-weights":
            data(row["name"])
            file = row["holds"] or row["address"].rpartition("/")[2]
            content = datasets.verified(row["name"], file).read()
            assert hashlib.sha256(content).hexdigest() == row["sha256"]


def test_an_unpacked_copy_of_physionet_2012_has_the_archives_fingerprint(
    data, tmp_path, monkeypatch
):
    source = data("physionet-2012")
    expected = datasets.fingerprint("physionet-2012")
    (folder := tmp_path / "physionet-2012").mkdir()
    for path in source.iterdir():
        if path.name == "set-a.tar.gz":
            shutil.unpack_archive(path, folder)
        else:
            (folder / path.name).symlink_to(path)
    monkeypatch.setenv("SECOND_OPINION_DATA", str(tmp_path))
    assert datasets.fingerprint("physionet-2012") == expected
    next((folder / "set-a").iterdir()).unlink()
    with pytest.raises(InputError, match="has only 3,999 of its 4,000 files"):
        datasets.locate("physionet-2012")
