"""The manual's examples run in an empty folder, with an empty cache and no network."""

import pytest


@pytest.fixture(autouse=True)
def _empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MSPED_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setenv("MSPED_MIRROR", "none:")
    monkeypatch.delenv("MSPED_DATA", raising=False)
