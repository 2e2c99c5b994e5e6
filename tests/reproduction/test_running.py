import threading

import numpy as np
import pytest

import msped_core
import msped_eval
from msped_eval.running import detect_frames


@pytest.mark.parametrize("is_net", [False, True])
def test_only_a_net_keeps_its_frames_on_the_callers_thread(streets, is_net):
    class Detector:
        one_frame_at_a_time = is_net

        def detect(self, visible, thermal):
            return np.array([[0, 0, 1, 1, threading.current_thread() is threading.main_thread()]])

    msped_core.set_threads(2)
    boxes = detect_frames(Detector(), msped_eval.open_dataset(streets["kaist"]))
    assert [bool(each[0, 4]) for each in boxes] == [is_net] * 4
