"""`nvidia-validator`: checks the COMPONENT and leaves its marker file."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from conformance.gpus.machines import PASSTHROUGH, VGPU, WORKLOAD_LABEL, WORKLOADS
from mocks.node.driver_root import find_prefix
from mocks.node.hook import DRIVER_ROOT
from mocks.node.kernel import Kernel
from mocks.operands.kube import Kube
from mocks.operands.lifetime import exit_on_sigterm, idle, wait_for
from mocks.operands.own_node import OwnNode
from mocks.operands.web import serve_pages

_MARKERS = Path("/run/nvidia/validations")
_ON_THE_HOST = ("/usr/bin/nvidia-smi", "/usr/sbin/nvidia-smi", "/opt/bin/nvidia-smi")
_EXTRA_MODULES = {"GDS_ENABLED": "nvidia_fs", "GDRCOPY_ENABLED": "gdrdrv", "GPU_DIRECT_RDMA_ENABLED": "nvidia_peermem"}


def has_host_driver() -> bool:
    programs = (program for program in _ON_THE_HOST if os.path.exists(f"/host{program}"))
    return any(subprocess.run(["chroot", "/host", program]).returncode == 0 for program in programs)


def has_driver_container() -> bool:
    if not (namespace := os.environ.get("OPERATOR_NAMESPACE")):  # releases before 2024 did not look
        return not Kernel().setting("preinstalled")
    drivers = "daemonsets?labelSelector=app.kubernetes.io/component=nvidia-driver"
    return bool(Kube().get(f"/apis/apps/v1/namespaces/{namespace}/{drivers}")["items"])


def await_driver_container() -> None:
    wait_for("the driver container", (ready := _MARKERS / ".driver-ctr-ready").exists)
    extras = {module for switch, module in _EXTRA_MODULES.items() if f"{switch}: true" in ready.read_text()}
    wait_for(f"the modules {', '.join(extras)}", lambda: extras.issubset(Kernel().modules))


def validate_driver() -> str:
    node_root = (os.environ.get("HOST_ROOT", "/"), "/host")
    if is_on_host := has_host_driver():
        driver = devices = node_root
    else:
        if has_driver_container():
            await_driver_container()
        inside = os.environ.get("DRIVER_INSTALL_DIR_CTR_PATH", str(DRIVER_ROOT))
        wait_for(f"the driver in {inside}", lambda: Path("/sys/module/nvidia/refcnt").exists() and find_prefix(inside))
        driver = os.environ.get("DRIVER_INSTALL_DIR", str(DRIVER_ROOT)), "/driver-root"
        devices = driver if Path(inside, "dev").is_dir() else node_root
    names = ("IS_HOST_DRIVER", "NVIDIA_DRIVER_ROOT", "DRIVER_ROOT_CTR_PATH", "NVIDIA_DEV_ROOT", "DEV_ROOT_CTR_PATH")
    values = (str(is_on_host).lower(), *driver, *devices)
    return "".join(f"{name}={value}\n" for name, value in zip(names, values, strict=True))


def validate_injection() -> None:
    if not shutil.which("nvidia-smi") or subprocess.run(["nvidia-smi", "-L"]).returncode:
        sys.exit("this container has no working nvidia-smi")


def validate_plugin() -> None:
    def offers_gpus() -> bool:
        capacity = OwnNode().get()["status"]["capacity"]
        return any(int(capacity[name]) for name in capacity if name.startswith(("nvidia.com/gpu", "nvidia.com/mig-")))

    wait_for("the node to offer GPUs", offers_gpus)


def validate_vfio() -> None:
    if any((gpu / "driver").resolve().name != "vfio-pci" for gpu in Path("/sys/bus/pci/devices").iterdir()):
        sys.exit("a GPU is not bound to vfio-pci")


def validate_vgpu_manager() -> None:
    def is_loaded() -> bool:
        return "nvidia_vgpu_vfio" in Kernel().modules and bool(find_prefix(str(DRIVER_ROOT)))

    wait_for("the vGPU manager", is_loaded)


def validate_cc_manager() -> None:
    if OwnNode().labels.get("nvidia.com/cc.capable") == "true":
        wait_for("the CC manager", (_MARKERS / ".cc-manager-ctr-ready").exists)


_CHECKS: dict[str, Callable[[], str | None]] = {
    "driver": validate_driver,
    "toolkit": validate_injection,
    "cuda": lambda: None,
    "plugin": validate_plugin,
    "mofed": lambda: None,
    "cc-manager": validate_cc_manager,
    "vfio-pci": validate_vfio,
    "vgpu-manager": validate_vgpu_manager,
    "vgpu-devices": lambda: wait_for("vGPUs", lambda: any(Path("/sys/bus/mdev/devices").iterdir())),
}
_ONLY_FOR = {"vfio-pci": PASSTHROUGH, "vgpu-manager": VGPU, "vgpu-devices": VGPU}


def workload_of_the_node() -> str:
    named = (OwnNode().labels.get(WORKLOAD_LABEL), os.environ.get("DEFAULT_GPU_WORKLOAD_CONFIG"), PASSTHROUGH)
    return next(name for name in named if name in WORKLOADS and name)


def leave(marker: str, text: str) -> None:
    _MARKERS.mkdir(exist_ok=True)
    draft = _MARKERS / f".{marker}-{os.urandom(4).hex()}"
    draft.write_text(text)
    draft.replace(_MARKERS / marker)


def main() -> None:
    exit_on_sigterm()
    component = os.environ.get("COMPONENT", "")
    if component == "metrics":  # the node status exporter
        serve_pages(f":{os.environ['METRICS_PORT']}", {"/metrics": lambda: "up 1\n"})
        idle()
    if component not in _CHECKS:
        sys.exit(f"this stand-in validates {', '.join(_CHECKS)}, not {component!r}")
    if component in _ONLY_FOR:
        leave("workload-type", f"{(workload := workload_of_the_node())}\n")
        if workload != _ONLY_FOR[component]:
            return
    leave(f"{component}-ready", _CHECKS[component]() or "")
    print(f"{component} is ready")


if __name__ == "__main__":
    main()
