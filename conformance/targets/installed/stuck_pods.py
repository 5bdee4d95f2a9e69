"""Why a pod does not run, in the words of the kubelet and the scheduler."""

from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import shorten
from typing import Literal

from conformance.kube.api import EVENT, POD, Object
from conformance.kube.objects import all_containers, all_statuses, has_ended, is_terminating, name_of
from conformance.timeline.state import State

_NO_IMAGE = ("ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff", "InvalidImageName")
_NO_CONTAINER = ("CreateContainerConfigError", "CreateContainerError")
_OF_THE_SANDBOX = ("FailedMount", "FailedCreatePodSandBox", "FailedPrepareDynamicResources")
_MAX_MESSAGE = 400


@dataclass(frozen=True)
class Stuck:
    pod: Object
    on: Literal["scheduling", "sandbox", "image", "configuration", "crash"]
    message: str
    container: str = ""
    image: str = ""
    exit_code: int = 0
    restarts: int = 0

    def __str__(self) -> str:
        subject = f"{self.container} of {name_of(self.pod)}" if self.container else name_of(self.pod)
        return f"{subject} {shorten(self.message, _MAX_MESSAGE, break_on_hyphens=False)}"


def stuck_pods(state: State) -> list[Stuck]:
    events = {
        event["involvedObject"].get("uid"): event
        for event in sorted(state.ours(EVENT), key=lambda event: event.get("lastTimestamp") or "")
        if event.get("reason") in _OF_THE_SANDBOX
    }
    pods = [pod for pod in state.ours(POD) if not (is_terminating(pod) or has_ended(pod))]
    return [stuck for pod in pods for stuck in _causes(pod, events.get(pod["metadata"]["uid"]))]


def _causes(pod: Object, event: Object | None) -> Iterator[Stuck]:
    conditions = {condition["type"]: condition for condition in pod["status"].get("conditions", [])}
    if (scheduled := conditions.get("PodScheduled", {})).get("status") == "False":
        yield Stuck(pod, "scheduling", f"cannot be scheduled: {scheduled.get('message')}")
    has_sandbox = conditions.get("PodReadyToStartContainers", {}).get("status") == "True"
    if event and not has_sandbox and not any("containerID" in status for status in all_statuses(pod)):
        yield Stuck(pod, "sandbox", f"cannot start: {event.get('message')}")
    images = {container["name"]: container.get("image", "") for container in all_containers(pod)}
    for status in (status for status in all_statuses(pod) if not status["ready"]):
        name, waiting = status["name"], status["state"].get("waiting", {})
        ended = status["state"].get("terminated") or status.get("lastState", {}).get("terminated", {})
        if waiting.get("reason") in _NO_IMAGE:
            yield Stuck(pod, "image", f"cannot get its image {images.get(name)}", name, images.get(name, ""))
        elif waiting.get("reason") in _NO_CONTAINER:
            yield Stuck(pod, "configuration", f"cannot be created: {waiting.get('message')}", name)
        elif code := ended.get("exitCode"):
            said = f": {ended['message']}" if ended.get("message") else ""
            yield Stuck(
                pod, "crash", f"exits with {code}{said}", name, images.get(name, ""), code, status["restartCount"]
            )
