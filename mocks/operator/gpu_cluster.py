"""The operands of a GPUCluster."""

import sys
from dataclasses import dataclass
from itertools import combinations

from mocks.operands.kube import Kube, Object
from mocks.operator.dcgm import monitoring
from mocks.operator.pods import (
    SHARED_LABELS,
    container,
    daemon_set,
    image,
    is_on,
    pull_secrets,
    validation,
    variables_of,
    with_pod_settings,
)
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
        overrides = variables_of(spec) | variables_of(self.settings(spec)) if with_overrides else {}
        return {"HEALTHCHECK_PORT": str(port), "HTTP_ENDPOINT": f":{self.metrics_port}", **overrides}


_GPUS = _Plugin("gpus", "gpus", "gpu-kubelet-plugin", 51516, 8080)
_DOMAINS = _Plugin("compute-domains", "computeDomains", "compute-domain-kubelet-plugin", 51515, 8081)
_PATHS = {"DRIVER_ROOT_CTR_PATH": "/run/nvidia/driver"}


def render_gpu_cluster(kube: Kube, resource: Object) -> list[Object]:
    spec = resource.get("spec", {})
    manifests = _dra_driver(spec["draDriver"]) if is_on(spec, "draDriver") else []
    manifests += monitoring(spec, "-dra", [validation("driver")], probes_gpus="dra-tcp-liveness" not in DEFECTS)
    return with_pod_settings(spec.get("daemonsets", {}), manifests)


def _dra_driver(spec: Object) -> list[Object]:
    has_domains = spec.get("computeDomains", {}).get("enabled", True)
    plugins = [_GPUS, _DOMAINS] if has_domains else [_GPUS]
    _refuse_collisions(spec, plugins)
    containers = [_container(spec, plugin) for plugin in plugins]
    selector = {"cel": {"expression": "device.driver == 'gpu.nvidia.com'"}}
    return [
        {
            "apiVersion": "resource.k8s.io/v1",
            "kind": "DeviceClass",
            "metadata": {"name": "gpu.nvidia.com"},
            "spec": {"selectors": [selector]},
        },
        daemon_set("nvidia-dra-driver-kubelet-plugin", containers, [validation("driver")], **pull_secrets(spec)),
        *([_controller(spec)] if has_domains else []),
    ]


def _controller(spec: Object) -> Object:
    name, labels = "nvidia-dra-driver-controller", {"app": "nvidia-dra-driver-controller", **SHARED_LABELS}
    own = {"OPERATOR_NAMESPACE": NAMESPACE, "IMAGE_NAME": image(spec), "DEFECTS": ",".join(sorted(DEFECTS))}
    given = variables_of(spec) | variables_of(spec.get("computeDomains", {}).get("controller", {}))
    env = [{"name": key, "value": value} for key, value in (given | own).items()]
    command = [sys.executable, "-u", "-m", "mocks.operator.compute_domains"]
    box = {"name": "compute-domain", "image": OWN_IMAGE, "command": command, "env": env}
    box |= {key: spec[key] for key in ("imagePullPolicy", "resources") if spec.get(key)}
    pod_spec = {"serviceAccountName": "domains", "containers": [box], **pull_secrets(spec)}
    pod = {"metadata": {"labels": labels}, "spec": pod_spec}
    selector = {"matchLabels": SHARED_LABELS if "shared-selector" in DEFECTS else labels}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}}
    return deployment | {"spec": {"selector": selector, "template": pod}}


def _refuse_collisions(spec: Object, plugins: list[_Plugin]) -> None:
    listeners = []
    for plugin in plugins:
        env = plugin.environment(spec, with_overrides="no-env-port-check" not in DEFECTS)
        if not env["HEALTHCHECK_PORT"].removeprefix("-").isdecimal():
            raise Refusal(f"HEALTHCHECK_PORT in the env of {plugin.name} is no port")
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
    return container(plugin.name, image(spec), [plugin.program], env | _PATHS, spec) | probes
