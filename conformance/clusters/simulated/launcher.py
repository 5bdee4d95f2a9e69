"""Becomes one real container. It is run by its path and imports little, since that delays every restart."""

import json
import os
import socket
import subprocess
import sys

sys.path.insert(0, sys.argv[1])

from conformance.clusters.embedded import linux

_NOBODY = 65534


def main() -> None:
    wanted = json.load(sys.stdin)
    outside = os.open("/proc/self/ns/net", os.O_RDONLY)
    linux.unshare(linux.NEW_NETWORK | linux.NEW_MOUNTS | linux.NEW_UTS)
    inside = os.open("/proc/self/ns/net", os.O_RDONLY)
    for commands, then in ((wanted["network"], outside), (wanted["bridge"], inside)):
        subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)
        linux.enter(then)
    socket.sethostname(wanted["hostname"])
    os.chdir(wanted["folder"])
    linux.mount("overlay", "root", "overlay", options=f"lowerdir={wanted['layers']},upperdir=upper,workdir=work")
    for name in ("proc", "dev"):
        os.makedirs(f"root/{name}", exist_ok=True)
        linux.mount(f"/{name}", f"root/{name}", flags=linux.BIND | linux.RECURSIVE)
    os.chroot("root")
    os.chdir("/")
    for path, content in wanted["files"].items():
        os.makedirs(os.path.realpath(os.path.dirname(path)), exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(content)
    if wanted["is_really_root"]:
        os.setgroups([])
        os.setgid(_NOBODY)
        os.setuid(_NOBODY)
    for folder in wanted["environment"].get("PATH", "").split(":"):  # execvpe would import from the old root
        if os.path.isfile(program := os.path.join(folder, wanted["command"][0])):
            os.execve(program, wanted["command"], wanted["environment"])
    print(f"{wanted['command'][0]}: executable file not found", flush=True)
    os._exit(128)


if __name__ == "__main__":
    main()
