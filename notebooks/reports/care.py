# %% [markdown]
# # Which response to aggression worked best in your log?

# %% tags=["parameters"]
cohort = ""  # the path of your log
profile = "quick"  # the report is the same in both profiles
export = ""  # a .csv file or a folder, for each client's results
gap_days = 9.0  # a longer pause between a client's incidents ends an episode
reduction = "most-frequent"  # which of several measures to keep; or most-severe, first-listed
state_rewards = {}  # changes and additions to the paper's, such as {"pp": -8}
measure_rewards = {}  # the same for measures
columns = {}  # our column names to yours
labels = {}  # your labels to ours
excluded = ["preventive measures"]  # episodes with these measures are dropped
date_order = ""  # day-first or month-first, if the dates do not tell
same_time = ""  # merge or separate a client's rows of one time and kind, if dates leave it open
draws = 2000  # reweightings of the clients behind each probability
seed = 0  # fixes the draws and the held-out clients

# %%
from second_opinion.care.checks.own_data import analyse
from second_opinion.care.checks.own_data_export import export_clients, export_path
from second_opinion.care.data.log import make_rewards, read_log
from second_opinion.care.episodes import check_rules
from second_opinion.care.show import report as show

check_rules(gap_days, reduction)
target = export_path(export)
rewards = make_rewards(state_rewards, measure_rewards)
log = read_log(cohort, rewards, columns, labels, excluded, date_order, same_time)
gate = analyse(log, gap_days, reduction, draws, seed)
export_clients(target, log, gap_days, reduction)
show.answer(gate)

# %% [markdown]
# ## What was counted, and assumed

# %%
show.flow(gate, gap_days)

# %% [markdown]
# An episode is scored by adding up points, which express a judgement and do not come from the data.
# The best measure is the one with the most points to be expected over the rest of the episode.

# %%
show.rewards(gate)

# %% [markdown]
# ## The evidence
#
# ### Each measure

# %%
show.measures(gate)

# %% [markdown]
# ### How episodes unfold

# %%
show.process_map(gate)

# %% [markdown]
# ### The commonest episodes

# %%
show.variants(gate)

# %% [markdown]
# ### Does it hold for other clients?
#
# The best of several measures is partly the luckiest. So the best supported measures were chosen
# again on a random half of the clients, and judged on the other half.

# %%
show.held_out(gate)

# %% [markdown]
# ### Does it depend on the gap or the costs?

# %%
show.other_settings(gate)

# %% [markdown]
# ## Limits
#
# **Staff chose these measures; nobody assigned them.** A measure that is kept for the worst
# incidents will look worse than it is, and one kept for the mildest will look better. No
# probability here allows for that. Take a finding as a question for your team, or for a trial.

# %%
show.limits(gate)

# %% [markdown]
# **The method** is the Markov decision process of Verhoef and Lu, solved exactly. It assumes that
# what comes next depends only on the kind of aggression and the measure. Probabilities come from
# reweighting whole clients, and are cautious about measures with few incidents.
