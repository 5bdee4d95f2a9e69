"""Invariants and the parts of a failure, from a worker's timeline to results.json."""

import json
from dataclasses import replace

import pytest

from conformance.reporting.results import Result, exit_status
from conformance.reporting.run_folder import RunFolder
from conformance.runner.cases import cases_of, scenario
from conformance.runner.further_results import judge_invariants, result_of_part
from conformance.timeline.checks import Check, Finding, each_of
from conformance.timeline.panics import PANIC
from conformance.timeline.requests import Requests
from tests.records import sound_target, state_of

PANICKED = {"type": "panic", "pod": "operator-1", "container": "manager", "line": "panic: nil map"}


def gathered(tmp_path, *runs):
    """Each run is a case's result and the entries of its timeline."""
    folder = RunFolder(tmp_path / "out")
    folder.begin({}, {})
    folder.expect([result for result, _ in runs])
    for result, entries in runs:
        whole = [{"type": "start"}, *sound_target(1.0), *entries, {"type": "audited"}, {"type": "witnessed"}]
        whole += [{"type": "end"}]
        folder.save_further(result.id, "invariants", judge_invariants([{"time": 1.0} | each for each in whole], result))
    return {result.id: result for result in folder.gather().results}


def passed(name, level="required"):
    return Result(name, level, "passed", started=1.0, command=f"run {name}")


def test_an_offence_fails_the_run_but_not_its_scenario(tmp_path):
    results = gathered(tmp_path, (passed("calm"), []), (passed("one"), [PANICKED]), (passed("two"), [PANICKED]))
    offence = results["invariant/no-panic/manager"]
    assert (offence.verdict, offence.seen_in, offence.command) == ("failed", "one", "run one")
    assert offence.message.endswith("In: one, two")
    assert "invariant/no-panic" not in results
    assert results["one"].verdict == results["invariant/status-truth"].verdict == "passed"
    assert exit_status(list(results.values())) == 1


@pytest.mark.parametrize(("levels", "status"), [(["advisory"], 0), (["advisory", "required"], 1)])
def test_an_offence_gates_only_if_a_required_scenario_showed_it(tmp_path, levels, status):
    results = gathered(tmp_path, *((passed(level, level), [PANICKED]) for level in levels))
    assert exit_status(list(results.values())) == status


def test_each_panic_of_a_container_is_a_step_of_its_offence(tmp_path):
    stack = '{"panic":"nil pointer","stacktrace":"github.com/a/b/controllers.(*Reconciler).%s(0xc0)"}'
    panics = [PANICKED | {"line": stack % name} for name in ("drain", "label", "drain")]
    results = gathered(tmp_path, (passed("one"), panics), (passed("two"), [PANICKED]))
    assert results["invariant/no-panic/manager"].steps == [
        *(f"nil pointer in controllers.(*Reconciler).{name}" for name in ("drain", "label")),
        "nil map",
    ]


def test_a_level_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="use required or advisory"):
        scenario("own", level="optional")(lambda: None)


def test_invariants_alone_are_not_a_run(tmp_path):
    results = gathered(tmp_path, (Result("one", "advisory", "inconclusive"), []))
    assert exit_status(list(results.values())) == 3


@pytest.mark.parametrize("name", ["dcgmExporter.env", "../../etc", "<b>", "", "ü" * 500, "a" * 500])
def test_any_name_of_a_part_makes_an_id(name):
    part = result_of_part(replace(passed("case/one"), verdict="failed"), name, "it is missing")
    assert Result.parse(vars(part)).id.rpartition("/")[0] == part.seen_in == "case/one"


def test_only_the_checks_that_fail_are_parts():
    good, bad = (Check("", lambda _, holds=holds: Finding(holds, "seen")) for holds in (True, False))
    assert (each_of(one=good, two=bad) & each_of(three=bad)).look(state_of()).parts == {"two": "seen", "three": "seen"}
    assert each_of(one=good).look(state_of()).holds


def test_a_row_sets_its_level_unless_the_test_takes_such_an_argument():
    def plain(): ...

    def taking(level): ...

    rows = {"a": {"level": "advisory"}}
    assert cases_of(scenario("own", cases=rows)(plain))[0].level == "advisory"
    assert cases_of(scenario("own", cases=rows)(taking))[0].level == "required"


@pytest.mark.parametrize(
    ("line", "is_panic"),
    [
        (b'{"level":"error","msg":"Observed a panic","controller":"upgrade-controller"}', True),
        (b"panic: runtime error: index out of range", True),
        (b"fatal error: concurrent map writes", True),
        (b'{"level":"info","msg":"kernel.panic: 10"}', False),
    ],
)
def test_panics_in_logs(line, is_panic):
    assert bool(PANIC.search(line)) == is_panic


class Audited:
    """A cluster with a growing audit log, and the recorder that it is copied to."""

    def __init__(self):
        self.log, self.entries = b"", []

    def audit_log(self, offset):
        return self.log[offset:]

    def add(self, entry_type, **fields):
        self.entries += [(fields["verb"], fields["forbidden"])] if entry_type == "request" else []


def audit_line(verb, code=200, decision="allow", message=""):
    event = {"verb": verb, "user": {"username": "system:serviceaccount:a:b"}, "objectRef": {"resource": "pods"}}
    event |= {"responseStatus": {"code": code, "message": message}, "requestReceivedTimestamp": "2026-01-01T00:00:00Z"}
    return json.dumps(event | {"annotations": {"authorization.k8s.io/decision": decision}}).encode() + b"\n"


@pytest.mark.parametrize("cut", range(0, 1500, 97))
def test_the_audit_log_may_be_read_in_the_middle_of_a_line(cut):
    lines = [audit_line("get"), audit_line("get", 403, "forbid"), audit_line("get"), audit_line("get")]
    lines += [audit_line("update", 403, message="denied by a policy")]
    lines += [audit_line("create", 403, message="is attempting to grant RBAC permissions not currently held")]
    audited = Audited()
    requests = Requests(audited, audited)
    for end in (cut, None):
        audited.log = b"".join(lines)[:end]
        requests.collect(since=0)
    assert audited.entries == [("get", True), ("get", False), ("update", False), ("create", True)]
