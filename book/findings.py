# %% [markdown]
# # Findings
#
# Each study's central claims, and a count of our verdicts on what its paper says, from the
# [recorded full run](reference/record.md). None of the papers' data sets is open, so "does not
# replicate" means *not on our data*.

# %% tags=["remove-input"]
from second_opinion import audit, report

record = audit.load_record()
studies = [audit.load_study(name) for name in record.runs]
for study in studies:
    report.overview.scorecard(study, record)

# %% [markdown]
# ## How to read a verdict
#
# | Verdict | Meaning |
# |---|---|
# | replicates, does not replicate | We reran the method on other data, and the result did or did not carry over. One that did not may still hold on the paper's data |
# | consistent, inconsistent | The paper's printed figures can or cannot all hold, as we read them. That says nothing of why |
# | yes, no | The answer to a question of our own. The authors never claimed it, so it is in no count above |
# | inconclusive | The evidence allows either answer |
# | not testable | No open data bears on the claim. A simulation may illustrate it |
#
# The counts do not grade a paper: a slip in one printed figure counts as much as the main result.
#
# ## Every claim
#
# Each card gives the published number and ours, what they measure, the rule that decides the
# verdict, the place in the paper, and the command that [checks it](reference/record.md#verify-it).
# Its text links to the section with the evidence. Brackets hold a 95% interval unless the card names
# another range. A claim that neither holds nor fails by its rule is inconclusive.
#
# A rule chosen with a result in view can be made to fit it. So a card says that its rule was *fixed
# before any result* only if we had seen none for it, not even from a trial run. Most were not.
# The [glossary](reference/glossary.md) explains the other terms.

# %% tags=["remove-input"]
report.Page("mixed").download(record.claims, "claims", f"Download all {len(record.claims)}:")
report.overview.claim_filter(record)
for study in studies:
    report.overview.cards(study, record)
