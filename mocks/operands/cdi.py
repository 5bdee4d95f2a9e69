"""CDI specs that give a container its GPUs and the driver's files."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from mocks.node.hook import DEBIAN_LIBRARY, LIBRARY, PROGRAM
from mocks.node.kernel import CONTROL_MINOR, GPU_MAJOR
from mocks.operands.nvml import Gpu


def write_spec(kind: str, gpus: Sequence[Gpu]) -> None:
    """Make each GPU available as the CDI device `KIND=UUID`."""
    root = os.environ.get("NVIDIA_DRIVER_ROOT", "/run/nvidia/driver")
    files = {PROGRAM: PROGRAM, LIBRARY: LIBRARY, DEBIAN_LIBRARY: LIBRARY}

    def device_file(name: str, minor: int) -> dict[str, object]:
        return {"path": f"/dev/{name}", "type": "c", "major": GPU_MAJOR, "minor": minor}

    spec = {
        "cdiVersion": "0.5.0",
        "kind": kind,
        "devices": [
            {"name": gpu.uuid, "containerEdits": {"deviceNodes": [device_file(f"nvidia{gpu.minor}", gpu.minor)]}}
            for gpu in gpus
        ],
        "containerEdits": {
            "env": ["NVIDIA_VISIBLE_DEVICES=void"],
            "deviceNodes": [device_file("nvidiactl", CONTROL_MINOR)],
            "mounts": [
                {"hostPath": f"{root}/{source}", "containerPath": f"/{target}", "options": ["ro", "bind"]}
                for target, source in files.items()
            ],
        },
    }
    file = Path(os.environ.get("CDI_ROOT", "/var/run/cdi"), kind.replace("/", "-"))
    file.write_text(json.dumps(spec))
    file.replace(f"{file}.json")
