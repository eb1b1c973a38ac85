"""The chapters as a student meets them: short cells, and notebooks and sheets that run."""

import ast

import nbformat
import pytest
from nbclient import NotebookClient

from second_opinion import STUDIES
from second_opinion.runtime.building import downloads
from second_opinion.runtime.building.execute import read, tags
from second_opinion.runtime.paths import ROOT


def chapter(study):
    return ROOT / "notebooks" / f"{study}.py"


def code_cells(study):
    return [cell for cell in read(chapter(study)).cells if cell.cell_type == "code"]


def exercises(study):
    """Each exercise's code, by tag. An exercise ends with its check."""
    current = {"exercise": ""}
    for cell in code_cells(study):
        for tag in {"exercise", "stub", "solution", "check"} & set(tags(cell)):
            current[tag] = f"{current.get(tag, '')}\n{cell.source}"
        if "check" in tags(cell):
            yield current
            current = {"exercise": ""}


@pytest.mark.parametrize("study", STUDIES)
def test_only_listings_and_parameters_are_long_and_cells_hardly_branch(study):
    cells = [cell for cell in code_cells(study) if not {"method", "parameters"} & set(tags(cell))]
    assert [cell.source for cell in cells if len(cell.source.splitlines()) > 15] == []
    science = [cell for cell in cells if not {"solution", "check", "exercise"} & set(tags(cell))]
    nodes = [node for cell in science for node in ast.walk(ast.parse(cell.source))]
    assert sum(isinstance(node, ast.If | ast.IfExp) for node in nodes) <= 2
    assert not {"private", "recorded", "changed"} & {getattr(node, "attr", "") for node in nodes}


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_each_exercise_stands_alone_and_its_check_passes_only_on_the_solution(study):
    found = list(exercises(study))
    assert len(found) >= 4
    for exercise in found:
        unsolved = {"__name__": "__main__"}
        exec(exercise["exercise"] + exercise["stub"], unsolved)
        with pytest.raises((AssertionError, TypeError, AttributeError, ValueError)):
            exec(exercise["check"], unsolved)
        solved = exercise["exercise"] + exercise["solution"] + exercise["check"]
        exec(solved, {"__name__": "__main__"})


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [*map(chapter, STUDIES), ROOT / "book/methods.py"], ids=lambda page: page.stem
)
def test_each_download_runs_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.setenv("SECOND_OPINION_DATA", str(tmp_path / "no-data"))
    for name, text in downloads.notebooks(page).items():
        notebook = nbformat.reads(text, 4)
        nbformat.validate(notebook)
        prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        assert "pip install" in prose
        assert "](../" not in prose and "{term}" not in prose
        NotebookClient(
            notebook, allow_errors=True, resources={"metadata": {"path": tmp_path}}
        ).execute()
        sheet = name.endswith("-exercises.ipynb")
        for cell in notebook.cells:
            failed = any(output.output_type == "error" for output in cell.get("outputs", []))
            assert failed == (sheet and "check" in tags(cell)), cell.source
            assert not (sheet and "solution" in tags(cell))
