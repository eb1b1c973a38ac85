# %% [markdown]
# # How well the text rules read
#
# The [CRT study](../../notebooks/crt.py) reads LVEF, QRS duration, NYHA class, LBBB and sinus rhythm
# from reports by rule. One misread LVEF can flip an outcome, so a wrong value is worse than none:
# a report without an LVEF goes to the top of the [review sheet](../own-data/corrections.md) if an
# outcome could rest on it.
#
# ## On fragments that the rules were not revised on
#
# The fragments are invented, model-labelled and meant to be hard. They were written before the
# rules' last revision, set aside, and scored once after it; neither has changed since. A fragment
# is right if every value in its label is. "No value" means that the rules missed a value or left it
# in doubt, and "wrong value" that they gave one which the label does not.

# %% tags=["remove-input"]
from statsmodels.stats.proportion import proportion_confint

from second_opinion import report
from second_opinion.crt.data import fragments

page = report.Page("simulated")
accuracy = fragments.held_out_accuracy()
total = accuracy.iloc[-1]


def share(outcome):
    count, size = total[outcome], total["fragments"]
    low, high = proportion_confint(count, size, method="wilson")
    return f"{count} ({count / size:.1%}; 95% Wilson interval {low:.1%} to {high:.1%})"


page.say(
    f"Of {total['fragments']} fragments, the rules read {share('right')} rightly, "
    f"and give a wrong value for {share('wrong')}."
)
page.table(
    accuracy.rename(columns={"no_value": "no value", "wrong": "wrong value"}),
    "Model-labelled fragments by kind, scored when this page was built.",
)

# %% tags=["remove-input"]
scored = fragments.scored_fragments()
missed = scored.loc[scored["outcome"] != fragments.RIGHT, ["text", "label", "read"]]
page.table(missed.reset_index(drop=True), "Every fragment that was not read as labelled.")

# %% [markdown]
# ## What this does not show
#
# One language model wrote and labelled these fragments, before reading the rules, and then revised
# the rules. It did not run them on the fragments, but it knew what it had written, so the test is
# not blind. No clinician has checked the labels. Fragments by another author, and your hospital's
# reports, may well score lower.
#
# The rules were revised on everything else that tests them, so no other score is a held-out one:
#
# - the model-labelled cases in `tests/crt/data/*_cases.txt`, which are of the same kinds as these
#   fragments and often close to them in wording;
# - the model-labelled passages of real reports, including the MTSamples passages that the
#   [chapter scores](../../notebooks/crt.py#the-text-methods-on-real-notes).
