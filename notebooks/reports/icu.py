# %% [markdown]
# # How well can your ICU stays be predicted?

# %% tags=["parameters"]
cohort = ""  # the folder that holds your data
validate_on = ""  # a later or outside cohort's folder, on which to test the frozen models
export = ""  # a CSV file or a folder, outside the report, for each test patient's risks
profile = "quick"  # set by --profile
tasks = []  # such as ["mortality"]; if empty, every task that the cohort has
models = []  # such as ["gru", "mine.py:LSTM"]; if empty, the profile's
seed = 0  # fixes everything random

# How to read the files
columns = {}  # our name for a column, and your header
labels = {}  # your spelling of a sex or an outcome, and ours
date_order = ""  # day-first or month-first, if no date tells
static = []  # further numeric columns of the stays to use as inputs
variables = []  # the measured variables to use; if empty, all, or the commonest in MEDS
codes = {}  # in MEDS, the codes of admissions, discharges and deaths
benchmark = False  # for MIMIC-III: keep the reference preprocessing's faults

# How hard to train; 0 takes the profile's value
epochs = 0  # the most passes through the training stays
patience = 0  # stop after this many epochs without a better validation score
settings = 0  # how many of its two settings each model tries
splits = 0  # splits into training, validation and test patients, for mortality
seeds = 0  # trainings on each split
max_width = 0  # the most units in a layer
max_samples = 0  # the most samples that LR, MLP and XGBoost train on
resamples = 0  # bootstrap resamples

# %%
from second_opinion.icu.checks.own_data import analyse
from second_opinion.icu.data.own import Options
from second_opinion.icu.show import report, report_paper

options = Options(static, columns, labels, date_order, variables, codes)
effort = {"epochs": epochs, "patience": patience, "settings": settings, "splits": splits}
effort |= {"seeds": seeds, "max_width": max_width, "max_samples": max_samples}
effort |= {"resamples": resamples, "seed": seed}
gate = analyse(cohort, profile, effort, options, tasks, models, benchmark, validate_on, export)
report.answer(gate)
report_paper.answer(gate)

# %% [markdown]
# ## Cohort flow: who was studied

# %%
report.flow(gate)

# %% [markdown]
# ## The evidence
#
# Every score is from test patients, whom no model saw in training or validation, and every interval
# resamples patients. A *sample* is one prediction, for a stay or for one of its hours. AUROC is the
# chance that a sample with the outcome is given a higher risk than one without. AUPRC is the share
# of alarms that are right, averaged over thresholds; by chance it equals the outcome's share. Kappa
# is the agreement between the predicted and the true time left, in ten buckets.
#
# LR (logistic regression) and XGBoost (boosted trees) read summaries of each variable so far. A GRU
# is a network that reads the stay hour by hour, and Dr. Agent (Gao et al., JAMIA 2020) is a GRU
# that also chooses earlier hours to look back at.

# %%
report.evidence(gate)
report_paper.beside_the_paper(gate)

# %% [markdown]
# ## Limits

# %%
report.limits(gate)
