"""Reading findings from text: 5 MB a second on one core, in time linear in the text."""

from benchmarks.harness import Row, seconds
from second_opinion.crt.data.findings import extract_findings
from second_opinion.crt.data.mtsamples import read_mtsamples
from second_opinion.crt.data.simulator import simulate_hospital
from second_opinion.runtime.paths import data_dir

BYTES_PER_SECOND = 5e6
REPEATED = ["LVEF 35%. ", "EF ", "no LBBB or ", "EF 30% to ", "prior echo (", "1", " ", ".\n"]


def _rate(work, texts):
    size = sum(map(len, texts))
    taken = seconds(lambda: [extract_findings(text) for text in texts])
    return Row(f"{work}, {size / 1e6:.1f} MB", "limit", taken, size / BYTES_PER_SECOND, 1)


def bench_simulated_notes():
    return _rate(
        "Findings in simulated notes", simulate_hospital(300).tables["notes"]["text"].tolist()
    )


def scale_real_notes():
    notes = read_mtsamples(data_dir() / "clinical-notes" / "mtsamples.rda")
    return _rate("Findings in the MTSamples notes", notes["text"].tolist())


def bench_repetitive_text():
    def taken(size):
        texts = ["EF " + piece * (size // len(piece)) for piece in REPEATED]
        return seconds(lambda: [extract_findings(text) for text in texts], repeat=2)

    # Quadratic time would give a ratio of 0.1.
    work = "Findings in 30 kB runs of one phrase"
    return Row(work, "ten times a tenth of the text", taken(30_000), 10 * taken(3_000), 0.5)
