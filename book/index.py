# %% [markdown]
# # Second Opinion
#
# Three published machine-learning studies in health care, rerun and audited. The answers come from
# our [recorded full run](book/reference/record.md). **This is not for decisions about a patient.**

# %% tags=["remove-input"]
from second_opinion import audit, report

studies = [audit.load_study(name) for name in audit.load_record().runs]
for study in studies:
    report.shows(study.answer)(study.results())

# %% [markdown]
# ## Where to go next
#
# Each question above leads to a chapter. It teaches the study's method, reruns it, adds controls
# of our own, and sets each claim beside our result.
#
# | You want to | Go to |
# |---|---|
# | see every claim and its verdict | [Findings](book/findings.py) |
# | learn what makes a test fair | [Five habits of a fair test](book/methods.py), with the [glossary](book/reference/glossary.md) at hand |
# | run a chapter and do its exercises | [Rerun the book](book/reference/rerun.md) |
# | check our numbers | [The record](book/reference/record.md) and its [provenance](book/reference/provenance.py) |
# | try a study on your own patients or clients | [Your own data](book/own-data/index.md) |
#
# ## The papers and the data
#
# None of the papers' data sets is open, so we use the nearest open data and simulations. Every
# table and figure says which. A simulation tests a method, and never supports a clinical claim.

# %% tags=["remove-input"]
report.overview.sources(studies)
