"""The life of one pod on its node."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import aiohttp

from conformance.clusters.simulated import references
from conformance.clusters.simulated.activity import Activity
from conformance.clusters.simulated.client import Client, in_background
from conformance.clusters.simulated.node import Node, timestamp
from conformance.clusters.simulated.nvidia.container import Container, Crash
from conformance.clusters.simulated.nvidia.operands import run_for_ever, run_to_its_end
from conformance.clusters.simulated.pod_status import PodStatus
from conformance.clusters.simulated.processes import Process, UnpackedImage
from conformance.clusters.simulated.proxy import Proxy
from conformance.clusters.simulated.requests import Caller
from conformance.gpus.gpu import Unworkable
from conformance.images.base import PAUSE_IMAGE
from conformance.kube.api import EVENT, POD, Kind, Object
from conformance.kube.objects import labels_of, owners_of

_LEASE = Kind("Lease", "coordination.k8s.io/v1", "leases")
_TOKEN_SECONDS = 30 * 86_400
_RETRY_SECONDS, _PROBE_SECONDS, _FIRST_BACK_OFF, _LONGEST_BACK_OFF, _LONGEST_GRACE = 0.5, 0.05, 0.25, 2.0, 5.0
_STARTING_SECONDS = 20


@dataclass
class Surroundings:
    """What all pods share."""

    client: Client
    proxy: Proxy
    activity: Activity
    takes_shortcuts: bool
    seconds: float = 0.5  # that a simulated container takes to get ready
    images: dict[str, UnpackedImage] = field(default_factory=dict)  # by reference
    misbehaviours: dict[str, Object] = field(default_factory=dict)  # each with `labels` and `how`


def really_runs(pod: Object) -> bool:
    is_for_any_node = any(owner["kind"] in ("ReplicaSet", "StatefulSet", "Job") for owner in owners_of(pod))
    return is_for_any_node and pod["spec"]["containers"][0]["image"] != PAUSE_IMAGE  # that of the suite's workloads


class PodWorker:
    def __init__(self, pod: Object, node: Node, address: str, shared: Surroundings) -> None:
        self.pod, self.node, self.address, self._shared = pod, node, address, shared
        self.namespace, self.name, self._uid = (pod["metadata"][key] for key in ("namespace", "name", "uid"))
        self.status = PodStatus(pod, node.address, address, self._report_soon)
        self.processes: dict[str, Process] = {}
        self.printed: dict[str, list[str]] = {name: [] for name in self.status.containers}
        self._reporting: asyncio.Task[None] | None = None
        self._is_reported = True
        self._life = in_background(self._live())

    def log_file(self, container: str, previous: bool = False) -> Path:
        status = self.status.containers[container]
        run = status["restartCount"] - (previous and "waiting" not in status["state"])
        return Path("logs", f"{self._uid}.{container}.{run}.container")

    async def end(self) -> None:
        with self._shared.activity.under_way():
            self._life.cancel()
            await asyncio.wait([self._life])

    async def report_termination(self) -> None:
        self.status.terminates()
        assert self._reporting
        await self._reporting

    async def _live(self) -> None:
        self._report_soon()
        told = ""
        while problem := await self._problem_with(references.of_volumes(self.pod)):
            if problem != told:
                await self._warn("FailedMount", f"MountVolume.SetUp failed: {(told := problem)}")
            await asyncio.sleep(_RETRY_SECONDS)
        self.status.has_sandbox = True
        for container in self.pod["spec"].get("initContainers", ()):
            if await self._keep_running(container, is_init=True):
                self.status.ending = "Failed"
                return
            self.status.is_ready(container["name"])
        async with asyncio.TaskGroup() as group:
            ends = [group.create_task(self._keep_running(container)) for container in self.pod["spec"]["containers"]]
        self.status.ending = "Failed" if any(end.result() for end in ends) else "Succeeded"
        self._report_soon()

    async def _keep_running(self, container: Object, is_init: bool = False) -> int:
        """Return its last exit code."""
        name, policy, back_off = container["name"], self.pod["spec"]["restartPolicy"], _FIRST_BACK_OFF
        while True:
            while obstacle := await self._obstacle(container):
                if self.status.containers[name]["state"].get("waiting", {}).get("reason") != obstacle[0]:
                    self.status.waits(name, *obstacle)
                await asyncio.sleep(_RETRY_SECONDS)
            self.status.starts(name)
            code = await self._run_as_told(container, is_init)
            self.status.ends(name, code)
            if policy == "Never" or (code == 0 and (is_init or policy == "OnFailure")):
                return code
            self.status.waits(name, "CrashLoopBackOff")
            await (self._shared.activity.pause if back_off == _FIRST_BACK_OFF else asyncio.sleep)(back_off)
            back_off = min(2 * back_off, _LONGEST_BACK_OFF)

    async def _run_as_told(self, container: Object, is_init: bool) -> int:
        run = self._run if really_runs(self.pod) else self._simulate
        if is_init:
            return await run(container, is_init)
        await self.node.until(lambda: not self._is_told_to("hang"))
        if not self._is_told_to("crash"):
            async with asyncio.TaskGroup() as group:
                life = group.create_task(run(container, is_init))
                told = group.create_task(self.node.until(lambda: any(map(self._is_told_to, ("crash", "hang")))))
                await asyncio.wait([life, told], return_when=asyncio.FIRST_COMPLETED)
                life.cancel()
                told.cancel()
            if not life.cancelled():
                return life.result()
        self.printed[container["name"]][:] = ["told to crash"]
        return 1

    async def _obstacle(self, container: Object) -> tuple[str, str] | None:
        if self._is_told_to("fail-pull") or container["image"] not in self._shared.images:
            never = container.get("imagePullPolicy") == "Never"
            return "ErrImageNeverPull" if never else "ErrImagePull", f"no registry has {container['image']}"
        problem = await self._problem_with(references.of_environment(container))
        return ("CreateContainerConfigError", problem) if problem else None

    async def _simulate(self, container: Object, is_init: bool) -> int:
        shared, printed = self._shared, self.printed[container["name"]]
        ready = partial(self.status.is_ready, container["name"])
        variables = shared.images[container["image"]].environment
        simulated = Container(
            container, self.pod, self.node, shared.client, shared.activity, shared.seconds, printed, ready, variables
        )
        try:
            await (run_to_its_end if is_init else run_for_ever)(simulated)
        except (Crash, Unworkable) as crash:
            printed[:] = [str(crash)]
            return 1
        return 0

    async def _run(self, container: Object, is_init: bool) -> int:
        async with self._started(container) as process:
            with self._shared.activity.under_way(), suppress(TimeoutError):
                await asyncio.wait_for(self._await_readiness(container, process, is_init), _STARTING_SECONDS)
            await self._await_readiness(container, process, is_init)
            if process.is_running:
                self.status.is_ready(container["name"])
            return await process.exit_code()

    @asynccontextmanager
    async def _started(self, container: Object) -> AsyncIterator[Process]:
        shared, account = self._shared, self.pod["spec"].get("serviceAccountName", "default")
        process = Process(self.pod, container, self.address, self.log_file(container["name"]))
        asked = {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
        path = f"/api/v1/namespaces/{self.namespace}/serviceaccounts/{account}/token"
        with shared.activity.under_way():
            token = (await shared.client.request("POST", path, asked) or {}).get("status", {}).get("token", "none")
            await process.start(shared.client, shared.images[container["image"]], token, self.node.machine.os_release)
        shared.proxy.callers[f"Bearer {token}"] = Caller(f"{self.namespace}:{account}", self.name), process.kill
        self.processes[container["name"]] = process
        try:
            yield process
        finally:
            with shared.activity.under_way():
                await process.stop(min(self.pod["spec"].get("terminationGracePeriodSeconds", 0), _LONGEST_GRACE))
                del self.processes[container["name"]]
                if shared.takes_shortcuts:
                    await self._release_leases()

    async def _await_readiness(self, container: Object, process: Process, is_init: bool) -> None:
        probe = container.get("readinessProbe", {}).get("httpGet")
        if is_init or self.pod["spec"]["restartPolicy"] != "Always":
            await process.exit_code()
        while probe and process.is_running:
            ports = {port.get("name"): port["containerPort"] for port in container.get("ports", ())}
            origin = f"{probe['scheme'].lower()}://{self.address}:{ports.get(probe['port'], probe['port'])}"
            with suppress(aiohttp.ClientError, TimeoutError):
                async with (
                    asyncio.timeout(1),
                    self._shared.client.session.get(origin + probe["path"], ssl=False) as got,
                ):
                    if got.ok:
                        return
            await asyncio.sleep(_PROBE_SECONDS)

    async def _release_leases(self) -> None:
        """Otherwise the next process would wait for them to expire."""
        client = self._shared.client
        for lease in (await client.request("GET", _LEASE.path(self.namespace)) or {}).get("items", ()):
            if (lease["spec"].get("holderIdentity") or "").startswith(self.name[:63]):
                await client.request("DELETE", _LEASE.path(self.namespace, lease["metadata"]["name"]))

    async def _problem_with(self, needed: Iterable[references.Reference]) -> str:
        for reference in needed:
            found = await self._shared.client.request("GET", reference.kind.path(self.namespace, reference.name))
            if problem := reference.problem(found):
                return problem
        return ""

    def _is_told_to(self, how: str) -> bool:
        orders = self._shared.misbehaviours.values()
        return any(order["how"] == how and order["labels"].items() <= labels_of(self.pod).items() for order in orders)

    async def _warn(self, reason: str, message: str) -> None:
        about = {"kind": POD.name, "namespace": self.namespace, "name": self.name, "uid": self._uid}
        event = {"metadata": {"generateName": f"{self.name}."}, "involvedObject": about, "type": "Warning"}
        event |= {"reason": reason, "message": message, "lastTimestamp": timestamp()}
        await self._shared.client.request("POST", EVENT.path(self.namespace), event)

    def _report_soon(self) -> None:
        self._is_reported = False
        if self._reporting is None or self._reporting.done():
            self._reporting = in_background(self._report())

    async def _report(self) -> None:
        with self._shared.activity.under_way():
            while not self._is_reported:
                await asyncio.sleep(_PROBE_SECONDS / 2)  # quick changes share one write, as with a real kubelet
                self._is_reported = True
                change = {"metadata": {"uid": self._uid}, "status": self.status.content}
                await self._shared.client.request("PATCH", POD.path(self.namespace, f"{self.name}/status"), change)
