# %% [markdown]
# # Five habits of a fair test
#
# The three chapters share five ideas. Each guards against one way of fooling ourselves, and each is
# shown here on a few lines of simulated data, where the truth is known.
#
# | Habit | Guards against |
# |---|---|
# | [Split by patient](#split-by-patient) | a model that recognises people and has learned nothing else |
# | [Check calibration](#check-calibration) | risks that rank well and are wrong |
# | [Resample patients](#resample-patients) | taking the luck of one test set for a real difference |
# | [Count the luck of training](#count-the-luck-of-training) | taking one lucky seed for a better method |
# | [Run a control](#run-a-control) | crediting a result to the wrong cause |

# %%
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from second_opinion import evaluation, report

page = report.Page("simulated")
rng = np.random.default_rng(0)

# %% [markdown]
# ## Split by patient
#
# A model is judged on data that it has not seen. Health records hold many rows for each person,
# and those rows resemble each other. If some go to training and others to the test, the model can
# score by recognising the person.
#
# Here 300 patients have 20 rows each. Their measurements differ from person to person, but their
# outcomes are coin tosses, so there is nothing to learn. We
# [cross-validate](reference/glossary.md#term-Cross-validation) twice, splitting first by row and
# then by patient. The score is the [AUROC](reference/glossary.md#term-AUROC), for which 0.5 is
# chance and 1 is perfect.

# %%
patient = np.repeat(np.arange(300), 20)
x = rng.normal(size=(300, 8))[patient] + 0.3 * rng.normal(size=(6000, 8))
y = rng.integers(2, size=300)[patient]

model = KNeighborsClassifier()
by_row = cross_val_score(model, x, y, cv=KFold(shuffle=True, random_state=0), scoring="roc_auc")
by_patient = cross_val_score(model, x, y, cv=GroupKFold(), groups=patient, scoring="roc_auc")

# %% tags=["remove-input"]
page.say(
    f"the model scores {by_row.mean():.2f} when split by row, and {by_patient.mean():.2f} when "
    "split by patient. The first score comes only from recognising people.",
    lead="On simulated coin tosses,",
)

# %% [markdown]
# The same leak has quieter forms. Scaling, choosing features and choosing a threshold all learn
# from data, so they too must see training patients only. The [CRT chapter](../notebooks/crt.py#what-would-leakage-add)
# measures how far a score rises when phrases from the notes are chosen before the split.
#
# ## Check calibration
#
# The AUROC asks only whether patients who had the event were ranked above those who did not. A
# clinician who reads "30% risk" needs more: that about 30 in 100 such patients have the event.
# That is *calibration*. To check it, let $y$ be 1 for a patient with the event and 0 otherwise,
# write $\operatorname{logit} p$ for the log odds $\log(p / (1 - p))$, and fit
#
# $$\operatorname{logit} P(y = 1) = a + b \, \operatorname{logit}(\text{risk}).$$
#
# True risks give $a = 0$ and $b = 1$. A *slope* $b$ below 1 means that the risks are too extreme.
# The *intercept* $a$, fitted with $b$ held at 1, is below 0 when they are too high on average. The
# *Brier score*, the mean of $(\text{risk} - y)^2$, grows with either fault and with poor ranking.
#
# We take the true risks of 5,000 patients and distort them in two ways that keep their order.

# %%
log_odds = rng.normal(-1, 1.2, size=5000)
event = rng.random(5000) < expit(log_odds)
risks = {
    "True risks": expit(log_odds),
    "Too extreme": expit(2.2 * log_odds + 1),
    "Too high": expit(log_odds + 1),
}
curves = {name: evaluation.calibration_curve(event, risk) for name, risk in risks.items()}

# %% tags=["remove-input"]
page.figure(
    report.figures.calibration(curves),
    "Only the true risks follow the diagonal. 5,000 patients in ten bins, with 95% intervals.",
    "Three plots of observed share against predicted risk. The first follows the diagonal, the "
    "second is flatter than it, and the third sags below it.",
)
scorer = evaluation.combine(evaluation.ranking_scorer, evaluation.calibration_scorer)
names = {
    "auroc": "AUROC",
    "calibration_slope": "slope",
    "calibration_intercept": "intercept",
    "brier": "Brier score",
}
scores = pd.DataFrame({name: evaluation.evaluate(scorer, event, r) for name, r in risks.items()})
page.table(
    scores.T[list(names)].rename(columns=names),
    "The AUROC cannot tell the three apart; the calibration scores can.",
)

# %% [markdown]
# ## Resample patients
#
# A score from one test set would differ on another. The *bootstrap* estimates by how much: draw a
# test set of the same size from the one we have, with replacement, score it, and repeat 10,000
# times. The middle 95% of the scores is the interval.
#
# What is drawn matters. Twenty hours of one patient are not twenty patients, so we draw patients
# and keep all their rows. Here the 300 patients have a hidden severity, which sets their risk of
# death, and a model sees it through noise.

# %%
severity = rng.normal(size=300)
died = (rng.random(300) < expit(1.5 * severity - 1))[patient]
score = (severity + 0.5 * rng.normal(size=300))[patient] + 0.3 * rng.normal(size=6000)

rows = evaluation.bootstrap(died, score).loc["auroc"]
patients = evaluation.bootstrap(died, score, groups=patient).loc["auroc"]

# %% tags=["remove-input"]
ratio = (patients["high"] - patients["low"]) / (rows["high"] - rows["low"])
page.figure(
    report.figures.forest(
        pd.DataFrame({"Drawing rows": rows, "Drawing patients": patients}).T, "AUROC"
    ),
    f"The interval by patient is {ratio:.1f} times as wide. 300 patients with 20 rows each.",
    "Two intervals around the same AUROC: a short one by row and a long one by patient.",
)

# %% [markdown]
# To compare two models, score both on the *same* draws and take the difference each time. A draw
# of hard patients lowers both scores, so that noise cancels. Overlapping intervals say little
# about which model is better; the interval of the paired difference does. Below, the second model
# sees the severity a little more clearly than the first.

# %%
models = {"First": score, "Second": score + 0.15 * severity[patient]}
draws = evaluation.resample(died, models, groups=patient)
each = evaluation.intervals(draws).xs("auroc", level="metric")
gap = evaluation.differences(draws, "First").xs("auroc", level="metric")

# %% tags=["remove-input"]
overlap, clear = each.low.max() <= each.high.min(), gap.low["Second"] > 0
page.table(
    pd.concat([each, gap.rename(index={"Second": "Second minus first"})]).rename_axis("AUROC of"),
    f"The models' own intervals {'overlap' if overlap else 'lie apart'}. That of their difference "
    f"{'lies above' if clear else 'does not lie above'} zero. 300 patients.",
)

# %% [markdown]
# An interval that includes zero does not show that two models are equal: it may only be wide. We
# say "no better" only when the interval lies inside a stated margin, such as ±0.005.
#
# ## Count the luck of training
#
# Training is random too. A *seed* sets the first weights and the order of the batches, and another
# seed gives another model. Resampling patients cannot see that: it compares two fits, where a paper
# compares two methods. So we train each method from at least three seeds, score each fit, and
# report the mean of those scores.
#
# If the $n$ seeds' scores have standard deviation $s$, their mean has the standard error
# $s / \sqrt{n}$. So that one interval covers both kinds of luck, each resample of patients becomes
#
# $$\text{mean score in the resample} + t \, \frac{s}{\sqrt{n}},$$
#
# where $t$ is a fresh draw from Student's distribution with $n - 1$ degrees of freedom. Its long
# tails allow for how little three seeds say about $s$. Over $S$ splits the error is
# $\sqrt{\sum s^2 / n} \, / \, S$, and the degrees of freedom add up. Two methods share their seeds, so
# for a lead, $s$ is that of the differences.
#
# To check an interval, compare a method with itself: every verdict is then false, and a 95%
# interval should give one about 5% of the time, or less. In this simulated method, a seed moves
# the skill, and each patient's score a little.


# %%
def three_fits(event, difficulty):
    skill = rng.normal(1.5, 0.3, size=(3, 1))  # one for each seed
    scores = skill * event + difficulty + 0.3 * rng.normal(size=(3, len(event)))
    return evaluation.score_fits(event, scores, n_resamples=500)


false_verdicts = {"patients": 0, "patients and seeds": 0}
for trial in range(200):
    event, difficulty = rng.random(400) < 0.3, rng.normal(size=400)
    lead = three_fits(event, difficulty).minus(three_fits(event, difficulty))
    intervals = {
        "patients": evaluation.intervals(lead.draws).loc["auroc"],
        "patients and seeds": lead.intervals(seed=trial).loc["auroc"],
    }
    for name, interval in intervals.items():
        false_verdicts[name] += interval["low"] > 0 or interval["high"] < 0

# %% tags=["remove-input"]
page.say(
    f"the method beats or loses to itself {false_verdicts['patients']} times by the interval over "
    f"patients, and {false_verdicts['patients and seeds']} times by that over patients and seeds.",
    lead="In 200 simulated comparisons,",
)

# %% [markdown]
# ## Run a control
#
# A method with many parts can work for a reason other than the one given. A *control* takes away
# the one part in question and keeps the rest.
#
# - A **negative control** should find nothing. With shuffled labels, a score above chance means
#   that the pipeline leaks.
# - A **placebo** swaps the part for a useless one of the same shape. The
#   [ICU chapter](../notebooks/icu.py#do-the-agents-matter) lets dice choose in place of two trained agents: whatever the
#   agents add must show as a lead over the dice.
# - A **positive control** plants an effect and checks that the method finds it. Without one,
#   finding nothing could be our own bug.
#
# Here is a negative control: 200 patients with random labels. Two pipelines each keep the 20 of
# 2,000 features that best match the labels. One chooses them before the split, and the other from
# the training patients alone.

# %%
noise, labels = rng.normal(size=(200, 2000)), rng.integers(2, size=200)
choose, model = SelectKBest(k=20), LogisticRegression()

before = cross_val_score(model, choose.fit_transform(noise, labels), labels, scoring="roc_auc")
inside = cross_val_score(make_pipeline(choose, model), noise, labels, scoring="roc_auc")

# %% tags=["remove-input"]
page.say(
    f"where the true AUROC is 0.50, the first pipeline scores {before.mean():.2f} and the second "
    f"{inside.mean():.2f}. The first chose its features with sight of the test labels, and the "
    "control has caught it.",
    lead="On simulated noise,",
)
