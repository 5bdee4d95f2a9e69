"""An excuse fits one failure, and every output gives the same decision."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.cli.main import main
from conformance.errors import UsageError
from conformance.reporting.comparison import Comparison
from conformance.reporting.gate import Gate
from conformance.reporting.merging import merged_rounds, merged_shards
from conformance.reporting.results import VERDICTS, Result, Run, merged_invariants
from conformance.reporting.run_folder import RunFolder
from conformance.reporting.waivers import Waiver, read_waivers
from tests.support import ROOT
from tests.unit.test_gate import TODAY, saved, status

OPERATOR = {"name": "gpu-operator", "self_check": False}
STALE = "Expected within 10 s: NVIDIADriver is notReady\nSeen: NVIDIADriver has state ready"
UNREPORTED = "Expected within 30 s: NVIDIADriver reports an error naming driver-env\nSeen: it is ready"
OFFENCE = Result("invariant/status-truth/stale", "required", "failed", seen_in="a")
FINE = Result("fine", "required", "passed")
EVERYTHING = Waiver("*", "Known", TODAY)


def run(*results, **fields):
    return replace(Run(OPERATOR, {}, list(results)), **fields)


def failed(message=STALE, name="a", level="required", **fields):
    return Result(name, level, "failed", message, **fields)


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        (failed(), failed(STALE.replace("10 s", "44 s").replace("state ready", "no status")), 0),
        (failed(), failed("Expected: NVIDIADriver is notReady\nSeen after 3 s: it crashed"), 0),
        (failed(), failed(steps=["NVIDIADriver is notReady (wait 2)"]), 0),
        (failed("Expected: domain-0a1f is gone"), failed("Expected: domain-beef is gone"), 0),
        (
            failed(steps=["NVIDIADriver is notReady"]),
            failed(STALE.replace("NVIDIA", "[redacted:0123abcd]"), steps=["NVIDIADriver is notReady"]),
            0,
        ),
        (failed("It deviated: 'a' gave False"), failed("It deviated: 'a' gave False", steps=["deviated: a"]), 0),
        (failed("", steps=["the * is restarted"]), failed("", steps=["the exporter is restarted"]), 1),
        (
            replace(OFFENCE, message="a logged: panic: at 0xc01"),
            replace(OFFENCE, message="b logged: panic: at 0xff"),
            0,
        ),
        (replace(OFFENCE, message="a logged: panic: nil map"), replace(OFFENCE, message="a logged: panic: index"), 1),
        (replace(OFFENCE, steps=["nil map"]), replace(OFFENCE, steps=["nil map", "index"]), 1),
        (failed(), failed(UNREPORTED), 1),
        (failed(), failed("Expected throughout: NVIDIADriver is notReady\nSeen: ready"), 1),
        (failed(steps=["NVIDIADriver is notReady"]), failed(steps=["NVIDIADriver is notReady (wait 2)"]), 1),
        (failed(level="advisory"), failed(), 1),
        (failed(self_check=True), failed(), 1),
        (replace(OFFENCE, level="advisory"), OFFENCE, 1),
        (failed(rounds={"failed": 1, "passed": 9}), failed(rounds={"failed": 10}), 1),
        (failed(rounds={"failed": 1, "passed": 9}), failed(), 0),
        (failed(), failed(rounds={"failed": 10}), 0),
        (failed(), failed(rounds={"failed": 1, "inconclusive": 1}), 3),
    ],
)
def test_a_baseline_excuses_the_same_step_at_the_same_level_and_rate(before, now, expected):
    assert status(Gate(baseline=run(before, FINE)), run(now, FINE)) == expected


def test_a_failure_at_another_step_broke_and_fixed_nothing():
    earlier = [failed(), failed("left", "a/service", seen_in="a"), OFFENCE]
    later = [failed(UNREPORTED), failed("left", "a/service", seen_in="a"), replace(FINE, id="invariant/status-truth")]
    changes = Comparison.of(earlier, later)
    assert ([each.id for each in changes.broke], changes.fixed) == (["a", "a/service"], [])


def test_a_round_that_fails_at_another_step_or_an_offence_that_spreads_is_new():
    once = [run(failed(steps=["one"])), run(failed(steps=["one"]))]
    assert status(Gate(baseline=merged_rounds(once)), merged_rounds([once[0], run(failed(steps=["two"]))])) == 1
    rare, common = ([run(FINE, *[OFFENCE] * (number < count)) for number in range(5)] for count in (1, 5))
    assert status(Gate(baseline=merged_rounds(rare)), merged_rounds(common)) == 1


@pytest.mark.parametrize("other", [{"name": "reference", "self_check": True}, {"name": "dra-driver"}])
def test_a_baseline_of_another_target_is_refused_before_anything_runs(other, tmp_path, capsys):
    baseline, now = saved(tmp_path / "a", run(failed(), target=other)), saved(tmp_path / "b", run(failed()))
    for arguments in (
        ["run", "--target=gpu-operator", "--version=v1", f"--baseline={baseline}", f"--out={tmp_path}/out"],
        ["report", str(now), f"--baseline={baseline}", f"--out={tmp_path}/out"],
        ["compare", str(baseline), str(now)],
    ):
        assert (main(arguments), "same target" in capsys.readouterr().err) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("narrowing", "result", "target", "expected"),
    [
        ("step: NVIDIADriver is notReady", failed(), OPERATOR, 0),
        ("step: 'Expected within 10 s: NVIDIADriver is notReady'", failed(), OPERATOR, 0),
        ("step: [other, NVIDIADriver is *]", failed(), OPERATOR, 0),
        ("step: NVIDIADriver is notReady", failed(UNREPORTED), OPERATOR, 1),
        ("step: NVIDIADriver is notReady", failed(steps=["NVIDIADriver is notReady (wait 2)"]), OPERATOR, 1),
        ("level: advisory", failed(), OPERATOR, 1),
        ("target: gpu-operator", failed(), {"name": "reference"}, 1),
    ],
)
def test_a_waiver_can_name_its_step_level_and_target(narrowing, result, target, expected, tmp_path):
    (tmp_path / "w.yaml").write_text(f"waivers: [{{scenario: a, reason: r, expires: 2027-01-10, {narrowing}}}]")
    judged = Gate(waivers=read_waivers(str(tmp_path / "w.yaml"))).applied(run(result, target=target), TODAY)
    assert (judged.decision.exit_status, len(judged.notes)) == (expected, expected)


def test_the_shipped_waivers_do_not_cover_another_bug_in_the_same_case():
    gate = Gate(waivers=read_waivers("gpu-operator-v26.7.0"))
    known = "Expected within 10 s: NVIDIADriver is notReady, with Ready=False and Error=True\nSeen: ready"
    assert status(gate, run(failed(known, "secret-deleted"))) == 0
    assert status(gate, run(failed(UNREPORTED, "secret-deleted"))) == 1


def test_a_gap_in_one_case_outweighs_the_whole_record_of_another_and_a_waived_offence():
    whole, gap = (Result("invariant/status-truth", "required", verdict) for verdict in ("passed", "inconclusive"))
    for results in ([whole, gap], [OFFENCE, gap, whole]):
        assert status(Gate(waivers=[EVERYTHING]), run(FINE, *merged_invariants(results))) == 3


def shard(number, *results, **target):
    selection = {"a": "required", "fine": "required"}
    return run(*results, target=OPERATOR | target, shard=f"{number}/2", selection=selection)


def merge(*shards):
    return merged_shards([RunFolder(ROOT)] * len(shards), shards)


@pytest.mark.parametrize(
    "difference",
    [
        lambda run: replace(run, target=run.target | {"executables": {"gpu-operator": "sha256:2"}}),
        lambda run: replace(run, target=run.target | {"checkout_files": {"assets": "sha256:2"}}),
        lambda run: replace(run, target=run.target | {"chart_digest": "sha256:2"}),
        lambda run: replace(run, target=run.target | {"values_digest": "scrypt:2"}),
        lambda run: replace(run, target=run.target | {"stand_ins": ["validator"]}),
        lambda run: replace(run, target=run.target | {"upgrade_from": {"image": "sha256:2"}}),
        lambda run: replace(run, environment={"deadlines": {"retry": 900}}),
        lambda run: replace(run, environment={"gpu_profile_digest": "sha256:2"}),
    ],
)
def test_shards_merge_only_if_they_tested_the_same_in_the_same_way(difference):
    same = {"executables": {"gpu-operator": "sha256:1"}, "values_digest": "scrypt:1"}
    first, second = (
        shard(number, result, **same, checkout=f"/{number}", images={"operator": {"source": "assembled", "id": number}})
        for number, result in ((1, replace(FINE, id="a")), (2, FINE))
    )
    assert status(Gate(), merge(first, second)) == 0
    with pytest.raises(UsageError, match="differ in"):
        merge(first, difference(second))


@pytest.mark.parametrize("flag", ["--set=a=1", "--values=/site.yaml", "--deadline=retry=900"])
def test_shards_of_a_release_that_saved_no_values_are_told_apart_by_their_commands(flag):
    plain = replace(FINE, command="gpu-conformance run fine")
    first = shard(1, replace(plain, id="a"))
    assert status(Gate(), merge(first, shard(2, plain))) == 0
    with pytest.raises(UsageError, match="--set, --values or --deadline"):
        merge(first, shard(2, replace(plain, command=f"{plain.command} {flag}")))


NAMES = ["a", "b", "c", "d"]
results = st.builds(
    lambda level, verdict, step: Result("", level, verdict, f"Expected: {step}" * (verdict == "failed")),
    st.sampled_from(["required", "required", "advisory"]),
    st.sampled_from([*VERDICTS, "passed", "failed", "failed"]),
    st.sampled_from(["one", "two"]),
)
runs = st.lists(results, min_size=4, max_size=4).map(
    lambda drawn: run(*(replace(result, id=name) for name, result in zip(NAMES, drawn, strict=True)))
)
waivers = st.builds(
    lambda scenario, step, level: Waiver(scenario, "Known", TODAY, level=level, steps=(step,) if step else ()),
    st.sampled_from([*NAMES, "*"]),
    st.sampled_from(["", "one"]),
    st.sampled_from(["", "advisory"]),
)


@given(st.data(), runs, st.none() | runs, st.lists(waivers, max_size=3))
def test_no_merge_baseline_or_waiver_turns_a_new_failure_or_a_missing_verdict_green(data, first, baseline, accepted):
    levels = {result.id: result.level for result in first.results}
    second = run(*(replace(result, level=levels[result.id]) for result in data.draw(runs).results))
    rounds = data.draw(st.sampled_from([[first], [first, second], [first, first]]))
    stepped = [
        run(*(replace(result, steps=result.failing_steps * (result.verdict == "failed")) for result in each.results))
        for each in rounds
    ]
    whole = merged_rounds(stepped) if stepped[1:] else stepped[0]
    shards = [replace(whole, results=whole.results[at::2], shard=f"{at + 1}/2", selection=levels) for at in (0, 1)]
    lost = data.draw(st.booleans())

    def is_accepted(result):
        step = result.message.removeprefix("Expected: ")
        is_waived = any(w.covers(result.id) and not w.level and w.steps in ((), (step,)) for w in accepted)
        return result.verdict == "failed" and (is_waived or (baseline is not None and result in baseline.results))

    required = [result for each in rounds for result in each.results if result.level == "required"]
    is_open = any(each.verdict not in ("passed", "not-applicable") and not is_accepted(each) for each in required)
    is_open |= lost and any(result.level == "required" for result in shards[1].results)
    if is_open:
        assert status(Gate(baseline=baseline, waivers=accepted), merge(*shards[: 2 - lost])) != 0


WAIVED = failed("Expected: it retries", "secret-retry/new")
ADVISORY = failed(UNREPORTED, "tidy", "advisory")


@pytest.mark.parametrize(
    ("now", "decision", "exit_status"),
    [
        ([ADVISORY, WAIVED, failed(), FINE], "passed", 0),
        ([ADVISORY, WAIVED, failed(UNREPORTED), FINE], "failed", 1),
        ([failed(), replace(WAIVED, verdict="skipped"), FINE], "incomplete", 3),
        ([failed()], "incomplete", 3),
    ],
)
def test_every_output_gives_the_same_decision(now, decision, exit_status, tmp_path, capsys):
    (tmp_path / "w.yaml").write_text("waivers: [{scenario: secret-retry, reason: Known, expires: 2099-01-01}]")
    earlier, out = saved(tmp_path / "a", run(failed(), FINE)), tmp_path / "out"
    later = saved(tmp_path / "b", run(*now, environment={"gpus": "mock (a100)"}))
    gate = [f"--baseline={earlier}", f"--waivers={tmp_path}/w.yaml"]
    assert main(["report", str(later), f"--out={out}", *gate]) == exit_status
    printed = capsys.readouterr().out
    first, *_, line = (line for line in printed.splitlines() if line and not line.startswith("Bug "))
    assert line.startswith(f"Gate {decision} for gpu-operator on mock GPUs: ")
    assert ("FAILED" in printed) == ("failed" in line) == first.startswith("FAILED") == (exit_status == 1)
    recorded = json.loads((out / "results.json").read_text())["gate"]
    assert (recorded["status"], recorded["exit_status"], recorded["mock_gpus"]) == (decision, exit_status, True)
    junit = ElementTree.parse(out / "junit.xml")
    assert [bool(junit.findall(f".//{tag}")) for tag in ("failure", "error")] == [exit_status == 1, exit_status == 3]
    assert re.search(f'id="gate"[^>]*>{re.escape(line)}<', (out / "index.html").read_text())
    statuses = {json.loads(file.read_text())["status"] for file in out.glob("allure-results/*-result.json")}
    assert ["failed" in statuses, "broken" in statuses] == [exit_status == 1, exit_status == 3]
    assert main(["compare", str(earlier), str(out)]) == exit_status
    assert capsys.readouterr().out.splitlines()[-1] == line


def test_two_runs_that_judged_nothing_do_not_compare_as_fine(tmp_path):
    idle = run(Result("a", "required", "not-applicable"))
    assert main(["compare", str(saved(tmp_path / "a", idle)), str(saved(tmp_path / "b", idle))]) == 3


def test_a_released_run_whose_waiver_covered_a_missing_verdict_is_incomplete(tmp_path):
    broke = Result("a", "required", "inconclusive", "The suite itself broke", excused="Waived until 2099-01-01: Known")
    folder = str(saved(tmp_path / "a", run(broke, FINE)))
    assert main(["compare", folder, folder]) == 3
