# %% [markdown]
# # CRT at your hospital: who has reduced benefit?

# %% tags=["parameters"]
cohort = ""  # the folder of your tables
end = ""  # the extract's last day, as YYYY-MM-DD; by default, its latest date
date_order = ""  # day-first or month-first, if the dates do not tell
columns = {}  # our column names to yours
labels = {}  # your labels to ours
models = ""  # some of lr, svm, random-forest and xgboost, or your own as file.py:NAME
beta = 0.1  # the weight of recall in the F-score
validate_on = ""  # the folder of a later or outside cohort
validate_end = ""  # the last day of that extract
export = ""  # a folder for each patient's risk and the top phrases
profile = "quick"
repeats = 0  # how often every patient is held out; 0 is once for quick, and five times for full
seed = 0

# %%
from second_opinion.crt.checks.own_data import analyse
from second_opinion.crt.show import report, report_evidence

gate = analyse(
    cohort,
    end=end,
    date_order=date_order,
    columns=columns,
    labels=labels,
    models=models,
    beta=beta,
    validate_on=validate_on,
    validate_end=validate_end,
    export=export,
    profile=profile,
    repeats=repeats,
    seed=seed,
)
report.answer(gate)

# %% [markdown]
# ## The patients
#
# The method is that of Hu et al. (PLOS ONE, 2019). The implant is a patient's first CRT procedure.
# The left ventricular ejection fraction (LVEF), the share of its blood that the heart pumps with
# each beat, is read from echo and catheter reports. The baseline is the latest in the 60 days
# before the implant, and the follow-up is the closest to 12 months after, from 6 to 18 months.
# Reduced benefit is a follow-up below the baseline, or death within 18 months.

# %%
report.exclusions(gate)

# %% [markdown]
# ### What was assumed

# %%
report.assumptions(gate)

# %% [markdown]
# ### Who they are

# %%
report_evidence.table_2(gate)

# %% [markdown]
# ## The evidence
#
# The *whole record* is what your tables hold from before the implant day: demographics, diagnoses,
# drugs, encounters, labs, findings in reports, and pairs of words in the notes. By default the
# *guideline criteria* are those by which patients are selected for CRT: LVEF; the QRS duration,
# left bundle branch block and rhythm on an ECG; the New York Heart Association (NYHA) class of
# symptoms; and the cause of the heart failure. A logistic regression weighs them.

# %%
report.method(gate)
report_evidence.ranking(gate)

# %% [markdown]
# ### Flagging patients

# %%
report_evidence.flags(gate)
report_evidence.pictograph(gate)

# %% [markdown]
# ### Can the risks be taken at face value?
#
# Risks are *calibrated* if, of the patients given 30%, about 30% have reduced benefit.

# %%
report_evidence.calibration(gate)

# %% [markdown]
# ### Which parts of the record matter?

# %%
report_evidence.gains(gate)

# %% [markdown]
# ### By sex and race

# %%
report_evidence.groups(gate)
report.second_cohort(gate)

# %% [markdown]
# ## Limits

# %%
report.limits(gate)
