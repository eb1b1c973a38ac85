# %% [markdown]
# # Findings
#
# Each paper's central claims, and a count of all our verdicts on it, from the
# [recorded full run](reference/record.md). None of the papers' data sets is open, so "does not
# replicate" means *not on our data*.

# %%
from second_opinion import audit, report
from second_opinion.report.overview import claim_groups, scorecard

record = audit.load_record()
icu, crt, care = (record.claims[record.claims["study"] == s] for s in ("icu", "crt", "care"))

if len(icu):
    simulated = record.runs["icu"]["parameters"]["cohort"] == "simulated"
    scorecard(
        icu,
        "ICU prediction with Dr. Agent",
        "#icu-prediction-with-dr-agent",
        f"Rerun on {'simulated stays' if simulated else 'real stays from other cohorts'}.",
        ["icu-auroc", "icu-lead-auroc", "icu-learned-skips"],
    )
if len(crt):
    scorecard(
        crt,
        "Patient selection for a heart device (CRT)",
        "#patient-selection-for-crt",
        "Published figures checked; the method rerun on simulated patients only.",
        ["crt-precision-above-chance", "crt-precision", "crt-prognosis-not-benefit"],
    )
if len(care):
    scorecard(
        care,
        "Responses to aggression in residential care",
        "#responses-to-aggression-in-residential-care",
        "Rerun on published counts from a close relative of the paper's log.",
        ["care-similar", "care-q-learning", "care-anova"],
    )

# %% [markdown]
# ## How to read a verdict
#
# | Verdict | Meaning |
# |---|---|
# | replicates, does not replicate | We reran the method on other data, and the result did or did not carry over. One that did not may still hold on the paper's data |
# | consistent, inconsistent | The paper's printed figures can or cannot all hold, as we read them. That says nothing of why |
# | inconclusive | The evidence allows either answer |
# | not testable | No open data bears on the claim. A simulation may illustrate it |
#
# The counts do not grade a paper. A slip in one printed figure counts as much as the main
# result, and some entries are our own questions, or assumptions of the method, which the authors
# never claimed.
#
# Each entry below gives its place in the paper, the published number, ours, and the rule that
# decides the verdict. Where one model is said to beat another, the numbers are its lead. Brackets
# hold a 95% interval unless the entry names another range, and a number without one is judged as it
# stands. The [glossary](reference/glossary.md) explains the terms.
#
# A claim's text links to the section with its evidence. In a
# [quick build](reference/rerun.md#two-profiles) that section shows a smaller run, so its numbers
# can differ.

# %%
report.Page("mixed").download(
    record.claims, "claims", f"Download all {len(record.claims)} entries:"
)

# %% [markdown]
# ## ICU prediction with Dr. Agent

# %%
claim_groups(icu, "../notebooks/icu.html")

# %% [markdown]
# ## Patient selection for CRT

# %%
claim_groups(crt, "../notebooks/crt.html")

# %% [markdown]
# ## Responses to aggression in residential care

# %%
claim_groups(care, "../notebooks/care.html")
