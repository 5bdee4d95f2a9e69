"""Whether test pods got the GPUs that they asked for. A pod that found no free GPU is not judged."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations

from conformance.clusters.existing import RECORDS_NAMESPACE
from conformance.faults.sample_pods import SamplePod, SamplePods
from conformance.kube.api import RESOURCE_CLAIM, Object
from conformance.kube.objects import is_up, node_of
from conformance.oracles.nvidia.exports import attributions
from conformance.targets.installed.operand import Operand
from conformance.targets.installed.rollouts import all_problems
from conformance.targets.nvidia.gpu_requests import Sight, allocated_uuids
from conformance.targets.nvidia.slices import GPU_DRIVER, current_slices
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State


def sights(pods: SamplePods, state: State) -> list[tuple[SamplePod, Sight]]:
    return [(pod, sight) for pod, outcome in pods.outcomes(state) if (sight := Sight.of(outcome.get("printed", "")))]


def have_answered(pods: SamplePods) -> Check:
    def problems(state: State) -> Iterator[str]:
        for pod, outcome in pods.outcomes(state):
            is_done = "exit" in outcome if pod.command else Sight.of(outcome.get("printed", ""))
            if not (is_done or outcome.get("for_room")):
                yield f"on {pod.node}, {outcome.get('waiting') or f'{pod.name} has not finished'}"

    return _check("each pod that has room runs", pods, problems)


def cannot_start(pods: SamplePods) -> Check:
    def look(state: State) -> Finding:
        return Finding(any(outcome.get("is_final") for _, outcome in pods.outcomes(state)), "a pod has failed to start")

    return Check("a pod has failed to start", look, (pods.source,))


def have_room(pods: SamplePods) -> Check:
    def problems(state: State) -> Iterator[str]:
        return (outcome["waiting"] for _, outcome in pods.outcomes(state) if outcome.get("for_room"))

    return _check("each pod has room", pods, problems)


def without_room(pods: SamplePods, state: State, least: int) -> list[str]:
    """The devices of which fewer pods than that got one, each with the scheduler's reason."""
    placed = Counter(pod.offering for pod, outcome in pods.outcomes(state) if "printed" in outcome)
    refused = {pod.offering: outcome["waiting"] for pod, outcome in pods.outcomes(state) if "waiting" in outcome}
    return [f"{kind.name} on {kind.node} ({why})" for kind, why in refused.items() if kind and placed[kind] < least]


def see_their_gpus(pods: SamplePods) -> Check:
    def problems(state: State) -> Iterator[str]:
        slices = current_slices(state, GPU_DRIVER)
        for pod, sight in sights(pods, state):
            uuids = allocated_uuids(state.find(RESOURCE_CLAIM, RECORDS_NAMESPACE, pod.name), slices.get(pod.node, []))
            if pod.offering and (problem := sight.problem(pod.offering, pod.count, uuids)):
                yield f"on {pod.node}, {pod.name} {problem}"

    return _check("each pod sees exactly the GPUs that it asked for", pods, problems)


def see_none_unasked(pods: SamplePods) -> Check:
    def problems(state: State) -> Iterator[str]:
        for pod, sight in sights(pods, state):
            if not pod.offering and (seen := sight.gpus or sight.files):
                yield f"on {pod.node}, {pod.name} sees {', '.join(seen)}"

    return _check("a pod that asked for no GPU sees none", pods, problems)


def share_nothing(pods: SamplePods) -> Check:
    def problems(state: State) -> Iterator[str]:
        exclusive = [(pod, sight) for pod, sight in sights(pods, state) if pod.offering and not pod.offering.is_shared]
        for (one, first), (other, second) in combinations(exclusive, 2):
            if one.node == other.node and (both := first.devices & second.devices):
                yield f"on {one.node}, {one.name} and {other.name} both see {', '.join(sorted(both))}"

    return _check("no exclusive GPU is in two pods", pods, problems)


def succeed(pods: SamplePods) -> Check:
    def problems(state: State) -> Iterator[str]:
        for pod, outcome in pods.outcomes(state):
            if pod.command and outcome.get("exit"):
                yield f"on {pod.node}, it exited with {outcome['exit']}, after {outcome['printed'][-300:]!r}"

    return _check("the command succeeds", pods, problems)


def are_attributed(exporter: Operand, pods: SamplePods) -> Check:
    def read(state: State) -> Object:
        nodes, names = {pod.node for pod in pods.pods}, {pod.name for pod in pods.pods}
        pages = [attributions(exporter, pod) for pod in exporter.pods(state) if node_of(pod) in nodes and is_up(pod)]
        return {name: uuids for page in pages for name, uuids in page.items() if name in names}

    def problems(state: State) -> Iterator[str]:
        for pod, sight in sights(pods, state):
            if (uuids := state.observations[source.name].get(pod.name, [])) != sorted(sight.gpus):
                seen, attributed = (", ".join(found) or "no GPU" for found in (sight.gpus, uuids))
                yield f"on {pod.node}, {pod.name} sees {seen}, and the exporter gives it {attributed}"

    source = Source("the GPUs that the exporter attributes", read)
    return replace(_check("the exporter names the pod that sees each GPU", pods, problems), sources=(source,))


def _check(expected: str, pods: SamplePods, problems: Callable[[State], Iterator[str]]) -> Check:
    return Check(expected, lambda state: all_problems(problems(state), "so it is"), (pods.source,))
