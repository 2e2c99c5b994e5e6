import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from msped_core import InputError, MissingFileError, downloads
from tests.damage import full_disk

CONTENT = b"1,10,10,20,50,0.9\n" * 1000
ADDRESS = "/owner/project/" + "c" * 40 + "/results/dt%2Bx.txt"


@pytest.fixture
def published(monkeypatch, mirror):
    digest = hashlib.sha256(CONTENT).hexdigest()
    origin = "owner/project", "c" * 40, "results/dt+x.txt"
    entry = downloads.PublicFile("mine", "detections", "", "a/mine.txt", digest, "", "", *origin)
    monkeypatch.setattr(downloads, "registry", lambda: {"mine": entry})
    mirror.files[ADDRESS] = CONTENT
    return mirror


def test_a_file_is_downloaded_once(published):
    assert downloads.fetch("mine").read_bytes() == CONTENT
    assert downloads.locate("MINE", "detections").read_bytes() == CONTENT
    assert published.requests == [ADDRESS]


def test_a_cut_off_transfer_leaves_nothing_and_the_next_one_works(published):
    published.cut_off = 500
    with pytest.raises(MissingFileError, match=r"a/mine\.txt could not be downloaded from http"):
        downloads.fetch("mine")
    assert not [path for path in Path(".cache").rglob("*") if path.is_file()]
    published.cut_off = None
    assert downloads.fetch("mine").read_bytes() == CONTENT


def test_a_full_disk_is_not_blamed_on_the_network(published):
    with pytest.raises(OSError, match=r"File too large: .*a/mine\.txt"), full_disk(1000):
        downloads.fetch("mine")
    assert downloads.fetch("mine").read_bytes() == CONTENT


def test_several_runs_may_fill_one_cache(published):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda name: downloads.fetch(name).read_bytes(), ["mine"] * 4)) == {
            CONTENT
        }
    assert [path.name for path in Path(".cache/a").iterdir()] == ["mine.txt"]


def test_other_content_is_refused(published):
    published.files[ADDRESS] = b"something else"
    with pytest.raises(MissingFileError, match="wrong sha256"):
        downloads.fetch("mine")


def test_a_damaged_cache_is_filled_again(published):
    downloads.fetch("mine").write_bytes(b"damaged")
    assert downloads.fetch("mine").read_bytes() == CONTENT


@pytest.mark.parametrize("place", ["a/mine.txt", "mine.txt", "dt+x.txt"])
def test_the_data_folder_comes_first(published, write, monkeypatch, place):
    path = write(f"data/{place}", CONTENT)
    assert downloads.fetch("mine", "data") == path
    monkeypatch.setenv("MSPED_DATA", "data")
    assert downloads.fetch("mine") == path
    assert published.requests == []


def test_a_changed_file_in_the_data_folder_is_not_used(published, write):
    write("data/a/mine.txt", "edited")
    with pytest.raises(InputError, match="sha256 differs"):
        downloads.fetch("mine", "data")


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(MissingFileError, match="Did you mean acf-t-thog-2015"):
        downloads.locate("acf-thog-2015", "models")


def test_every_entry_is_pinned():
    for entry in downloads.registry().values():
        assert len(entry.sha256) == 64
        assert (len(entry.commit) == 40 and entry.path) or entry.origin


def test_every_entry_is_the_reference_file(data):
    for name, entry in downloads.registry().items():
        assert downloads.fetch(name, data) == data / entry.file
