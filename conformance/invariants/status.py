"""Whether a status tells the truth."""

from collections.abc import Iterator

from conformance.invariants.history import MODULE, RESOURCES, Change, History
from conformance.invariants.index import Index, Row
from conformance.invariants.invariant import Invariant, Offence, Review, lasting, template_of
from conformance.kube.api import DAEMON_SET, NODE, POD, Object
from conformance.kube.objects import is_terminating, labels_of, name_of, node_of, owners_of, pod_problem
from conformance.targets.installed.resources import condition_of, describe_status, summary_of
from conformance.targets.nvidia.driver import DONE, is_driver, stage_of
from conformance.targets.nvidia.nodes import module_of
from conformance.targets.setups import Feature
from conformance.verdicts import Level, slug

_OWN_WORD_SECONDS = 5  # between two writes of one reconcile, or two probes
_REACTION_SECONDS = 15
_KINDS = (POD, NODE, DAEMON_SET, *RESOURCES)
_UNREADY, _OUTDATED = "with-unready-pods", "with-outdated-pods"
_UPGRADING, _WITHOUT_MODULE, _DRIVER_LAGS = "during-upgrade", "without-module", "a driver lags"


class _Statuses:
    def __init__(self, history: History) -> None:
        self._history = history
        self._resources: dict[Row, Object] = {}  # by kind and name
        self._facts = Index()  # that speak against `ready`, by topic
        self._readers = Index()  # the resources, by the topics that concern them
        self._ready_drivers, self._driver_nodes = Index(), Index()  # by their module
        self._unloaded: set[str] = set()

    def review(self, change: Change) -> Iterator[Review]:
        name, now = change.name, change.now
        topics: list[str] = []
        if change.kind == POD.name:
            modules = [module_of(node_of(now))] if now and is_driver(now) and not pod_problem(now) else []
            if self._ready_drivers.put(name, [(module, (name,)) for module in modules]):
                yield _review_driver(name, not self._unloaded.isdisjoint(modules))
        elif change.kind == MODULE:
            (self._unloaded.discard if (now or {}).get("loaded", True) else self._unloaded.add)(name)
            yield from (_review_driver(pod, name in self._unloaded) for (pod,) in self._ready_drivers[name])
            topics = self._match_module(name)
        elif change.kind == NODE.name:
            topics = self._put_node(name, self._history.gpu_node(change))
        elif change.kind == DAEMON_SET.name:
            topics = self._facts.put((change.kind, name), _facts_of(now) if now else ())
        else:
            resource = change.kind, name
            self._resources[resource] = now or {}
            self._readers.put(resource, [(topic, resource) for topic in (_topics_of(now) if now else ())])
            yield resource, self._look(now or {})
        if topics:
            for reader in sorted({reader for topic in topics for reader in self._readers[topic]}):
                yield reader, self._look(self._resources[reader])

    def _put_node(self, name: str, node: Object | None) -> list[str]:
        stage = stage_of(node) if node else DONE
        is_tainted = node and node.get("spec", {}).get("taints")
        is_meant = node and labels_of(node).get("nvidia.com/gpu.deploy.driver") == "true" and not is_tainted
        self._driver_nodes.put(name, [(module_of(name), (name,))] if is_meant else [])
        facts = [(_UPGRADING, (name, f"is at {stage}"))] if stage != DONE else []
        return self._facts.put((NODE.name, name), facts) + self._match_module(module_of(name))

    def _match_module(self, module: str) -> list[str]:
        nodes = self._driver_nodes[module] if module in self._unloaded else ()
        return self._facts.put(module, [(_WITHOUT_MODULE, (node, "has no module loaded")) for (node,) in nodes])

    def _look(self, resource: Object) -> Iterator[Offence]:
        if not resource.get("status") or is_terminating(resource):
            return
        kind, title = resource["kind"].lower(), f"{resource['kind']} {name_of(resource)}"
        word, is_ready, _ = summary_of(resource["status"])
        if (word, is_ready) in (("ready", "False"), ("notReady", "True")):
            seen = f"{title} {describe_status(resource)}"
            reason = condition_of(resource["status"], "Error" if word == "ready" else "Ready").get("reason")
            yield Offence(f"{kind}-{slug(f'{word} despite {reason}')}", seen, subject=title, allowed=_OWN_WORD_SECONDS)
        elif word == "ready":
            for topic in _topics_of(resource):
                # The label lags behind a finished upgrade.
                is_reason = topic != _DRIVER_LAGS and (topic != _UPGRADING or self._facts[_DRIVER_LAGS])
                for fact in self._facts[topic][-1:] if is_reason else ():
                    name, seen = f"{kind}-ready-{topic.split()[0]}", f"{title} is ready while {' '.join(fact)}"
                    level: Level = "advisory" if topic == _WITHOUT_MODULE else "required"
                    yield Offence(name, seen, level, subject=title, allowed=_REACTION_SECONDS, takes_a_reconcile=True)


def _topics_of(resource: Object) -> list[str]:
    topics = [f"{topic} {resource['metadata']['uid']}" for topic in (_UNREADY, _OUTDATED)]
    if resource["kind"] == Feature.CLUSTER_POLICY.kind.name:
        topics += [_DRIVER_LAGS, _UPGRADING]
    return topics if resource["kind"] == Feature.NVIDIA_DRIVER.kind.name else [*topics, _WITHOUT_MODULE]


def _facts_of(daemon_set: Object) -> Iterator[tuple[str, Row]]:
    name, status = name_of(daemon_set), daemon_set.get("status", {})
    wanted, ready, updated = (
        status.get(key, 0) for key in ("desiredNumberScheduled", "numberReady", "updatedNumberScheduled")
    )
    for owner in owners_of(daemon_set):
        if ready < wanted:
            yield f"{_UNREADY} {owner['uid']}", (name, f"has {ready} of {wanted} pods ready")
        if updated < wanted:
            yield f"{_OUTDATED} {owner['uid']}", (name, f"has {updated} of {wanted} pods updated")
    if min(ready, updated) < wanted and is_driver(template_of(daemon_set)):
        yield _DRIVER_LAGS, (name,)


def _review_driver(pod: str, lacks_module: bool) -> Review:
    seen = f"{pod} is ready while the module is not loaded"
    offence = Offence("driver-ready-without-module", seen, subject=pod, allowed=_OWN_WORD_SECONDS)
    return pod, [offence] if lacks_module else []


def _has_a_status(history: History) -> bool:
    has_journal = any("at" in observation for observation in history.of_type("observation"))
    has_driver = has_journal and any(map(is_driver, history.ours(POD)))
    return has_driver or any(resource.get("status") for resource in history.versions(*RESOURCES))


STATUS_TRUTH = Invariant(
    "status-truth",
    "A status MUST agree with its conditions, with its pods and their revisions, and with the node's real state.",
    lambda history: lasting(history, history.replay(_KINDS, with_modules=True), _Statuses(history).review),
    awaits_operator=True,
    applies=_has_a_status,
)
