"""Baselines, waivers, shards, rounds and comparisons, on saved results."""

import json
import os
import random
import subprocess
from dataclasses import asdict, replace
from datetime import date
from itertools import chain

import pytest

from conformance.cli.catalog import select, shard_of
from conformance.cli.results import gate_of
from conformance.config.options import Options
from conformance.errors import UsageError
from conformance.programs.conda import conda_environment
from conformance.reporting.comparison import Comparison
from conformance.reporting.gate import Gate
from conformance.reporting.merging import merged_rounds
from conformance.reporting.results import VERDICTS, Result, Run, flakiness
from conformance.reporting.waivers import Waiver, read_waivers, shipped_waivers
from tests.support import ROOT, command, results_in

TODAY = date(2027, 1, 10)
WAIVERS = "format: 1\nwaivers:\n  - scenario: a/one\n    reason: Known\n    expires: 2027-01-10\n"


def run_of(**verdicts):
    """`a__b` is the id a/b. A further level is a part, or an offence, seen in the case `a/one`."""
    names = {name.replace("__", "/"): verdict for name, verdict in verdicts.items()}
    return Run({}, {}, [Result(n, "required", v, seen_in="a/one" * (n.count("/") > 1)) for n, v in names.items()])


def status(gate, run, today=TODAY):
    return gate.exit_status(gate.applied(run, today))


def saved(folder, run):
    folder.mkdir()
    content = asdict(run) | {"format": 1}
    content["scenarios"] = content.pop("results")
    (folder / "results.json").write_text(json.dumps(content))
    return folder


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ({"a__one": "failed", "a__one__x": "failed", "b": "passed"}, 0),
        ({"a__one": "passed", "b": "passed"}, 0),
        ({"a__one": "failed", "b": "failed"}, 1),
        ({"a__one": "failed", "a__one__y": "failed", "b": "passed"}, 1),
        ({"a__one": "failed", "b": "passed", "invariant__no-panic__x": "failed"}, 1),
        ({"a__one": "inconclusive", "b": "passed"}, 3),
        ({"a__one": "failed", "b": "not-applicable"}, 3),
        ({"a__one": "failed"}, 3),
    ],
)
def test_a_baseline_excuses_only_the_same_failure(now, expected):
    baseline = run_of(a__one="failed", a__one__x="failed", b="passed")
    assert status(Gate(baseline=baseline), run_of(**now)) == expected


def test_a_case_of_another_shard_is_not_missed():
    shard = replace(run_of(b="not-applicable"), shard="1/2", selection={"a": "required", "b": "required"})
    assert status(Gate(baseline=run_of(a="passed")), shard) == 0
    assert status(Gate(baseline=run_of(c="passed")), shard) == 3


def test_a_waiver_holds_until_its_last_day_and_is_flagged_once_stale():
    gate = Gate(waivers=[Waiver("a", "Known", TODAY)], known_ids=["a/one", "b"])
    failing = run_of(a__one="failed", ab="passed")
    assert (status(gate, failing), gate.applied(failing, TODAY).notes) == (0, [])
    assert gate.applied(failing, TODAY).results[0].explanation == "Waived until 2027-01-10: Known"
    assert status(gate, run_of(ab="failed")) == status(gate, failing, date(2027, 1, 11)) == 1
    assert gate.applied(failing, date(2027, 1, 11)).notes == ["Stale waiver: a expired on 2027-01-10"]
    assert gate.applied(run_of(a__one="passed"), TODAY).notes == ["Stale waiver: a passes"]
    assert not gate.applied(run_of(b="passed"), TODAY).notes
    assert "names no scenario" in replace(gate, known_ids=[]).applied(run_of(b="passed"), TODAY).notes[0]


def test_waiving_every_part_waives_its_case_and_no_other_part():
    gate = Gate(waivers=[Waiver("a/one/x", "Known", TODAY)])
    assert status(gate, run_of(a__one="failed", a__one__x="failed")) == 0
    assert status(gate, run_of(a__one="failed", a__one__x="failed", a__one__y="failed")) == 1
    assert status(gate, run_of(a__one="failed")) == 1


@pytest.mark.parametrize(
    "content",
    [
        WAIVERS.encode("utf-16"),
        WAIVERS.replace("\n", "\r\n").encode("utf-8-sig"),
        b'# why\n---\nwaivers: [{expires: "2027-01-10", reason: " Known", scenario: a/one/}]',
    ],
)
def test_variations_of_a_waiver_file_read_the_same(tmp_path, content):
    (tmp_path / "w.yaml").write_bytes(content)
    assert read_waivers(str(tmp_path / "w.yaml")) == [Waiver("a/one", "Known", TODAY)]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("2027-01-10", "soon", "is no date"),
        ("reason: Known", "reason:", "reason must be one text"),
        ("expires", "expiry", "it needs exactly"),
        ("a/one", "a, b", "is no id"),
        ("waivers", "waiver", "must hold only"),
        ("format: 1", "format: 2", "upgrade gpu-conformance"),
    ],
)
def test_a_wrong_waiver_is_refused(tmp_path, old, new, complaint):
    (tmp_path / "w.yaml").write_text(WAIVERS.replace(old, new))
    with pytest.raises(UsageError, match=complaint):
        read_waivers(str(tmp_path / "w.yaml"))


def test_the_shipped_waivers_name_real_scenarios():
    gate = gate_of(Options(waivers=list(shipped_waivers())))
    assert gate.waivers and not gate.applied(run_of(), TODAY).notes


@pytest.mark.parametrize("count", [1, 2, 3, 7, 200])
def test_shards_cover_every_case_once_and_evenly(count):
    cases = select([])
    shards = [shard_of(cases, number, count) for number in range(1, count + 1)]
    assert sorted(case.id for case in chain(*shards)) == sorted(case.id for case in cases)
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


def test_report_merges_shards_and_notices_a_missing_one(tmp_path):
    selection = dict.fromkeys("abc", "required")
    one, two, three = (
        saved(tmp_path / name, replace(run_of(**{name: "passed"}), shard=f"{number}/3", selection=selection))
        for number, name in enumerate("abc", start=1)
    )
    assert command("report", one, two, three, "--out", tmp_path / "all").returncode == 0
    assert command("report", one, three, "--out", tmp_path / "all").returncode == 3
    assert results_in(tmp_path / "all")["b"]["message"] == "Its shard is missing; add 2/3."
    other = saved(tmp_path / "other", Run({"revision": "2"}, {}, [], "2/3", selection))
    for arguments, complaint in {
        (one, one): "twice",
        (one, other): "their target",
        (one, tmp_path / "all"): "no shard",
    }.items():
        done = command("report", *arguments, "--out", tmp_path / "new")
        assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr
    assert command("report", one, two, "--out", one).returncode == 2
    assert results_in(one).keys() == {"a"}


def test_rounds_keep_the_worst_verdict_and_give_the_flake_rate():
    rounds = [run_of(a=verdict, b="passed", c="not-applicable") for verdict in ("passed", "failed", "passed", "passed")]
    merged = merged_rounds(rounds).results
    assert (merged[0].verdict, merged[0].explanation) == ("failed", "Flaky: 3 passed, 1 failed")
    assert flakiness(merged) == "Flake rate: 12.5% (1 of 8 verdicts)"


def test_compare_sorts_the_changes_and_keeps_text_text(tmp_path):
    earlier = run_of(a__one="failed", a__one__x="failed", b="passed", c="passed", d="failed")
    later = run_of(a__one="passed", b="failed", c="skipped", d="failed")
    later.results[1] = replace(later.results[1], message="@all `x`\n# <img src=x> \x1b[2J")
    folders = saved(tmp_path / "a", earlier), saved(tmp_path / "b", later) / "results.json"
    done = command("compare", *folders, "--markdown")
    assert done.returncode == 1
    assert "- `b`: `` @all `x` # <img src=x> \\x1b[2J ``\n" in done.stdout
    plain = command("compare", *folders).stdout
    assert "Fixed: 2\n  a/one\n  a/one/x\n\nNo longer ran: 1\n  c\n\nStill failing: 1\n  d\n" in plain
    assert "\x1b" not in plain


def test_a_terminal_without_unicode_gets_escapes(tmp_path):
    earlier = saved(tmp_path / "a", run_of(b="passed"))
    later = saved(tmp_path / "b", Run({}, {}, [Result("b", "required", "failed", message="café")]))
    done = command("compare", earlier, later, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (1, "")
    assert "caf\\xe9" in done.stdout


def test_an_offence_is_fixed_only_if_its_case_ran_again():
    earlier = run_of(a__one="passed", **{"invariant__no-panic__x": "failed"}).results
    calm = {"invariant__no-panic": "passed"}
    assert Comparison.of(earlier, run_of(a__one="passed", **calm).results).fixed
    assert not Comparison.of(earlier, run_of(b="passed", **calm).results).fixed


@pytest.mark.parametrize("seed", range(20))
def test_a_run_is_never_worse_than_itself(seed):
    chance = random.Random(seed)
    run = run_of(**{name: chance.choice(VERDICTS) for name in "abcdef"})
    changes = Comparison.of(run.results, run.results)
    assert not (changes.broke or changes.fixed or changes.no_longer_ran)
    assert status(Gate(baseline=run), run) != 1


def test_the_workflow_passes_actionlint():
    actionlint = conda_environment("actionlint", ["actionlint==1.7.12"]) / "bin/actionlint"
    done = subprocess.run([actionlint, ROOT / ".github/workflows/qualify.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
