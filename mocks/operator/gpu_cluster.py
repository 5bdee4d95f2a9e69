"""The operands of a GPUCluster."""

import sys
from dataclasses import dataclass
from itertools import combinations

from mocks.operands.kube import Kube, Object
from mocks.operator.dcgm import monitoring
from mocks.operator.pods import SHARED_LABELS, container, daemon_set, image, validation
from mocks.operator.settings import DEFECTS, NAMESPACE, OWN_IMAGE, Refusal


@dataclass(frozen=True)
class _Plugin:
    name: str
    section: str
    program: str
    health_port: int
    metrics_port: int

    def settings(self, spec: Object) -> Object:
        return spec.get(self.section, {}).get("kubeletPlugin") or {}

    def environment(self, spec: Object, with_overrides: bool = True) -> dict[str, str]:
        health = self.settings(spec).get("healthcheck", {})
        port = health.get("port", self.health_port) if health.get("enabled", True) else -1
        overrides = {each["name"]: each["value"] for each in self.settings(spec).get("env", []) if with_overrides}
        return {"HEALTHCHECK_PORT": str(port), "HTTP_ENDPOINT": f":{self.metrics_port}", **overrides}


_GPUS = _Plugin("gpus", "gpus", "gpu-kubelet-plugin", 51516, 8080)
_DOMAINS = _Plugin("compute-domains", "computeDomains", "compute-domain-kubelet-plugin", 51515, 8081)
_PATHS = {"DRIVER_ROOT_CTR_PATH": "/run/nvidia/driver"}


def render_gpu_cluster(kube: Kube, resource: Object) -> list[Object]:
    spec = resource["spec"]["draDriver"]
    plugins = [_GPUS, _DOMAINS] if spec["computeDomains"]["enabled"] else [_GPUS]
    _refuse_collisions(spec, plugins)
    selector = {"cel": {"expression": "device.driver == 'gpu.nvidia.com'"}}
    return [
        {
            "apiVersion": "resource.k8s.io/v1",
            "kind": "DeviceClass",
            "metadata": {"name": "gpu.nvidia.com"},
            "spec": {"selectors": [selector]},
        },
        daemon_set(
            "nvidia-dra-driver-kubelet-plugin", [_container(spec, each) for each in plugins], [validation("driver")]
        ),
        _controller(spec),
        *monitoring(resource["spec"], "-dra", [validation("driver")], probes_gpus="dra-tcp-liveness" not in DEFECTS),
    ]


def _controller(spec: Object) -> Object:
    name, labels = "nvidia-dra-driver-controller", {"app": "nvidia-dra-driver-controller", **SHARED_LABELS}
    own = {"OPERATOR_NAMESPACE": NAMESPACE, "IMAGE_NAME": image(spec), "DEFECTS": ",".join(sorted(DEFECTS))}
    env = [{"name": key, "value": value} for key, value in own.items()]
    env += spec["computeDomains"].get("controller", {}).get("env", [])
    command = [sys.executable, "-u", "-m", "mocks.operator.compute_domains"]
    box = {"name": "compute-domain", "image": OWN_IMAGE, "command": command, "env": env}
    pod = {"metadata": {"labels": labels}, "spec": {"serviceAccountName": "domains", "containers": [box]}}
    selector = {"matchLabels": SHARED_LABELS if "shared-selector" in DEFECTS else labels}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}}
    return deployment | {"spec": {"selector": selector, "template": pod}}


def _refuse_collisions(spec: Object, plugins: list[_Plugin]) -> None:
    listeners = []
    for plugin in plugins:
        env = plugin.environment(spec, with_overrides="no-env-port-check" not in DEFECTS)
        listeners += [(plugin.name, "health", env["HEALTHCHECK_PORT"])]
        listeners += [(plugin.name, "metrics", env["HTTP_ENDPOINT"].rpartition(":")[2])]
    for (one, one_use, port), (other, other_use, other_port) in combinations(listeners, 2):
        overlooked = "no-metrics-port-check" if "metrics" in (one_use, other_use) else "no-port-check"
        if port == other_port != "-1" and overlooked not in DEFECTS:
            raise Refusal(f"{one} {one_use} and {other} {other_use} would both listen on port {port}")


def _container(spec: Object, plugin: _Plugin) -> Object:
    env, probes = plugin.environment(spec), {}
    if int(env["HEALTHCHECK_PORT"]) > 0:
        port = plugin.health_port if "fixed-probe-ports" in DEFECTS else int(env["HEALTHCHECK_PORT"])
        health = {"grpc": {"port": port, "service": "liveness"}, "timeoutSeconds": 10}
        probes = {"startupProbe": health | {"periodSeconds": 1, "failureThreshold": 600}, "livenessProbe": health}
    return container(plugin.name, image(spec), [plugin.program], _PATHS | env, **probes)
