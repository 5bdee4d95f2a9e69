"""Waits whose length comes from the liveness probes in force."""

from collections.abc import Iterator
from functools import reduce
from operator import and_

from conformance.kube.api import NODE, Object
from conformance.kube.metrics import samples
from conformance.kube.objects import container_statuses, name_of
from conformance.targets.installed.operand import Operand
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State

_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 10, 300


def restart_seconds(operand: Operand) -> float:
    """How long it may take, at worst, until a container that has just gone bad runs anew."""
    pods = operand.pods(operand.timeline.state)
    to_kill = [
        _seconds_for(probe, probe["failureThreshold"]) + pod["spec"]["terminationGracePeriodSeconds"]
        for pod in pods
        for _, probe in _probes(pod)
    ]
    restarts = max((status["restartCount"] for pod in pods for status in container_statuses(pod)), default=0)
    back_off = min(_LONGEST_BACK_OFF, _FIRST_BACK_OFF << restarts) if operand.cluster.shape.real_time else 0
    return float(max(to_kill, default=0) + back_off + operand.timeline.deadlines.restart)


def stays_up(*operands: Operand) -> None:
    """Nothing restarts while each liveness probe passes once more often than it would need to fail."""
    timeline = operands[0].timeline
    probes = {
        name: probe for operand in operands for pod in operand.pods(timeline.state) for name, probe in _probes(pod)
    }
    unbroken = reduce(and_, [operand.keeps_running() for operand in operands])
    with timeline.throughout(unbroken):
        if probes:
            longest = max(_seconds_for(probe, probe["failureThreshold"] + 2) for probe in probes.values())
            timeline.given(_have_passed(operands[0], probes), within=longest + timeline.deadlines.reaction)
        else:
            timeline.consistently(unbroken)


def _have_passed(operand: Operand, probes: dict[str, Object]) -> Check:
    def read(_: State) -> dict[str, int]:
        pages = [
            operand.cluster.api.text(NODE.path(name=node) + "/proxy/metrics/probes") for node in operand.cluster.nodes
        ]
        counts = {
            f"{probe.labels['pod']}/{probe.labels['container']}": int(probe.value)
            for probe in samples("".join(pages), "prober_probe_total")
            if (probe.labels["probe_type"], probe.labels["result"]) == ("Liveness", "successful")
        }
        return {name: counts.get(name, 0) for name in probes}

    source = Source("liveness successes", read)
    before = read(operand.timeline.state)

    def look(state: State) -> Finding:
        now = state.observations[source.name]
        passes = {name: now.get(name, before[name]) - before[name] for name in probes}
        enough = all(passes[name] > probe["failureThreshold"] for name, probe in probes.items())
        return Finding(enough, now.get("error") or f"successful probes: {passes}")

    return Check("the kubelet runs each liveness probe more often than it needs to kill", look, (source,))


def _probes(pod: Object) -> Iterator[tuple[str, Object]]:
    for container in pod["spec"]["containers"]:
        if "livenessProbe" in container:
            yield f"{name_of(pod)}/{container['name']}", container["livenessProbe"]


def _seconds_for(probe: Object, runs: int) -> int:
    return int(probe.get("initialDelaySeconds", 0) + runs * probe["periodSeconds"])
