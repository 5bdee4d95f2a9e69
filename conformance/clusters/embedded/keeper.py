"""The one process that outlives a cluster's owner, to clean up after it.

The owner holds the other end of standard input. When that closes, even through `kill -9`, the keeper kills the
cluster's PID 1, which takes every process and mount with it, and removes the cgroups and the cluster's folder.
"""

import json
import os
import select
import shutil
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

from conformance.clusters.embedded import cgroups, linux
from conformance.clusters.embedded.claims import claim_folder
from conformance.clusters.embedded.control_init import run_control_plane

_LIFELINE = 0


def main() -> None:
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(ending, lambda *_: sys.exit(1))
    os.umask(0o022)
    with ExitStack() as cleanup, socket.create_server(("127.0.0.1", 0)) as listener:
        folder, _ = claim_folder(Path(tempfile.gettempdir()), shutil.rmtree)
        cleanup.callback(shutil.rmtree, folder)
        claimed = {}
        for hierarchy in cgroups.own_hierarchies():
            claimed[hierarchy] = cgroups.claim_cgroup(hierarchy)
            cleanup.callback(cgroups.remove_cgroup, claimed[hierarchy])
        print(json.dumps({"folder": str(folder), "port": listener.getsockname()[1]}), flush=True)
        if not os.read(_LIFELINE, 1):  # the owner writes the plan first
            return
        linux.unshare(linux.NEW_PIDS)
        init = _fork(lambda: run_control_plane(folder, listener, claimed, _LIFELINE))
        cleanup.callback(os.waitpid, init, 0)
        for cgroup in claimed.values():
            cleanup.callback(cgroups.thaw, cgroup)
        cleanup.callback(os.kill, init, signal.SIGKILL)
        select.select([_LIFELINE, os.pidfd_open(init)], [], [])


def _fork(run: Callable[[], NoReturn]) -> int:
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
