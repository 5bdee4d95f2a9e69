"""The keeper of a simulated cluster. Killing the cluster's PID 1 takes every process and mount with it."""

import os
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

from conformance.clusters.claims import claim_folder
from conformance.clusters.embedded import linux
from conformance.clusters.embedded.keeper import fork
from conformance.clusters.embedded.plan import API_SERVICE_ADDRESS, Service
from conformance.clusters.lifeline import clean_up_on_signals, greet, outlast_owner
from conformance.clusters.simulated.plan import BRIDGE, NODES, REAL_PODS, SIMULATED_PODS, Plan

_NETWORK = f"""link set lo up
address add {API_SERVICE_ADDRESS}/32 dev lo
route add local {NODES} dev lo
route add local {SIMULATED_PODS} dev lo
link add {BRIDGE} type bridge
address add {REAL_PODS[1]}/{REAL_PODS.prefixlen} dev {BRIDGE}
link set {BRIDGE} address 02:00:00:00:00:01 up
"""


def main() -> None:
    clean_up_on_signals()
    os.umask(0o022)
    with ExitStack() as cleanup, socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        folder, _ = claim_folder(Path(tempfile.gettempdir()), shutil.rmtree)
        cleanup.callback(shutil.rmtree, folder)
        greet(folder, port=listener.getsockname()[1])
        if not os.read(0, 1):  # the owner writes the plan first
            return
        keeper = linux.open_process(os.getpid())
        if os.geteuid():
            _become_root_of_a_namespace()
        linux.unshare(linux.NEW_PIDS)
        init = fork(lambda: _run_cluster(folder, listener, keeper))
        cleanup.callback(os.waitpid, init, 0)
        cleanup.callback(os.kill, init, signal.SIGKILL)
        outlast_owner(folder, linux.open_process(init))


def spawn(service: Service) -> int:
    with Path("logs", f"{service.name}.log").open("ab") as log:
        return subprocess.Popen(service.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log).pid


def _become_root_of_a_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    linux.unshare(linux.NEW_USER)
    for name, content in {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}.items():
        Path("/proc/self", name).write_text(content)


def _run_cluster(folder: Path, listener: socket.socket, keeper: int) -> NoReturn:
    plan = Plan.load(folder)
    os.environ.clear()  # the user's proxies and credentials mean nothing in here
    os.environ.update(PATH=plan.search_path, GOGC="200", GOMAXPROCS=str(max(1, len(os.sched_getaffinity(0)) // 2)))
    linux.unshare(linux.NEW_NETWORK | linux.NEW_MOUNTS | linux.NEW_UTS | linux.NEW_IPC)
    linux.mount("", "/", flags=linux.PRIVATE | linux.RECURSIVE)
    linux.mount("proc", "/proc", "proc")
    for name in ("etcd", "containers"):
        linux.mount("tmpfs", folder / name, "tmpfs", options="mode=700")
    os.chdir(folder)
    subprocess.run(["ip", "-batch", "-"], input=_NETWORK, text=True, check=True)
    threading.Thread(target=_exit_with, args=(keeper,), daemon=True).start()
    for service in plan.control_plane:
        if not service.after:
            spawn(service)
    from conformance.clusters.simulated.simulation import simulate  # slow, so while the API server starts

    simulate(plan, listener, spawn)


def _exit_with(keeper: int) -> None:
    """Covers the case in which the keeper itself is killed."""
    select.select([keeper], [], [])
    os._exit(0)


if __name__ == "__main__":
    main()
