import pytest


@pytest.fixture
def job(tmp_path, monkeypatch):
    from tests.support.fake_starter import FakeStarters

    starters = FakeStarters(tmp_path, monkeypatch)
    yield starters
    starters.close()
