"""Small inputs of our own: label files, images and a model in the toolbox's format."""

import h5py
import numpy as np
import scipy.io


def bbgt(*rows):
    """A label file. A row is (label, x, y, w, h), then perhaps occlusion and ignore."""
    lines = ["% bbGt version=3"]
    for label, x, y, w, h, *flags in rows:
        occlusion, ignore = [*flags, 0, 0][:2]
        lines.append(f"{label} {x} {y} {w} {h} {occlusion} 0 0 0 0 {ignore} 0")
    return "\n".join(lines) + "\n"


def warm_figure(x=60, y=40, size=(128, 160)):
    """A noisy pair with one warm figure of 20 x 48 pixels."""
    visible = np.random.default_rng(0).integers(90, 110, (*size, 3), dtype=np.uint8)
    thermal = np.full(size, 20, np.uint8)
    thermal[y : y + 48, x : x + 20] = 120
    return visible, thermal


def handle(function):
    return {"function_handle": {"function": function, "type": "simple"}}


def warm_figure_model(reader="imreadHistEq", channel="TRaw"):
    """Stumps on channel T that ask for a warm inside and a cold outside, as acfTrain saves them."""
    inside, outside = [(3, 2), (12, 2), (3, 5), (12, 5)], [(0, 4), (15, 4), (8, 0), (8, 7)]
    fids = np.zeros((3, 8), np.uint32)
    fids[0] = [row + 16 * (column + 8 * 10) for row, column in inside + outside]
    hs = np.array([[0] * 8, [-9] * 4 + [1] * 4, [1] * 4 + [-9] * 4], np.float32)
    custom = np.empty((1, 2), [(name, object) for name in ("enabled", "hFunc", "padWith")])
    custom[0, 0], custom[0, 1] = (1.0, handle(channel), np.empty((0, 0))), (0.0, handle("other"), 0)
    channels = {
        "shrink": 4.0,
        "pColor": {"enabled": 1.0, "smooth": 0.0, "colorSpace": "luv"},
        "pGradMag": {"enabled": 1, "colorChn": 0, "normRad": 5, "normConst": 0.005, "full": 0},
        "pGradHist": {"enabled": 1, "binSize": np.empty((0, 0)), "nOrients": 6}
        | {"softBin": 1, "useHog": 0, "clipHog": 0.2},
        "pCustom": custom,
    }
    pyramid = {"pChns": channels, "nPerOct": 8, "nOctUp": 0, "nApprox": 7, "smooth": 0.5}
    pyramid |= {"lambdas": [0, 0.1, 0.1, 0], "pad": [8.0, 8.0], "minDs": [50, 20.5]}
    options = {"pPyramid": pyramid, "modelDs": [50, 20.5], "modelDsPad": [64.0, 32.0], "stride": 4}
    options |= {"cascThr": -1.0, "imreadf": handle(reader)}
    options["pNms"] = {"type": "maxg", "overlap": 0.65, "ovrDnm": "min"}
    child = np.array([[2] * 8, [0] * 8, [0] * 8], np.uint32)
    trees = {"fids": fids, "thrs": np.full((3, 8), 150, np.float32), "child": child, "hs": hs}
    return {"detector": {"opts": options, "clf": trees}}


def save_vbb(path, frames, labels):
    """`frames` holds, for each frame, a list of (track from 1, box, occlusion)."""
    lists = np.empty((1, len(frames)), object)
    for index, objects in enumerate(frames):
        rows = [(track, np.array(box, float), np.zeros(4), level) for track, box, level in objects]
        fields = [(name, object) for name in ("id", "pos", "posv", "occl")]
        lists[0, index] = np.array(rows, fields) if rows else np.empty((0, 0))
    path.parent.mkdir(parents=True, exist_ok=True)
    video = {"nFrame": len(frames), "objLists": lists, "objLbl": np.array(labels, object)}
    scipy.io.savemat(str(path), {"A": video}, appendmat=False)


def resave_as_7_3(source, target):
    """Store a version 5 file's variables in HDF5, laid out as MATLAB's ``save -v7.3`` does it."""

    def store(group, name, value):
        if value.size == 0:
            node = group.create_dataset(name, data=np.zeros(2, np.uint64))
            node.attrs["MATLAB_empty"], kind = np.uint8(1), "double"
        elif value.dtype.names:
            node, kind = group.create_group(name), "struct"
            for field in value.dtype.names:
                if value.size == 1:
                    store(node, field, value[field].item())
                else:
                    node[field] = references(value[field])
        elif value.dtype == object:
            node, kind = group.create_dataset(name, data=references(value)), "cell"
        elif value.dtype.kind == "U":
            codes = np.array([[ord(letter)] for letter in value.item()], np.uint16)
            node, kind = group.create_dataset(name, data=codes), "char"
        else:
            node, kind = group.create_dataset(name, data=value.T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    def references(cells):
        stored = [store(pool, str(next(names)), cell).ref for cell in cells.T.flat]
        return np.array(stored, h5py.ref_dtype).reshape(cells.T.shape)

    with h5py.File(target, "w", userblock_size=512) as file:
        pool, names = file.create_group("#refs#"), iter(range(10**9))
        for name, value in scipy.io.loadmat(source, mat_dtype=True).items():
            if not name.startswith("__"):
                store(file, name, value)
    with open(target, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
