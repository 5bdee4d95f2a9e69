"""Operations on a cluster: from their saved form, in a plan, and by `inject`."""

import os
import shutil
import subprocess
import sys

import pytest

from conformance.faults.operations import definitions
from conformance.kube.api import NODE, Api
from conformance.targets.setups import Feature
from tests.cluster.operation_scenarios import GROUPS
from tests.support import ROOT, command, results_in, verdicts_in

pytestmark = [pytest.mark.cluster, pytest.mark.slow]
REFERENCE = ["--target=reference", "--provider=embedded"]
PLAN = ROOT / "plans/missing-secret.yaml"


def verdicts_of(scenarios, folder, *options):
    shutil.copy(scenarios, folder / "test_own.py")
    arguments = [sys.executable, "-m", "pytest", *REFERENCE, "--out=out", *options]
    done = subprocess.run(arguments, cwd=folder, capture_output=True)
    return verdicts_in(folder / "out"), done.stdout.decode()


def test_each_operation_works_from_its_saved_form(tmp_path):
    assert sorted(name for group in GROUPS.values() for name in group) == list(definitions())
    verdicts, printed = verdicts_of(ROOT / "tests/cluster/operation_scenarios.py", tmp_path)
    assert verdicts == {f"saved/{group}": "skipped" if group == "simulated" else "passed" for group in GROUPS}, printed


def test_each_operation_of_the_simulation_works_from_its_saved_form(tmp_path):
    scenarios = ROOT / "tests/cluster/operation_scenarios.py"
    verdicts, printed = verdicts_of(scenarios, tmp_path, "--provider=simulated", "-k=simulated")
    assert verdicts == {"saved/simulated": "passed"}, printed


def test_a_scenario_and_a_fault_written_for_the_first_release_still_pass(tmp_path):
    verdicts, printed = verdicts_of(ROOT / "tests/released/scenario.py", tmp_path)
    assert verdicts == {"exporter-returns": "passed", "cordon": "passed"}, printed


@pytest.mark.parametrize(("defects", "verdict"), [([], "passed"), (["--defect=stale-secret-status"], "failed")])
def test_a_plan_tells_a_sound_operator_from_a_faulty_one(tmp_path, defects, verdict):
    done = command("run", PLAN, *REFERENCE, *defects, "--deadline=retry=10", "--out", tmp_path)
    assert (done.returncode, verdicts_in(tmp_path)) == (len(defects), {"plan/missing-secret": verdict}), done.stdout
    assert ("not ready" in results_in(tmp_path)["plan/missing-secret"]["message"]) == bool(defects)


def test_what_a_plan_and_inject_do_to_the_kept_cluster_lasts_until_recover(tmp_path):
    def run(*arguments):
        done = command(*arguments, env=os.environ | {"GPU_CONFORMANCE_STATE": str(tmp_path)})
        assert done.returncode == 0, done.stderr
        return done.stdout

    def state():
        policy = api.get(Feature.CLUSTER_POLICY.kind, "")["items"][0]["spec"]
        node = api.get(NODE, "")["items"][0]["metadata"]
        return (
            api.get(Feature.NVIDIA_DRIVER.kind, "", "default")["spec"]["secretEnv"],
            node["labels"].get("rack"),
            policy["gfd"]["imagePullPolicy"],
        )

    run("up", PLAN, *REFERENCE)
    try:
        api = Api(tmp_path / "kept/kubeconfig")
        assert "In force until" in run("inject", "relabel-node", "labels={rack: '7'}")
        run("inject", "helm-upgrade", "values={gfd: {imagePullPolicy: Never}}")
        assert state() == ("driver-env", "7", "Never")
        assert run("recover").count("Undone") == 3
        assert state() == ("", None, "IfNotPresent")
    finally:
        run("down")
