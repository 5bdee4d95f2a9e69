"""A pod's status, as a kubelet writes it."""

import secrets
from collections.abc import Callable

from conformance.clusters.simulated.node import timestamp
from conformance.kube.api import Object
from conformance.kube.objects import all_containers, all_statuses

_TERMINATED = 143  # the exit code after SIGTERM


class PodStatus:
    def __init__(self, pod: Object, host_address: str, address: str, changed: Callable[[], None]) -> None:
        self.has_sandbox, self.ending = False, ""  # the last phase, once it is reached
        self._pod, self._changed = pod, changed
        self._fixed = {"hostIP": host_address, "podIP": address, "podIPs": [{"ip": address}], "startTime": timestamp()}
        self._since: dict[tuple[str, bool], str] = {}
        reason = "PodInitializing" if pod["spec"].get("initContainers") else "ContainerCreating"
        earlier = {status["name"]: status["restartCount"] + 1 for status in all_statuses(pod)}  # before a reboot
        self.containers: dict[str, Object] = {
            container["name"]: {"name": container["name"], "image": container["image"], "imageID": "", "ready": False}
            | {"started": False, "restartCount": earlier.get(container["name"], 0)}
            | {"state": {"waiting": {"reason": reason}}}
            for container in all_containers(pod)
        }

    def waits(self, name: str, reason: str, message: str = "") -> None:
        self._enter(name, {"waiting": {"reason": reason, "message": message}})

    def starts(self, name: str) -> None:
        status = self.containers[name]
        status["restartCount"] += "containerID" in status
        status["containerID"] = f"simulated://{secrets.token_hex(16)}"
        self._enter(name, {"running": {"startedAt": timestamp()}})

    def is_ready(self, name: str) -> None:
        self.containers[name] |= {"ready": True, "started": True}
        self._changed()

    def ends(self, name: str, code: int) -> None:
        ended = {"exitCode": code, "reason": "Error" if code else "Completed", "finishedAt": timestamp()}
        self._enter(name, {"terminated": ended | {"containerID": self.containers[name]["containerID"]}})

    def terminates(self) -> None:
        for name in [name for name, status in self.containers.items() if "running" in status["state"]]:
            self.ends(name, _TERMINATED)
        self.ending = self.ending or "Failed"
        self._changed()

    @property
    def content(self) -> Object:
        init, main = (
            [self.containers[container["name"]] for container in self._pod["spec"].get(key, ())]
            for key in ("initContainers", "containers")
        )
        is_initialized, is_ready = (all(status["ready"] for status in statuses) for statuses in (init, main))
        conditions = {"PodReadyToStartContainers": self.has_sandbox, "Initialized": is_initialized}
        conditions |= {"Ready": is_ready, "ContainersReady": is_ready, "PodScheduled": True}
        self._since = {pair: self._since.get(pair) or timestamp() for pair in conditions.items()}
        return self._fixed | {
            "phase": self.ending or ("Running" if all("containerID" in status for status in main) else "Pending"),
            "conditions": [
                {"type": name, "status": str(holds), "lastTransitionTime": since}
                for (name, holds), since in self._since.items()
            ],
            "initContainerStatuses": init,
            "containerStatuses": main,
        }

    def _enter(self, name: str, state: Object) -> None:
        status = self.containers[name]
        if "terminated" in status["state"]:
            status["lastState"] = status["state"]
        status |= {"state": state, "ready": False, "started": False}
        self._changed()
