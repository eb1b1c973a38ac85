"""Redraws the README's figure from the record."""

from second_opinion import audit, icu, report
from second_opinion.runtime.paths import ROOT

models = [*icu.BASELINES, "xgboost", "dr-agent/no-skip", "dr-agent/random-skip"]
leads = audit.load_record().select(
    cohort="physionet-2012", task="mortality", metric="auprc_lead", model=models
)
figure = report.figures.forest(
    leads, "Dr. Agent's lead in AUPRC, at equal tuning (95% intervals)", 0
)
figure.axes[0].set_title("Predicting death in the ICU (real data: PhysioNet 2012)")
figure.savefig(ROOT / "book/_static/lead.png", dpi=130, metadata={"Software": None})
