import pandas as pd
import pytest

from second_opinion.crt.data import mtsamples


@pytest.mark.slow
def test_the_download_holds_every_labelled_passage(data):
    notes = mtsamples.read_mtsamples(data("clinical-notes/mtsamples.rda"))
    tidy = pd.read_csv(data("clinical-notes/mtsamples.csv.gz"))
    assert notes[["specialty", "text"]].equals(tidy[["specialty", "text"]])
    table = mtsamples.agreement(notes).set_index("concept")
    assert table["passages"].to_dict() == {"lvef": 49, "nyha": 3, "lbbb": 5, "sinus_rhythm": 33}
    assert (table[["precision", "recall"]] >= 0.95).all(axis=None)


def test_agreement_counts_misses_and_false_finds(monkeypatch):
    text = "EF 30% (was 40%). Normal EF."
    rows = [(0, 17, "[30]"), (18, 28, "[55 60]")]
    labels = pd.DataFrame(rows, columns=["start", "end", "expected"])
    labels = labels.assign(note=mtsamples.digest(text), concept="lvef")
    monkeypatch.setattr(mtsamples, "published", lambda name: labels)
    table = mtsamples.agreement(pd.DataFrame({"text": [text]}))
    assert table.to_numpy().tolist() == [["lvef", 2, 3, 2, 1, 1 / 2, 1 / 3]]
