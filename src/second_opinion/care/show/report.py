"""The report on a user's log. Each function draws from the gate alone."""

import pandas as pd

from second_opinion.audit.disclosure import SMALLEST, Gate
from second_opinion.care.checks.own_data import BANDS
from second_opinion.care.episodes import DROP_LAST
from second_opinion.care.mdp import NO_MEASURE, TAU
from second_opinion.care.show.graph import graph
from second_opinion.care.show.names import state_name
from second_opinion.report.markup import interval, listed
from second_opinion.report.page import Page, shows

page = Page("own")
SURE = 0.95
LIKELY = 0.8
UNLIKELY = 0.2
#: The steps of the flow that can remove nothing.
ONLY_COUNTS = ("Rows read", "Cut into episodes")


def _percent(share: float) -> str:
    return "under 1%" if share == 0 else f"{share:.0%}"


def _band(foot: float) -> str:
    """A probability as the band that starts at ``foot``."""
    if foot >= SURE:
        return f"over {foot:.0%}"
    if foot == 0:
        return f"under {1 / BANDS:.0%}"
    return f"{100 * foot:.0f}–{foot + 1 / BANDS:.0%}"


def _kinds(rows: pd.DataFrame) -> str:
    return listed([state_name(state) for state in rows["state"]])


def _aggression(gate: Gate) -> pd.DataFrame:
    states = gate.table("states")
    return states[states["state"] != TAU]


def _likely_changes(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows["best"] != rows["usual"]) & (rows["probability"] >= LIKELY)]


def _headline(rows: pd.DataFrame, rest: pd.DataFrame) -> str:
    sentences = []
    for row in _likely_changes(rows).itertuples():
        verb = "did better" if row.probability >= SURE else "may have done better"
        sentences.append(
            f"After {state_name(str(row.state))}, “{row.best}” {verb} than the usual "
            f"“{row.usual}” (probability {_band(row.probability)})."
        )
    beaten = rest[rest["probability"] < UNLIKELY]
    if len(beaten):
        sentences.append(
            f"After {_kinds(beaten)}, the other measures taken together may have done better than "
            "the usual one, but none was tried enough to be advised."
        )
    if sentences:
        return " ".join(sentences)
    if (rows["rival"] == "").all() and rest.empty:
        return "Only the usual measures were tried for enough clients, so none can be compared."
    return "This log gives no good reason to change the usual measures."


def _against(row: pd.Series, rest: pd.DataFrame) -> str:
    if row["rival"]:
        rival = "the usual" if row["rival"] == row["usual"] else f"“{row['rival']}”"
        return f"{_band(row['probability'])}, against {rival} ({row['rival clients']:,} clients)"
    if row["state"] in rest["state"].to_numpy():
        probability, clients = rest.set_index("state").loc[row["state"], ["probability", "clients"]]
        return f"{_band(probability)}, against all others together ({clients:,.0f} clients)"
    return "nothing else was tried enough"


def _in_last_episodes(gate: Gate) -> float:
    """The share of the incidents that were left out with their client's last episode."""
    steps = gate.table("flow", step=DROP_LAST, unit="incidents")
    return 1 - steps["remaining"].item() / gate.table("size", part="log")["incidents"].item()


def _cautions(gate: Gate, rows: pd.DataFrame) -> list[str]:
    """What a reader must know before acting on a change that the headline names."""
    changes = _likely_changes(rows)
    if changes.empty:
        return []
    cautions = []
    if (changes["best"] == NO_MEASURE).any():
        cautions.append(
            "Staff may take no measure just when an incident is mild, so this is no reason to "
            "leave one unanswered."
        )
    judged = gate.tables["held out"]
    if not (judged.loc[judged["rival"] == "usual", "low"] > 0).any():
        cautions.append("The check on held-out clients, below, did not confirm a gain.")
    others = gate.tables["settings"].merge(changes, on="state", suffixes=("", " now"))
    if (others["best"] != others["best now"]).any():
        cautions.append("Under some other settings, another measure comes first.")
    return cautions


def answer(gate: Gate) -> None:
    """The finding in words, and each kind of aggression's usual and best supported measure."""
    rows = gate.table("answer")
    rest = gate.tables["rest"]
    size = gate.table("size", part="analysed").iloc[0]
    page.say(
        f"This report rests on about {size['incidents']:,} incidents of about {size['clients']:,} "
        "clients. It shows what followed each measure, which need not be what the measure caused.",
        lead=_headline(rows, rest),
    )
    if cautions := _cautions(gate, rows):
        page.say(" ".join(cautions), lead="Take care.")
    table = pd.DataFrame(
        {
            "After": rows["state"].map(state_name),
            "Usual measure": rows["usual"],
            "Best supported": rows["best"],
            "Clients who had it": rows["clients"],
            "Probability that it is better": rows.apply(_against, axis="columns", rest=rest),
        }
    )
    page.table(
        table,
        f"A measure is supported if at least {SMALLEST} clients had it, and the usual one is the "
        "commonest of those. Where it is also the best, it is set against the runner-up. Better "
        "means fewer and milder later incidents, after a cost for restricting the client. Counts "
        f"are rounded to tens, so 10 stands for {SMALLEST} to 14.",
    )
    kinds = _aggression(gate)
    unanswered = kinds[~kinds["state"].isin(rows["state"])]
    if len(unanswered):
        page.say(f"There is no answer for {_kinds(unanswered)}: too few clients had each measure.")
    share = _in_last_episodes(gate)
    if share > 0.5:
        page.say(
            f"About {share:.0%} of the incidents were left out because they belong to a client's "
            "last episode, whose end the log does not show. Export more months if you can.",
            lead="A longer log would say more.",
        )


def flow(gate: Gate, gap_days: float) -> None:
    """The count at each step, and what the analysis assumes."""
    whole = gate.table("size", part="log").iloc[0]
    page.say(
        f"The log holds about {whole['incidents']:,} incidents of about {whole['clients']:,} "
        f"clients. A client's incidents form one episode until more than {gap_days:g} days pass "
        "without another: that is calm. The log cannot show how a client's last episode ended, so "
        "that one is left out. An empty measure is taken as unknown, and its episode is left out "
        "too. Different kinds of aggression at the same time keep the order of the file."
    )
    steps = gate.table("flow")
    of_episodes = steps["unit"] == "episodes"
    table = steps[~of_episodes].copy()
    changes = table["removed or changed"].astype(object).map(page.count)
    table["removed or changed"] = changes.mask(table["step"].isin(ONLY_COUNTS), "")
    page.table(
        table,
        f"From the file to the {page.count(steps.loc[of_episodes, 'remaining'].iloc[-1])} episodes "
        f"analysed. Counts are rounded to tens; “<{SMALLEST}” may be none.",
    )


def rewards(gate: Gate) -> None:
    """The points by which episodes are scored."""

    def points(names: pd.Series, values: pd.Series) -> str:
        signed = [f"{value:zg}".replace("-", "−") for value in values]
        return "; ".join(f"{name} {value}" for name, value in zip(names, signed, strict=True))

    states = gate.table("states")
    outcomes = states["state"].map(state_name)
    measures = gate.table("measures").drop_duplicates("measure")
    measures = measures.sort_values("reward", ascending=False, kind="stable")
    page.say(f"{points(outcomes, states['reward'])}.", lead="Points for what comes next:")
    text = f"{points(measures['measure'], measures['reward'])}."
    if len(gate.tables["rest"]):
        text += " Rarer measures are not named; taken together, they get the mean of their points."
    page.say(text, lead="Points for the measure:")


def measures(gate: Gate) -> None:
    """Every supported measure's record, with a table for each kind of aggression."""
    page.say(
        f"These are the measures that at least {SMALLEST} clients had. Shares come from rounded "
        f"counts, so those of small counts are rough; one is withheld if calm followed for fewer "
        f"than {SMALLEST} clients. The probability also weighs the measure's points and the kind "
        "of incident that came next, so a measure can lose even if calm followed it more often."
    )
    for state, rows in gate.table("measures").groupby("state", sort=False):
        calm = rows["share calm"].map(_percent).where(rows["share calm"].notna(), "withheld")
        better = rows["probability"].map(_band).where(rows["probability"].notna(), "is the usual")
        table = pd.DataFrame(
            {
                "Measure": rows["measure"],
                "Clients": rows["clients"],
                "Incidents": rows["incidents"],
                "Calm followed": calm,
                "Probability of beating the usual": better,
            }
        )
        page.table(table, f"After {state_name(str(state))}.")


@shows
def process_map(gate: Gate) -> None:
    """What followed each kind of aggression."""
    arrows = gate.table("arrows")
    kinds = _aggression(gate)
    boxes = {str(row.state): f"{row.incidents:,} incidents" for row in kinds.itertuples()}
    described = "; ".join(
        f"{state_name(str(row.state))} to calm, {row.chance:.0%}"
        for row in arrows[arrows["next"] == TAU].itertuples()
    )
    page.figure(
        graph(boxes, arrows),
        "What followed each kind of aggression, under all measures together. An arrow is drawn if "
        f"it holds at least 5% of that kind's incidents and {SMALLEST} clients, so the shares need "
        "not add up to 100%.",
        f"A process map of the kinds of aggression around calm. {described}",
    )


@shows
def variants(gate: Gate) -> None:
    """The commonest episodes under the usual and the best supported measures."""
    rows = gate.table("variants")
    names = {(True, True): "both", (True, False): "usual", (False, True): "best supported"}
    table = pd.DataFrame(
        {
            "Episode": [
                " → ".join([*(f"{state_name(kind)} ({taken})" for kind, taken in steps), "calm"])
                for steps in rows["steps"]
            ],
            "Measures": [names[pair] for pair in zip(rows["usual"], rows["best"], strict=True)],
            "Clients": rows["clients"],
            "Episodes": rows["episodes"],
            "Share of all": rows["share"].map(_percent),
        }
    )
    page.table(
        table,
        "The commonest whole episodes in which staff kept to the usual measures, to the best "
        f"supported ones, or to both. Each was seen for at least {SMALLEST} clients.",
    )


def _lead(row: pd.Series) -> str:
    """A lead in points, with the word that its printed interval allows."""
    word = "did not clearly differ from"
    if row["low"] > 0:
        word = "did better than"
    elif row["high"] < 0:
        word = "did worse than"
    rival = "the usual ones" if row["rival"] == "usual" else "the mix that staff really used"
    return f"{word} {rival}, with a lead of {interval(row['estimate'], row['low'], row['high'], 1)}"


@shows
def held_out(gate: Gate) -> None:
    """How measures chosen on half of the clients fared on the other half."""
    rows = gate.table("held out").set_index("rival", drop=False)
    leads = [_lead(row) for _, row in rows[~rows["same"]].iterrows()]
    page.say(
        f"On the other {rows['clients'].iloc[0]:,} clients, the measures so chosen "
        f"{'; they '.join(leads)}. A lead is in points for each episode, with its 95% interval.",
        lead="They were the usual measures." if rows["same"].any() else "",
    )
    if "usual" not in rows.index:
        page.say(
            f"They cannot be compared with the usual measures, because fewer than {SMALLEST} of "
            "those clients had one of the measures in which the two differ."
        )


@shows
def other_settings(gate: Gate) -> None:
    """The settings under which the best supported measure is another."""
    answers = gate.table("answer")
    if (answers["rival"] == "").all():
        page.say("This cannot be tested, because no kind of aggression has two supported measures.")
        return
    rows = gate.table("settings").merge(answers, on="state", suffixes=("", " now"))
    changed = rows[rows["best"] != rows["best now"]]
    steady = rows.loc[~rows["setting"].isin(changed["setting"]), "setting"].unique()
    if len(changed):
        becomes = changed["state"].map(state_name) + ": " + changed["best"]
        table = becomes.groupby(changed["setting"], sort=False).agg("; ".join).reset_index()
        page.table(
            table.set_axis(["With", "The best supported measure becomes"], axis="columns"),
            "The settings that change the answer, one at a time. A near tie changes easily.",
        )
    if len(steady):
        settings = "; ".join(steady)
        page.say(f"These leave the answer unchanged, wherever enough clients remain: {settings}.")


def limits(gate: Gate) -> None:
    """The limits that this log's own counts show."""
    size = gate.table("size").set_index("part")["incidents"]
    left_out = 1 - size["analysed"] / size["log"]
    if left_out >= 0.05:
        page.say(
            "If their episodes went differently, the answer may not hold for them. Long episodes "
            "are the likeliest to be cut off by the log's end, or to hold an unknown measure.",
            lead=f"About {left_out:.0%} of the incidents were left out.",
        )
    steps = gate.table("flow")
    several = steps.loc[steps["step"].str.endswith("several measures"), "removed or changed"].item()
    if pd.notna(several):
        page.say(
            "Only one was kept, and it takes the credit or the blame for them all.",
            lead=f"About {several:,} incidents list several measures.",
        )
    if "busiest tenth" in size:
        share = size["busiest tenth"] / size["analysed"]
        page.say(
            "The probabilities allow for that, but what suits them may not suit the others.",
            lead=f"A tenth of the clients had {share:.0%} of the incidents.",
        )
    page.say(
        f"Whatever fewer than {SMALLEST} clients had is neither named nor advised, though it might "
        "be better.",
        lead="No rare measure is judged alone.",
    )
