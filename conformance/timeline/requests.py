"""Copies the writes and refusals of service accounts from the audit log into the record."""

import json
from datetime import datetime

from conformance.clusters.cluster import Cluster
from conformance.kube.api import Object
from conformance.timeline.recorder import Recorder

_READS = ("get", "list", "watch")
_POD_NAME = "authentication.kubernetes.io/pod-name"


class Requests:
    def __init__(self, cluster: Cluster, recorder: Recorder) -> None:
        self._cluster, self._recorder, self._offset = cluster, recorder, 0
        self._refused: set[tuple[str, ...]] = set()

    def collect(self, since: float) -> None:
        if (log := self._cluster.audit_log(self._offset)) is None:
            return
        whole = log[: log.rfind(b"\n") + 1]
        self._offset += len(whole)
        for request in map(request_of, map(json.loads, whole.splitlines())):
            if self._matters(request) and request["at"] >= since:
                self._recorder.add("request", **request)
        self._recorder.add("audited")

    def _matters(self, request: Object) -> bool:
        """A read matters only if it is refused, or ends a refusal."""
        right = request["account"], request["verb"], request["resource"]
        was_refused = right in self._refused
        (self._refused.add if request["forbidden"] else self._refused.discard)(right)
        is_write = request["verb"] not in _READS and request["resource"] != "leases"
        return bool(request["forbidden"] or was_refused or is_write)


def request_of(event: Object) -> Object:
    about, status = event.get("objectRef", {}), event.get("responseStatus", {})
    is_denied = event.get("annotations", {}).get("authorization.k8s.io/decision") == "forbid"
    return {
        "at": round(datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp(), 3),
        "account": event["user"]["username"].removeprefix("system:serviceaccount:"),
        "pod": event["user"].get("extra", {}).get(_POD_NAME, [""])[0],
        "verb": event["verb"],
        "resource": "/".join(filter(None, [about.get("resource"), about.get("subresource")])) or event["requestURI"],
        "name": about.get("name", ""),
        "code": status.get("code", 0),
        "forbidden": is_denied or "attempting to grant RBAC" in status.get("message", ""),  # not an admission policy
    }
