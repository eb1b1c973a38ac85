# %% [markdown]
# # Provenance
#
# How the [record](record.md) was made, as its manifest has it. `second-opinion verify` repeats each
# run with these parameters.
#
# ## Runs
#
# A study is recorded in parts, and the manifest names the commit that holds the *code* of each. The
# *record* is committed afterwards, so it lies in a later commit, which it cannot name itself.
# `git log -1 -- data/results` prints that one.

# %% tags=["remove-input"]
from second_opinion import audit, report
from second_opinion.runtime.paths import record_dir

record = audit.load_record()
report.provenance.runs(record)

# %% [markdown]
# ## Parameters and seeds
#
# Every job derives its own seed from the chapter's `seed` and the job's name, so no result depends
# on the number of workers or on their order. `splits.csv` lists the seeds behind each result.

# %% tags=["remove-input"]
report.provenance.parameters(record)

# %% [markdown]
# ## Data
#
# A fingerprint is a SHA-256 of what a data set's files hold, however they are packed. You can
# [compute it for your copy](sources.md#fingerprints).

# %% tags=["remove-input"]
report.provenance.data(record)

# %% [markdown]
# ## Versions

# %% tags=["remove-input"]
report.provenance.versions(record)

# %% [markdown]
# ## The record's files
#
# These are the very files that this book was built from, each with its SHA-256. Together they are
# the folder `record` beside the book's first page, which `verify --record` accepts.

# %% tags=["remove-input"]
report.provenance.files(record_dir())
