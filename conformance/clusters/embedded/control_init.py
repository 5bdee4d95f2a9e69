"""PID 1 of a cluster: its network, its nodes, its control plane, and the way in to its API."""

import os
import select
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from conformance.clusters.embedded import cgroups, linux
from conformance.clusters.embedded.node_init import configure_network, run_node
from conformance.clusters.embedded.plan import API_PORT, GATEWAY, NodePlan, Plan
from conformance.clusters.embedded.supervisor import supervise

Cgroups = Mapping[cgroups.Hierarchy, Path]


def run_control_plane(folder: Path, listener: socket.socket, claimed: Cgroups, keeper: int) -> NoReturn:
    plan = Plan.load(folder)
    os.environ.clear()  # the user's proxies and credentials mean nothing in here
    os.environ["PATH"] = plan.search_path
    # Many Go programs share the cores; with these they spend a tenth less on collecting garbage and on spinning.
    os.environ.update(GOGC="200", GOMAXPROCS=str(max(1, len(os.sched_getaffinity(0)) // 2)))
    os.chdir(folder)
    for hierarchy, cgroup in claimed.items():
        cgroups.enter_child(hierarchy, cgroup, "control-plane")
    linux.unshare(linux.NEW_NETWORK | linux.NEW_MOUNTS | linux.NEW_UTS | linux.NEW_IPC)
    linux.mount("", "/", flags=linux.PRIVATE | linux.RECURSIVE)
    linux.mount("tmpfs", folder / "etcd", "tmpfs", options="mode=700")
    configure_network("link add nodes type bridge", f"address add {GATEWAY}/24 dev nodes", "link set nodes up")
    for node in plan.nodes:
        _start_node(folder, plan, node, claimed)
    # Threads only now, because forking a process that has them is unsafe.
    threading.Thread(target=_forward_api, args=(listener,), daemon=True).start()
    threading.Thread(target=_exit_with, args=(keeper,), daemon=True).start()
    supervise(plan.control_plane, str(folder / "logs"))


def _start_node(folder: Path, plan: Plan, node: NodePlan, claimed: Cgroups) -> None:
    ours, theirs = socket.socketpair()
    parent = os.fork()
    if parent == 0:
        try:
            _become_node(folder, plan, node, claimed, theirs)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    theirs.close()
    with ours:
        if not ours.recv(1):
            sys.exit(f"{node.name} did not start")
        link = f"node{node.number}"
        commands = [
            f"link add {link} type veth peer name eth0 netns {parent}",
            f"link set {link} master nodes up",
            f"route add {node.pod_network} via {node.address}",
        ]
        subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
        ours.send(b"x")
        if not ours.recv(1):
            sys.exit(f"{node.name} did not start")


def _become_node(folder: Path, plan: Plan, node: NodePlan, claimed: Cgroups, channel: socket.socket) -> None:
    for hierarchy, cgroup in claimed.items():
        cgroups.enter_child(hierarchy, cgroup, node.name)
    namespaces = linux.NEW_NETWORK | linux.NEW_MOUNTS | linux.NEW_UTS | linux.NEW_IPC | linux.NEW_CGROUP
    linux.unshare(namespaces | linux.NEW_PIDS)
    channel.send(b"x")
    channel.recv(1)  # the cable is plugged in
    if os.fork() == 0:
        run_node(folder, plan, node, list(claimed), channel)
    # This process only existed to fork PID 1, and on cgroup v2 it must not stay in the node's cgroup.


def _exit_with(keeper: int) -> None:
    """Covers the case in which the keeper itself is killed."""
    select.select([keeper], [], [])
    os._exit(0)


def _forward_api(listener: socket.socket) -> None:
    while True:
        client, _ = listener.accept()
        threading.Thread(target=_relay, args=(client,), daemon=True).start()


def _relay(client: socket.socket) -> None:
    with client, suppress(OSError), socket.create_connection((GATEWAY, API_PORT)) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upstream = threading.Thread(target=_copy, args=(client, server), daemon=True)
        upstream.start()
        _copy(server, client)
        upstream.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
