"""What the owner of a cluster tells the processes that run it."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

GATEWAY = "172.30.0.1"
SERVICE_NETWORK = "10.96.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"
POD_NETWORK = "10.244.0.0/16"
API_PORT = 6443
NODE_CONFIG = "/etc/node"
# The kubelet would write these to the host's kernel unless it read them back already set.
KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}


@dataclass(frozen=True)
class Service:
    name: str
    command: list[str]
    after: str = ""  # a file that must exist before it starts


@dataclass(frozen=True)
class NodePlan:
    name: str
    number: int
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def address(self) -> str:
        return f"172.30.0.{10 + self.number}"

    @property
    def pod_network(self) -> str:
        return f"10.244.{self.number}.0/24"


@dataclass(frozen=True)
class Plan:
    search_path: str
    node_mounts: dict[str, str]  # read-only, from a path on the node to one on the host
    control_plane: list[Service]
    node_services: list[Service]
    nodes: list[NodePlan]

    def services_of(self, node: NodePlan) -> list[Service]:
        labels = "--node-labels=" + ",".join(f"{key}={value}" for key, value in node.labels.items())
        return [
            replace(service, command=[*service.command, labels]) if service.name == "kubelet" else service
            for service in self.node_services
        ]

    def save(self, folder: Path) -> None:
        (folder / "plan.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "Plan":
        saved = json.loads((folder / "plan.json").read_text())
        services = {key: [Service(**service) for service in saved[key]] for key in ("control_plane", "node_services")}
        return cls(**saved | services | {"nodes": [NodePlan(**node) for node in saved["nodes"]]})
