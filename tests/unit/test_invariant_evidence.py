"""An invariant passes only if the record is whole and shows what it judges."""

import pytest

from conformance.reporting.results import Result
from conformance.runner.further_results import judge_invariants
from tests.records import changed, driver_resource, sound_target, stored

START, AUDITED, WITNESSED, END = ({"time": 1.0, "type": name} for name in ("start", "audited", "witnessed", "end"))
GAP = {"time": 1.0, "type": "gap", "reason": "the watch of pods ended"}
UNREAD = {"time": 1.0, "type": "unread", "what": "logs", "reason": "403"}
PANIC = {"time": 1.0, "type": "panic", "pod": "operator-1", "container": "manager", "line": "panic: nil map"}
OPERATOR, DRIVER, RESOURCE = sound_target(1.0)
WHOLE = [START, OPERATOR, DRIVER, RESOURCE, AUDITED, WITNESSED, END]
USUAL = {"status-truth", "no-panic", "no-forbidden", "quiescence", "single-owner", "no-collisions"}
USUAL |= {"hooks-run", "nothing-stranded"}


def judged(entries, level="required"):
    results = judge_invariants(entries, Result("some-case", level, "passed"))
    return {result.id.removeprefix("invariant/"): result for result in results}


def verdicts(entries):
    return {name: result.verdict for name, result in judged(entries).items()}


def test_a_whole_record_of_a_sound_target_passes():
    assert verdicts(WHOLE) == dict.fromkeys(USUAL, "passed") | {"upgrade-limits": "not-applicable"}


@pytest.mark.parametrize(
    "others",
    [
        [],
        [stored("Node", "node", labels={"nvidia.com/gpu.present": "true"}, spec={})],
        [stored("Pod", "etcd", "kube-system"), stored("Secret", "pull", "gpu-operator")],
    ],
)
def test_a_record_without_the_target_is_inconclusive(others):
    entries = [START, *map(changed, others), AUDITED, WITNESSED, END]
    assert set(verdicts(entries).values()) == {"inconclusive"}


@pytest.mark.parametrize("at", range(len(WHOLE)))
def test_a_gap_or_a_cut_anywhere_is_inconclusive(at):
    for entries in (WHOLE[:at], WHOLE[at + 1 :], [*WHOLE[: at + 1], GAP, *WHOLE[at + 1 :]]):
        assert set(verdicts(entries).values()) == {"inconclusive"}


@pytest.mark.parametrize(
    ("target", "passing"),
    [
        ([OPERATOR], {"no-panic", "no-forbidden", "no-collisions", "hooks-run"}),
        ([DRIVER], {"quiescence", "single-owner", "no-collisions"}),
        ([RESOURCE], {"status-truth", "nothing-stranded"}),
        ([changed(driver_resource("ready") | {"status": {}})], set()),
    ],
)
def test_what_the_target_lacks_is_not_applicable(target, passing):
    expected = dict.fromkeys([*USUAL, "upgrade-limits"], "not-applicable") | dict.fromkeys(passing, "passed")
    assert verdicts([START, *target, AUDITED, WITNESSED, END]) == expected


def test_what_was_recorded_after_a_gap_began_is_not_judged():
    noticed = GAP | {"time": 3.0, "since": 1.5}
    assert "no-panic/manager" in judged([*WHOLE[:4], PANIC, noticed])
    assert "no-panic/manager" not in judged([*WHOLE[:4], PANIC | {"time": 2.0}, noticed])


def test_unread_logs_leave_only_no_panic_without_a_verdict():
    assert verdicts([*WHOLE[:-1], UNREAD, END]) == verdicts(WHOLE) | {"no-panic": "inconclusive"}
    found = verdicts([*WHOLE[:-1], UNREAD, PANIC, END])
    assert (found["no-panic/manager"], found["no-panic"]) == ("failed", "inconclusive")


def test_an_offence_before_a_gap_does_not_hide_the_gap():
    results = judged([*WHOLE[:4], PANIC, GAP, *WHOLE[4:]])
    assert (results["no-panic/manager"].verdict, results["no-panic"].verdict) == ("failed", "inconclusive")
    assert results["no-panic"].message == "In some-case, the record has a gap: the watch of pods ended."


@pytest.mark.parametrize("level", ["required", "advisory"])
@pytest.mark.parametrize(("missing", "verdict"), [(AUDITED, "skipped"), (WITNESSED, "inconclusive")])
def test_a_missing_verdict_has_the_level_and_the_name_of_its_case(level, missing, verdict):
    result = judged([entry for entry in WHOLE if entry != missing], level)["no-forbidden"]
    assert (result.verdict, result.level, "some-case" in result.message) == (verdict, level, True)
