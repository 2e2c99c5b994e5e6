"""The contents of small made-up files."""

import json
import struct

import cv2
import numpy as np


def image(level=0, size=(64, 48), depth=3, kind=".png", dtype=np.uint8):
    """A flat image. A `level` of three numbers is red, green and blue."""
    pixels = np.full((size[1], size[0], depth), level, dtype)[..., ::-1]
    return cv2.imencode(kind, np.ascontiguousarray(pixels))[1].tobytes()


def seq(levels, gap=8):
    """A .seq video of flat PNG frames."""
    header = bytearray(1024)
    struct.pack_into("<I", header, 0, 0xFEED)
    struct.pack_into("<9I", header, 548, 64, 48, 24, 8, 0, 2, len(levels), 0, 0)
    frames = map(image, levels)
    return bytes(header) + b"".join(struct.pack("<I", len(f) + 4) + f + bytes(gap) for f in frames)


def bbgt(*boxes):
    rows = (f"person {' '.join(map(str, box))} 0 0 0 0 0 0 0\n" for box in boxes)
    return "% bbGt version=3\n" + "".join(rows)


def coco(heights, size=(64, 48)):
    """One person in each of the named images, known by their height."""
    images = [
        {"id": id, "file_name": name, "width": size[0], "height": size[1]}
        for id, name in enumerate(heights)
    ]
    boxes = [{"image_id": id, "bbox": [2, 2, 4, h]} for id, h in enumerate(heights.values())]
    return json.dumps({"images": images, "annotations": boxes})
