"""`explore` on the reference operator: sound, with a defect for each oracle, and cut off."""

import json
import signal
import subprocess

import pytest
import yaml

from conformance.oracles.offences import ORACLES
from conformance.targets.sources.reference import known_defects
from tests.support import COMMAND, command, descendants, results_in, still_alive, wait_until

pytestmark = [pytest.mark.cluster, pytest.mark.slow]

DEFECTS = {name: defect["fails"] for name, defect in known_defects().items() if defect["fails"].startswith("explore/")}


def explore(out, *options):
    return command("explore", "--target=reference", "--setup=cluster-policy", f"--out={out}", *options)


def findings_in(out):
    results = results_in(out).items()
    return {name: result for name, result in results if name.split("/")[1] in ORACLES}


def test_the_sound_reference_gives_no_finding(tmp_path):
    done = explore(tmp_path, "--provider=simulated", "--strict")
    assert (findings_in(tmp_path), done.returncode) == ({}, 0), done.stdout
    coverage = (tmp_path / "scenarios/explore.coverage/report.md").read_text()
    assert "effect     ClusterPolicy.gfd.env" in coverage
    assert "not-tried  ClusterPolicy." not in coverage


def test_each_oracle_catches_a_defect(tmp_path):
    assert {name.split("/")[1] for name in DEFECTS.values()} == set(ORACLES)
    flags = [f"--defect={name}" for name in DEFECTS]
    done = explore(tmp_path, "--provider=simulated", "--strategy=fields,chart,nodes", *flags)
    found = findings_in(tmp_path)
    assert (set(DEFECTS.values()) - set(found), done.returncode) == (set(), 1), done.stdout
    assert found[DEFECTS["drops-env"]]["judged_on"] == "simulated"
    assert "Unconfirmed" in done.stdout


def test_a_finding_is_shrunk_and_confirmed_and_its_plan_replays(tmp_path):
    name, out = DEFECTS["drops-env"], tmp_path / "explored"
    done = explore(out, "--provider=embedded", "--strategy=fields", "--shard=2/6", "--defect=drops-env")
    assert findings_in(out)[name]["judged_on"] == "embedded", done.stdout
    folder = out / "scenarios" / name.replace("/", ".")
    assert len(yaml.safe_load((folder / "plan.yaml").read_text())["steps"]) == 1
    assert "kubectl patch ClusterPolicy cluster-policy" in (folder / "report.md").read_text()
    assert [snapshot["format"] for snapshot in json.loads((folder / "snapshots.json").read_text())][:2] == [1, 1]
    for defects, status in ((["--defect=drops-env"], 1), ([], 0)):
        options = ["--target=reference", "--provider=simulated", f"--out={tmp_path / 'replayed'}", *defects]
        replayed = command("run", folder / "plan.yaml", *options)
        assert replayed.returncode == status, replayed.stdout


def test_a_target_that_does_not_install_is_not_explored(tmp_path):
    options = ["--provider=simulated", "--strategy=invalid", "--deadline=install=10"]
    done = explore(tmp_path, *options, "--defect=vacuous-ready")
    assert "explore/validity/install-of-cluster-policy" in findings_in(tmp_path), done.stdout
    assert results_in(tmp_path)["explore/tried/invalid-cluster-policy-1"]["message"].startswith("Not explored.")
    assert done.returncode == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_cut_off_loses_no_finding_and_leaves_nothing(ending, tmp_path):
    options = [
        "--target=reference",
        "--provider=simulated",
        "--setup=cluster-policy",
        "--defect=wrong-service-selector",
    ]
    name = DEFECTS["wrong-service-selector"]
    with subprocess.Popen([*COMMAND, "explore", *options, f"--out={tmp_path}"], stdout=subprocess.DEVNULL) as run:
        wait_until((tmp_path / ".running" / f"{name.replace('/', '.')}.result").exists, seconds=400)
        processes = descendants(run.pid)
        run.send_signal(ending)
    wait_until(lambda: not still_alive(processes))
    assert command("report", tmp_path).returncode == 0
    assert findings_in(tmp_path)[name]["verdict"] == "failed"
