"""The operands for virtual machines."""

from mocks.operands.kube import Object
from mocks.operator.driver import SYSTEM, driver_container
from mocks.operator.pods import container, daemon_set, idler, is_on, mount, pull_secrets, stand_in, validation
from mocks.operator.settings import NAMESPACE


def sandbox_operands(spec: Object) -> list[Object]:
    if not is_on(spec, "sandboxWorkloads", by_default=False):
        return []
    settings, clearing = spec["sandboxWorkloads"], spec.get("driver", {}).get("manager", {})

    def validations(*components: str) -> list[Object]:
        default = {"DEFAULT_GPU_WORKLOAD_CONFIG": settings.get("defaultWorkload", "container")}
        return [validation(component, default) for component in components]

    ready = ("vfio-pci", "vgpu-manager", "vgpu-devices")
    binds = "vfio-manage bind --all && trap exit TERM && { sleep infinity & wait; }"
    binder = container("binder", stand_in("vfio-manager"), ["sh", "-c", binds], {"HOST_ROOT": "/host"}, {}, ["sys"])
    manifests = [
        daemon_set(
            "nvidia-vfio-manager", [binder], [_driver_manager(clearing)], label="name", **pull_secrets(clearing)
        ),
        daemon_set("nvidia-sandbox-validator", [idler()], validations(*ready)),
    ]
    if settings.get("mode") == "kata":
        plugin = container("plugin", stand_in("kata-device-plugin"), ["nvidia-sandbox-device-plugin"])
        manager = container("manager", stand_in("cc-manager"), ["k8s-cc-manager"], volumes=["sys"])
        manifests.append(daemon_set("nvidia-kata-sandbox-device-plugin-daemonset", [plugin], validations("vfio-pci")))
        manifests.append(daemon_set("nvidia-cc-manager", [manager], label="name"))
    else:
        command = ["nvidia-kubevirt-gpu-device-plugin"]
        plugin = container("plugin", stand_in("sandbox-device-plugin"), command, volumes=["vfio"])
        manifests.append(daemon_set("nvidia-sandbox-device-plugin-daemonset", [plugin], validations(*ready)))
    if is_on(spec, "vgpuManager", by_default=False):
        driver = driver_container(stand_in("vgpu-manager") + SYSTEM, {}, {})
        fields = {"hostPID": True, **pull_secrets(clearing)}
        manifests.append(daemon_set("nvidia-vgpu-manager-daemonset", [driver], [_driver_manager(clearing)], **fields))
        manifests.append(_device_manager(validations("vgpu-manager")))
    return manifests


def _driver_manager(block: Object) -> Object:
    return container("clear", stand_in("driver-manager"), ["driver-manager", "uninstall_driver"], {}, block, ["sys"])


def _device_manager(first: list[Object]) -> Object:
    env = {"NAMESPACE": NAMESPACE, "CONFIG_FILE": "/layouts/config.yaml", "DEFAULT_VGPU_CONFIG": "default"}
    main = container("manager", stand_in("vgpu-device-manager"), ["nvidia-k8s-vgpu-dm"], env, volumes=["sys"])
    manifest = daemon_set("nvidia-vgpu-device-manager", [main], first)
    mount(manifest, "/layouts", {"configMap": {"name": "default-vgpu-devices-config"}}, [main])
    return manifest
