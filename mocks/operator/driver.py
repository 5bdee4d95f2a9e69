"""The driver's DaemonSet, for a ClusterPolicy or an NVIDIADriver."""

from mocks.operands.kube import Kube, Object
from mocks.operator.pods import (
    GPU_NODE_LABEL,
    MARKERS,
    container,
    daemon_set,
    image,
    is_on,
    pull_secrets,
    stand_in,
    with_pod_settings,
)
from mocks.operator.settings import DEFECTS, NAMESPACE, Refusal

POLICIES, DRIVERS = "/apis/nvidia.com/v1/clusterpolicies", "/apis/nvidia.com/v1alpha1/nvidiadrivers"
SYSTEM = "-ubuntu22.04"
_STARTED = f"test -f /sys/module/nvidia/refcnt && nvidia-smi && touch {MARKERS}/.driver-ctr-ready"


class MissingSecret(Refusal):
    pass


def driver_container(reference: str, env: dict[str, str], spec: Object) -> Object:
    return container(
        "nvidia-driver-ctr",
        reference,
        ["nvidia-driver", "init"],
        env,
        spec,
        ["os-release"],
        envFrom=[{"secretRef": {"name": spec["secretEnv"]}}] if spec.get("secretEnv") else [],
        startupProbe={"exec": {"command": ["sh", "-c", _STARTED]}, "periodSeconds": 5, "failureThreshold": 240},
    )


def _extra_modules(policy: Object, reference: str) -> list[Object]:
    wait = f"until test -f {MARKERS}/.driver-ctr-ready; do sleep 1; done"
    boxes = [
        container(block, stand_in(block) + SYSTEM, ["sh", "-c", f"{wait}; exec nvidia-{block}-driver install"])
        for block in ("gds", "gdrcopy")
        if is_on(policy, block, by_default=False)
    ]
    if is_on(policy.get("driver", {}), "rdma", by_default=False):
        command = ["nvidia-driver", "reload_nvidia_peermem"]
        boxes.append(container("peermem", reference, command, {}, policy["driver"], ["mellanox"]))
    return boxes


def driver_daemon_set(name: str, spec: Object, policy: Object | None = None) -> Object:
    reference = image(spec, SYSTEM)
    env = {"DRIVER_CONFIG_DIGEST": f"{reference} {spec.get('secretEnv', '')}"}
    block = spec.get("manager", {})
    first = [container("k8s-driver-manager", image(block), ["driver-manager", "uninstall_driver"], env, block, ["sys"])]
    boxes = [driver_container(reference, env, spec), *_extra_modules(policy or {}, reference)]
    nodes = spec.get("nodeSelector", {}) | {GPU_NODE_LABEL: "true"}
    manifest = daemon_set(name, boxes, first, nodeSelector=nodes, hostPID=True, **pull_secrets(spec, block))
    manifest["spec"]["template"]["metadata"]["labels"]["app.kubernetes.io/component"] = "nvidia-driver"
    return manifest


def require_secret(kube: Kube, spec: Object) -> None:
    if (secret := spec.get("secretEnv")) and not kube.find(f"/api/v1/namespaces/{NAMESPACE}/secrets/{secret}"):
        raise MissingSecret(f'Secret "{secret}" not found')


def has_own_driver(policy: Object) -> bool:
    return is_on(policy.get("spec", {}), "driver") and not policy["spec"]["driver"].get("useNvidiaDriverCRD")


def render_nvidia_driver(kube: Kube, resource: Object) -> list[Object]:
    spec = resource.get("spec", {})
    status = resource.get("status", {})
    trusted = (
        "secret-checked-once" in DEFECTS and status.get("generationRolledOut") == resource["metadata"]["generation"]
    )
    if not trusted:
        require_secret(kube, spec)
    _refuse_rivals(kube, resource)
    return with_pod_settings(spec, [driver_daemon_set(f"nvidia-driver-{resource['metadata']['name']}", spec)])


def _refuse_rivals(kube: Kube, resource: Object) -> None:
    """A node belongs to the ClusterPolicy's driver, or else to the oldest NVIDIADriver that selects it."""

    def age(driver: Object) -> tuple[str, str]:
        return driver["metadata"]["creationTimestamp"], driver["metadata"]["name"]

    def selects(driver: Object, node: Object) -> bool:
        return bool(driver.get("spec", {}).get("nodeSelector", {}).items() <= node["metadata"]["labels"].items())

    if any(map(has_own_driver, kube.get(POLICIES)["items"])):
        raise Refusal("the ClusterPolicy has a driver of its own; set its driver.useNvidiaDriverCRD")
    for older in (driver for driver in kube.get(DRIVERS)["items"] if age(driver) < age(resource)):
        nodes = kube.get(f"/api/v1/nodes?labelSelector={GPU_NODE_LABEL}")["items"]
        if any(selects(older, node) and selects(resource, node) for node in nodes):
            raise Refusal(f"its nodeSelector conflicts with that of {older['metadata']['name']}")
