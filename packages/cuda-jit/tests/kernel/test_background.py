"""The order of background compiles."""

import sys
import threading

from cuda_codegen.embedding import timed_stage
from cuda_jit.variants import background


def test_passes_run_in_turn_by_rank_and_tools_side_by_side(monkeypatch):
    monkeypatch.setattr(background, "_usable_cores", lambda: 8)
    background.wait_until(lambda: False)
    interval, began, all_submitted = sys.getswitchinterval(), [], threading.Event()
    in_tools = threading.Barrier(3, timeout=60)

    def job(name):
        began.append(name)
        with timed_stage("NVVM"):
            in_tools.wait()
        began.append("ended")

    background.submit(lambda: all_submitted.wait(60))
    for rank in (2, 0, 1):
        background.submit(lambda rank=rank: job(rank), rank)
    all_submitted.set()
    background.wait_until(lambda: False)
    assert began == [0, 1, 2, "ended", "ended", "ended"]
    assert sys.getswitchinterval() == interval
