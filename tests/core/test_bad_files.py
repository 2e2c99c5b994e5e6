"""The readers that all packages share, on damaged files and on files that claim too much."""

import io
import struct
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest
import scipy.io

from msped_core import InputError
from msped_core.errors import check_version
from msped_core.files import parse_json, read_arrays, write_arrays
from msped_core.images import decode_image
from msped_core.matfile import read_mat
from tests.damage import capped, damaged
from tests.made_up import resave_as_7_3

MAT5_HEADER = b"MATLAB 5.0".ljust(124) + b"\x00\x01IM"
CELL, STRUCT, CHAR, DOUBLE = 1, 2, 4, 6


def element(kind, content):
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def matrix(kind, shape, content):
    flags, sizes = struct.pack("<II", kind, 0), struct.pack("<II", *shape)
    return element(14, element(6, flags) + element(5, sizes) + element(1, b"a") + content)


def sample(form):
    rows = np.array([(1.5, "x"), (np.eye(2), "yy")], [("a", object), ("b", object)])
    fields = {"names": np.array(["ab", "cde"], object), "rows": rows, "empty": np.zeros((0, 0))}
    scipy.io.savemat("a.mat", {"A": fields, "B": np.eye(3)}, do_compression=form == "7")
    if form == "7.3":
        resave_as_7_3("a.mat", "b.mat")
    return Path("b.mat" if form == "7.3" else "a.mat").read_bytes()


@pytest.mark.parametrize(("form", "count"), [("6", 3000), ("7", 500), ("7.3", 200)])
def test_a_damaged_mat_file_is_read_or_refused(form, count):
    read = 0
    for content in damaged(sample(form), count):
        with suppress(InputError):
            read += "B" in read_mat(content, "a.mat")
    assert 0 < read < count / 2


def nested_cells(depth):
    """Only the outer cell states its true length, which is all that SciPy looks at."""
    return matrix(CELL, (1, 1), matrix(CELL, (1, 1), b"") * depth + element(14, b""))


def packed(content):
    stream = zlib.compress(content)
    return struct.pack("<II", 15, len(stream)) + stream


NO_FIELDS = element(5, struct.pack("<I", 8)) + element(1, b"")
TOO_MUCH = {
    "nested more than 32": lambda: nested_cells(100_000),
    "an array is damaged": lambda: matrix(DOUBLE, (1, 1), element(8, bytes(8))),
    "cells and fields": lambda: matrix(CELL, (10_000, 10_000), b""),
    "values": lambda: matrix(CHAR, (2**20, 2**20), element(2, b"")),
    "134,217,728 values": lambda: matrix(STRUCT, (2**15, 2**15), NO_FIELDS),
    "unpacks to more": lambda: packed(struct.pack("<II", 14, 2**32 - 8) + bytes(2**20)),
    "cut short or damaged": lambda: packed(struct.pack("<II", 14, 64) + bytes(2**24)),
}


@pytest.mark.parametrize("message", TOO_MUCH)
def test_a_mat_file_that_would_crash_scipy_or_fill_the_memory_is_refused(message):
    content = MAT5_HEADER + TOO_MUCH[message]()
    with capped(0.2, 2), pytest.raises(InputError, match=message):
        read_mat(content, "a.mat")


def test_complex_numbers_do_not_lose_their_imaginary_part():
    scipy.io.savemat("a.mat", {"a": 1j})
    with pytest.raises(InputError, match="complex"):
        read_mat(Path("a.mat").read_bytes(), "a.mat")


def hdf5_mat(fill):
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        fill(file)
    return b"MATLAB 7.3".ljust(124) + b"\x00\x02IM" + Path("a.mat").read_bytes()[128:]


def test_an_hdf5_array_that_claims_terabytes_is_refused():
    content = hdf5_mat(lambda file: file.create_dataset("a", (2**20, 2**20), "f8", chunks=(8, 8)))
    with capped(0.2, 2), pytest.raises(InputError, match="values"):
        read_mat(content, "a.mat")


def test_hdf5_cells_that_share_their_values_are_read_once():
    def fill(file):
        node = file.create_dataset("#refs#/0", data=[[7.0]])
        for name in [*(f"#refs#/{level}" for level in range(1, 20)), "a"]:
            node = file.create_dataset(name, data=np.full((10, 1), node.ref, h5py.ref_dtype))

    content = hdf5_mat(fill)
    with capped(0.2, 2):
        value = read_mat(content, "a.mat")["a"]
    for _ in range(20):
        value = value[0, 9]
    assert value.item() == 7


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
def test_a_damaged_image_is_read_or_refused(suffix, recwarn):
    pixels = np.random.default_rng(0).integers(256, size=(12, 9, 3), dtype=np.uint8)
    refused = 0
    for content in damaged(cv2.imencode(suffix, pixels)[1].tobytes(), 200):
        try:
            decode_image(content, "a")
        except InputError:
            refused += 1
    assert refused > 50


def test_libpng_adds_no_message_of_its_own(capfd):
    content = bytearray(cv2.imencode(".png", np.eye(50, dtype=np.uint8))[1])
    content[-30] ^= 1
    with pytest.raises(InputError, match="damaged"):
        decode_image(bytes(content), "a.png")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("side", [9000, 30_000])
def test_an_image_that_claims_too_many_pixels_is_refused(side):
    content = bytearray(cv2.imencode(".bmp", np.zeros((2, 2, 3), np.uint8))[1])
    struct.pack_into("<ii", content, 18, side, side)
    with capped(0.2, 2), pytest.raises(InputError, match="more than 67,108,864 pixels"):
        decode_image(bytes(content), "a.bmp")


def test_an_npz_that_claims_or_unpacks_to_too_much_is_refused():
    header = io.BytesIO()
    about = {"descr": "<f8", "fortran_order": False, "shape": (2**40,)}
    np.lib.format.write_array_header_1_0(header, about)
    with zipfile.ZipFile("claims.npz", "w") as archive:
        archive.writestr("a.npy", header.getvalue())
    write_arrays("holds.npz", {"a": np.zeros(1000)})
    for name in ("claims.npz", "holds.npz"):
        with capped(0.2, 2), pytest.raises(InputError, match=name):
            read_arrays(name, max_bytes=1000)


@pytest.mark.parametrize(
    "content", [b"[" * 10**6, b"1" * 10**6, rb'"\ud800"'], ids=["deep", "long", "half"]
)
def test_json_that_python_cannot_parse_is_refused(content):
    with capped(0.2, 2), pytest.raises(InputError, match="JSON"):
        parse_json(content, "a.json")


def test_an_npz_whose_header_hides_some_of_its_values_is_refused(write):
    write_arrays("a.npz", {"a": np.zeros(90_000)})
    write("a.npz", Path("a.npz").read_bytes().replace(b"(90000,)", b"(10000,)"))
    with pytest.raises(InputError, match="longer than its header"):
        read_arrays("a.npz")


@pytest.mark.parametrize("version", [None, 0, True, "1", 1.0, np.array([1, 1]), np.int64(3)])
def test_only_known_format_versions_pass(version):
    check_version(np.array(1), 2, "a.npz")
    with pytest.raises(InputError, match="format version"):
        check_version(version, 2, "a.npz")
