"""The project's own files agree with each other."""

import re
import shutil
import subprocess
import sys
import tomllib

import nbformat
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from second_opinion import audit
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


def test_the_conda_environment_has_the_same_versions():
    *packages, pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    versions = dict(line.split("=")[:2] for line in packages if "=" in line)
    assert PROJECT["requires-python"] == f">={versions.pop('python')}"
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
    record, text = audit.load_record(), " ".join((ROOT / "README.md").read_text().split())
    auroc = record.select(cohort="physionet-2012", task="mortality", metric="auroc")
    auroc = auroc.set_index("model").estimate
    precision = record.claims.set_index("id").loc["crt-precision-above-chance"]
    for quoted in (
        f"{len(record.claims)} claims",
        f"AUROC of {auroc['dr-agent']:.3f}, against {auroc['gru']:.3f} for a plain GRU",
        f"{auroc['dr-agent/random-skip']:.3f} for itself",
        f"ensemble reaches {auroc['ensemble']:.3f}",
        f"interval is {precision.low:.2f} to {precision.high:.2f}",
        f"{record.row(model='q-learning', metric='share_optimal').estimate:.0%} of seeds",
    ):
        assert quoted in text
