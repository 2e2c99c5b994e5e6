import numpy as np
import pytest
import scipy.io

import msped_core
import piotr_port as pp
from msped_core import InputError
from msped_core.boxes import overlap
from msped_core.downloads import names
from msped_eval.datasets.images import read_pair
from tests.made_up import resave_as_7_3, warm_figure, warm_figure_model
from tests.reference import golden, model, pair

THOG = "AcfKAIST2015-RGB-T-THOG"
SETTINGS = {
    "default": {},
    "cal025": {"casc_thr": -1, "casc_cal": 0.025},
    "thr0_cal025": {"casc_thr": 0, "casc_cal": 0.025},
    "calm005": {"casc_cal": -0.005},
    "thrm50": {"casc_thr": -50},
    "dense": {"n_per_oct": 10, "n_oct_up": 1, "n_approx": 0},
    "stride8": {"stride": 8},
    "rescale0p5": {"rescale": 0.5},
}


def _compare(ours, theirs):
    """The score differences of the boxes that both have, and the number that either has."""
    first, second = ({tuple(b[:4].round(6)): b[4] for b in boxes} for boxes in (ours, theirs))
    return [abs(first[box] - second[box]) for box in first.keys() & second], len(first | second)


@pytest.fixture
def detector():
    scipy.io.savemat("warm.mat", warm_figure_model())
    return pp.load_detector("warm.mat")


def test_detections_match_the_toolbox(data):
    z = golden("detections.npz")
    cases = [key.removesuffix("/raw") for key in z if key.endswith("/raw")]
    assert len(cases) == 94
    differences, totals = {"raw": [], "nms": []}, {"raw": 0, "nms": 0}
    for case in cases:
        name, image, setting = case.split("/")
        detector = model(name).modify(**SETTINGS[setting])
        raw = detector.scan(*pair(image))
        for stage, boxes in (("raw", raw), ("nms", detector.nms.apply(raw))):
            shared, total = _compare(boxes, z[f"{case}/{stage}"].reshape(-1, 5))
            assert len(shared) >= 0.9 * total, case  # No setting may hide in the pool.
            differences[stage] += shared
            totals[stage] += total
    for stage, share in (("raw", 0.99), ("nms", 0.97)):
        assert len(differences[stage]) >= share * totals[stage]
        assert np.median(differences[stage]) < 0.01
        assert max(differences[stage]) <= 3


def test_windows_come_in_scan_order(data):
    theirs = golden("detections.npz")[f"{THOG}/day_campus/default/raw"]
    np.testing.assert_allclose(model(THOG).scan(*pair("day_campus"))[:, :4], theirs[:, :4])


def test_the_published_matlab_run_is_met_as_well_as_by_the_exact_toolbox(data):
    """That run used the processor's approximate 1/x; the exact toolbox shares 87% of its boxes."""
    detector, found, total = model(THOG).modify(casc_cal=0.025), 0, 0
    for frame in golden("matlab_run.json")["frames"]:
        video, image = frame["frame"].rsplit("/", 1)
        folder = data / "rgbt/kaist/images" / video
        files = [next((folder / side).glob(f"{image}.*")) for side in ("visible", "lwir")]
        ours, theirs = detector.detect(*read_pair(*files)), np.array(frame["detections"])
        found += (np.abs(ours[:, None, :4] - theirs[:, :4]).max(axis=2).min(axis=0) < 0.011).sum()
        total += len(theirs)
    assert total == 523
    assert found / total >= 0.865


@pytest.mark.parametrize("name", [THOG, "LdcfCaltech"])
def test_the_thread_count_changes_nothing(data, name):
    runs = []
    for threads in (1, 2, 7):
        msped_core.set_threads(threads)
        runs.append(model(name).scan(*pair("crowd_640x480")).tobytes())
    assert runs[0]
    assert len(set(runs)) == 1


def test_published_models_load_by_name_and_from_version_7_3(data):
    assert len(names("models")) == 9
    for name in names("models"):
        resave_as_7_3(msped_core.downloads.fetch(name, data), "hdf5.mat")
        original, again = pp.load_detector(name, data), pp.load_detector("hdf5.mat")
        if name == "checkerboards-caltech":  # By its name, it loses its extra calibration.
            again = again.modify(casc_cal=-0.2)
        assert again.pyramid == original.pyramid
        boxes = original.detect(*pair("odd_333x251"))
        assert len(boxes)
        assert np.array_equal(again.detect(*pair("odd_333x251")), boxes)


def test_a_figure_is_found_where_it_is(detector):
    (box,) = detector.detect(*warm_figure(x=60, y=40))
    assert overlap(box, (60, 40, 20, 48)) > 0.7
    assert box[4] == 8


def test_the_model_brings_its_thermal_gain():
    scipy.io.savemat("plain.mat", warm_figure_model(reader="imread"))
    visible, thermal = warm_figure()
    assert len(pp.load_detector("plain.mat").detect(visible, thermal)) == 0
    assert len(pp.load_detector("plain.mat").detect(visible, pp.amplify(thermal))) == 1


def test_version_7_3_gives_the_same_model(detector):
    resave_as_7_3("warm.mat", "hdf5.mat")
    assert np.array_equal(
        pp.load_detector("hdf5.mat").scan(*warm_figure()), detector.scan(*warm_figure())
    )


def test_any_memory_layout_gives_the_same_boxes(detector):
    visible, thermal = warm_figure()
    expected = detector.scan(visible, thermal)
    as_bgr = visible[..., ::-1].copy()[..., ::-1]
    assert np.array_equal(detector.scan(as_bgr, np.asfortranarray(thermal)), expected)
    assert np.array_equal(detector.scan(visible, np.dstack([thermal] * 3)), expected)


def test_calibration_adds_up_on_each_call_and_leaves_the_original(detector):
    twice = detector.modify(casc_cal=0.25).modify(casc_cal=0.25)
    assert twice.detect(*warm_figure())[0, 4] == 8 + 8 * 0.5
    assert detector.detect(*warm_figure())[0, 4] == 8


def test_modify_rounds_to_cells_and_changes_single_nms_settings(detector):
    changed = detector.modify(stride=7, pad=(10, 3), nms={"overlap": 0.3})
    assert (changed.stride, changed.pyramid.pad) == (8, (12, 4))
    assert changed.nms == pp.Nms("maxg", 0.3, "min")


@pytest.mark.parametrize("size", [(1, 1), (49, 300), (50, 21), (61, 33)])
def test_tiny_images_give_no_boxes(detector, size):
    assert detector.detect(np.zeros(size, np.uint8), np.zeros(size, np.uint8)).shape == (0, 5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cascCal": 1}, "Did you mean casc_cal"),
        ({"n_per_oct": 2.5}, "whole number"),
        ({"casc_thr": "low"}, "must be a number"),
        ({"pad": 4}, "two numbers"),
        ({"lambdas": [0.1]}, "color, magnitude, histogram, T"),
        ({"nms": {"overlap": "half"}}, "setting overlap"),
        ({"nms": 0.5}, "nms must hold"),
    ],
)
def test_bad_settings_are_named(detector, settings, message):
    with pytest.raises(InputError, match=message):
        detector.modify(**settings)


def test_bad_images_are_named(detector):
    visible, thermal = warm_figure()
    with pytest.raises(InputError, match="needs a thermal image"):
        detector.detect(visible)
    with pytest.raises(InputError, match="is 160x128 but the thermal image is 160x100"):
        detector.detect(visible, thermal[:100])
    with pytest.raises(InputError, match="thermal image must be uint8, not uint16"):
        detector.detect(visible, thermal.astype(np.uint16))


def test_bad_model_files_are_named(detector, write):
    scipy.io.savemat("custom.mat", warm_figure_model(channel="system"))
    scipy.io.savemat("other.mat", {"x": 1})
    wide = warm_figure_model()
    wide["detector"]["clf"]["fids"][0, 0] = 10**6
    scipy.io.savemat("wide.mat", wide)
    with open("warm.mat", "rb") as file:
        write("cut.mat", file.read(900))
    write("pointer.mat", "version https://git-lfs.github.com/spec/v1\n")
    for name, message in {
        "custom.mat": "custom channel system",
        "other.mat": "no 'detector'",
        "wide.mat": "reads 1000001 features",
        "cut.mat": "cannot be read",
        "pointer.mat": "Git LFS pointer",
    }.items():
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            pp.load_detector(name)
