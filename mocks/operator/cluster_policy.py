"""The operands of a ClusterPolicy."""

from mocks.operands.kube import Kube, Object
from mocks.operator.dcgm import monitoring
from mocks.operator.driver import driver_daemon_set
from mocks.operator.pods import MARKERS, container, daemon_set, gate, image, validation
from mocks.operator.settings import DEFECTS, VALIDATOR_IMAGE

_TOOLKIT_READY = f"test -f {MARKERS}/toolkit-ready"
_MODULE_LOADED = "grep -q '^nvidia ' /proc/modules"


def render_cluster_policy(kube: Kube, resource: Object) -> list[Object]:
    spec = resource["spec"]

    def operand(name: str, section: str, program: str, first: Object) -> Object:
        main = container(program, image(spec[section]), [program], {"DRIVER_ROOT_CTR_PATH": "/run/nvidia/driver"})
        return daemon_set(name, [main], [first], runtimeClassName="nvidia")

    validated = container("validator", VALIDATOR_IMAGE, ["sh", "-c", "trap exit TERM; sleep infinity & wait"])
    validations = [validation(component) for component in ("driver", "toolkit", "plugin")]
    dcgm_gate = _TOOLKIT_READY if "no-module-gate" in DEFECTS else f"{_TOOLKIT_READY} && {_MODULE_LOADED}"
    own_driver = not spec["driver"]["nvidiaDriverCRD"]["enabled"]
    return [
        *([driver_daemon_set("nvidia-driver-daemonset", spec["driver"])] if own_driver else []),
        operand("nvidia-container-toolkit-daemonset", "toolkit", "nvidia-toolkit", validation("driver")),
        operand("nvidia-device-plugin-daemonset", "devicePlugin", "nvidia-device-plugin", gate(_TOOLKIT_READY)),
        operand("gpu-feature-discovery", "gfd", "gpu-feature-discovery", gate(_TOOLKIT_READY)),
        daemon_set("nvidia-operator-validator", [validated], validations, runtimeClassName="nvidia"),
        *monitoring(spec, "", [gate(dcgm_gate)], probes_gpus="tcp-liveness" not in DEFECTS),
    ]
