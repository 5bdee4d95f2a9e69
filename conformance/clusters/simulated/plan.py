"""What the owner of a simulated cluster tells the process that runs it."""

import json
from dataclasses import asdict, dataclass, field
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

from conformance.clusters.embedded.plan import Service

CONTROL = "/simulation/"  # the proxy's own paths, for the owner
BRIDGE = "pods"
REAL_PODS, SIMULATED_PODS, NODES = map(IPv4Network, ("10.244.0.0/16", "10.128.0.0/12", "172.30.0.0/16"))


@dataclass(frozen=True)
class Machine:
    name: str
    labels: dict[str, str]
    taints: list[dict[str, str]]
    os_release: str
    gpus: list[dict[str, Any]]  # as rows of the mock kernel's table
    runtime: str
    architecture: str
    version_labels: dict[str, str] = field(default_factory=dict)  # that feature discovery publishes


@dataclass(frozen=True)
class Plan:
    search_path: str
    owners_token: str
    kubernetes: str
    architecture: str
    takes_shortcuts: bool
    control_plane: list[Service]
    machines: list[Machine]

    def save(self, folder: Path) -> None:
        (folder / "plan.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "Plan":
        saved: dict[str, Any] = json.loads((folder / "plan.json").read_text())
        saved["control_plane"] = [Service(**service) for service in saved["control_plane"]]
        saved["machines"] = [Machine(**machine) for machine in saved["machines"]]
        return cls(**saved)
