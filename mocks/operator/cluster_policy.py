"""The operands of a ClusterPolicy."""

from mocks.operands.kube import Kube, Object
from mocks.operator.dcgm import monitoring
from mocks.operator.driver import driver_daemon_set, has_own_driver, require_secret
from mocks.operator.placement import select_by_deploy_labels
from mocks.operator.pods import (
    TOOLKIT_READY,
    container,
    daemon_set,
    gate,
    idler,
    image,
    is_on,
    on_the_driver,
    pull_secrets,
    validation,
    with_pod_settings,
)
from mocks.operator.sandbox import sandbox_operands
from mocks.operator.settings import DEFECTS
from mocks.operator.sharing import mig_manager, require_config_maps, with_sharing

_MODULE_LOADED = "grep -q '^nvidia ' /proc/modules"


def render_cluster_policy(kube: Kube, resource: Object) -> list[Object]:
    spec = resource.get("spec", {})
    if "panics-without-block" in DEFECTS and "daemonsets" not in spec:
        print("panic: nil map in github.com/reference/operator.render(0x0)")
    if has_own_driver(resource):
        require_secret(kube, spec["driver"])
    require_config_maps(kube, spec)

    def operand(name: str, block: str, program: str, first: Object, volume: str) -> list[Object]:
        if not is_on(spec, block):
            return []
        main = container(program, image(spec[block]), on_the_driver(program), {}, _settings_of(block, spec), [volume])
        fields = {"runtimeClassName": "nvidia", "hostPID": block == "toolkit", **pull_secrets(spec[block])}
        return [daemon_set(name, [main], [first], **fields)]

    validations = [validation(part) for part in ("driver", "toolkit", *["plugin"] * is_on(spec, "devicePlugin"))]
    dcgm_gate = TOOLKIT_READY if "no-module-gate" in DEFECTS else f"{TOOLKIT_READY} && {_MODULE_LOADED}"
    manifests = [
        *([driver_daemon_set("nvidia-driver-daemonset", spec["driver"], spec)] if has_own_driver(resource) else []),
        *operand(
            "nvidia-container-toolkit-daemonset", "toolkit", "nvidia-toolkit", validation("driver"), "driver-root"
        ),
        *operand(
            "nvidia-device-plugin-daemonset", "devicePlugin", "nvidia-device-plugin", gate(TOOLKIT_READY), "driver-root"
        ),
        *operand("gpu-feature-discovery", "gfd", "gpu-feature-discovery", gate(TOOLKIT_READY), "features"),
        daemon_set("nvidia-operator-validator", [idler()], validations, runtimeClassName="nvidia"),
        *monitoring(spec, "", [gate(dcgm_gate)], probes_gpus="tcp-liveness" not in DEFECTS),
    ]
    manifests += [*with_sharing(spec, manifests), *mig_manager(spec), *sandbox_operands(spec)]
    select_by_deploy_labels(spec, manifests)
    return with_pod_settings(spec.get("daemonsets", {}), manifests)


def _settings_of(block: str, spec: Object) -> Object:
    settings: Object = spec[block]
    if block == "gfd" and "drops-env" in DEFECTS:
        return settings | {"env": []}
    if block == "devicePlugin" and "borrows-resources" in DEFECTS:
        return settings | {"resources": settings.get("resources") or spec.get("toolkit", {}).get("resources")}
    return settings
