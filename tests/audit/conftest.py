import pytest

from second_opinion.audit import recording, study, verify

from . import toy


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A record of the toy study, which is also the one that ``Study.results`` reads."""
    here = {"hardware": "toy", "cpu": "first", "versions": {}}
    for module in (study, recording):
        monkeypatch.setattr(module, "defaults", lambda name: dict(toy.DEFAULTS))
    for module in (verify, recording):
        monkeypatch.setattr(module, "machine", lambda: dict(here))
    monkeypatch.setattr(verify, "load_study", lambda name: toy.STUDY)
    monkeypatch.setenv("SECOND_OPINION_RECORD", str(tmp_path / "record"))
    recording.record(toy.STUDY, "full", tmp_path / "record")
    toy.CALLS.clear()
    return tmp_path / "record"
