# %% [markdown]
# # Care: how should staff respond to aggression?
#
# When a client in residential care becomes aggressive, staff may talk to them, distract them, send
# them away, hold them, or do nothing. Verhoef and Lu (2023) turned three years of one Dutch
# organisation's incident reports into a model of what follows each response, or *measure*: a Markov
# decision process (MDP). Two reinforcement-learning algorithms, Q-learning and SARSA, then searched
# it for the *policy*, one measure for each kind of aggression, that ends a run of incidents soonest
# and most gently. **Did the algorithms find anything that staff should do differently?**

# %% tags=["recorded"]
from second_opinion import audit, report

record, found_page = audit.load_record(), report.Page("published")
recorded = record.select(study="care", cohort="care-incidents").set_index(["metric", "model"])
figure_of = recorded["estimate"]
lead = figure_of["exact_return", "optimal"] - figure_of["exact_return", "current"]
self_injury = record.claims.set_index("id").loc["care-sib-no-measure", "verdict"]
found_page.say(
    "The problem is small enough to solve exactly, and on the organisation's published counts "
    + (
        "the best policy is the one that the paper gives as current practice."
        if lead < 1e-6
        else f"the best policy beats current practice by {lead:.2f} an episode."
    )
    + " With the paper's settings, Q-learning finds that policy in "
    f"{figure_of['share_optimal', 'q-learning']:.0%} of trainings, and SARSA in "
    f"{figure_of['share_optimal', 'sarsa']:.0%}.",
    lead="What we found, in the recorded full run.",
)
found_page.say(
    "The paper's Q-learning suggests taking no measure after verbal aggression. So do "
    f"{figure_of['share_va_no_measure', 'q-learning']:.0%} of our trainings, but the counts give "
    f"that advice a chance of {figure_of['chance_va_no_measure', 'optimal']:.0%} of being best. "
    "The paper's SARSA suggests no measure after self-injury, which "
    f"{'does' if self_injury == 'replicates' else 'does not clearly'} score above talking. But "
    "incident reports cannot show that a measure causes what follows it."
)
found_page.table(
    recorded.loc["exact_return", ["estimate", "low", "high"]]
    .drop("most-frequent")
    .sort_values("estimate", ascending=False, kind="stable")
    .rename_axis("policy"),
    "The expected score of a run of incidents under each policy; higher is better. Current is one "
    "usual measure for each kind of aggression, and Staff mix is all measures in their observed "
    "proportions. Each learner is its best-trained agent. The counts are a close relative of the "
    "paper's private log, not the log itself.",
    digits=2,
    recorded=True,
)

# %% [markdown]
# In a hurry? Read [the closing section for care managers](#for-a-care-manager). The rest of this
# page is computed by the code that you see, from these parameters.

# %% tags=["parameters"]
cohort = "care-incidents"  # the published counts; or "simulated", or the path of your own log
gap_days = 9.0  # a longer pause between a client's incidents ends an episode
reduction = "most-frequent"  # which of several measures to keep; or most-severe, first-listed
min_length = 3  # incidents in a long episode
state_rewards = {}  # changes and additions to the paper's, such as {"pp": -8}
measure_rewards = {}  # the same for measures, such as {"seclusion": -5}
columns = {}  # for your log: our column names to yours
labels = {}  # for your log: your labels to ours
excluded = ["preventive measures"]  # for your log: episodes with these measures are dropped
date_order = ""  # for your log: day-first or month-first, if the dates do not tell
alpha = 0.2  # the paper's learning rate, audited over many seeds
gamma = 0.2  # its discount
epsilon = 0.1  # its chance of exploring
episodes = 2000  # episodes in one training
tuning_runs = 1000  # trainings for each candidate setting
runs = 10000  # runs of 100 episodes that each policy plays
seeds = 1000  # independent trainings in the audit
draws = 2000  # resamples or posterior draws behind each interval
repeats = 100  # repeats of the choice of a best-trained agent
logs = 1000  # simulated logs on which the intervals are checked
seed = 0  # fixes everything random

# %%
import pandas as pd

from second_opinion import audit, care, report
from second_opinion.report.markup import number

care.require_sizes(tuning_runs=tuning_runs, runs=runs, seeds=seeds, draws=draws, logs=logs)
rewards = care.make_rewards(state_rewards, measure_rewards)
reading = {"columns": columns, "labels": labels, "excluded": excluded, "date_order": date_order}
source = care.load_source(cohort, rewards, gap_days, reduction, seed, **reading)
mdp, page, log_data = source.mdp, report.Page(source.data), source.log_data

# %% [markdown]
# ## The data
#
# Each incident has a client, a time, the staff's **measure**, and one of four kinds of aggression:
# verbal (`va`), physical against objects (`po`), self-injurious (`sib`), or physical against people
# (`pp`).
#
# The paper's log of incidents is private. But Koorn et al. (2020) published counts from the same
# organisation: for each kind of aggression and each measure, what came next. They add up to more
# than the log's incidents, presumably because an incident counts once for each measure listed. So
# they give **a close relative of the paper's MDP, not the same one**. They hold no clients or
# dates, so analyses that need those run on a log simulated from the counts, or on
# [your own](../book/own-data/care.md).

# %%
page.say(
    {
        "published": "The MDP below comes from the published counts, and the log is simulated.",
        "simulated": "The MDP below comes from a simulated log. It tests the method, and says "
        "nothing about care.",
        "own": "The MDP below comes from your log. Counts from 1 to 10, and figures that would "
        "give one away, are withheld.",
    }[source.data],
    lead="In this build.",
)

# %% [markdown]
# ### From incidents to episodes
#
# Incidents that follow each other closely form an **episode**; the paper allows nine days between
# them. A longer calm ends the episode, and is written `Tau`. Nobody knows how a client's last
# episode ended, so it is dropped as incomplete.

# %%
page.figure(
    report.care.timeline(care.example_client(gap_days)),
    f"One invented client's last incidents, from top to bottom. Each band is an episode, and more "
    f"than {gap_days:g} calm days end it.",
    alt="Incidents as dots along a time axis, grouped into shaded episodes that end in Tau.",
    data="simulated",
)

# %% [markdown]
# The paper then drops whole episodes in which a measure is missing, keeps the most frequent measure
# where several are listed, and drops episodes that use preventive measures.

# %%
page.flow(source.episodes.flow, "What each step removes from this build's log.", data=log_data)
paper_flow = audit.published("care_flow").set_index("step")[["incidents", "episodes"]]
page.table(paper_flow.astype("Int64"), "What each step left of the paper's log.", data="published")

# %%
page.say(
    "In the paper, episodes dropped for a missing measure average {dropped:.1f} incidents, and "
    "those kept {kept:.1f}. A long episode has more chances to miss a measure, so this filter "
    "tends to make policies look better than they are.".format(**care.paper_lengths())
)

# %% [markdown]
# ## The method
#
# ### The decision process
#
# The **state** $s$ is the kind of aggression, and the **action** $a$ is the measure. The chance $P$
# of the next state $s'$ comes from counting how often it followed, $n$. A step's **reward** $r$ is
# the measure's plus the next state's:
#
# $$P(s, a, s') = \frac{n(s, a, s')}{n(s, a)}, \qquad r = r(a) + r(s').$$
#
# An episode's **return** is the sum of its rewards. The rewards are judgements, not measurements:
# the paper takes them from a scale of severity.

# %%
valued = [("next state", report.care.state_name(s), mdp.rewards.states[s]) for s in mdp.states]
valued += [("next state", "calm (Tau)", mdp.rewards.states["Tau"])]
valued += [("measure", a, mdp.rewards.measures[a]) for a in mdp.measures]
page.table(
    pd.DataFrame(valued, columns=["kind", "name", "reward"]),
    "The rewards in this build. By default they are the paper's Table 3.",
    data="settings",
    digits=1,
)

# %% [markdown]
# A **policy** says which measure to take in each state. The **current** policy stands for usual
# practice: it is the one that the paper states or, on a log, each state's most frequent measure.

# %%
transitions = care.transition_table(mdp, page.private)
current = care.choices(mdp, source.policies["current"])

# %%
page.figure(
    report.care.graph(transitions, current),
    "What follows each state under the current policy. Green arrows end the episode. Chances "
    "below 5% are left out" + (", as are states with a small count." if page.private else "."),
    alt="A box for each state around Tau, joined by arrows labelled with their chances.",
)

# %% [markdown]
# The folded table has these chances for the other measures too.

# %% tags=["remove-input", "hide-output"]
page.table(
    transitions,
    "The whole MDP: the chance of each next state, for each state and measure"
    + (" that has no count from 1 to 10." if page.private else "."),
    digits=2,
)

# %% [markdown]
# ### The exact solution
#
# Let $\pi(a \mid s)$ be the chance that a policy takes measure $a$ in state $s$. Its expected
# return from that state, $v(s)$, satisfies one linear equation per state:
#
# $$v(s) = \sum_{a} \pi(a \mid s) \sum_{s'} P(s, a, s')\,[\,r + v(s')\,],$$
#
# with $v(\text{Tau}) = 0$.
# Solve them, switch each state to the measure that now looks best, and repeat until nothing
# improves. That is **policy iteration**, and it gives the optimal policy with no learning at all.
# The paper does not take this step; we use it as the yardstick.

# %%
fixed = care.policy_table(mdp, source.policies)  # the optimal one is care.optimal_policy(mdp)
exact = {name: float(care.exact_return(mdp, p)) for name, p in source.policies.items()}

# %%
page.table(
    report.care.policies(fixed, mdp.measures).assign(exact_return=fixed["policy"].map(exact)),
    "The measure in each state, for the policies that need no learning. Most frequent is the "
    "measure that this build's data reports most often.",
    digits=2,
)

# %%
page.say(
    f"Taking measures at random returns {number(exact['random'], 2)}, and taking them in the "
    f"staff's observed proportions (the staff mix) returns {number(exact['staff-mix'], 2)}. "
    + (
        "The current policy is already optimal, so a learner can at best rediscover it."
        if exact["optimal"] - exact["current"] < 1e-6
        else f"The optimum is {exact['optimal'] - exact['current']:.2f} above the current policy, "
        "on the data that it was chosen from."
    )
)

# %% [markdown]
# ### The two learners
#
# A learner does not see $P$. It plays episodes, and keeps an estimate $Q(s, a)$ of each measure's
# worth. It takes the measure with the highest $Q$, or with chance $\varepsilon$ a random one. After
# each step it moves its estimate a share $\alpha$ of the way towards what it has just seen:
#
# $$Q(s, a) \leftarrow Q(s, a) + \alpha\,[\,r + \gamma\,Q(s', a') - Q(s, a)\,].$$
#
# For **Q-learning**, $a'$ is the best measure in $s'$. For **SARSA**, it is the one actually taken
# next. The discount $\gamma$ says how much later steps count while learning; policies are always
# compared by their undiscounted return.

# %%
settings = care.Settings(alpha, gamma, epsilon, episodes)
agent = care.learn(mdp, "q-learning", settings, seed=seed)
advice = care.policy_table(mdp, {"q-learning": agent.policies[0]})

# %%
page.table(
    report.care.policies(advice, mdp.measures),
    "The policy of one agent: a learner that has been trained once.",
)

# %% [markdown]
# ## The experiment, rerun
#
# One call runs the paper's protocol: tune each learner, train it, and play the policies.

# %%
effort = {"tuning_runs": tuning_runs, "episodes": episodes, "runs": runs, "seed": seed}
experiment = care.run_experiment(mdp, source.policies, **effort)

# %% [markdown]
# ### Tuning
#
# The search tries five values of $\gamma$, then of $\varepsilon$, then of $\alpha$, and keeps each
# winner for the next round.

# %%
page.figure(
    report.care.search(experiment.search),
    f"Each candidate's mean return over {tuning_runs:,} trainings of {episodes:,} episodes, with "
    "95% bands. The highest point in each panel is chosen.",
    alt="Three panels of mean training return against discount, exploration and learning rate.",
)

# %%
paper = audit.published("care_experiment", index_col="episodes")


def show_settings(experiment, paper_row, data):
    chosen = {name: vars(tuned) for name, tuned in experiment.settings.items()}
    table = pd.DataFrame({**chosen, "The paper, both learners": paper_row}).T
    table = table[["alpha", "gamma", "epsilon"]].astype(float).rename_axis("policy")
    page.table(table, "The settings that our search chose, and the paper's.", data, digits=1)


show_settings(experiment, paper.loc["all"], source.data)

# %% [markdown]
# With those settings we train 100 agents of each kind, and keep the one with the highest training
# return.

# %%
curves = pd.DataFrame({name: agents.curve for name, agents in experiment.agents.items()})
page.figure(
    report.care.learning_curves(
        curves.rolling(25).mean(), {n: exact[n] for n in ("optimal", "random")}
    ),
    "Return during training, averaged over 100 agents and the last 25 episodes. Part of the gap "
    "to the optimum is the price of exploring.",
    alt="Two learning curves between dashed lines for the random and the optimal policy.",
)

# %% [markdown]
# ### Rewards and tests
#
# The paper plays each policy for 10,000 runs of 100 episodes, and compares the current policy and
# the two learners. A one-way analysis of variance (ANOVA) asks whether any of the three means
# differ, and Tukey's test asks which pairs do.


# %%
def show_rewards(experiment, data):
    caption = (
        f"Mean return over {runs:,} runs of 100 episodes, as in the paper's Table 4, beside the "
        "exact return."
    )
    page.table(care.reward_table(experiment), caption, data)
    tested = experiment.runs[care.TESTED]
    p = care.anova(tested)
    p_text = "< 1e-300" if p < 1e-300 else f"= {p:.2g}".replace("nan", "undefined")
    caption = f"Differences in mean return, with Tukey's test. The ANOVA gives p {p_text}."
    page.table(report.care.comparisons(care.tukey(tested)), caption, data)


show_rewards(experiment, source.data)

# %%
page.say(
    f"The paper reports p = {paper.loc['all', 'anova_p']:.1e}, and that Tukey's test separates "
    f"{paper.loc['all', 'tukey_rejections']:.0f} pairs of 3. Here it separates "
    f"{(care.tukey(experiment.runs[care.TESTED])['p'] < 0.05).sum()}. To differ is not to be "
    "better: a learner beats the current policy only if its difference is above zero."
)

# %% [markdown]
# ### Policies and variants
#
# In the paper, Q-learning suggests no measure after verbal aggression, and SARSA no measure after
# self-injury. It lists both as differences from the current policy, although the current policy
# that it states already has the second. It also lists each policy's commonest **variants**: whole
# episodes, written as (state, measure, next state) steps.


# %%
def show_policies(experiment, data):
    table = care.policy_table(experiment.mdp, experiment.policies)
    table = report.care.policies(table, experiment.mdp.measures)
    page.table(table, "The measure that each policy takes, as in the paper's Table 5.", data)
    variants = care.variant_table(experiment, page.private)
    variants = report.care.variants(variants, experiment.mdp.measures)
    caption = (
        f"Each policy's five likeliest variants in {100 * runs:,} played episodes, as in the "
        "paper's Tables 6 to 8."
    )
    page.table(variants[variants["policy"].isin(care.TESTED)], caption, data)


show_policies(experiment, source.data)

# %%
page.say(
    "The paper finds that each of the three policies' four commonest variants is a single step. "
    f"Here {care.one_step_variants(experiment)} of those 12 are, or "
    f"{care.one_step_variants(experiment, True)} if episodes start equally often in every state. "
    "The paper's text does not say how its episodes start. By its own counts, "
    f"{care.paper_lengths()['single']:.0%} of its episodes have one incident."
)

# %% [markdown]
# ### Long episodes
#
# The paper repeats everything on episodes of three or more incidents, to focus on clients with more
# severe behaviour. That needs a log, since the published counts hold no episodes.

# %%
long = care.long_episodes(source, gap_days, reduction, min_length)
if long:
    on_long = care.run_experiment(long.mdp, care.baselines(long.mdp), **effort)

# %%
if long:
    if not page.private:
        step = long.flow[long.flow["step"] == "Drop short episodes"]
        page.flow(step, "What keeping only long episodes removes.", log_data)
    show_settings(on_long, paper.loc["long"], log_data)
    show_rewards(on_long, log_data)
else:
    page.say("This log has too few long episodes to repeat the experiment.")

# %% [markdown]
# The policies and variants for long episodes are folded here.

# %% tags=["remove-input", "hide-output"]
if long:
    show_policies(on_long, log_data)

# %% [markdown]
# An episode is long *because* its first measures were not followed by calm. Keeping only long
# episodes therefore selects on the outcome: it deletes every success at the first or second
# attempt. When staff meet an incident, they cannot know whether it belongs to a long episode. Nor
# can the MDP, which goes on to play one-step episodes that its own data cannot contain. [Further
# down](#what-if-an-assumption-fails) we measure the distortion.
#
# ## The second opinion
#
# ### Does another seed give another policy?
#
# We train each learner many times with the paper's settings, changing only the random seed. A
# policy's **regret** is how far its exact return falls short of the optimum.

# %%
found = care.seed_policies(mdp, settings, seeds, seed)
regrets = care.regret_table(found, seeds)

# %%
page.table(
    regrets.rename(columns={"optimal": "share optimal", "endless": "share endless"}),
    f"Mean regret over {seeds:,} seeds; the shares of seeds whose policy is optimal, or never "
    "ends an episode; and the number of different policies.",
    not_counts=["policies"],
)
page.table(
    report.care.policies(found.groupby("policy").head(5), mdp.measures),
    "Each learner's five commonest policies, with the share of seeds that end in each.",
)

# %%
page.say(
    f"The commonest policy comes from {found['share'].max():.0%} of seeds, so one training "
    + ("is a fair guide to" if found["share"].max() > 0.5 else "says little about")
    + " what a learner advises. On average, a learner agrees with the current policy in "
    f"{care.agreement(found, current):.0%} of states."
)

# %% [markdown]
# Would longer training help? With a fixed learning rate, $Q$ is an average of the last few
# outcomes, about $1 / \alpha$ of them, however long the training. If $\alpha$ and $\varepsilon$
# shrink as it goes on, $Q$ can average over all of them.

# %%
budgets = [100, 300, 1_000, 3_000, 10_000, 30_000, 100_000]
by_budget = care.regret_curves(mdp, settings, budgets, seeds=30, seed=seed)

# %%
page.figure(
    report.care.regret_curves(by_budget),
    "Mean regret over 30 seeds, with 95% bands: on the left with the settings above, on the "
    "right with decaying rates and no discount. Zero is the exact optimum.",
    alt="Regret against training length, with fixed rates and with decaying rates.",
)

# %% [markdown]
# ### What does the p-value measure?
#
# The runs in the ANOVA are not data: they are simulated from one fixed MDP, and we choose how many.
# Any two policies with different exact returns become significant if we simulate long enough. To
# show it, we add a rival that follows the current policy but for a random measure in 1 step of 100.

# %%
rival = 0.99 * source.policies["current"] + 0.01 * source.policies["random"]
pair = experiment.runs[["current"]].assign(rival=care.play(mdp, rival, runs, seed)[0])

# %%
tests = {"The three policies": experiment.runs[care.TESTED], "Current and its rival": pair}
page.figure(
    report.care.p_values({name: care.anova_by_runs(table) for name, table in tests.items()}),
    "The p-value as the simulation runs on, with not one new incident observed. The rival's "
    "exact return differs from the current policy's by "
    f"{abs(care.exact_return(mdp, rival) - exact['current']):.3f}.",
    alt="Two curves of the p-value against the number of simulated runs, on logarithmic axes.",
)

# %% [markdown]
# ### How sure is the advice?
#
# The uncertainty that matters is in the transition counts: another three years would give other
# counts. So we draw many MDPs that the data could have given. From a log we
# [resample clients](../book/methods.py), each with all their episodes. The published counts have no
# clients, so there we draw each state and measure's chances from the distribution that its counts
# imply, a **Dirichlet posterior**. That treats incidents as independent, and cannot know that one
# may be counted under several measures, so **its intervals are likely to be too narrow**.

# %%
if source.data == "published":
    worlds = care.posterior(mdp, draws, seed)
else:
    worlds = care.resample_clients(source.episodes, draws, seed)
values = care.policy_values(mdp, worlds, experiment.policies)
gains = care.policy_values(mdp, worlds, experiment.policies, versus="current")

# %%
page.table(
    values,
    f"Each policy's exact return, with its interval over {draws:,} draws of the MDP."
    + " A policy that rests on a measure that very few clients had has no interval."
    * bool(values["low"].isna().any()),
    digits=2,
)

# %% [markdown]
# Each draw judges all policies at once, so their differences are often known better than those
# intervals suggest.

# %%
page.figure(
    report.figures.forest(
        gains.rename(columns={"policy": "model"}), "Gain in return over the current policy", 0
    ),
    "Paired differences from the current policy, with 95% intervals. To the left of the line is "
    "worse.",
    alt="A dot and an interval for each policy's difference from the current policy.",
)

# %% [markdown]
# Solving every draw exactly gives the chance that each measure is the best one in each state.

# %%
measures = care.measure_values(mdp, worlds, source.policies["current"], page.private)

# %%
page.figure(
    report.care.measure_gains(measures),
    "The gain from taking a measure once in place of the current one (blue), with 95% intervals. "
    "The percentage is the chance that the measure is best.",
    alt="A panel for each state, with a dot and an interval for each measure.",
)

# %% tags=["remove-input"]
page.download(measures, "measure-gains", "The numbers behind these panels:")

# %% [markdown]
# Can these intervals be trusted? We simulate many logs, in which clients differ and the truth is
# known, and count how often the 95% interval for the current policy's return holds it. The check is
# kind to the posterior: these clients differ only mildly, and each incident counts once.

# %%
covered = care.coverage(logs, seed)

# %%
page.table(
    covered.drop(columns="n"),
    f"The share of {logs:,} simulated logs of 1,115 clients whose interval holds the truth, which "
    "should be near 0.95, and the intervals' mean width.",
    data="simulated",
)

# %% [markdown]
# ### Does it hold for other clients?
#
# The paper judges each policy on the MDP that it was trained on, which rewards it for fitting that
# MDP's accidents. So we fit policies on half of the clients, and judge them on the other half in
# two ways. The first is those clients' own MDP. The second, **weighted importance sampling**, needs
# no model. It weighs each observed episode's return $G$ by how much likelier the policy is than the
# staff's mix $b$ to have taken its measures:
#
# $$\hat v = \frac{\sum w\,G}{\sum w},
# \qquad w = \prod_t \frac{\pi(a_t \mid s_t)}{b(a_t \mid s_t)}.$$
#
# The estimate is worth about $(\sum w)^2 / \sum w^2$ equally weighted episodes: its
# *effective episodes*.

# %%
judged = care.held_out(source.episodes, draws, seed, source.simulation, page.private)

# %%
page.figure(
    report.care.judgements(judged),
    "Each policy's return on the half that it was fitted to, and by both methods on the other "
    "half, with 95% intervals." + (" The line is the true return." if source.simulation else ""),
    alt="A panel for each policy, with three estimates of its return.",
    data=log_data,
)

# %% tags=["remove-input"]
page.download(judged, "held-out", "The numbers behind these panels, with the effective episodes:")

# %% [markdown]
# One split can be lucky, so we repeat it on many simulated logs and compare with the truth.

# %%
errors = care.held_out_errors(max(logs // 10, 20), seed)

# %%
page.table(
    errors[errors["policy"].isin(["staff-mix", "optimal", "q-learning"])],
    f"Estimate minus truth over {max(logs // 10, 20)} simulated logs: its mean, its standard "
    "deviation (spread), and how often the 95% interval holds the truth. Above zero is too "
    "hopeful.",
    data="simulated",
    digits=2,
)

# %% tags=["remove-input"]
fitted = errors[errors["policy"] == "optimal"].set_index("judged by")
page.say(
    "For the policy that is optimal on its own half, that half's MDP is off by "
    f"{number(fitted.estimate['training MDP'], 2)} on average, and the held-out MDP by "
    f"{number(fitted.estimate['held-out MDP'], 2)}. The held-out MDP's interval holds the truth in "
    f"{fitted.coverage['held-out MDP']:.0%} of logs, and that of importance sampling in "
    f"{fitted.coverage['importance sampling']:.0%}."
)

# %% [markdown]
# Importance sampling struggles with a policy that always takes one measure. Staff rarely follow it
# through a long episode, so the costliest episodes are usually absent, and get a huge weight when
# they are present. The held-out MDP avoids that, at the price of assuming that the next incident
# depends only on the present one and its measure.
#
# ### Do the rewards decide?
#
# Two judgements are built into the rewards: how bad aggression is, and how bad it is to restrict a
# client. Each slider multiplies one of them, and the table shows the policy that is then optimal.

# %%
costs, penalties = [0, 0.25, 0.5, 1, 2], [0.5, 1, 2, 4, 8]
by_rewards = care.advice_by_rewards(mdp, costs, penalties)[list(mdp.states)]

# %%
names = [report.care.state_name(state) for state in mdp.states]
frames = {
    factors: pd.DataFrame(
        {"after": names, "best measure": best.values, "current": current.values()}
    )
    for factors, best in by_rewards.iterrows()
}
controls = {"Cost of measures ×": costs, "Penalty for aggression ×": penalties}
page.explorer(controls, frames, "The optimal policy as the rewards are scaled.", start=(1, 1))

# %% tags=["remove-input"]
changed = (by_rewards.loc[0, 1] != by_rewards.loc[1, 1]).sum()
page.say(
    f"If measures cost nothing, the best measure changes in {changed} of {len(mdp.states)} states."
    + (" To that extent the advice restates the rewards." if changed else "")
)

# %% [markdown]
# ### Does the preprocessing decide?
#
# We change one rule at a time, rebuild the MDP, and solve it. Compare the measures, not the
# returns: another gap makes other episodes. Where two measures score alike, any small change can
# swap them, so a simulated log's optimum need not be that of the counts behind it. Such a log also
# has the nine days built in: only a real one can say whether nine is right.

# %%
by_rule = care.advice_by_preprocessing(source.log, gap_days, reduction, min_length)

# %%
page.table(
    report.care.policies(by_rule, mdp.measures),
    "The optimal policy and its return when the gap, the choice among several measures, or the "
    "length filter changes.",
    data=log_data,
    digits=2,
)

# %% [markdown]
# ### What if an assumption fails?
#
# Resampling shows chance error. It cannot show bias, so we plant each of four biases in the
# simulator, on a log ten times the paper's size, where chance matters little.
#
# - **Confounding.** Staff keep costly measures for severe incidents, which are less likely to end
#   whatever is done. The log does not record severity. We hold the observed transitions at the
#   published ones, so the logs of these worlds look alike.
# - **Talking also listed.** Half of the costly measures are reported together with talking. Keeping
#   the most frequent measure then turns "talk and force" into "talk".
# - **Measures missing at random.** Each incident has a 4% chance of lacking its measure, so the
#   filter drops long episodes more often than short ones.
# - **Long episodes only.** The paper's additional analysis.

# %%
stress = care.stress_tests(clients=11_150, seed=seed).set_index("scenario")

# %%
wrong = stress["wrong advice"].str.findall(r"(\w+):").str.join(", ").replace("", "none")
page.table(
    stress.drop(columns="wrong advice").assign(wrong_advice_in=wrong),
    "The return that the estimated MDP promises for its optimal policy, the return that this "
    "policy truly delivers, the best that any could, and the states in which it is wrong.",
    data="simulated",
    digits=2,
)

# %% tags=["remove-input"]
strong = stress.loc["strong confounding", ["promises", "delivers", "best"]]
page.say(
    "Under strong confounding the advice promises {} and delivers {}, where {} was possible. We "
    "chose that strength to show what can happen. How strong the confounding really is, the data "
    "cannot say.".format(*(number(value, 2) for value in strong))
)

# %% [markdown]
# ### Verdicts
#
# Each verdict follows from its stated rule. The published counts are not the paper's log, so "does
# not replicate" means that a claim does not hold on these counts, not that the paper miscalculated.

# %%
claims = []
if source.data == "published":
    claims = care.paper_claims(experiment, found, gains, measures)
    page.claims(claims)
else:
    page.say("The paper's claims are judged on the published counts only: see the Findings page.")

# %% tags=["remove-cell"]
results = care.record_rows(
    source.data, experiment, values, gains, regrets, found, measures, covered, stress
)
audit.save_run("care", results, claims, exact=results["metric"].unique())

# %% [markdown]
# ## Departures and limits
#
# - **Data.** We use published counts, and a log simulated from them, in place of the private log.
# - **Tables 4 to 8.** Our copy of the paper lacks them, so we compare with its prose only.
# - **Start states.** That prose does not give them. We use their observed shares; from counts, how
#   often each state is left minus how often it is entered.
# - **Tuning.** We read "best average reward" as the mean return during training, with exploration.
# - **The best-trained agent.** We read this as the highest training return of 100 agents.
# - **Unseen pairs.** A measure never taken in a state is unavailable there: its outcome is unknown.
# - **Variants.** We rank them by exact probability, since counts reorder near-ties by chance.
#
# The model itself sees little. It knows nothing of the client, the staff member, the trigger or the
# injury. Its outcome is the next *reported* incident, up to days later, not how this one ended. And
# "no measure taken" may mark the incidents that needed none.
#
# ## Exercises
#
# The solutions use the published counts, whatever this build's data.
#
# **1. The cost of force.**
# Write down the policy that always holds the client with force. What is its exact return,
# and how much of its shortfall remains if measures cost nothing?

# %% tags=["solution"]
counts = care.published_mdp()
usual = care.fixed_policy(counts, care.paper_policy())
force = care.fixed_policy(counts, dict.fromkeys(counts.states, "hold with force"))
for name, world in {"With costs": counts, "Without": counts.rescaled(measures=0)}.items():
    held, current_return = care.exact_return(world, force), care.exact_return(world, usual)
    print(f"{name}: force returns {held:.2f}, a shortfall of {current_return - held:.2f}")

# %% [markdown]
# **2. The discount.**
# The paper learns with $\gamma = 0.2$, but compares undiscounted returns. Is the discount
# why the learners miss the optimum? Solve the discounted problem exactly.

# %% tags=["solution"]
discounted = {f"γ = {g}": care.optimal_policy(counts, g) for g in (0, 0.2, 0.6, 1)}
optima = care.policy_table(counts, discounted)
same = len(optima.drop(columns="policy").drop_duplicates()) == 1
page.table(
    report.care.policies(optima, counts.measures),
    "No: the optimum is the same at each discount." if same else "The discount matters.",
    data="published",
)

# %% [markdown]
# **3. The learning rate.**
# Keep the paper's settings but for the learning rate, and train ten times as long. Which
# rate finds the optimum most often?

# %% tags=["solution"]
for rate in (0.2, 0.05, 0.01):
    agents = care.learn(
        counts, "q-learning", care.Settings(alpha=rate, episodes=20_000), agents=100
    )
    print(f"α = {rate}: {(agents.policies == usual).all((1, 2)).mean():.0%} of agents")

# %% [markdown]
# **4. More data.**
# If the proportions stayed as they are, how many times more data would make us 95% sure of
# the best measure in every state?

# %% tags=["solution"]
from dataclasses import replace

for times in (1, 2, 4, 8):
    more = care.posterior(replace(counts, counts=counts.counts * times), draws=1000)
    chances = care.optimal_policy(more).mean(axis=0).max(axis=1)
    print(f"Data × {times}: at least {chances.min():.0%} in every state")

# %% [markdown]
# **5. Hidden severity.**
# How strong must the confounding be before always terminating contact truly beats the
# current policy?

# %% tags=["solution"]
leave = care.fixed_policy(counts, dict.fromkeys(counts.states, "terminate contact"))
for strength in (0, 0.25, 0.5, 0.75, 1):
    world = care.simulate_log(clients=10, confounding=strength)
    gain = world.true_return(counts, leave) - world.true_return(counts, usual)
    print(f"Simulated confounding {strength}: true gain {gain:+.2f}")

# %% [markdown]
# ## For a care manager
#
# This chapter scores each response by what was reported in the following days. It gives points when
# calm follows, and takes points off for further aggression and for restricting the client.

# %% tags=["remove-input"]
brief = care.briefing(measures)
page.say(
    "These figures come from invented clients, and support nothing about real care."
    if source.data == "simulated"
    else f"For {brief['current'].sum()} of the {len(brief)} kinds of incident, the response most "
    f"likely to score best is the one that is already usual. For {(brief['rival'] == '').sum()} of "
    "them, the best response's lead is probably too large to be chance.",
    lead="What the records support.",
)
page.table(
    report.care.briefing(brief),
    "The best-scoring response to each kind of incident. “Usual” is the response "
    "reported most often, by the paper's account or in your log. Staff use many others "
    "too.",
)
page.say(
    "Run again on the same records, the learning program gives its commonest advice only "
    f"{found['share'].max():.0%} of the time. Do not change practice on one such run."
    if found["share"].max() <= 0.5
    else "The learning program mostly repeats its advice, but an exact calculation is safer."
)
page.say(
    "The points are a choice of values. If no response cost any points, the best one "
    f"would change for {changed} of the {len(mdp.states)} kinds of incident."
)

# %% [markdown]
# **What the records cannot support.**
#
# - **That a response causes what follows.** Staff probably use stronger responses in worse
#   incidents. That makes those responses look worse than they are, and doing nothing look better.
#   In particular, this is no evidence that self-injury should be left unanswered.
# - **Anything about safety during an incident.** The score counts later reports, not injuries.
# - **Advice for one client.** These are averages. A client's own care plan comes first.
#
# **What would help.** Record how severe each incident was before staff acted, and every response in
# the order it was tried. Agree the points with staff, clients and families. Where two acceptable
# responses score alike, a planned comparison between teams would tell more than further analysis of
# old reports.
