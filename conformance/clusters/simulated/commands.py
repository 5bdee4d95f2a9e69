"""What the owner of a simulated cluster can ask of it. Each public method is a command."""

import os
import signal
import time

from conformance.clusters.simulated.interference import Interference
from conformance.clusters.simulated.kubelets import Kubelets
from conformance.clusters.simulated.plan import Machine
from conformance.clusters.simulated.pod_worker import Surroundings
from conformance.clusters.simulated.processes import UnpackedImage
from conformance.kube.api import Object


class Commands:
    def __init__(self, shared: Surroundings, kubelets: Kubelets, controller_manager: int) -> None:
        self._shared, self._proxy, self._kubelets = shared, shared.proxy, kubelets
        self._controller_manager = controller_manager
        self._armed: dict[str, Interference] = {}  # those that have ended too

    async def load_images(self, images: dict[str, Object]) -> Object:
        self._shared.images |= {reference: UnpackedImage(**image) for reference, image in images.items()}
        return {"images": [*self._shared.images]}

    async def tag_image(self, source: str, target: str) -> Object:
        self._shared.images[target] = self._shared.images[source]
        return {}

    async def configure(self, pod_seconds: float) -> Object:
        self._shared.seconds = pod_seconds
        return {}

    async def pause_controllers(self, paused: bool) -> Object:
        """Meanwhile no pod is made or replaced."""
        os.kill(self._controller_manager, signal.SIGSTOP if paused else signal.SIGCONT)
        return {}

    async def settle(self, quiet: float, within: float) -> Object:
        at_rest = await self._shared.activity.comes_to_rest(quiet, within)
        return {"at_rest": at_rest, "versions": self._proxy.replies.versions}

    async def usage(self) -> Object:
        workers = self._kubelets.workers.values()
        memory = {one.name: run.peak_memory for one in workers for run in one.processes.values() if run.is_running}
        proxy = self._proxy
        counts = {"requests": proxy.counts, "reads": proxy.reads, "writes": proxy.writes, "of_others": proxy.of_others}
        return counts | {"peak_memory": memory}

    async def interfere(self, key: str, how: Object) -> Object:
        self._armed[key] = self._proxy.interferences[key] = Interference(**how)
        return await self.drop_watches() if how["action"] == "outage" else {}

    async def drop_watches(self, resource: str = "") -> Object:
        return {"dropped": self._proxy.drop_watches(resource)}

    async def misbehave(self, key: str, labels: dict[str, str], how: str) -> Object:
        self._shared.misbehaviours[key] = {"labels": labels, "how": how}
        self._notify_nodes()
        return {}

    async def hits(self, key: str) -> Object:
        return {"hits": self._armed[key].hits if key in self._armed else 0}

    async def end(self, key: str) -> Object:
        """An interference or a misbehaviour."""
        if interference := self._proxy.interferences.pop(key, None):
            interference.ended.set()
        self._shared.misbehaviours.pop(key, None)
        self._notify_nodes()
        return {}

    async def shut_down(self) -> Object:
        """Switch every node off, and end all that the other commands have begun."""
        for key in [*self._proxy.interferences, *self._shared.misbehaviours]:
            await self.end(key)
        await self.pause_controllers(False)
        await self._kubelets.shut_down()
        return {}

    async def start_anew(self, machines: list[Object], images: dict[str, Object]) -> Object:
        self._shared.seconds, self._shared.images = Surroundings.seconds, {}
        self._proxy.forget()
        await self.load_images(images)
        await self._kubelets.add([Machine(**machine) for machine in machines])
        return {}

    async def power(self, node: str, on: bool) -> Object:
        await self._kubelets.power(self._kubelets.nodes[node], on)
        return {}

    async def kernel(self, node: str, setting: str = "", value: str = "") -> Object:
        """It answers as `mocks.node.control` does."""
        machine = self._kubelets.nodes[node]
        if value:
            machine.settings[setting] = value
        else:
            machine.settings.pop(setting, None)
        if setting == "preinstalled":
            machine.set_module(True)
        machine.notify()
        state = {"loaded": machine.loaded, "gpus": len(machine.gpus), "faults": []}
        state |= {name: machine.settings.get(name, "") for name in ("held", "broken", "slow")}
        return state | {"toolkit_ready": "toolkit" in machine.markers}

    async def journal(self, node: str) -> Object:
        return {"journal": self._kubelets.nodes[node].journal, "now": time.time()}

    def _notify_nodes(self) -> None:
        for node in self._kubelets.nodes.values():
            node.notify()
