"""ComputeDomains, and the objects that their controller makes for them."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from conformance.clusters.cluster import Cluster
from conformance.images.base import PAUSE_IMAGE
from conformance.kube.api import DAEMON_SET, Kind, Object
from conformance.kube.objects import is_terminating, name_of
from conformance.targets.nvidia.workloads import USERS_NAMESPACE
from conformance.targets.setups import CONTROLLER_SETTINGS, NAMESPACE
from conformance.targets.target import DRA_DRIVER, reference_for
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

COMPUTE_DOMAIN = Kind("ComputeDomain", "resource.nvidia.com/v1beta1", "computedomains")
CLAIM_TEMPLATE = Kind("ResourceClaimTemplate", "resource.k8s.io/v1", "resourceclaimtemplates")
DOMAIN_LABEL = "resource.nvidia.com/computeDomain"


class ComputeDomain:
    """It exists for as long as its block runs. No workload joins it, so its daemons get no pods."""

    def __init__(self, cluster: Cluster, timeline: Timeline) -> None:
        self._api, self._timeline = cluster.api, timeline
        self._name, self._uid = f"domain-{secrets.token_hex(2)}", ""

    def __enter__(self) -> Self:
        with self._timeline.step(f"Create the ComputeDomain {self._name}"):
            self._timeline.watch([COMPUTE_DOMAIN, CLAIM_TEMPLATE])
            spec = {"numNodes": 1, "channel": {"resourceClaimTemplate": {"name": f"{self._name}-channel"}}}
            made = self._api.create(COMPUTE_DOMAIN, USERS_NAMESPACE, {"metadata": {"name": self._name}, "spec": spec})
            self._timeline.written(COMPUTE_DOMAIN, made)
            self._uid = made["metadata"]["uid"]
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if not (error_type and self._timeline.keeps_faults):
            self._api.delete(COMPUTE_DOMAIN, USERS_NAMESPACE, self._name)

    def delete(self) -> None:
        with self._timeline.step(f"Delete the ComputeDomain {self._name}"):
            self._api.delete(COMPUTE_DOMAIN, USERS_NAMESPACE, self._name)

    @property
    def has_its_objects(self) -> Check:
        def look(state: State) -> Finding:
            daemons = self._labelled(state, DAEMON_SET, NAMESPACE)
            templates = self._labelled(state, CLAIM_TEMPLATE, NAMESPACE)
            channels = self._labelled(state, CLAIM_TEMPLATE, USERS_NAMESPACE)
            used = [
                claim.get("resourceClaimTemplateName")
                for daemon_set in daemons
                for claim in _pod(daemon_set)["resourceClaims"]
            ]
            is_whole = len(daemons) == 1 and used == list(map(name_of, templates))
            is_whole &= list(map(name_of, channels)) == [f"{self._name}-channel"]
            return Finding(is_whole, _listed(self._objects(state)))

        return Check(f"{self._name} has exactly one DaemonSet, with its claim template, and one for workloads", look)

    def keeps_its_objects(self) -> Check:
        def identities(state: State) -> list[tuple[str, bool]]:
            return [(found["metadata"]["uid"], is_terminating(found)) for found in self._objects(state)]

        before = identities(self._timeline.state)

        def look(state: State) -> Finding:
            return Finding(identities(state) == before, _listed(self._objects(state)))

        return Check(f"{self._name} keeps its objects and gets no more", look)

    @property
    def is_gone(self) -> Check:
        def look(state: State) -> Finding:
            left = [*filter(None, [state.find(COMPUTE_DOMAIN, USERS_NAMESPACE, self._name)]), *self._objects(state)]
            return Finding(not left, _listed(left))

        return Check(f"{self._name} and its objects are gone", look)

    @property
    def daemon_is_configured(self) -> Check:
        wanted = {
            "image": reference_for(DRA_DRIVER),
            "LOG_VERBOSITY": CONTROLLER_SETTINGS["LOG_VERBOSITY_CD_DAEMON"],
            "MAX_NODES_PER_IMEX_DOMAIN": CONTROLLER_SETTINGS["MAX_NODES_PER_IMEX_DOMAIN"],
        }

        def described(settings: Object) -> str:
            return ", ".join(f"{key}={settings.get(key)}" for key in wanted)

        def look(state: State) -> Finding:
            boxes = [_pod(daemon_set)["containers"][0] for daemon_set in self._labelled(state, DAEMON_SET, NAMESPACE)]
            actual = [
                box | {variable["name"]: variable.get("value") for variable in box.get("env", [])} for box in boxes
            ]
            seen = "; ".join(map(described, actual))
            return Finding(seen == described(wanted), seen or f"there is no such DaemonSet in {NAMESPACE}")

        return Check(f"its daemon runs in {NAMESPACE} with {described(wanted)}", look)

    @contextmanager
    def leftover_daemon(self, namespace: str) -> Iterator[Check]:
        """A DaemonSet for this domain, as an installation in that namespace would have left. The check: it is there."""
        labels = {DOMAIN_LABEL: self._uid}
        pod = {"nodeSelector": labels, "containers": [{"name": "daemon", "image": PAUSE_IMAGE}]}
        spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
        body = {"metadata": {"name": self._name, "labels": labels}, "spec": spec}
        self._timeline.written(DAEMON_SET, self._api.create(DAEMON_SET, namespace, body))

        def look(state: State) -> Finding:
            is_there = any(
                not is_terminating(daemon_set) for daemon_set in self._labelled(state, DAEMON_SET, namespace)
            )
            return Finding(is_there, f"its DaemonSet in {namespace} {'is still there' if is_there else 'was deleted'}")

        try:
            yield Check(f"its DaemonSet in {namespace} stays", look)
        finally:
            self._api.delete(DAEMON_SET, namespace, self._name)

    def _objects(self, state: State) -> list[Object]:
        return [*self._labelled(state, DAEMON_SET, NAMESPACE), *self._labelled(state, CLAIM_TEMPLATE)]

    def _labelled(self, state: State, kind: Kind, namespace: str | None = None) -> list[Object]:
        return [
            found
            for found in state.all(kind, namespace)
            if found["metadata"].get("labels", {}).get(DOMAIN_LABEL) == self._uid
        ]


def _pod(daemon_set: Object) -> Object:
    return {"resourceClaims": [], **daemon_set["spec"]["template"]["spec"]}


def _listed(objects: list[Object]) -> str:
    return (
        ", ".join(f"{found['kind']} {found['metadata']['namespace']}/{name_of(found)}" for found in objects)
        or "nothing"
    )
