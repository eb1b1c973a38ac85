"""The project's own files agree with each other."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import tomllib

import nbformat
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from second_opinion import audit, icu
from second_opinion.runtime.paths import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
WANTED = {
    canonicalize_name(Requirement(line).name): Requirement(line).specifier
    for lines in [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    for line in lines
}
PINS = {
    canonicalize_name(name): version
    for name, version in re.findall(r"^(\S+)==(\S+)", (ROOT / "requirements.txt").read_text(), re.M)
}


def test_every_dependency_is_pinned_within_its_range():
    assert [name for name, allowed in WANTED.items() if PINS[name] not in allowed] == []


def test_every_installed_pin_admits_every_python_that_the_project_does():
    admitted = SpecifierSet(PROJECT["requires-python"])
    versions = [f"3.{minor}.{patch}" for minor in range(10, 16) for patch in range(12)]
    versions = list(admitted.filter(versions))
    assert (versions[0], versions[-1]) == ("3.11.2", "3.13.11")
    for package in importlib.metadata.distributions():
        if PINS.get(canonicalize_name(package.name)) == package.version:
            needed = SpecifierSet(package.metadata.get("Requires-Python", ""))
            assert list(needed.filter(versions)) == versions, package.name


def make(folder, *arguments, **programs):
    """Run make's installation in an empty folder, with shell scripts in the place of programs."""
    for name in ("pyproject.toml", "requirements.txt"):
        (folder / name).touch()
    (folder / ".venv/bin").mkdir(parents=True, exist_ok=True)
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    command = ["make", "-f", ROOT / "Makefile", ".venv/installed", *arguments]
    environment = {"PATH": f"{folder}:{os.environ['PATH']}"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def python(version):
    """A script that is this Python, but gives another version."""
    return f'exec {sys.executable} -c "import sys; sys.version_info = {version}; $2"'


def test_make_finds_a_suitable_python_or_says_what_is_needed(tmp_path):
    pythons = {"python3.11": python((3, 11, 1)), "python3.12": "exit 127"}
    pythons |= {"python3.13": python((3, 13, 0)), "python3": python((3, 14, 0))}
    assert "python3.13 -m venv" in make(tmp_path, "--dry-run", **pythons).stdout
    pythons["python3.13"] = "exit 127"
    assert "needs Python 3.11.2 to 3.13" in make(tmp_path, "--dry-run", **pythons).stderr


@pytest.mark.parametrize(
    ("machine", "macos", "message"),
    [("x86_64", "15.1", "Apple silicon"), ("arm64", "13.6", "14"), ("arm64", "14.0", "libomp")],
)
def test_make_says_what_a_mac_lacks(tmp_path, machine, macos, message):
    programs = {"uname": "echo Darwin", "sw_vers": f"echo {macos}", ".venv/bin/pip": ""}
    answers = f'case "$2" in *xgboost*) exit 1;; *platform*) echo {machine};; esac'
    done = make(tmp_path, **programs, **{".venv/bin/python": answers})
    assert message in done.stderr
    assert not (tmp_path / ".venv/installed").exists()


def test_the_conda_environment_has_the_same_versions():
    *packages, pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    assert packages.pop(0).startswith("python" + PROJECT["requires-python"].split(",")[0])
    versions = dict(line.split("=")[:2] for line in packages if "=" in line)
    for name, version in versions.items():
        name = {"pytorch-cpu": "torch"}.get(name, name)
        assert PINS[name].startswith(version.removesuffix(".*")), name
    assert pip["pip"] == [f"--editable .[{','.join(sorted(PROJECT['optional-dependencies']))}]"]


def test_the_citation_has_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == PROJECT["version"]


def test_the_manuals_python_examples_run(capsys):
    for page in ("library", "record"):
        text = (ROOT / f"book/reference/{page}.md").read_text()
        [code] = re.findall("```python\n(.*?)```", text, re.S)
        exec(code, {})
    assert "torch.Size([4, 48, 1])" in capsys.readouterr().out


def test_editing_either_twin_updates_the_other(tmp_path):
    (tmp_path / "notebooks").mkdir()
    shutil.copy(ROOT / "notebooks/jupytext.toml", tmp_path / "notebooks")
    script, twin = tmp_path / "notebooks/care.py", tmp_path / "notebooks/care.ipynb"
    script.write_text(original := (ROOT / "notebooks/care.py").read_text())

    def sync():
        subprocess.run(
            [sys.executable, "-m", "jupytext", "--sync", script], cwd=tmp_path, check=True
        )

    sync()
    notebook = nbformat.read(twin, 4)
    notebook.cells.append(nbformat.v4.new_code_cell("mine = 1"))
    nbformat.write(notebook, twin)
    sync()
    assert script.read_text() == f"{original}\n# %%\nmine = 1\n"
    script.write_text(script.read_text().replace("mine = 1", "mine = 2"))
    sync()
    assert nbformat.read(twin, 4).cells[-1].source == "mine = 2"


def test_the_readme_quotes_the_record():
    record = audit.load_record()
    text = " ".join((ROOT / "README.md").read_text().split())
    deaths = record.select(cohort="physionet-2012", task="mortality", metric="auprc")
    auprc = deaths.set_index("model").loc[list(icu.MODELS)]
    assert auprc.estimate.idxmax() == "dr-agent"
    assert record.claim("icu-lead-auprc").verdict == "inconclusive"
    lead = "by {ours:.3f} ({low:.3f} to {high:.3f})".format_map
    precision = record.claim("crt-precision-above-chance")
    studies = record.table("crt/studies")
    picked = record.table("care/best_trained", learner="q-learning")
    is_best = (picked.estimate > -1e-6).groupby(picked.reading).mean()
    for quoted in (
        f"{len(record.claims)} claims",
        f"On {auprc.n['dr-agent']:,.0f} real test stays",
        f"AUPRC of {auprc.estimate['dr-agent']:.3f}",
        f"no skips {lead(record.claim('icu-skips-help'))}",
        f"random skips {lead(record.claim('icu-learned-skips'))}",
        f"interval is {precision.low:.2f} to {precision.high:.2f}",
        f"report {studies.precision.min():.2f} to {studies.precision.max():.2f}",
        f"is {studies.others_precision.min():.2f} to {studies.others_precision.max():.2f}",
        f"{record.row(model='q-learning', metric='share_optimal').estimate:.0%} of seeds",
        f"{is_best['by-training']:.0%} of the time",
        f"and {is_best['by-evaluation']:.0%} if",
    ):
        assert quoted in text
