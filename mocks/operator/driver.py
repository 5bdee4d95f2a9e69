"""The driver's DaemonSet, for a ClusterPolicy or an NVIDIADriver."""

from mocks.operands.kube import Kube, Object
from mocks.operator.pods import MARKERS, container, daemon_set, image
from mocks.operator.settings import DEFECTS, NAMESPACE, Refusal

_STARTED = f"test -f /sys/module/nvidia/refcnt && nvidia-smi && touch {MARKERS}/.driver-ctr-ready"


class MissingSecret(Refusal):
    pass


def driver_daemon_set(name: str, spec: Object) -> Object:
    reference = image(spec, suffix="-ubuntu22.04")
    env = {"DRIVER_CONFIG_DIGEST": f"{reference} {spec.get('secretEnv', '')}"}
    driver = container(
        "nvidia-driver-ctr",
        reference,
        ["nvidia-driver", "init"],
        env,
        envFrom=[{"secretRef": {"name": spec["secretEnv"]}}] if spec.get("secretEnv") else [],
        startupProbe={"exec": {"command": ["sh", "-c", _STARTED]}, "periodSeconds": 5, "failureThreshold": 240},
    )
    manager = container("k8s-driver-manager", image(spec["manager"]), ["driver-manager", "uninstall_driver"], env)
    manifest = daemon_set(name, [driver], [manager])
    manifest["spec"]["template"]["metadata"]["labels"]["app.kubernetes.io/component"] = "nvidia-driver"
    return manifest


def render_nvidia_driver(kube: Kube, resource: Object) -> list[Object]:
    secret, status = resource["spec"].get("secretEnv"), resource.get("status", {})
    trusted = (
        "secret-checked-once" in DEFECTS and status.get("generationRolledOut") == resource["metadata"]["generation"]
    )
    if secret and not trusted and not kube.find(f"/api/v1/namespaces/{NAMESPACE}/secrets/{secret}"):
        raise MissingSecret(f'Secret "{secret}" not found')
    return [driver_daemon_set(f"nvidia-driver-{resource['metadata']['name']}", resource["spec"])]
