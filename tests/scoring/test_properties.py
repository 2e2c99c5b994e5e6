"""What holds for any boxes."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from msped_core.boxes import FIRST, UNION, overlap
from msped_eval import Annotations, evaluate, load_annotations, save_annotations
from msped_eval.annotations import Labelled
from msped_eval.formats import yolo
from piotr_port import matching

FRAMES = ["set06/V000/I00019", "set06/V000/I00039", "set09/V001/I00019"]
# Few places and sizes, so that boxes often overlap and overlaps often tie.
crowded = st.tuples(*map(st.sampled_from, [(10, 20, 30), (10, 30), (30, 40), (50, 60, 100)]))
truth = st.lists(st.tuples(crowded, st.booleans()).map(lambda o: [*o[0], o[1]]), max_size=5)
in_a_folder = settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])


@given(
    labels=st.lists(truth, min_size=3, max_size=3),
    found=st.lists(st.tuples(st.integers(1, 3), crowded), max_size=15),
    protocol=st.sampled_from(["plain", "devkit-reasonable", "thesis-reasonable"]),
    seed=st.integers(0, 99),
)
def test_distinct_scores_make_the_order_of_rows_irrelevant(labels, found, protocol, seed):
    random = np.random.default_rng(seed)
    scores = random.permutation(len(found))
    table = np.reshape([[n, *box, s] for (n, box), s in zip(found, scores, strict=True)], (-1, 6))
    first, second = (evaluate(t, labels, protocol) for t in (table, random.permutation(table)))
    assert first.summary() == second.summary()
    assert np.array_equal(first.matches.gt_match, second.matches.gt_match)


def plainly_matched(gt, dt):
    """The rules as they are told, for one image whose persons come first."""
    free = [n for n, box in enumerate(gt) if not box[4]]
    for box in dt:
        share, person = max(((overlap(box, gt[n]), n) for n in free), default=(0, None))
        if share >= 0.5:
            free.remove(person)
            yield matching.MATCHED
        elif any(region[4] and overlap(box, region, FIRST) >= 0.5 for region in gt):
            yield matching.IGNORED
        else:
            yield matching.UNMATCHED


@given(gt=truth, found=st.lists(crowded, max_size=10), batch=st.sampled_from([1, 7, 1000]))
def test_matching_in_batches_equals_the_plain_rules(gt, found, batch):
    dt = [[*box, 1] for box in found]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_PAIRS_AT_ONCE", batch)
        matches = evaluate([dt], [gt], "plain").matches
    assert matches.dt_match.tolist() == list(plainly_matched(gt, dt))


@given(gt=truth, found=st.lists(crowded, max_size=10))
def test_recall_at_each_iou_equals_matching_anew(gt, found):
    arguments, ious = ([[[*box, 1] for box in found]], [[*gt, [5, 5, 9, 9, 0]]]), [0.3, 0.5, 0.8]
    anew = [evaluate(*arguments, {"iou": iou}) for iou in ious]
    assert anew[1].recall_by_iou(ious).tolist() == [each.tp / each.n_gt for each in anew]


def objects(box=crowded, **fields):
    label = st.sampled_from(["person", "people", "person?", "Fußgänger<&>"])
    in_a_frame = st.lists(st.builds(Labelled, label, box, **fields), max_size=3)
    return st.tuples(*[in_a_frame] * 3).map(lambda each: dict(zip(FRAMES, each, strict=True)))


quarters = st.tuples(*[st.integers(1, 2000).map(lambda number: number / 4)] * 4)
levels, flags, none = st.integers(0, 2), st.booleans(), st.just(0)
unmarked = st.just((0, 0, 0, 0))
HELD = {
    "bbgt": objects(occlusion=levels, visible=crowded, ignore=flags, angle=st.integers(0, 359)),
    "coco": objects(quarters, occlusion=levels, visible=quarters, ignore=flags, angle=none),
    "kaist-xml": objects(quarters, occlusion=levels, visible=unmarked, ignore=none, angle=none),
    "voc": objects(quarters, occlusion=none, visible=unmarked, ignore=flags, angle=none),
}


@pytest.mark.parametrize("format", HELD)
@in_a_folder
@given(st.data())
def test_labels_round_trip_with_all_that_their_format_holds(format, drawn):
    labels = Annotations.from_objects(drawn.draw(HELD[format]))
    path = "labels.json" if format == "coco" else "labels.zip"
    assert save_annotations(labels, path, format) == []
    back = load_annotations(path)
    assert (back.frames, back.per_frame()) == (labels.frames, labels.per_frame())


@given(st.lists(quarters, max_size=3), st.tuples(*[st.integers(500, 4000)] * 2))
def test_yolo_labels_round_trip(boxes, size):
    text = yolo.format_objects([Labelled("person", box) for box in boxes], size, ["car", "person"])
    back = yolo.read_objects(text.encode(), "a.txt", size, ["car", "person"])
    assert [each.label for each in back] == ["person"] * len(boxes)
    np.testing.assert_allclose([each.box for each in back], boxes, rtol=1e-11)


@pytest.mark.parametrize("persons", [3, 60])
def test_no_overlapping_pair_is_lost_in_a_crowd(persons):
    random = np.random.default_rng(persons)
    boxes = random.integers((-50, 0, -2, 1), (150, 40, 40, 40), (900 + 4 * persons, 4))
    dt, gt = np.split(boxes, [900])
    gt_image, dt_image = np.repeat([0, 1, 3, 4], persons), np.sort(random.integers(6, size=900))
    found = matching.overlapping(dt_image, dt, gt_image, gt, UNION, 1e-9)
    pairs = sorted(pair for batch in found for pair in zip(*batch[:2], strict=True))
    touch = (overlap(dt.T[:, :, None], gt.T) > 0) & (dt_image[:, None] == gt_image)
    assert pairs == list(zip(*touch.nonzero(), strict=True)) != []
