"""Tells what keeps an installation from working, whose fault that is, and whether waiting can still help."""

import re
import time
from collections.abc import Callable, Collection

from conformance.clusters.cluster import Cluster
from conformance.kube.api import CONFIG_MAP, DAEMON_SET, POD, SECRET, ApiError, Kind
from conformance.kube.logs import last_words
from conformance.kube.objects import is_terminating, labels_of, name_of, owners_of, pod_problem, runs
from conformance.targets.installed.resources import describe_status, resources_in
from conformance.targets.installed.stuck_pods import Stuck, stuck_pods
from conformance.targets.setups import Setup
from conformance.targets.site_values import values_in_force
from conformance.targets.target import NO_STAND_IN, Target, reference_for
from conformance.timeline.obstacles import Obstacles
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

_NOT_FOUND = re.compile(r'(?i)(configmap|secret)s? \\*"([a-z0-9.-]+)\\*" not found')
# Any other file that is missing is one that the target should have mounted.
_NO_PROGRAM = re.compile(r"(?i)executable file not found|command not found|: not found|/usr/\S*bin/\S+ no such file")
_CANNOT_RUN = (127, 128)  # as the shell and the runtime say it
_FURTHER_CRASHES, _LISTED = 3, 3


class InstallationObstacles(Obstacles):
    def __init__(self, cluster: Cluster, timeline: Timeline, setup: Setup, target: Target | None) -> None:
        self._cluster, self._timeline = cluster, timeline
        self._stand_ins = {reference_for(role).rpartition(":")[0]: role for role in target.stand_ins} if target else {}
        self._site_values = values_in_force(target, setup) if target else {}
        self._gap = ""

    def gap(self, state: State) -> str:
        self._gap = self._gap or self._find_gap(state)  # a log that showed one may be gone a moment later
        return self._gap

    def _find_gap(self, state: State) -> str:
        stuck = stuck_pods(state)
        for pod in stuck:
            repository = pod.image.rpartition(":")[0]
            if pod.on == "image" and repository.startswith(NO_STAND_IN):
                operand = repository.removeprefix(NO_STAND_IN)
                return f"The suite has no stand-in for {operand}, which {name_of(pod.pod)} needs; switch that off."
            role = self._stand_ins.get(repository)
            if role and pod.exit_code in _CANNOT_RUN and _NO_PROGRAM.search(crash := self._explained(pod)):
                return f"The stand-in for {role} lacks a program: {crash}; add --image {role}=REF."
        complaints = [*(pod.message for pod in stuck), *map(describe_status, resources_in(state))]
        for kind, name in _missing_objects(complaints) if self._site_values else ():
            paths = [path for path, value in self._site_values.items() if name in re.findall(r"[\w.-]+", str(value))]
            if paths and not self._exists(kind, name):
                return f"Your value of {paths[0]} names the missing {kind.name} {name}; add it with --apply FILE."
        return ""

    def causes(self, state: State) -> list[str]:
        of_each_workload = {(pod.pod["metadata"].get("generateName"), pod.container): pod for pod in stuck_pods(state)}
        return [self._explained(pod) for pod in [*of_each_workload.values()][:_LISTED]]

    def dead_end(self) -> Callable[[State, str], bool]:
        """The wait is about a pod that is not ready, some pod is stuck, and nothing else has moved for a retry."""
        activity: object = None
        since, restarts = 0.0, 0

        def is_reached(state: State, seen: str) -> bool:
            nonlocal activity, since, restarts
            stuck = [pod for pod in stuck_pods(state) if pod.on != "scheduling" and not _is_outdated(pod, state)]
            if (now := _activity(state, stuck)) != activity or not stuck:
                activity, since, restarts = now, time.monotonic(), sum(pod.restarts for pod in stuck)
            if (still := time.monotonic() - since) < self._timeline.deadlines.retry:
                return False
            has_crashed_on = sum(pod.restarts for pod in stuck) - restarts >= _FURTHER_CRASHES
            return (
                any(name_of(pod) in seen for pod in state.ours(POD) if pod_problem(pod))
                and all(has_crashed_on if pod.on == "crash" else self._is_final(pod) for pod in stuck)
                and still >= self._timeline.reaction_time(state)
            )

        # Elsewhere a registry or a volume may come back by itself.
        return is_reached if self._cluster.is_own else super().dead_end()

    def _is_final(self, pod: Stuck) -> bool:
        """The kubelet tries a mount again only every two minutes, so its last word may be out of date."""
        if pod.on == "image" or "hostPath type check failed" in pod.message:
            return True
        return any(not self._exists(kind, name) for kind, name in _missing_objects([pod.message]))

    def _exists(self, kind: Kind, name: str) -> bool:
        try:
            return bool(self._cluster.api.find(kind, self._cluster.namespace, name))
        except ApiError:
            return True

    def _explained(self, pod: Stuck) -> str:
        words = last_words(self._cluster.api, pod.pod, pod.container) if pod.on == "crash" else ""
        return f"{pod}, after logging: {words}" if words else str(pod)


def _missing_objects(complaints: Collection[str]) -> list[tuple[Kind, str]]:
    found = [match for complaint in complaints for match in _NOT_FOUND.findall(complaint)]
    return [(SECRET if kind.lower() == "secret" else CONFIG_MAP, name) for kind, name in found]


def _is_outdated(stuck: Stuck, state: State) -> bool:
    """Whether the pod is of an older template. A controller may take minutes to replace it."""
    owners = [state.find(DAEMON_SET, state.namespace, owner["name"]) for owner in owners_of(stuck.pod)]
    generation = labels_of(stuck.pod).get("pod-template-generation")
    return any(
        owner["metadata"].get("annotations", {}).get("deprecated.daemonset.template.generation", generation)
        != generation
        for owner in owners
        if owner
    )


def _activity(state: State, stuck: Collection[Stuck]) -> object:
    names = {name_of(pod.pod) for pod in stuck}
    others = {name_of(pod): (runs(pod), pod_problem(pod)) for pod in state.ours(POD) if name_of(pod) not in names}
    is_leaving = any(map(is_terminating, state.ours(POD))) and time.monotonic()
    return names, others, is_leaving, [resource["metadata"]["generation"] for resource in resources_in(state)]
