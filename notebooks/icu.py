# %% [markdown]
# # ICU: does a second opinion improve prediction?
#
# An intensive care unit (ICU) measures its patients every hour. From those numbers, a model can
# estimate who will die and who is about to deteriorate.
# [Gao et al. (2020)](https://doi.org/10.1093/jamia/ocaa074) proposed **Dr. Agent**, a neural
# network that reads a stay hour by hour. Inside it are two *agents*, small networks that learn by
# trial. Like a doctor and a colleague giving a second opinion, each chooses an earlier hour to
# [skip](../book/reference/glossary.md#term-Skip) back to. The authors report that it beats six
# other models, the [baselines](../book/reference/glossary.md#term-Baseline), in the
# [MIMIC-III](../book/reference/glossary.md#term-MIMIC-III) database. **Is the lead real, and do the
# agents earn it?**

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
all_epochs = ["mortality", "hospital_stay", "sepsis"]  # one more fit, with no early stop
ensembles = ["ensemble", "ensemble/graded"]  # our own models for mortality
released_weights = True  # score the authors' own networks on the demo; a refit fetches them
epochs = 40  # the most passes through the training stays, as in the paper
patience = 5  # stop after this many epochs without a better validation score
settings = 2  # how many of its two settings each model tries
tuned_tasks = ["mortality"]  # on other tasks each model has its first setting only
splits = 5  # splits into training, validation and test patients, for mortality
ablation_splits = 2  # how many of them the variants get, except random-skip and no-skip
seeds = 3  # trainings on each split
seeded_tasks = ["mortality", "hospital_stay", "sepsis"]  # on others, the baselines get one seed
max_width = 256  # the most units in a layer; the authors use up to 256
max_samples = 100000  # the most samples that LR, MLP and XGBoost train on
resamples = 10000  # bootstrap resamples, as in the paper
stays = 1000  # the size of the simulated cohort
lag_stays = 1500  # stays in the positive control; 0 leaves it out
lag_repeats = 3  # how often it is repeated, on a fresh cohort
seed = 0  # fixes everything random

# %% tags=["hide-input"]
from second_opinion import icu, report
from second_opinion.icu import show

results = icu.STUDY.results(
    cohort=cohort, further_cohorts=further_cohorts, tasks=tasks, models=models, window=window,
    mix=mix, discount=discount, variants=variants, hourly_variants=hourly_variants,
    all_epochs=all_epochs, ensembles=ensembles, released_weights=released_weights, epochs=epochs,
    patience=patience, settings=settings, tuned_tasks=tuned_tasks, splits=splits,
    ablation_splits=ablation_splits, seeds=seeds, seeded_tasks=seeded_tasks, max_width=max_width,
    max_samples=max_samples, resamples=resamples, stays=stays, lag_stays=lag_stays,
    lag_repeats=lag_repeats, seed=seed,
)  # fmt: skip
report.notice(results)
show.findings(results)

# %% [markdown]
# ## The data
#
# MIMIC-III needs credentials, so our results come from the open ICU records of two prediction
# contests, the PhysioNet challenges of 2012 and 2019. If you have access to MIMIC-III,
# [one command](../book/own-data/icu.md#mimic-iii) reruns the paper's own tables.
#
# | The paper's task | What is predicted | Open data |
# |---|---|---|
# | Mortality | death in hospital, from the first 48 hours | PhysioNet 2012, defined the same way |
# | Decompensation | hourly: death within 24 hours | *sepsis*, in PhysioNet 2019 |
# | Length of stay | hourly: ICU time left, in ten buckets | *hospital stay*, in PhysioNet 2012 |
# | Phenotyping | which of 25 conditions the patient has | none |
#
# The two in italics are stand-ins: whether sepsis has begun or will within six hours, and the time
# left in hospital. They answer our own questions, and never judge the paper. The buckets of time
# are each of the first eight days, then 8 to 14 days, then longer.
#
# The cohort flow follows the data from the files to the first task. Most steps name a rule, and
# remove the stays or measurements that fail it.

# %%
show.cohort_flow(results)

# %% [markdown]
# Patients are [split](../book/methods.py#split-by-patient) three ways. Models learn from the
# training part, the validation part chooses among them, and the test part is only scored. The
# recorded study repeats the split for mortality, and averages the scores. So they rest on more test
# stays than one split holds.

# %%
show.sizes(results)

# %% [markdown]
# Vital signs and laboratory tests come at irregular times, so the networks read an hourly grid:
# each variable's latest value, and a flag for whether it was measured in that hour. They also read
# the demographics, such as age and sex. For mortality, they read the first 48 hours.
#
# Here is one stay from our simulator, which invents patients whose true risks are known. The arcs
# at the top are Dr. Agent's skips, which the next section explains.

# %%
show.example_stay(results)
show.variables()

# %% [markdown]
# ## The method
#
# A gated recurrent unit ([GRU](../book/reference/glossary.md#term-GRU)) keeps a state $h_t$, its
# summary of the stay so far, and updates it with each hour's inputs $v_t$. Anything from long ago
# must survive every update in between. Dr. Agent adds a short cut: two agents each pick one of the
# last $K$ states, and the update starts from those.
#
# ![Two agents each pick an earlier state. Their mix feeds the GRU.](../book/_static/dr-agent.svg)
#
# The demographics $v_d$ set the first state, through learned weights $W$. The *primary* agent sees
# $e_p$, this hour's inputs. The *history* agent sees $e_h$, the mean of the last $K$ states. Both
# also see the demographics: $\oplus$ joins two vectors end to end.
#
# From what it sees, each agent's small network ([MLP](../book/reference/glossary.md#term-MLP))
# scores the $K$ skips. The softmax turns the scores into probabilities, the agent's
# [policy](../book/reference/glossary.md#term-Policy) $\pi$, and the agent draws its skip $k$ from
# them.
#
# $$h_0 = W v_d \tag{1}$$
#
# $$e_p = v_t \oplus v_d \tag{2a}$$
#
# $$e_h = \big(\tfrac{1}{K} \textstyle\sum_k h_{t-k}\big) \oplus v_d \tag{2b}$$
#
# $$\pi(k \mid e) = \mathrm{softmax}(\mathrm{MLP}(e)) \tag{3}$$
#
# The two agents draw $k_p$ and $k_h$. The mix $m$ gives their states a weight $\lambda$ against the
# last state, and the GRU updates that mix. One more MLP reads the new state, and the logistic
# function $\sigma$ turns its output into a risk $\hat y_t$ between 0 and 1.
#
# $$m = \lambda \, \frac{h_{t-k_p} + h_{t-k_h}}{2} + (1 - \lambda) \, h_{t-1} \tag{4}$$
#
# $$h_t = \mathrm{GRU}(v_t, m) \tag{5}$$
#
# $$\hat y_t = \sigma(\mathrm{MLP}(h_t \oplus v_d)) \tag{6}$$
#
# In the code, a number at the end of a line marks its equation. `values` holds every $v_t$,
# `static` is $v_d$, and each array has a row for each stay in a batch. In Jupyter, edit the code
# and run the cells below again.

# %% tags=["method"]
import torch
from torch import nn
from torch.nn import functional


class Agent(nn.Module):
    """A small network that scores the K skips, and forecasts its reward."""

    def __init__(self, n_seen, size, window):
        super().__init__()
        self.hidden = nn.Linear(n_seen, size)
        self.output = nn.Linear(size, window + 1)

    def draw(self, policy):
        return torch.multinomial(policy, 1)[:, 0]  # index 0 is k = 1

    def forward(self, seen, recent):
        scores = self.output(self.hidden(seen).tanh())
        log_policy = scores[:, :-1].log_softmax(dim=1)  # (3)
        forecast = scores[:, -1]  # B, which (9) needs
        if self.training:
            skip = self.draw(log_policy.exp())
            weights = functional.one_hot(skip, recent.shape[1])  # 1 at the skip, else 0
        else:
            weights = log_policy.exp()  # a prediction averages over the skips
        state = (weights[:, :, None] * recent).sum(dim=1)  # h at t - k
        return state, (log_policy, weights, forecast)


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

    def mixed(self, h_p, h_h, last):
        return self.mix * (h_p + h_h) / 2 + (1 - self.mix) * last  # (4)

    def forward(self, values, static):
        states = [self.first(static)] * self.window  # (1); the newest state comes first
        logits, choices = [], []
        for v in values.unbind(dim=1):
            recent = torch.stack(states[: self.window], dim=1)
            e_p = torch.cat([v, static], dim=1)  # (2a)
            e_h = torch.cat([recent.mean(dim=1).detach(), static], dim=1)  # (2b)
            h_p, primary_choice = self.primary(e_p, recent)
            h_h, history_choice = self.history(e_h, recent)
            h = self.gru(v, self.mixed(h_p, h_h, states[0]))  # (5)
            joined = torch.cat([self.dropout(h), static], dim=1)
            logits.append(self.output(self.head(joined).relu()))  # (6), before σ
            choices.append([primary_choice, history_choice])
            states.insert(0, h)
        return torch.cat(logits, dim=1), choices


# %% [markdown]
# Most of the network learns by following the gradient of its prediction error, the *cross-entropy*.
# A random draw has no gradient, so the agents learn by trial. Their reward $r_t$ is the confidence
# placed in an event that really happens ($y_t = 1$); where none happens, it is 0. A label for the
# whole stay, such as death, earns its reward at the last hour. The long-term reward $R_t$ adds up
# the hours to come, and shrinks each by a discount $\gamma$.
#
# $$r_t = (\hat y_t - 0.5) \, y_t \tag{7}$$
#
# $$R_t = r_t + \gamma R_{t+1} \tag{8}$$
#
# The [REINFORCE](../book/reference/glossary.md#term-REINFORCE) rule makes a skip likelier when
# $R_t$ beats the agent's own forecast $B$. With the advantage $A = R_t - B$, each agent adds this
# loss to the cross-entropy:
#
# $$\ell = -A \log \pi(k) - \beta H + A^2 \tag{9}$$
#
# The first term changes the policy, and treats $A$ as a constant, which is what `.detach()` does.
# The second keeps the agent exploring. It is a bonus, with a small weight $\beta$, for the policy's
# [entropy](../book/reference/glossary.md#term-Entropy) $H$, which is greatest when all skips are
# equally likely. The third trains the forecast.


# %% tags=["method"]
def agents_loss(choices, rewards, discount, entropy_weight=0.01):
    loss = 0
    long_term = 0
    for t in reversed(range(len(choices))):
        long_term = rewards[:, t] + discount * long_term  # (8)
        for log_policy, chosen, forecast in choices[t]:
            advantage = long_term - forecast  # A
            reinforce = -advantage.detach() * (chosen * log_policy).sum(dim=1)
            entropy = -(log_policy.exp() * log_policy).sum(dim=1)  # H
            loss += (reinforce - entropy_weight * entropy + advantage**2).mean()  # (9)
    return loss / len(choices)


def joint_loss(model, values, static, targets, discount=0.9):
    """The targets are (stays, hours), with NaN at any hour that has no label."""
    logits, choices = model(values, static)
    labelled = ~targets.isnan()
    error = nn.BCEWithLogitsLoss()(logits[labelled], targets[labelled])
    rewards = (logits.detach().sigmoid() - 0.5) * targets.nan_to_num()  # (7)
    return error + agents_loss(choices, rewards, discount)


def train_one_epoch(model, optimiser, values, static, targets, discount=0.9):
    model.train()
    for batch in torch.randperm(len(values)).split(64):
        loss = joint_loss(model, values[batch], static[batch], targets[batch], discount)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


# %% [markdown]
# Now watch it learn, on stays with a *planted lag*. They are pure noise, except that each hour's
# label depends on one input exactly 3, 5 or 7 hours earlier. The demographics tell each stay's lag,
# so the right skip is known. We train on 1,200 stays and watch 300 others.

# %%
values, static, targets, lags = icu.planted_lag_stays(stays=1500, seed=0)
training = values[:1200], static[:1200], targets[:1200]
test = slice(1200, 1500)

torch.set_num_threads(1)  # quickest for so small a network
torch.manual_seed(0)
model = PlainDrAgent(n_inputs=2, n_static=3, size=16, window=window, mix=mix, dropout=0)
optimiser = torch.optim.Adam(model.parameters(), lr=0.01)

# %% [markdown]
# An *epoch* is one pass through the training stays. After each, we keep both agents' policies at
# the last hour of the 300 stays.

# %%
policies = []
for _ in range(16):
    train_one_epoch(model, optimiser, *training, discount)
    model.eval()
    logits, choices = model(values[test], static[test])
    last_hour = choices[-1]
    policies.append([log_policy.detach().exp() for log_policy, _, _ in last_hour])
show.learning(policies, lags[test])

# %% [markdown]
# The study uses `icu.DrAgent`, a faster version. Given the same weights, it should give the same
# risks.

# %%
fast = icu.fast_copy(model)
lengths = torch.full((300,), 24)
fast_risks = fast.predict(values[test], static[test], lengths)[:, :, 0]
show.agreement(logits.sigmoid(), fast_risks)

# %% [markdown]
# ### The rivals
#
# Three rivals read *summaries* of the stay so far: logistic regression
# ([LR](../book/reference/glossary.md#term-LR)), an MLP, and the boosted trees of
# [XGBoost](../book/reference/glossary.md#term-XGBoost), which we add to the paper's six. The
# summaries are each variable's minimum, maximum, mean, standard deviation, skew and count, over all
# of its measurements and over the first and last 10%, 25% and 50% of their time.
#
# Four read the hours in turn: a plain GRU;
# [Dipole](../book/reference/glossary.md#term-Dipole-SAnD-T-LSTM), a GRU with *attention*, a learned
# weighting of its earlier states; T-LSTM, whose memory fades with time; and SAnD, which uses
# attention alone. None can see a later hour.
#
# For mortality, the recorded study tries two values of one setting for each model, and keeps the
# one that does better on the validation patients. It then trains the model from several random
# starts, or [seeds](../book/reference/glossary.md#term-Seed); each training is a *fit*. You can
# [enter a model of your own](../book/own-data/models.md#add-it-to-the-book).

# %%
show.chosen_settings(results)

# %% [markdown]
# ## Discrimination
#
# *Discrimination* is how well a model ranks patients. These tables rerun the paper's Table 1, and
# higher is better.
#
# - [AUROC](../book/reference/glossary.md#term-AUROC) is the chance that a patient with the outcome
#   is ranked above one without. Guessing scores 0.5.
# - [AUPRC](../book/reference/glossary.md#term-AUPRC) is the area under the curve of *precision*,
#   the share of alarms that are right, against *recall*, the share of events caught. Guessing
#   scores the outcome's frequency. As in the benchmark that the paper follows, the area is summed
#   in trapezoids.
# - [min(Re, P+)](../book/reference/glossary.md#term-min-Re-P) is the highest level that recall and
#   precision reach together.

# %%
show.discrimination(results, "mortality")
show.discrimination(results, "sepsis")

# %% [markdown]
# For time left, [kappa](../book/reference/glossary.md#term-Kappa) is agreement between the true and
# the likeliest bucket: 0 by chance, and 1 if perfect. A small shift in the probabilities can change
# that bucket, so kappa is less steady than its interval suggests. MSE is the mean squared error and
# MAPE the mean absolute percentage error, so for them lower is better.

# %%
show.discrimination(results, "hospital_stay")

# %% [markdown]
# All four of the paper's own tasks also run on our simulator, and on the MIMIC-III demo, an open
# sample of 100 patients. Phenotyping's *macro* AUROC is the mean over its 25 conditions.

# %%
show.other_tasks(results)
report.verdicts(results, "discrimination")

# %% [markdown]
# ## Calibration
#
# A model can rank patients well and still state the wrong risks. The paper's Figures 2 and 3
# [check this](../book/methods.py#check-calibration) by comparing each group's predicted risk with
# what happened.

# %%
show.calibration_curves(results, "mortality")
show.calibration_curves(results, "sepsis")

# %% [markdown]
# The paper's Table 2 seems to fit a straight line through such a curve, though its main text does
# not say how. We judge its claim by our reading of that fit, the **line slope**. A perfect model's
# is 1, as is its **logistic slope**, the usual measure, which falls below 1 if risks are too
# extreme. We also add calibration **in the large**, which is below 0 if they are too high on
# average.
#
# Under the table are the first *verdicts*. Each card sets a claim of the paper, or a question of
# ours, beside our result, and links to the rule that judged it.

# %%
show.calibration_table(results, "mortality")
report.verdicts(results, "calibration")

# %% [markdown]
# ## The second opinion
#
# ### Is the lead real?
#
# Overlapping intervals cannot say which model is better, because both rise and fall with the same
# patients. So we [resample patients](../book/methods.py#resample-patients), score every model on
# each resample, and take the
# [paired difference](../book/reference/glossary.md#term-Paired-difference). The interval also
# covers the luck of training, and a verdict needs three seeds on each split.
#
# A lead to the right of 0 favours Dr. Agent. Each dot is a mean, its line is the 95% interval, and
# grey ticks are single fits. The grey band marks leads too small to matter: ±0.005 AUPRC, about 1%
# of the paper's score. We say "no better" only of an interval inside it.

# %%
show.leads(results, "mortality")
show.leads(results, "sepsis")
show.leads(results, "hospital_stay")
report.verdicts(results, "is-the-lead-real")

# %% [markdown]
# ### Do the agents matter?
#
# An [ablation](../book/reference/glossary.md#term-Ablation) changes one part of a model. The paper
# reports some in its appendix, which we did not have: each agent alone, and an **instant reward**
# ($\gamma = 0$). We rerun those, and try no demographics, other windows $K$, and the **paper mix**,
# which is equation 4 as the paper prints it (see our departures, below). The main text does not say
# on which tasks it ran its ablations, and our verdicts speak for mortality alone.
#
# A [control](../book/methods.py#run-a-control) shows what would happen without the supposed cause.
# **No skip** always takes the last state, and **fixed skip** goes back three hours. **Random skip**
# keeps the short cuts and takes away the choice, which the main text does not try.
#
# Each of these *variants* is compared with Dr. Agent on the same splits and seeds, with both at the
# authors' learning rate. Sepsis gets the controls too, since its hourly labels give the agents far
# more rewards to learn from.

# %%
show.variants(results, "mortality")
show.variants(results, "sepsis")
report.verdicts(results, "do-the-agents-matter")

# %% [markdown]
# ### What do the agents choose?
#
# The paper's Table 3 gives each agent's mean skip, and reads the gap between them as two styles of
# looking back. We set each beside a fair die with $K$ sides. But an agent could choose well for
# each patient and still average what a die does. So we add its entropy, scaled so that 1 means that
# every single choice is a toss of that die, and 0 that every choice is certain.
#
# The table and the verdicts are for the epoch that validation chose, while the figure follows every
# epoch. One verdict asks how much a patient's risk would vary if we drew the skips when predicting,
# as the authors do.

# %%
show.skips(results)
show.entropy(results)
report.verdicts(results, "what-do-the-agents-choose")

# %% [markdown]
# ### The authors' own weights
#
# Our agents may behave differently from the authors'. They
# [released](https://github.com/v1xerunt/Dr.Agent) their four trained networks, so we ran those on
# the MIMIC-III demo, first with their agents and then with dice in the agents' place. Most of these
# patients were in their training set, so the scores are no test of the networks. We also had to
# [infer some details](../book/reference/released.md#how-close-this-is-to-the-authors-run). With
# credentials, you can [score the real test set](../book/reference/released.md) without training.

# %%
show.released_weights(results)

# %% [markdown]
# ### Can the agents learn at all?
#
# Agents that learn nothing could mean that there is nothing to find, or that our code is broken.
# The planted lag tells these apart: it is a *positive control*, with something to find. We try it
# with a label at every hour, as in sepsis, and with one for the whole stay, as in mortality. We
# also try a *likelihood reward* of our own. It is minus that hour's cross-entropy, with
# $\gamma = 0$, so negative labels count too.

# %%
show.planted_lag(results)

# %% [markdown]
# ### How wide should the intervals be?
#
# The paper takes its tasks from a benchmark, whose intervals resample single predictions. But one
# patient's hours are much alike, so a thousand hours hold less evidence than a thousand patients.

# %%
show.interval_widths(results)
report.verdicts(results, "how-wide-should-the-intervals-be")

# %% [markdown]
# ### Does it work for everyone?
#
# A good average can hide a group that is served badly. With this many intervals, expect one or two
# to miss their ideal by chance.

# %%
show.subgroups(results)

# %% [markdown]
# Hospitals differ too. PhysioNet 2019 has two, A and B, so we train at one and test at the other.

# %%
show.hospitals(results)

# %% [markdown]
# ### Can we do better?
#
# A hospital would ask how well death can be predicted at all. Clinicians already have
# [SAPS-I and SOFA](../book/reference/glossary.md#term-SAPS-I-SOFA), which add up points for
# abnormal values.
#
# Our **ensemble** averages four kinds of model: an additive one, with a curve for each input;
# boosted trees; a support vector machine; and small recurrent networks. We designed it on the
# PhysioNet 2012 stays that are in no test set. About thirty candidates were tried, against two
# settings for each model above, so **this is not an equal contest**.

# %%
show.bedside_scores(results)
show.ensembles(results)

# %% [markdown]
# ### Does the text match the tables?
#
# These claims need no new data. We work each one out from the paper's own tables, and compare it
# with what the text says.

# %%
report.verdicts(results, "does-the-text-match-the-tables")

# %% [markdown]
# ## Where we depart from the paper
#
# Our settings come from the authors' code: the Adam optimiser at a learning rate of 0.001, batches
# of 128 stays, $\gamma = 0.9$, and those in the table. The *head* is the MLP of equation 6.

# %%
show.authors_settings()

# %% [markdown]
# The paper and its code differ in places. In two, we follow the code:
#
# - **Mixing.** The paper adds $\lambda h_{t-1}$ to the mean of the chosen states. Equation 4 is the
#   code's rule, to which the values of $\lambda$ belong. Our *paper mix* variant tries the paper's
#   rule with $\lambda = 0.25$, since 1 would double the state every hour.
# - **The agents' loss.** The paper sums log-probabilities over earlier steps, and gives entropy a
#   weight of 1. Equation 9 takes each step alone, with $\beta = 0.01$.
#
# We leave out these habits of the code:
#
# - **Rewards.** It standardises $R_t$ within each stay, so a reward for the whole stay keeps only
#   its sign. It also lets the first term of equation 9 change the forecast $B$.
# - **The start.** It fills the $K$ earlier states with zeros, and scales the demographics on all
#   patients, not only the training ones.
# - **Tasks other than mortality.** Its history agent sees only the last state, and its head is
#   linear. For length of stay it gives each bucket a separate yes-or-no output, and leaves the −0.5
#   out of equation 7. For phenotyping it trains on the label at every hour.
#
# And these choices are our own:
#
# - **Prediction** averages the $K$ states by their probabilities, so a patient always gets the same
#   risk. The authors draw the skips.
# - **Inputs** are scaled to their ranks among training patients, with the median before a first
#   measurement. Each network's output starts at the outcome's frequency.
# - **Rivals.** Dipole reads forwards only, SAnD has one narrow block of attention, and T-LSTM's
#   memory fades with the time since the last measurement. On hourly tasks the summary models train
#   on a sample of hours, and XGBoost keeps the 200 summaries that a small first fit ranks highest.
# - **Training** stops early, once the validation AUROC (for time left, the cross-entropy) stops
#   improving. The paper keeps the best of 40 epochs, and its mortality weights come from a late
#   one. So we also make one fit that runs every epoch.

# %%
show.all_epochs(results)

# %% [markdown]
# ## Limits
#
# - **This is not the paper's data or code.** A claim that fails here may hold on MIMIC-III, and the
#   reverse. Nor is the replication independent: PhysioNet 2012 comes from the same hospital.
# - **We had seen an earlier run** when we set most of the verdicts' rules. Each card on
#   [Findings](../book/findings.py) says which. We make many comparisons, and correct for none.
# - **Tuning is light.** On the hourly tasks the recorded study has one split and one setting.
# - **PhysioNet names stays, not patients**, so each stay counts as one patient.
# - **Prediction is not benefit.** The [TRIPOD+AI checklist](../book/tripod/icu.md) lists what else
#   a clinical report would need.
#
# These claims of the paper need evidence that we do not have.

# %%
report.verdicts(results, "limits")

# %% [markdown]
# ## Exercises
#
# Complete each function. The cell after it raises an error until your answer is right.

# %% [markdown] tags=["exercise"]
# **1. Who earns the reward?** An agent earns a reward $r_t$ in hour $t$. With a discount $\gamma$,
# its long-term reward is $R_t = r_t + \gamma R_{t+1}$, and is 0 after the last hour. Write it for
# one stay. For mortality the only reward comes at hour 48: with $\gamma = 0.9$, how much of it
# reaches the skip chosen in hour 1?


# %% tags=["stub"]
def long_term_rewards(rewards, discount):
    """Given a list of each hour's r, return a list of each hour's R."""
    ...


# %% tags=["solution"]
def long_term_rewards(rewards, discount):
    returns = []
    long_term = 0
    for reward in reversed(rewards):
        long_term = reward + discount * long_term
        returns.insert(0, long_term)
    return returns  # hour 1 gets 0.9 ** 47 of the reward: under 1%


# %% tags=["check"]
assert long_term_rewards([1, 0, 4], discount=0.5) == [2, 2, 4]
assert abs(long_term_rewards([0] * 47 + [1], discount=0.9)[0] - 0.9**47) < 1e-9

# %% [markdown] tags=["exercise"]
# **2. Mix the states.** Dr. Agent's two agents skip back $k_p$ and $k_h$ hours. Write the rule that
# mixes those states with the last one,
# $m = \lambda \, (h_{t-k_p} + h_{t-k_h}) / 2 + (1 - \lambda) \, h_{t-1}$, where $\lambda$ is `mix`.
# Which skips turn the network into a plain GRU?


# %% tags=["stub"]
def mix_states(recent, k_p, k_h, mix):
    """The list of recent states begins with the newest, which is k = 1."""
    ...


# %% tags=["solution"]
def mix_states(recent, k_p, k_h, mix):
    chosen = (recent[k_p - 1] + recent[k_h - 1]) / 2
    return mix * chosen + (1 - mix) * recent[0]  # if both skips are 1, a plain GRU


# %% tags=["check"]
assert mix_states([8, 4, 2, 0], k_p=2, k_h=4, mix=0.25) == 6.5
assert mix_states([8, 4, 2, 0], k_p=1, k_h=1, mix=0.5) == 8

# %% [markdown] tags=["exercise"]
# **3. Teach an agent.** An agent drew the skip $k$. Write the loss for that choice,
# $-A \log \pi(k) + A^2$. The advantage $A$ is the long-term reward minus the agent's forecast, and
# `scores.log_softmax(dim=0)` gives $\log \pi$ for every skip. Hold $A$ constant in the first term,
# with `.detach()`.

# %% tags=["exercise"]
import torch


# %% tags=["stub"]
def choice_loss(scores, k, long_term, forecast):
    """The scores are a tensor whose first entry is for k = 1."""
    ...


# %% tags=["solution"]
def choice_loss(scores, k, long_term, forecast):
    advantage = long_term - forecast
    return -advantage.detach() * scores.log_softmax(dim=0)[k - 1] + advantage**2


# %% tags=["check"]
scores = torch.zeros(4, requires_grad=True)
forecast = torch.tensor(1.0, requires_grad=True)
loss = choice_loss(scores, 2, 3.0, forecast)
assert loss is not None, "Return the loss."
loss.backward()
expected = torch.tensor([0.5, -1.5, 0.5, 0.5])
assert torch.allclose(scores.grad, expected), "Skip 2 should become likelier."
assert forecast.grad == -4, "Only the second term should train the forecast."

# %% [markdown] tags=["exercise"]
# **4. Look for a leak.** An hourly model must not read later hours. Write a test: for each hour,
# change every input after it, and see whether any risk up to it moves.

# %% tags=["exercise"]
import torch


# %% tags=["stub"]
def sees_the_future(predict, values):
    """Both the values and predict(values) are (stays, hours). Return True or False."""
    ...


# %% tags=["solution"]
def sees_the_future(predict, values):
    for hour in range(1, values.shape[1]):
        altered = torch.cat([values[:, :hour], values[:, hour:] + 1], dim=1)
        if (predict(altered) != predict(values))[:, :hour].any():
            return True
    return False


# %% tags=["check"]
noise = torch.randn(8, 24)
assert sees_the_future(lambda x: x.cumsum(dim=1), noise) is False
assert sees_the_future(lambda x: x - x.mean(dim=1, keepdim=True), noise) is True
one_peek = torch.eye(24)
one_peek[6, 5] = 1  # only column 5 reads a later one
assert sees_the_future(lambda x: x @ one_peek, noise) is True, "Try every hour."
