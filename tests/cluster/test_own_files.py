"""From `new` and from `import` to a cluster."""

import os

import pytest
import yaml

from conformance.kube.api import DAEMON_SET, NODE, Api
from conformance.kube.objects import labels_of, name_of
from conformance.targets.setups import NAMESPACE, Feature
from tests.reporters import listed
from tests.support import command, verdicts_in

pytestmark = pytest.mark.cluster
MIXED_POOLS = """\
setup: nvidia-driver
pools:
  - {count: 2, gpus: 2}
  - {gpus: 1, system: rhel, version: "9.6", labels: {team: research}, taints: ["nvidia.com/gpu:NoSchedule"]}
  - {gpus: 0}
values: {daemonsets: {labels: {team: gpu}}, dcgm: {enabled: true}, driver: {env: [{name: A, value: "1"}]}}
steps: []
"""


@pytest.fixture
def run(tmp_path):
    def run(*arguments):
        done = command(*arguments, cwd=tmp_path, env=os.environ | {"GPU_CONFORMANCE_STATE": str(tmp_path)})
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    yield run
    run("down")


@pytest.mark.slow
def test_what_new_writes_passes_on_the_kept_cluster(run, tmp_path):
    files = ["mine.py", "mine.yaml", "mine.json"]
    for file in files:
        run("new", file)
    run("up", "mine.py", "--target=reference", "--provider=embedded")
    assert "replac" not in run("run", "--reuse", *files, "--out=out")
    assert verdicts_in(tmp_path / "out") == dict.fromkeys(["mine", "plan/mine", "experiment/mine"], "passed")


def test_a_look_alike_has_the_objects_of_the_original(run, tmp_path):
    def cluster_of(plan):
        run("up", plan, "--target=reference", "--provider=simulated")
        api = Api(tmp_path / "kept/kubeconfig")
        kinds = (Feature.CLUSTER_POLICY.kind, Feature.NVIDIA_DRIVER.kind, NODE)
        places = [*((kind, "") for kind in kinds), (DAEMON_SET, NAMESPACE)]
        objects = [found | {"kind": kind.name} for kind, space in places for found in api.get(kind, space)["items"]]
        run("down")
        return objects

    def essence(objects):
        return {
            (found["kind"], name_of(found)): (labels_of(found), found["spec"].get("taints"))
            if found["kind"] == NODE.name
            else found["spec"]
            for found in objects
        }

    (tmp_path / "original.yaml").write_text(MIXED_POOLS)
    original = cluster_of("original.yaml")
    (tmp_path / "pasted.txt").write_text(listed(*original))
    run("import", "pasted.txt", "--out=look-alike.yaml")
    assert essence(cluster_of("look-alike.yaml")) == essence(original)


@pytest.mark.slow
def test_a_finding_around_a_plan_keeps_its_pools_and_replays(tmp_path):
    (tmp_path / "original.yaml").write_text(MIXED_POOLS.replace("nvidia-driver", "cluster-policy"))
    target = "--target=reference", "--provider=simulated", "--defect=wrong-service-selector", "--strict"
    done = command("explore", "--from=original.yaml", "--strategy=invalid", *target, "--out=out", cwd=tmp_path)
    finding = tmp_path / "out/scenarios/explore.consistency.service-nvidia-dcgm-selects-nothing/plan.yaml"
    assert (done.returncode, finding.exists()) == (1, True), done
    assert yaml.safe_load(finding.read_text())["pools"] == yaml.safe_load(MIXED_POOLS)["pools"]
    assert "selects" in command("run", finding, *target, cwd=tmp_path).stdout.partition("FAILED")[2]
