"""CDI specs that give a container its GPUs and the driver's files."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from conformance.gpus.gpu import Gpu
from mocks.node import capabilities
from mocks.node.driver_root import find_prefix
from mocks.node.hook import DRIVER_ROOT, INJECTED, PREFIX
from mocks.node.kernel import CONTROL_MINOR, GPU_MAJOR


def driver_prefix() -> str:
    """Below the driver's root. Releases before 2024 did not mount that for the plugin."""
    if not (root := os.environ.get("DRIVER_ROOT_CTR_PATH")):
        return PREFIX
    return find_prefix(root) or sys.exit(f"the driver is not at {root}")


def write_spec(kind: str, gpus: Sequence[Gpu]) -> None:
    """Make each GPU and each MIG device available as the CDI device `KIND=UUID`."""
    prefix = Path(os.environ.get("NVIDIA_DRIVER_ROOT", DRIVER_ROOT), driver_prefix())

    def device_file(name: str, minor: int, major: int = GPU_MAJOR) -> dict[str, object]:
        return {"path": f"/dev/{name}", "type": "c", "major": major, "minor": minor}

    files = {gpu.uuid: [device_file(f"nvidia{gpu.minor}", gpu.minor)] for gpu in gpus}
    for gpu in gpus:
        for device in gpu.mig or ():
            files[device.uuid] = files[gpu.uuid] + [
                device_file(f"{capabilities.DEVICES}/nvidia-cap{minor}", minor, capabilities.MAJOR)
                for minor in capabilities.minors_of(gpu.minor, device.instance)
            ]
    spec = {
        "cdiVersion": "0.5.0",
        "kind": kind,
        "devices": [{"name": uuid, "containerEdits": {"deviceNodes": nodes}} for uuid, nodes in files.items()],
        "containerEdits": {
            "env": ["NVIDIA_VISIBLE_DEVICES=void"],
            "deviceNodes": [device_file("nvidiactl", CONTROL_MINOR)],
            "mounts": [
                {"hostPath": str(prefix / source), "containerPath": target, "options": ["ro", "bind"]}
                for target, source in INJECTED.items()
            ],
        },
    }
    file = Path(os.environ.get("CDI_ROOT", "/var/run/cdi"), kind.replace("/", "-"))
    file.write_text(json.dumps(spec))
    file.replace(f"{file}.json")
