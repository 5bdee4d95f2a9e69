"""One of the target's workloads, with its pods."""

import shlex
from collections.abc import Callable, Collection, Sequence

from conformance.clusters.capabilities import Capability, require
from conformance.clusters.cluster import Cluster
from conformance.errors import Inconclusive, MissingCapability
from conformance.kube.api import DAEMON_SET, DEPLOYMENT, NODE, POD, Object
from conformance.kube.objects import (
    all_statuses,
    container_statuses,
    describe_container,
    is_terminating,
    is_up,
    name_of,
    node_of,
    pod_problem,
    runs,
)
from conformance.kube.placement import exclusion
from conformance.targets.installed.readiness import readiness_problems
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

_MOST_OUTPUT = 20_000  # characters, since each reading is saved


class Operand:
    """Checks that speak of "now" compare with the moment at which they were made."""

    def __init__(
        self, title: str, labels: dict[str, str], cluster: Cluster, timeline: Timeline, pod_count: int = 0
    ) -> None:
        """By default it has a pod on every GPU node."""
        self.title, self.cluster, self.timeline = title, cluster, timeline
        self.namespace = cluster.namespace
        self.labels, self._pod_count = labels, pod_count or len(cluster.nodes)
        self.absence: Callable[[State], str] | None = None  # why the scenario cannot expect it to exist

    def daemon_sets(self, state: State) -> list[Object]:
        return self._expected(
            [daemon_set for daemon_set in state.ours(DAEMON_SET) if self._selects(daemon_set["spec"]["template"])],
            state,
        )

    def pods(self, state: State) -> list[Object]:
        pods = [pod for pod in state.all(POD, self.namespace) if self._selects(pod) and not is_terminating(pod)]
        return self._expected(pods, state)

    @property
    def nodes(self) -> set[str]:
        """The names of the nodes that have its pods now."""
        return set(map(node_of, self.pods(self.timeline.state)))

    def require_return(self, nodes: Collection[str]) -> None:
        """Refuse to go on if its pod on one of those nodes would be gone for good, as after a new taint."""
        state, hosts = self.timeline.state, self.nodes & set(nodes)
        for node in (node for node in state.all(NODE) if name_of(node) in hosts):
            reasons = [exclusion(daemon_set, node, has_pod=False) for daemon_set in self.daemon_sets(state)]
            if reasons and all(reasons):
                raise MissingCapability(f"The pod on {name_of(node)} would not return, because {reasons[0]}.")

    def prints(self, command: Sequence[str], text: str, container: str = "") -> Check:
        """In each of its pods, the output of a command has that text. It is run again about once a second."""

        def read(state: State) -> Object:
            up = [pod for pod in self.pods(state) if is_up(pod)]
            return {name_of(pod): self.execute(pod, command, container)[-_MOST_OUTPUT:] for pod in up}

        def look(state: State) -> Finding:
            outputs, pods = state.observations[source.name], [*map(name_of, self.pods(state))]
            for pod in (pod for pod in pods if text not in outputs.get(pod, "")):
                return Finding(False, f"{pod} printed {outputs.get(pod, outputs.get('error', ''))[-300:]!r}")
            return Finding(bool(pods), f"{len(pods)} pods printed it")

        source = Source(f"output of {shlex.join(command)} in {self.title}", read)
        return Check(f"`{shlex.join(command)}` in {self.title} prints {text!r}", look, (source,))

    def execute(self, pod: Object, command: Sequence[str], container: str = "") -> str:
        """What the command printed, whatever its exit status. By default it runs in the pod's first container."""
        require([Capability.REAL_KUBELETS], self.cluster.capabilities)
        box = container or pod["spec"]["containers"][0]["name"]
        return self.cluster.api.execute(self.namespace, name_of(pod), box, command)

    @property
    def accounts(self) -> list[str]:
        return sorted({pod["spec"]["serviceAccountName"] for pod in self.pods(self.timeline.state)})

    @property
    def grace_seconds(self) -> float:
        """As the target asked for it. The pods' own may have been shortened."""
        return float(max(spec["template"]["spec"]["terminationGracePeriodSeconds"] for spec in self._workload_specs()))

    @property
    def selector(self) -> dict[str, str]:
        """Labels that only its pods have, also if it is told by its containers."""
        selectors = [spec["selector"].get("matchLabels") for spec in self._workload_specs()]
        for selector in filter(None, [self.labels, *selectors]):
            return dict(selector)
        raise Inconclusive(f"{self.title} has no workload")

    def _workload_specs(self) -> list[Object]:
        specs = [workload["spec"] for kind in (DAEMON_SET, DEPLOYMENT) for workload in self.timeline.state.all(kind)]
        return [spec for spec in specs if self._selects(spec["template"])]

    @property
    def is_running(self) -> Check:
        def look(state: State) -> Finding:
            pods = self.pods(state)
            problems = list(readiness_problems(pods, self.daemon_sets(state)))
            if len(pods) != self._pod_count:
                problems.append(f"{self.title} has {len(pods)} pods for {len(self.cluster.nodes)} GPU nodes")
            return Finding(not problems, problems[0] if problems else f"{self.title} is ready")

        return Check(f"{self.title} is ready on every GPU node", look)

    def keeps_its_generation(self) -> Check:
        def generations(state: State) -> list[int]:
            return [daemon_set["metadata"]["generation"] for daemon_set in self.daemon_sets(state)]

        before = generations(self.timeline.state)

        def look(state: State) -> Finding:
            now = generations(state)
            return Finding(now == before, f"the DaemonSet of {self.title} went from generation {before} to {now}")

        return Check(f"the DaemonSet of {self.title} is untouched", look)

    def keeps_running(self) -> Check:
        """The containers that run now neither stop, restart nor get replaced."""
        before = {name_of(pod): runs(pod) for pod in self.pods(self.timeline.state)}

        def look(state: State) -> Finding:
            pods = {name_of(pod): pod for pod in self.pods(state)}
            for name, earlier in before.items():
                if name not in pods:
                    return Finding(False, f"the pod {name} was deleted")
                for status in container_statuses(pods[name]):
                    if status.get("containerID") not in earlier or "running" not in status["state"]:
                        return Finding(False, f"{name} restarted: {describe_container(status)}")
            return Finding(bool(before), f"{self.title} has {len(before)} pods, as before")

        return Check(f"{self.title} keeps its pods and nothing restarts", look)

    def crashes(self) -> Check:
        """A container ends with an error, other than in a pod that is being deleted."""
        before = {run for pod in self.pods(self.timeline.state) for run in _failed_runs(pod)}

        def look(state: State) -> Finding:
            crashed = [text for pod in self.pods(state) for run, text in _failed_runs(pod).items() if run not in before]
            return Finding(bool(crashed), f"{self.title} crashed: {crashed[0]}" if crashed else "no crash")

        return Check(f"{self.title} crashes", look)

    def is_restarted(self) -> Check:
        """Every node runs a new container, in the same pod or another."""
        before = {run for pod in self.pods(self.timeline.state) for run in runs(pod)}

        def is_new(status: Object) -> bool:
            return "running" in status["state"] and status["containerID"] not in before

        return self._on_every_pod(
            "is restarted",
            lambda pod: any(map(is_new, container_statuses(pod))),
            lambda pod: pod_problem(pod) or f"{name_of(pod)} is ready and was not restarted",
        )

    def is_replaced(self) -> Check:
        """Every node has a new pod, and the kubelet has begun to run it."""
        before = set(map(name_of, self.pods(self.timeline.state)))

        def has_begun(pod: Object) -> bool:
            return name_of(pod) not in before and any("containerID" in status for status in all_statuses(pod))

        return self._on_every_pod(
            "has a new pod", has_begun, lambda pod: pod_problem(pod) or f"{name_of(pod)} is ready"
        )

    def starts_no_new_pod(self) -> Check:
        before = set(map(name_of, self.pods(self.timeline.state)))

        def look(state: State) -> Finding:
            started = [name_of(pod) for pod in self.pods(state) if name_of(pod) not in before and runs(pod)]
            return Finding(
                not started, f"the new pod {started[0]} passed its init containers" if started else "none did"
            )

        return Check(f"no new pod of {self.title} starts", look)

    def _on_every_pod(self, expected: str, holds: Callable[[Object], bool], seen: Callable[[Object], str]) -> Check:
        def look(state: State) -> Finding:
            pods = self.pods(state)
            met = len(pods) == self._pod_count and all(map(holds, pods))
            return Finding(met, "; ".join(map(seen, pods)) or f"{self.title} has no pod")

        return Check(f"{self.title} {expected}", look)

    def _expected(self, found: list[Object], state: State) -> list[Object]:
        if self.absence:
            if not found and (slip := self.absence(state)):
                raise Inconclusive(slip)
            self.absence = None
        return found

    def _selects(self, pod: Object) -> bool:
        return bool(self.labels.items() <= pod["metadata"].get("labels", {}).items())


def _failed_runs(pod: Object) -> dict[str, str]:
    return {
        ended.get("containerID", ""): describe_container(status)
        for status in container_statuses(pod)
        for ended in (status["state"].get("terminated"), status.get("lastState", {}).get("terminated"))
        if ended and ended["exitCode"]
    }
