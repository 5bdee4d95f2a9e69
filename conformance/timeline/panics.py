"""Finds Go panics in logs. A controller recovers from its own, so no restart shows them."""

import math
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import urlencode

from conformance.kube.api import POD, Api, ApiError, Object
from conformance.kube.managed import ManagedApi
from conformance.timeline.recorder import Recorder

PANIC = re.compile(rb"Observed a panic|^panic: |^fatal error: |\bpanic serving ")
_FRAME = re.compile(rb"(?!runtime\.)\S+\.\w+\(.*\)\s*")  # of a stack trace, outside Go itself
_PANIC_EXIT_CODE = 2
_MAX_LINE = 1500
_ANSWER_SECONDS = 10
_GONE = (400, 404)


@dataclass
class _Log:
    """Of one run of a container."""

    pod: str
    container: str
    options: dict[str, str]
    is_running: bool
    problem: str = "no answer"  # for as long as it is not being read
    was_opened: bool = False
    is_awaited: bool = True  # an answer may still come soon


class Panics:
    """It follows the logs of Deployments, and reads that of any other container which ends as a panic does."""

    def __init__(self, api: Api, recorder: Recorder, since: float | None = None) -> None:
        """With `since`, by the recorder's clock, what was logged earlier does not count."""
        self._api, self._recorder, self._namespace, self._since = api, recorder, recorder.namespace, since
        self._logs: dict[str, _Log] = {}
        self._ended: set[str] = set()
        self._position = 0
        self._changed = threading.Condition()

    def start(self) -> None:
        self._look_at_news(are_old=self._since is not None)
        threading.Thread(target=self._watch, daemon=True).start()

    def unread(self, may_break_off: bool = False) -> list[str]:
        """Why logs that might hold a panic have not been read. One `may_break_off` where our faults end nodes."""

        def missing() -> list[_Log]:
            wanted = (log for log in self._logs.values() if log.is_running or "follow" not in log.options)
            return [log for log in wanted if log.problem and not (may_break_off and log.was_opened)]

        self._look_at_news()
        with self._changed:
            self._changed.wait_for(lambda: not any(log.is_awaited for log in missing()), _ANSWER_SECONDS)
            for log in (unread := missing()):
                log.is_awaited = False
            self._logs = {run: log for run, log in self._logs.items() if log.is_running}  # the others are told once
            return [f"{log.pod}: {log.problem}" for log in unread]

    def _watch(self) -> None:
        while not self._recorder.stops_within(0):
            self._recorder.wait_for_more(self._position, 1)
            self._look_at_news()

    def _look_at_news(self, are_old: bool = False) -> None:
        with self._changed:
            entries = self._recorder.entries[self._position :]
            self._position += len(entries)
            for entry in (entry for entry in entries if entry["type"] == "object"):
                changed = entry["object"]
                if changed["kind"] == POD.name and changed["metadata"]["namespace"] == self._namespace:
                    self._look_at(changed, entry["change"] == "DELETED", are_old)
            self._changed.notify_all()

    def _look_at(self, pod: Object, is_deleted: bool, is_old: bool) -> None:
        name, is_controller = pod["metadata"]["name"], "pod-template-hash" in pod["metadata"].get("labels", {})
        statuses = [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]
        running = {status["containerID"]: status["name"] for status in statuses if "running" in status["state"]}
        stays = not (is_deleted or "deletionTimestamp" in pod["metadata"])
        for run, log in self._logs.items():
            if log.pod == name and not (stays and run in running):
                log.is_running = False
                self._ended |= set() if log.problem else {run}  # its stream gives the rest
        for run, container in running.items() if is_controller and stays else ():
            if run not in self._logs:
                self._take(run, _Log(name, container, {"follow": "true"}, is_running=True))
        for status in statuses:
            for state, previous in (("state", "false"), ("lastState", "true")):
                ended = status.get(state, {}).get("terminated", {})
                if (
                    ended.get("exitCode") == _PANIC_EXIT_CODE
                    and (run := ended.get("containerID", "")) not in self._ended
                ):
                    self._ended.add(run)
                    if not is_old:
                        self._take(run, _Log(name, status["name"], {"previous": previous}, is_running=False))

    def _take(self, run: str, log: _Log) -> None:
        self._logs[run] = log
        threading.Thread(target=self._read, args=(log,), daemon=True).start()

    def _read(self, log: _Log) -> None:
        """A log that breaks off, as when the kubelet restarts, is read again for as long as its container runs."""
        reported, is_managed, is_behind = 0, isinstance(self._api, ManagedApi), False

        def scan(lines: Iterable[bytes]) -> None:
            nonlocal reported
            for number, (entry_type, line) in enumerate(_telling_lines(lines), start=1):
                if number > reported:
                    reported, text = number, line[:_MAX_LINE].decode(errors="replace").strip()
                    self._recorder.add(entry_type, pod=log.pod, container=log.container, line=text)

        while True:
            try:
                if is_behind:  # a stream does not say when it has made up for the break
                    scan(self._api.lines(self._path_of(log, {})))
                lines = self._api.lines(self._path_of(log, log.options))
                if "follow" in log.options:
                    log.was_opened = True
                    self._report(log, "")
                scan(lines)
                # A load balancer can end the stream as cleanly as the end of the container does.
                self._report(log, "the stream of its log ended" if is_managed and log.is_running else "")
            except ApiError as error:
                is_gone = error.status in _GONE and not log.is_running
                self._report(log, "" if is_gone else str(error), is_final=error.status in (401, 403))
            if not log.is_running or self._recorder.stops_within(2) or not log.is_running:
                return
            is_behind = is_managed

    def _report(self, log: _Log, problem: str, is_final: bool = False) -> None:
        with self._changed:
            log.is_awaited = log.is_running and not is_final and (log.is_awaited or not log.problem)
            log.problem = problem
            self._changed.notify_all()

    def _path_of(self, log: _Log, options: dict[str, str]) -> str:
        query: dict[str, object] = {"container": log.container, **options}
        if self._since is not None:  # as an age, since the node's clock may differ from ours
            query["sinceSeconds"] = max(1, math.ceil(self._recorder.now() - self._since))
        return f"{POD.path(self._namespace, log.pod)}/log?{urlencode(query)}"


def _telling_lines(lines: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    """Each panic, and where it came from if that is in a later line. The log itself may go with its pod."""
    lacks_origin = False
    for line in lines:
        if PANIC.search(line):
            lacks_origin = b"stacktrace" not in line
            yield "panic", line
        elif lacks_origin and _FRAME.fullmatch(line):
            lacks_origin = False
            yield "panic-origin", line
