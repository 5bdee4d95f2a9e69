"""The operands of a ClusterPolicy."""

from mocks.operands.kube import Kube, Object
from mocks.operator.dcgm import monitoring
from mocks.operator.driver import driver_daemon_set, has_own_driver, require_secret
from mocks.operator.pods import (
    MARKERS,
    container,
    daemon_set,
    gate,
    image,
    is_on,
    pull_secrets,
    validation,
    with_pod_settings,
)
from mocks.operator.settings import DEFECTS, VALIDATOR_IMAGE

_TOOLKIT_READY = f"test -f {MARKERS}/toolkit-ready"
_MODULE_LOADED = "grep -q '^nvidia ' /proc/modules"


def render_cluster_policy(kube: Kube, resource: Object) -> list[Object]:
    spec = resource.get("spec", {})
    if "panics-without-block" in DEFECTS and "daemonsets" not in spec:
        print("panic: nil map in github.com/reference/operator.render(0x0)")
    if has_own_driver(resource):
        require_secret(kube, spec["driver"])

    def operand(name: str, block: str, program: str, first: Object) -> list[Object]:
        if not is_on(spec, block):
            return []
        paths = {"DRIVER_ROOT_CTR_PATH": "/run/nvidia/driver"}
        main = container(program, image(spec[block]), [program], paths, _settings_of(block, spec))
        return [daemon_set(name, [main], [first], runtimeClassName="nvidia", **pull_secrets(spec[block]))]

    validated = container("validator", VALIDATOR_IMAGE, ["sh", "-c", "trap exit TERM; sleep infinity & wait"])
    validations = [validation(part) for part in ("driver", "toolkit", *["plugin"] * is_on(spec, "devicePlugin"))]
    dcgm_gate = _TOOLKIT_READY if "no-module-gate" in DEFECTS else f"{_TOOLKIT_READY} && {_MODULE_LOADED}"
    manifests = [
        *([driver_daemon_set("nvidia-driver-daemonset", spec["driver"])] if has_own_driver(resource) else []),
        *operand("nvidia-container-toolkit-daemonset", "toolkit", "nvidia-toolkit", validation("driver")),
        *operand("nvidia-device-plugin-daemonset", "devicePlugin", "nvidia-device-plugin", gate(_TOOLKIT_READY)),
        *operand("gpu-feature-discovery", "gfd", "gpu-feature-discovery", gate(_TOOLKIT_READY)),
        daemon_set("nvidia-operator-validator", [validated], validations, runtimeClassName="nvidia"),
        *monitoring(spec, "", [gate(dcgm_gate)], probes_gpus="tcp-liveness" not in DEFECTS),
    ]
    return with_pod_settings(spec.get("daemonsets", {}), manifests)


def _settings_of(block: str, spec: Object) -> Object:
    settings: Object = spec[block]
    if block == "gfd" and "drops-env" in DEFECTS:
        return settings | {"env": []}
    if block == "devicePlugin" and "borrows-resources" in DEFECTS:
        return settings | {"resources": settings.get("resources") or spec.get("toolkit", {}).get("resources")}
    return settings
