"""Whether a status tells the truth."""

from collections.abc import Iterator

from conformance.clusters.api import DAEMON_SET, NODE, POD, Object
from conformance.invariants.history import RESOURCES, History
from conformance.invariants.invariant import Invariant, Offence, lasting
from conformance.reporting.results import Level, slug
from conformance.targets.driver import DONE, is_driver, stage_of
from conformance.targets.nodes import gpu_nodes, module_of
from conformance.targets.pod_status import is_terminating, labels_of, name_of, node_of, owners_of, pod_problem
from conformance.targets.resources import condition_of, describe_status, resources_in, summary_of
from conformance.targets.setups import Feature
from conformance.timeline.state import State

_OWN_WORD_SECONDS = 5  # between two writes of one reconcile, or two probes
_REACTION_SECONDS = 15
_KINDS = (POD, NODE, DAEMON_SET, *(feature.kind for feature in Feature))


def _look(state: State) -> Iterator[Offence]:
    for resource in (each for each in resources_in(state) if each.get("status") and not is_terminating(each)):
        kind, title = resource["kind"].lower(), f"{resource['kind']} {name_of(resource)}"
        word, is_ready, _ = summary_of(resource["status"])
        if (word, is_ready) in (("ready", "False"), ("notReady", "True")):
            seen = f"{title} {describe_status(resource)}"
            reason = condition_of(resource["status"], "Error" if word == "ready" else "Ready").get("reason")
            yield Offence(f"{kind}-{slug(f'{word} despite {reason}')}", seen, subject=title, allowed=_OWN_WORD_SECONDS)
        elif word == "ready":
            for name, seen, level in _reasons_against_ready(resource, state):
                name, seen = f"{kind}-ready-{name}", f"{title} is ready while {seen}"
                yield Offence(name, seen, level, subject=title, allowed=_REACTION_SECONDS, takes_a_reconcile=True)
    for pod in filter(is_driver, state.ours(POD)):
        if not pod_problem(pod) and _lacks_module(node_of(pod), state):
            seen = f"{name_of(pod)} is ready while the module is not loaded"
            yield Offence("driver-ready-without-module", seen, subject=name_of(pod), allowed=_OWN_WORD_SECONDS)


def _reasons_against_ready(resource: Object, state: State) -> Iterator[tuple[str, str, Level]]:
    for daemon_set in state.ours(DAEMON_SET):
        is_own = any(owner["uid"] == resource["metadata"]["uid"] for owner in owners_of(daemon_set))
        wanted, ready, updated = (
            daemon_set["status"].get(key, 0)
            for key in ("desiredNumberScheduled", "numberReady", "updatedNumberScheduled")
        )
        if is_own and ready < wanted:
            yield "with-unready-pods", f"{name_of(daemon_set)} has {ready} of {wanted} pods ready", "required"
        if is_own and updated < wanted:
            yield "with-outdated-pods", f"{name_of(daemon_set)} has {updated} of {wanted} pods updated", "required"
        is_policy = resource["kind"] == Feature.CLUSTER_POLICY.kind.name
        if is_policy and is_driver(daemon_set["spec"]["template"]) and min(ready, updated) < wanted:
            for node in (each for each in gpu_nodes(state) if stage_of(each) != DONE):
                yield "during-upgrade", f"{name_of(node)} is at {stage_of(node)}", "required"
    for node in gpu_nodes(state) if resource["kind"] != Feature.NVIDIA_DRIVER.kind.name else ():
        is_meant = labels_of(node).get("nvidia.com/gpu.deploy.driver") == "true" and not node["spec"].get("taints")
        if is_meant and _lacks_module(name_of(node), state):
            yield "without-module", f"{name_of(node)} has no module loaded", "advisory"


def _lacks_module(node: str, state: State) -> bool:
    return not state.observations.get(module_of(node), {}).get("loaded", True)


def _has_a_status(history: History) -> bool:
    has_journal = any("at" in observation for observation in history.of_type("observation"))
    has_driver = has_journal and any(map(is_driver, history.ours(POD)))
    return has_driver or any(resource.get("status") for resource in history.versions(*RESOURCES))


STATUS_TRUTH = Invariant(
    "status-truth",
    "A status MUST agree with its conditions, with its pods and their revisions, and with the node's real state.",
    lambda history: lasting(history, _KINDS, _look),
    awaits_operator=True,
    applies=_has_a_status,
)
