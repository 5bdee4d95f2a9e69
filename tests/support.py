"""Running the command as a user would, and looking at what it leaves on the machine."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from conformance.clusters.claims import PREFIX
from conformance.clusters.embedded.cgroups import own_hierarchies

ROOT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "conformance"]


def command(*arguments, **options):
    options.setdefault("stdin", subprocess.DEVNULL)  # at a terminal, `--reuse` would ask
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def results_in(out, invariants=False):
    saved = json.loads((out / "results.json").read_text())["scenarios"]
    return {each["id"]: each for each in saved if each["id"].startswith("invariant/") == invariants}


def verdicts_in(out):
    return {case: result["verdict"] for case, result in results_in(out).items()}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s"
        time.sleep(0.05)
    return value


def descendants(pid):
    """Each process below `pid` with its start time, which tells it from a later one with the same id."""
    stats = {int(each.name): fields for each in Path("/proc").glob("[0-9]*") if (fields := _stat(each.name))}
    found, parents = {}, {pid}
    while children := {child for child, fields in stats.items() if int(fields[1]) in parents}:
        found |= {child: stats[child][19] for child in children}
        parents = children
    return found


def still_alive(processes):
    return [pid for pid, start in processes.items() if (now := _stat(pid)) and now[19] == start and now[0] != "Z"]


def command_line(pid):
    return _read(f"/proc/{pid}/cmdline").replace("\0", " ")


def cgroups_of(processes):
    """The folders of the clusters' cgroups that these processes are in."""
    memberships = "".join(_read(f"/proc/{pid}/cgroup") for pid in processes)
    folders = (folder for hierarchy in own_hierarchies() for folder in hierarchy.own.glob(PREFIX + "*"))
    return [folder for folder in folders if folder.name in memberships]


def host_settings():
    """The sysctls that a kubelet or kube-proxy would write, the routes, the links, the firewall and the mounts."""
    from conformance.programs.catalog import iptables_folder

    patterns = ["vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic*", "kernel/keys/*", "kernel/hostname"]
    patterns += ["net/ipv4/ip_forward", "net/ipv4/conf/*/route_localnet", "net/bridge/*", "net/netfilter/*_max"]
    patterns += ["net/netfilter/*timeout*"]
    settings = {str(file): _read(file) for pattern in patterns for file in Path("/proc/sys").glob(pattern)}
    firewall = subprocess.check_output([iptables_folder() / "iptables-save"], text=True).splitlines()
    return settings | {
        "routes": _read("/proc/net/route"),
        "links": sorted(os.listdir("/sys/class/net")),
        "firewall": [line for line in firewall if line.startswith("-")],
        "mounts": _read("/proc/self/mountinfo"),
    }


def _stat(pid):
    return _read(f"/proc/{pid}/stat").rpartition(") ")[2].split()


def _read(file):
    try:
        return Path(file).read_text(errors="replace")
    except OSError:  # the process has ended
        return ""
