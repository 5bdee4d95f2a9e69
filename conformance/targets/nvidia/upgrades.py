"""A driver upgrade, as the nodes and their pods show it."""

import time
from collections.abc import Callable, Iterable

from conformance.clusters.cluster import Cluster
from conformance.kube.api import DAEMON_SET, NODE, POD, Object
from conformance.kube.objects import labels_of, name_of, node_of, pod_problem, runs
from conformance.targets.installed.resources import Resource
from conformance.targets.nvidia.driver import DONE, QUEUED, UPGRADE_STATE, is_driver, stage_of
from conformance.targets.nvidia.fleet import Fleet
from conformance.targets.nvidia.nodes import gpu_nodes, offer_images_as
from conformance.targets.setups import Feature
from conformance.targets.target import TAG
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State

NEW_VERSION = "2.0.0"
_UPGRADES_ARE_ON = "nvidia.com/gpu-driver-upgrade-enabled"
_PLACEHOLDER = "gpu-conformance-reminder"
_REMINDER_SECONDS, _OWN_TIMER_SECONDS = 2, 120


def upgrades_are_done(cluster: Cluster) -> Check:
    def look(state: State) -> Finding:
        return Finding(all(stage_of(node) == DONE for node in gpu_nodes(state)), _stages(state))

    return Check("no driver upgrade is under way", look, reminders(cluster))


def nodes_have_a_stage(cluster: Cluster) -> Check:
    """The upgrade controller labels a new node up to two minutes late, and that prompts the other controllers."""

    def lacks_one(state: State) -> bool:
        return any(
            node["metadata"].get("annotations", {}).get(_UPGRADES_ARE_ON) == "true"
            and UPGRADE_STATE not in labels_of(node)
            for node in gpu_nodes(state)
        )

    return Check(
        "the upgrade controller has labelled every node",
        lambda state: Finding(not lacks_one(state), "it has not"),
        reminders(cluster, lacks_one),
    )


def _is_upgrading(state: State) -> bool:
    drivers = [daemon_set for daemon_set in state.ours(DAEMON_SET) if is_driver(daemon_set["spec"]["template"])]
    return any(stage_of(node) != DONE for node in gpu_nodes(state)) or any(map(_has_old_pods, drivers))


def reminders(cluster: Cluster, is_awaited: Callable[[State], bool] = _is_upgrading) -> tuple[Source, ...]:
    """Time compression for the upgrade controller, which waits two minutes at a time unless a node comes or goes."""
    last = 0.0

    def remind(state: State) -> bool:
        nonlocal last
        if not is_awaited(state) or time.monotonic() - last < _REMINDER_SECONDS:
            return False
        last = time.monotonic()
        try:
            cluster.api.create(NODE, "", {"metadata": {"name": _PLACEHOLDER}, "spec": {"unschedulable": True}})
        finally:
            cluster.api.delete(NODE, "", _PLACEHOLDER)
        return True

    return () if cluster.shape.real_time else (Source("a reminder to the upgrade controller", remind),)


class DriverUpgrade:
    def __init__(self, resources: list[Resource], fleet: Fleet) -> None:
        """The first of the resources that has a driver's version gets the new one."""
        self._resources = [resource for resource in resources if resource.kind != Feature.GPU_CLUSTER.kind]
        self.fleet, self._cluster, self._timeline = fleet, fleet.cluster, fleet.timeline
        self._version, self._reminders = TAG, reminders(fleet.cluster)
        offer_images_as(self._cluster, lambda name: name.replace(f"/driver:{TAG}", f"/driver:{NEW_VERSION}"))

    def begin(self) -> None:
        self._ask_for(NEW_VERSION)

    def roll_back(self) -> None:
        self._ask_for(TAG)

    def node_in_progress(self) -> int:
        """The index of a node that has the new driver's pod."""
        pods = _driver_pods(self._timeline.state)
        return self._cluster.nodes.index(next(node_of(pod) for pod in pods if _has_version(pod, NEW_VERSION)))

    @property
    def has_cordoned(self) -> Check:
        return self._check("a node is cordoned", lambda state: any(map(_is_cordoned, gpu_nodes(state))))

    @property
    def has_a_new_pod(self) -> Check:
        def holds(state: State) -> bool:
            return any(_has_version(pod, NEW_VERSION) and runs(pod) for pod in _driver_pods(state))

        return self._check("a node runs the new driver's container", holds)

    @property
    def has_failed(self) -> Check:
        return self._check(
            "a node is marked as failed", lambda state: "upgrade-failed" in map(stage_of, gpu_nodes(state))
        )

    @property
    def is_complete(self) -> Check:
        def holds(state: State) -> bool:
            return all(stage_of(node) == DONE and not _is_cordoned(node) for node in gpu_nodes(state))

        complete = self._check("every node is done and uncordoned", holds)
        return self.has_reached_every_node & complete & self.fleet.is_running

    @property
    def patience(self) -> float:
        """The seconds in which the upgrade controller has to take a step."""
        return self._timeline.deadlines.retry + (0 if self._reminders else _OWN_TIMER_SECONDS)

    def has_reached_at_most(self, nodes: int) -> Check:
        def holds(state: State) -> bool:
            return len({node_of(pod) for pod in _driver_pods(state) if _has_version(pod, NEW_VERSION)}) <= nodes

        return self._check(f"at most {nodes} of the nodes have a pod of the driver {NEW_VERSION}", holds)

    def disturbs_at_most(self, nodes: int) -> Check:
        def holds(state: State) -> bool:
            busy = [node for node in gpu_nodes(state) if stage_of(node) not in (DONE, QUEUED) or _is_cordoned(node)]
            return len(busy) <= nodes

        return self._check(f"at most {nodes} of the nodes are upgrading or cordoned", holds)

    @property
    def evicts_first(self) -> Check:
        """Both kinds of pod come through one watch, so their order is exact."""

        def look(state: State) -> Finding:
            served = {node_of(pod) for pod in _driver_pods(state) if not pod_problem(pod)}
            exposed = sorted(self.fleet.busy_nodes(state) - served)
            return Finding(not exposed, f"a GPU workload runs on {', '.join(exposed)}, whose driver has gone")

        return Check("no driver goes while a GPU workload runs on its node", look)

    @property
    def has_reached_every_node(self) -> Check:
        return self._check(
            f"no node has another driver than {self._version}",
            lambda state: all(_has_version(pod, self._version) for pod in _driver_pods(state)),
        )

    @property
    def is_not_called_ready(self) -> Check:
        def look(state: State) -> Finding:
            ready = [resource.kind.name for resource in self._resources if resource.is_ready.look(state).holds]
            return Finding(not ready, f"{' and '.join(ready) or 'nothing'} is called ready")

        return Check("no resource is called ready", look, self._reminders)

    def _ask_for(self, version: str) -> None:
        owner, self._version = self._resources[0], version
        change: Object = {"version": version}
        with self._timeline.step(f"Ask for the driver {version}"):
            owner.edit(change if owner.kind == Feature.NVIDIA_DRIVER.kind else {"driver": change})

    def _check(self, expected: str, holds: Callable[[State], bool]) -> Check:
        return Check(expected, lambda state: Finding(holds(state), _stages(state)), self._reminders)


def _driver_pods(state: State) -> Iterable[Object]:
    return filter(is_driver, state.ours(POD))


def _has_version(pod: Object, version: str) -> bool:
    return f":{version}-" in pod["spec"]["containers"][0]["image"]


def _has_old_pods(daemon_set: Object) -> bool:
    return bool(daemon_set["status"].get("updatedNumberScheduled", 0) < daemon_set["status"]["currentNumberScheduled"])


def _is_cordoned(node: Object) -> bool:
    return bool(node["spec"].get("unschedulable"))


def _stages(state: State) -> str:
    return ", ".join(
        f"{name_of(node)} is {'cordoned ' * _is_cordoned(node)}at {stage_of(node)}" for node in gpu_nodes(state)
    )
