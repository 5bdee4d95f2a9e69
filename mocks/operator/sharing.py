"""Split and shared GPUs: the MIG manager, the MPS daemon, and the configuration of the device plugin."""

from mocks.operands.kube import Kube, Object
from mocks.operator.pods import (
    TOOLKIT_READY,
    container,
    daemon_set,
    gate,
    is_on,
    mount,
    on_the_driver,
    pod_of,
    select,
    stand_in,
)
from mocks.operator.settings import NAMESPACE, Refusal

_CONFIGURED = ("nvidia-device-plugin", "gpu-feature-discovery", "mps-control-daemon")


class MissingConfigMap(Refusal):
    pass


def require_config_maps(kube: Kube, spec: Object) -> None:
    for block in ("devicePlugin", "migManager"):
        name = spec.get(block, {}).get("config", {}).get("name")
        if name and not kube.find(f"/api/v1/namespaces/{NAMESPACE}/configmaps/{name}"):
            raise MissingConfigMap(f'ConfigMap "{name}" not found')


def with_sharing(spec: Object, manifests: list[Object]) -> list[Object]:
    """Configure the operands among the manifests. Return those that this adds."""
    config = spec.get("devicePlugin", {}).get("config", {})
    added = [_mps_daemon()] if config.get("name") and is_on(spec, "devicePlugin") else []
    for manifest in (manifest for manifest in (*manifests, *added) if manifest["kind"] == "DaemonSet"):
        if (main := pod_of(manifest)["containers"][0])["name"] in _CONFIGURED:
            _set(main, "MIG_STRATEGY", spec.get("mig", {}).get("strategy", ""))
            if config.get("name"):
                _follow_the_config(manifest, main, config)
    return added


def _set(box: Object, name: str, value: str) -> None:
    if value and all(variable["name"] != name for variable in box["env"]):
        box["env"].append({"name": name, "value": value})


def _follow_the_config(manifest: Object, main: Object, config: Object) -> None:
    pod, file = pod_of(manifest), "/config/config.yaml"
    env = {
        "CONFIG_FILE_SRCDIR": "/configs",
        "CONFIG_FILE_DST": file,
        "DEFAULT_CONFIG": config.get("default", ""),
        "FALLBACK_STRATEGIES": "empty",
        "PROCESS_TO_SIGNAL": main["name"],
    }
    first = container(
        "config-once", main["image"], ["config-manager"], env | {"ONESHOT": "true", "SEND_SIGNAL": "false"}
    )
    beside = container("config-manager", main["image"], ["config-manager"], env)
    pod |= {"initContainers": [*pod["initContainers"], first], "containers": [main, beside]}
    pod["shareProcessNamespace"] = True
    _set(main, "CONFIG_FILE", file)
    mount(manifest, "/configs", {"configMap": {"name": config["name"]}}, [first, beside, main])
    mount(manifest, "/config", {"emptyDir": {}}, [first, beside, main])
    if main["name"] == "nvidia-device-plugin":
        _set(main, "MPS_ROOT", "/run/nvidia/mps")
        for path, source in (("/mps", "/run/nvidia/mps"), ("/dev/shm", "/run/nvidia/mps/shm")):
            mount(manifest, path, {"hostPath": {"path": source, "type": "DirectoryOrCreate"}}, [main])


def _mps_daemon() -> Object:
    image = stand_in("device-plugin")
    memory = container("mount-shm", image, ["mps-control-daemon", "mount-shm"], volumes=["mps"])
    main = container("mps-control-daemon", image, ["mps-control-daemon"], volumes=["mps", "mps-memory"])
    name = "nvidia-device-plugin-mps-control-daemon"
    manifest = daemon_set(name, [main], [gate(TOOLKIT_READY), memory], runtimeClassName="nvidia")
    return select(manifest, "nvidia.com/mps.capable")


def mig_manager(spec: Object) -> list[Object]:
    if not is_on(spec, "migManager", by_default=False):
        return []
    env = {"DEFAULT_GPU_CLIENTS_NAMESPACE": NAMESPACE, "POD_NAMESPACE": NAMESPACE}
    command = on_the_driver("nvidia-mig-manager")
    main = container("manager", stand_in("mig-manager"), command, env, volumes=["sys", "driver-root"])
    main["env"].append({"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}})
    manifest = daemon_set("nvidia-mig-manager", [main], [gate(TOOLKIT_READY)], runtimeClassName="nvidia")
    if layouts := spec["migManager"].get("config", {}).get("name"):
        _set(main, "CONFIG_FILE", "/layouts/config.yaml")
        mount(manifest, "/layouts", {"configMap": {"name": layouts}}, [main])
    return [manifest]
