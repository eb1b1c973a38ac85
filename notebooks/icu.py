# %% [markdown]
# # ICU: does a second opinion improve prediction?
#
# An intensive care unit (ICU) records vital signs and laboratory values every hour. From them, a
# model can estimate who will die, who is about to deteriorate, and how long each patient will stay.
# Gao et al. (2020) proposed **Dr. Agent**: a neural network that reads the stay hour by hour. Two
# reinforcement-learning agents, like a doctor and a colleague giving a second opinion, choose which
# earlier hour it should *skip* back to and build on. The authors report that it beats six other
# models, the *baselines*, on four tasks in the MIMIC-III database.
# **Is the lead real, and do the agents earn it?**

# %% tags=["recorded"]
from second_opinion import audit, icu, report

record, opening = audit.load_record(), report.Page("real")
deaths = record.select(study="icu", task="mortality")
deaths = deaths[deaths.cohort == deaths.cohort.iloc[0]]
found = deaths.set_index(["model", "metric"], drop=False)
rival = icu.smallest(deaths, "auroc_lead", icu.BASELINES)
trees, chance = found.loc["xgboost", "auroc_lead"], found.loc["dr-agent/random-skip", "auroc_lead"]
opening.say(
    f"We predicted hospital death in other data, from {report.icu.name(deaths.cohort.iloc[0])}. "
    "Dr. Agent's AUROC, a score of ranking on which a coin gets 0.5 and perfection 1, was "
    f"{report.icu.value(found.loc['dr-agent', 'auroc'])}. That is "
    f"{report.icu.judge(rival, icu.MARGIN)} {report.style.label(rival.model)}, the best baseline, "
    f"and {report.icu.judge(trees, icu.MARGIN)} XGBoost, which the paper's main text does not try. "
    f"With the agents' skips it is {report.icu.judge(chance, icu.MARGIN)} with random ones: the "
    f"difference is {report.icu.value(chance, 4)}. Our own ensemble, with more design effort, "
    f"reaches {found.estimate['ensemble', 'auroc']:.3f}.",
    lead="What we found, in the recorded full run.",
)
stand_ins = []
for task, metric in {"sepsis": "auprc", "hospital_stay": "kappa"}.items():
    rival = icu.smallest(record.select(study="icu"), f"{metric}_lead", icu.BASELINES, task)
    if rival is not None:
        stand_ins.append(
            f"{report.icu.judge(rival)} the best baseline ({report.style.label(rival.model)}) for "
            f"{report.icu.name(task)}, by {report.icu.name(metric).split()[0]}"
        )
lag = record.select(study="icu", task="planted_lag", model="dr-agent").set_index("metric").estimate
opening.say(
    f"In hourly prediction, trained just once, Dr. Agent was {', and '.join(stand_ins)}. "
    * bool(stand_ins)
    + "In a simulation where one skip in ten is right, an agent picks it "
    f"{lag['true_lag_primary/hourly']:.0%} of the time if it learns from an outcome at every hour, "
    f"and {lag['true_lag_primary/whole stay']:.0%} if from one outcome a stay, as with death."
)
opening.table(
    report.icu.table(
        deaths[deaths.model.isin([*icu.MODELS, "ensemble"])],
        ["auroc", "average_precision", "auroc_lead"],
    ).rename(columns={"lead in AUROC": "Dr. Agent's lead in AUROC"}),
    f"{report.icu.title(deaths)}, with 95% intervals from {deaths.n.iloc[0]:,.0f} test stays. "
    "A lead below 0 favours the other model. This is not the paper's cohort.",
    data="simulated" if deaths.cohort.iloc[0] == "simulated" else "real",
    recorded=True,
)

# %% [markdown]
# The code below runs from these parameters. The defaults are a rehearsal on a simulator that takes
# a minute or two, and stops the networks long before they are fully trained. `--profile full` is
# the real study. Where a build on open or simulated data does not rerun a part of that study, the
# page shows its saved results, marked *recorded*.

# %% tags=["parameters"]
cohort = "physionet-2012"  # or physionet-2019, mimic-iii-demo, or simulated: a quick playground
further_cohorts = ["physionet-2019", "simulated", "mimic-iii-demo"]  # for the other tasks
tasks = []  # of the first cohort, such as ["mortality"]; if empty, all that it has
models = ["lr", "mlp", "gru", "dipole", "t-lstm", "sand", "dr-agent", "xgboost"]  # or mine.py:LSTM
window = 10  # K. Left at mortality's values, these three take the authors' for each task
mix = 1.0  # λ
discount = 0.9  # γ
variants = [  # of Dr. Agent, on mortality
    "random-skip",
    "no-skip",
    "primary-only",
    "history-only",
    "no-demographics",
    "window-2",
    "window-5",
    "window-20",
    "instant-reward",
    "paper-mix",
    "fixed-skip",
    "shuffled-labels",
]
hourly_variants = ["random-skip", "no-skip"]  # on sepsis or decompensation
all_epochs = ["mortality", "hospital_stay", "sepsis"]  # one fit, full width, no early stop
ensembles = ["ensemble"]  # our own models for mortality
epochs = 40  # the most passes through the training stays, as in the paper
patience = 5  # stop after this many epochs without a better validation score
settings = 2  # how many of its two settings each model tries
tuned_tasks = ["mortality"]  # on other tasks each model has its first setting only
splits = 5  # splits into training, validation and test patients, for mortality
ablation_splits = 2  # how many of them the variants get, except random-skip and no-skip
seeds = 3  # trainings on each split
seeded_tasks = ["mortality"]  # on other tasks only Dr. Agent and its variants, if any, get them all
max_width = 256  # the most units in a layer; the authors use up to 256
max_samples = 100000  # the most samples that LR, MLP and XGBoost train on
resamples = 10000  # bootstrap resamples, as in the paper
stays = 1000  # the size of the simulated cohort
lag_stays = 1500  # stays in the positive control; 0 leaves it out
lag_repeats = 3  # how often it is repeated, on a fresh cohort
seed = 0  # fixes everything random

# %%
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from second_opinion import audit, icu, report
from second_opinion.audit.disclosure import SMALLEST
from second_opinion.icu.checks.positive_control import positive_control
from second_opinion.report.icu import badges, gather, judge, name, source, title, value
from second_opinion.runtime.jobs import device

protocol = icu.Protocol(epochs, patience, settings, splits, max_width, max_samples, resamples, seed)
main = icu.load_cohort(cohort, stays=stays, seed=seed, benchmark=benchmark, static=static)
page, paper = report.Page(main.data), audit.published("icu_results")

# %% [markdown]
# ## The data
#
# MIMIC-III needs credentials, so this book's own results come from open cohorts. If you have
# access, set `cohort` to [its folder](../book/own-data/icu.md): the paper's tables are then rerun
# beside the published values.
#
# | The paper's task | What is predicted | Open data |
# |---|---|---|
# | Mortality | death in hospital, from the first 48 hours | PhysioNet 2012, defined the same way |
# | Length of stay | hourly: ICU time left, in ten buckets | *hospital stay*, in PhysioNet 2012 |
# | Decompensation | hourly: death within 24 hours | *sepsis*, in PhysioNet 2019 |
# | Phenotyping | which of 25 conditions the patient has | none |
#
# The two in italics are stand-ins: the time left in hospital, and whether sepsis has begun or will
# within six hours. Their scores are never set beside the paper's. All four tasks can also run on
# the 100 patients of the MIMIC-III demo, too few to rank models, and on a simulator. There, a
# hidden severity drifts from hour to hour, the measurements are noisy readings of it, and the true
# risks are known.
#
# Each row below is a step in reading this build's cohort, with the count that it leaves.

# %%
page.flow(main.flow, f"From the source to this build's cohort: {name(main.name)}.")

# %% [markdown]
# Each task then has rules of its own, and its patients are
# [split](../book/methods.py) three ways. Models learn from the training part, the validation part
# chooses among them, and the test part is only scored.

# %%
experiments = icu.plan(main, protocol, tasks)

# %%
flows = {name(e.task.name): icu.task_flow(main, e.task.name) for e in experiments}
page.flow(
    pd.concat(flows, names=["task"]).reset_index("task"),
    "What each task's rules remove. A sample is one prediction to make.",
)
page.table(
    icu.sample_sizes(experiments),
    "The first split of each task. An hourly task has many samples for each patient. "
    "Events are labels that are positive, such as deaths.",
)

# %% [markdown]
# Here is one stay. Measurements come at irregular times, so the networks read an hourly grid: each
# variable's latest value, and a flag for whether it was measured in that hour. A picture of one
# patient never comes from private data; a simulated stay takes its place.

# %%
public = experiments[0]
if page.private:
    public = icu.plan(icu.load_cohort("simulated", stays=600), protocol, ["mortality"])[0]
case, signs = icu.example_stay(public)

# %%
page.figure(
    report.icu.stay(signs),
    f"Four of the {len(public.cohort.variables)} variables in one test stay of the "
    f"{name(public.task.name)} task.",
    alt="Four panels of measurements against hours since admission.",
    data=public.cohort.data,
)

# %% [markdown]
# ## The method
#
# A gated recurrent unit (GRU) keeps a state $h_t$, its summary of the stay so far, and updates it
# with each hour's inputs $v_t$: $h_t = \mathrm{GRU}(v_t, h_{t-1})$. Anything from long ago must
# survive every update in between. Dr. Agent adds a short cut. Each hour, two agents each pick one
# of the last $K$ states, and the update starts from those.
#
# **What the agents see.** The *primary* agent sees this hour. The *history* agent sees the mean of
# the recent states. Both see the demographics $v_d$, which also set the first state, $h_0 = W v_d$.
# With $\oplus$ for joining two vectors, their views are
#
# $$e_p = v_t \oplus v_d, \qquad e_h = \Big(\tfrac{1}{K} \sum_{k=1}^{K} h_{t-k}\Big) \oplus v_d.$$
#
# **What they do.** Each draws a *skip* $k$, from 1 to $K$, from its policy
# $\pi(k \mid e) = \mathrm{softmax}(\mathrm{MLP}(e))$, where an MLP is a small network. The two
# chosen states get a weight $\lambda$ against the last, and the new state gives the risk $\hat
# y_t$:
#
# $$h_t = \mathrm{GRU}\Big(v_t,\; \lambda \, \tfrac{h_{t-k_p} + h_{t-k_h}}{2}
#   + (1 - \lambda) \, h_{t-1}\Big),$$
#
# $$\hat y_t = \sigma(\mathrm{MLP}(h_t \oplus v_d)).$$
#
# **How they learn.** A draw has no gradient, so the agents learn by trial. Their reward is the
# confidence placed in an event that really happens ($y_t = 1$), summed over the hours to come with
# a discount $\gamma$:
#
# $$r_t = (\hat y_t - 0.5)\, y_t, \qquad R_t = \sum_{i \ge 0} \gamma^i \, r_{t+i}.$$
#
# The REINFORCE rule makes a skip likelier when $R_t$ beats a learned forecast of it, $B$, by
# following $(R_t - B) \, \nabla \log \pi(k \mid e)$. A small bonus for *entropy*, or spread in the
# policy, keeps the agents exploring. The rest of the network learns from cross-entropy, as usual.

# %% tags=["method"]
from torch import nn
from torch.nn import functional


class Agent(nn.Module):
    """A small network that scores the K skips, and forecasts its own long-term reward."""

    def __init__(self, n_seen, size, window):
        super().__init__()
        self.hidden = nn.Linear(n_seen, size)
        self.output = nn.Linear(size, window + 1)

    def draw(self, policy):
        return torch.multinomial(policy, 1)[:, 0]  # index 0 is k = 1

    def forward(self, seen, recent):
        scores = self.output(self.hidden(seen).tanh())
        log_policy = scores[:, :-1].log_softmax(dim=1)  # (3)
        baseline = scores[:, -1]
        if self.training:
            weights = functional.one_hot(self.draw(log_policy.exp()), recent.shape[1])
        else:
            weights = log_policy.exp()  # a prediction averages over the skips
        state = (weights[:, :, None] * recent).sum(dim=1)
        return state, (log_policy, weights, baseline)


class PlainDrAgent(nn.Module):
    """Dr. Agent for one yes-or-no outcome. The values are (stays, hours, inputs)."""

    def __init__(self, n_inputs, n_static, size=32, window=10, mix=1.0, dropout=0.3):
        super().__init__()
        self.window = window  # K
        self.mix = mix  # λ
        self.first = nn.Linear(n_static, size, bias=False)
        self.primary = Agent(n_inputs + n_static, size, window)
        self.history = Agent(size + n_static, size, window)
        self.gru = nn.GRUCell(n_inputs, size)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(size + n_static, 20)
        self.output = nn.Linear(20, 1)

    def forward(self, values, static):
        states = [self.first(static)] * self.window  # (1); the newest state comes first
        logits, choices = [], []
        for v in values.unbind(dim=1):
            recent = torch.stack(states[: self.window], dim=1)
            e_p = torch.cat([v, static], dim=1)  # (2)
            e_h = torch.cat([recent.mean(dim=1).detach(), static], dim=1)  # (2)
            h_p, primary_choice = self.primary(e_p, recent)
            h_h, history_choice = self.history(e_h, recent)
            mixed = self.mix * (h_p + h_h) / 2 + (1 - self.mix) * states[0]  # (4)
            h = self.gru(v, mixed)  # (5)
            joined = torch.cat([self.dropout(h), static], dim=1)
            logits.append(self.output(self.head(joined).relu()))  # (6), before σ
            choices.append([primary_choice, history_choice])
            states.insert(0, h)
        return torch.cat(logits, dim=1), choices


# %% tags=["method"]
def joint_loss(model, values, static, targets, discount=0.9, entropy_weight=0.01):
    """The targets are (stays, hours), with NaN at any hour that has no label."""
    logits, choices = model(values, static)
    labelled = ~targets.isnan()
    loss = functional.binary_cross_entropy_with_logits(logits[labelled], targets[labelled])
    rewards = (logits.detach().sigmoid() - 0.5) * targets.nan_to_num()  # (7)
    hours = values.shape[1]
    long_term = 0
    for t in reversed(range(hours)):
        long_term = rewards[:, t] + discount * long_term  # (8)
        for log_policy, chosen, baseline in choices[t]:
            advantage = long_term - baseline
            reinforce = -advantage.detach() * (chosen * log_policy).sum(dim=1)
            entropy = -(log_policy.exp() * log_policy).sum(dim=1)
            agent_loss = reinforce - entropy_weight * entropy + advantage**2  # (9)
            loss = loss + agent_loss.mean() / hours
    return loss


def train_one_epoch(model, optimiser, values, static, targets, discount=0.9, batch_size=64):
    model.train()
    for batch in torch.randperm(len(values)).split(batch_size):
        loss = joint_loss(model, values[batch], static[batch], targets[batch], discount)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


# %% [markdown]
# The model is an ordinary PyTorch module. This cell gives it eight stays of noise, each with 48
# hours of 76 inputs, as in MIMIC-III.

# %%
torch.manual_seed(seed)
model = icu.DrAgent(n_inputs=76, n_static=12, n_outputs=1, hidden_size=32, window=10)
values, demographics, lengths = torch.randn(8, 48, 76), torch.randn(8, 12), torch.full((8,), 48)
model.loss(values, demographics, lengths, targets=torch.ones(8, 1)).backward()
risks = model.predict(values, demographics, lengths)

# %%
page.say(
    f"The model has {sum(w.numel() for w in model.parameters()):,} weights, and gives a risk after "
    f"every hour: an array of shape {tuple(risks.shape)}."
)

# %% [markdown]
# ### The rivals
#
# | Model | Reads | Idea |
# |---|---|---|
# | LR | summaries | logistic regression with an L2 penalty |
# | MLP | summaries | a network with one hidden layer |
# | GRU | hours | the recurrence with no skips |
# | Dipole | hours | a GRU with attention over its earlier states |
# | T-LSTM | hours | a memory that fades with the time since the last measurement |
# | SAnD | hours | self-attention over earlier hours, with no recurrence |
# | XGBoost | summaries | boosted trees; our addition |
#
# The summaries are six statistics of each variable over seven windows of the stay so far. No model
# can see a later hour. All get the same budget: the same splits, the same limit on epochs, and one
# setting to tune on validation data. An *epoch* is one pass through the training stays. The
# networks share their width and dropout. This cell trains and scores them all.

# %%
for each in dict.fromkeys(further_cohorts):
    if each != cohort:
        further = icu.load_cohort(each, stays=stays, seed=seed)
        experiments += icu.plan(further, replace(protocol, splits=1))
runs = [icu.run_models(experiment, [*models, "dr-agent"]) for experiment in experiments]
scores = [icu.score(run) for run in runs]

# %% [markdown]
# From here on, each task is shown on the first cohort that has it. First, the settings that won.

# %%
first, shown, earlier = runs[0], {}, []
for run, result in zip(runs, scores, strict=True):
    shown.setdefault(run.task.name, (run, result))
page.table(
    icu.chosen_settings([first]).rename(columns={first.task.name: "chosen"}),
    f"{title(scores[0])}: what each model may tune, and what the validation data chose"
    + ", in how many splits" * (len(first.splits) > 1)
    + f". Training stops at epoch {epochs}, or after {patience} without a gain. An epoch of LR or "
    "XGBoost is 15 steps.",
)
if len(shown) > 1:
    chosen = icu.chosen_settings([run for run, _ in shown.values()])
    page.download(chosen, "settings", "The choices for every task:")

# %% tags=["recorded"]
if not page.private:
    earlier = report.icu.recorded(record, [(run.cohort.name, run.task.name) for run in runs])

# %% [markdown]
# ## Discrimination
#
# *Discrimination* is how well a model ranks patients. These tables rerun the paper's Table 1, for
# each task in turn; simulated tasks come last.
#
# - **AUROC** is the chance that a patient with the outcome is ranked above one without. For
#   phenotypes it is averaged over conditions (macro), weighted by their frequency, or pooled
#   (micro).
# - *Precision* is the share of alarms that are right, and *recall* the share of events caught.
#   **AUPRC** is the area under the one against the other, and **min(Re, P+)** is the best that both
#   can reach at once. They fall when the outcome is rare. The paper's area is a trapezoid, while
#   most papers on PhysioNet 2012 use steps, called **average precision**, so we give both.
# - For time left, **kappa** is agreement between the true and the likeliest bucket: 0 is chance and
#   1 is perfect. **MSE** and **MAPE** are the squared and percentage errors of forecasting that
#   bucket's mean stay, so lower is better.


# %%
def metrics_of(result):
    """The metrics of the paper's Table 1 for this kind of task."""
    return next(each for each in icu.METRICS.values() if set(each) <= set(result.metric))


def minor(result):
    """A simulated task other than the first gets less room from here on."""
    return result.data.iloc[0] == "simulated" and result is not scores[0]


def show_table(result, metrics, caption, digits=3):
    """Our results, with the published ones beside them if the cohort is MIMIC-III."""
    rows, top = report.icu.table(result, metrics, digits=digits), result.iloc[0]
    if any(run.cohort.name == top.cohort and "subject_id" in run.cohort.stays for run in runs):
        rows = report.icu.beside(result, paper, metrics)
    mean = f", averaged over {len(top.by_split)} splits" * (len(top.by_split) > 1)
    size = page.count(top.n, top.data)
    caption = f"{title(result)}: {caption}, with 95% intervals from {size} test samples{mean}."
    page.table(rows, caption, **badges(result))


tables = gather([result for _, result in shown.values()], earlier, "|".join(icu.MODELS))
for result in tables:
    metrics, caption = metrics_of(result), "discrimination"
    extra = {"auroc": ["average_precision"], "kappa": ["parameters"]}.get(metrics[0], [])
    if "recorded" not in result:
        run, _ = shown[result.task.iloc[0]]
        trained = page.count(np.isin(run.splits[0].train, run.task.stay).sum(), run.cohort.data)
        caption = f"models trained on {trained} stays"
    show_table(result, [*metrics, *extra], caption)
if any(run.cohort.truth for run, _ in shown.values()):
    page.say(
        "In a simulated table, 'true risk' scores the simulator's own probabilities. They use the "
        "hidden severity, so a model can beat their AUROC only by luck."
    )
if "phenotyping" in shown:
    run, result = shown["phenotyping"]
    conditions = report.icu.phenotypes(result, run.task.outputs)
    caption = f"{title(result)}, by the AUROC of each condition"
    if run.cohort.data == "simulated":
        page.download(conditions, "phenotypes", f"{caption}:")
    else:
        page.table(
            conditions, f"{caption}. A dash means one class in the test set.", **badges(result)
        )
rest = [result for result in scores if result is not shown[result.task.iloc[0]][1]]
for _, result in pd.concat(rest).groupby("cohort", sort=False) if rest else ():
    page.table(
        report.icu.headlines(result, [metrics[0] for metrics in icu.METRICS.values()]),
        f"The remaining runs on {name(result.cohort.iloc[0])}. They show that the pipeline works, "
        "and support no ranking.",
        **badges(result),
    )

# %% [markdown]
# For comparison, here is what the paper found on the full MIMIC-III.

# %%
page.table(
    report.icu.headlines(paper, ["auroc", "kappa", "macro_auroc"]),
    "One metric for each task, from the paper's Table 1, with its 95% intervals.",
    data="published",
)

# %% [markdown]
# ## Calibration
#
# A model can rank patients well and still state the wrong risks. The paper's Figures 2 and 3 sort
# patients by predicted risk and compare each group's prediction with what happened.

# %%
for run, result in shown.values():
    hidden = SMALLEST if run.cohort.data == "own" else 0
    if run.task.kind == "binary" and (curves := icu.calibration_curves(run, hidden)):
        page.figure(
            report.figures.calibration(curves),
            f"{title(result)}, in ten groups by risk. A calibrated model follows the diagonal."
            + " Groups that rest on ten samples or fewer are left out." * bool(hidden),
            alt="A panel for each model, of observed share against predicted risk.",
            data=run.cohort.data,
        )

# %% [markdown]
# The tables put [numbers](../book/methods.py) on calibration, averaged over conditions for
# phenotypes.
#
# - The **logistic slope** should be 1. Less means that the risks are too extreme; more, that they
#   are too alike, as when training stops early. Calibration **in the large** should be 0; less
#   means that they are too high. Both come from a logistic regression of the outcome on the
#   predicted log-odds.
# - The **Brier score** is the mean squared error of the risks, so lower is better.
# - The paper's Table 2 seems to fit a straight **line** through a binned curve; its main text does
#   not say. Only this fit is comparable with it. It gives every bin the same weight, so it is
#   unsteady when few predictions are high.

# %% tags=["hide-input"]
logistic, line = ["calibration_slope", "calibration_intercept"], ["line_slope", "line_intercept"]
for result in tables:
    if "brier" in set(result.metric) and not minor(result):
        show_table(result, [*logistic, "brier", *line], "calibration", digits=2)
if rest := [result for result in tables if "brier" in set(result.metric) and minor(result)]:
    rows = report.icu.table(pd.concat(rest), [*logistic, "brier", *line], ["task", "model"])
    page.download(rows, "calibration", "The same for the simulated tasks not shown here:")

# %% [markdown]
# ## The second opinion
#
# ### Is the lead real?
#
# Two overlapping intervals cannot say which model is better, because both rise and fall with the
# same patients. So we draw test patients at random, with replacement, score every model on that
# *resample*, and take the difference. Many resamples give its *paired* interval. Where test sets
# overlap, a patient has one weight in all of them.
#
# A lead to the right of 0 favours Dr. Agent, whatever the metric. We say "no better" only if the
# interval lies within ±0.005 AUROC, the grey band.

# %%
for result in tables:
    metrics = metrics_of(result)
    rivals = result[result.model.isin(icu.MODELS) & (result.metric == f"{metrics[0]}_lead")]
    if len(rivals) and not minor(result):
        best = rivals.iloc[rivals.estimate.argmin()]
        page.figure(
            report.icu.leads(result[result.model.isin(icu.MODELS)], metrics[:2], icu.MARGIN),
            f"{title(result)}: how far Dr. Agent is ahead of each model. In {name(metrics[0])} it "
            f"is {judge(best)} its strongest rival, {report.style.label(best.model)}: "
            f"{value(best, 4)}." + " Grey ticks are single splits." * (len(best.by_split) > 1),
            alt="Paired differences with 95% intervals, one row for each rival model.",
            **badges(result),
        )
if rest := [result[result.model.isin(icu.MODELS)] for result in tables if minor(result)]:
    leads = [f"{metrics[0]}_lead" for metrics in icu.METRICS.values()]
    if (rows := pd.concat(rest)).metric.isin(leads).any():
        page.table(
            report.icu.headlines(rows, leads),
            "Dr. Agent's lead over each model on the other simulated tasks, with 95% intervals.",
            data="simulated",
        )

# %% [markdown]
# A new model should also beat what clinicians already use. SAPS-I and SOFA are bedside scores that
# add up points for abnormal values. PhysioNet 2012 supplies them, and no model here reads them.

# %%
bedside = icu.bedside_scores(first)

# %%
for rows in (found := gather([bedside], earlier, "saps-i|sofa")):
    page.table(
        report.icu.table(rows, ["auroc", "average_precision", "auroc_lead"]).rename(
            columns={"lead in AUROC": "Dr. Agent's lead in AUROC"}
        ),
        f"{title(rows)}: the bedside scores, on the {page.count(rows.n.iloc[0])} test stays that "
        "have them.",
        **badges(rows),
    )
if not found:
    page.say("This build's cohort has no bedside scores for mortality.")

# %% [markdown]
# ### Do the agents matter?
#
# An *ablation* removes or changes one part of a model. The paper's results for these are in its
# appendix, which we did not have. We rerun them: each agent alone, no demographics, other windows
# $K$, and an *instant* reward, for the present hour only. **Paper mix** is the paper's rule for
# mixing states, which differs from the authors' code. It gets $\lambda = 0.25$, because with
# mortality's $\lambda = 1$ it would double the state every hour.
#
# A *control* shows what would happen without the supposed cause. The main text has none for the
# agents, so we add these:
#
# - **Random skip** keeps the short cuts and takes away the choice. If the agents learn something
#   useful, they should beat it.
# - **No skip** always takes the last state, and **fixed skip** always goes back three hours.
# - **Other seed** changes nothing but the random numbers. It shows how large a difference training
#   alone can make, which an interval over test patients leaves out.
# - **Shuffled labels** should score about as well as a coin; a good score would mean a leak. One
#   split can stray either way, because even an arbitrary function of vital signs says something.
#
# Every variant is compared with *untuned* Dr. Agent, at the first of its two settings.

# %%
variants = icu.run_variants([run for run in runs if run.cohort is main])
changes = [icu.score(run, icu.UNTUNED) for run in variants]

# %%
for result in gather(changes, earlier, "dr-agent/(?!trained).*"):
    metrics, rows = metrics_of(result), result.set_index(["model", "metric"])
    metric, lead = metrics[0], rows.xs(f"{metrics[0]}_lead", level="metric")
    columns = report.icu.table(result, [metric, f"{metric}_lead"], digits=4)
    if "dr-agent/random-skip" not in lead.index:
        caption = f"{title(result)}: the untuned model's lead over an instant reward. It means "
        caption += "little unless it is larger than the gap that another seed makes."
        page.table(columns, caption, **badges(result))
        continue
    shuffled = rows.loc["dr-agent/shuffled-labels", metric]
    each = ", ".join(f"{estimate:.2f}" for *_, estimate in shuffled.by_split)
    several, margin = len(shuffled.by_split) > 1, icu.MARGIN * metric.endswith("auroc")
    page.figure(
        report.icu.leads(
            result.query("model != 'dr-agent/shuffled-labels'"), metrics[:2], icu.MARGIN
        ),
        f"{title(result)}: how far the whole model is ahead of each variant. A part that matters "
        "puts its row to the right of 0." + " Grey ticks are single splits." * several,
        alt="Paired differences with 95% intervals, one row for each ablation or control.",
        **badges(result),
    )
    page.say(
        f"Learned skips are {judge(lead.loc['dr-agent/random-skip'], margin)} random skips, and "
        f"{judge(lead.loc['dr-agent/no-skip'], margin)} no skips. Changing only the seed moves "
        f"{name(metric)} by {abs(lead.estimate['dr-agent/other-seed']):.4f}. With shuffled labels "
        f"it is {shuffled.estimate:.2f}{f' (by split: {each})' * several}.",
        lead=f"{source(result)}.",
    )
    if result.data.iloc[0] == "simulated":
        page.download(columns, "variants", "The numbers for these simulated variants:")
    else:
        caption = f"{title(result)}: each variant, and the untuned model's lead over it."
        page.table(columns, caption, **badges(result))

# %% tags=["remove-input"]
pairs = [pd.concat([shown[result.task.iloc[0]][1], result]) for result in changes]
for result in gather(pairs, earlier):
    rows = result[result.metric == "kappa"].set_index("model")
    kappa = rows.estimate
    if icu.UNTUNED in kappa and not (
        rows.low["dr-agent"] <= kappa[icu.UNTUNED] <= rows.high["dr-agent"]
    ):
        page.say(
            "It looks only at the likeliest bucket, which a small shift in the probabilities can "
            f"change. {source(result)}: Dr. Agent's kappa is {kappa['dr-agent']:.3f} at the "
            f"setting that validation chose, and {kappa[icu.UNTUNED]:.3f} at its first setting. "
            "Gaps of that size between models deserve no weight.",
            lead="Kappa is less steady than its interval suggests.",
        )

# %% [markdown]
# ### What do the agents choose?
#
# The paper's Table 3 gives the mean and standard deviation (SD) of each agent's skip in the hours
# before a death, and reads the gap between the agents as two styles of looking back. We set it
# beside a fair die with $K$ sides. A useful policy could still be uniform on average, so we add two
# sharper measures, from 0 to 1. **Entropy** is 1 if every single choice is a toss of that die.
# **Responsiveness** is how much the choice depends on what the agent sees, and is 0 if not at all.

# %%
chosen_skips = [icu.skip_results(run) for run, _ in shown.values()]

# %%
page.table(
    report.icu.skips(gather(chosen_skips, earlier, "dr-agent", ".*"), audit.published("icu_skips")),
    "The mean skip (SD) in hours for test patients; for a yes-or-no task, those with the outcome, "
    "as in the paper. Entropy and responsiveness are those of the agent further from the die. "
    "PhysioNet's patients are real.",
    data="mixed",
    not_counts=["K"],
)

# %% [markdown]
# Entropy through training shows whether the agents ever had a preference.

# %%
page.figure(
    report.icu.entropy(icu.entropy_history(first)),
    f"{title(scores[0])}: the agents' entropy, with a line for each split. It would fall if an "
    "agent came to prefer some skips. Note where the vertical axis starts.",
    alt="Entropy against epoch for both agents, under a dashed line for uniform choice.",
)

# %% [markdown]
# Here is the stay from the start of the chapter again. Each arc joins an hour to the state that the
# agent picked. It is easy to read a story into such a picture; exercise 2 draws one with dice.

# %%
drawn = icu.stay_skips(icu.run_models(public, ["dr-agent"]), case)

# %%
page.figure(
    report.icu.stay(signs, drawn),
    "One draw of the two agents' skips, over the same stay's measurements.",
    alt="Two rows of arcs that reach back from each hour, above four panels of measurements.",
    data=public.cohort.data,
)
for rows in gather(chosen_skips, earlier, "dr-agent", "sampled_range/.*"):
    if rows.task.iloc[0] == "mortality":
        moved = rows.set_index("metric").estimate
        page.say(
            "The authors' model also draws its skips to predict, so its answer varies. Asked ten "
            f"times in that way, ours gives risks that span {moved['sampled_range/median']:.3f} "
            f"for the median test patient and {moved['sampled_range/most']:.3f} at most. Every "
            "other result here averages over the skips instead, and is the same at each call.",
            lead=f"{source(rows)}.",
        )
        break

# %% [markdown]
# ### Can the agents learn at all?
#
# Agents that learn nothing could mean that there is nothing to find, or that our code is broken. A
# *positive control* tells these apart. We simulate stays of pure noise in which the outcome depends
# on one input exactly 3, 5 or 7 hours earlier. The lag differs between patients and shows in their
# demographics, so the right skip is known, and a die picks it one time in ten.
#
# We try it with a label at every hour, as in decompensation, and with one label for the whole stay,
# as in mortality. The second is harder twice over: it has 14 times fewer labels, and only one of a
# stay's many skips matters. The **likelihood reward** is our variant, not the paper's: it
# pays the log-likelihood of the present label, so negative labels count too.

# %%
planted = pd.DataFrame()
if lag_stays:
    trials, policy = positive_control(lag_stays, repeats=lag_repeats, seed=seed, device=device())
    planted = icu.planted_lag_results(trials)

# %%
if lag_stays:
    page.figure(
        report.icu.planted_lag(policy),
        f"The primary agent's choices after training on a cohort of {lag_stays:,} stays. An agent "
        "that has found the lag peaks in the grey band.",
        alt="Probability of each skip, in a panel for each true lag and kind of label.",
        data="simulated",
    )
    columns = ["true_lag_primary", "true_lag_history", "auroc", "best_auroc"]
    page.table(
        report.icu.table(planted, columns, ["part", "model"], 2).rename(columns={"part": "labels"}),
        "The probability that each agent gives the true lag, and the AUROC that follows."
        + f" Intervals are over {lag_repeats} repeats." * (lag_repeats > 1),
        data="simulated",
    )
    for labels, rows in trials[trials.model == "dr-agent"].groupby("labels"):
        share = rows[["primary", "history"]].mean().max()
        meaning = (
            "So our code can learn a skip from such labels."
            if share > 0.3
            else "So with such labels, agents that act like dice do not show that there is "
            "nothing to find."
        )
        page.say(
            f"Under the paper's reward the better agent picks the true lag {share:.0%} of the "
            f"time. {meaning}",
            lead=f"{labels.capitalize()} labels.",
        )

# %% [markdown]
# ### How wide should the intervals be?
#
# The benchmark that the paper follows resamples single predictions. But one patient's hours are
# much alike, so a thousand hours hold far less evidence than a thousand patients.

# %%
hourly = [(run, result) for run, result in shown.values() if run.task.hourly]
by_row = [icu.intervals_by_row(run) for run, _ in hourly]

# %%
pairs = [pd.concat([result, rows]) for (_, result), rows in zip(hourly, by_row, strict=True)]
widths = []
for result in gather(pairs, earlier, "dr-agent", ".*"):
    rows, metric = result.query("model == 'dr-agent'").set_index("metric"), metrics_of(result)[0]
    if f"{metric}/by row" in rows.index:
        hour, patient = rows.loc[f"{metric}/by row"], rows.loc[metric]
        wide, narrow = patient.high - patient.low, hour.high - hour.low
        ratio = wide / narrow if narrow > 1e-9 else np.nan
        widths.append([source(result), name(metric), value(hour), value(patient), ratio])
if widths:
    columns = ["data", "metric", "resampling hours", "resampling patients", "times as wide"]
    page.table(
        pd.DataFrame(widths, columns=columns),
        "Dr. Agent's score with both kinds of 95% interval. Elsewhere we resample patients. "
        "PhysioNet's patients are real.",
        data="mixed",
        digits=1,
    )
else:
    page.say("This build has no hourly task.")

# %% [markdown]
# ### Does it work for everyone?
#
# A good average can hide a group that is served badly. With this many intervals, expect one or two
# to miss their ideal by chance. We show a group only if it has at least 11 test patients with the
# outcome, and 11 without.

# %%
groups = icu.subgroups(first)

# %%
ideals = {"auroc": None, "calibration_slope": 1, "calibration_intercept": 0}
for rows in (found := gather([groups], earlier, metric=".*/(sex|age|unit) .*")):
    page.figure(
        report.icu.subgroups(rows[rows.model == "dr-agent"], ideals),
        f"{title(rows)}: Dr. Agent by subgroup, with 95% intervals. A unit is a type of ICU. "
        "Vertical lines mark perfect calibration.",
        alt="AUROC, calibration slope and calibration in the large for each subgroup.",
        **badges(rows),
    )
    page.download(
        report.icu.table(rows, list(ideals), ["model", "part"]),
        "subgroups",
        f"These numbers, for {' and '.join(map(report.style.label, rows.model.unique()))}:",
    )
if not found:
    page.say("This build has no subgroup large enough, or no yes-or-no task.")

# %% [markdown]
# Hospitals differ in their patients, and in what they measure and when. PhysioNet 2019 has two, so
# we train at one and test at both.

# %%
moves = [rows for rows in map(icu.across_hospitals, runs) if len(rows)]

# %%
for rows in (found := gather(moves, earlier, metric=".*/hospital .*")):
    page.table(
        report.icu.hospitals(rows),
        f"{title(rows)}: models trained at one hospital, on each one's test patients. The loss "
        "is paired, against the same model trained where it is tested.",
        **badges(rows),
    )
if not found:
    page.say("This build has no cohort with two hospitals.")

# %% [markdown]
# ### Can we do better?
#
# The paper asks whether one architecture beats others. A hospital would ask how well mortality can
# be predicted at all. Our **ensemble** describes each variable, and some bedside ratios such as
# heart rate over blood pressure, by its level, extremes, trend, and when and how often it was
# measured. It then averages four unlike learners: an additive logistic model, boosted trees, a
# support vector machine and small recurrent networks. The validation stays calibrate the average.
#
# We designed it by cross-validation on the 7,033 stays of PhysioNet 2012 that are in none of the
# five test sets, and fixed the design before scoring it. About thirty candidates were tried,
# against two settings for each model above, so **this is not an equal contest**.

# %%
beyond = pd.DataFrame()
if first.task.name == "mortality":
    joined = icu.add_ensemble(first)
    finalists = {m: joined.predictions(m) for m in ("ensemble", "dr-agent")}
    beyond = icu.compare(joined, finalists, "dr-agent").query("model == 'ensemble'")
    contenders = {m: joined.predictions(m) for m in joined.fits}
    everyone = icu.compare(joined, contenders, "ensemble")

# %%
goals = {"auroc": 0.89, "average_precision": 0.6}
for rows in gather([everyone] if len(beyond) else [], earlier, "ensemble|xgboost|dr-agent"):
    if "ensemble" not in set(rows.model):
        continue
    last, caption = "auroc_lead", "and its paired lead over each other model"
    if "recorded" in rows:  # the record's leads are Dr. Agent's
        last, caption = "brier", "and two rivals. The table at the top of the page has the rest"
    page.table(
        report.icu.table(rows, [*goals, "calibration_slope", last]).iloc[::-1],
        f"{title(rows)}: the ensemble, {caption}.",
        **badges(rows),
    )
    for metric, goal in goals.items() if rows.cohort.iloc[0] == "physionet-2012" else ():
        row = rows.set_index(["model", "metric"]).loc["ensemble", metric]
        page.say(
            f"The goal, set beforehand, was {goal:.3f}. The result, {value(row)}, "
            f"{'reaches' if row.estimate >= goal else 'misses'} it"
            f"{', though the interval spans the goal' * bool(row.low < goal < row.high)}.",
            lead=f"The ensemble's {name(metric)}.",
        )
if beyond.empty:
    page.say("This build trains no ensemble, since mortality is not its first task.")

# %% [markdown]
# ### Does the text match the tables?
#
# Some claims need no new data: they can be checked against the paper's own figures. This cell
# judges every claim by a fixed rule, and the cards below show the ones that need only arithmetic.

# %%
parts = [*scores, bedside, *changes, *chosen_skips, planted, *by_row, groups, *moves, beyond]
results = pd.concat(parts)
claims = pd.DataFrame(icu.paper_claims(results, withheld=icu.shortfall(first)))
audit.save_run("icu", results, claims, icu.split_results(results))
verdicts = claims[claims.evidence != "arithmetic"]

# %%
page.claims(claims[claims.evidence == "arithmetic"])

# %% [markdown]
# ### Verdicts
#
# The other claims are judged on results, by the rule printed on each. A simulation can illustrate a
# claim but never test it, and a short rehearsal gives no verdict either.

# %% tags=["recorded"]
if not page.private and (verdicts.verdict == "not testable").all():
    page.download(verdicts, "claims", "This build can test none of them. Its own numbers:")
    page.say("", lead="These are the verdicts of the recorded full run.")
    verdicts = record.claims.query("study == 'icu' and evidence != 'arithmetic'")

# %%
page.claims(verdicts)

# %% [markdown]
# ## Where we depart from the paper
#
# We follow the paper where it speaks, and the settings in the authors' code where it is silent:
# the Adam optimiser at a learning rate of 0.001, batches of 128, $\gamma = 0.9$ and an entropy
# weight of 0.01, with these for each task.

# %%
page.table(
    pd.DataFrame(icu.TASK_SETTINGS, icu.SETTING_NAMES, dtype=object).T.rename(index=name),
    "Dr. Agent's settings before any cap on width; mix is λ and window is K. The last two rows are "
    "ours: the settings of the task that each stands in for, at mortality's widths.",
    data="settings",
    digits=1,
)

# %% [markdown]
# These are our own choices.
#
# - **Mixing.** The paper adds $\lambda h_{t-1}$ to the mean of the chosen states, while the code
#   interpolates. The values of $\lambda$ belong to the code's rule, so we use that; the paper's is
#   a variant.
# - **Prediction** averages the $K$ states by their probabilities, so that a risk does not change
#   between calls. Training draws skips, as in the paper.
# - **Where the code and paper differ otherwise, we follow the paper.** Outside mortality, the code
#   shows the history agent the last state, not the mean, and has no activation in its head. For
#   length of stay it has ten sigmoids, not a softmax, and omits the reward's −0.5.
# - **Rewards are not rescaled.** The code standardises returns within each stay, padding included,
#   which leaves a whole-stay reward only its sign. It also starts the history as zeros, where we
#   use $h_0$, and lets the policy's gradient reach the forecast $B$, which we hold constant in
#   that term.
# - **Inputs are scaled** to their ranks among training patients, so wild values do no harm. The
#   code scales demographics on all patients.
# - **Dipole** reads forwards only, since its backward half would see the future. **SAnD** has one
#   block at the other networks' width, not the sizes of its own paper. **T-LSTM** takes the hours
#   since the last measurement as its gap.
# - **LR, MLP and XGBoost** train on a random sample of an hourly task's hours, and are scored on
#   every test hour. Given more than 20,000 rows, XGBoost keeps the 200 features that a pilot on
#   training data ranks highest.
# - **Epochs and settings are chosen** by validation AUROC, or by cross-entropy for length of stay.
# - **Every network's output starts** at the outcome's frequency, which saves the first epochs.
# - **Intervals** resample patients, not hours.
#
# ## Limits
#
# - **This is not the paper's data.** A claim that fails here may hold on MIMIC-III, and the
#   reverse. Nor is the replication independent: PhysioNet 2012 comes from the same hospital.
# - **Two tasks have only stand-ins, and one has no large open cohort.** Simulated results say
#   nothing about patients.
# - **This is our implementation**, with the departures above, not a run of the authors' code.
# - **The PhysioNet cohorts name stays, not patients**, so there each stay counts as one patient.
# - **Tuning is light.** Any of these models might gain from more, and not equally. The stand-in
#   tasks use narrower networks than the authors' hourly ones.
# - **The intervals cover the choice of test patients**, not the luck of training. Another seed
#   can change a verdict whose interval ends near its threshold, and the hourly tasks have one
#   split and one seed. We make many comparisons, and correct for none.
# - **Prediction is not benefit.** Nothing here shows that acting on these risks helps anyone. The
#   [TRIPOD+AI checklist](../book/tripod/icu.md) lists what else a clinical report would need.
#
# ## Exercises
#
# **1. Who earns the reward?** For mortality, the reward comes at hour 48. With $\gamma = 0.9$, how
# much of it reaches the skip chosen in hour 1, or hour 24? What does a survivor's stay teach the
# agents?

# %% tags=["solution"]
share = 0.9 ** (48 - np.array([1, 24]))
page.say(
    f"Hour 1 gets {share[0]:.1%} of it, and hour 24 gets {share[1]:.1%}. "
    "A survivor has y = 0, so the reward is 0 whatever the model predicts: "
    "no skip is ever blamed for a false alarm."
)

# %% [markdown]
# **2. Read the dice.** Redraw the picture of one stay with skips from a fair die. Could you tell it
# from the agents' picture?

# %% tags=["solution"]
window = icu.TASK_SETTINGS[public.task.name][-1]
page.figure(
    report.icu.stay(signs, np.random.default_rng(seed).integers(1, window + 1, drawn.shape)),
    "The same stay with skips drawn uniformly. Any pattern in these arcs is chance.",
    alt="Two rows of random arcs above four panels of measurements.",
    data=public.cohort.data,
)

# %% [markdown]
# **3. Look for a leak.** Change the last 24 hours of the noise in `values`. Which of the model's
# hourly risks may change, and which must not?

# %% tags=["solution"]
altered = torch.cat([values[:, :24], torch.randn(8, 24, 76)], dim=1)
change = (model.predict(altered, demographics, lengths) - risks).abs()
page.say(
    f"The first 24 risks change by at most {change[:, :24].max():.4f}, "
    f"and the rest by up to {change[:, 24:].max():.4f}. "
    "A change in the first 24 would mean that the model sees the future."
)

# %% [markdown]
# **4. What does pairing buy?** Treat the intervals of Dr. Agent and of its random-skip control as
# independent, and work out an interval for their difference. Compare its width with the paired one.

# %% tags=["solution"]
metric, control = icu.METRICS[first.task.kind][0], "dr-agent/random-skip"
width = changes[0].set_index(["model", "metric"]).eval("high - low")
unpaired = np.hypot(width[icu.UNTUNED, metric], width[control, metric])
page.say(
    f"Independent errors add in squares, giving a width of {unpaired:.4f}. "
    f"The paired width is {width[control, f'{metric}_lead']:.4f}. Two models that "
    "find the same patients hard have errors that cancel in their difference."
)

# %% [markdown]
# **5. Train your own.** Simulate 400 stays, and compare LR with a GRU on mortality. How far is each
# from the simulator's true risk?

# %% tags=["solution"]
small = icu.Protocol(epochs=10, settings=1, splits=1, resamples=1000)
(trial,) = icu.plan(icu.load_cohort("simulated", stays=400), small, ["mortality"])
result = icu.score(icu.run_models(trial, ["lr", "gru"]))
page.table(
    report.icu.table(result, ["auroc", "brier"]),
    "A test set this small leaves wide intervals, and a model can beat the truth by luck.",
    data="simulated",
)
