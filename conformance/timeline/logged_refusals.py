"""Without an audit log, refusals are taken from what the target's programs logged."""

import math
import re
from collections.abc import Iterable
from urllib.parse import urlencode

from conformance.clusters.cluster import Cluster
from conformance.kube.api import NODE, POD, ApiError, Object
from conformance.timeline.recorder import Recorder
from conformance.timeline.state import State

REFUSAL = re.compile(r'User \\*"system:serviceaccount:([\w.:-]+)\\*" cannot (\w+) resource \\*"([\w/]+)')
_MAX_BYTES = 5_000_000


class LoggedRefusals:
    def __init__(self, cluster: Cluster, recorder: Recorder) -> None:
        self._cluster, self._recorder = cluster, recorder
        self._silence = ""  # a node that did not answer would cost its timeout after every scenario

    def collect(self, since: float) -> None:
        """It reads one pod of each workload that is being recorded."""
        try:
            if self._silence:
                raise ApiError(0, self._silence)
            self._collect(since)
        except ApiError as error:
            self._silence = str(error) if error.status in (0, 504) or "timeout" in str(error) else ""
            self._recorder.add("unread", what="logs", reason=str(error))
        else:
            self._recorder.add("audited", source="logs")

    def _collect(self, since: float) -> None:
        now = self._recorder.now()
        for pod in self._samples():
            name = pod["metadata"]["name"]
            for container in pod["spec"]["containers"]:
                query = {
                    "container": container["name"],
                    "sinceSeconds": max(1, math.ceil(self._recorder.now() - since)),
                    "limitBytes": _MAX_BYTES,
                }
                for account, verb, resource in set(REFUSAL.findall(self._log(name, query))):
                    about = {"account": account, "pod": name, "verb": verb, "resource": resource, "name": ""}
                    self._recorder.add("request", at=round(now, 3), **about, code=403, forbidden=True)

    def _samples(self) -> Iterable[Object]:
        state = State(self._cluster.namespace)
        for entry in self._recorder.entries[:]:
            state.apply(entry)
        pods = [pod for pod in state.ours(POD) if pod["status"].get("phase") not in ("Succeeded", "Failed")]
        lost = {node["metadata"]["name"] for node in state.all(NODE) if _is_lost(node)}
        readable = [pod for pod in pods if pod["spec"].get("nodeName") not in lost]
        return {pod["metadata"].get("generateName", pod["metadata"]["name"]): pod for pod in readable}.values()

    def _log(self, pod: str, query: dict[str, object]) -> str:
        try:
            return self._cluster.api.text(f"{POD.path(self._cluster.namespace, pod)}/log?{urlencode(query)}")
        except ApiError as error:
            if error.status not in (400, 404):  # it has not started, or is gone
                raise
            return ""


def _is_lost(node: Object) -> bool:
    conditions = node.get("status", {}).get("conditions", [])
    return any(condition["type"] == "Ready" and condition["status"] != "True" for condition in conditions)
