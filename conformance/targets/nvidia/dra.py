"""A GPUCluster and the ports of its DRA kubelet plugins."""

from dataclasses import dataclass

from conformance.kube.api import Object
from conformance.kube.objects import environment_of
from conformance.targets.installed.resources import Resource
from conformance.targets.nvidia.dra_operands import Plugins
from conformance.targets.setups import Feature
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State

GPUS_HEALTH, DOMAINS_HEALTH = 51516, 51515
OFF = -1


@dataclass(frozen=True)
class Ports:
    """The plugins' health ports. None leaves the default, and OFF disables the service."""

    gpus: int | None = None
    domains: int | None = None
    domains_enabled: bool = True
    domains_env: tuple[str, str] | None = None

    def __str__(self) -> str:
        def health(port: int | None) -> str:
            return {None: "default", OFF: "off"}.get(port, str(port))

        text = f"gpus health {health(self.gpus)}, computeDomains health {health(self.domains)}"
        text += "" if self.domains_enabled else ", computeDomains disabled"
        return text + (" with {}={}".format(*self.domains_env) if self.domains_env else "")

    def change(self) -> Object:
        domains = _plugin(self.domains)
        if self.domains_env:
            domains["env"] = [{"name": self.domains_env[0], "value": self.domains_env[1]}]
        return {
            "draDriver": {
                "gpus": {"kubeletPlugin": _plugin(self.gpus)},
                "computeDomains": {"enabled": self.domains_enabled, "kubeletPlugin": domains},
            }
        }

    def by_container(self) -> dict[str, int]:
        domains = {"compute-domains": self.domains or DOMAINS_HEALTH} if self.domains_enabled else {}
        return {"gpus": self.gpus or GPUS_HEALTH, **domains}


class GpuCluster(Resource):
    def __init__(self, plugins: Plugins) -> None:
        super().__init__(Feature.GPU_CLUSTER, plugins.cluster, plugins.timeline)
        self.plugins = plugins

    def serves_and_probes(self, ports: Ports) -> Check:
        wanted = {name: (port, {port} - {OFF}) for name, port in ports.by_container().items()}

        def look(state: State) -> Finding:
            containers = [
                box
                for daemon_set in self.plugins.daemon_sets(state)
                for box in daemon_set["spec"]["template"]["spec"]["containers"]
            ]
            actual = {box["name"]: (_health_port(box), _probed_ports(box)) for box in containers}
            return Finding(actual == wanted, _described(actual))

        return Check(_described(wanted), look)


def _plugin(port: int | None) -> Object:
    return {"healthcheck": {"enabled": False} if port == OFF else {"enabled": True, "port": port}}


def _health_port(container: Object) -> int:
    value = environment_of(container).get("HEALTHCHECK_PORT", "")
    return int(value) if value.isdigit() else OFF


def _probed_ports(container: Object) -> set[int]:
    probes = [container.get(name, {}) for name in ("startupProbe", "livenessProbe", "readinessProbe")]
    return {probe["grpc"]["port"] for probe in probes if "grpc" in probe}


def _described(containers: dict[str, tuple[int, set[int]]]) -> str:
    return ", ".join(
        f"{name} serves health on {'no port' if port == OFF else port} "
        f"and is probed on {' and '.join(map(str, sorted(probed))) or 'none'}"
        for name, (port, probed) in containers.items()
    )
