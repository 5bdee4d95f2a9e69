"""The explorer's parts that need no cluster: shrinking, plans, shards, the gate and bug reports."""

import shlex
from datetime import date

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from conformance.cli.explore import seconds_in
from conformance.config.plans import read_plan, saved_steps
from conformance.errors import UsageError
from conformance.explorer.bug_report import bug_report
from conformance.explorer.shrinking import fewest, shrunk
from conformance.explorer.steps import edit, edit_spec, restart, undo
from conformance.explorer.tasks import STRATEGIES, chosen, shard_of, tasks_of
from conformance.explorer.trials import Finding, Stage
from conformance.explorer.verification import Verified
from conformance.faults.operations import Operation
from conformance.oracles.offences import Offence
from conformance.reporting.comparison import Comparison
from conformance.reporting.gate import Gate
from conformance.reporting.results import Result, Run
from conformance.reporting.run_folder import RunFolder
from conformance.targets.profile import profile_of
from tests.support import ROOT, command

KIND = "ClusterPolicy"
SWITCH = {"type": "object", "properties": {"enabled": {"type": "boolean"}}}
SCHEMAS = {KIND: {"properties": dict.fromkeys("abcd", SWITCH)}}
OFFENCE = Offence("history", "Service x", "it goes", "```\n<b>it stays</b>", "required", ("Service x",))
PART = Result("explore/tried/fields-1", "required", "passed", started=1)


def finding(*inputs, name="explore/history/x"):
    return Result(name, "required", "failed", "Expected: it goes\nSeen: it stays", started=1, steps=list(inputs))


@given(st.sets(st.integers(0, 19)))
def test_fewest_finds_exactly_what_is_needed(needed):
    assert fewest(list(range(20)), lambda kept: needed <= set(kept)) == sorted(needed)


@given(st.lists(st.sets(st.integers(0, 9), min_size=1), min_size=1, max_size=3))
def test_nothing_can_go_from_what_fewest_leaves(causes):
    def suffice(kept):
        return any(cause <= set(kept) for cause in causes)

    kept = fewest(list(range(10)), suffice)
    assert suffice(kept)
    assert not any(suffice([other for other in kept if other != one]) for one in kept)


def test_shrinking_drops_steps_with_their_heals_and_fields_of_an_edit():
    other, wide = edit(KIND, ("a", "enabled"), False), edit_spec(KIND, {key: {"enabled": True} for key in "bcd"})

    def shows(steps):
        saved = saved_steps(steps)
        return any("'c'" in str(step) and {"heal": number} in saved for number, step in enumerate(saved, start=1))

    steps = shrunk([other, wide, restart(), undo(other), undo(wide)], shows, SCHEMAS)
    assert saved_steps(steps) == [{"edit-spec": {"kind": KIND, "change": {"c": {"enabled": True}}}}, {"heal": 1}]


def test_a_findings_plan_reads_back_as_it_was(tmp_path):
    first, second = edit(KIND, ("a", "version"), "1.10"), Operation("add-node")
    found = Finding(OFFENCE, Stage("cluster-policy", True, '{"a": 1}'), [first, second, undo(first)], {"a.b": ["x"]})
    (tmp_path / "plan.yaml").write_text(yaml.safe_dump(found.plan))
    plan = read_plan(tmp_path / "plan.yaml")
    assert (plan.setup, plan.steps, plan.level) == (found.stage.setup, tuple(found.steps), "required")
    assert plan.finding == {"name": "history/service-x", "awaits-pods": True, "peers": {"a.b": ["x"]}}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("steps:\n- add-node\n- heal: 2\n", "line 3: step 2 is no earlier operation"),
        ("steps: none\n", "line 1: steps must be a list of up to"),
        ("steps: []\nfinding: yes\n", "line 2: finding must be as"),
        (
            "steps: []\nfinding:\n  name: a/b\n  pears: {}\n",
            "line 4: there is no key of a finding 'pears'; did you mean peers",
        ),
    ],
)
def test_a_wrong_plan_gets_its_line(text, complaint, tmp_path):
    (tmp_path / "plan.yaml").write_text(text)
    with pytest.raises(UsageError, match=complaint):
        read_plan(tmp_path / "plan.yaml")


@given(st.integers(1, 40))
def test_shards_share_out_every_part_once_and_keep_peers_together(count):
    tasks = tasks_of(profile_of(False), STRATEGIES, ["cluster-policy", "gpu-cluster"])
    shards = [shard_of(tasks, number, count) for number in range(1, count + 1)]
    assert sorted(task.id for shard in shards for task in shard) == sorted({task.id for task in tasks})
    assert sum(any((task.generator, task.number) == ("fields", 0) for task in shard) for shard in shards) == 1


@pytest.mark.parametrize(("text", "seconds"), [("", 0), ("2h", 7200), ("1h 30m", 5400), ("1.5M", 90), ("45s", 45)])
def test_a_budget(text, seconds):
    assert seconds_in(text) == seconds


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--budget=2", "write it as 2h"),
        ("--strategy=feilds", "use one or more of fields"),
        ("--provider=existing", "leave out"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_is_written(flag, complaint, tmp_path):
    done = command("explore", "--target=reference", flag, f"--out={tmp_path / 'out'}")
    assert (done.returncode, complaint in done.stderr, (tmp_path / "out").exists()) == (2, True, False), done.stderr


def test_strategies_come_in_lists_or_one_by_one():
    assert chosen(["nodes, chart", "fields"], STRATEGIES, "strategy") == ["fields", "chart", "nodes"]


@pytest.mark.parametrize(
    ("later", "status"),
    [
        ([], "passed"),
        ([finding("a")], "passed"),
        ([finding("a", "c")], "failed"),
        ([finding(name="explore/history/y")], "failed"),
    ],
    ids=["fixed", "known", "a new input shows it", "new"],
)
def test_a_baseline_excuses_only_what_it_has(later, status):
    earlier = Run({"name": "x"}, {}, [PART, finding("a", "b")])
    run = Gate(baseline=earlier).applied(Run({"name": "x"}, {}, [PART, *later]), date.today())
    assert run.decision.status == status


def test_a_finding_is_fixed_only_if_its_parts_ran_again():
    earlier = [PART, finding("a")]
    assert Comparison.of(earlier, [PART]).fixed == [finding("a")]
    assert Comparison.of(earlier, [Result(PART.id, "required", "inconclusive")]).fixed == []


def test_a_finding_is_in_the_folder_as_soon_as_it_is_saved_and_gone_once_discarded(tmp_path):
    folder = RunFolder(tmp_path)
    folder.begin({}, {})
    folder.expect([Result(PART.id, "required", "inconclusive")])
    for name in ("explore/history/x", "explore/history/y"):
        folder.save(finding(name=name))
        (folder.evidence(name) / "plan.yaml").write_text("steps: []")
    folder.discard("explore/history/y")
    assert [result.id for result in folder.gather().results] == [PART.id, "explore/history/x"]
    assert [path.name for path in (tmp_path / "scenarios").iterdir()] == ["explore.history.x"]


def test_a_bug_report_has_plain_commands_and_keeps_text_from_the_cluster_as_text():
    step = edit(KIND, ("a", "version"), "it's $(x)")
    found = Finding(OFFENCE, Stage("cluster-policy"), [step, undo(step)])
    baseline = {"specs": {f"{KIND} main": {"a": {"version": "1"}}}, "objects": {}}
    report = bug_report(Verified(found, "confirmed", snapshots=[baseline]), found.stage.setup, {"operator": "v1"}, "")
    patches = [shlex.split(line)[-1] for line in report.splitlines() if line.startswith(f"kubectl patch {KIND} main")]
    assert patches == ['{"spec": {"a": {"version": "it\'s $(x)"}}}', '{"spec": {"a": {"version": "1"}}}']
    assert "````text\n```\n<b>it stays</b>\n````" in report


@pytest.mark.parametrize("is_dra_chart", [False, True])
def test_every_exception_of_a_profile_has_its_reason(is_dra_chart):
    profile = profile_of(is_dra_chart)
    keys = ("meant", "volatile", "needs_more", "left_to_nodes", "labels", "labels_of_pools", "labels_of_modes")
    assert all(
        entry["reason"] for part in (profile.cluster, profile.chart) for key in keys for entry in part.get(key, ())
    )


def test_no_generator_or_oracle_of_the_explorer_names_the_vendor():
    names = ("effect", "locality", "validity", "history", "economy", "judging", "snapshots", "snapshotting")
    files = [
        *(ROOT / "conformance/explorer/strategies").glob("*.py"),
        *(ROOT / f"conformance/oracles/{name}.py" for name in names),
    ]
    assert [file.name for file in files if "nvidia" in file.read_text().lower()] == []
