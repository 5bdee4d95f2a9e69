"""The simulated cluster, against the embedded one and on its own."""

import os
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest

from conformance.cli.catalog import select
from conformance.clusters.claims import PREFIX
from conformance.clusters.cluster import ClusterShape
from conformance.clusters.gpu_profile import GpuProfile
from conformance.clusters.simulated.provider import SimulatedProvider
from conformance.config.plans import read_plan
from conformance.config.settings import Settings
from conformance.errors import Inconclusive
from conformance.faults import BrokenPods, KilledTarget
from conformance.faults.operations import InForce
from conformance.faults.undo import records_in, recover
from conformance.images.base import PAUSE_IMAGE
from conformance.kube.api import CONFIG_MAP, NODE, POD, SECRET, Api, Kind
from conformance.kube.objects import container_statuses, has_ended, is_up
from conformance.oracles.convergence import converges, given_convergence
from conformance.oracles.inventory import equals, inventory_of
from conformance.runner.own_environment import prepare
from conformance.runner.own_testbed import OwnTestbed
from conformance.targets.setups import GPU_CLUSTER, NVIDIA_DRIVER
from tests.support import (
    COMMAND,
    command,
    command_line,
    descendants,
    host_settings,
    results_in,
    still_alive,
    verdicts_in,
    wait_until,
)

pytestmark = pytest.mark.cluster
SIMULATED = ["--target=reference", "--provider=simulated"]
SHAPE = ClusterShape(GpuProfile.load("a100"), 1)
WITHOUT_ROOT = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]  # no privilege, but it can read the cache
PLANS = [
    "[edit-spec: {kind: ClusterPolicy, change: {dcgm: {enabled: true}, dcgmExporter: {enabled: false}}}]",
    "[edit-spec: {kind: NVIDIADriver, change: {labels: {a: b}}}, taint-node: {key: nvidia.com/gpu}]",
]
ATTACH_DETACH = "volumes.kubernetes.io/controller-managed-attach-detach"
DISTURBED = """steps:
  - kill-target: {resource: daemonsets, name: gpu-feature-discovery}
  - edit-spec: {kind: ClusterPolicy, change: {gfd: {env: [{name: A, value: b}]}}}
  - expect: ready
setup: nvidia-driver
"""


@contextmanager
def installed(provider, setup=NVIDIA_DRIVER):
    settings = Settings.of([{"target": "reference", "provider": provider}])
    with prepare(settings, cases=select(["secret-status"])) as environment:
        testbed = OwnTestbed(environment)
        try:
            with testbed.brought_up(setup) as operator:
                given_convergence(operator)
                yield operator
        finally:
            testbed.stop()


@pytest.fixture
def cluster():
    cluster = SimulatedProvider().start(SHAPE)
    yield cluster
    cluster.stop()


def states_after(plans, provider):
    with installed(provider) as operator:
        yield operator.timeline.state.copy()
        for plan in plans:
            for operation in plan.operations:
                InForce(operator).apply(operation)
                converges(operator)
            yield operator.timeline.state.copy()


@pytest.mark.slow
def test_the_same_plans_end_in_the_same_objects_as_on_real_kubelets(tmp_path):
    plans = []
    for steps in PLANS:
        (tmp_path / "plan.yaml").write_text(f"setup: nvidia-driver\nsteps: {steps}")
        plans.append(read_plan(tmp_path / "plan.yaml"))
    real, simulated = (list(states_after(plans, provider)) for provider in ("embedded", "simulated"))
    differences = [equals(inventory_of(one), "").look(other).parts for one, other in zip(real, simulated, strict=True)]
    assert differences == [{}, {}, {}]
    one, other = (states[0].find(NODE, "", "gpu-node-1")["metadata"] for states in (real, simulated))
    assert one["labels"] == other["labels"]
    assert one["annotations"].items() >= other["annotations"].items() >= {(ATTACH_DETACH, "true")}
    assert not equals(inventory_of(real[0]), "").look(simulated[-1]).holds


@pytest.mark.slow
def test_verdicts_are_the_same_without_the_shortcuts(tmp_path):
    (tmp_path / "disturbed.yaml").write_text(DISTURBED)
    cases = [tmp_path / "disturbed.yaml", "secret-status/ready", "--defect=stale-secret-status", "--deadline=status=3"]
    verdicts = []
    for speed in ("--real-time", "--no-real-time"):
        done = command("run", *cases, *SIMULATED, speed, f"--out={tmp_path / 'out'}")
        verdicts.append(verdicts_in(tmp_path / "out"))
    assert verdicts == [{"plan/disturbed": "passed", "secret-status/ready": "failed"}] * 2, done.stdout


@pytest.mark.slow
def test_without_root_a_failure_is_unconfirmed_and_still_fails_the_run(tmp_path):
    cases = ["secret-status/ready", "dcgm-init-gate", "--defect=stale-secret-status", "--deadline=status=3"]
    done = subprocess.run(
        [*WITHOUT_ROOT, *COMMAND, "run", *cases, "--target=reference", "--fast", f"--out={tmp_path}/out"],
        env=os.environ | {"DOCKER_HOST": f"unix://{tmp_path}/no-engine.sock"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    assert verdicts_in(tmp_path / "out") == {"secret-status/ready": "failed", "dcgm-init-gate": "skipped"}
    assert results_in(tmp_path / "out")["secret-status/ready"]["judged_on"] == "simulated"
    assert "Unconfirmed: seen only on simulated kubelets." in done.stdout
    assert (tmp_path / "out/index.html").exists()


@pytest.mark.slow
def test_a_kept_cluster_has_its_pools_and_takes_faults_and_cases(tmp_path):
    def run(*arguments):
        done = command(*arguments, env=os.environ | {"GPU_CONFORMANCE_STATE": str(tmp_path)})
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    (plan := tmp_path / "pools.yaml").write_text("pools: [{gpus: 0}, {gpus: 3}]\nsteps: [reboot-node]")
    run("up", plan, *SIMULATED)
    try:
        nodes = Api(tmp_path / "kept/kubeconfig").get(NODE)["items"]
        assert [node["metadata"]["name"] for node in nodes] == ["cpu-node-1", "gpu-node-2"]
        assert "In force until" in run("inject", "kill-target", "write=3")
        assert "Undone: the target is killed" in run("recover")
        run("run", plan, "--reuse", f"--out={tmp_path / 'out'}")
        assert results_in(tmp_path / "out")["plan/pools"]["judged_on"] == "simulated"
    finally:
        run("down")


def test_nothing_is_left_after_kill_9(tmp_path):
    before = host_settings()
    arguments = [*COMMAND, "run", "secret-status/ready", *SIMULATED, f"--out={tmp_path / 'out'}"]
    with subprocess.Popen(arguments, env=os.environ | {"TMPDIR": str(tmp_path)}, start_new_session=True) as run:
        try:
            wait_until(lambda: any("mocks.operator.main" in command_line(pid) for pid in descendants(run.pid)), 600)
            processes = descendants(run.pid)
            assert list(tmp_path.glob(PREFIX + "*"))
        finally:
            os.killpg(run.pid, signal.SIGKILL)
    wait_until(lambda: not [*still_alive(processes), *tmp_path.glob(PREFIX + "*")], 30)
    assert host_settings() == before


def test_a_pod_starts_only_once_it_has_its_secret_and_its_config_map(cluster):
    def status():
        return container_statuses(cluster.api.get(POD, "default", "needy"))

    container = {"name": "main", "image": PAUSE_IMAGE, "envFrom": [{"secretRef": {"name": "absent"}}]}
    spec = {"containers": [container], "volumes": [{"name": "settings", "configMap": {"name": "absent"}}]}
    cluster.api.create(POD, "default", {"metadata": {"name": "needy"}, "spec": spec})
    wait_until(lambda: 'configmap \\"absent\\" not found' in cluster.api.text("/api/v1/namespaces/default/events"))
    cluster.api.create(CONFIG_MAP, "default", {"metadata": {"name": "absent"}})
    wait_until(lambda: 'secret "absent" not found' in str(status()))
    assert status()[0]["state"]["waiting"]["reason"] == "CreateContainerConfigError"
    cluster.api.create(SECRET, "default", {"metadata": {"name": "absent"}})
    wait_until(lambda: is_up(cluster.api.get(POD, "default", "needy")))


def test_a_pod_that_a_finalizer_holds_is_reported_as_ended(cluster):
    metadata = {"name": "held", "finalizers": ["example.com/hold"]}
    spec = {"containers": [{"name": "main", "image": PAUSE_IMAGE}]}
    cluster.api.create(POD, "default", {"metadata": metadata, "spec": spec})
    wait_until(lambda: is_up(cluster.api.get(POD, "default", "held")))
    cluster.api.delete(POD, "default", "held")
    wait_until(lambda: has_ended(cluster.api.get(POD, "default", "held")))
    assert "terminated" in container_statuses(cluster.api.get(POD, "default", "held"))[0]["state"]


@pytest.mark.slow
def test_faults_need_a_hit_and_a_reset_needs_proof():
    with installed("simulated") as operator:
        cluster = operator.cluster
        with pytest.raises(Inconclusive, match="never took effect"), KilledTarget(operator, resource="secrets"):
            assert records_in(cluster.api, cluster.records_namespace)
        assert records_in(cluster.api, cluster.records_namespace) == []
        for operand, how in ((operator.exporter, "fail-pull"), (operator.controller, "hang")):
            BrokenPods(operand, how).__enter__()
            assert not operand.is_running.look(operator.timeline.state).holds
            assert len(recover(cluster)) == 1
            converges(operator)

        assert cluster.reset(replace(cluster.shape, nodes=2), [])
        assert (len(cluster.api.get(NODE)["items"]), cluster.api.get(POD)["items"]) == (2, [])
        role = Kind("ClusterRole", "rbac.authorization.k8s.io/v1", "clusterroles")
        cluster.api.patch(role, "", "system:discovery", {"rules": []})
        assert not cluster.reset(cluster.shape, [])


@pytest.mark.slow
def test_broken_pods_are_only_those_of_the_operand():
    with installed("simulated", GPU_CLUSTER) as operator, BrokenPods(operator.dra.plugins, "crash"):
        operator.timeline.consistently(operator.controller.is_running, 2)


@pytest.mark.slow
def test_with_fast_a_failure_is_reported_from_real_kubelets(tmp_path):
    case = ["secret-status/ready", "--defect=stale-secret-status", "--deadline=status=3"]
    done = command("run", *case, "--target=reference", "--provider=embedded", "--fast", f"--out={tmp_path}")
    result = results_in(tmp_path)["secret-status/ready"]
    assert (done.returncode, result["verdict"], result["judged_on"]) == (1, "failed", "embedded"), done.stdout
    assert "on simulated clusters" in done.stdout
