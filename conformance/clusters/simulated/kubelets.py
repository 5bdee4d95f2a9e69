"""All kubelets at once: they follow the pods, and serve logs and the exporters' pages."""

import asyncio
from itertools import count

from aiohttp import web

from conformance.clusters.simulated.client import RELISTED, in_background
from conformance.clusters.simulated.node import Node, timestamp
from conformance.clusters.simulated.nvidia.operands import exporter_page
from conformance.clusters.simulated.plan import NODES, REAL_PODS, SIMULATED_PODS, Machine, Plan
from conformance.clusters.simulated.pod_worker import PodWorker, Surroundings, really_runs
from conformance.kube.api import NODE, POD, Object
from conformance.kube.objects import has_ended, is_terminating, name_of, node_of

_FOLLOW_SECONDS = 0.05


class Kubelets:
    def __init__(self, plan: Plan, shared: Surroundings) -> None:
        self.nodes: dict[str, Node] = {}
        self.workers: dict[str, PodWorker] = {}  # by the pod's uid
        self._plan, self._shared, self._leaving = plan, shared, set[str]()
        self._numbers = {REAL_PODS: count(2), SIMULATED_PODS: count(2)}

    async def start(self) -> None:
        await self.add(self._plan.machines)
        await self._shared.client.follow(POD.path(), self._pod_changed)
        await self._shared.client.follow(NODE.path(), self._node_changed, only_metadata=True)

    async def add(self, machines: list[Machine]) -> None:
        for number, machine in enumerate(machines, start=10):
            self.nodes[machine.name] = Node(machine, str(NODES[number]), self._plan, self._shared.client)
        await asyncio.gather(*(node.power_on() for node in self.nodes.values()))

    async def shut_down(self) -> None:
        await asyncio.gather(*(self.power(node, on=False) for node in self.nodes.values()))
        self.nodes = {}

    async def power(self, node: Node, on: bool) -> None:
        if on:
            await node.power_on()
            for pod in [*node.pods.values()]:
                self._pod_changed("MODIFIED", pod)
            return
        node.is_on = False
        await asyncio.gather(*(self.workers.pop(uid).end() for uid in [*node.pods] if uid in self.workers))

    async def serve_log(self, request: web.BaseRequest) -> web.StreamResponse:
        _, _, namespace, pod, container = request.path.split("/", 4)
        worker = next((one for one in self.workers.values() if (one.namespace, one.name) == (namespace, pod)), None)
        if worker is None or container not in worker.printed:
            return web.Response(status=404, text="no such container")
        stamp = f"{timestamp()} ".encode() if request.query.get("timestamps") == "true" else b""
        file = worker.log_file(container, request.query.get("previous") == "true")
        if not file.exists():
            return web.Response(body=b"".join(stamp + f"{line}\n".encode() for line in worker.printed[container]))
        response, process = web.StreamResponse(), worker.processes.get(container)
        await response.prepare(request)
        with file.open("rb") as log:
            if "sinceSeconds" in request.query:  # the lines carry no time, so they count as old
                log.seek(0, 2)
            lines = log.readlines()[-int(request.query.get("tailLines", 0)) :]
            await response.write(b"".join(stamp + line for line in lines))
            while request.query.get("follow") == "true" and process:
                is_running = process.is_running
                await response.write(log.read())
                if not is_running:
                    break
                await asyncio.sleep(_FOLLOW_SECONDS)
        return response

    async def serve_exporter(self, request: web.BaseRequest) -> web.StreamResponse:
        address = request.get_extra_info("sockname")[0]
        pages = [exporter_page(worker.node) for worker in self.workers.values() if worker.address == address]
        return web.Response(text="".join(pages))

    def _pod_changed(self, change: str, pod: Object) -> None:
        if change == RELISTED:
            present = {item["metadata"]["uid"] for item in pod.get("items") or ()}
            for missed in [old for node in self.nodes.values() for old in node.pods.values()] if pod else ():
                if missed["metadata"]["uid"] not in present:
                    self._pod_changed("DELETED", missed)
            return
        self._shared.activity.note()
        if (node := self.nodes.get(node_of(pod))) is None:
            return
        node.pods[uid := pod["metadata"]["uid"]] = pod
        if change == "DELETED":
            del node.pods[uid]
            self._leaving.discard(uid)
            if worker := self.workers.pop(uid, None):
                in_background(worker.end())
            node.notify()
        elif node.is_on and is_terminating(pod):
            if uid not in self._leaving:
                self._leaving.add(uid)
                in_background(self._remove(pod))
        elif node.is_on and uid not in self.workers and not has_ended(pod):
            network = REAL_PODS if really_runs(pod) else SIMULATED_PODS
            self.workers[uid] = PodWorker(pod, node, str(network[next(self._numbers[network])]), self._shared)

    def _node_changed(self, change: str, changed: Object) -> None:
        if change == RELISTED or (node := self.nodes.get(name_of(changed))) is None:
            return
        node.remember(changed["metadata"])
        for pod in node.pods.values() if change == "DELETED" else ():  # Kubernetes would take a minute to remove them
            in_background(self._remove(pod))

    async def _remove(self, pod: Object) -> None:
        metadata = pod["metadata"]
        with self._shared.activity.under_way():
            if worker := self.workers.get(metadata["uid"]):
                await worker.end()
                if metadata.get("finalizers"):  # the pod stays, and keeps its claims until its phase says it has ended
                    await worker.report_termination()
            at_once = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            await self._shared.client.request("DELETE", POD.path(metadata["namespace"], metadata["name"]), at_once)
