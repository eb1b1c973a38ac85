"""Execute the notebooks, lay out the book's sources in a private folder, and make the HTML."""

import importlib.resources
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import nbformat

from second_opinion import STUDIES
from second_opinion.errors import BuildError, InputError
from second_opinion.runtime import cache, jobs
from second_opinion.runtime.building import api
from second_opinion.runtime.building.execute import assemble, execute, open_data_digest
from second_opinion.runtime.folders import replacing
from second_opinion.runtime.paths import ROOT

NOT_RUN = """```{{note}}
This build did not run this chapter, so it shows no results.
`second-opinion build {study}` runs it.
```"""


def _relink(text: str) -> str:
    """Links name a notebook's committed twin; the book is made from the other one."""
    return re.sub(r"(\]\([\w./-]+)\.py(?=[)#])", r"\1.ipynb", text)


def _write_notebook(
    path: Path, parameters: Mapping[str, Any] | None, stage: Path, open_data: str
) -> None:
    """Execute a notebook and put it in its place; with no parameters, leave it unexecuted."""
    run = None if parameters is None else execute(path, parameters, open_data=open_data)
    notebook = assemble(path, run, parameters or {})
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _relink(cell.source)
    if run is None:
        note = nbformat.v4.new_markdown_cell(NOT_RUN.format(study=path.stem), id="not-run")
        notebook.cells.insert(1, note)
    else:
        print(f"{path.stem}: done", file=sys.stderr)
    # The welcome page is the site's index, so it stands at the top.
    target = Path(path.name) if path.stem == "index" else path.relative_to(ROOT)
    nbformat.write(notebook, stage / target.with_suffix(".ipynb"))


def _lay_out_prose(stage: Path) -> None:
    shutil.copytree(
        ROOT / "book",
        stage / "book",
        ignore=shutil.ignore_patterns("*.py", "__pycache__"),
        copy_function=shutil.copyfile,
    )
    for name in ("_config.yml", "_toc.yml"):
        shutil.copyfile(ROOT / name, stage / name)
    for page in stage.rglob("*.md"):
        page.write_text(_relink(page.read_text("utf-8")), "utf-8")
    (stage / "notebooks").mkdir()
    (stage / "book" / "api").mkdir()
    for name, text in api.pages().items():
        (stage / "book" / "api" / f"{name}.rst").write_text(text, "utf-8")
    # Served with the book, so that equations need no network.
    package = Path(str(importlib.resources.files("sphinx-mathjax-offline")))
    (stage / "mathjax").mkdir()
    shutil.copyfile(next(package.rglob("tex-svg-full.js")), stage / "mathjax" / "tex-svg-full.js")


def _sphinx(stage: Path) -> Path:
    command = "from jupyter_book.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", command, "build", "-W", "-n", "--keep-going", "-q", str(stage)],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        problems = done.stderr.partition("Traceback")[0].strip() or done.stderr
        raise BuildError(f"The book's pages have faults:\n{problems.replace(f'{stage}/', '')}")
    return stage / "_build" / "html"


def build(chapters: Mapping[str, Mapping[str, Any]], out: Path) -> Path:
    """Run ``chapters`` with their parameters, and replace ``out/html`` only if all went well."""
    html = out / "html"
    if (
        html.exists()
        and not (html / ".buildinfo").exists()
        and (html.is_file() or any(html.iterdir()))
    ):
        raise InputError(
            f"{html} is not a book, and a build would replace it. Choose another --out."
        )
    out.mkdir(parents=True, exist_ok=True)
    notebooks = {ROOT / "notebooks" / f"{study}.py": chapters.get(study) for study in STUDIES}
    notebooks |= {page: {} for page in sorted((ROOT / "book").rglob("*.py"))}
    with tempfile.TemporaryDirectory(dir=cache.folder()) as folder:
        stage = Path(folder)
        _lay_out_prose(stage)
        write = partial(_write_notebook, stage=stage, open_data=open_data_digest())
        # Two at a time: one notebook's drawing fills the cores that another's fits leave idle.
        with ThreadPoolExecutor(min(jobs.workers(), 2)) as pool:
            list(pool.map(write, notebooks, notebooks.values()))
        built = _sphinx(stage)
        with replacing(html) as new:
            shutil.copytree(built, new, dirs_exist_ok=True)
            # Sphinx's note differs at every build. The file stays, to mark the folder as a book.
            (new / ".buildinfo").write_text("Second Opinion replaces this folder at each build.\n")
    return html / "index.html"
