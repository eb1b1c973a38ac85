import pytest

from second_opinion.errors import InputError
from second_opinion.runtime.site import publishing


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def publish(folder, files):
    with publishing(folder) as draft:
        put(draft, files)


def held(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".buildinfo"]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_only_our_own_files_are_replaced(tmp_path):
    html = tmp_path / "html"
    publish(html, {"index.html": "old", "book/gone.html": "old"})
    theirs = {"CNAME": "theirs", "book/notes.html": "theirs", ".git/HEAD": "theirs"}
    put(html, theirs)
    (html / "empty").mkdir()
    (html / "link").symlink_to("nowhere")
    for _ in range(2):
        publish(html, {"index.html": "new"})
        assert held(html) == theirs | {"index.html": "new"}
    assert (html / "empty").is_dir() and (html / "link").is_symlink()


@pytest.mark.parametrize("marker", [{}, {".buildinfo": "# Sphinx build info version 1\n"}])
def test_another_site_is_refused(tmp_path, marker):
    put(tmp_path / "html", marker | {"index.html": "thesis"})
    with pytest.raises(InputError, match="did not write"):
        publish(tmp_path / "html", {"index.html": "new"})
    assert held(tmp_path / "html") == {"index.html": "thesis"}


def test_a_users_file_is_never_overwritten(tmp_path):
    publish(tmp_path / "html", {"index.html": "old"})
    put(tmp_path / "html", {"search.html": "theirs"})
    with pytest.raises(InputError, match="search.html"):
        publish(tmp_path / "html", {"index.html": "new", "search.html": "new"})
    assert held(tmp_path / "html") == {"index.html": "old", "search.html": "theirs"}


def test_a_book_of_the_first_release_is_replaced_but_for_what_was_added(tmp_path):
    marker = {".buildinfo": "Second Opinion replaces this folder at each build.\n"}
    put(tmp_path / "html", marker | {"notebooks/icu.html": "old", "CNAME": "theirs"})
    publish(tmp_path / "html", {"index.html": "new"})
    assert held(tmp_path / "html") == {"index.html": "new", "CNAME": "theirs"}


def test_a_link_to_a_folder_stays_a_link(tmp_path):
    (tmp_path / "served").mkdir()
    (tmp_path / "html").symlink_to(tmp_path / "served")
    for text in ("first", "second"):
        publish(tmp_path / "html", {"index.html": text})
    assert (tmp_path / "html").is_symlink()
    assert held(tmp_path / "served") == {"index.html": "second"}
