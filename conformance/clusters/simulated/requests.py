"""A request to the API, in the words of RBAC and the audit log."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from conformance.kube.api import Object

_PATH = re.compile(
    r"(?P<version>/api/v1|/apis/[^/]+/[^/]+)(/namespaces/(?P<namespace>[^/]+)(?=/(?!status$|finalize$)))?"
    r"/(?P<resource>[^/]+)(/(?P<name>[^/]+))?(/(?P<subresource>[^/]+).*)?"
)
_VERBS = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_PROTOBUF = b"k8s\0"
_ROUTINE = ("leases", "events", "tokenreviews", "subjectaccessreviews", "selfsubjectaccessreviews")


@dataclass(frozen=True)
class Caller:
    account: str  # as NAMESPACE:NAME
    pod: str


@dataclass(frozen=True)
class ApiRequest:
    verb: str
    path: str
    collection: str = ""  # its path, in all namespaces
    resource: str = ""
    subresource: str = ""
    name: str = ""

    @classmethod
    def of(cls, method: str, path: str, is_watch: bool, body: bytes) -> "ApiRequest":
        verb = _VERBS.get(method, "get")
        if not (parts := _PATH.fullmatch(path)):
            return cls(verb, path)
        if not parts["name"]:
            verb = {"get": "list", "delete": "deletecollection"}.get(verb, verb)
        collection, name = f"{parts['version']}/{parts['resource']}", parts["name"] or _name_in(body)
        return cls("watch" if is_watch else verb, path, collection, parts["resource"], parts["subresource"] or "", name)

    @property
    def is_write(self) -> bool:
        return self.verb not in ("get", "list", "watch")

    @property
    def is_routine(self) -> bool:
        """It says nothing about what a controller decides."""
        return self.resource in _ROUTINE

    def audit_event(self, caller: Caller, received: float, status: int, reply: bytes) -> Object:
        message = reply.decode(errors="replace") if status == 403 else ""
        return {
            "requestReceivedTimestamp": datetime.fromtimestamp(received, UTC).isoformat(),
            "user": {
                "username": f"system:serviceaccount:{caller.account}",
                "extra": {"authentication.kubernetes.io/pod-name": [caller.pod]},
            },
            "verb": self.verb,
            "requestURI": self.path,
            "objectRef": {"resource": self.resource, "subresource": self.subresource, "name": self.name},
            "responseStatus": {"code": status, "message": message},
            "annotations": {"authorization.k8s.io/decision": "forbid" if f" cannot {self.verb} " in message else ""},
        }


def _name_in(body: bytes) -> str:
    with suppress(ValueError, LookupError, TypeError):
        if body.startswith(_PROTOBUF):  # the envelope's `raw`, the object's `metadata`, and its `name`
            return _field(_field(_field(body.removeprefix(_PROTOBUF), 2), 1), 1).decode()
        return str(json.loads(body)["metadata"]["name"])
    return ""


def _field(message: bytes, number: int) -> bytes:
    """Of a protobuf message whose fields up to that one all have a length."""
    at = 0
    while True:
        tag, length, shift = message[at], 0, 0
        while True:
            at += 1
            length, shift = length | (message[at] & 0x7F) << shift, shift + 7
            if message[at] < 0x80:
                break
        if tag >> 3 == number:
            return message[at + 1 : at + 1 + length]
        at += 1 + length
