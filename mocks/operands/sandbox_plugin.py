"""The device plugins for virtual machines, KubeVirt's and Kata's. Each looks at the bus once."""

import os
import sys
from collections import defaultdict
from pathlib import Path
from threading import Event

from conformance.gpus.machines import KATA_RESOURCE, passthrough_resource, vgpu_resource
from mocks.operands.kubelet_plugin import offer
from mocks.operands.lifetime import exit_on_sigterm
from mocks.operands.own_node import OwnNode
from mocks.operands.rpc import Fields

_BUS = Path("/sys/bus")


def discover(is_kata: bool) -> dict[str, list[str]]:
    devices = defaultdict(list)
    for gpu in sorted(_BUS.glob("pci/devices/*")):
        if (gpu / "driver").resolve().name == "vfio-pci":
            model = (gpu / "label").read_text().strip()
            devices[KATA_RESOURCE if is_kata else passthrough_resource(model)].append(gpu.name)
    for vgpu in () if is_kata else sorted(_BUS.glob("mdev/devices/*")):
        devices[vgpu_resource((vgpu / "mdev_type/name").read_text().split()[-1])].append(vgpu.name)
    return devices


def allocate(resource: str, ids: list[str]) -> Fields:
    name = resource.upper().replace(".COM/", "_COM_")
    return {"env": [{"name": f"PCI_RESOURCE_{name}", "value": ",".join(ids)}]}


def main() -> None:
    exit_on_sigterm()
    devices = discover(is_kata := sys.argv[1] == "kata")
    if is_kata and os.environ.get("POD_NAMESPACE"):  # it would wait for Kata, to start feature discovery in a guest
        OwnNode().get()
    while True:
        offer(devices, allocate, Event())


if __name__ == "__main__":
    main()
