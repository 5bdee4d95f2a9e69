"""The proxy's reading of requests, and the replies that it may repeat."""

import asyncio
import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from conformance.clusters.simulated.client import RELISTED
from conformance.clusters.simulated.interference import Interference
from conformance.clusters.simulated.replies import KnownReplies, Reply
from conformance.clusters.simulated.requests import ApiRequest

WORDS = st.from_regex(r"[a-z][a-z0-9.-]{0,12}", fullmatch=True).filter(
    lambda word: word not in ("namespaces", "status", "finalize")
)
VERSIONS = st.sampled_from(["/api/v1", "/apis/apps/v1", "/apis/nvidia.com/v1alpha1"])
MAPS, ACCOUNT = "/api/v1/configmaps", "ours:operator"
BINDINGS = "/apis/rbac.authorization.k8s.io/v1/rolebindings"


@given(VERSIONS, st.just("") | WORDS, WORDS, WORDS, st.just("") | WORDS, st.sampled_from(["GET", "PUT", "DELETE"]))
def test_a_path_gives_back_its_parts(version, namespace, resource, name, subresource, method):
    path = version + f"/namespaces/{namespace}" * bool(namespace) + f"/{resource}/{name}/{subresource}".rstrip("/")
    verb = {"GET": "get", "PUT": "update", "DELETE": "delete"}[method]
    expected = ApiRequest(verb, path, f"{version}/{resource}", resource, subresource, name)
    assert ApiRequest.of(method, path, False, b"") == expected


@pytest.mark.parametrize(
    ("method", "path", "is_watch", "parts"),
    [
        ("GET", "/api/v1/namespaces", False, ("list", "namespaces", "", "")),
        ("GET", "/api/v1/namespaces/a", False, ("get", "namespaces", "a", "")),
        ("PUT", "/api/v1/namespaces/a/finalize", False, ("update", "namespaces", "a", "finalize")),
        ("GET", "/api/v1/namespaces/a/pods", True, ("watch", "pods", "", "")),
        ("DELETE", "/api/v1/namespaces/a/pods", False, ("deletecollection", "pods", "", "")),
        ("GET", "/apis/apps/v1", False, ("get", "", "", "")),
    ],
)
def test_namespaces_and_collections(method, path, is_watch, parts):
    request = ApiRequest.of(method, path, is_watch, b"")
    assert (request.verb, request.resource, request.name, request.subresource) == parts


def field(number, content):
    length, varint = len(content), b""
    while length >= 0x80:
        length, varint = length >> 7, varint + bytes([length & 0x7F | 0x80])
    return bytes([number << 3 | 2]) + varint + bytes([length]) + content


@given(st.text("abc-", min_size=1, max_size=253), st.binary(max_size=400))
def test_a_new_objects_name_is_read_from_json_and_from_protobuf(name, other):
    metadata = field(1, name.encode()) + field(2, other)
    packed = b"k8s\0" + field(1, other) + field(2, field(1, metadata) + field(2, other))
    for body in (packed, json.dumps({"metadata": {"name": name}}).encode()):
        assert ApiRequest.of("POST", MAPS, False, body).name == name


@given(st.sampled_from([b"", b"k8s\0", b'{"metadata":']), st.binary(max_size=40))
def test_any_body_is_a_create(start, rest):
    assert ApiRequest.of("POST", MAPS, False, start + rest).verb == "create"


@given(st.integers(1, 5), st.integers(1, 3), st.lists(st.sampled_from(["pods", "leases", "configmaps"]), max_size=20))
def test_an_interference_takes_only_its_turns_of_the_writes_that_fit(write, times, resources):
    refusal = Interference("refuse", "pods", write=write, times=times)
    requests = [ApiRequest.of("PUT", f"/api/v1/{resource}/a", False, b"") for resource in resources]
    fitting = [at for at, resource in enumerate(resources) if resource == "pods"]
    taken = [at for at, request in enumerate(requests) if refusal.takes(request, may_store=True)]
    assert taken == fitting[write - 1 : write - 1 + times]
    assert refusal.hits == len(taken)


class Server:
    """One ConfigMap, an account that may lose its rights, and a watch that may be down."""

    def __init__(self):
        self.value, self.version, self.allows, self.is_watched, self.handlers = None, 0, True, True, {}

    async def follow(self, path, handle, only_metadata=False):
        self.handlers[path] = handle
        handle(RELISTED, {"items": []})
        return True

    def foresee(self, verb, value):
        """The reply, and the value afterwards."""
        if not self.allows:
            return Reply(403, {}, b""), self.value
        if (verb == "POST") != (self.value is None):
            return Reply(409 if verb == "POST" else 404, {}, b""), self.value
        after = None if verb == "DELETE" else value
        return Reply(200, {}, f"{after} at {self.version + (after != self.value)}".encode()), after

    def store(self, value):
        if value != self.value:
            self.value, self.version = value, self.version + 1
            if self.is_watched and MAPS in self.handlers:
                self.handlers[MAPS]("MODIFIED", {"metadata": {"name": "a", "resourceVersion": str(self.version)}})

    def switch_rights(self):
        self.allows = not self.allows
        subjects = [{"kind": "ServiceAccount", "namespace": "ours", "name": "operator"}]
        binding = {"metadata": {"uid": "1"}, "subjects": subjects, "roleRef": {"name": "writer"}}
        self.handlers[BINDINGS]("ADDED" if self.allows else "DELETED", binding)

    def switch_watch(self):
        if MAPS in self.handlers:
            self.is_watched = not self.is_watched
            self.handlers[MAPS](RELISTED, {"items": []} if self.is_watched else {})


async def repeated_replies(steps):
    """For each, the reply and the value afterwards: as they are, and as the server would have made them."""
    server, repeated = Server(), []
    replies = KnownReplies(server)
    await replies.start()
    for verb, value in steps:
        if verb == "other":
            server.store(value or None)
        elif verb.startswith("switch"):
            getattr(server, verb)()
        else:
            path = "/api/v1/namespaces/ours/configmaps" + "/a" * (verb != "POST")
            request = ApiRequest.of(verb, path, False, b'{"metadata": {"name": "a"}}')
            reply, after = server.foresee(verb, value)
            if known := replies.to(request, (verb, value)):
                repeated.append(((known, server.value), (reply, after)))
            else:
                good = await replies.expect(request, ACCOUNT)
                server.store(after)
                replies.learn(request, (verb, value), reply, good)
    return repeated


VERBS = st.sampled_from(["POST", "PUT", "PUT", "PUT", "DELETE", "other", "switch_rights", "switch_watch"])


@settings(max_examples=500)
@given(st.lists(st.tuples(VERBS, st.integers(0, 1)), min_size=8, max_size=40))
@example([("POST", 1), ("switch_watch", 0), ("POST", 1), ("other", 0), ("POST", 1)])
def test_a_repeated_reply_is_the_one_that_the_server_would_give(steps):
    assert [(known, true) for known, true in asyncio.run(repeated_replies(steps)) if known != true] == []


def test_a_write_that_changes_nothing_is_passed_on_only_until_that_is_known():
    assert len(asyncio.run(repeated_replies([("POST", 1), *[("PUT", 1)] * 5, *[("POST", 1)] * 3]))) == 3 + 2
