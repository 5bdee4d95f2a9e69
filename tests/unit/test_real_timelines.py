"""Invariants on timelines of NVIDIA's software, from the commits before and after a fix. tests/trimming.py cut them."""

import pytest

from conformance.invariants import INVARIANTS
from conformance.invariants.history import History
from conformance.reporting.lanes import read_timeline
from conformance.verdicts import slug
from tests.support import ROOT

CATCHES = {
    1368: ("quiescence", "created-daemonset-nvidia-gpu-driver-ubuntu22-04", "with no new input"),
    1775: ("no-forbidden", "get-nodefeatures", "nvidia-gpu-feature-discovery may not get nodefeatures"),
    1939: ("status-truth", "driver-ready-without-module", "is ready while the module is not loaded"),
    1949: ("single-owner", "driver-daemonsets", "nvidia-driver-daemonset and nvidia-gpu-driver-"),
    2289: ("status-truth", "nvidiadriver-ready-despite-conflicting-node-selector", "state ready, Ready=False"),
    2417: ("no-panic", "gpu-operator-upgrade-controller", "nil pointer dereference"),
    2665: ("status-truth", "clusterpolicy-ready-during-upgrade", "is at upgrade-required"),
    867: ("single-owner", "compute-domain-daemons", "is the ComputeDomain of"),
}


def offences(bug, side):
    invariant = next(each for each in INVARIANTS if each.name == CATCHES[bug][0])
    history = History(read_timeline(ROOT / f"tests/timelines/{bug}-{side}.jsonl"))
    assert history.of_type("end")
    return {slug(each.name): each for each in invariant.offences(history)}


@pytest.mark.parametrize("bug", CATCHES)
def test_a_real_bug_offends_before_its_fix_and_not_after(bug):
    _, name, reason = CATCHES[bug]
    offence = offences(bug, "before")[name]
    assert reason in offence.seen
    assert offence.level == "required"
    assert name not in offences(bug, "after")
