"""A contributor's loop, in order, on one cluster: a published buggy release, then a fixed build."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.images.archives import write_archive
from conformance.images.base import PAUSE_IMAGE, PYTHON, base_image
from conformance.kube.api import DEPLOYMENT, POD, Api
from conformance.kube.objects import is_up
from conformance.programs.architecture import Architecture
from conformance.targets.setups import NAMESPACE, Feature
from conformance.targets.sources.charts import PUBLISHED
from tests.publisher import VERSION, publishing
from tests.support import ROOT, command, results_in, verdicts_in, wait_until

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("kept")]
EXPERIMENT = ROOT / "experiments/missing-secret.yaml"


def operator_image(defects):
    entrypoint = ["env", f"DEFECTS={defects}", PYTHON, "-u", "-m", "mocks.operator.main"]
    return base_image("built:1", Architecture.of_host(), entrypoint=entrypoint)


class Loop:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "reports/latest"
        self.env = os.environ | {"GPU_CONFORMANCE_STATE": str(folder / "state")}

    def __call__(self, *arguments):
        return command(*arguments, cwd=self.folder, env=self.env)

    def chaos(self):
        chaos = [Path(sys.executable).with_name("chaos"), "--no-version-check", "run", EXPERIMENT]
        return subprocess.Popen(chaos, cwd=self.folder, env=self.env)

    def secret_env(self):
        return self.api.get(Feature.NVIDIA_DRIVER.kind, "", "default")["spec"]["secretEnv"]

    def deployment(self):
        return self.api.get(DEPLOYMENT, NAMESPACE, "gpu-operator")["metadata"]["uid"]


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    loop = Loop(tmp_path_factory.mktemp("loop"))
    with publishing(tmp_path_factory.mktemp("published")) as publisher:
        publisher.publish_image(operator_image("no-secret-retry"), f"nvidia/gpu-operator:{VERSION}")
        mirrors = {PUBLISHED["operator"]: f"http://{publisher.address}/charts", "registry.invalid": publisher.address}
        options = {"target": "gpu-operator", "version": VERSION, "provider": "embedded", "mirror": mirrors}
        (loop.folder / "config.yaml").write_text(json.dumps(options | {"deadline": {"retry": 8, "quiet": 2}}))
        done = loop("up", "--config=config.yaml")
        try:
            assert done.returncode == 0, done.stderr
            loop.kubeconfig = Path(done.stdout.strip().removeprefix("export KUBECONFIG="))
            loop.api = Api(loop.kubeconfig)
            yield loop
        finally:
            loop("down")


def test_a_second_cluster_is_refused(loop):
    done = loop("up", "--target=reference")
    assert (done.returncode, "already kept" in done.stderr) == (2, True)
    assert loop.kubeconfig.stat().st_mode & 0o077 == 0


def test_the_pod_that_status_shows_gets_a_gpu_and_so_does_one_with_a_loaded_image(loop):
    with (loop.folder / "mine.tar").open("wb") as file:
        write_archive([base_image("mine:1", Architecture.of_host())], file)
    assert loop("load", "mine.tar").stdout == "Loaded docker.io/library/mine:1\n"
    printed = loop("status").stdout
    assert "gpu-node-1: Ready, 8 nvidia.com/gpu" in printed
    kubectl, pasted = re.search(r"(?ms)^kubectl +(/\S+)$.*^(kubectl --namespace.*^EOF)$", printed).groups()
    env = {"KUBECONFIG": loop.kubeconfig, "PATH": Path(kubectl).parent, "HOME": loop.folder}
    own = pasted.replace("gpu-pod", "own-pod").replace(PAUSE_IMAGE, "mine:1")
    subprocess.run(["/bin/sh", "-ec", f"{pasted}\n{own}"], env=env, check=True)
    for name in ("gpu-pod", "own-pod"):
        wait_until(lambda: is_up(loop.api.get(POD, "default", name)))  # noqa: B023
        wait_until(lambda: "(UUID: GPU-" in loop.api.text(POD.path("default", name) + "/log"))  # noqa: B023
        loop.api.delete(POD, "default", name)


def test_status_finds_an_offence_that_was_made_by_hand_and_is_over(loop):
    assert (done := loop("status", "--check")).returncode == 0, done
    assert re.search(r"(?m)^PASSED +invariant/no-collisions$", done.stdout)
    selector = {"matchLabels": {"app": "gpu-operator"}}
    template = loop.api.get(DEPLOYMENT, NAMESPACE, "gpu-operator")["spec"]["template"]
    twin = {"metadata": {"name": "twin"}, "spec": {"replicas": 0, "selector": selector, "template": template}}
    loop.api.create(DEPLOYMENT, NAMESPACE, twin)
    wait_until(lambda: loop("status", "--check").returncode)  # a collision may last a moment
    loop.api.delete(DEPLOYMENT, NAMESPACE, "twin")
    done = loop("status", "--check")
    assert (done.returncode, "FAILED         invariant/no-collisions/selector-" in done.stdout) == (1, True), done


def test_keep_stops_with_the_fault_in_force_until_recover(loop):
    done = loop("run", "--reuse", "--keep", "secret-retry/ready", "secret-deleted")
    assert done.returncode == 1, done.stdout
    assert verdicts_in(loop.out) == {"secret-retry/ready": "failed", "secret-deleted": "inconclusive"}
    assert json.loads((loop.out / "results.json").read_text())["target"]["revision"] == VERSION
    assert loop.secret_env() == "driver-env"
    assert "Faults     secretEnv names the missing Secret driver-env" in loop("status").stdout
    assert loop("recover").stdout == "Undone: secretEnv names the missing Secret driver-env\n"
    assert loop.secret_env() == ""
    assert loop("recover").stdout == "No fault is in force.\n"


def test_an_experiment_deviates_under_plain_chaos_and_rolls_back(loop):
    assert loop.chaos().wait() == 1
    assert json.loads((loop.folder / "journal.json").read_text())["deviated"]
    assert loop.secret_env() == ""


def test_recover_undoes_a_killed_experiment(loop):
    with loop.chaos() as chaos:
        wait_until(loop.secret_env)
        chaos.kill()
    assert loop.secret_env() == "driver-env"
    assert "Undone" in loop("recover").stdout
    assert loop.secret_env() == ""


def test_the_report_calls_a_deviation_a_failure(loop):
    assert loop("run", "--reuse", EXPERIMENT).returncode == 1
    result = results_in(loop.out)["experiment/missing-secret"]
    assert (result["verdict"], "deviated: 'the driver is not stuck'" in result["message"]) == ("failed", True)


def test_reuse_swaps_in_a_fixed_operator(loop):
    with (loop.folder / "fixed.tar").open("wb") as file:
        write_archive([operator_image("")], file)
    before = loop.deployment()
    done = loop("run", "--reuse", "--image=operator=fixed.tar", EXPERIMENT)
    assert verdicts_in(loop.out) == {"experiment/missing-secret": "passed"}, done.stdout
    assert loop.deployment() == before
    assert "swapping the kept cluster's operator image" in done.stderr


def test_at_a_terminal_reuse_asks_before_it_replaces_the_cluster(loop):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    before = loop.deployment()
    done = command("run", "--reuse", "ports-accepted/defaults", cwd=loop.folder, env=loop.env, stdin=terminal)
    os.close(keyboard), os.close(terminal)
    assert "because ports-accepted/defaults needs another setup" in done.stderr and "[y/N]" in done.stderr
    assert (done.returncode, verdicts_in(loop.out)) == (3, {"ports-accepted/defaults": "skipped"})
    assert loop.deployment() == before


def test_down_removes_it(loop):
    folder = Path(json.loads(loop.kubeconfig.with_name("cluster.json").read_text())["handle"]["folder"])
    assert loop("down").stdout == "Removed the kept cluster.\n"
    assert not (folder.exists() or loop.kubeconfig.exists())
    assert "gpu-conformance up" in loop("run", "--reuse").stderr
