"""`nvidia-device-plugin`: offers whole GPUs, MIG devices or shares of them to the kubelet."""

import os
import threading
import time
from threading import Event

from conformance.gpus.sharing import REPLICA, offered_devices
from mocks.operands import cdi, mps
from mocks.operands.configs import plugin_config
from mocks.operands.kubelet_plugin import offer
from mocks.operands.lifetime import exit_on_sigterm, reloads, wait_for
from mocks.operands.nvml import Nvml
from mocks.operands.own_node import required
from mocks.operands.rpc import Fields

_CDI_KIND = "k8s.device-plugin.nvidia.com/gpu"
_XIDS_OF_APPLICATIONS = {13, 31, 43, 45, 68, 109}


class Health:
    """A GPU is unhealthy while it does not answer, and for good after an Xid."""

    def __init__(self, nvml: Nvml) -> None:
        self.healthy = {gpu.uuid for gpu in nvml.gpus()}
        threading.Thread(target=self._follow, args=(nvml, nvml.event_set()), daemon=True).start()

    def _follow(self, nvml: Nvml, events: object) -> None:
        failed: set[str] = set()
        while True:
            time.sleep(1)
            failed |= {uuid for uuid, xid in nvml.new_xids(events) if xid not in _XIDS_OF_APPLICATIONS}
            self.healthy = {gpu.uuid for gpu in nvml.answering_gpus()} - failed


def serve(nvml: Nvml, health: Health, reload: Event) -> None:
    config, gpus = plugin_config(), nvml.layout()
    devices = offered_devices(gpus, config)
    parents = {uuid: gpu.uuid for gpu in gpus for uuid in (gpu.uuid, *(device.uuid for device in gpu.mig or ()))}
    cdi.write_spec(_CDI_KIND, gpus)
    shared = [resource for resource, ids in devices.items() if config.sharing == "mps" and REPLICA in ids[0]]
    wait_for("the MPS daemon", lambda: reload.is_set() or all(mps.answers(mps.pipes_of(name)) for name in shared))

    def allocate(resource: str, ids: list[str]) -> Fields:
        uuids = sorted({device.partition(REPLICA)[0] for device in ids})
        allocation: Fields = {"cdi_devices": [{"name": f"{_CDI_KIND}={uuid}"} for uuid in uuids]}
        if resource in shared:
            pipes, root = mps.pipes_of(resource), required("MPS_ROOT")
            mounts = {str(pipes): os.path.join(root, pipes.relative_to(mps.ROOT)), "/dev/shm": f"{root}/shm"}
            allocation["env"] = [{"name": mps.VARIABLE, "value": str(pipes)}]
            allocation["mounts"] = [{"inside": inside, "on_host": on_host} for inside, on_host in mounts.items()]
        return allocation

    if not reload.is_set():
        offer(devices, allocate, reload, lambda device: parents[device.partition(REPLICA)[0]] in health.healthy)


def main() -> None:
    exit_on_sigterm()
    rounds, nvml = reloads(), Nvml()
    health = Health(nvml)
    for reload in rounds:
        serve(nvml, health, reload)


if __name__ == "__main__":
    main()
