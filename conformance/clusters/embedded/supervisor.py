"""The main loop of a namespace's PID 1."""

import os
import time
from collections.abc import Sequence
from typing import NoReturn

from conformance.clusters.embedded.plan import Service

_RESTART_SECONDS = 1


def supervise(services: Sequence[Service], logs: str) -> NoReturn:
    """Start each service when it is due, restart it when it ends, and reap orphans."""
    due = {service.name: 0.0 for service in services}
    running: dict[int, str] = {}
    while True:
        for service in services:
            if time.monotonic() >= due.get(service.name, float("inf")) and os.path.exists(service.after or "/"):
                del due[service.name]
                running[_spawn(service, logs)] = service.name
        try:
            pid, _ = os.waitpid(-1, os.WNOHANG if due else 0)
        except ChildProcessError:
            pid = 0
        if pid in running:
            due[running.pop(pid)] = time.monotonic() + _RESTART_SECONDS
        elif not pid:
            time.sleep(0.02)


def _spawn(service: Service, logs: str) -> int:
    log = (os.POSIX_SPAWN_OPEN, 1, f"{logs}/{service.name}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    return os.posix_spawnp(
        service.command[0], service.command, os.environ, file_actions=[log, (os.POSIX_SPAWN_DUP2, 1, 2)]
    )
