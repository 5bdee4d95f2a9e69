"""PID 1 of a simulated cluster: it starts the parts, and serves their ports."""

import asyncio
import hmac
import logging
import socket
import ssl
from collections.abc import Awaitable, Callable
from typing import NoReturn

from aiohttp import web

from conformance.clusters.embedded.plan import API_SERVICE_ADDRESS, Service
from conformance.clusters.simulated.activity import Activity
from conformance.clusters.simulated.client import Client
from conformance.clusters.simulated.commands import Commands
from conformance.clusters.simulated.control_plane import CONTROLLER_MANAGER
from conformance.clusters.simulated.kubelets import Kubelets
from conformance.clusters.simulated.node import KUBELET_PORT
from conformance.clusters.simulated.plan import CONTROL, Plan
from conformance.clusters.simulated.pod_worker import Surroundings
from conformance.clusters.simulated.proxy import Proxy

_EXPORTER_PORT = 9400
Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


def simulate(plan: Plan, listener: socket.socket, spawn: Callable[[Service], int]) -> NoReturn:
    logging.basicConfig(filename="logs/simulation.log")
    asyncio.run(_serve(plan, listener, spawn))


async def _serve(plan: Plan, listener: socket.socket, spawn: Callable[[Service], int]) -> NoReturn:
    client, activity = Client(plan.owners_token), Activity()
    proxy = Proxy(client, activity, repeats_replies=plan.takes_shortcuts)
    shared = Surroundings(client, proxy, activity, plan.takes_shortcuts)
    kubelets = Kubelets(plan, shared)
    while not await client.is_ready():
        await asyncio.sleep(0.05)
    processes = {service.name: spawn(service) for service in plan.control_plane if service.after}
    await asyncio.gather(proxy.replies.start(), kubelets.start())
    commands = Commands(shared, kubelets, processes[CONTROLLER_MANAGER])

    async def serve_owner(request: web.BaseRequest) -> web.StreamResponse:
        if not request.path.startswith(CONTROL):
            return await proxy.handle(request)
        if not hmac.compare_digest(request.headers.get("Authorization", ""), f"Bearer {plan.owners_token}"):
            return web.Response(status=401)
        return web.json_response(await getattr(commands, request.path.removeprefix(CONTROL))(**await request.json()))

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("api.pem")
    await _listen(proxy.handle, socket.create_server((API_SERVICE_ADDRESS, 443)), tls)
    await _listen(kubelets.serve_log, socket.create_server(("", KUBELET_PORT)), tls)
    await _listen(kubelets.serve_exporter, socket.create_server(("", _EXPORTER_PORT)), None)
    await _listen(serve_owner, listener, tls)
    while True:
        await asyncio.Event().wait()


async def _listen(handle: Handler, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
    runner = web.ServerRunner(web.Server(handle, access_log=None, max_line_size=1 << 16, max_field_size=1 << 16))
    await runner.setup()
    await web.SockSite(runner, listener, ssl_context=tls, backlog=1024).start()
