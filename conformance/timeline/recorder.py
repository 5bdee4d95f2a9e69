"""Watches a cluster and appends what happens to one ordered list."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from conformance.clusters.cluster import NAMESPACE
from conformance.errors import Inconclusive
from conformance.kube.api import DEFINITION, Api, ApiError, Kind, Object
from conformance.kube.managed import ManagedApi
from conformance.redaction import Redactor
from conformance.timeline.reflector import Reflector
from conformance.timeline.state import Entry, State, apply_whole, version_of

_CATCH_UP_SECONDS = 20
_RECONNECTS = 5


class Recorder:
    def __init__(
        self,
        api: Api,
        redactor: Redactor,
        namespace: str = NAMESPACE,
        confined: Collection[Kind] = (),
        admits: Callable[[Object], bool] = lambda _: True,
    ) -> None:
        """The `confined` kinds are watched in the target's namespace only. What it does not admit is not recorded."""
        self.redactor, self.namespace, self._admits = redactor, namespace, admits
        self._scopes = dict.fromkeys(confined, namespace)
        self.entries: list[Entry] = []
        self._api = api
        self._replayed, self._state = 0, State(namespace)
        self._versions: dict[Kind, int] = {}
        self._generations: dict[Kind, int] = {}  # of the CRDs
        self._reflectors: dict[Kind, Reflector] = {}  # they follow an existing cluster, in place of `_follow`
        self._grown = threading.Condition()
        self._stopped = threading.Event()
        self._epoch = time.time() - time.monotonic()

    def now(self) -> float:
        """Unix time, but unmoved by changes to the clock."""
        return self._epoch + time.monotonic()

    def add(self, entry_type: str, **fields: Any) -> None:
        with self._grown:
            if entry_type in ("object", "observation"):  # either would be judged beside stale objects
                for reflector in self._reflectors.values():
                    reflector.report_if_late()
            self.entries.append({"time": round(self.now(), 3), "type": entry_type, **fields})
            self._grown.notify_all()

    def present(self) -> tuple[int, State]:
        """The number of entries, and the state after them. Each entry is replayed once, however many ask."""
        with self._grown:
            deadline = self.now() + _CATCH_UP_SECONDS
            while lagging := [reflector for reflector in self._reflectors.values() if not reflector.is_watching]:
                if self.now() >= deadline:
                    raise Inconclusive("the record has a gap: the watches keep breaking")
                lagging[0].wait_until(lambda: True)
            unread = self.entries[self._replayed :]
        for entry in unread:
            if not (self._reflectors and entry["type"] == "gap"):  # they have made up for it
                apply_whole(self._state, entry)
            self._replayed += 1
        return self._replayed, self._state.copy()

    def watch(self, kinds: Sequence[Kind]) -> None:
        for kind in (each for each in kinds if each not in self._versions and each not in self._reflectors):
            if isinstance(self._api, ManagedApi):
                reflector = Reflector(self._api, kind, self._scopes.get(kind, ""), self, self._grown)
                reflector.start()
                with self._grown:
                    self._reflectors[kind] = reflector
            else:
                threading.Thread(target=self._follow, args=(kind, self._list(kind, [])), daemon=True).start()

    def wait_for_more(self, known: int, seconds: float) -> None:
        with self._grown:
            self._grown.wait_for(lambda: len(self.entries) > known, seconds)

    def catch_up(self) -> None:
        """Prove that the watches are alive: return once they have delivered every object as the API now has it."""
        try:
            for reflector in list(self._reflectors.values()):
                reflector.catch_up()
        except Inconclusive:  # the invariants must not time what may be stale
            for reflector in list(self._reflectors.values()):
                reflector.report_if_late()
            raise
        for kind in list(self._versions):
            if listing := self._api.find(kind, self._scopes.get(kind, "")):
                self.wait_for_version(kind, max(map(version_of, listing["items"]), default=0))

    def wait_for_version(self, kind: Kind, version: int) -> None:
        with self._grown:
            if reflector := self._reflectors.get(kind):
                reflector.wait_until(lambda: reflector.version >= version)
            elif not self._grown.wait_for(lambda: self._versions[kind] >= version, _CATCH_UP_SECONDS):
                raise Inconclusive(f"the record has a gap: the watch of {kind.plural} fell behind")

    def stops_within(self, seconds: float) -> bool:
        return self._stopped.wait(seconds)

    def stop(self) -> None:
        """The threads end at their next event, or when their streams do."""
        self._stopped.set()

    def _list(self, kind: Kind, earlier: Sequence[Object]) -> list[Object]:
        listing = self._api.get(kind, self._scopes.get(kind, ""))
        items: list[Object] = listing["items"]
        present = {item["metadata"].get("uid") for item in items}
        with self._grown:
            for gone in (item for item in earlier if item["metadata"].get("uid") not in present):
                self.add_object(kind, "DELETED", gone)
            for item in items:
                self.add_object(kind, "MODIFIED" if earlier else "ADDED", item)
            self._versions[kind] = version_of(listing)
            self._grown.notify_all()
        return items

    def _follow(self, kind: Kind, listed: Sequence[Object] | None) -> None:
        """`listed` is what the record of that kind begins with, until the watch has answered once."""
        failures, problem = 0, ""
        while failures < _RECONNECTS and not self._stopped.wait(failures / 2):
            try:
                for event in self._api.watch(kind, str(self._versions[kind]), self._scopes.get(kind, "")):
                    if self._stopped.is_set():
                        return
                    if event["type"] == "ERROR":
                        raise ApiError(event["object"].get("code", 0), event["object"].get("message", ""))
                    failures, listed = 0, None
                    with self._grown:
                        if event["type"] != "BOOKMARK":
                            self.add_object(kind, event["type"], event["object"])
                        self._versions[kind] = version_of(event["object"])
                        self._grown.notify_all()
            except ApiError as error:  # resuming from the last version loses nothing, unless that has expired
                if error.status == 404:  # its CRD was deleted, after its last object
                    return
                first, listed = listed, None
                if error.status == 410 and first is not None and self._begins_later(kind, first):
                    continue
                if error.status == 410 and kind.group and self._was_redefined(kind):
                    continue
                failures, problem = (_RECONNECTS if error.status == 410 else failures + 1), str(error)
        self.add("gap", reason=f"the watch of {kind.plural} ended: {problem}")

    def _begins_later(self, kind: Kind, listed: Sequence[Object]) -> bool:
        """The API server's cache of a new CRD may start just after our list, and then refuses the first watch."""
        refused = self._versions[kind]
        with suppress(ApiError):
            self._list(kind, listed)
        return self._versions[kind] > refused

    def _was_redefined(self, kind: Kind) -> bool:
        """A change to a CRD, as in an upgrade, empties its cache. What happened in that moment shows in a new list."""
        with suppress(ApiError):
            generation = self._api.get(DEFINITION, "", f"{kind.plural}.{kind.group}")["metadata"]["generation"]
            if generation > self._generations.get(kind, 1):
                state = State()
                for entry in self.entries[:]:
                    state.apply(entry)
                self._list(kind, state.all(kind))
                self._generations[kind] = generation
                return True
        return False

    def add_object(self, kind: Kind, change: str, changed: Object) -> None:
        changed |= {"kind": kind.name, "apiVersion": kind.api_version}
        changed["metadata"].pop("managedFields", None)
        if changed.get("type") == "helm.sh/release.v1":
            return  # large, and a packed copy of the user's values
        self.redactor.learn(changed)
        if self._admits(changed):
            self.add("object", change=change, object=changed)
