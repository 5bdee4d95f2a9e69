"""The simulation's own way to the API server, past the proxy."""

import asyncio
import json
import logging
import ssl
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import aiohttp

from conformance.clusters.simulated.control_plane import API_SERVER_URL
from conformance.kube.api import Object

Handler = Callable[[str, Object], None]  # given the type of an event, and its object
RELISTED = "RELISTED"  # events may have been missed; every object follows as ADDED
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_tasks: set[asyncio.Task[Any]] = set()


def in_background(work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
    task = asyncio.create_task(work)
    _tasks.add(task)  # the loop holds it only weakly
    task.add_done_callback(_tasks.discard)
    return task


class Client:
    def __init__(self, token: str) -> None:
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile="ca.pem"), limit=0)
        self.session = aiohttp.ClientSession(
            connector=connector,
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=("Accept-Encoding", "Content-Type", "User-Agent"),
            read_bufsize=1 << 21,  # which also bounds one line of a watch
        )
        self._identity = {"Authorization": f"Bearer {token}"}
        self._turns = asyncio.Semaphore(16)

    async def request(self, method: str, path: str, body: Object | None = None, accept: str = "*/*") -> Object | None:
        """None if the API refuses."""
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = self._identity | {"Content-Type": media, "Accept": accept}
        url, data = API_SERVER_URL + path, None if body is None else json.dumps(body)
        async with (
            self._turns,
            self.session.request(method, url, data=data, headers=headers) as reply,
        ):
            content = await reply.read()
        if reply.status in (400, 422):
            logging.warning("%s %s: %r", method, path, content[:500])
        return json.loads(content) if reply.ok else None

    async def is_ready(self) -> bool:
        with suppress(aiohttp.ClientError):
            async with self.session.get(f"{API_SERVER_URL}/readyz", headers=self._identity) as reply:
                return reply.ok
        return False

    async def follow(self, path: str, handle: Handler, only_metadata: bool = False) -> bool:
        """Returns once it has listed them, or with False if it cannot."""
        listing = await self.request("GET", path, accept=_METADATA.format("List") if only_metadata else "*/*")
        if listing is None:
            return False
        handle(RELISTED, listing)
        for item in listing["items"] or ():
            handle("ADDED", item)
        in_background(self._watch(path, listing["metadata"]["resourceVersion"], handle, only_metadata))
        return True

    async def _watch(self, path: str, version: str, handle: Handler, only_metadata: bool) -> None:
        headers = self._identity | {"Accept": _METADATA.format("") if only_metadata else "*/*"}
        with suppress(aiohttp.ClientError):
            url = f"{API_SERVER_URL}{path}?watch=true&resourceVersion={version}"
            async with self.session.get(url, headers=headers) as reply:
                while reply.ok and (line := await reply.content.readline()):
                    if (event := json.loads(line))["type"] == "ERROR":
                        break
                    handle(event["type"], event["object"])
        handle(RELISTED, {})
        while not await self.follow(path, handle, only_metadata):  # as when its CRD is deleted
            await asyncio.sleep(1)
