"""Run a paired notebook with papermill, and keep only what a book may hold."""

import ast
import logging
import os
import re
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from second_opinion.audit.record import Record, load_record
from second_opinion.errors import BuildError, InputError
from second_opinion.runtime import cache, datasets, jobs
from second_opinion.runtime.fingerprints import digest, library_versions
from second_opinion.runtime.paths import PACKAGE, ROOT, data_dir, record_dir

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
INJECTED = "injected-parameters"
FOLD = {"code_prompt_show": "Show the solution", "code_prompt_hide": "Hide the solution"}


@dataclass(frozen=True)
class Run:
    """An executed notebook's code cells, and the numbers that it saved, if any."""

    cells: list[NotebookNode]
    record: Record | None
    seconds: float


def tags(cell: NotebookNode) -> list[str]:
    """A cell's tags."""
    return cell.metadata.get("tags", [])


def read(path: Path) -> NotebookNode:
    """A percent script as a notebook for this project's kernel."""
    notebook = jupytext.read(path, fmt="py:percent")
    language = {"name": "python", "file_extension": ".py", "pygments_lexer": "ipython3"}
    notebook.metadata = nbformat.from_dict({"kernelspec": KERNEL, "language_info": language})
    return notebook


def _paths(parameters: Mapping[str, Any]) -> list[Path]:
    """The user's files and folders among the parameters."""
    texts = (os.path.expanduser(v) for v in parameters.values() if isinstance(v, str))  # noqa: PTH111
    return [Path(text) for text in texts if os.path.exists(text)]  # noqa: PTH110


def _failure(name: str, error: papermill.PapermillExecutionError) -> Exception:
    if error.ename == InputError.__name__:
        return InputError(error.evalue)
    trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
    return BuildError(
        f"{trace}\n\n{name}: code cell {error.exec_count} failed with {error.ename}: "
        f"{error.evalue}\nThe cell begins: {error.source.splitlines()[0]}"
    )


def _execute(name: str, cells: list[NotebookNode], parameters: Mapping[str, Any]) -> Run:
    # Without this, a kernel named python3 in the user's own Jupyter folder would run instead.
    os.environ["JUPYTER_PATH"] = str(Path(sys.prefix, "share", "jupyter"))
    logging.getLogger("papermill").setLevel(logging.ERROR)
    start = time.perf_counter()
    with tempfile.TemporaryDirectory(dir=cache.folder()) as folder:
        source = Path(folder, "notebook.ipynb")
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL}), source
        )
        environment = os.environ | {
            "SECOND_OPINION_RUN": folder,
            "MPLBACKEND": "Agg",
            # joblib warns when it is left to delete its own folders after the kernel has gone.
            "PYTHONWARNINGS": "ignore:resource_tracker",
        }
        try:
            done = papermill.execute_notebook(
                source,
                None,
                dict(parameters),
                progress_bar=False,
                start_timeout=300,
                coalesce_streams=True,  # or timing decides how printed lines are grouped
                kernel_manager_class=_manager(environment),
                # The first lets progress bars reach the terminal; the second keeps the cells,
                # and so the user's paths, out of IPython's history file.
                extra_arguments=[
                    "--IPKernelApp.capture_fd_output=False",
                    "--HistoryManager.enabled=False",
                    "--log-level=ERROR",
                ],
            )
        except papermill.PapermillExecutionError as error:
            raise _failure(name, error) from None
        except DeadKernelError as error:
            raise BuildError(f"{name}: the kernel died, perhaps for lack of memory.") from error
        record = load_record(Path(folder)) if Path(folder, "manifest.json").exists() else None
    return Run(done.cells, record, time.perf_counter() - start)


def _manager(environment: dict[str, str]) -> type[AsyncKernelManager]:
    """A kernel manager with its own environment, so that notebooks can run side by side."""

    class Manager(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            await super().start_kernel(env=environment, **options)

    return Manager


def open_data_digest() -> str:
    """Digest of the open data sets, as far as they have been fetched."""
    return digest([data_dir() / name for name in datasets.NAMES])


def execute(
    path: Path, parameters: Mapping[str, Any], recording: bool = False, open_data: str = ""
) -> Run:
    """Run a notebook's code, unless it has run before on the same code, data and parameters.

    A run that is ``recording`` is never reused, and skips the cells that show the record.
    A build passes ``open_data``, from ``open_data_digest``, to read the data sets only once.
    """
    cells = [cell for cell in read(path).cells if cell.cell_type == "code"]
    if recording:
        return _execute(path.name, [c for c in cells if "recorded" not in tags(c)], parameters)
    # Read anew for each notebook, since the code may be edited while a long build runs.
    files = [PACKAGE, ROOT / "data" / "published", record_dir(), *_paths(parameters)]
    inputs = [*files, open_data or open_data_digest()]
    code = [cell.source for cell in cells]
    key = digest([code, dict(parameters), inputs, library_versions(), jobs.device()])
    if (run := cache.load(key)) is None:
        run = _execute(path.name, cells, parameters)
        cache.store(key, run)
    return run


def _visibility(cell: NotebookNode, in_chapter: bool) -> list[str]:
    """Tags that keep the computation in view, fold the drawing, and drop the code of sentences."""
    if "solution" in tags(cell):
        return ["hide-cell"]
    if "show" in tags(cell) or "parameters" in tags(cell):
        return []
    lines = [ast.unparse(line) for line in ast.parse(cell.source).body]
    only_says = all(line.startswith("page.say(") for line in lines)
    if only_says or "recorded" in tags(cell) or not in_chapter:
        return ["remove-input"]
    draws = any(
        re.search(r"\bpage\.(say|table|figure|flow|explorer|claims)\(", line) for line in lines
    )
    computes = any(re.match(r"[\w, ()]+ = (icu|crt|care|cached)[.(]", line) for line in lines)
    return ["hide-input"] * (draws and not computes and "remove-input" not in tags(cell))


def assemble(path: Path, run: Run | None, parameters: Mapping[str, Any]) -> NotebookNode:
    """The notebook to publish: today's prose, the run's outputs, and no time or private text."""
    notebook = read(path)
    own = run and run.record and (run.record.results["cohort"] == "own").any()
    private = bool(own or _paths(parameters))
    done = iter([cell for cell in run.cells if INJECTED not in tags(cell)] if run else [])
    cells = []
    for cell in notebook.cells:
        cells.append(cell)
        cell.metadata = nbformat.from_dict({"tags": tags(cell)})
        if cell.cell_type != "code":
            continue
        for output in next(done).outputs if run else []:
            if warning := output.get("name") == "stderr":
                print(f"{path.name}: {output.text}", file=sys.stderr)
            # A warning in the book fails the build. With a user's data, it could also quote it.
            if not (warning and private):
                cell.outputs.append(output)
        cell.metadata.tags += _visibility(cell, in_chapter=not path.is_relative_to(ROOT / "book"))
        if "solution" in tags(cell):
            cell.metadata.mystnb = FOLD
        if "parameters" in tags(cell) and parameters:
            lines = [
                f"{name} = {value!r}"
                if isinstance(value, int | float) or not private
                else f"# {name}: withheld"
                for name, value in parameters.items()
            ]
            source = "\n".join(["# Set for this build", *lines])
            cells.append(nbformat.v4.new_code_cell(source, metadata={"tags": [INJECTED]}))
    for position, cell in enumerate(cells):
        cell.id = f"cell-{position}"
    notebook.cells = cells
    return notebook
