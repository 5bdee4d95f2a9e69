"""A cluster from `up`, treated as somebody's, through accounts with the least rights."""

import json
import os
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from conformance.kube.api import NODE, POD, Api, Kind
from conformance.targets.setups import Feature
from tests.ci_cases import CLUSTER_WIDE, HEALTH, ON_ONE_NODE
from tests.support import COMMAND, command, descendants, results_in, verdicts_in, wait_until

pytestmark = [pytest.mark.cluster, pytest.mark.slow, pytest.mark.xdist_group("existing")]
DISRUPTIVE = ("--allow-disruptive", "--node=gpu-node-1")


class Vendor:
    def __init__(self, folder):
        self.folder, self.env = folder, os.environ | {"GPU_CONFORMANCE_STATE": str(folder / "state")}

    def start(self):
        done = command("up", "port-collision/same-port", "--target=reference", "--provider=embedded", env=self.env)
        assert done.returncode == 0, done.stderr
        kept = self.folder / "state/kept"
        self.api, self.config = Api(kept / "kubeconfig"), yaml.safe_load((kept / "kubeconfig").read_text())
        self.audit = Path(json.loads((kept / "cluster.json").read_text())["handle"]["folder"], "audit.jsonl")
        self.config |= {"users": [], "contexts": []}
        for profile in ("health", "deployment"):
            self._admit(profile)
        (self.folder / "kubeconfig").write_text(json.dumps(self.config))

    def arguments(self, profile, *arguments):
        where = ["--provider=existing", f"--context={profile}", "--namespace=gpu-operator", "--deadline=reaction=6"]
        return ["run", *arguments, *where, f"--out={self.folder / 'out'}"]

    def run(self, profile, *arguments):
        return command(*self.arguments(profile, *arguments), env=self.elsewhere())

    def elsewhere(self, kubeconfig="kubeconfig"):
        return os.environ | {
            "GPU_CONFORMANCE_STATE": str(self.folder / "other"),
            "KUBECONFIG": str(self.folder / kubeconfig),
        }

    def requests(self, profile, offset):
        events = map(json.loads, self.audit.read_bytes()[offset:].splitlines()[1:-1])
        return [each for each in events if each["user"]["username"].endswith(f":gpu-conformance-{profile}")]

    def _admit(self, profile):
        for each in yaml.safe_load_all(command("rbac", profile).stdout):
            kind = Kind(each["kind"], each["apiVersion"], each["kind"].lower() + "s")
            if not self.api.find(kind, namespace := each["metadata"].get("namespace", ""), each["metadata"]["name"]):
                self.api.create(kind, namespace, each)
        request = Kind("TokenRequest", "v1", f"serviceaccounts/gpu-conformance-{profile}/token")
        token = self.api.create(request, "gpu-conformance", {"apiVersion": "authentication.k8s.io/v1", "spec": {}})
        self.config["users"].append({"name": profile, "user": {"token": token["status"]["token"]}})
        context = {"cluster": self.config["clusters"][0]["name"], "user": profile}
        self.config["contexts"].append({"name": profile, "context": context})


@pytest.fixture(scope="module")
def vendor(tmp_path_factory):
    made = Vendor(tmp_path_factory.mktemp("vendor"))
    try:
        made.start()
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
    requests = vendor.requests("health", offset)
    assert {each["verb"] for each in requests} == {"get", "list", "watch"}
    assert "secrets" not in {each.get("objectRef", {}).get("resource") for each in requests}


def test_allowed_faults_run_and_the_cluster_is_as_before(vendor):
    done = vendor.run("deployment", *ON_ONE_NODE, "live-controller-killed", "install-ready/gpu-cluster", *DISRUPTIVE)
    refused = dict.fromkeys(["live-controller-killed", "install-ready/gpu-cluster"], "skipped")
    assert verdicts_in(vendor.folder / "out") == dict.fromkeys(ON_ONE_NODE, "passed") | refused, done
    assert results_in(vendor.folder / "out", invariants=True)["invariant/as-before"]["verdict"] == "passed"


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
