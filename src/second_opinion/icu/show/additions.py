"""What the paper leaves out: bedside scores, subgroups, other hospitals, and our ensembles."""

from second_opinion.audit.results import Results
from second_opinion.icu.show.names import find, name, value, wide
from second_opinion.report import style
from second_opinion.report.figures import draw_intervals
from second_opinion.report.page import shows

IDEALS = {"auroc": None, "calibration_slope": 1, "calibration_intercept": 0}
#: What we set out to reach on PhysioNet 2012, before the first ensemble was designed.
GOALS = {"auroc": 0.89, "average_precision": 0.6}
GRADED = "ensemble/graded"
ENSEMBLES = ["ensemble", GRADED]


@shows
def bedside_scores(results: Results) -> None:
    """SAPS-I and SOFA, in a sentence."""
    deaths = find(results, "mortality")
    saps, sofa = deaths.row("saps-i", "auprc"), deaths.row("sofa", "auprc")
    lead = deaths.rows(["saps-i", "sofa"], metric="auprc_lead").nsmallest(1, "estimate").iloc[0]
    deaths.page.say(
        f"On the {saps.n:,.0f} real test stays that have both bedside scores, SAPS-I has an AUPRC "
        f"of {value(saps)} and SOFA {value(sofa)}. Dr. Agent's lead over the better is "
        f"{value(lead)}."
    )


def _group(part: str) -> str:
    """A subgroup's name, such as "age: under 50"."""
    return part.replace(" ", ": ", 1)


@shows
def subgroups(results: Results) -> None:
    """Dr. Agent's mortality scores by sex, age and type of ICU."""
    deaths = find(results, "mortality")
    own = deaths.table("subgroups", model="dr-agent")
    size = (6.8, 1.0 + 0.26 * own.part.nunique())
    figure, grid = style.subplots(1, len(IDEALS), size, sharey=True)
    for axes, (metric, ideal) in zip(grid, IDEALS.items(), strict=True):
        rows = own[own.metric == metric]
        labels = rows.part.map(_group).str.capitalize()
        draw_intervals(axes, rows.assign(label=labels), name(metric), ideal)
        axes.locator_params(axis="x", nbins=3)
    deaths.page.figure(
        figure,
        f"{deaths.title}: Dr. Agent by subgroup, with 95% intervals. A unit is a type of ICU. "
        "Vertical lines mark perfect calibration.",
        alt="AUROC, calibration slope and calibration in the large for each subgroup.",
    )
    auroc = own[own.metric == "auroc"].set_index("part").estimate
    deaths.page.download(
        deaths.table("subgroups"),
        "subgroups",
        f"The AUROC runs from {auroc.min():.3f} ({_group(str(auroc.idxmin()))}) to "
        f"{auroc.max():.3f} ({_group(str(auroc.idxmax()))}). These numbers, and XGBoost's:",
    )


@shows
def hospitals(results: Results) -> None:
    """Each model at the hospital where it was not trained."""
    shown = find(results, "sepsis")
    every = shown.table("hospitals")
    pieces = every.model.str.partition("/trained-at-")
    trained = pieces[2].str.upper()
    tested = every.part.str.removeprefix("hospital ").str.upper()
    rows = every.assign(model=pieces[0], moved=trained + " to " + tested)[trained != tested]
    rows = rows.replace({"metric": {"auroc_lead": "auroc_lost"}})
    shown.page.table(
        wide(rows, ["auroc", "auroc_lost", "calibration_intercept"], ["model", "moved"]),
        f"{shown.title}: one fit, trained at the first hospital and tested at the second. The "
        "AUROC lost is against the same model trained where it is tested.",
    )
    lost = rows.estimate[rows.metric == "auroc_lost"]
    shown.page.say(f"The move costs between {lost.min():.3f} and {lost.max():.3f} of AUROC.")


@shows
def ensembles(results: Results) -> None:
    """Our ensembles beside Dr. Agent and XGBoost, and against the goals."""
    deaths = find(results, "mortality")
    ours = deaths.rows(ENSEMBLES)
    rows = deaths.rows(["xgboost", "dr-agent", *ENSEMBLES])
    deaths.page.table(
        wide(rows, [*GOALS, "calibration_slope"]),
        f"{deaths.title}, with 95% intervals from {deaths.size}. Other papers on PhysioNet 2012 "
        "report average precision, a close relative of AUPRC.",
    )
    if GRADED in set(ours.model):
        lead = deaths.row(GRADED, "average_precision_lead")
        deaths.page.say(
            "We designed it after seeing the first ensemble's test score, though again on stays "
            "that are in no test set. It trains on more than the binary label: how soon a patient "
            "died, even after discharge, and how long a survivor stayed. So only the first can be "
            "compared with other papers' models. The first one's lead over it in average "
            f"precision is {value(lead)}.",
            lead="The graded ensemble is a second attempt.",
        )
    if deaths.cohort != "physionet-2012":
        return
    sentences = [
        f"Our goals were an AUROC of {GOALS['auroc']:.3f} and an average precision of "
        f"{GOALS['average_precision']:.3f}."
    ]
    for model, scores in ours.groupby("model"):
        estimates = scores.set_index("metric").estimate
        met = [name(metric) for metric, goal in GOALS.items() if estimates[metric] >= goal]
        reached = f"the goal for {' and '.join(met)}" if met else "neither"
        sentences.append(f"“{style.label(str(model))}” reaches {reached}.")
    deaths.page.say(" ".join(sentences))
