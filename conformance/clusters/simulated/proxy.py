"""The way to the API server, for the target and for the cluster's owner. It keeps the audit log."""

import json
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from http import HTTPStatus
from pathlib import Path

import aiohttp
from aiohttp import web
from yarl import URL

from conformance.clusters.embedded.control_config import AUDIT_LOG
from conformance.clusters.simulated.activity import Activity
from conformance.clusters.simulated.client import Client
from conformance.clusters.simulated.control_plane import API_SERVER_URL
from conformance.clusters.simulated.interference import Interference
from conformance.clusters.simulated.replies import KnownReplies, Reply
from conformance.clusters.simulated.requests import ApiRequest, Caller

_OF_ONE_HOP = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding", "date", "audit-id"}
_REASONS = {409: "Conflict", 429: "TooManyRequests", 500: "InternalError", 503: "ServiceUnavailable"}
Kill = Callable[[], Awaitable[None]]


class Proxy:
    def __init__(self, client: Client, activity: Activity, repeats_replies: bool) -> None:
        self.callers: dict[str, tuple[Caller, Kill]] = {}  # by the Authorization header of each running container
        self.interferences: dict[str, Interference] = {}
        self.replies, self.repeats_replies = KnownReplies(client), repeats_replies
        self.counts: Counter[str] = Counter()  # the target's requests by verb, and those that were `repeated`
        self.reads = self.writes = 0  # of the target, without the routine ones
        self.of_others = 0  # requests that are not the target's
        self._client, self._activity = client, activity
        self._watches: dict[aiohttp.ClientResponse, ApiRequest] = {}
        self._audit = Path(AUDIT_LOG).open("ab", buffering=0)  # noqa: SIM115

    def forget(self) -> None:
        """All about the target so far."""
        self.callers.clear()
        self.counts.clear()
        self.reads = self.writes = 0
        self.replies.forget_all()
        self._audit.truncate(0)

    def drop_watches(self, resource: str = "") -> int:
        dropped = [stream for stream, request in self._watches.items() if resource in ("", request.resource)]
        for stream in dropped:
            stream.close()
        return len(dropped)

    async def handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        body, query = await incoming.content.read(), incoming.query
        request = ApiRequest.of(incoming.method, incoming.path, query.get("watch") in ("true", "1"), body)
        caller, kill = self.callers.get(incoming.headers.get("Authorization", ""), (None, None))
        self.of_others += caller is None
        if request.verb == "watch" or query.get("follow") == "true":
            return await self._stream(incoming, request, caller)
        if caller and kill:
            received = time.time()
            with nullcontext() if request.resource == "leases" else self._activity.under_way():
                reply = await self._answer_target(incoming, body, request, caller, kill)
            self._log(request, caller, received, reply)
        else:
            reply = await self._answer_owner(incoming, body, request)
        return web.Response(status=reply.status, headers=reply.headers, body=reply.body)

    async def _answer_owner(self, incoming: web.BaseRequest, body: bytes, request: ApiRequest) -> Reply:
        if not request.is_write:
            return await self._pass_on(incoming, body)
        self.replies.forget_what_depends_on(request)
        reply = await self._pass_on(incoming, body)
        self.replies.forget_what_depends_on(request)
        return reply

    async def _answer_target(
        self, incoming: web.BaseRequest, body: bytes, request: ApiRequest, caller: Caller, kill: Kill
    ) -> Reply:
        key = caller.account, incoming.method, incoming.raw_path, incoming.headers.get("Accept"), body
        is_decision = request.is_write and not request.is_routine
        known = self.replies.to(request, key) if is_decision else None
        hits = [hit for hit in self.interferences.values() if hit.takes(request, is_decision and not known)]
        for hit in hits:
            if hit.action == "kill-before":
                await kill()
            if hit.action != "kill-after":
                return _refusal(hit.status)
        if known and self.repeats_replies:
            self.counts["repeated"] += 1
            return known
        if not is_decision:
            return await self._pass_on(incoming, body)
        good = await self.replies.expect(request, caller.account)
        reply = await self._pass_on(incoming, body)
        self.replies.learn(request, key, reply, good)
        if hits:
            await kill()
        return reply

    async def _pass_on(self, incoming: web.BaseRequest, body: bytes) -> Reply:
        try:
            async with await self._open(incoming, body) as upstream:
                return Reply(upstream.status, _lasting(upstream), await upstream.read())
        except aiohttp.ClientError:
            return _refusal(HTTPStatus.SERVICE_UNAVAILABLE)

    async def _stream(
        self, incoming: web.BaseRequest, request: ApiRequest, caller: Caller | None
    ) -> web.StreamResponse:
        if caller and any(hit.takes(request, may_store=False) for hit in self.interferences.values()):
            return web.Response(status=HTTPStatus.SERVICE_UNAVAILABLE)
        received = time.time()
        async with await self._open(incoming, b"") as upstream:
            if caller:
                refusal = b"" if upstream.ok else await upstream.read()
                self._log(request, caller, received, Reply(upstream.status, {}, refusal))
                if refusal:
                    return web.Response(status=upstream.status, headers=_lasting(upstream), body=refusal)
                self._watches[upstream] = request
            response = web.StreamResponse(status=upstream.status, headers=_lasting(upstream))
            try:
                with suppress(aiohttp.ClientError, ConnectionError):
                    await response.prepare(incoming)
                    async for chunk in upstream.content.iter_any():
                        if caller:
                            await self._wait_while_held(request)
                        await response.write(chunk)
            finally:
                self._watches.pop(upstream, None)
        return response

    async def _wait_while_held(self, request: ApiRequest) -> None:
        for hold in [*self.interferences.values()]:
            if hold.action == "hold-watch" and hold.is_about(request):
                hold.hits += 1
                await hold.ended.wait()
        self._activity.note()

    async def _open(self, incoming: web.BaseRequest, body: bytes) -> aiohttp.ClientResponse:
        headers = [(name, value) for name, value in incoming.headers.items() if name.lower() not in _OF_ONE_HOP]
        url = URL(API_SERVER_URL + incoming.raw_path, encoded=True)
        return await self._client.session.request(
            incoming.method, url, headers=headers, data=body or None, allow_redirects=False
        )

    def _log(self, request: ApiRequest, caller: Caller, received: float, reply: Reply) -> None:
        self.counts[request.verb] += 1
        if not request.is_routine:
            self.writes += request.is_write
            self.reads += not request.is_write
        self._audit.write(json.dumps(request.audit_event(caller, received, reply.status, reply.body)).encode() + b"\n")


def _lasting(upstream: aiohttp.ClientResponse) -> dict[str, str]:
    return {name: value for name, value in upstream.headers.items() if name.lower() not in _OF_ONE_HOP}


def _refusal(status: int) -> Reply:
    failure = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": status}
    failure |= {"reason": _REASONS.get(status, ""), "message": f"the suite's proxy answers {status}"}
    headers = {"Content-Type": "application/json"} | ({"Retry-After": "1"} if status == 429 else {})
    return Reply(status, headers, json.dumps(failure).encode())
