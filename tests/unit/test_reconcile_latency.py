import random
import threading
from types import SimpleNamespace

import pytest

from conformance.kube.api import POD
from conformance.redaction import Redactor
from conformance.reporting.lanes import read_timeline
from conformance.runner.evidence import Evidence
from conformance.runner.existing_testbed import ExistingTestbed
from conformance.targets.nvidia.reconcile_latency import reaction_time_in
from conformance.targets.setups import CLUSTER_POLICY
from conformance.timeline.deadlines import Deadlines
from tests.records import container, pod

BOUNDS = ["0.5", "1", "5", "15", "40", "60", "+Inf"]


def page(running=0, **durations):
    series = "controller_runtime_reconcile_time_seconds_bucket"
    lines = [
        f'{series}{{controller="{name}",le="{bound}"}} {sum(each <= float(bound) for each in seconds)}'
        for name, seconds in durations.items()
        for bound in BOUNDS
    ]
    return "\n".join([*lines, f'workqueue_longest_running_processor_seconds{{controller="a",name="a"}} {running}', ""])


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("404 page not found", 0),
        (page(policy=[]), 0),
        (page(policy=[0.1, 4], upgrade=[0.2] * 50), 10),
        (page(policy=[0.1], running=33.5), 67),
        (page(policy=[500]), 120),
        (page(running=500), 120),
    ],
)
def test_reaction_time_is_two_of_the_longest_reconciles(text, seconds):
    assert reaction_time_in(text) == seconds


def test_reconciles_of_an_earlier_lap_do_not_count():
    install = page(policy=[30, 0.1])
    assert reaction_time_in(install, install) == 0
    assert reaction_time_in(page(policy=[30, 0.1, 4]), install) == 10


class OperatorApi:
    """A cluster in which nothing changes but the operator's metrics."""

    def __init__(self, metrics):
        self.metrics, self.pod = metrics, pod("operator", container(), app="gpu-operator")
        self.pod["spec"]["containers"] = []

    def get(self, kind, namespace=""):
        return {"metadata": self.pod["metadata"], "items": [self.pod] if kind == POD else []}

    find = get

    def watch(self, kind, since, namespace):
        threading.Event().wait()

    def text(self, path):
        return self.metrics


def test_the_past_of_an_existing_operator_excuses_nothing(tmp_path):
    api, redactor = OperatorApi(page(policy=[50])), Redactor()
    cluster = SimpleNamespace(api=api, namespace="gpu-operator", nodes=["node"], is_own=False)
    environment = SimpleNamespace(
        cluster=lambda: cluster,
        found=SimpleNamespace(setup=CLUSTER_POLICY),
        settings=SimpleNamespace(redactor=redactor),
        access=SimpleNamespace(nodes=()),
        deadlines=Deadlines(),
    )
    testbed, evidence = ExistingTestbed(environment), Evidence(tmp_path, redactor)
    with testbed.installation(SimpleNamespace(existing="reads"), evidence):
        api.metrics = page(policy=[50, 4])
    testbed.stop()
    assert [each["reaction_time"] for each in read_timeline(evidence.timeline_file) if each["type"] == "pace"] == [10]


@pytest.mark.parametrize("seed", range(20))
def test_reaction_time_comes_from_the_bucket_of_the_longest(seed):
    chance = random.Random(seed)
    durations = {name: [chance.uniform(0, 7) ** 2 for _ in range(chance.randint(1, 4))] for name in "abc"}
    longest = max(map(max, durations.values()))
    assert reaction_time_in(page(**durations)) == 2 * min(each for each in map(float, BOUNDS) if each >= longest)
