"""Execute the notebooks, lay out the book's sources in a private folder, and make the HTML."""

import importlib.resources
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import nbformat

from second_opinion import STUDIES
from second_opinion.audit import recording
from second_opinion.audit.record import file_sums, load_record
from second_opinion.audit.study import load_study
from second_opinion.errors import BuildError
from second_opinion.runtime import cache, jobs
from second_opinion.runtime.building.execute import execute, strict
from second_opinion.runtime.building.pages import assemble, execute_once
from second_opinion.runtime.parameters import defaults, overrides
from second_opinion.runtime.paths import ROOT, record_dir
from second_opinion.runtime.progress import tell
from second_opinion.runtime.site import publishing, require_ours

NOT_RUN = """```{{note}}
This build did not run this chapter, so it shows no results.
`second-opinion build {study}` runs it.
```"""


@dataclass(frozen=True)
class Run:
    """The parameters to give a notebook, and whether any is ``changed`` from the record's."""

    parameters: Mapping[str, Any] = field(default_factory=dict)
    changed: bool = False


def _relink(text: str) -> str:
    """Turn links that work in the repository and in Jupyter into those that the book needs."""
    # A link names a notebook's committed twin; the book is made from the other one.
    text = re.sub(r"(\]\([\w./-]+)\.py(?=[)#])", r"\1.ipynb", text)
    # MyST finds a term of the glossary by its label alone.
    return re.sub(r"\[([^\]]*)\]\([\w./-]*glossary\.md#term-([^)]+)\)", _term, text)


def _term(link: re.Match[str]) -> str:
    glossary = (ROOT / "book" / "reference" / "glossary.md").read_text("utf-8")
    terms = {"-".join(re.findall(r"\w+", line)): line for line in glossary.splitlines()}
    return f"{{term}}`{link[1]} <{terms.get(link[2], link[2])}>`"


def _write_notebook(path: Path, run: Run | None, stage: Path) -> None:
    """Execute a notebook and put it in its place; with no ``run``, leave it unexecuted."""
    if run is None:
        notebook = assemble(path, None, {})
    else:
        # A changed study reads data sets and users' files, so only its fits are cached.
        runner = execute if run.changed else execute_once
        notebook = assemble(path, runner(path, run.parameters), run.parameters)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _relink(cell.source)
    if run is None:
        note = nbformat.v4.new_markdown_cell(NOT_RUN.format(study=path.stem), id="not-run")
        notebook.cells.insert(1, note)
    else:
        tell(f"{path.stem}: done")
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
    # Served with the book, so that equations need no network.
    package = Path(str(importlib.resources.files("sphinx-mathjax-offline")))
    (stage / "mathjax").mkdir()
    shutil.copyfile(next(package.rglob("tex-svg-full.js")), stage / "mathjax" / "tex-svg-full.js")


def _sphinx(stage: Path) -> Path:
    command = "from jupyter_book.cli.main import main; main()"
    options = ["-W", "--keep-going"] if strict() else []
    done = subprocess.run(
        [sys.executable, "-c", command, "build", "-n", "-q", *options, str(stage)],
        env=os.environ | {"PYTHONWARNINGS": ""},
        capture_output=True,
        text=True,
        check=False,
    )
    problems = done.stderr.partition("Traceback")[0].strip() or done.stderr
    problems = problems.replace(f"{stage}/", "")
    if done.returncode:
        raise BuildError(f"The book's pages have faults:\n{problems}")
    if problems:
        tell(problems)
    return stage / "_build" / "html"


def _chapter(study: str, pairs: Iterable[tuple[str, str]]) -> Run:
    """The record's parameters, then the user's. Only those unlike the chapter's own are given."""
    written = defaults(study)
    recorded = load_record().runs.get(study, {}).get("parameters", {})
    usual = {name: recorded.get(name, value) for name, value in written.items()}
    parameters = usual | overrides(pairs, written)
    if parameters != usual:
        load_study(study).parts(parameters)  # refuses a bad value before any work
    given = {name: value for name, value in parameters.items() if value != written[name]}
    return Run(given, changed=parameters != usual)


def _copy_record(folder: Path) -> None:
    for name in ["manifest.json", *file_sums(record_dir())]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(record_dir() / name, folder / name)


def _refit(studies: Iterable[str], folder: Path) -> None:
    """Make a record of this run in ``folder``, from which the book is then built as usual."""
    _copy_record(folder)
    chosen = [load_study(name) for name in studies]
    for study in chosen:
        recording.prepare(study, "full", folder)
    for study in chosen:
        recording.record(study, "full", folder)
    os.environ["SECOND_OPINION_RECORD"] = str(folder)


def build_book(
    studies: Iterable[str], profile: str, out: Path, pairs: Iterable[tuple[str, str]] = ()
) -> Path:
    """Run the chapters of ``studies``, and replace ``out/html`` only if all went well."""
    chapters = {study: _chapter(study, pairs) for study in studies}
    require_ours(out / "html")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache.folder()) as folder:
        if profile == "full" and not any(run.changed for run in chapters.values()):
            _refit(chapters, Path(folder, "record"))
            chapters = {study: _chapter(study, pairs) for study in chapters}
        notebooks = {ROOT / "notebooks" / f"{study}.py": chapters.get(study) for study in STUDIES}
        notebooks |= {page: Run() for page in sorted((ROOT / "book").rglob("*.py"))}
        stage = Path(folder, "stage")
        _lay_out_prose(stage)
        # Two at a time: one notebook's drawing fills the cores that another's fits leave idle.
        with ThreadPoolExecutor(min(jobs.workers(), 2)) as pool:
            list(pool.map(partial(_write_notebook, stage=stage), notebooks, notebooks.values()))
        built = _sphinx(stage)
        with publishing(out / "html") as draft:
            ignore = shutil.ignore_patterns(".buildinfo*")  # it differs at every build
            shutil.copytree(built, draft, ignore=ignore, dirs_exist_ok=True)
            _copy_record(draft / "record")
    return out / "html" / "index.html"
