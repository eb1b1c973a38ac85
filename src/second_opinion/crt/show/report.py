"""The report on a user's hospital: its answer, its cohort and its limits, from the gate alone."""

from contextlib import suppress

import pandas as pd

from second_opinion.audit.disclosure import SMALLEST, Gate
from second_opinion.audit.results import Missing
from second_opinion.crt.checks.claims import AUROC_MARGIN
from second_opinion.crt.checks.own_data_tables import CHOSEN, SECOND
from second_opinion.crt.show import report_evidence
from second_opinion.crt.show.report_evidence import (
    RULES,
    classifier_name,
    flag_scores,
    name_of,
    page,
)
from second_opinion.crt.show.words import with_interval
from second_opinion.report import figures, shows
from second_opinion.report.page import show

STEADY = 100  # patients with each outcome; with fewer, a model's scores are rough
_AUROC = (
    "The AUROC is the chance that a patient with reduced benefit is given a higher risk than one "
    "without: 0.5 is a coin's toss, and 1 is perfect."
)
_HEADLINES = {
    "ahead": "A model of the whole health record ranks patients by risk better than the {rival}.",
    "behind": "A model of the whole health record ranks patients by risk worse than the {rival}.",
    "level": "A model of the whole health record ranks patients no better than the {rival}.",
    "unclear": (
        "Your data cannot tell whether a model of the whole health record does better than the "
        "{rival}."
    ),
}
_STANDINGS = {
    "ahead": "That interval lies above 0, so chance is an unlikely explanation.",
    "behind": "That interval lies below 0, so chance is an unlikely explanation.",
    "level": f"That interval holds 0, and lies within ±{AUROC_MARGIN}.",
    "unclear": "That interval holds 0, so either could be the better.",
}


def _comparison(gate: Gate, rival: str, prefix: str = "") -> str:
    aurocs = gate.table(prefix + "auroc").set_index("model")
    lead = gate.table(prefix + "leads", model=CHOSEN).iloc[0]
    meaning = _STANDINGS[lead["standing"]]
    if lead["standing"] in ("ahead", "behind") and 0 in (lead["low"], lead["high"]):
        meaning = "Before rounding, that interval only just misses 0."
    if aurocs["low"][CHOSEN] <= 0.5:
        meaning += " The model itself is not clearly better than a coin's toss."
    return (
        f"The model's AUROC is {with_interval(aurocs.loc[CHOSEN])}, against "
        f"{with_interval(aurocs.loc[rival])} for the {rival}: a lead of {with_interval(lead)}. "
        + meaning
    )


@shows
def answer(gate: Gate) -> None:
    """The answer, how sure it is, and on how many people it rests."""
    settings = gate.table("settings").iloc[0]
    cohort = gate.table("cohort").iloc[0]
    rival = settings["rival"]
    standing = gate.table("leads", model=CHOSEN)["standing"][0]
    page.say(
        f"This rests on about {page.count(cohort['patients'])} patients who received cardiac "
        f"resynchronization therapy (CRT). About {page.count(cohort['events'])} of them had "
        "reduced benefit: a fall in ejection fraction, or death within 18 months.",
        lead=_HEADLINES[standing].format(rival=rival),
    )
    page.say(f"{_AUROC} {_comparison(gate, rival)}", lead="How sure.")
    page.say(_flagging(gate, cohort, rival), lead="What a flag means.")
    if settings["validated"]:
        page.say(_second_answer(gate, rival), lead="In the second cohort.")

    rows = _both_models(gate, rival)
    with suppress(Missing):
        theirs = _both_models(gate, rival, SECOND)
        rows = pd.concat([rows, theirs.assign(label=theirs["label"] + ", second cohort")])
    figure = figures.forest(rows, "AUROC", reference=0.5)
    figure.axes[0].set_xlim(min(0.45, rows["low"].min() - 0.02), 1)
    page.figure(
        figure,
        "Lines, and the ranges in brackets, are 95% intervals. "
        "Both models were fitted to your patients, and tested on those that they had not seen. "
        f"Counts are rounded to tens, and nothing rests on fewer than {SMALLEST} people.",
        f"The AUROC of the model and of the {rival}, each with its interval.",
    )


def _both_models(gate: Gate, rival: str, prefix: str = "") -> pd.DataFrame:
    rows = gate.table(prefix + "auroc").set_index("model").loc[[CHOSEN, rival]].reset_index()
    return rows.assign(label=rows["model"].map(name_of))


def _flagging(gate: Gate, cohort: pd.Series, rival: str) -> str:
    try:
        cells = gate.table("flags", model=CHOSEN, rule="flag-rate").iloc[0]
    except Missing:
        return (
            f"The figures for flagging {RULES['flag-rate']} are withheld, because one of them "
            f"would rest on fewer than {SMALLEST} people."
        )
    scores = flag_scores(cells)
    usual = cohort["events"] / (cohort["events"] + cohort["others"])
    text = (
        f"If the model flags {RULES['flag-rate']}, as in the paper, "
        f"{_percents(*scores['precision'])} of those have reduced benefit, against {usual:.0%} of "
        f"all your patients. It finds {scores['recall'][0]:.0%} of those with reduced benefit. "
    )
    with suppress(Missing):
        theirs = flag_scores(gate.table("flags", model=rival, rule="flag-rate").iloc[0])
        text += f"Of flags from the {rival}, {_percents(*theirs['precision'])} are right. "
    return text + "A flag does not mean that the patient would do as well without the device."


def _percents(estimate: float, low: float, high: float) -> str:
    return f"{estimate:.0%} ({low:.0%} to {high:.0%})"


def _second_answer(gate: Gate, rival: str) -> str:
    try:
        cohort = gate.table(SECOND + "cohort").iloc[0]
    except Missing:
        return f"It is left out, because it lacks {SMALLEST} new patients with each outcome."
    return (
        f"The frozen models were tested on about {page.count(cohort['patients'])} other patients, "
        f"about {page.count(cohort['events'])} with reduced benefit. "
        + _comparison(gate, rival, SECOND)
    )


@shows
def exclusions(gate: Gate, prefix: str = "") -> None:
    """Who is included, and with which outcome."""
    cohort = gate.table(prefix + "cohort").iloc[0]
    flow = gate.table(prefix + "exclusions").drop(columns="unit")
    flow.columns = ["excluded", "patients", "remaining"]
    page.table(flow, "The exclusions, in order. Rounded counts need not add up.")
    if cohort["end_given"]:
        end = "The extract is taken to end on the day that you gave."
    else:
        end = (
            "The extract is taken to end on the latest date in your tables, and its deaths and "
            "reports to be complete up to then."
        )
    page.say(
        f"Of the included patients, {page.count(cohort['others'])} benefited, "
        f"{page.count(cohort['died'])} died within 18 months, and "
        f"{page.count(cohort['lvef_fell'])} survived with a lower ejection fraction. {end} "
        "The terminal printed that day; a report holds no date."
    )


@shows
def assumptions(gate: Gate, prefix: str = "") -> None:
    """Every step that dropped or changed a row."""
    flow = gate.table(prefix + "assumptions").rename(columns={"unit": "table"})
    flow["rows"] = flow["removed or changed"].mask(flow["effect"] == "read", flow["remaining"])
    page.table(
        flow[["table", "step", "effect", "rows"]],
        "Every assumption that dropped or changed a row of your tables. Findings are the values "
        "read from the text of notes.",
    )


@shows
def method(gate: Gate) -> None:
    """How the models were chosen and tested."""
    settings = gate.table("settings").iloc[0]
    winners = ", ".join(map(classifier_name, settings["winners"].split(", ")))
    text = (
        "Each fifth of the patients was held out in turn. On the rest, a search chose the "
        "classifier with the best Fβ, as in the paper. That score combines how many flags are "
        f"right with how many patients are found, and β = {settings['beta']:g} is the weight of "
        f"the second. Chosen at least once: {winners}."
    )
    if settings["repeats"] > 1:
        text += (
            f" All this was done {settings['repeats']} times, with other seeds. Scores are means "
            "over them, and counts are from the first."
        )
    page.say(text)


@shows
def limits(gate: Gate) -> None:
    """The limits that apply to this data."""
    settings = gate.table("settings").iloc[0]
    cohort = gate.table("cohort").iloc[0]
    page.say(
        "So the model tells who does badly with a device, and not who would do as well without.",
        lead="Everyone was treated.",
    )
    lost = gate.table("exclusions")["removed or changed"].iloc[-1]
    if pd.notna(lost):
        page.say(
            f"About {page.count(lost)} survivors were excluded for lack of one, while those who "
            "died needed none. So reduced benefit is commoner here than among all your recipients, "
            "and the risks and the precision are too high for them.",
            lead="Follow-up ejection fractions are missing.",
        )
    if pd.notna(cohort["lvef_fell"]):
        baseline = gate.table("auroc", model="baseline LVEF").iloc[0]
        page.say(
            "A baseline that is high by chance tends to be followed by a fall, whatever the "
            f"device does. The baseline alone has an AUROC of {with_interval(baseline)}.",
            lead="The outcome is measured from a predictor.",
        )
    if pd.isna(cohort["died"]):
        page.say(
            "If deaths outside the hospital are missing, those patients count as survivors.",
            lead="Few deaths or none are recorded.",
        )
    if min(cohort["events"], cohort["others"]) < STEADY:
        page.say(
            f"With under {STEADY} patients of one outcome, another seed may choose another model, "
            "and rounding to tens moves the shares. Go by the intervals.",
            lead="The cohort is small.",
        )
    if not cohort["reviewed"]:
        page.say(
            "Rules read them from the reports, and one misread value can flip an outcome. The "
            "command second-opinion findings writes a sheet for checking them.",
            lead="Nobody has checked the ejection fractions.",
        )
    if cohort["absent"]:
        page.say(
            f"There is no table of {cohort['absent']} with a row from before an implant. The "
            "model, and any guideline criterion that needs one, did without.",
            lead="The record is incomplete.",
        )
    if settings["scarce"]:
        page.say(
            f"These are known for under half of the patients: {settings['scarce']}. So the "
            "guideline criteria may look worse than they are.",
            lead="Some criteria are missing.",
        )
    if not settings["validated"]:
        page.say(
            "A model often does worse in later years, or in another hospital. The option "
            "validate_on tests this one on a second cohort.",
            lead="This is one cohort.",
        )


@shows
def second_cohort(gate: Gate) -> None:
    """The frozen models in the cohort of ``validate_on``, if one was given."""
    if not gate.table("settings")["validated"][0]:
        return
    show("<h2>The second cohort</h2>")
    theirs = gate.table(SECOND + "cohort").iloc[0]
    text = "The model was chosen and fitted on all of the first cohort, and then left unchanged."
    if theirs["absent"] != gate.table("cohort")["absent"][0]:
        text += " The two cohorts do not have the same tables, which can shift its risks."
    page.say(text)
    report_evidence.flags(gate, SECOND)
    report_evidence.calibration(gate, SECOND)
    show("<h3>Its patients, and what was assumed</h3>")
    exclusions(gate, SECOND)
    assumptions(gate, SECOND)
