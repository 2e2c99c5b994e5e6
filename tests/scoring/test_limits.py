"""Input far past any real size is refused at once, with little memory."""

import bz2
import gzip
import io
import json
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from msped_core import InputError
from msped_eval import diagnose, evaluate, load_annotations, load_detections, save_detections
from msped_eval.formats import archives
from tests.damage import capped
from tests.made_up import bbgt

DEEP = 100_000
ENTRY = '[{"image_id": %s, "bbox": [1, 2, 3, %s], "score": 1, "more": %s}]'
ENTITIES = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(12))


@pytest.fixture(autouse=True)
def little_room(write):
    write("gt/a.txt", bbgt(("person", 1, 2, 3, 4)))
    write("dt.txt", "1,1,2,3,4,1")
    with capped(gigabytes=0.5, seconds=5):
        yield


def zipped(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tar_header(size, kind=tarfile.REGTYPE):
    entry = tarfile.TarInfo("dt.txt")
    entry.size, entry.type = size, kind
    return entry.tobuf(tarfile.GNU_FORMAT)


DETECTIONS = {
    "gzip of 20 GB": (lambda: gzip.compress(bytes(2**20)) * 20_000, "500 times its size"),
    "bzip2 of 20 GB": (lambda: bz2.compress(bytes(2**20)) * 20_000, "500 times its size"),
    "tar of a terabyte": (lambda: gzip.compress(tar_header(10**12)), "over the limit of 2 GiB"),
    "tar with a long name": (lambda: tar_header(10**12, tarfile.GNUTYPE_LONGNAME), "unpacked"),
    "zip by bzip2": (lambda: zipped({"a.txt": "1"}, zipfile.ZIP_BZIP2), "usual method"),
    "zip in a zip": (lambda: zipped({"a.zip": zipped({"a.txt": ""})}), "is not opened"),
    "gzip in a gzip": (lambda: gzip.compress(gzip.compress(b"1")), "not UTF-8"),
    "empty lines": (lambda: "\n" * 30_000_000, "20,000,000 lines"),
    "titles": (lambda: "a\n" * 5_000_000, "no rows of numbers"),
    "one line": (lambda: "1 " * 20_000_000, "no rows of numbers"),
    "one number": (lambda: "1" * 99_000 + "x", "not a detection file"),
    "frame number": (lambda: "1e12,1,2,3,4,1", "up to 1,000,000"),
    "image id": (lambda: ENTRY % (10**12, 4, 0), "outside the 1 frames"),
    "height": (lambda: ENTRY % (0, 1e300, 0), "10,000,000 pixels"),
    "deep JSON": (lambda: ENTRY % (0, 4, "[" * 10**6 + "]" * 10**6), "nested too deeply"),
}


@pytest.mark.parametrize("case", DETECTIONS)
def test_detections(refused, write, case):
    content, message = DETECTIONS[case]
    assert message in refused("evaluate", write("dt.txt", content()), "--annotations", "gt")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f'<!DOCTYPE a [<!ENTITY a0 "a">{ENTITIES}]><annotation>&a12;</annotation>', "entities"),
        ("<annotation>" + "<object>" * DEEP + "</object>" * DEEP + "</annotation>", "object 1"),
        ('{"a":' * DEEP, "nested too deeply"),
    ],
    ids=["entities", "deep XML", "deep JSON"],
)
def test_labels(refused, write, content, message):
    assert message in refused("evaluate", "dt.txt", "--annotations", write("gt/a.txt", content))


@pytest.mark.parametrize(
    "line",
    ["a = " + "[" * DEEP, "a = " + "{a=" * 50_000, "a." * DEEP + "a = 1", "#" * 10**6],
    ids=["arrays", "tables", "keys", "size"],
)
def test_baselines(refused, write, line):
    said = refused("check", write("baseline.toml", f"msped_format = 1\n{line}"))
    assert "not valid TOML" in said or "limit of 256 KiB" in said


def test_a_zip_file_is_judged_by_its_sizes_and_held_to_them(write, monkeypatch):
    monkeypatch.setattr(archives, "ANY_RATIO_BYTES", 1000)
    content = zipped({"a.txt": bytes(10**7)})
    with pytest.raises(InputError, match="500 times"):
        load_detections(write("a.zip", content))
    claims_little = content.replace(*(size.to_bytes(4, "little") for size in (10**7, 10)))
    with pytest.raises(InputError, match="Bad CRC"):
        load_detections(write("a.zip", claims_little))


def test_names_in_an_archive_never_become_paths(write):
    write("in/gt.zip", zipped({f"{folder}/a.txt": bbgt() for folder in ("x", "x/../..", "/y")}))
    assert len(load_annotations("in/gt.zip").frames) == 2
    assert sorted(map(str, Path().rglob("*.txt"))) == ["dt.txt", "gt/a.txt"]


def test_a_large_id_costs_nothing_to_write(write):
    save_detections(write("a.json", ENTRY % (10**12, 4, 0)), "b.json")
    assert json.loads(Path("b.json").read_text())[0]["image_id"] == 10**12


def test_one_frame_full_of_boxes():
    random = np.random.default_rng(0)
    boxes = random.uniform((0, 0, 20, 50, 0), (4000, 2000, 60, 150, 1), (100_000, 5))
    with pytest.raises(InputError, match="100,000,000 pairs"):
        evaluate([boxes], [boxes[:2000, :4]], "plain")
    assert diagnose([boxes[:10_000]], [boxes[:1000, :4]], "plain").alarms[-1].mended_mr == 0
