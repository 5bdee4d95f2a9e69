"""PID 1 of a node."""

import os
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from conformance.clusters.embedded.cgroups import Hierarchy, delegate_controllers
from conformance.clusters.embedded.node_root import enter_node_root
from conformance.clusters.embedded.plan import GATEWAY, NODE_CONFIG, NodePlan, Plan
from conformance.clusters.embedded.supervisor import supervise


def run_node(
    folder: Path, plan: Plan, node: NodePlan, hierarchies: Sequence[Hierarchy], started: socket.socket
) -> NoReturn:
    host_pid = os.readlink("/proc/self")  # /proc is still the host's
    socket.sethostname(node.name)
    configure_network(f"address add {node.address}/24 dev eth0", "link set eth0 up", f"route add default via {GATEWAY}")
    enter_node_root(folder / node.name, plan.node_mounts, hierarchies)
    if any(hierarchy.is_only_v2 for hierarchy in hierarchies):
        delegate_controllers(Path("/sys/fs/cgroup"), leaf="init")
    Path(NODE_CONFIG, "pid").write_text(host_pid)
    started.send(b"x")
    supervise(plan.services_of(node), f"{NODE_CONFIG}/logs")


def configure_network(*commands: str) -> None:
    """Make this network namespace a router, and run `ip` commands in it."""
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    subprocess.run(["ip", "-batch", "-"], input="\n".join(["link set lo up", *commands]), text=True, check=True)
