# %% [markdown]
# # Provenance
#
# How the [record](record.md) was made, as its manifest has it. `second-opinion verify` repeats each
# run with these parameters.
#
# ## Runs

# %%
import re

import pandas as pd

from second_opinion import audit, report

record = audit.load_record()
page = report.Page("settings")
titles = {"icu": "ICU", "crt": "CRT", "care": "Care"}
runs = {titles[study]: run for study, run in record.runs.items()}


def facts(run):
    return {
        "Profile": run["profile"],
        "Commit": re.sub(r"^([0-9a-f]{12})[0-9a-f]+", r"\1", run["commit"]),
        "Date": run["date"],
        "Hardware": run["hardware"],
        "Jobs": f"{run['jobs']:,}",
        "Jobs reused from an earlier run": str(run.get("jobs_reused", "not recorded")),
        "CPU time of the jobs": f"{run['job_cpu_seconds']:,.0f} s",
        "Wall time of the run": f"{run['wall_seconds']:,.0f} s",
    }


page.table(
    pd.DataFrame({study: facts(run) for study, run in runs.items()}),
    "Each study's run. A job is one cached piece of work, such as a fit. A reused job "
    "counts in the CPU time, but took no wall time.",
)

# %% [markdown]
# ## Parameters and seeds
#
# Every job derives its own seed from the chapter's `seed` and the job's name, so no result depends
# on the number of workers or on their order.

# %%
for study, run in runs.items():
    values = {
        name: ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in run["parameters"].items()
        if value not in ("", [], {})
    }
    page.table(
        pd.DataFrame(values.items(), columns=[f"{study} parameter", "value"]),
        f"{study} parameters, except those left empty.",
    )

# %% [markdown]
# ## Data
#
# A fingerprint is the SHA-256 of the file as it lay in the data folder. An archive that holds the
# release's files but was packed again has another fingerprint than the official download.

# %%
files = pd.DataFrame(
    [(study, *item) for study, run in record.runs.items() for item in run["data"].items()],
    columns=["study", "file", "sha256"],
)
starts = {
    "study": files["study"].map(titles),
    "folder": files["file"].str.partition("/")[0],
    "file": files["file"].str.partition("/")[2],
    "fingerprint begins": files["sha256"].str[:12],
}
page.table(
    pd.DataFrame(starts),
    "Every file in the folders that a run used. The whole fingerprints are under Downloads.",
)

# %% [markdown]
# ## Versions

# %%
page.table(
    pd.DataFrame({study: run["versions"] for study, run in runs.items()}).rename_axis("package"),
    "The packages that can move a number.",
)

# %% [markdown]
# ## Downloads

# %%
for name, about, table in (
    ("results", "Every result", record.results),
    ("splits", "The results of each split", record.splits),
    ("claims", "Every claim and verdict", record.claims),
    ("fingerprints", "The files' fingerprints", files),
):
    page.download(table, name, f"{about}, {len(table):,} rows:")
