# %% [markdown]
# # CRT: who will not benefit from the device?
#
# Cardiac resynchronization therapy (CRT) implants a pacemaker that makes a failing heart's chambers
# beat together. About a third of recipients do not improve. Hu et al. (2019) trained a model on the
# health records and notes of 990 recipients, to flag before the implant those who will have
# *reduced benefit*: a weaker heart, or death within 18 months. They report that it finds a quarter
# of them, and that 79% of its flags are right: its *precision*.
# **How far can that result be trusted?**

# %% tags=["recorded"]
from second_opinion import audit, crt, report

record, found = audit.load_record(), report.Page("simulated")
checks = record.claims.query("study == 'crt' and evidence == 'arithmetic'").set_index("id")
described = checks.query("section == 'do-the-printed-figures-agree'")["verdict"]
printed = checks.loc["crt-precision-above-chance"]
moved = record.row(study="crt", model="selected/highest-risks", metric="precision")
flagged = crt.confusion_matrices().eval("tp + fp").max()
found.say(
    "We know of no open CRT cohort, so cannot retest the model. But the paper's figures can be "
    f"checked against each other. The precision rests on {flagged} flagged patients, which leaves "
    f"it anywhere from {printed['low']:.2f} to {printed['high']:.2f}"
    + (", though clearly above chance. " if printed["verdict"] == "consistent" else ". ")
    + f"Of the figures that describe the cohort, {(described == 'inconsistent').sum()} do not "
    "follow from others in the paper; none of them enters that score. "
    "And since everyone in such a cohort has the device, a model can learn who does badly, but "
    "not who gains from it.",
    lead="What we found, in the recorded full run.",
)
shown = checks.loc[["crt-abstract-died", "crt-p-qrs", "crt-precision-above-chance"]]
found.table(
    shown[["claim", "ours", "verdict"]].reset_index(drop=True),
    "Three of the checks: a percentage, a p-value and the precision, each recomputed from other "
    "figures in the paper. All the checks are under Verdicts.",
    data="published",
    digits=2,
    recorded=True,
)
test_set = record.select(study="crt", model="selected").set_index("metric")["estimate"]
ceiling = record.row(study="crt", model="truth", metric="auroc")["estimate"]
found.say(
    "The method's AUROC, a score of ranking on which 0.5 is chance and 1 is perfect, is "
    f"{test_set['auroc']:.2f}; the patients' true risks score {ceiling:.2f}. Tuned for precision "
    f"as in the paper, the model finds {test_set['recall']:.0%} of the patients with reduced "
    "benefit. If it flags as many as the paper's did, the choice of test patients alone moves its "
    f"precision from {moved['low']:.2f} to {moved['high']:.2f} (95% of splits).",
    lead="In a simulated hospital of the same size.",
)

# %% [markdown]
# The rest of this page is computed by the code that you see, from these parameters.

# %% tags=["parameters"]
cohort = "simulated"  # or the path of a folder of your own tables
recipients = 2641  # CRT recipients in the simulated hospital
notes = 8  # clinic notes for each of its included patients; the paper has 75
beta = 0.1  # the weight of recall in the F-score
dimensions = 50  # length of a word vector
repeats = 4  # each repeat makes five 80/20 splits
control_repeats = 1  # how many of those repeats the costlier controls use
real_notes = False  # also run on MTSamples; needs: second-opinion fetch clinical-notes
end = ""  # for your tables: the extract's last day, as YYYY-MM-DD
date_order = ""  # for your tables: day-first or month-first, if the dates do not tell
columns = {}  # for your tables: our column names to yours
labels = {}  # for your tables: your labels to ours
seed = 0  # fixes everything random

# %%
import pandas as pd

from second_opinion import audit, crt, report
from second_opinion.audit.disclosure import SMALLEST
from second_opinion.evaluation import bootstrap

page = report.Page("simulated" if cohort == "simulated" else "own")
smallest = SMALLEST if page.private else 1  # the least count that this page may reveal
paper = crt.paper_figures()

# %% [markdown]
# ## The data
#
# The study starts from a hospital's raw tables: patients, procedures and notes, and where they
# exist diagnoses, encounters, labs and medications. The paper's are private, so we simulate a
# hospital, or read [your own](../book/own-data/crt.md).
#
# Each simulated patient has two hidden states: *frailty*, and the *reserve* that pacing can
# recover. They drive the outcome, and leave noisy traces in the codes, labs and notes. The
# simulator aims at the paper's cohort and its Table 2, and was never adjusted towards its scores.
# **It tests the method, and says nothing about patients.**

# %%
if page.private:
    records = crt.read_records(cohort, date_order=date_order, columns=columns, labels=labels)
else:
    hospital = crt.simulate_hospital(recipients, notes, seed)
    records = crt.read_hospital(hospital)

# %% [markdown]
# ### Findings from text
#
# The outcome is measured by the left ventricular ejection fraction (LVEF): the share of its blood
# that the heart's main chamber pumps out with each beat. It is found only in the text of reports.
# So are four things that the guidelines use to select patients:
#
# - **QRS duration:** how long each beat's signal takes to cross the heart, on an ECG.
# - **Left bundle branch block (LBBB):** a fault in that signal's path, which pacing can bypass.
# - **Sinus rhythm:** the heart's normal rhythm.
# - **NYHA class:** the New York Heart Association's grade of symptoms, from I to IV.
#
# Our rules for reading them have to tell a measurement from a goal, a denial or an earlier result.

# %%
passage = (
    "LVEF is 25-30%; the prior study showed an EF of 40%. Goal EF above 35%. RVEF 45%. "
    "Sinus rhythm, QRS 0.16 s, no LBBB. NYHA class II-III."
)
findings = crt.extract_findings(passage)

# %%
read = [
    (passage[f.start : f.end], report.crt.FINDINGS[f.concept], f.value, f.historical)
    for f in findings
]
page.table(
    pd.DataFrame(read, columns=["words", "finding", "value", "earlier result"]),
    "What the rules read from that invented passage. They pass over the goal, and the right "
    "ventricle's RVEF.",
    data="simulated",
    digits=1,
)

# %% [markdown]
# ### The cohort
#
# The implant is dated by the first CRT procedure code. The **baseline** LVEF is the last one in the
# 60 days before it, and the **follow-up** is the one closest to 12 months after, from 6 to 18
# months. A patient has **reduced benefit** if the follow-up is below the baseline, or if they die
# within 18 months.

# %%
page.figure(
    report.crt.timeline(crt.example_patient()),
    "One patient. Only an LVEF inside a window can count, and only what lies left of the implant "
    "may be used to predict.",
    "A timeline of one patient's notes and LVEF values, with the two windows shaded.",
    data="simulated",
)

# %% [markdown]
# We read every note, apply the paper's three exclusions, and set a fifth of the patients aside for
# the test.

# %%
records = crt.with_findings(records)
study = crt.build_cohort(records, end)
y, counts = study.patients["reduced_benefit"].to_numpy(int), study.counts
train, test = crt.split_patients(y, seed, cohort)
past = crt.before_implant(records, study)

# %%
if not crt.small([*study.flow["removed"].tail(3), *counts.values()], smallest):
    page.figure(
        report.crt.flow_diagram(study.flow, counts),
        "Who was included. The paper went from {eligible:,.0f} to {included:.0f}, of whom "
        "{died:.0f} died and {lvef_fell:.0f} had a fall in LVEF.".format(**paper),
        "A flow diagram from all recipients, through three exclusions, to three outcomes.",
    )
else:
    page.say(f"{len(y):,} patients are included, and {y.sum():,} of them had reduced benefit.")

# %% tags=["remove-input"]
if not page.private:
    truth = hospital.truth[hospital.truth["included"]]
    agreement = crt.agreement_with_truth(study.patients, truth)
    page.say(
        f"Of the {len(truth):,} patients that the simulator meant to include, {agreement:.1%} come "
        "out of the raw tables with the right implant day, LVEFs and outcome."
    )

# %% [markdown]
# The folded table counts the rows of every table at every step.

# %% tags=["remove-input", "hide-output"]
page.flow(past.flow, "Each step that dropped or changed rows, from the files to the features.")

# %% [markdown]
# ## The method
#
# ### Features
#
# A feature is a number that the model may use, and comes from before the implant day only. The
# **structured** ones are:
#
# - **Demographics:** age, sex and race.
# - **Diagnoses:** each code, and every level above it in the Clinical Classifications Software
#   (CCS) hierarchy.
# - **Medications:** each drug and its classes.
# - **Encounters:** type, length of stay and number of diagnoses of the last five, and their means.
# - **Labs:** for each test, how many results, how many abnormal, the latest and its trend.
# - **Cardiology:** the five findings from text, each with its latest value and trend.
#
# Notes give two more groups. **Bigrams** are pairs of neighbouring words, once numbers and
# stop words such as "the" are removed. For each outcome $l$ we keep the 100 bigrams $w$ with the
# highest local mutual information,
#
# $$\mathrm{LMI}(w, l) = p(w, l) \log \frac{p(l \mid w)}{p(l)},$$
#
# which is large for a bigram that is both common and much more common with that outcome.
#
# For **note vectors**, word2vec first learns a vector $e_w$ for each word, such that words used
# alike get similar vectors. A note's vector averages them, weighting each word by its count (tf)
# and its rarity (idf). A patient's vector is the mean over their notes.
#
# $$v = \frac{\sum_w \mathrm{tf}_w \mathrm{idf}_w \, e_w}{\sum_w \mathrm{tf}_w \mathrm{idf}_w}.$$
#
# LMI looks at the outcome, so it must never see the patients that it is judged on. Everything that
# is learnt from the patients (LMI, idf, scaling, and which codes are common enough to keep) is
# therefore a scikit-learn transformer, fitted afresh on each training set. A missing value takes
# the training mean. Only word2vec (gensim's continuous bag of words) is trained just once, and it
# sees no outcome.

# %%
features = crt.make_features(past, train, dimensions, seed)
pipeline = crt.feature_pipeline(features).fit(features.table.iloc[train], y[train])

# %%
widths = {group: at.stop - at.start for group, at in pipeline["groups"].output_indices_.items()}
page.table(
    pd.Series(widths, name="features")[features.groups].rename_axis("group"),
    f"Features kept for the {len(train):,} training patients. word2vec learnt from the notes of "
    f"{features.corpus}.",
    not_counts=["features"],
)

# %% [markdown]
# ### Choosing a model
#
# A flag could deny someone a device that would have helped, so the paper favours precision $P$, the
# share of flags that are right, over recall $R$, the share of reduced benefit that is flagged:
#
# $$F_\beta = \frac{(1 + \beta^2) P R}{\beta^2 P + R}, \qquad \beta = 0.1.$$
#
# Four kinds of classifier are compared on the training patients: logistic regression (LR), a
# support vector machine (SVM), a random forest and gradient boosting (XGBoost). In **3-fold
# cross-validation**, each third of those patients gets its risks from a model fitted on the other
# two. A patient is flagged if their risk reaches a **threshold**, and each setting gets the
# threshold with the best $F_\beta$.
#
# We also give the **AUROC**, which needs no threshold: the chance that a patient
# with reduced benefit is given a higher risk than one who benefited.

# %%
chosen = crt.select_model(features, y, train, beta, seed)

# %%
name = report.style.label(chosen.model)
page.table(
    chosen.table.round(2),
    f"The search, best first: {name} is chosen, at a threshold of {chosen.threshold:.2f}. These "
    "scores are optimistic, since each is the best of many thresholds.",
    digits=2,
)

# %% [markdown]
# ## The paper's results, rerun
#
# ### Who had reduced benefit
#
# The paper's Table 2 compares the two outcome groups before the implant. A
# [table of definitions](../book/own-data/crt.md) says which codes, labs and drugs make each row.

# %%
ours = crt.table_2(crt.traits(past.tables, past.definitions), y, smallest)
printed_table = crt.recomputed_table_2()

# %%
page.table(
    report.crt.table_2(ours, printed_table),
    f"Means, or percentages, for {len(y):,} patients, with the published figures on the right. "
    "Tests are χ² and Welch's t. A dash is a figure that is unknown or withheld.",
    digits=1,
)

# %% [markdown]
# ### The test set
#
# Now the chosen model meets the test patients. The paper gives no threshold, so we
# show ours and 0.5. A small $\beta$ can push ours so high that almost nobody is flagged, as
# [a later section](#how-sure-is-the-precision) explains.

# %%
risk = crt.predict_test(features, y, (train, test), chosen, seed)
points = crt.disclosable(y[test], risk, smallest, [chosen.threshold, 0.5], beta)
shown = crt.nearest_thresholds(points, chosen.threshold, 0.5)
scores = {t: crt.scores_at(y[test], risk, t, beta) for t in shown}
ranking = bootstrap(y[test], risk).loc[["auroc", "auprc"]]

# %%
page.table(
    report.crt.test_scores(scores, paper),
    f"{name} on {page.count(len(test))} test patients, with 95% intervals, beside the paper's "
    "scores on its own patients."
    + page.private
    * " A threshold that would reveal a count below 11 gives way to the nearest.",
    digits=2,
)

# %% tags=["remove-input"]
for threshold, at in points.loc[list(scores)].to_dict("index").items():
    flags = at["tp"] + at["fp"]
    page.say(
        f"At {threshold:.2f} the model flags {flags} of them: {at['tp']} rightly and {at['fp']} "
        "wrongly." + " That is too few to judge its precision by." * (flags < 10)
        if flags
        else f"At {threshold:.2f} the model flags nobody, so it has no precision."
    )

# %% [markdown]
# The curves show every threshold at once. The simulator also knows each patient's **true risk**. On
# average no model can beat it, and none should reach it, since the tables show the hidden states
# only through noise.

# %%
curves = {chosen.model: points}
if not page.private:
    true_risk = hospital.truth["risk"][study.patients.index].to_numpy()
    curves["True risk"] = crt.operating_points(y[test], true_risk[test], beta=beta)
    ceiling = bootstrap(y[test], true_risk[test]).loc[["auroc", "auprc"]]
page.figure(
    report.crt.curves(curves, chosen.threshold, paper),
    "As in the paper's Figure 2. The false positive rate is the share flagged of those who "
    "benefited. The area under the ROC curve is the AUROC: "
    f"{report.interval(*ranking.loc['auroc'], 2)} for the model"
    + ("" if page.private else f", and {report.interval(*ceiling.loc['auroc'], 2)} for true risk")
    + ".",
    "Precision against recall, and recall against the false positive rate, on the test patients.",
)

# %% [markdown]
# ### Move the threshold
#
# As in the paper's Figure 3, each mark is a patient. Lower the threshold to see what more recall
# costs.

# %%
if len(points):
    page.explorer(
        {"Flag a risk of at least": list(points.index)},
        report.crt.threshold_frames(points),
        "The test patients at each threshold. To pick one here would be to tune on the test set.",
        start=(shown[-1],),
    )

# %% [markdown]
# ### Which phrases go with reduced benefit?
#
# The paper's Table 3 ranks bigrams by LMI. In a simulation the ranking can only find what was
# planted, or chance. A phrase is listed only if 11 or more patients share it.

# %%
phrases = crt.top_bigrams(features, y, train).head(20)

# %%
phrases = phrases.reindex(range(20))
phrases["the paper's bigram"] = audit.published("crt_bigrams")["bigram"]
page.table(
    phrases,
    "The top bigrams of the training patients, beside the published ones. The paper says that it "
    "removed numbers, but its list holds some.",
    digits=2,
)

# %% [markdown]
# ## The second opinion
#
# ### Do the printed figures agree?
#
# A table's two groups must pool to its overall column, and its p-values must follow from its
# percentages and means. The paper gives no count for each row, so these checks assume complete
# data; missing values could explain a small gap.

# %%
page.table(
    report.crt.rechecked_table_2(printed_table),
    "The paper's Table 2 against itself, by uncorrected χ² and by t-tests with the overall SD.",
    data="published",
    digits=2,
)

# %% tags=["remove-input"]
missed = printed_table.query("p == '<0.001' and recomputed_p >= 0.001").index
readings = crt.lvef_readings()
page.say(
    f"{len(missed)} rows are marked p < 0.001 but do not reach it: {'; '.join(missed)}.",
    lead="The p-values.",
)
page.say(
    f"The abstract has {paper['abstract_died_percent']}% dead and "
    f"{paper['abstract_lvef_fell_percent']}% with a lower LVEF, while the results have "
    f"{paper['died'] / paper['included']:.1%} and {paper['lvef_fell'] / paper['included']:.1%}: "
    "the two seem to have been swapped.",
    lead="The outcomes.",
)
page.say(
    f"ACE inhibitors or ARBs are taken by {paper['ace_arb_percent']}% in the text and "
    f"{printed_table['all']['ACE inhibitor or ARB']}% in the table.",
    lead="The drugs.",
)
page.say(
    f"It is printed as {printed_table['all']['LVEF (%)']}. The groups pool to "
    f"{readings['pooled_mean'].iloc[0]:.1f}, or to {readings['pooled_mean'].iloc[1]:.1f} if the "
    "reduced-benefit mean leaves out those who died.",
    lead="The mean LVEF.",
)
page.say("None of these figures enters the model's test scores.")

# %% [markdown]
# ### How sure is the precision?
#
# The paper prints four scores and no interval. But few sets of true and false positives (TP, FP)
# and negatives (TN, FN) round to all four, so we can recover the counts.

# %%
matrices, few = crt.confusion_matrices(), crt.f_beta_of_few(3)

# %%
page.table(
    report.crt.with_intervals(matrices, "precision (95% interval)", digits=2).rename(
        columns={cell: cell.upper() for cell in ("tp", "fp", "fn", "tn")}
    ),
    f"Every result for {paper['test_patients']:.0f} test patients that fits the printed scores.",
    data="published",
)

# %%
page.say(
    f"Random flags would have a precision of {paper['reduced_benefit'] / paper['included']:.2f}. "
    f"With so small a β the score hardly rewards recall: flagging three patients correctly and "
    f"nobody else scores {few:.3f}, {'above' if few > paper['f_beta'] else 'below'} the paper's "
    f"{paper['f_beta']}. So a search on it can favour a model that flags almost no one."
)

# %% [markdown]
# ### How much does one split matter?
#
# Another test set would give other scores. To see how different, we hold the model's settings fixed
# and refit it on other 80/20 splits of all the patients. One rule flags at the chosen threshold;
# another flags the highest 14% of risks, as many as the paper's model did. Look at the spread: from
# here on the level is a little optimistic, since the settings were chosen on patients who now take
# their turn in the test set.

# %%
splits = crt.many_splits(y, repeats, seed)
settings = {"risk": chosen.best[chosen.model]}
risks = crt.predict(features, y, splits, settings, seed)["risk"]
spread = crt.split_scores(y, risks, chosen)

# %%
page.table(
    spread.groupby("rule").agg(["mean", "std"]).round(2).rename(columns={"std": "SD"}),
    f"Mean and standard deviation (SD) over {len(splits)} splits. A split that flags nobody has "
    "no precision.",
    digits=2,
)

# %%
if not page.private:  # one split's precision can give away a small count
    least, most = spread.loc["highest risks", "precision"].agg(["min", "max"])
    page.figure(
        report.crt.split_spread(spread, chosen.model),
        f"{len(splits)} splits of the same patients; darker marks hold several. Flagging as many "
        f"as the paper did, precision runs from {least:.2f} to {most:.2f}.",
        "A scatter plot of precision against recall, with one point for each split and rule.",
    )

# %% [markdown]
# ### Is gradient boosting best?
#
# It won the paper's search. But a score that rests on a few flagged patients is a noisy judge, so
# we compare the classifiers by AUROC, which uses everyone. Each difference is paired: a resample
# draws the same patients for both models.

# %%
some = crt.many_splits(y, control_repeats, seed)
models = crt.compare_models(features, y, some, chosen, seed)

# %%
ahead, behind = (models["gap_low"] > 0).sum(), (models["gap_high"] < 0).sum()
aurocs = report.crt.with_intervals(models, "AUROC")
page.table(
    report.crt.with_intervals(aurocs, "difference from XGBoost", "gap_"),
    f"Each classifier at its best settings, averaged over {len(some)} splits, with 95% intervals. "
    + (
        f"Of the other three, XGBoost is clearly ahead of {behind} and clearly behind {ahead}."
        if ahead or behind
        else "None differs clearly from XGBoost."
    ),
)

# %% [markdown]
# ### What does the record add?
#
# Is the whole health record worth more than a few known predictors? The paper makes no such
# comparison. We start from two simple models: the baseline LVEF alone, and the criteria that the
# guidelines already use (LVEF, QRS, LBBB, NYHA class, rhythm and the cause of the heart failure).
# To each we add one group of features at a time, in a logistic regression with a fixed ridge
# penalty.

# %%
gains = crt.added_value(features, y, some)

# %%
clear = gains.query("baseline == 'guideline criteria' and low > 0")["group"]
page.figure(
    report.crt.added_value(gains),
    "Paired gains with 95% intervals. Over the guideline criteria, the interval is above zero "
    f"for: {', '.join(clear) or 'no group'}.",
    "Two panels of intervals, with one row for each group of features.",
)
page.download(gains, "added-value", "The numbers behind these panels:")

# %% [markdown]
# ### Is it regression to the mean?
#
# The baseline LVEF is both a predictor and the level from which a fall is measured. A reading that
# is too high by chance tends to be followed by a lower one, so measurement error alone makes the
# baseline "predict" a fall. This is **regression to the mean**. It cannot make the baseline predict
# death, so we score the two outcomes apart.

# %%
alone = crt.baseline_alone(study.patients)
population = crt.simulate_patients(100_000, seed)
artefact = crt.regression_to_the_mean(population)

# %%
page.table(
    alone,
    "AUROC of the baseline LVEF alone, for each outcome against the patients who benefited. Above "
    "0.5, a higher baseline goes with that outcome.",
    digits=2,
)
page.say(
    f"In {len(population):,} simulated recipients, the true LVEF has an AUROC of "
    f"{artefact['true']:.2f} for a fall, and the measured one {artefact['measured']:.2f}: the "
    "difference is all measurement error. The paper's own means imply an AUROC of "
    f"{readings['AUROC'].min():.2f} to {readings['AUROC'].max():.2f} for the baseline alone, "
    "depending on whether its LVEF row covers those who died."
)

# %% [markdown]
# ### What would leakage add?
#
# **Leakage** is any way in which the test patients shape the model. The paper says that its test
# set was used at no step of model building, and we have no reason to doubt it. But ranking bigrams
# on all patients *before* splitting is an easy mistake in a study like this, so we make it on
# purpose. We then repeat it with shuffled outcomes, which leave nothing to learn.

# %%
leak = crt.leakage(features, y, control_repeats, seed)

# %%
page.table(
    report.crt.leakage(leak),
    "AUROC of a model on bigrams alone, by when they are selected. With shuffled outcomes, an "
    "honest one differs from 0.5 only by chance.",
)

# %% [markdown]
# ### Can the risks be taken at their word?
#
# A risk that is shared with a patient must be calibrated: of those told 70%, about 70% should have
# the outcome. Here each patient's risk comes from a model that did not see them.

# %%
held_out = crt.once_each(risks)
calibration = crt.calibration_scores(y, held_out)

# %%
page.figure(
    report.figures.calibration({chosen.model: crt.calibration_bins(y, held_out, smallest)}),
    f"Calibration in {len(y):,} patients. The slope is "
    f"{report.interval(*calibration.loc['calibration_slope'], 2)}: 1 is ideal, less means that the "
    "risks are too extreme, and more that they are too timid.",
    "The observed share with reduced benefit against the predicted risk, beside the diagonal.",
)

# %% [markdown]
# A **decision curve** asks whether acting on the flags does more good than harm. To flag at a risk
# $t$ is to say that a false flag costs $t / (1 - t)$ times what a true one gains, so the net
# benefit for $n$ patients is
#
# $$\frac{\mathrm{TP}}{n} - \frac{\mathrm{FP}}{n} \cdot \frac{t}{1 - t}.$$

# %%
page.figure(
    report.crt.decision_curve(crt.decision_curve(y, held_out, smallest), chosen.model),
    "The model is of use where its line is above both others. A reader who shares the paper's fear "
    "of false flags should look at the right-hand end.",
    "Net benefit against the threshold for the model, for flagging all and for flagging none.",
)

# %% [markdown]
# ### Does it work alike by sex and race?
#
# Most of the paper's patients are white men, and it reports no result by group. A cohort of this
# size can say little about the smaller groups, as the width of their intervals shows.

# %%
groups = crt.by_group(study.patients, held_out)

# %%
page.table(
    report.crt.with_intervals(groups, "AUROC (95% interval)", digits=2),
    "Each group's size, its observed share with reduced benefit, its mean predicted risk, and the "
    "AUROC within it. Groups with fewer than 11 patients of either outcome are pooled.",
    digits=2,
)

# %% [markdown]
# ### Two limits that the authors disclose
#
# **Only survivors needed a follow-up LVEF.** That rule excludes some survivors and nobody who died,
# so it makes reduced benefit more common, and precision rises with how common the outcome is. A
# simulation can look at the patients who were left out.

# %%
enriched = crt.enrichment(population)

# %%
page.table(
    enriched,
    f"Shares of {len(population):,} recipients. The precision is of one fixed rule, which flags "
    "the highest true risks.",
    data="simulated",
    digits=2,
)

# %% [markdown]
# **Everyone was treated.** "Reduced benefit" is a bad outcome *with* the device, which is not the
# same as no gain *from* it: a frail patient may do badly with it, and worse without. Here are two
# worlds. In A, the device works only through a patient's reserve. In B, it divides everyone's odds
# of a bad outcome by three.

# %%
page.table(
    crt.device_effect(population),
    "The risk of death or a fall in LVEF. The worlds differ on what the flagged patients gain, yet "
    "a hospital's records hold only the first column, and so are the same in both.",
    data="simulated",
    digits=2,
)

# %% [markdown]
# ### The parts on real notes
#
# Simulated notes are tidier than real ones. The full profile therefore runs the text steps on
# MTSamples, an open collection of sample medical transcriptions. First the rules read their
# findings. Then, since these notes have no outcomes, bigrams and note vectors are asked to tell
# which notes are filed under surgery.

# %%
if real_notes:
    from second_opinion.runtime import datasets
    from second_opinion.runtime.jobs import cached

    folder = datasets.locate("clinical-notes")
    samples = cached(crt.read_mtsamples, path=folder / "mtsamples.rda")
    extraction = crt.agreement(samples)
    texts, surgical = crt.specialty_task(samples, dimensions, seed)
    real_scores = crt.text_scores(texts, surgical, crt.many_splits(surgical, 1, seed))
    real_leak = crt.leakage(texts, surgical, 1, seed)

# %%
if real_notes:
    page.table(
        extraction.replace({"concept": report.crt.FINDINGS}).rename(columns={"concept": "finding"}),
        "The rules against model-labelled passages, which no clinician has checked. The rules "
        "were written with these passages in view, so expect less on new notes.",
        data="real",
        digits=2,
    )
    size = f"{len(surgical):,} notes, {surgical.sum()} of them surgical"
    page.table(real_scores, f"Cross-validated AUROC for {size}.", data="real", digits=2)
    caption = "AUROC on these notes when the bigrams are selected honestly, and when they leak."
    page.table(report.crt.leakage(real_leak), caption, data="real")
else:
    page.say(
        "This build leaves that out. To include it, run 'second-opinion fetch clinical-notes' and "
        "build with '-p real_notes true'."
    )

# %% [markdown]
# ### Verdicts
#
# Each verdict follows from its stated rule. "Consistent" and "inconsistent" judge the paper's
# figures against each other. A claim about its patients is not testable without them.

# %% tags=["hide-input"]
rows, everyone = crt.result_rows, {"n": len(y), "events": y.sum()}
tested = {"n": len(test), "events": y[test].sum()}
gaps = models.filter(like="gap_").set_axis(["estimate", "low", "high"], axis=1).dropna()
parts = [
    rows(pd.concat([scores.get(chosen.threshold), ranking]), "selected", "{}", **tested),
    rows(models, "{}", "auroc", **everyone),
    rows(gaps, "{}", "auroc_less_xgboost", **everyone),
    rows(gains.set_index(["baseline", "group"]), "lr/{}", "auroc_gain", **everyone),
    rows(alone, "baseline-lvef/{}", "auroc"),
    rows(leak, "lr/bigrams-{}", "auroc_inflation", **everyone),
    rows(calibration, "selected", "{}", **everyone),
    rows({"died_enrichment": enriched["died"].diff().iloc[-1]}, "truth", "{}"),
]
keys = {"cohort": "own" if page.private else "simulated", "task": "reduced_benefit"}
by_split = None
if not page.private:
    ranges, by_split = crt.split_rows(spread)
    by_split = by_split.assign(seed=seed, **keys)
    parts += [
        ranges.assign(**everyone),
        rows(counts, "cohort", "{}"),
        rows(ceiling, "truth", "{}", **tested),
        rows(groups, "selected/{}", "auroc"),
    ]
results = pd.concat(parts).assign(**keys)
claims = crt.arithmetic_claims() + crt.model_claims(results, simulated=not page.private)
if real_notes:
    sizes = {"task": "specialty", "n": len(surgical), "events": surgical.sum()}
    agreed = extraction.set_index("concept")
    parts = [
        rows(real_scores, "lr/{}", "auroc", **sizes),
        rows(real_leak, "lr/bigrams-{}", "auroc_inflation", **sizes),
        rows(agreed["precision"], "extractor/{}", "label_precision", task="findings"),
        rows(agreed["recall"], "extractor/{}", "label_recall", task="findings"),
    ]
    results = pd.concat([results, pd.concat(parts).assign(cohort="clinical-notes")])
audit.save_run("crt", results, claims, by_split, [*counts, "label_precision", "label_recall"])
page.claims(claims)

# %% [markdown]
# ## Departures and limits
#
# - **The data** is simulated, or yours. The paper's is private.
# - **The code** is our own. The paper links to the authors', but we could not obtain it.
# - **Extracted values** were each checked by eye in the paper. The simulator's are known, and you
#   can [export and correct](../book/own-data/corrections.md) your own.
# - **An ECG** that names no LBBB, or no sinus rhythm, is taken to show none.
# - **Drug classes** come from a table that you can replace, not from RxNorm.
# - **The threshold, the grid and the vectors' length** are not given in the paper. We choose the
#   threshold by cross-validation, and the grid is in `crt.selection`.
# - **A trend** is not defined there. Ours is the latest value less the mean of the earlier ones,
#   since a slope is unstable when two dates are close.
# - **word2vec** learns from excluded patients' notes, so that it sees no test patient.
# - **The test set** is a fifth of the cohort, stratified by outcome. The paper has 200 of 990.
#
# Our results have limits of their own.
#
# - **The simulator** sets how well any model does here. It makes no sex or race harder to predict,
#   so it cannot show unfairness.
# - **The search** is often a near tie, so rounding on another CPU can change the chosen model and
#   its test scores.
# - **Intervals** resample patients but do not refit, so they leave out the luck of training.
# - **If excluded patients have too few notes,** word2vec also reads the training patients' notes,
#   without their outcomes. The later splits then hold out some patients whose words it has seen.
#
# The [TRIPOD+AI checklist](../book/tripod/crt.md) lists what is and is not reported, and the
# [methods page](../book/methods.py) explains the ideas that the chapters share.
#
# ## Exercises
#
# **1. The price of a small β.** Of 86 patients with reduced benefit, how many must a rule flag,
# with no false flag, to reach the paper's $F_\beta$ of 0.77? Try β of 0.1, 0.5 and 1.

# %% tags=["solution"]
for b in (0.1, 0.5, 1):
    needed = next(k for k in range(1, 87) if crt.f_beta(k, 0, 86 - k, b) >= 0.77)
    print(f"β = {b}: {needed} patients")

# %% [markdown]
# **2. Plan a validation.** If the true precision is 0.79, how many flagged patients bring its 95%
# interval within ±0.05? If the model flags 14% of recipients, how large is that study?

# %% tags=["solution"]
from statsmodels.stats.proportion import samplesize_confint_proportion

flags = samplesize_confint_proportion(0.79, 0.05)
page.say(f"About {flags:.0f} flagged patients, and so about {flags / 0.14:,.0f} recipients.")

# %% [markdown]
# **3. Your own pipeline.** Put a logistic regression after the feature transformers for the labs
# and the note vectors, and cross-validate it on the training patients with scikit-learn's own
# function.

# %% tags=["solution"]
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

steps = (
    crt.feature_pipeline(features, ["labs", "note vectors"]),
    crt.make_classifier("lr", {"C": 0.03}),
)
folds = cross_val_score(
    make_pipeline(*steps), features.table.iloc[train], y[train], cv=3, scoring="roc_auc"
)
page.say(f"The mean AUROC over three folds is {folds.mean():.2f}.")

# %% [markdown]
# **4. A stricter outcome.** In the simulated `population`, call a survivor a responder only if the
# LVEF rises by 5 points or more. How many survivors change class? Does the baseline still predict
# the outcome?

# %% tags=["solution"]
from second_opinion.evaluation import auroc

alive = population[~population["died"]]
no_response = alive["follow_up_lvef"] - alive["baseline_lvef"] < 5
changed = (no_response != alive["lvef_fell"]).mean()
stricter = auroc(no_response, alive["baseline_lvef"])
page.say(
    f"{changed:.0%} change class. The baseline's AUROC is {stricter:.2f}, against "
    f"{artefact['measured']:.2f} before: any outcome that is a change from the "
    "baseline shares its error."
)

# %% [markdown]
# **5. The best possible F-score.** Flag the included patients of `population` by their true risk.
# What is the best $F_\beta$, and what share of reduced benefit is then found?

# %% tags=["solution"]
kept = population[population["included"]]
by_threshold = crt.operating_points(kept["reduced_benefit"], kept["risk"])
best = by_threshold.nlargest(1, "f_beta").iloc[0]
page.say(
    f"Fβ is {best['f_beta']:.2f} at a threshold of {best.name:.2f}, with a precision of "
    f"{best['precision']:.2f} and a recall of {best['recall']:.2f}."
)
