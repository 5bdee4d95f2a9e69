"""What makes a node a GPU node: its runtime hook and the commands of its fake kernel."""

import base64
import json
from pathlib import Path
from typing import Any

from conformance.clusters.cluster import Cluster
from conformance.images.base import CODE, PYTHON, RUNTIME, base_files, mock_code
from conformance.images.nvml import driver_files
from conformance.programs.architecture import Architecture

DRIVER_FILES = f"{CODE}-driver"
_NVML_MOCK_CONFIG = "MOCK_NVML_CONFIG=/proc/.mock/nvml-mock/config.yaml"


def node_files(architecture: Architecture) -> dict[str, Path]:
    """What the hook, the kernel's commands and the self-check need on a node, by the path that it gets there."""
    return {
        RUNTIME: base_files(architecture) / RUNTIME,
        CODE: mock_code(architecture),
        DRIVER_FILES: driver_files(architecture),
    }


def with_fake_kernel(runtime_spec: dict[str, Any], inject_driver: bool) -> dict[str, Any]:
    """Extend containerd's base runtime spec so that its containers see the fake kernel."""
    arguments = [PYTHON, "-S", "-m", "mocks.node.hook", *(["--inject"] if inject_driver else [])]
    hook = {"path": PYTHON, "args": arguments, "env": [f"PYTHONPATH=/{CODE}"]}
    modules = {"destination": "/sys/module", "type": "bind", "source": "/sys/module", "options": ["rbind", "rprivate"]}
    hooks = runtime_spec.get("hooks", {})
    process = runtime_spec.get("process", {})
    return runtime_spec | {
        "process": process | {"env": [*process.get("env", []), _NVML_MOCK_CONFIG]},
        "hooks": hooks | {"createContainer": [*hooks.get("createContainer", []), hook]},
        "mounts": [*runtime_spec["mounts"], modules],
    }


def control_kernel(cluster: Cluster, node: str, command: str, stdin: str = "") -> dict[str, Any]:
    """Run a command of `mocks.node.control` and return the node's state afterwards."""
    state: dict[str, Any] = json.loads(cluster.run(node, _mock_program("control", command), stdin))
    return state


def install_driver(cluster: Cluster, node: str, prefix: str) -> None:
    """As the node's own, with bin/ and lib64/ in that folder."""
    control_kernel(cluster, node, "install", prefix)


def control_machine(cluster: Cluster, node: str, command: str) -> str:
    """Run a command of `mocks.node.machine` and return what it printed."""
    return cluster.run(node, _mock_program("machine", command)).strip()


def _mock_program(module: str, command: str) -> list[str]:
    return ["env", f"PYTHONPATH=/{CODE}", PYTHON, "-S", "-m", f"mocks.node.{module}", *command.split()]


def boot_gpus(cluster: Cluster, node: str, count: int) -> None:
    """A node without GPUs gets the fake kernel too, because the runtime hook runs for every container."""
    shape = cluster.shape
    control_kernel(cluster, node, "boot", shape.gpu_profile.table(node, count))
    if shape.nvml_mock and count:
        library = base64.b64encode(Path(shape.nvml_mock).read_bytes()).decode()
        config = shape.gpu_profile.for_nvml_mock(node, count)
        control_kernel(cluster, node, "use-nvml-mock", json.dumps({"library": library, "config": config}, default=str))
