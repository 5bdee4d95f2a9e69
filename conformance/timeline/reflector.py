"""Lists and watches one kind on an existing cluster, whose watches break, and says when the record suffered."""

import math
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from conformance.errors import Inconclusive
from conformance.kube.api import Api, ApiError, Kind, Object
from conformance.timeline.state import version_of

_WATCH_SECONDS = 50  # below the idle timeout of load balancers, and soon enough to notice one that has gone silent
_LATE_SECONDS = 1.0  # a longer delay would stretch what the invariants time
_REPLAY_SECONDS = 1.0  # for a resumed watch to send what was missed, or the 410 that follows its status 200
_PATIENCE_SECONDS = 20  # for a watch to come back, or to catch up
_PAUSES = (0, 0.1, 0.5, 1, 2, 5)
_LOOK_SECONDS = 0.05


class Sink(Protocol):
    def now(self) -> float: ...
    def add(self, entry_type: str, **fields: Any) -> None: ...
    def add_object(self, kind: Kind, change: str, changed: Object) -> None: ...
    def stops_within(self, seconds: float) -> bool: ...


@dataclass
class _Outage:
    since: float  # the last moment at which the record was known to be current
    noticed_at: float
    problem: ApiError
    resumed_at: float = math.inf
    is_reported: bool = False


class Reflector:
    def __init__(self, api: Api, kind: Kind, namespace: str, sink: Sink, changed: threading.Condition) -> None:
        """`changed` guards the sink and all reflectors."""
        self._api, self._kind, self._namespace, self._sink, self._changed = api, kind, namespace, sink, changed
        self.version = 0
        self._objects: dict[str, Object] = {}  # by uid
        self._current_at = sink.now()
        self._outage: _Outage | None = None
        self._is_quiet = False  # the last watch ran its time without so much as a bookmark

    def start(self) -> None:
        self._list()
        self._interrupt(self._sink.now(), ApiError(0, "it did not begin"))
        threading.Thread(target=self._follow, daemon=True).start()

    @property
    def is_watching(self) -> bool:
        return self._outage is None or self._sink.now() >= self._outage.resumed_at + _REPLAY_SECONDS

    def report_if_late(self) -> None:
        """An outage in which nothing changed and nothing was judged leaves no gap."""
        with self._changed:
            outage = None if self.is_watching else self._outage
            if outage and min(self._sink.now(), outage.resumed_at) - outage.since > _LATE_SECONDS:
                self._report(outage)

    def catch_up(self) -> None:
        """Return once the watch has delivered every object as the API now has it, and every deletion."""
        asked_at, listing = self._sink.now(), self._api.get(self._kind, self._namespace)
        listed = _versions(listing["items"])
        newest = max(listed.values(), default=0)
        with self._changed:
            unlisted = self._objects.keys() - listed.keys()
            gone = {uid for uid in unlisted if version_of(self._objects[uid]) <= version_of(listing)}
            self.wait_until(lambda: self.version >= newest and self._objects.keys().isdisjoint(gone))
            self._current_at = max(self._current_at, asked_at)

    def wait_until(self, has_arrived: Callable[[], bool]) -> None:
        """Wait for that and for an unbroken watch, or else leave a gap."""
        deadline = self._sink.now() + _PATIENCE_SECONDS
        with self._changed:
            while not (self.is_watching and has_arrived()):
                if self._is_lost or self._sink.now() >= deadline:
                    outage = None if self.is_watching else self._outage
                    outage = outage or self._interrupt(self._current_at, ApiError(0, "it fell behind"))
                    raise Inconclusive(f"the record has a gap: {self._report(outage)}")
                self._changed.wait(_LOOK_SECONDS)

    @property
    def _is_lost(self) -> bool:
        """Waiting for it is of no use, though it is still tried."""
        if self._outage is None or self._outage.resumed_at < math.inf:
            return False
        is_refused = self._outage.problem.status in (401, 403)
        return is_refused or self._sink.now() - self._outage.noticed_at >= _PATIENCE_SECONDS

    def _follow(self) -> None:
        failures, has_expired = 0, False
        while not self._sink.stops_within(_PAUSES[min(failures, len(_PAUSES) - 1)]):
            try:
                if has_expired:
                    self._list()
                    has_expired = False
                self._watch()
                since, problem = self._sink.now(), ApiError(0, "the server ended it")
            except ApiError as error:  # it may have been dead for a while
                since, problem = self._current_at, error
            with self._changed:
                failures = 0 if self.is_watching else failures + 1
                outage = self._interrupt(since, problem)
                has_expired |= problem.status == 410
                if has_expired or self._is_lost:  # no list shows what came and went in between
                    self._report(outage)

    def _watch(self) -> None:
        """Events get no bookmarks, so their version would expire in minutes. A list that a quiet watch confirms
        serves as one."""
        events = self._api.watch(self._kind, str(self.version), self._namespace, _WATCH_SECONDS)
        listing, was_quiet, self._is_quiet = None, self._is_quiet, False
        with suppress(ApiError):
            listing = self._api.get(self._kind, self._namespace) if was_quiet else None
        began_at, began_with = self._sink.now(), self.version
        self._resume()
        for event in events:
            if self._sink.stops_within(0):
                return
            if event["type"] == "ERROR":
                raise ApiError(event["object"].get("code", 0), event["object"].get("message", ""))
            with self._changed:
                self._resume()  # one that fell behind may come back by itself
                if event["type"] != "BOOKMARK":
                    self._store(event["type"], event["object"])
                self.version, self._current_at = version_of(event["object"]), self._sink.now()
                self._changed.notify_all()
        self._is_quiet = self.version == began_with and self._sink.now() - began_at > _WATCH_SECONDS / 2
        if listing and self._is_quiet and _versions(listing["items"]) == _versions(self._objects.values()):
            self.version = version_of(listing)

    def _list(self) -> None:
        asked_at, listing = self._sink.now(), self._api.get(self._kind, self._namespace)
        listed = {_uid(item): item for item in listing["items"]}
        with self._changed:
            for uid in [uid for uid in self._objects if uid not in listed]:
                self._store("DELETED", self._objects[uid])
            for uid, item in listed.items():
                if uid not in self._objects:
                    self._store("ADDED", item)
                elif version_of(item) != version_of(self._objects[uid]):
                    self._store("MODIFIED", item)
            self.version, self._current_at = version_of(listing), asked_at

    def _store(self, change: str, changed: Object) -> None:
        if change == "DELETED":
            self._objects.pop(_uid(changed), None)
        else:
            self._objects[_uid(changed)] = changed
        self._sink.add_object(self._kind, change, changed)

    def _interrupt(self, since: float, problem: ApiError) -> _Outage:
        """A watch that breaks again before it has caught up prolongs its outage."""
        with self._changed:
            if self._outage is None or self.is_watching:
                self._outage = _Outage(since, self._sink.now(), problem)
            self._outage.problem, self._outage.resumed_at = problem, math.inf
            return self._outage

    def _resume(self) -> None:
        with self._changed:
            if self._outage and self._outage.resumed_at == math.inf:
                self._outage.resumed_at = self._sink.now()

    def _report(self, outage: _Outage) -> str:
        """Once is enough, since no timeline begins during an outage."""
        reason = f"the watch of {self._kind.plural} was interrupted: {outage.problem}"
        if not outage.is_reported:
            outage.is_reported = True
            self._sink.add("gap", reason=reason, since=round(outage.since, 3))
        return reason


def _versions(objects: Iterable[Object]) -> dict[str, int]:
    return {_uid(found): version_of(found) for found in objects}


def _uid(found: Object) -> str:
    return str(found["metadata"]["uid"])
