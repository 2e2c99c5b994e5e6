import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from fusion_rpn import onnx_export
from msped_core import CheckFailedError
from tests.rpn import narrow

CASES = {
    "visible": lambda: narrow.rpn(None),
    "thermal": lambda: narrow.rpn(None).modify(spectrum="thermal", short_side=200, max_side=290),
    "fusion": lambda: narrow.rpn().modify(scale=1.1, pre_nms_top=30, nms_overlap=0.7),
    "conv3 with a forest": lambda: narrow.bdf(),
    "conv5 with a forest": lambda: narrow.bdf(5).modify(proposal_overlap=1, prior=False),
    "a threshold": lambda: narrow.bdf().modify(min_probability=0.6),
}


def _session(detector):
    model = onnx_export.to_onnx(detector)
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), None, ["CPUExecutionProvider"]
    )

    def detect(visible, thermal):
        images = {"visible": visible, "thermal": np.atleast_3d(thermal)}
        return session.run(["boxes"], {x.name: images[x.name] for x in session.get_inputs()})[0]

    return detect


@pytest.mark.parametrize("case", CASES)
def test_plain_onnx_runtime_gives_the_same_boxes(case):
    detector = CASES[case]()
    exported = _session(detector)
    for seed, size in enumerate([(96, 128), (135, 85), (100, 215)]):
        expected = detector.detect(*narrow.pair(seed, size))
        assert len(expected) > 0
        assert_allclose(exported(*narrow.pair(seed, size)), expected, atol=2e-3)


@pytest.mark.parametrize("make", [narrow.rpn, narrow.bdf])
def test_an_image_too_low_for_a_person_gives_no_box(make):
    visible, thermal = (image[:30] for image in narrow.pair())
    assert (
        _session(make())(visible, thermal).shape == make().detect(visible, thermal).shape == (0, 5)
    )


def test_a_wrong_graph_is_not_returned(monkeypatch):
    monkeypatch.setattr(onnx_export, "STRIDE", 15)
    with pytest.raises(CheckFailedError, match="Nothing was written"):
        onnx_export.to_onnx(narrow.rpn())
