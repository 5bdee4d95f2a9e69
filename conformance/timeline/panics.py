"""Finds Go panics in logs. A controller recovers from its own, so no restart shows them."""

import re
import threading
from contextlib import suppress
from urllib.parse import urlencode

from conformance.clusters.api import POD, Api, ApiError, Object
from conformance.timeline.recorder import Recorder

PANIC = re.compile(rb"Observed a panic|^panic: |^fatal error: |\bpanic serving ")
_PANIC_EXIT_CODE = 2
_MAX_LINE = 1500


class Panics:
    """It follows the logs of Deployments, and reads that of any other container which ends as a panic does."""

    def __init__(self, api: Api, recorder: Recorder) -> None:
        self._api, self._recorder, self._namespace = api, recorder, recorder.namespace
        self._taken: set[str] = set()

    def start(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        position = 0
        while not self._recorder.stops_within(0):
            self._recorder.wait_for_more(position, 1)
            entries = self._recorder.entries[position:]
            position += len(entries)
            for changed in (entry["object"] for entry in entries if entry["type"] == "object"):
                if changed["kind"] == POD.name and changed["metadata"]["namespace"] == self._namespace:
                    self._look_at(changed)

    def _look_at(self, pod: Object) -> None:
        is_controller = "pod-template-hash" in pod["metadata"].get("labels", {})
        for status in [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]:
            if is_controller and "running" in status["state"]:
                self._take(status["containerID"], pod, status["name"], follow="true")
            for state, previous in (("state", "false"), ("lastState", "true")):
                if (ended := status.get(state, {}).get("terminated", {})).get("exitCode") == _PANIC_EXIT_CODE:
                    self._take(ended.get("containerID", ""), pod, status["name"], previous=previous)

    def _take(self, run: str, pod: Object, container: str, **options: str) -> None:
        if run not in self._taken:
            self._taken.add(run)
            threading.Thread(
                target=self._read, args=(run, pod["metadata"]["name"], container, options), daemon=True
            ).start()

    def _read(self, run: str, pod: str, container: str, options: dict[str, str]) -> None:
        """A log that breaks off, as when the kubelet restarts, is read again for as long as its container runs."""
        path = f"{POD.path(self._namespace, pod)}/log?{urlencode({'container': container, **options})}"
        reported = 0
        while True:
            with suppress(ApiError):
                for number, line in enumerate(filter(PANIC.search, self._api.lines(path)), start=1):
                    if number > reported:
                        reported, text = number, line[:_MAX_LINE].decode(errors="replace").strip()
                        self._recorder.add("panic", pod=pod, container=container, line=text)
            if "follow" not in options or self._recorder.stops_within(2) or not self._still_runs(run, pod):
                self._taken -= {run} if "follow" in options and not reported else set()
                return

    def _still_runs(self, run: str, pod: str) -> bool:
        with suppress(ApiError):
            statuses = self._api.get(POD, self._namespace, pod)["status"].get("containerStatuses", [])
            return any(each.get("containerID") == run and "running" in each["state"] for each in statuses)
        return False
