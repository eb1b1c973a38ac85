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
# The fragments are invented, model-labelled and meant to be hard. The test is blind: their writer
# saw neither the rules nor any other test of them, and whoever revised the rules did not see the
# fragments. They were scored once, and neither has changed since.
#
# A fragment is right if every value in its label is. "No value" means that the rules missed a value
# or left it in doubt, and "wrong value" that they gave one which the label does not.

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
caption = "Every fragment that was not read as labelled. ⏎ marks the end of a line."
page.table(missed.reset_index(drop=True), caption)

# %% [markdown]
# ## What this does not show
#
# Language models wrote the rules, the fragments and the labels, and no clinician has checked them.
# The interval does not cover the choice of writer, which matters more: other sets, written to the
# same brief or aimed at the rules' weaknesses, gave several times as many wrong values before the
# rules were revised on them. Your hospital's reports will be hard in ways of their own. So check
# the values that decide an outcome, which the review sheet lists first.
#
# The rules were revised on everything else that tests them, so no other score is a held-out one:
#
# - the model-labelled cases in `tests/crt/data/*_cases.txt`, which are of the same kinds as these
#   fragments;
# - the model-labelled passages of real reports, including the MTSamples passages that the
#   [chapter scores](../../notebooks/crt.py#the-text-methods-on-real-notes).
