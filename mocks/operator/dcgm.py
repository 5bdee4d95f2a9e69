"""The hostengine and the exporter."""

from collections.abc import Sequence

from mocks.operands.kube import Object
from mocks.operator.pods import container, daemon_set, image, is_on, pull_secrets
from mocks.operator.settings import DEFECTS


def monitoring(spec: Object, suffix: str, gates: Sequence[Object], probes_gpus: bool) -> list[Object]:
    hostengine, manifests = f"nvidia-dcgm{suffix}", []
    separate = is_on(spec, "dcgm", by_default=False)
    if separate:
        listening = {"tcpSocket": {"port": 5555}, "initialDelaySeconds": 15}
        noun = "GPUs" if "plural-only-liveness" in DEFECTS else "GPUs?"
        discovery = ["sh", "-c", f"dcgmi discovery -l | grep -qE '^[1-9][0-9]* {noun} found'"]
        seeing = {"exec": {"command": discovery}, "initialDelaySeconds": 15, "periodSeconds": 20, "timeoutSeconds": 10}
        probes = {"readinessProbe": listening, "livenessProbe": seeing if probes_gpus else listening}
        engine = container("nvidia-dcgm-ctr", image(spec["dcgm"]), ["nv-hostengine"], {}, spec["dcgm"]) | probes
        service = {"selector": {"app": hostengine}, "ports": [{"port": 5555}], "internalTrafficPolicy": "Local"}
        if "wrong-service-selector" in DEFECTS:
            service["selector"] = {"app": f"{hostengine}-engine"}
        manifests += [
            daemon_set(hostengine, [engine], gates, runtimeClassName="nvidia", **pull_secrets(spec["dcgm"])),
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": hostengine}, "spec": service},
        ]
    if not is_on(spec, "dcgmExporter"):
        return manifests
    healthy = {"httpGet": {"port": 9400, "path": "/health"}, "initialDelaySeconds": 15}
    exporter = container(
        "nvidia-dcgm-exporter",
        image(spec["dcgmExporter"]),
        ["dcgm-exporter"],
        dict.fromkeys(["DCGM_EXPORTER_KUBERNETES", "KUBERNETES_ENABLE_DRA"], "true")
        | ({"DCGM_REMOTE_HOSTENGINE_INFO": f"{hostengine}:5555"} if separate else {}),
        spec["dcgmExporter"],
        readinessProbe=healthy,
        livenessProbe=healthy,
    )
    name, secrets = f"nvidia-dcgm-exporter{suffix}", pull_secrets(spec["dcgmExporter"])
    return [*manifests, daemon_set(name, [exporter], gates, runtimeClassName="nvidia", **secrets)]
