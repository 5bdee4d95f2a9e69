"""The keeper of an embedded cluster. Killing the cluster's PID 1 takes every process and mount with it."""

import os
import shutil
import signal
import socket
import tempfile
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

from conformance.clusters.claims import claim_folder
from conformance.clusters.embedded import cgroups, linux
from conformance.clusters.embedded.control_init import run_control_plane
from conformance.clusters.lifeline import clean_up_on_signals, greet, outlast_owner


def main() -> None:
    clean_up_on_signals()
    os.umask(0o022)
    with ExitStack() as cleanup, socket.create_server(("127.0.0.1", 0)) as listener:
        folder, _ = claim_folder(Path(tempfile.gettempdir()), shutil.rmtree)
        cleanup.callback(shutil.rmtree, folder)
        claimed = {}
        for hierarchy in cgroups.own_hierarchies():
            claimed[hierarchy] = cgroups.claim_cgroup(hierarchy)
            cleanup.callback(cgroups.remove_cgroup, claimed[hierarchy])
        greet(folder, port=listener.getsockname()[1])
        if not os.read(0, 1):  # the owner writes the plan first
            return
        keeper = linux.open_process(os.getpid())
        linux.unshare(linux.NEW_PIDS)
        init = fork(lambda: run_control_plane(folder, listener, claimed, keeper))
        cleanup.callback(os.waitpid, init, 0)
        for cgroup in claimed.values():
            cleanup.callback(cgroups.thaw, cgroup)
        cleanup.callback(os.kill, init, signal.SIGKILL)
        outlast_owner(folder, linux.open_process(init))


def fork(run: Callable[[], NoReturn]) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            run()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    return pid


if __name__ == "__main__":
    main()
