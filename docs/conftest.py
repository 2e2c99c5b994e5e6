"""The manual's examples run in an empty folder, since some write files."""

import pytest


@pytest.fixture(autouse=True)
def _empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
