"""How a record was made, as its manifest has it, and the record's own files."""

import re
from html import escape
from pathlib import Path

import pandas as pd

from second_opinion.audit.record import Record, file_sums
from second_opinion.audit.study import load_study
from second_opinion.report.page import Page, show
from second_opinion.runtime.fingerprints import file_digest

page = Page("settings")


def _parts(record: Record) -> pd.DataFrame:
    """The manifest's entries, a row for each part."""
    rows = [
        {"study": load_study(study).title, "part": name, **entry}
        for study in record.runs
        for name, entry in record.parts(study).items()
    ]
    return pd.DataFrame(rows)


def _distinct(values: pd.Series) -> str:
    return "; ".join(values.dropna().unique())


def runs(record: Record) -> None:
    """Each study's commits, machine and cost; and the same for each part, as a download."""
    costs = ["jobs", "jobs_reused", "job_cpu_seconds", "wall_seconds"]
    facts = ["commit", "date", "hardware", "cpu"]
    parts = _parts(record).reindex(columns=["study", "part", *facts, *costs])
    short = parts["commit"].map(lambda text: re.sub(r"^([0-9a-f]{8})[0-9a-f]+", r"\1", text))
    studies = parts.assign(commit=short).groupby("study", sort=False)
    summary = {
        "Parts": studies.size(),
        "Commits that hold the code": studies["commit"].agg(_distinct),
        "Date": studies["date"].agg(_distinct),
        "Hardware": studies["hardware"].agg(_distinct),
        "Kind of CPU": studies["cpu"].agg(_distinct),
        "Jobs": studies["jobs"].sum().astype(int),
        "Jobs found in the cache": studies["jobs_reused"].sum().astype(int),
        "CPU seconds of the jobs": studies["job_cpu_seconds"].sum().round().astype(int),
    }
    page.table(
        pd.DataFrame(summary).T,
        "Each study's run. A job is one cached piece of work, such as a fit. One that was found in "
        "the cache counts in the CPU time, though another part or an earlier run had made it.",
    )
    page.download(parts, "parts", "The same for each part, with its wall time:")


def parameters(record: Record) -> None:
    """Each study's parameters."""
    for study, run in record.runs.items():
        rows = []
        for name, value in run["parameters"].items():
            if value not in ("", [], {}):
                items = value if isinstance(value, list) else [value]
                rows.append((name, ", ".join(map(str, items))))
        page.table(
            pd.DataFrame(rows, columns=["parameter", "value"]),
            f"Parameters of “{load_study(study).title}”, except those left empty.",
        )


def data(record: Record) -> None:
    """The fingerprint of each data set that a part read."""
    found = {item for fingerprints in _parts(record)["data"] for item in fingerprints.items()}
    table = pd.DataFrame(sorted(found), columns=["data", "fingerprint"])
    if table.empty:
        page.say("This record read no data set.")
        return
    table["fingerprint"] = table["fingerprint"].str[:16]
    page.table(table, "How each fingerprint begins. The manifest has them whole.")


def versions(record: Record) -> None:
    """The versions of the packages that can move a number."""
    table = pd.DataFrame(list(_parts(record)["versions"])).apply(_distinct)
    page.table(
        table.rename_axis("package").to_frame("version"), "The packages that can move a number."
    )


def files(folder: Path) -> None:
    """A link to each of the record's files, which the build copies beside the book, and its sum."""
    rows = ""
    for name in ["manifest.json", *file_sums(folder)]:
        link = f'<a download href="../../record/{escape(name)}">{escape(name)}</a>'
        sha = file_digest(folder / name)
        rows += f'<li>{link} <code class="so-sum">{sha}</code></li>'
    show(f'<ul class="so-files">{rows}</ul>')
