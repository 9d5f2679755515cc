import pytest

import weft


@pytest.fixture(autouse=True)
def fresh_start(tmp_path, monkeypatch):
    weft.manual_seed(0)
    monkeypatch.chdir(tmp_path)
