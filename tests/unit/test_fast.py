"""`run --fast`: where each case runs, and what becomes of a failure on a simulated cluster."""

from dataclasses import dataclass, replace
from xml.etree import ElementTree

import pytest

from conformance.cli.catalog import select
from conformance.clusters.capabilities import Capability
from conformance.config.settings import Settings
from conformance.reporting.results import Result, exit_status
from conformance.reporting.run_folder import RunFolder
from conformance.reporting.scale_plot import plot
from conformance.runner.cases import Case
from conformance.runner.environment import pending_results
from conformance.runner.placement import run_fast
from conformance.targets.setups import CLUSTER_POLICY
from tests.support import command

CASE = Case("case", "", "required", "", (), CLUSTER_POLICY)
OFFENCE = "invariant/no-panic/manager"


@dataclass(frozen=True)
class Where:
    settings: Settings
    selected: list
    name: str
    simulation: "Where | None" = None


@pytest.fixture
def play(tmp_path):
    def play(case, simulated="passed", embedded="passed"):
        """An outcome is a verdict, an `offence` in a case that passes, or an `interrupt`."""
        settings, visited = Settings.of([{"target": "reference", "out": str(tmp_path / "out")}]), []
        folder = RunFolder(settings.out)
        folder.begin({}, {})
        folder.expect(pending_results([case], settings))

        def run_cases(where, _):
            visited.append(where.name)
            if (outcome := {"simulated": simulated, "embedded": embedded}[where.name]) == "interrupt":
                raise KeyboardInterrupt
            verdict = "passed" if outcome == "offence" else outcome
            result = Result(case.id, "required", verdict, f"seen on {where.name}", started=1, judged_on=where.name)
            offences = [replace(result, id=OFFENCE, verdict="failed", seen_in=case.id)] * (outcome == "offence")
            (folder.evidence(case.id) / "events.txt").write_text(where.name)
            folder.save(result)
            folder.save_further(case.id, "invariants", offences)

        try:
            run_fast(Where(settings, [case], "embedded", Where(settings, [], "simulated")), run_cases)
        except KeyboardInterrupt:
            visited.append("interrupted")
        results = {result.id: result for result in folder.gather().results}
        return visited, results, (folder.evidence(case.id) / "events.txt").read_text()

    return play


@pytest.mark.parametrize(
    ("simulated", "embedded", "verdict", "judged_on", "says"),
    [
        ("passed", None, "passed", "simulated", ""),
        ("not-applicable", None, "not-applicable", "simulated", ""),
        ("failed", "failed", "failed", "embedded", ""),
        ("failed", "passed", "inconclusive", "simulated", "A fault of the simulation"),
        ("failed", "inconclusive", "inconclusive", "embedded", "On simulated kubelets it failed"),
        ("failed", "skipped", "failed", "simulated", "Unconfirmed"),
        ("failed", "interrupt", "failed", "simulated", "Unconfirmed"),
        ("skipped", "passed", "passed", "embedded", ""),
        ("inconclusive", "failed", "failed", "embedded", ""),
    ],
)
def test_real_kubelets_decide_all_but_a_pass(play, simulated, embedded, verdict, judged_on, says):
    visited, results, evidence = play(CASE, simulated, embedded)
    result = results["case"]
    assert (result.verdict, result.judged_on, evidence) == (verdict, judged_on, judged_on)
    assert ("embedded" in visited) == bool(embedded)
    assert says in result.explanation and ("Unconfirmed" in result.explanation) == (says == "Unconfirmed")


@pytest.mark.parametrize(
    ("embedded", "verdict", "judged_on", "status"),
    [
        ("offence", "failed", "embedded", 1),
        ("passed", "inconclusive", "simulated", 3),
        ("inconclusive", "failed", "simulated", 1),
    ],
)
def test_an_offence_has_to_repeat_too(play, embedded, verdict, judged_on, status):
    _, results, _ = play(CASE, "offence", embedded)
    assert (results[OFFENCE].verdict, results[OFFENCE].judged_on) == (verdict, judged_on)
    assert exit_status(list(results.values())) == status


@pytest.mark.parametrize(
    ("needs", "places"),
    [
        ({"requires": (Capability.REAL_KUBELETS,)}, ["embedded"]),
        ({"prefers": (Capability.REAL_KUBELETS,)}, ["embedded"]),
        ({"needs": "validator"}, ["embedded"]),
        ({"judges": "gpu-kubelet-plugin"}, ["embedded"]),
        ({"experiment": "any.yaml"}, ["embedded"]),
        ({"needs": "compute-domain-controller"}, ["simulated", "embedded"]),
        ({"requires": (Capability.API_PROXY,)}, ["simulated"]),
    ],
)
def test_a_case_goes_where_its_needs_are_met(play, needs, places):
    assert play(replace(CASE, **needs), "failed", "failed")[0] == places


@pytest.mark.parametrize(("step", "places"), [("lose-gpu", ["embedded"]), ("api-outage", ["simulated"])])
def test_a_plan_needs_what_its_operations_need(play, tmp_path, step, places):
    (tmp_path / "plan.yaml").write_text(f"steps: [{step}]")
    assert play(select([str(tmp_path / "plan.yaml")])[0], "failed", "failed")[0] == places


@pytest.mark.parametrize(
    "cases",
    ["dcgm-*", "ports-accepted", "dra-*", "node-change/slow-driver", "node-change/reboot*", "*/node-feature-api"],
)
def test_what_looks_into_containers_needs_real_kubelets(cases):
    assert all(Capability.REAL_KUBELETS in case.capabilities for case in select([cases]))


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--nodes=17"], "add --provider simulated"),
        (["--nodes=1001", "--provider=simulated"], "from 1 to 1000"),
        (["--fast", "--keep"], "leave out --fast"),
        (["--fast", "--profile=core", "--bundle=bundle.tar.gz"], "evidence from real kubelets"),
    ],
)
def test_options_that_do_not_suit_the_simulation_are_refused(tmp_path, options, remedy):
    done = command("run", "--target=reference", *options, cwd=tmp_path)
    assert (done.returncode, remedy in done.stderr) == (2, True), done.stderr


def test_the_plot_has_a_bar_for_each_figure_and_size():
    measured = [{"Nodes": 1000, "A <b>": 40, "Writes": 0}, {"Nodes": 100, "A <b>": 10, "Writes": 0}, {}]
    picture = ElementTree.fromstring(plot([Result("a", "required", "passed", measurements=one) for one in measured]))
    texts = [shape.text for shape in picture if shape.text]
    assert texts == ["A <b>", "100 nodes", "10", "1,000 nodes", "40", "Writes", "100 nodes", "0", "1,000 nodes", "0"]
    assert [shape.get("width") for shape in picture if shape.get("height") == "16"] == ["110", "440", "1", "1"]
    assert plot([Result("a", "required", "passed")]) == ""
