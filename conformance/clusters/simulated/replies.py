"""Knows which writes change nothing, so that the proxy can repeat the API server's last reply to them.

A reply is good for as long as its object, and the rights of the account that asked, stay as they are.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

from conformance.clusters.simulated.client import RELISTED, Client
from conformance.clusters.simulated.requests import ApiRequest
from conformance.kube.api import RBAC, Object

_DECIDE_ANY_REPLY = ("admissionregistration.k8s.io", "apiextensions.k8s.io")
_STORED_NOTHING = {("create", 409), ("delete", 404)}
_PER_OBJECT = 8


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes


class KnownReplies:
    def __init__(self, client: Client) -> None:
        self.versions: dict[str, int] = {}  # of the last change in each collection that the target has written to
        self._client = client
        self._last: defaultdict[tuple[str, str], dict[Hashable, Reply]] = defaultdict(dict)
        self._good: defaultdict[tuple[str, str], set[Hashable]] = defaultdict(set)
        self._followed: set[str] = set()
        self._unwatched: set[str] = set()  # followed, but their watches are down
        self._accounts: set[str] = set()
        self._bindings: dict[str, tuple[set[str], str]] = {}  # by uid: its subjects, and the name of its role

    async def start(self) -> None:
        for plural in ("rolebindings", "clusterrolebindings"):
            await self._client.follow(f"/apis/{RBAC}/v1/{plural}", self._binding_changed)
        for plural in ("roles", "clusterroles"):
            await self._client.follow(f"/apis/{RBAC}/v1/{plural}", self._role_changed, only_metadata=True)

    def to(self, request: ApiRequest, key: Hashable) -> Reply | None:
        address = request.collection, request.name
        return self._last[address][key] if key in self._good.get(address, ()) else None

    async def expect(self, request: ApiRequest, account: str) -> set[Hashable]:
        """Before a write is passed on. The result is for `learn`, and is void if the object changes in between."""
        self._accounts.add(account)
        if request.collection and request.collection not in self._followed:
            self._followed.add(request.collection)
            self._unwatched.add(request.collection)
            changed = partial(self._object_changed, request.collection)
            if not await self._client.follow(request.collection, changed, only_metadata=True):
                self._followed.discard(request.collection)
                return set()
        return set() if request.collection in self._unwatched else self._good[request.collection, request.name]

    def learn(self, request: ApiRequest, key: Hashable, reply: Reply, good: set[Hashable]) -> None:
        """An object that comes back twice with the same resourceVersion was not changed by the second write."""
        if not request.name:
            return
        last = self._last[request.collection, request.name]
        is_repeated = reply.status == 200 and request.verb in ("update", "patch") and last.get(key) == reply
        if len(last) >= _PER_OBJECT:
            last.clear()
            self._good.pop((request.collection, request.name), None)
        last[key] = reply
        if is_repeated or (request.verb, reply.status) in _STORED_NOTHING:
            good.add(key)
        elif reply.status < 300:  # it may have stored a change, and the watch tells that only later
            self._good.pop((request.collection, request.name), None)

    def forget_all(self) -> None:
        for known in (self._last, self._good, self.versions):
            known.clear()

    def forget_what_depends_on(self, request: ApiRequest) -> None:
        """For a write of the cluster's owner."""
        if request.verb == "deletecollection" or any(
            f"/{group}/" in request.path for group in (RBAC, *_DECIDE_ANY_REPLY)
        ):
            self._good.clear()
        self._good.pop((request.collection, request.name), None)

    def _object_changed(self, collection: str, change: str, changed: Object) -> None:
        if change == RELISTED:
            (self._unwatched.discard if changed else self._unwatched.add)(collection)
            self._good.clear()
            return
        self._good.pop((collection, changed["metadata"]["name"]), None)
        self.versions[collection] = max(self.versions.get(collection, 0), int(changed["metadata"]["resourceVersion"]))

    def _binding_changed(self, change: str, binding: Object) -> None:
        if change == RELISTED:
            self._good.clear()
            return
        uid = binding["metadata"]["uid"]
        subjects = {
            "*" if subject["kind"] != "ServiceAccount" else f"{subject.get('namespace')}:{subject['name']}"
            for subject in binding.get("subjects") or ()
        }
        self._rights_changed(subjects | self._bindings.pop(uid, (set(), ""))[0])
        if change != "DELETED":
            self._bindings[uid] = subjects, binding["roleRef"]["name"]

    def _role_changed(self, change: str, role: Object) -> None:
        for subjects, name in self._bindings.values():
            if change == RELISTED or name == role["metadata"]["name"]:
                self._rights_changed(subjects)

    def _rights_changed(self, subjects: set[str]) -> None:
        if subjects & {"*", *self._accounts}:
            self._good.clear()
