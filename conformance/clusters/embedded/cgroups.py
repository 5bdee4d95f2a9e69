"""A cluster's cgroups, nested under the caller's own, on cgroup v1 or v2."""

import errno
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from conformance.clusters.claims import claim_folder

_REMOVAL_SECONDS = 10
_LEAF = "gpu-conformance-others"
_MOVES = 100  # a process may fork while the others are moved


@dataclass(frozen=True)
class Hierarchy:
    mount_point: Path
    controllers: str  # as mount options; empty for cgroup v2
    own: Path

    @property
    def is_only_v2(self) -> bool:
        return not self.controllers and self.mount_point == Path("/sys/fs/cgroup")


def own_hierarchies(proc: Path = Path("/proc/self")) -> list[Hierarchy]:
    memberships = dict(line.split(":", 2)[1:] for line in (proc / "cgroup").read_text().splitlines())
    found = {}
    for line in (proc / "mountinfo").read_text().splitlines():
        fields = line.split()
        mount_root, mount_point, filesystem, options = fields[3], Path(fields[4]), fields[-3], fields[-1].split(",")
        for controllers, path in memberships.items():
            matches = set(controllers.split(",")) <= set(options) if filesystem == "cgroup" else not controllers
            mounted_here = filesystem.startswith("cgroup") and mount_point.is_relative_to("/sys/fs/cgroup")
            if matches and mounted_here and Path(path).is_relative_to(mount_root):
                own = mount_point / Path(path).relative_to(mount_root)
                found[controllers] = Hierarchy(mount_point, controllers, own.parent if own.name == _LEAF else own)
    return list(found.values())


def claim_cgroup(hierarchy: Hierarchy) -> Path:
    """Make the cluster's cgroup, held until this process ends."""
    if hierarchy.is_only_v2:
        delegate_controllers(hierarchy.own, _LEAF)
    folder, _ = claim_folder(hierarchy.own, remove_cgroup, mode=0o755)
    _inherit(folder, hierarchy)
    if hierarchy.is_only_v2:
        _enable_controllers(folder)
    return folder


def enter_child(hierarchy: Hierarchy, parent: Path, name: str) -> None:
    (parent / name).mkdir()
    _inherit(parent / name, hierarchy)
    (parent / name / "cgroup.procs").write_text("0")


def delegate_controllers(cgroup: Path, leaf: str) -> None:
    """On v2 a cgroup cannot both hold processes and hand controllers down, so its processes move to a leaf."""
    for _ in range(_MOVES):
        with suppress(OSError):  # the last try tells the error
            _enable_controllers(cgroup)
            return
        (cgroup / leaf).mkdir(exist_ok=True)
        for process in (cgroup / "cgroup.procs").read_text().split():
            with suppress(ProcessLookupError):
                (cgroup / leaf / "cgroup.procs").write_text(process)
    _enable_controllers(cgroup)


def thaw(cgroup: Path) -> None:
    """A frozen v1 process ignores even SIGKILL."""
    for folder, _, files in os.walk(cgroup):
        if "freezer.state" in files:
            with suppress(OSError):
                Path(folder, "freezer.state").write_text("THAWED")


def remove_cgroup(cgroup: Path) -> None:
    thaw(cgroup)
    deadline = time.monotonic() + _REMOVAL_SECONDS
    for folder, _, _ in os.walk(cgroup, topdown=False):
        while os.path.exists(folder):
            try:
                os.rmdir(folder)
            except OSError as error:  # busy until the kernel has finished with its last process
                if error.errno != errno.EBUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)


def _enable_controllers(cgroup: Path) -> None:
    available = (cgroup / "cgroup.controllers").read_text().split()
    (cgroup / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in available))


def _inherit(cgroup: Path, hierarchy: Hierarchy) -> None:
    if "cpuset" in hierarchy.controllers.split(","):
        for setting in ("cpuset.cpus", "cpuset.mems"):
            (cgroup / setting).write_text((cgroup.parent / setting).read_text())
