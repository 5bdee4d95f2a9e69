"""A cluster from `up`, treated as somebody's, through accounts with the least rights."""

import json
import os
import signal
import socket
import subprocess
import threading
from contextlib import suppress

import pytest
import yaml

from conformance.images.base import PAUSE_IMAGE
from conformance.kube.api import NODE, POD, Kind
from conformance.kube.objects import has_ended, is_up
from conformance.targets.setups import Feature
from tests.ci_cases import CLUSTER_WIDE, HEALTH, ON_ONE_NODE, WORKLOADS
from tests.portable import suite_image
from tests.support import COMMAND, command, descendants, results_in, verdicts_in, wait_until
from tests.vendor import Vendor

pytestmark = [pytest.mark.cluster, pytest.mark.slow, pytest.mark.xdist_group("existing")]
JOB = Kind("Job", "batch/v1", "jobs")
DISRUPTIVE = ("--allow-disruptive", "--node=gpu-node-1")


@pytest.fixture(scope="module")
def vendor(tmp_path_factory):
    made = Vendor(tmp_path_factory.mktemp("vendor"))
    try:
        made.start("port-collision/same-port", "--target=reference", "--provider=embedded")
        yield made
    finally:
        command("down", env=made.env)


def test_by_default_and_in_a_dry_run_it_only_reads(vendor):
    offset, bundle = vendor.audit.stat().st_size, vendor.folder / "bundle.tar.gz"
    done = vendor.run("health", f"--bundle={bundle}")
    assert (done.returncode, verdicts_in(vendor.folder / "out")) == (0, dict.fromkeys(HEALTH, "passed")), done
    checked = command("verify", bundle)
    assert (checked.returncode, "health: partial (it is a self-check)" in checked.stdout) == (3, True), checked
    assert "Mocked: GPUs" in checked.stdout
    planned = vendor.run("health", "--profile=deployment", "--dry-run", "--node=gpu-node-1").stdout
    assert "live-driver-restart: Would reach gpu-node-1: nvidia-" in planned
    assert "live-controller-killed: Refused, since it reaches the whole cluster" in planned
    assert "This account may not delete pods in gpu-operator." in planned
    requests = [each for each in vendor.requests("health", offset) if "accessreviews" not in each["requestURI"]]
    assert {each["verb"] for each in requests} == {"get", "list", "watch"}
    assert "secrets" not in {each.get("objectRef", {}).get("resource") for each in requests}


def test_allowed_faults_run_and_the_cluster_is_as_before(vendor):
    done = vendor.run("deployment", *ON_ONE_NODE, "live-controller-killed", "install-ready/gpu-cluster", *DISRUPTIVE)
    refused = dict.fromkeys(["live-controller-killed", "install-ready/gpu-cluster"], "skipped")
    assert verdicts_in(vendor.folder / "out") == dict.fromkeys(ON_ONE_NODE, "passed") | refused, done
    assert results_in(vendor.folder / "out", invariants=True)["invariant/as-before"]["verdict"] == "passed"


def test_a_dry_run_fails_only_an_account_that_could_not_do_the_real_one(vendor):
    refused, allowed = (vendor.run(name, "--profile=workloads", "--dry-run") for name in ("health", "workloads"))
    assert (refused.returncode, "may not list, create, delete pods in gpu-conformance" in refused.stdout) == (3, True)
    assert (allowed.returncode, "No right is missing.\nExpected duration: about" in allowed.stdout) == (0, True)


def test_workloads_get_their_gpus_with_the_least_rights(vendor):
    own = [f"--workload-image={PAUSE_IMAGE}", "--workload-command=sh -c 'nvidia-smi -L | grep -c GPU'"]
    done = vendor.run("workloads", "--profile=workloads", *own)
    assert (done.returncode, verdicts_in(vendor.folder / "out")) == (0, dict.fromkeys(WORKLOADS, "passed")), done
    assert vendor.test_objects() == []


def test_a_command_that_fails_is_a_failure_and_one_that_is_missing_is_not(vendor):
    for text, verdict in (("false", "failed"), ("no-such-program", "inconclusive")):
        own = [f"--workload-image={PAUSE_IMAGE}", f"--workload-command={text}"]
        done = vendor.run("workloads", "--profile=workloads", "workload-command", *own)
        assert verdicts_in(vendor.folder / "out") == {"workload-command": verdict}, done


def test_a_node_that_hands_out_the_wrong_gpu_fails(vendor):
    spec = "/var/run/cdi/k8s.gpu.nvidia.com-device.json"
    right = vendor.cluster.run("gpu-node-1", ["cat", spec])
    wrong = json.loads(right)
    for device in wrong["devices"]:
        device["containerEdits"] = wrong["devices"][-1]["containerEdits"]
    vendor.cluster.run("gpu-node-1", ["tee", spec], json.dumps(wrong))
    try:
        done = vendor.run("workloads", "--profile=workloads", "workload-exclusive")
    finally:
        vendor.cluster.run("gpu-node-1", ["tee", spec], right)
    assert (done.returncode, "was allocated GPU-" in done.stdout, vendor.test_objects()) == (1, True, []), done


def test_the_pods_of_a_killed_run_keep_the_driver_in_place_until_they_are_recovered(vendor):
    own = [f"--workload-image={PAUSE_IMAGE}", "--workload-command=sleep 600"]
    arguments = vendor.arguments("workloads", "--profile=workloads", "workload-command", *own)
    with subprocess.Popen([*COMMAND, *arguments], env=vendor.elsewhere(), stdout=subprocess.DEVNULL) as run:
        wait_until(lambda: sum(map(is_up, vendor.api.get(POD, "gpu-conformance")["items"])) == 2)
        for process in [*descendants(run.pid), run.pid]:
            os.kill(process, signal.SIGKILL)
    refused = command("inject", "replace-driver-pod", env=vendor.env)
    assert (refused.returncode, "drain the node first" in refused.stderr) == (2, True), refused
    done = command("recover", "--provider=existing", "--context=workloads", env=vendor.elsewhere())
    assert "Undone: 2 test pods" in done.stdout, done
    wait_until(lambda: not vendor.test_objects())


def test_the_job_and_the_sonobuoy_plugin_run_inside_the_cluster(vendor):
    vendor.cluster.load_images([image := suite_image()])
    *_, job = yaml.safe_load_all(command("manifest", "health", f"--image={image.reference}").stdout)
    plugin = yaml.safe_load(command("manifest", "health", f"--image={image.reference}", "--sonobuoy").stdout)
    job["spec"]["template"]["spec"] |= beside_a_sonobuoy_worker(plugin["spec"], job["spec"]["template"]["spec"])
    vendor.api.create(JOB, "gpu-conformance", job)
    wait_until(lambda: any(map(has_ended, vendor.api.get(POD, "gpu-conformance")["items"])), 300)
    (pod,) = vendor.api.get(POD, "gpu-conformance")["items"]
    log = POD.path("gpu-conformance", pod["metadata"]["name"]) + "/log?container="
    of_the_job, of_the_worker = (vendor.api.text(log + name) for name in ("gpu-conformance", "worker"))
    vendor.api.delete(JOB, "gpu-conformance", job["metadata"]["name"], {"propagationPolicy": "Background"})
    assert (pod["status"]["phase"], "Gate passed" in of_the_job) == ("Succeeded", True), of_the_job
    assert {"report/junit.xml", "report/bundle.tar.gz", "report/index.html"} <= set(of_the_worker.split())


def beside_a_sonobuoy_worker(plugin, pod):
    """The plugin with what Sonobuoy adds: a folder, its name, and a container that takes the file in `done`."""
    mounts = [mount | {"name": "shared"} for mount in plugin["volumeMounts"]]
    given = {"volumeMounts": mounts, "env": [{"name": "SONOBUOY_RESULTS_DIR", "value": mounts[0]["mountPath"]}]}
    script = 'cd "$SONOBUOY_RESULTS_DIR"; until [ -s done ]; do sleep 1; done; python3 -m tarfile -l "$(<done)"'
    worker = {"name": "worker", "image": PAUSE_IMAGE, "command": ["bash", "-c", script]}
    containers = [*pod["containers"], plugin | given | {"name": "plugin"}, worker | given]
    return {"containers": containers, "volumes": [*pod["volumes"], {"name": "shared", "emptyDir": {}}]}


def test_faults_that_reach_the_whole_cluster_run_once_that_is_allowed(vendor):
    done = vendor.run("deployment", *CLUSTER_WIDE, *DISRUPTIVE, "--allow-cluster-wide")
    assert (done.returncode, verdicts_in(vendor.folder / "out")) == (0, dict.fromkeys(CLUSTER_WIDE, "passed")), done


def test_a_cordoned_node_fails_unless_it_was_drained_for_the_faults(vendor):
    spec = {"schedulerName": "none", "containers": [{"name": "main", "image": "gpu-conformance.invalid/none"}]}
    vendor.api.create(POD, "gpu-operator", {"metadata": {"name": "evicted"}, "spec": spec})
    vendor.api.patch(POD, "gpu-operator", "evicted/status", {"status": {"phase": "Failed", "reason": "Evicted"}})
    vendor.api.patch(NODE, "", "gpu-node-1", {"spec": {"unschedulable": True}})
    try:
        vendor.run("health", "health-ready", "--node=gpu-node-1", "--deadline=reaction=1")
        assert results_in(vendor.folder / "out")["health-ready"]["message"].endswith("Seen: gpu-node-1 is cordoned")
        cases = ["health-ready", "live-operand-killed/exporter"]
        done = vendor.run("deployment", *cases, *DISRUPTIVE, "--expect-nodes=1")
        assert (done.returncode, verdicts_in(vendor.folder / "out")) == (0, dict.fromkeys(cases, "passed")), done
    finally:
        vendor.api.patch(NODE, "", "gpu-node-1", {"spec": {"unschedulable": None}})


def test_a_second_run_is_refused_and_a_killed_one_is_recovered_from_elsewhere(vendor):
    def spec():
        return vendor.api.get(Feature.GPU_CLUSTER.kind, "", "gpu-cluster")["spec"]

    def scale_operator(replicas):
        vendor.api.patch(
            Kind("", "apps/v1", "deployments"), "gpu-operator", "gpu-operator", {"spec": {"replicas": replicas}}
        )

    before = spec()
    scale_operator(0)  # so that the fault stays in force, waiting to be refused
    arguments = [*vendor.arguments("deployment", "live-port-collision", *DISRUPTIVE), "--deadline=reaction=200"]
    first = subprocess.Popen([*COMMAND, *arguments], env=vendor.elsewhere(), stdout=subprocess.DEVNULL)
    try:
        wait_until(lambda: spec() != before)
        assert "is disturbing this cluster" in vendor.run("deployment", "live-driver-restart", *DISRUPTIVE).stderr
    finally:
        for process in [*descendants(first.pid), first.pid]:
            os.kill(process, signal.SIGKILL)
        first.wait()
    assert spec() != before
    done = command("recover", "--provider=existing", "--context=deployment", env=vendor.elsewhere())
    assert ("Undone: colliding ports" in done.stdout, spec()) == (True, before), done
    scale_operator(1)


def test_an_outage_of_the_api_is_inconclusive(vendor):
    config = json.loads((vendor.folder / "kubeconfig").read_text())
    cluster, ends = config["clusters"][0]["cluster"], []
    api_port, relay = int(cluster["server"].rpartition(":")[2]), socket.create_server(("127.0.0.1", 0))

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)

    def serve():
        with suppress(OSError):
            while True:
                pair = [relay.accept()[0], socket.create_connection(("127.0.0.1", api_port))]
                ends.extend(pair)
                for direction in (pair, pair[::-1]):
                    threading.Thread(target=copy, args=direction, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    cluster["server"] = f"https://127.0.0.1:{relay.getsockname()[1]}"
    (vendor.folder / "relayed").write_text(json.dumps(config))
    arguments = [*vendor.arguments("health"), "--deadline=reaction=60", f"--out={vendor.folder / 'outage'}"]
    with subprocess.Popen([*COMMAND, *arguments], env=vendor.elsewhere("relayed"), stdout=subprocess.DEVNULL) as run:
        timeline = vendor.folder / "outage/scenarios/health-ready/timeline.jsonl"
        wait_until(lambda: timeline.exists() and "For 60 s" in timeline.read_text())
        for end in [relay, *ends]:
            with suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)
    assert (run.returncode, verdicts_in(vendor.folder / "outage")) == (3, dict.fromkeys(HEALTH, "inconclusive"))
