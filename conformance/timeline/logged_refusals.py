"""Without an audit log, refusals are taken from what the target's programs logged."""

import math
import re
from urllib.parse import urlencode

from conformance.clusters.api import POD, ApiError
from conformance.clusters.cluster import Cluster
from conformance.timeline.recorder import Recorder

REFUSAL = re.compile(r'User \\*"system:serviceaccount:([\w.:-]+)\\*" cannot (\w+) resource \\*"([\w/]+)')
_MAX_BYTES = 5_000_000


class LoggedRefusals:
    def __init__(self, cluster: Cluster, recorder: Recorder) -> None:
        self._cluster, self._recorder = cluster, recorder

    def collect(self, since: float) -> None:
        """It reads one pod of each workload."""
        api, namespace, now = self._cluster.api, self._cluster.namespace, self._recorder.now()
        pods = {each["metadata"].get("generateName", ""): each for each in api.get(POD, namespace)["items"]}
        for pod in pods.values():
            name = pod["metadata"]["name"]
            for container in pod["spec"]["containers"]:
                query = {
                    "container": container["name"],
                    "sinceSeconds": math.ceil(now - since),
                    "limitBytes": _MAX_BYTES,
                }
                for account, verb, resource in set(REFUSAL.findall(self._log(name, query))):
                    about = {"account": account, "pod": name, "verb": verb, "resource": resource, "name": ""}
                    self._recorder.add("request", at=round(now, 3), **about, code=403, forbidden=True)
        self._recorder.add("audited", source="logs")

    def _log(self, pod: str, query: dict[str, object]) -> str:
        try:
            return self._cluster.api.text(f"{POD.path(self._cluster.namespace, pod)}/log?{urlencode(query)}")
        except ApiError as error:
            if error.status not in (400, 404):  # it has not started, or is gone
                raise
            return ""
