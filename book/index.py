# %% [markdown]
# # Second Opinion
#
# Three published machine-learning studies in health care, rerun and audited. The answers come from
# our [recorded full run](book/reference/record.md). **This is not for decisions about a patient.**

# %%
import pandas as pd

from second_opinion import audit
from second_opinion.icu import MARGIN
from second_opinion.report.icu import judge
from second_opinion.report.overview import answer, small_forest

record = audit.load_record()

# %%
if "icu" in record.runs:
    cohort = record.runs["icu"]["parameters"]["cohort"]
    deaths = record.select(cohort=cohort, task="mortality").set_index(["metric", "model"])
    rivals = {
        "lr": "Regression",
        "xgboost": "Boosted trees",
        "gru": "Plain network",
        "dr-agent/random-skip": "Random choices",
    }
    leads = deaths.loc["auroc_lead"].loc[list(rivals)].assign(label=list(rivals.values()))
    answer(
        "Do two learning agents improve predictions in intensive care?",
        "notebooks/icu.html",
        "The paper's network, Dr. Agent, predicts death with an AUROC of "
        f"{deaths.estimate['auroc', 'dr-agent']:.3f}, where 0.5 is chance. It is "
        f"{judge(leads.loc['gru'], MARGIN)} a plain network without agents, and "
        f"{judge(leads.loc['dr-agent/random-skip'], MARGIN)} itself with the agents' choices "
        "made at random.",
        small_forest(leads, "Dr. Agent's AUROC lead", reference=0),
        f"{leads.n.iloc[0]:,.0f} test stays; 95% intervals.",
        "simulated" if cohort == "simulated" else "real",
    )

# %%
if "crt" in record.runs:
    precision = record.claims.set_index("id").loc["crt-precision-above-chance"]
    paper = audit.published("crt_figures", index_col="name")["value"]
    chance = paper["reduced_benefit"] / paper["included"]
    rows = {
        "Flagged": precision.rename({"ours": "estimate"}),
        "Everyone": pd.Series({"estimate": chance, "low": chance, "high": chance}),
    }
    shares = pd.DataFrame(rows).T[["estimate", "low", "high"]]
    answer(
        "Can health records tell who will not gain from a heart device?",
        "notebooks/crt.html",
        f"We know of no open data to retest this. The paper's model was right about {paper['precision']:.0%} "
        "of the patients it flagged, but they were so few that the true share could be "
        f"{precision.low:.0%} to {precision.high:.0%}. And everyone had the device, so the model "
        "shows who does badly, not who gains.",
        small_forest(100 * shares, "Patients with reduced benefit (%)"),
        "The 95% interval is ours.",
        "published",
    )

# %%
if "care" in record.runs:
    care = record.select(cohort="care-incidents").set_index(["metric", "model"])
    returns = care.loc["exact_return"].loc[["optimal", "current", "q-learning", "random"]]
    gain = returns.estimate["optimal"] - returns.estimate["current"]
    answer(
        "Can reinforcement learning improve how staff respond to aggression?",
        "notebooks/care.html",
        "On published counts from residential care, the best responses can be worked out exactly. "
        + (
            "They are what the paper gives as current practice."
            if gain < 1e-6
            else f"They score {gain:.2f} an episode more than current practice."
        )
        + " Q-learning, one of the paper's two learners, finds them in "
        f"{care.estimate['share_optimal', 'q-learning']:.0%} of its trainings.",
        small_forest(returns, "Score per episode; higher is better"),
        "95% intervals.",
        "published",
    )

# %% [markdown]
# ## Where to go next
#
# Each question above leads to a chapter. It teaches the study's method, reruns it, adds controls
# of our own, and sets each claim beside our result.
#
# | You want to | Go to |
# |---|---|
# | see every claim and its verdict | [Findings](book/findings.py) |
# | learn what makes a test fair | [Four habits of a fair test](book/methods.py), with the [glossary](book/reference/glossary.md) at hand |
# | run a chapter and do its exercises | [Rerun the book](book/reference/rerun.md) |
# | check our numbers | [The record](book/reference/record.md) and its [provenance](book/reference/provenance.py) |
# | try a study on your own patients or clients | [Your own data](book/own-data/index.md) |
#
# None of the papers' data sets is open, so we use the nearest open data and simulations. Every
# table and figure says which. A simulation tests a method, and never supports a clinical claim.
