import json
from statistics import fmean

import msped_eval
from msped_eval.reproduction.catalogue import CELLS
from tests.reproduction import tiny


def test_every_cell_runs_on_synthetic_data_and_is_never_compared(streets):
    outcome = tiny.reproduce(list(CELLS), streets, changes={"channels": tiny.FORESTS})
    rows = tiny.rows(outcome)
    assert list(rows) == list(CELLS)
    assert not outcome.failed
    for name, row in rows.items():
        has_recipe = bool(CELLS[name].model or CELLS[name].mean_of)
        assert row.verdict == ("not compared" if has_recipe else "not run"), row.missing
        assert (row.printed, row.difference) == (None, None)
    shown = json.dumps([[report.as_text(), report.all_notes] for report in outcome.reports])
    assert not any(f"{mr:.2f}" in shown for mr in (29.83, 54.40, 54.50, 36.99, 26.25, 21.46))

    column = [rows[f"fritz-4/{row}/trained-on-tokyo"].obtained for row in ("kaist", "tokyo", "osu")]
    assert rows["fritz-4/average/trained-on-tokyo"].obtained == fmean(column)

    # Both papers share the RPNs that were pre-finetuned on Caltech and on CVC-09.
    titles = [step.title for step in outcome.steps]
    assert titles.count("train rpn-ir-tiny on cvc09-train") == 1
    assert len({step.path for step in outcome.steps}) == len(outcome.steps)

    def found(name):
        return rows[name].origin.removeprefix("trained: ")

    assert found("thesis-7.7/cvc/conv3") == found("thesis-summary/fusion-rpn")
    assert found("fritz-5/test/as-stored/ir") != found("fritz-5/test/matched/ir")

    # A cell's figure is what the stored model gives when it is run by hand.
    step = next(s for s in outcome.steps if str(s.path) == found("fritz-5/test/matched/fusion"))
    detector = msped_eval.load_detector(step.needs[0].path).modify(nms_overlap=0.7)
    reference = msped_eval.HistogramMatching.fit(msped_eval.open_dataset(streets["kaist"], "train"))
    frames = msped_eval.open_dataset(streets["osu"]).then(reference)
    boxes = [detector.detect(*frame.images()) for frame in frames]
    assert [len(each) for each in boxes] != [0] * len(frames)
    stored = msped_eval.load_detections(step.path).boxes
    assert stored.tolist() == [box for each in boxes for box in each.tolist()]
    by_hand = msped_eval.evaluate(boxes, frames.annotations, "plain")
    assert rows["fritz-5/test/matched/fusion"].obtained == 100 * by_hand.mr
