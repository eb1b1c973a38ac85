"""Downloads, against a server on the loopback address. No test here names a real host."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from second_opinion.errors import InputError
from second_opinion.runtime import datasets

CONTENT = b"a,b\n1,2\n" * 1000
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()
PUBLISHED = list(datasets.FILES)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, behaviour, file = self.path.split("/")
        body = f"{CHECKSUM} table.csv\n".encode() if file == "SHA256SUMS.txt" else CONTENT
        if behaviour == "wrong" and file == "table.csv":
            body = body.upper()
        self.send_response(404 if behaviour == "gone" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if behaviour == "cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def port():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def offer(port, tmp_path, monkeypatch):
    """Replace every data set with one, called example, whose server behaves as asked."""
    monkeypatch.setenv("SECOND_OPINION_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(datasets, "NAMES", ("example",))

    def serve(behaviour, checksum=CHECKSUM, file="table.csv", port=port):
        address = f"http://127.0.0.1:{port}/{behaviour}/{file}"
        row = {"name": "example", "address": address, "sha256": checksum}
        row |= {"places": "", "holds": "", "count": ""}
        monkeypatch.setattr(datasets, "FILES", [row])

    serve("good")
    return serve


@pytest.mark.parametrize("checksum", [CHECKSUM, ""])
def test_a_download_is_checked_and_then_found(offer, checksum):
    offer("good", checksum)
    with pytest.raises(
        InputError, match="table.csv is not there. Run 'second-opinion fetch example'"
    ):
        datasets.locate("example")
    assert [path.read_bytes() for path in datasets.fetch("example").iterdir()] == [CONTENT]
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
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_no_network_leaves_no_file(offer, tmp_path):
    with socket.socket() as deaf:  # bound, so the port is ours, but not listening
        deaf.bind(("127.0.0.1", 0))
        offer("good", port=deaf.getsockname()[1])
        with pytest.raises(InputError, match="cannot be reached"):
            datasets.fetch("example")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("file", "present"),
    [
        ("table.csv", "table.csv"),
        ("table.csv", "table.csv.gz"),
        ("set-a.tar.gz", "set-a/1.txt"),
        ("training_setA.zip", "training/p000001.psv"),
        ("training_setB.zip", "training/training_setB/p100001.psv"),
    ],
)
def test_a_file_already_there_is_used_as_it_is(offer, tmp_path, file, present):
    offer("gone", file=file)
    path = tmp_path / "example" / present
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    assert datasets.fetch("example") == tmp_path / "example"
    assert path.read_text() == "mine"


def test_a_changed_file_is_never_verified(offer):
    path = datasets.fetch("example") / "table.csv"
    assert datasets.verified("example", "table.csv").read() == CONTENT
    path.write_bytes(CONTENT + b" ")
    with pytest.raises(InputError, match="checksum is not the published file's"):
        datasets.verified("example", "table.csv")


def test_an_unknown_name_lists_the_known_ones(offer):
    with pytest.raises(InputError, match="Choose from: example"):
        datasets.fetch("exmaple")


def test_the_listed_checksums_fit_the_small_published_files(data):
    for row in PUBLISHED:
        file = row["address"].rpartition("/")[2]
        if not file.endswith((".gz", ".zip")) and row["name"] != "mimic-iii-demo":
            content = data(f"{row['name']}/{file}").read_bytes()
            assert hashlib.sha256(content).hexdigest() == row["sha256"]
