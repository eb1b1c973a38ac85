# %% [markdown]
# # CRT: who will not benefit from the device?
#
# Cardiac resynchronization therapy ([CRT](../book/reference/glossary.md#term-CRT)) implants a
# pacemaker that makes a failing heart's chambers beat together. About a third of recipients do not
# improve. Hu et al. (*PLOS ONE*, 2019) trained a model on the records and notes of 990 recipients,
# to flag before the implant those who will have *reduced benefit*: a weaker heart, or death within
# 18 months. They report that it finds a quarter of them, and that its
# [precision](../book/reference/glossary.md#term-Precision), the share of its flags that are right,
# is 79%. **How far can that result be trusted?**

# %% tags=["parameters"]
cohort = "simulated"  # the path of a folder of your own tables builds a report instead
recipients = 2641  # CRT recipients in the simulated hospital
notes = 75  # clinic notes for each of its included patients, as in the paper
models = ["lr", "svm", "random-forest", "xgboost"]  # add your own as "mine.py:NAME"
beta = 0.1  # the weight of recall in the F-score
dimensions = 50  # length of a word vector
repeats = 20  # each repeat makes five 80/20 splits, with a seed of its own
control_repeats = 3  # the same, for the costlier controls
seed = 0  # fixes everything random in the simulated study
real_patients = True  # to refit these: second-opinion fetch music uci-diabetes-130
real_models = ["lr", "svm", "random-forest", "xgboost"]  # the models to run on MUSIC
studies = 100  # paper-sized studies of the UCI patients
real_notes = True  # to refit these: second-opinion fetch clinical-notes

# %% tags=["hide-input"]
from second_opinion import crt, report
from second_opinion.crt import show

results = crt.STUDY.results(
    cohort=cohort, recipients=recipients, notes=notes, seed=seed,
    models=models, beta=beta, dimensions=dimensions,
    repeats=repeats, control_repeats=control_repeats,
    real_patients=real_patients, real_models=real_models,
    studies=studies, real_notes=real_notes,
)  # fmt: skip
report.notice(results)
show.found(results)

# %% [markdown]
# We build [the method](#the-method) step by step. Then we check
# [the paper's own figures](#the-papers-own-figures), try the method
# [on real patients](#on-real-patients), and rerun the whole study
# [in simulation](#the-papers-study-in-simulation).
#
# ## The data
#
# The study starts from a hospital's raw tables: patients, procedures, notes, diagnoses,
# encounters, labs and medications. The paper's are private, so we simulate them. You can also run
# the study on [your own](../book/own-data/crt.md).
#
# Each simulated patient has two hidden states: *frailty*, and the *reserve* that pacing can
# recover. They drive the outcome, and leave noisy traces in the codes, labs and notes. The
# simulator aims to match the paper's patients, and was never adjusted towards its scores.
# **It tests the method, and says nothing about patients.**
#
# There are two simulated hospitals. Our results come from the *full* one, which by default has the
# paper's size. The code on this page runs on a *small* one, so that you can edit it and see the
# effect in seconds. Here we make the small one, read its tables and select its patients.

# %%
hospital = crt.simulate_hospital(recipients=600, notes=4, seed=0)
records = crt.with_findings(crt.read_hospital(hospital))
end = "2015-12-31"  # the last day of its records
study = crt.build_cohort(records, end)

# %% [markdown]
# ### Findings from text
#
# The outcome is measured by the left ventricular ejection fraction
# ([LVEF](../book/reference/glossary.md#term-LVEF)): the share of its blood that the heart's main
# chamber pumps out with each beat. It is found only in the text of reports. So are four things that
# the guidelines use to select patients:
#
# - [QRS duration](../book/reference/glossary.md#term-QRS-duration): how long each beat's signal
#   takes to cross the heart, on an electrocardiogram (ECG).
# - Left bundle branch block ([LBBB](../book/reference/glossary.md#term-LBBB)): a fault in that
#   signal's path, which pacing can bypass.
# - Sinus rhythm: the heart's normal rhythm.
# - [NYHA class](../book/reference/glossary.md#term-NYHA-class): the New York Heart Association's
#   grade of symptoms, from I to IV.
#
# `with_findings` reads these five *findings* from every note. Its rules have to tell a measurement
# from a goal, a denial, an earlier result, or the right ventricle's ejection fraction (RVEF).

# %%
passage = (
    "LVEF is 25-30%; the prior study showed an EF of 40%. Goal EF above 35%. RVEF 45%. "
    "Sinus rhythm, QRS 0.16 s, no LBBB. NYHA class II-III."
)
show.findings(passage, crt.extract_findings(passage))

# %% [markdown]
# ### The cohort
#
# The implant is dated by the first CRT procedure code. The **baseline** LVEF is the last one in the
# 60 days before it, and the **follow-up** is the one closest to 12 months after, from 6 to 18
# months.

# %%
show.timeline(records, study)

# %% [markdown]
# A patient is excluded if the *extract*, our copy of the records, ends within 18 months of the
# implant; if there is no baseline; or if they survive with no follow-up. Here is the full hospital.
# The card under it is one of the paper's claims, with our verdict. It links to
# [Findings](../book/findings.py), which gives the rule or the reason.

# %%
show.flow(results)
report.verdicts(results, "the-cohort")

# %% [markdown]
# ## The method
#
# The records become one row for each patient. Four kinds of classifier compete on four fifths of
# the rows, and the winner is scored on the rest. The split is at random,
# [by patient](../book/methods.py#split-by-patient), and keeps each outcome's share on both sides.
# The sections below explain each box.

# %%
show.diagram()

# %% [markdown]
# ### The outcome
#
# With a baseline $b$ and a follow-up $f$, a patient has reduced benefit, $y = 1$, by this rule:
#
# $$y = \begin{cases} 1 & \text{if dead by 18 months} \\ 1 & \text{if } f < b \\
# 0 & \text{otherwise.} \end{cases}$$

# %% tags=["method"]
import numpy as np
import pandas as pd


def reduced_benefit(lvef, implant, death, end):
    """One patient's y, or NaN if excluded. lvef is a Series, indexed by day in order."""
    horizon = implant + pd.DateOffset(months=18)
    before = lvef[implant - pd.DateOffset(days=60) : implant - pd.DateOffset(days=1)]
    after = lvef[implant + pd.DateOffset(months=6) : horizon]
    if horizon > end or before.empty:
        return np.nan
    if death <= horizon:
        return 1  # dead by 18 months
    if after.empty:
        return np.nan
    distance = abs(after.index - (implant + pd.DateOffset(months=12)))
    baseline = before.iloc[-1]  # b
    follow_up = after.iloc[distance.argmin()]  # f
    return int(follow_up < baseline)  # 1 if f < b, and 0 otherwise


# %% [markdown]
# The book's library, `crt`, does the same for all patients at once. Change a window in the listing,
# and this check will count the patients whom it affects.

# %%
found = records.tables["findings"].query("concept == 'lvef'")
lvefs = found.groupby(["patient_id", "date"])["value"].mean()
deaths = records.tables["patients"].set_index("patient_id")["death_date"]
outcomes = {
    patient: reduced_benefit(
        lvefs[patient], study.implants[patient], deaths[patient], pd.Timestamp(end)
    )
    for patient in found["patient_id"].unique()
}
listed = pd.Series(outcomes).dropna()
show.agreement(listed, study.patients["reduced_benefit"], "outcomes")

# %% [markdown]
# ### Structured features
#
# A feature is a number that the model may use, and comes from before the implant day only.
#
# - **Demographics:** age, sex and race.
# - **Diagnoses:** each code, and every broader category that holds it in the Clinical
#   Classifications Software ([CCS](../book/reference/glossary.md#term-CCS)).
# - **Medications:** each drug and its classes.
# - **Encounters:** the type, length and number of diagnoses of the last five visits or stays, and
#   their means.
# - **Labs:** for each test, how many results, how many abnormal, the latest and its trend.
# - **Cardiology:** the five findings from text, each with its latest value and trend.
#
# The paper's final model reads these, and the bigrams of the next section. We make them for the
# small hospital, and set its test patients aside.

# %%
past = crt.before_implant(records, study)
features = crt.make_features(past)
y = study.patients["reduced_benefit"].to_numpy(int)
train, test = crt.split_patients(y, seed=0)
show.features(results)

# %% [markdown]
# ### Bigrams and LMI
#
# A [bigram](../book/reference/glossary.md#term-Bigram) is a pair of neighbouring words, once
# numbers and stop words such as "the" are removed. Count how often each bigram $w$ occurs with each
# outcome $l$, and drop those that occur fewer than five times. Their local mutual information
# ([LMI](../book/reference/glossary.md#term-LMI)) is
#
# $$\mathrm{LMI}(w, l) = p(w, l) \log \frac{p(l \mid w)}{p(l)}.$$
#
# Each $p$ is a share of those counts. LMI is large for a bigram that is both common, and much more
# common with that outcome.

# %% tags=["method"]
import re
from itertools import pairwise

from scipy.special import xlogy
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS


def words_of(note):
    words = re.findall(r"[^\W\d_]{2,}", note.lower())  # two or more letters
    return [word for word in words if word not in ENGLISH_STOP_WORDS]


def lmi(notes, outcomes):
    """A row for each bigram w, and a column for each outcome l."""
    seen = []
    for note, outcome in zip(notes, outcomes, strict=True):
        seen += [(" ".join(pair), outcome) for pair in pairwise(words_of(note))]
    counts = pd.DataFrame(seen, columns=["w", "l"]).value_counts().unstack(fill_value=0)
    counts = counts[counts.sum(axis=1) >= 5]
    joint = counts / counts.sum(axis=None)  # p(w, l)
    given = counts.div(counts.sum(axis=1), axis=0)  # p(l | w)
    prior = joint.sum()  # p(l)
    return xlogy(joint, given / prior)  # LMI; xlogy(x, y) is x log(y), or 0 if x is 0


# %% [markdown]
# LMI looks at the outcome, so it may see only the training patients. With so few notes, expect some
# bigrams to rank high by chance.

# %%
known = study.patients["reduced_benefit"].iloc[train].astype(int)
written = past.tables["notes"].merge(known, on="patient_id")
scores = lmi(written["text"], written["reduced_benefit"])[1]
library = crt.top_bigrams(features, y, train).set_index("bigram")["lmi"]
show.phrases(scores)
show.agreement(scores[scores > 0], library, "bigrams that go with reduced benefit")

# %% [markdown]
# ### Note vectors
#
# The paper describes a second use of the notes, though it does not list it among its final model's
# inputs. A small neural network, word2vec, learns a vector $e_w$ for each word, such that words
# used alike get similar vectors. A note's vector $v$ averages them. Each word is weighted by its
# count in the note, the *term frequency* $\mathrm{tf}_w$, and by its rarity, the *inverse document
# frequency* $\mathrm{idf}_w$. If $n_w$ of the $n$ training notes hold the word, then
#
# $$\mathrm{idf}_w = 1 + \log \frac{1 + n}{1 + n_w},$$
#
# $$v = \frac{\sum_w \mathrm{tf}_w \, \mathrm{idf}_w \, e_w}
# {\sum_w \mathrm{tf}_w \, \mathrm{idf}_w}.$$


# %% tags=["method"]
def inverse_frequencies(notes, vocabulary):
    """idf of each word of the vocabulary."""
    held = pd.Series([word for note in notes for word in set(words_of(note))])
    holding = held.value_counts().reindex(vocabulary, fill_value=0)  # n_w
    return 1 + np.log((1 + len(notes)) / (1 + holding))  # idf_w


def note_vector(note, idf, vectors):
    """v, from a table of vectors with a row e_w for each word."""
    tf = pd.Series(words_of(note)).value_counts().reindex(vectors.index, fill_value=0)
    weights = tf * idf
    return weights @ vectors / weights.sum()  # v


# %% [markdown]
# A patient's vector is the mean over their notes. We check the first training patient's.

# %%
from second_opinion.crt.transformers import NoteVectors

wider = crt.with_note_vectors(features, past.tables["notes"], train, dimensions=8)
vectors = pd.DataFrame(wider.vectors, index=wider.words)
idf = inverse_frequencies(written["text"], wider.words)
own = written.loc[written["patient_id"] == known.index[0], "text"]
mean = pd.DataFrame([note_vector(note, idf, vectors) for note in own]).mean()

word_counts = wider.table["note vectors"].iloc[train]
library = NoteVectors(wider.vectors).fit_transform(word_counts)
show.agreement(mean, pd.Series(library[0]), "numbers of the vector")

# %% [markdown]
# ### Choosing a model
#
# A flag could deny someone a device that would have helped. So the paper favours precision $P$, the
# share of flags that are right, over [recall](../book/reference/glossary.md#term-Recall) $R$, the
# share of patients with reduced benefit who are flagged. Its score is
# [Fβ](../book/reference/glossary.md#term-Fβ):
#
# $$F_\beta = \frac{(1 + \beta^2) P R}{\beta^2 P + R}, \qquad \beta = 0.1.$$
#
# The classifiers are logistic regression ([LR](../book/reference/glossary.md#term-LR)), a support
# vector machine (SVM), a random forest, and gradient boosting
# ([XGBoost](../book/reference/glossary.md#term-XGBoost)). Each gives a patient a *risk*, and has
# *settings* that limit how closely it fits. A *search* tries them by 3-fold
# [cross-validation](../book/reference/glossary.md#term-Cross-validation): each third of the
# training patients, or *fold*, is flagged by a model fitted on the other two. The setting with the
# best mean $F_\beta$ wins.
#
# Whatever is learnt from patients must be learnt afresh for each fold, so it is all in a pipeline:
#
# - `CommonColumns` drops the features that fewer than five patients have.
# - `LmiBigrams` keeps each outcome's top 100 bigrams, each as $\log(1 + \text{count})$.
# - `BoundedScaler` puts all features on one scale, and gives a missing value the training mean.

# %% tags=["method"]
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from xgboost import XGBClassifier

from second_opinion.crt.transformers import BoundedScaler, CommonColumns, LmiBigrams

GROUPS = ["demographics", "diagnoses", "medications", "encounters", "labs", "cardiology"]


def pipeline(columns):
    """From a patient's raw row to a risk. columns lists each group's columns."""
    groups = [(group, CommonColumns(), columns[group]) for group in GROUPS]
    groups.append(("bigrams", LmiBigrams(k=100), "bigrams"))  # k for each outcome
    steps = [
        ("groups", ColumnTransformer(groups)),
        ("scale", BoundedScaler()),
        ("model", LogisticRegression()),  # the search puts each classifier here in turn
    ]
    return Pipeline(steps)


def search(columns, names, beta=0.1, seed=0):
    """A search of every setting of the classifiers that are named."""
    lr = LogisticRegression(max_iter=1000)
    svm = CalibratedClassifierCV(SVC(), cv=3, ensemble=False)  # margins become risks
    forest = RandomForestClassifier(200, random_state=seed)
    boosting = XGBClassifier(learning_rate=0.04, subsample=0.8, colsample_bytree=0.3)
    boosting.set_params(max_bin=32, n_jobs=1, random_state=seed)
    settings = {
        "lr": {"model": [lr], "model__C": [0.001, 0.003, 0.01, 0.1]},
        "svm": {"model": [svm], "model__estimator__C": [0.3, 1, 3]},
        "random-forest": {"model": [forest], "model__min_samples_leaf": [3, 10]},
        "xgboost": {
            "model": [boosting],
            "model__max_depth": [2, 4],
            "model__n_estimators": [80, 200],
        },
    }
    grid = [settings[name] for name in names]
    f_beta = make_scorer(fbeta_score, beta=beta)  # F_β of the flags at a risk of 0.5
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
    return GridSearchCV(pipeline(columns), grid, scoring=f_beta, cv=folds)


# %% [markdown]
# The library's search is quicker, since it makes each fold's features once for all the settings. We
# compare the two on a pair of classifiers; add the other names to `names` to compare them all.

# %%
names = ["lr", "xgboost"]
searched = search(features.columns, names).fit(features.table.iloc[train], y[train])
ranked = pd.Series(sorted(searched.cv_results_["mean_test_score"], reverse=True))
chosen = crt.select_model(features, y, train, names)
show.agreement(ranked, chosen.table["f_beta"], "scores of the search")

# %% [markdown]
# Any scikit-learn classifier can enter it, and
# [your own can join the whole study](../book/own-data/models.md#a-classifier-for-crt). The table
# also gives the [AUROC](../book/reference/glossary.md#term-AUROC), which needs no threshold: the
# chance that a patient with reduced benefit gets a higher risk than one who benefited.

# %%
from sklearn.naive_bayes import GaussianNB

entrants = {"lr": LogisticRegression(C=0.01), "Naive Bayes": GaussianNB()}
show.own_search(crt.select_model(features, y, train, entrants))

# %% [markdown]
# ### From risks to flags
#
# A patient is flagged if their risk reaches a *threshold*. The paper gives none, so we use two, and
# tune neither. One is a risk of 0.5. The other is the paper's **flag rate**: its model
# [flagged 14%](#how-sure-is-the-precision) of its test patients, so we flag the highest 14% of
# risks.
#
# A right flag is a true positive (TP), and a wrong one a false positive (FP). A patient with
# reduced benefit who is missed is a false negative (FN), and the rest are true negatives (TN).


# %% tags=["method"]
def score_flags(y, risk, threshold):
    """Count the right flags, the wrong flags and the missed patients."""
    flagged = risk >= threshold
    tp = np.sum(flagged & (y == 1))
    fp = np.sum(flagged & (y == 0))
    fn = np.sum(~flagged & (y == 1))
    precision = tp / (tp + fp)  # P
    recall = tp / (tp + fn)  # R
    return pd.Series({"tp": tp, "fp": fp, "precision": precision, "recall": recall})


# %% [markdown]
# Now the winner of the listing's search meets the small hospital's test patients.

# %%
risk = searched.predict_proba(features.table.iloc[test])[:, 1]
threshold = np.quantile(risk, 1 - 0.14)
flags = score_flags(y[test], risk, threshold)
library = crt.operating_points(y[test], risk, [threshold]).iloc[0]
show.flags(flags)
show.agreement(flags, library[flags.index], "numbers")

# %% [markdown]
# ## The paper's own figures
#
# The paper's patients are private, but its figures can be checked against each other. The verdicts
# "consistent" and "inconsistent" judge that alone. "Yes" and "no" answer questions of our own, and
# are no verdict on the paper.
#
# ### How sure is the precision?
#
# The paper prints precision, recall, $F_\beta$ and accuracy, the share of patients who are rightly
# flagged or rightly not. It gives no [interval](../book/reference/glossary.md#term-Interval). But
# few sets of counts round to all four scores, so we can recover the counts, and from them an
# interval.

# %%
from second_opinion.crt.checks import arithmetic

show.test_counts(arithmetic.confusion_matrices())
report.verdicts(results, "how-sure-is-the-precision")

# %% [markdown]
# ### Do the printed figures agree?
#
# The paper's Table 2 compares the patients with and without reduced benefit, before the implant.
# *Pooled* into one, the two groups must give its figure for all patients. And its p-values must
# follow from its percentages and means. The paper gives no count for each row and names no test, so
# we assume complete data and the usual tests.
# **None of these figures enters the model's scores.**

# %%
show.printed_table_2(arithmetic.recomputed_table_2())
report.verdicts(results, "do-the-printed-figures-agree")

# %% [markdown]
# ## On real patients
#
# Two open data sets hold real patients with heart failure. Neither is a CRT cohort, so they cannot
# test the paper's claims. They can answer our own questions about its method.
# [Sources](../book/reference/sources.md) credits them, and `second-opinion fetch` downloads them.
#
# ### Does the whole record beat the guidelines?
#
# The paper hopes that the whole health record can add to the criteria that the guidelines already
# use: LVEF, QRS, LBBB, NYHA class, rhythm and the cause of the heart failure. We compare the two in
# MUSIC, which followed 992 outpatients with chronic heart failure at eight Spanish hospitals. It
# has no notes and no second LVEF, so the outcome is death within 18 months.
#
# We make five 80/20 splits under each of three [seeds](../book/reference/glossary.md#term-Seed),
# and run the whole search afresh in each training set. Death is too rare for many risks to reach
# 0.5, so this search flags at the paper's rate. The rival is a logistic regression on the guideline
# criteria. Those were made to select patients for a device, not to predict death, so they are a
# modest rival. The *lead* of one model over another is a
# [paired difference](../book/reference/glossary.md#term-Paired-difference), whose interval
# [resamples patients](../book/methods.py#resample-patients) and seeds. As
# [a control](../book/methods.py#run-a-control) we also shuffle the outcomes among the patients,
# which leaves nothing to learn.

# %%
show.music(results)
report.verdicts(results, "does-the-whole-record-beat-the-guidelines")

# %% [markdown]
# Which part of the record matters? We add one group of features at a time to the guideline
# criteria, in a logistic regression with one fixed setting. A Holter is an ECG worn for a day.

# %%
show.added_value(results, "music")

# %% [markdown]
# ### Is gradient boosting best?
#
# Gradient boosting won the paper's search. But a score that rests on a few flags is a noisy judge,
# so we also compare the classifiers by AUROC, which uses every patient.

# %%
show.classifiers(results, "music")
report.verdicts(results, "is-gradient-boosting-best")

# %% [markdown]
# ### Can the risks be taken at their word?
#
# A risk that is shared with a patient must be
# [calibrated](../book/methods.py#check-calibration): of those told 30%, about 30% should have the
# outcome. The paper's search does not look at this. Here each patient's risk comes from a model
# that did not see them.

# %%
show.calibration(results, "music")

# %% [markdown]
# A **decision curve** asks whether acting on the flags does more good than harm. To flag at a risk
# $t$ is to say that a false flag costs $t / (1 - t)$ times what a true one gains, so the net
# benefit for $n$ patients is
#
# $$\frac{\mathrm{TP}}{n} - \frac{\mathrm{FP}}{n} \cdot \frac{t}{1 - t}.$$


# %% tags=["method"]
def net_benefit(y, risk, t):
    counts = score_flags(y, risk, t)
    n = len(y)
    return counts["tp"] / n - counts["fp"] / n * t / (1 - t)


# %% [markdown]
# We check it on the small hospital's test patients, and then draw the curve for MUSIC.

# %%
cuts = np.quantile(risk, [0.25, 0.5, 0.75])
listed = pd.Series({t: net_benefit(y[test], risk, t) for t in cuts})
library = crt.operating_points(y[test], risk, cuts)["net_benefit"]
show.agreement(listed, library, "net benefits")
show.decision_curve(results)

# %% [markdown]
# ### How far can one test set mislead?
#
# The diabetes data set of the University of California, Irvine (UCI) has thousands of patients with
# heart failure, from 130 US hospitals, with their diagnosis codes, drugs and visits. Our outcome is
# readmission, which is common among them, as reduced benefit is in the paper. So we can repeat a
# study of the paper's size many times, and find out what each should have reported.
#
# Each study draws 990 patients, searches XGBoost's settings on 80% of them, and flags the other 20%
# at the paper's rate. We then apply its model and threshold to all the patients whom it did not
# draw. They are so many that they show the model's true precision.

# %%
show.studies(results)
report.verdicts(results, "how-far-can-one-test-set-mislead")

# %% [markdown]
# ### The text methods on real notes
#
# Simulated notes are tidier than real ones. So we run the text steps on MTSamples, an open
# collection of sample medical transcriptions. First the rules read their findings. Then, since
# these notes have no outcomes, we use bigrams and note vectors to tell which are about surgery.
# The rules also have [a harder test](../book/reference/text-rules.py), on invented fragments.

# %%
show.real_notes(results)

# %% [markdown]
# ### What would leakage add?
#
# [Leakage](../book/reference/glossary.md#term-Leakage) is any way in which the test patients shape
# the model. The paper says that its test set was used at no step of model building, and we have no
# reason to doubt it. But ranking bigrams on all patients *before* splitting is an easy mistake in a
# study like this, so we make it on purpose, on these notes and on the simulated ones. As
# a control we repeat it with shuffled outcomes.

# %%
show.leakage(results)

# %% [markdown]
# ## The paper's study, in simulation
#
# Only the simulated hospital has all that the method reads: implants, notes and later LVEFs. So
# here the whole study runs, and gives each of the paper's tables and figures. A simulated number
# never gives a verdict: any verdict below rests on the paper's own figures.
#
# ### Who had reduced benefit
#
# This is the paper's Table 2. A [table of definitions](../book/own-data/crt.md#definitions) says
# which codes, labs and drugs make each row.

# %%
show.table_2(results)

# %% [markdown]
# ### The search
#
# The settings have their names from [the listing](#choosing-a-model). A smaller `C`, a larger leaf,
# and fewer or shallower trees each make a simpler model. A score from a few flags is noisy, so look
# at the share flagged as well.

# %%
show.search(results)
report.verdicts(results, "the-search")

# %% [markdown]
# ### The test set
#
# Now the chosen model meets the test patients.

# %%
show.test_scores(results)
report.verdicts(results, "the-test-set")

# %% [markdown]
# The curves show every threshold at once. The simulator also knows each patient's **true risk**. On
# average no model can beat it, since it comes from the hidden states themselves. In one small test
# set, the curves can still cross.

# %%
show.curves(results)

# %% [markdown]
# As in the paper's Figure 3, each mark below is a patient. Lower the threshold to see what more
# recall costs.

# %%
show.slider(results)

# %% [markdown]
# ### Which phrases go with reduced benefit?
#
# The paper's Table 3 ranks bigrams by LMI. In a simulation the ranking can only find chance, or
# what we planted: chiefly, that frail patients' notes speak more often of fluid overload.

# %%
show.bigrams(results)
report.verdicts(results, "which-phrases-go-with-reduced-benefit")

# %% [markdown]
# ### How much does one split matter?
#
# Another test set would give other scores. To see how different, we hold the chosen settings fixed,
# and refit on other 80/20 splits of the simulated patients. The settings were chosen on patients
# who now take their turn in the test set. So the scores are a little too high, here and in the
# tables by classifier and by group below. What matters is their spread.

# %%
show.spread(results)

# %% [markdown]
# Over such splits, we can also compare each classifier's best setting.

# %%
show.classifiers(results, "simulated")

# %% [markdown]
# ### What does the record add?
#
# As in MUSIC, we add one group of features at a time: to the baseline LVEF alone, and to the
# guideline criteria. Here the groups include the notes.

# %%
show.added_value(results, "simulated")
report.verdicts(results, "what-does-the-record-add")

# %% [markdown]
# ### Is it regression to the mean?
#
# The baseline LVEF is both a predictor and the level from which a fall is measured. A reading that
# is too high by chance tends to be followed by a lower one, so measurement error alone makes the
# baseline "predict" a fall. This is **regression to the mean**. It cannot make the baseline predict
# death, so we score the two outcomes apart.

# %%
show.baseline_alone(results)
report.verdicts(results, "is-it-regression-to-the-mean")

# %% [markdown]
# ### Does it work alike by sex and race?
#
# Most of the paper's patients are white men, and it reports no result by group. A cohort of this
# size can say little about the smaller groups, as the width of their intervals shows.

# %%
show.groups(results)

# %% [markdown]
# The same risks can be checked for calibration, over all the groups together.

# %%
show.calibration(results, "simulated")

# %% [markdown]
# ### Two limits that the authors disclose
#
# **Only survivors needed a follow-up LVEF.** That rule excludes some survivors and nobody who died,
# so it makes reduced benefit more common, and precision rises with how common the outcome is. A
# simulation can look at the patients who were left out.

# %%
show.enrichment(results)

# %% [markdown]
# **Everyone was treated.** "Reduced benefit" is a bad outcome *with* the device, which is not the
# same as no gain *from* it: a frail patient may do badly with it, and worse without. Here are two
# simulated worlds. In A, the more reserve a patient has, the more the device helps. In B, it
# divides everyone's odds of a bad outcome by three.

# %%
show.device_effect(results)
report.verdicts(results, "two-limits-that-the-authors-disclose")

# %% [markdown]
# ## Departures and limits
#
# - **The data** is simulated, or is not of CRT patients. The paper's is private.
# - **The code** is our own. The paper links to the authors', but we could not obtain it.
# - **Extracted values** were each checked by eye in the paper. The simulator's are known, and you
#   can [export and correct](../book/own-data/corrections.md) your own.
# - **The implant day** counts as after the implant, and a range of LVEF as its midpoint.
# - **An ECG** that names no LBBB, or no sinus rhythm, is taken to show none.
# - **Drug classes** come from a table that you can replace, not from the US drug vocabulary RxNorm.
# - **The settings, the threshold, the number of bigrams and the vectors' length** are not given in
#   the paper. We chose them, so if they do badly, that is no fault of the paper's.
# - **A trend** is not defined there. Ours is the latest value less the mean of the earlier ones,
#   since a slope is unstable when two dates are close.
# - **word2vec** learns from excluded patients' notes, so that it sees no test patient. If those are
#   too few, as in the small hospital, it also reads the training patients', without outcomes.
# - **The test set** is a fifth of the patients with each outcome. The paper has 200 of 990.
#
# Our results have limits of their own.
#
# - **The simulator** sets how well any model does in it. It makes no sex or race harder to predict,
#   so it cannot show unfairness.
# - **The search** is often a near tie, so rounding on another CPU can change the chosen model.
# - **Intervals** resample patients and seeds, but do not refit on each resample. So they leave out
#   some of the luck of who was there to train on, as the spread over shuffled outcomes shows.
# - **MUSIC** was measured by a research protocol, more fully than a hospital's records are.
# - **The UCI stays** list three diagnoses each, mostly cut to three digits, and only drugs for
#   diabetes. We use their codes without the CCS hierarchy. The studies draw on one pool of
#   patients, so their intervals speak for that pool.
# - **Some rules came after a first look.** We had made rough trials on MUSIC and UCI before we
#   fixed the rules for some of our questions on them. Each card on Findings says which.
#
# The [TRIPOD+AI checklist](../book/tripod/crt.md), a standard for reports of prediction models,
# lists what this chapter does and does not report.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **1. The price of a small β.** Precision $P$ is the share of flags that are right, and recall $R$
# the share of patients with reduced benefit who are flagged. Write `f_score`, which gives
# $F_\beta = (1 + \beta^2) P R / (\beta^2 P + R)$ from the counts of right flags `tp`, wrong flags
# `fp` and missed patients `fn`. Then write `fewest_flags`: of 86 patients with reduced benefit, how
# few can a rule flag, with no wrong flag, and still reach the paper's score of 0.77?


# %% tags=["stub"]
def f_score(tp, fp, fn, beta): ...


def fewest_flags(beta): ...


# %% tags=["solution"]
def f_score(tp, fp, fn, beta):
    precision = tp / (tp + fp)
    recall = tp / (tp + fn)
    return (1 + beta**2) * precision * recall / (beta**2 * precision + recall)


def fewest_flags(beta):
    return min(k for k in range(1, 87) if f_score(k, 0, 86 - k, beta) >= 0.77)


# %% tags=["check"]
assert f_score(1, 1, 1, beta=1) == 0.5, "P and R are both 0.5 here."
assert round(f_score(22, 6, 64, beta=0.1), 2) == 0.77, "The paper's counts."
assert fewest_flags(0.1) == 3, "With k flags, 86 - k patients are missed."
assert fewest_flags(1) == 54

# %% [markdown] tags=["exercise"]
# **2. Why weight by frequency?** The pointwise mutual information of a bigram $w$ and an outcome
# $l$ is $\mathrm{PMI}(w, l) = \log (p(l \mid w) / p(l))$, and LMI is $p(w, l)$ times that. Write
# `pmi` for a table of counts, with a row for each bigram and a column for each outcome. Which
# bigram does each score put first for reduced benefit, the outcome 1?

# %% tags=["exercise"]
import numpy as np
import pandas as pd

bigrams = ["heart failure", "renal failure", "blue sweater", "walks daily"]
counts = pd.DataFrame({0: [500, 60, 1, 300], 1: [400, 140, 5, 90]}, index=bigrams)


# %% tags=["stub"]
def pmi(counts): ...


# %% tags=["solution"]
def pmi(counts):
    given = counts.div(counts.sum(axis=1), axis=0)
    prior = counts.sum() / counts.sum(axis=None)
    return np.log(given / prior)


# %% tags=["check"]
assert pmi(counts) is not None, "Return a table like counts."
assert np.isclose(pmi(counts).loc["renal failure", 1], 0.5002, atol=1e-3)
assert pmi(counts)[1].idxmax() == "blue sweater", "PMI favours what is rare."
assert (counts * pmi(counts))[1].idxmax() == "renal failure", "LMI does not."

# %% [markdown] tags=["exercise"]
# **3. Stop a leak.** The features below are pure noise. Yet choosing the best 20 on all patients,
# and only then cross-validating, gives an AUROC far above the 0.5 of chance. Write
# `honest_model`, which returns a `Pipeline` that chooses its 20 features inside each fold, and then
# fits a logistic regression.

# %% tags=["exercise"]
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline

noise = np.random.default_rng(0).normal(size=(200, 5000))
labels = np.arange(200) % 2
best = SelectKBest(k=20).fit_transform(noise, labels)
leaky = cross_val_score(LogisticRegression(), best, labels, scoring="roc_auc").mean()


# %% tags=["stub"]
def honest_model(): ...


# %% tags=["solution"]
def honest_model():
    return Pipeline([("choose", SelectKBest(k=20)), ("model", LogisticRegression())])


# %% tags=["check"]
assert isinstance(honest_model(), Pipeline), "Return a Pipeline."
assert honest_model().fit(noise, labels)[-1].n_features_in_ == 20
honest = cross_val_score(honest_model(), noise, labels, scoring="roc_auc").mean()
assert leaky > 0.75 and abs(honest - 0.5) < 0.12

# %% [markdown] tags=["exercise"]
# **4. Regression to the mean.** Every patient's true ejection fraction (LVEF) rises by 5 points,
# whatever it was. Each reading has a normal error with the standard deviation `error`. Write
# `readings`, which returns an array of baselines and an array of follow-ups. With an error of 5,
# what is the AUROC of the baseline for a measured fall?

# %% tags=["exercise"]
import numpy as np
from sklearn.metrics import roc_auc_score

rng = np.random.default_rng(0)
true_lvef = rng.normal(25, 6, size=20_000)


# %% tags=["stub"]
def readings(true_lvef, error): ...


# %% tags=["solution"]
def readings(true_lvef, error):
    baseline = rng.normal(true_lvef, error)
    follow_up = rng.normal(true_lvef + 5, error)
    return baseline, follow_up


# %% tags=["check"]
assert readings(true_lvef, 5) is not None, "Return two arrays."
baseline, follow_up = readings(true_lvef, 5)
assert abs(np.mean(follow_up - baseline) - 5) < 0.2
fell = follow_up < baseline
assert abs(roc_auc_score(fell, true_lvef) - 0.5) < 0.02, "The truth cannot tell."
assert abs(roc_auc_score(fell, baseline) - 0.72) < 0.02, "But its reading can."

# %% [markdown] tags=["exercise"]
# **5. Plan a validation.** From $n$ flags, a precision $P$ has a 95% interval of about
# $P \pm 1.96 \sqrt{P (1 - P) / n}$. How many recipients must a study have, if a share `rate` of
# them is flagged and the interval is to be $P$ ± `margin`? Round up the number of flags, and then
# that of recipients.

# %% tags=["exercise"]
import math


# %% tags=["stub"]
def recipients_needed(precision, margin, rate): ...


# %% tags=["solution"]
def recipients_needed(precision, margin, rate):
    flags = math.ceil(1.96**2 * precision * (1 - precision) / margin**2)
    return math.ceil(flags / rate)


# %% tags=["check"]
assert recipients_needed(0.5, margin=0.1, rate=1) == 97
assert recipients_needed(0.79, margin=0.05, rate=0.14) == 1822
