"""Run a paired notebook with papermill, out of reach of the user's own settings."""

import logging
import os
import re
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from second_opinion.errors import BuildError, InputError
from second_opinion.runtime import cache

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
INJECTED = "injected-parameters"


def tags(cell: NotebookNode) -> list[str]:
    """A cell's tags."""
    return cell.metadata.get("tags", [])


def strict() -> bool:
    """Whether a warning fails the build, as it does in the project's own checks."""
    return bool(os.environ.get("SECOND_OPINION_STRICT"))


def read(path: Path) -> NotebookNode:
    """A percent script as a notebook for this project's kernel."""
    notebook = jupytext.read(path, fmt="py:percent")
    language = {"name": "python", "file_extension": ".py", "pygments_lexer": "ipython3"}
    notebook.metadata = nbformat.from_dict({"kernelspec": KERNEL, "language_info": language})
    return notebook


def _failure(name: str, error: papermill.PapermillExecutionError) -> Exception:
    if error.ename == InputError.__name__:
        return InputError(error.evalue)
    trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
    return BuildError(
        f"{trace}\n\n{name}: code cell {error.exec_count} failed with {error.ename}: "
        f"{error.evalue}\nThe cell begins: {error.source.splitlines()[0]}"
    )


def _manager(folder: str) -> type[AsyncKernelManager]:
    """A kernel manager with its own environment, so that notebooks can run side by side."""
    environment = os.environ | {
        "SECOND_OPINION_RUN": folder,
        "IPYTHONDIR": folder,  # no start-up files, and no history of the user's paths
        "JUPYTER_CONFIG_DIR": folder,
        "MPLCONFIGDIR": str(cache.folder().with_name("fonts")),
        "MPLBACKEND": "Agg",
        "PYTHONSTARTUP": "",
        # joblib warns when it is left to delete its own folders after the kernel has gone.
        "PYTHONWARNINGS": "ignore:resource_tracker",
    }
    environment.pop("MATPLOTLIBRC", None)

    class Manager(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            await super().start_kernel(env=environment, **options)

    return Manager


def _take_out_warnings(name: str, cell: NotebookNode) -> None:
    """A warning goes to the terminal, never to a page: it could quote a path or the data."""
    for output in list(cell.outputs):
        if output.get("name") == "stderr":
            if strict():
                raise BuildError(f"{name}: a cell warned:\n{output.text}")
            print(f"{name}: {output.text}", file=sys.stderr)
            cell.outputs.remove(output)


def execute(path: Path, parameters: Mapping[str, Any]) -> list[list[NotebookNode]]:
    """The outputs of each of a notebook's code cells, when it is run with ``parameters``."""
    cells = [cell for cell in read(path).cells if cell.cell_type == "code"]
    # Without this, a kernel named python3 in the user's own Jupyter folder would run instead.
    os.environ["JUPYTER_PATH"] = str(Path(sys.prefix, "share", "jupyter"))
    logging.getLogger("papermill").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory(dir=cache.folder()) as folder:
        source = Path(folder, "notebook.ipynb")
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL})
        nbformat.write(notebook, source)
        try:
            done = papermill.execute_notebook(
                source,
                None,
                dict(parameters),
                progress_bar=False,
                start_timeout=300,
                coalesce_streams=True,  # or timing decides how printed lines are grouped
                kernel_manager_class=_manager(folder),
                # The first lets progress reach the terminal.
                extra_arguments=["--IPKernelApp.capture_fd_output=False", "--log-level=ERROR"],
            )
        except papermill.PapermillExecutionError as error:
            raise _failure(path.name, error) from None
        except DeadKernelError as error:
            raise BuildError(f"{path.name}: the kernel died, perhaps out of memory.") from error
    for cell in done.cells:
        _take_out_warnings(path.name, cell)
    return [cell.outputs for cell in done.cells if INJECTED not in tags(cell)]
