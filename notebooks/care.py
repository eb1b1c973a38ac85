# %% [markdown]
# # Care: how should staff respond to aggression?
#
# When a client in residential care becomes aggressive, staff may talk to them, distract them, send
# them away, hold them, or do nothing. Verhoef and Lu (2023) turned three years of one Dutch
# organisation's incident reports into a model of what follows each response, or *measure*. Two
# programs that learn by trial and error, Q-learning and SARSA, then searched it for the best
# [policy](../book/reference/glossary.md#term-Policy): one measure for each kind of aggression. A
# policy scores well if calm returns soon and the client is restricted little. The authors found
# policies much like current practice, with a few more options. Their log is private, so we use
# counts that Koorn et al. (2020) published from the same organisation's incidents. **Should staff
# do anything differently?**

# %% tags=["parameters"]
cohort = "care-incidents"  # the published counts; or "simulated"
state_rewards = {}  # changes to the paper's rewards, such as {"pp": -8}
measure_rewards = {}  # the same for measures, such as {"seclusion": -5}
gap_days = 9.0  # a longer pause between a client's incidents ends an episode
reduction = "most-frequent"  # of several measures; or most-severe, first-listed
min_length = 3  # incidents in a long episode
alpha = 0.2  # the paper's learning rate, which we try over many seeds
gamma = 0.2  # its discount
epsilon = 0.1  # its chance of exploring
episodes = 2000  # episodes in one training
tuning_runs = 1000  # trainings for each candidate setting
runs = 10000  # runs of 100 episodes that each policy plays
seeds = 1000  # single trainings of each learner
repeats = 100  # repeats of the choice of a best-trained agent
draws = 2000  # posterior draws or resamples behind each interval
logs = 1000  # simulated logs on which the intervals are checked
seed = 0  # fixes everything random

# %% tags=["hide-input"]
from second_opinion import care, report
from second_opinion.care import show

results = care.STUDY.results(
    cohort=cohort, state_rewards=state_rewards, measure_rewards=measure_rewards,
    gap_days=gap_days, reduction=reduction, min_length=min_length,
    alpha=alpha, gamma=gamma, epsilon=epsilon, episodes=episodes,
    tuning_runs=tuning_runs, runs=runs, seeds=seeds, repeats=repeats,
    draws=draws, logs=logs, seed=seed,
)  # fmt: skip
report.notice(results)
show.found(results)

# %% [markdown]
# We build [the method](#the-method), [rerun it](#the-experiment-rerun), and ask
# [how far it can be trusted](#the-second-opinion). In a hurry? Read
# [the section for a care manager](#for-a-care-manager).
#
# ## The data
#
# Each incident has a client, a time, the staff's measure, and one of four kinds of aggression:
# verbal (`va`), against objects (`po`), self-injury (`sib`), or against people (`pp`).
#
# Koorn et al. counted what came next after each kind of aggression and each measure. Their counts
# add up to more than the log's incidents, presumably because an incident counts once for each
# measure listed. So they give **a close relative of the paper's model, not the same one**. The
# counts name no clients or dates. Where an analysis needs those, we use a log simulated from the
# counts. You can also get a report on [your own log](../book/own-data/care.md).
#
# In the paper, a client's incidents form one [episode](../book/reference/glossary.md#term-Episode)
# as long as they are at most nine days apart. A longer calm ends the episode, and is written `Tau`.

# %%
show.timeline(gap_days)

# %% [markdown]
# ## The method
#
# The episodes are counted into a Markov decision process
# ([MDP](../book/reference/glossary.md#term-MDP)): a game whose *state* $s$ is the kind of
# aggression, and whose *action* $a$ is the measure. The listings below are the whole method, and a
# comment such as `# (1)` marks the line for each equation. Edit a listing in Jupyter, and the
# output under it changes.

# %%
show.diagram()

# %% [markdown]
# ### From incidents to episodes
#
# Each incident becomes a step $(s, a, s')$, where $s'$ is the client's next kind of aggression, or
# `Tau`. Where staff listed several measures, the one most frequent in the whole log is kept. An
# episode is dropped if a measure is missing, or is recorded only as "preventive measures". So is
# each client's last episode, since the log cannot show how it ended.
#
# Let $n(s, a)$ count the steps that took measure $a$ in state $s$, and $n(s, a, s')$ those of them
# that led to $s'$. The chance of each next state is then
#
# $$P(s, a, s') = \frac{n(s, a, s')}{n(s, a)} \tag{1}$$

# %% tags=["method"]
from collections import Counter
from itertools import pairwise

import numpy as np

UNUSABLE = ["preventive measures", ""]


def make_episodes(log, measures, gap_days):
    """The complete, usable episodes of a log, each a list of steps (s, a, s')."""
    log = log.assign(measure=log["measure"].str.split("; "))
    uses = Counter(log["measure"].explode())
    ranked = sorted([*measures, *UNUSABLE], key=lambda a: -uses[a])
    complete = []
    episode = []
    for now, after in pairwise(log.sort_values(["client", "time"]).itertuples()):
        a = min(now.measure, key=ranked.index)  # the most frequent of those listed
        days = (after.time - now.time).total_seconds() / 86_400
        if after.client != now.client:  # the client's last episode is incomplete
            episode = []
        elif days <= gap_days:
            episode.append((now.aggression, a, after.aggression))
        else:
            complete.append([*episode, (now.aggression, a, "Tau")])
            episode = []
    return [steps for steps in complete if all(a not in UNUSABLE for _, a, _ in steps)]


def count(episodes, states, measures):
    """n(s, a, s'), with Tau as the last next state."""
    following = [*states, "Tau"]
    n = np.zeros((len(states), len(measures), len(following)))
    for steps in episodes:
        for s, a, s_next in steps:
            n[states.index(s), measures.index(a), following.index(s_next)] += 1
    return n


def chances(n):
    """P(s, a, s'). It is zero for a measure that was never taken in a state."""
    return n / np.maximum(n.sum(axis=2, keepdims=True), 1)  # (1)


# %% [markdown]
# We try it on a simulated log of the paper's size, beside the library's faster version.

# %%
log = care.simulate_log(clients=1115).log
library = care.build_episodes(log, gap_days=9).mdp

found = make_episodes(log.frame(), library.measures, gap_days=9)
n = count(found, library.states, library.measures)
show.agreement(chances(n), library.transitions, "chances")

# %% [markdown]
# The filters drop many incidents. The paper says how many each one left.

# %%
show.paper_flow()
show.flow(results)
report.verdicts(results, "from-incidents-to-episodes")

# %% [markdown]
# ### Rewards
#
# Each step earns a *reward* $r$: points for the measure taken, plus points for the state that
# follows. An episode's [return](../book/reference/glossary.md#term-Return) is the sum of its steps'
# rewards.
#
# $$r(a, s') = r(a) + r(s') \tag{2}$$
#
# The rewards are judgements, not measurements. The paper bases them on a scale of severity.

# %%
show.rewards(results)


# %% [markdown]
# The listing adds every measure's points to every next state's. We then load the MDP of the
# published counts, which the rest of the method uses.


# %% tags=["method"]
def reward_table(rewards, states, measures):
    """r(a, s'), with a row for each measure and a column for each next state."""
    taking = np.array([rewards.measures[a] for a in measures])
    arriving = np.array([rewards.states[s] for s in [*states, "Tau"]])
    return taking[:, None] + arriving  # (2)


# %%
mdp = care.published_mdp(care.make_rewards(state_rewards, measure_rewards))
r = reward_table(mdp.rewards, mdp.states, mdp.measures)
show.agreement(r, mdp.step_rewards[0], "rewards")

# %% [markdown]
# The **current** policy stands for usual practice. On the published counts it is the one that the
# paper states; on a log, it takes each state's most frequent measure. The map shows where it leads.

# %%
show.process_map(results)

# %% [markdown]
# ### The exact solution
#
# The paper goes straight to learning. But four states can be solved exactly, which gives us a
# yardstick. Let a policy take the measure $\pi(s)$ in state $s$. Its expected return from there,
# $v(s)$, is zero at `Tau`, and satisfies one linear equation for each other state:
#
# $$v(s) = \sum_{s'} P(s, \pi(s), s')\,[\,r + \gamma\,v(s')\,] \tag{3}$$
#
# The [discount](../book/reference/glossary.md#term-Discount) $\gamma$ says how much later steps
# count. We always compare policies at $\gamma = 1$, where they count in full. In matrix form, (3)
# is $v = \bar r + \gamma P v$, with $\bar r$ the mean reward of a step. So the listing solves $(I -
# \gamma P)\,v = \bar r$.
#
# Taking any measure $a$ once, and following the policy afterwards, is worth
#
# $$q(s, a) = \sum_{s'} P(s, a, s')\,[\,r + \gamma\,v(s')\,] \tag{4}$$
#
# [Policy iteration](../book/reference/glossary.md#term-Policy-iteration) solves (3), switches each
# state to its best measure by (4), and repeats until nothing improves.


# %% tags=["method"]
def evaluate(P, r, policy, gamma):
    """v(s), from the linear system v = reward + gamma P v."""
    step = P[np.arange(len(policy)), policy]  # P(s, policy(s), s')
    reward = (step * r[policy]).sum(axis=1)
    return np.linalg.solve(np.eye(len(policy)) - gamma * step[:, :-1], reward)  # (3)


def policy_iteration(P, r, gamma=1):
    """The best measure in each state, and its values."""
    policy = P[:, :, -1].argmax(axis=1)  # at first, the likeliest to end in Tau
    while True:
        v = evaluate(P, r, policy, gamma)
        q = (P * (r + gamma * np.append(v, 0))).sum(axis=2)  # (4)
        q[P.sum(axis=2) == 0] = -np.inf  # a measure never taken is not available
        if np.allclose(q.max(axis=1), v, rtol=0):
            return policy, v
        policy = q.argmax(axis=1)


# %% [markdown]
# We solve the published counts with it, and check its values against the library's.

# %%
P = chances(mdp.counts)
policy, v = policy_iteration(P, r)
show.advice(mdp, policy, "policy iteration")
show.agreement(v, care.state_values(mdp, care.optimal_policy(mdp)), "values")

# %% [markdown]
# We call the best-scoring policy *optimal*. That means best for these counts and these rewards, not
# best for clients. The table sets it beside the current policy, and beside the measures that these
# counts report most often, which need not be those of the paper's own log.

# %%
show.fixed_policies(results)
report.verdicts(results, "the-exact-solution")

# %% [markdown]
# ### The two learners
#
# A learner, or *agent*, does not see $P$. It trains by playing episodes in a simulator, and keeps
# an estimate $Q(s, a)$ of each measure's worth. With chance $\varepsilon$ it explores, by taking
# any measure at random. Otherwise it takes
#
# $$a = \arg\max_a Q(s, a) \tag{5}$$
#
# To draw a state, the simulator finds where a random number between 0 and 1 falls among the running
# sums of the chances.


# %% tags=["method"]
from bisect import bisect


class Simulator:
    """Draws episodes from an MDP. It keeps lists, which index faster than arrays."""

    def __init__(self, mdp, rng):
        self.random = rng.random
        self.tau = len(mdp.states)
        self.start_sums = np.cumsum(mdp.starts / mdp.starts.sum()).tolist()
        self.P_sums = chances(mdp.counts).cumsum(axis=2).tolist()
        self.r = reward_table(mdp.rewards, mdp.states, mdp.measures).tolist()
        self.available = [np.flatnonzero(uses).tolist() for uses in mdp.uses]

    def start(self):
        return bisect(self.start_sums, self.random())

    def step(self, s, a):
        s_next = bisect(self.P_sums[s][a], self.random())
        return self.r[a][s_next], s_next


def blank_table(world):
    """Q[s][a] = 0 for each available measure. Tau has none."""
    return [dict.fromkeys(measures, 0.0) for measures in [*world.available, []]]


def choose(values, epsilon, world):
    """A measure, given one state's row of Q."""
    if not values:  # Tau
        return None
    u = world.random()
    if u < epsilon:  # then u / epsilon is uniform too, so it can pick the measure
        return list(values)[int(u / epsilon * len(values))]
    return max(values, key=values.get)  # (5)


# %% [markdown]
# After each step, the agent moves its estimate towards a target $y$. The *learning rate* $\alpha$
# is the share of the way that it moves:
#
# $$Q(s, a) \leftarrow Q(s, a) + \alpha\,[\,y - Q(s, a)\,] \tag{6}$$
#
# The learners differ only in that target.
# [Q-learning](../book/reference/glossary.md#term-Q-learning) assumes that the best measure comes
# next:
#
# $$y = r + \gamma \max_{a'} Q(s', a') \tag{7}$$
#
# [SARSA](../book/reference/glossary.md#term-SARSA) uses the measure $a'$ that it really takes next,
# exploring or not:
#
# $$y = r + \gamma\,Q(s', a') \tag{8}$$


# %% tags=["method"]
def q_learning(world, alpha, gamma, epsilon, episodes):
    Q = blank_table(world)
    for _ in range(episodes):
        s = world.start()
        while s != world.tau:
            a = choose(Q[s], epsilon, world)
            r, s_next = world.step(s, a)
            y = r + gamma * max(Q[s_next].values(), default=0)  # (7)
            Q[s][a] += alpha * (y - Q[s][a])  # (6)
            s = s_next
    return Q[:-1]


def sarsa(world, alpha, gamma, epsilon, episodes):
    Q = blank_table(world)
    for _ in range(episodes):
        s = world.start()
        a = choose(Q[s], epsilon, world)
        while s != world.tau:
            r, s_next = world.step(s, a)
            a_next = choose(Q[s_next], epsilon, world)
            y = r + gamma * Q[s_next].get(a_next, 0)  # (8)
            Q[s][a] += alpha * (y - Q[s][a])  # (6)
            s, a = s_next, a_next
    return Q[:-1]


# %% [markdown]
# Given the same random numbers, each listing should end with the same $Q$ as the library's compiled
# learner.

# %%
from second_opinion.runtime.seeds import seed_for

settings = care.Settings(alpha, gamma, epsilon, episodes)
for name, learner in {"q-learning": q_learning, "sarsa": sarsa}.items():
    world = Simulator(mdp, np.random.default_rng(seed_for(seed, name)))
    Q = learner(world, alpha, gamma, epsilon, episodes)
    show.advice(mdp, [max(row, key=row.get) for row in Q], name)

    agent = care.learn(mdp, name, settings, seed=seed)
    show.agreement([list(row.values()) for row in Q], agent.q[0], "values of Q")

# %% [markdown]
# Those are single trainings, and only an illustration. Change `seed`, and they will often choose
# other measures.
#
# ## The experiment, rerun
#
# From here on, the numbers are the study's results. They come from the library, which is fast
# enough for thousands of trainings.
#
# ### Tuning
#
# The paper's search tries five values of $\gamma$, then of $\varepsilon$, then of $\alpha$. Each
# time it keeps the value with the highest return in training. Our MDP is not quite the paper's, so
# our search may rightly choose other values.

# %%
show.search(results)
report.verdicts(results, "tuning")

# %% [markdown]
# With the chosen settings we train 100 agents of each kind, and keep the one with the highest
# training return.

# %%
show.learning_curves(results)

# %% [markdown]
# ### Rewards and tests
#
# The paper plays a million episodes under each policy, and compares the current policy with the two
# learned ones. An analysis of variance ([ANOVA](../book/reference/glossary.md#term-ANOVA)) asks
# whether any of the three mean returns differ, and Tukey's test asks which pairs do.

# %%
show.played(results)
report.verdicts(results, "rewards-and-tests")

# %% [markdown]
# ### Policies and variants
#
# In the paper, Q-learning suggests doing nothing ("no measure") after verbal aggression. SARSA
# suggests it after self-injury, as the paper's current policy also does. Here is what our two
# agents chose.

# %%
show.learned(results)

# %% [markdown]
# The paper also lists each policy's commonest
# [variants](../book/reference/glossary.md#term-Variant): whole episodes, written as steps. Which
# are commonest depends on the state in which episodes start, and its text does not say how it draws
# that state. So we try two ways: as often as in the data (*observed starts*), and each state
# equally often (*equal starts*).

# %%
show.variants(results)
show.starts(results)
report.verdicts(results, "policies-and-variants")

# %% [markdown]
# ### Long episodes
#
# The paper repeats everything on episodes of three or more incidents, to focus on clients with more
# severe behaviour. The published counts cannot be split by length, so here we use the simulated
# log.

# %%
show.long_episodes(results)
report.verdicts(results, "long-episodes")

# %% [markdown]
# An episode is long *because* its first measures were not followed by calm. Keeping only long
# episodes deletes every success at the first or second attempt. And staff who meet an incident
# cannot know whether it begins a long episode. [Further down](#what-if-an-assumption-fails) we
# measure the distortion.
#
# ## The second opinion
#
# Each verdict follows from a rule, shown on its card in the [Findings](../book/findings.py). Some
# judge what the paper says; others answer our own questions, and count for nothing against it. The
# counts are not the paper's log, so no verdict here says that the paper miscalculated.
#
# ### Does another seed give another policy?
#
# We train each learner many times, changing only the random
# [seed](../book/reference/glossary.md#term-Seed). A policy's
# [regret](../book/reference/glossary.md#term-Regret) is how far its exact return falls short of the
# optimum.

# %%
show.single_trainings(results)
report.verdicts(results, "does-another-seed-give-another-policy")

# %% [markdown]
# Would longer training help? With a fixed learning rate, $Q$ averages about the last $1 / \alpha$
# outcomes, however long the training. If $\alpha$ and $\varepsilon$ shrink as it goes on, $Q$ can
# average them all.

# %%
show.regret_curves(results)

# %% [markdown]
# ### Which agent is the best trained?
#
# The paper does not rely on a single training: it reports its "best-trained agent". That may mean
# the agent with the highest return **during training**, or the one whose final policy does best
# **in an evaluation**. For the second we use the exact return, which a long evaluation approaches.
# We repeat the choice many times under both readings.

# %%
show.best_trained(results)

# %% [markdown]
# The return during training averages over all the policies that an agent passed through, so it says
# little about its final policy. An evaluation scores the final policy itself, though on the MDP
# that it was trained on. A verdict on the paper has to hold under both readings.

# %%
show.readings(results)
report.verdicts(results, "which-agent-is-the-best-trained")

# %% [markdown]
# ### What does the p-value measure?
#
# The runs in the ANOVA are not data: they are simulated from one fixed MDP, and we choose how many.
# With enough runs, any two policies with different returns differ significantly. To show it, we add
# a near copy of the current policy, which takes a random measure in 1 step of 100.

# %%
show.p_values(results)
report.verdicts(results, "what-does-the-p-value-measure")

# %% [markdown]
# ### How sure is the advice?
#
# The uncertainty that matters is in the counts: another three years would give other counts. So we
# draw many MDPs that the data could have given. From a log we [resample
# clients](../book/methods.py#resample-patients). The published counts name no clients, so there we
# draw the chances from a [Dirichlet
# posterior](../book/reference/glossary.md#term-Dirichlet-posterior). That treats the incidents as
# independent, though one client has many, so **its intervals are likely to be too narrow**.

# %%
show.gains(results)

# %% [markdown]
# Solving every draw exactly gives the chance that each measure is the best one.

# %%
show.measure_gains(results)
report.verdicts(results, "how-sure-is-the-advice")

# %% [markdown]
# Can these intervals be trusted? On simulated logs we know the current policy's true return, so we
# can count how often an interval holds it. The check is kind to the posterior, since these clients
# differ only mildly and each incident counts once.

# %%
show.coverage(results)

# %% [markdown]
# ### Does it hold for other clients?
#
# A policy judged on the MDP that it was trained on gets credit for fitting that MDP's accidents. So
# we [split the clients](../book/methods.py#split-by-patient) of a simulated log in half, choose a
# policy on one half, and judge it on the other, *held-out* half in two ways. The first solves those
# clients' own MDP. The second, weighted [importance
# sampling](../book/reference/glossary.md#term-Importance-sampling), needs no model. It is a
# weighted mean of the observed episodes' returns $G$:
#
# $$\hat v = \frac{\sum w\,G}{\sum w} \tag{9}$$
#
# An episode's weight says how much likelier the policy $\pi$ is than the staff's observed mix $b$
# to take the measures of its steps $t$:
#
# $$w = \prod_t \frac{\pi(a_t \mid s_t)}{b(a_t \mid s_t)} \tag{10}$$
#
# The solution to [Exercise 5](#exercises) has both as code. The simulator knows each policy's true
# return, so we can measure each way's error.

# %%
show.held_out(results)
report.verdicts(results, "does-it-hold-for-other-clients")

# %% [markdown]
# Importance sampling struggles with a policy that always takes one measure. Staff rarely follow it
# through a long episode, so the costliest episodes are usually absent. The held-out MDP avoids
# that, by assuming that the next incident depends only on the present one and its measure.
#
# ### Do the rewards decide?
#
# Two judgements are built into the rewards: how bad it is to restrict a client, and how bad
# aggression is. Each slider multiplies one of them.

# %%
show.by_rewards(results)
report.verdicts(results, "do-the-rewards-decide")

# %% [markdown]
# ### Does the preprocessing decide?
#
# We change one rule at a time, rebuild the simulated log's MDP, and solve it. Where two measures
# score alike, a small change can swap them, and so can the luck of one log. The simulator has the
# nine-day gap built in, so only a real log can say whether nine is right.

# %%
show.by_rules(results)
report.verdicts(results, "does-the-preprocessing-decide")

# %% [markdown]
# ### What if an assumption fails?
#
# Resampling shows chance error, but not bias. So we plant four biases in the simulator, on a log so
# large that chance matters little.
#
# - **[Confounding](../book/reference/glossary.md#term-Confounding).** Staff keep costly measures
#   for severe incidents, which are less likely to end whatever is done. The log does not record
#   severity, and looks the same at every strength.
# - **Talking also listed.** Half of the costly measures are reported together with talking. Keeping
#   the most frequent measure then turns "talk and force" into "talk".
# - **Measures missing at random.** Each incident has a 4% chance of lacking its measure, so the
#   filter drops long episodes more often.
# - **Long episodes only**, as in the paper's additional analysis.

# %%
show.stress(results)
report.verdicts(results, "what-if-an-assumption-fails")

# %% [markdown]
# ## For a care manager
#
# This chapter scores each response by what was reported in the following days. It gives points when
# calm follows, and takes points off for further aggression and for restricting the client.

# %%
show.briefing(results)

# %% [markdown]
# Do not change practice on one run of a learning program. And incident reports cannot show any of
# these:
#
# - **That a response causes what follows.** Staff probably use stronger responses in worse
#   incidents, which makes doing nothing look better than it is. This is no evidence that
#   self-injury should be left unanswered.
# - **Anything about safety during an incident.** The score counts later reports, not injuries.
# - **Advice for one client.** These are averages. A client's own care plan comes first.
#
# It would help to record how severe each incident was before staff acted, and every response in
# order. Agree the points with staff, clients and families. Where two acceptable responses score
# alike, a planned comparison between teams would tell more than old reports can.
#
# ## Departures and limits
#
# - **Data.** Published counts and a simulated log stand in for the private log. The counts seem to
#   hold every listed measure, where the paper keeps one.
# - **Tables 4 to 8.** Our copy of the paper lacks them, so we compare with its prose only.
# - **Start states.** That prose does not give them. We use their observed shares: from counts, how
#   often a state is left minus how often it is entered.
# - **Tuning.** We read "best average reward" as the mean return during training, with exploration.
# - **The best-trained agent.** We take the best of 100, and judge it under both readings.
# - **Comparing policies.** We use the undiscounted return, whatever $\gamma$ was in training.
# - **Ties.** Incidents at the same time keep the file's order. A learner starts from $Q = 0$, and
#   takes the first of equally good measures.
# - **Unseen pairs.** A measure never taken in a state is unavailable there, rather than free.
# - **Variants.** We rank them by exact probability, since counts reorder near-ties by chance.
#
# We had explored these counts before we wrote the verdicts' rules, so none of the rules is marked
# as fixed in advance.
#
# The model itself sees little. It knows nothing of the client, the staff member or the trigger. Its
# outcome is the next *reported* incident, up to days later. And "no measure taken" may mark the
# incidents that needed none.
#
# ## Exercises
#
# Each exercise stands alone. Complete the function, and run the check under it.

# %% [markdown] tags=["exercise"]
# **Notation.** A state $s$ is a kind of aggression, and a measure $a$ is the staff's response. The
# next state $s'$ follows with chance $P(s, a, s')$, and the step earns a reward $r$. An episode
# ends in calm, `Tau`, and its return is the sum of its rewards. A policy $\pi$ chooses the
# measures, $\gamma$ discounts later rewards, and $Q(s, a)$ is a learner's estimate of a measure's
# worth.

# %% [markdown] tags=["exercise"]
# **1. The cost of force.** Write `episode_return`, the expected return of an episode. The policy is
# a list that gives each state's measure by its position in `counts.measures`. Solve $v(s) =
# \sum_{s'} P(s, \pi(s), s')\,[\,r + v(s')\,]$ with $v(\text{Tau}) = 0$, and average the values by
# `starts`, the chance of starting in each state. What is the return of always holding with force?

# %% tags=["exercise"]
import numpy as np

from second_opinion import care

counts = care.published_mdp()
P = counts.transitions  # (state, measure, next state); Tau is the last next state
R = counts.step_rewards  # the same shape
starts = counts.starts / counts.starts.sum()
force = [counts.measures.index("hold with force")] * 4


# %% tags=["stub"]
def episode_return(P, R, starts, policy): ...


# %% tags=["solution"]
def episode_return(P, R, starts, policy):
    states = np.arange(len(policy))
    step = P[states, policy]
    reward = (step * R[states, policy]).sum(axis=1)
    v = np.linalg.solve(np.eye(len(policy)) - step[:, :-1], reward)
    return starts @ v


# %% tags=["check"]
assert episode_return(P, R, starts, force) is not None, "Return a number."
assert round(episode_return(P, R, starts, [0, 0, 1, 0]), 2) == -1.89, "Current policy."
assert round(episode_return(P, R, starts, force), 2) == -8.04

# %% [markdown] tags=["exercise"]
# **2. Is the discount to blame?** The paper learns with $\gamma = 0.2$, but compares undiscounted
# returns. Write value iteration, which starts from $v = 0$ and repeats
# $v(s) \leftarrow \max_a \sum_{s'} P(s, a, s')\,[\,r + \gamma\,v(s')\,]$. Return the last table of
# $q(s, a)$, the sums before the maximum. Does the best policy depend on $\gamma$?

# %% tags=["exercise"]
import numpy as np

from second_opinion import care

counts = care.published_mdp()
P = counts.transitions  # (state, measure, next state); Tau is the last next state
R = counts.step_rewards  # the same shape


# %% tags=["stub"]
def value_iteration(P, R, gamma, sweeps=200): ...


# %% tags=["solution"]
def value_iteration(P, R, gamma, sweeps=200):
    v = np.zeros(len(P) + 1)  # Tau's stays zero
    for _ in range(sweeps):
        q = (P * (R + gamma * v)).sum(axis=2)
        v[:-1] = q.max(axis=1)
    return q


# %% tags=["check"]
q = value_iteration(P, R, gamma=1)
assert q is not None, "Return an array of states by measures."
assert np.allclose(q.max(axis=1), care.state_values(counts, care.optimal_policy(counts)))
discounted = value_iteration(P, R, gamma=0.2)
assert not np.allclose(discounted, q), "The values depend on the discount."
assert (discounted.argmax(axis=1) == q.argmax(axis=1)).all(), "The best policy does not."

# %% [markdown] tags=["exercise"]
# **3. Expected SARSA.** SARSA's target is noisy because it draws the next measure. Write the target
# that averages over that draw: $r + \gamma \sum_{a'} \pi(a')\,Q(s', a')$. Here $\pi$ takes the best
# measure, or with chance $\varepsilon$ any one. `values` lists $Q(s', a')$, and is empty at `Tau`.


# %% tags=["stub"]
def expected_target(r, values, gamma, epsilon): ...


# %% tags=["solution"]
def expected_target(r, values, gamma, epsilon):
    if not values:
        return r
    exploring = sum(values) / len(values)
    return r + gamma * (epsilon * exploring + (1 - epsilon) * max(values))


# %% tags=["check"]
assert expected_target(1, [], gamma=0.5, epsilon=0.25) == 1, "Nothing follows Tau."
assert expected_target(-1, [2, -6], gamma=0.5, epsilon=0) == 0, "As in Q-learning."
assert expected_target(-1, [2, -6], gamma=0.5, epsilon=0.25) == -0.5

# %% [markdown] tags=["exercise"]
# **4. Why a fixed rate never settles.** The outcomes below have a mean of −1 and a standard
# deviation of 2.5. Write `estimate`, which starts from $Q = 0$ and applies
# $Q \leftarrow Q + \alpha\,(x - Q)$ to each outcome $x$, where `rate(n)` gives $\alpha$ for the
# $n$th, counting from 1. Could $\alpha = 0.2$ tell apart two measures that differ by 0.2?

# %% tags=["exercise"]
import numpy as np

trainings = np.random.default_rng(0).normal(-1, 2.5, size=(200, 1000))


# %% tags=["stub"]
def estimate(outcomes, rate): ...


# %% tags=["solution"]
def estimate(outcomes, rate):
    Q = 0
    for n, x in enumerate(outcomes, start=1):
        Q += rate(n) * (x - Q)
    return Q


# %% tags=["check"]
assert estimate([4, 8], lambda n: 0.5) == 5
decaying = [estimate(outcomes, lambda n: 1 / n) for outcomes in trainings]
assert np.allclose(decaying, trainings.mean(axis=1)), "A rate of 1 / n gives the mean."
fixed = [estimate(outcomes, lambda n: 0.2) for outcomes in trainings]
assert 0.7 < np.std(fixed) < 1, "The noise stays at four times that gap."

# %% [markdown] tags=["exercise"]
# **5. A policy's value without a model.** Write weighted importance sampling, $\sum w\,G / \sum w$.
# An episode is a list of steps (state, measure, reward). $G$ is the sum of its rewards, and $w$ is
# the product over its steps of `policy[state, measure] / staff[state, measure]`.

# %% tags=["exercise"]
observed = [
    [("pp", "talk", -4), ("pp", "talk", 1)],
    [("pp", "talk", 1)],
    [("pp", "force", -1)],
]
staff = {("pp", "talk"): 0.75, ("pp", "force"): 0.25}
always_talk = {("pp", "talk"): 1, ("pp", "force"): 0}


# %% tags=["stub"]
def weighted_return(observed, policy, staff): ...


# %% tags=["solution"]
def weighted_return(observed, policy, staff):
    total = 0
    weights = 0
    for steps in observed:
        w = 1
        for s, a, _ in steps:
            w *= policy[s, a] / staff[s, a]  # (10)
        total += w * sum(reward for _, _, reward in steps)
        weights += w
    return total / weights  # (9)


# %% tags=["check"]
assert weighted_return(observed, staff, staff) == -1, "That is the plain mean."
assert abs(weighted_return(observed, always_talk, staff) + 9 / 7) < 1e-9
