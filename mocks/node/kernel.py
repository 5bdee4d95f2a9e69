"""What the kernel of a GPU node would know, kept in one state folder.

hardware     the GPU table, with the rows of the faults in force (see docs/mocks.md)
proc/        shown to every container as /proc
sys-module/  shown to every container as /sys/module
nvml-mock/   NVIDIA's library and its files, if it is the backend
vanished     present while the GPUs are off the bus
held         present while a driver that tries to load has to wait
broken       present while a driver that tries to load fails
slow         the seconds that the module takes to initialise
preinstalled where the node's own driver is, if it has one
users        locked by workloads, which keeps the module busy
journal      each load and unload
boot-id      since the first reboot
"""

import fcntl
import os
import shutil
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mocks.node import nvml_mock

ON_NODE = Path("/var/lib/mock-gpu")
IN_CONTAINER = Path("/proc/.mock")
BOOT_ID = "sys/kernel/random/boot_id"

GPU_MAJOR = 195
CONTROL_MINOR = 255
_LINKED_PIDS = 8192
_MODULES = ("nvidia_uvm", "nvidia_modeset", "nvidia")
_BASE_DEVICES = "Character devices:\n  1 mem\n  5 /dev/tty\n136 pts\n{}\nBlock devices:\n"
_NVIDIA_DEVICES = "195 nvidia\n195 nvidiactl\n234 nvidia-caps-imex-channels\n235 nvidia-caps\n236 nvidia-uvm\n"


def make_device_files(folder: Path, minors: Iterable[int]) -> None:
    for name, minor in {"nvidiactl": CONTROL_MINOR, **{f"nvidia{minor}": minor for minor in minors}}.items():
        if not (folder / name).exists():
            os.mknod(folder / name, stat.S_IFCHR, os.makedev(GPU_MAJOR, minor))
            (folder / name).chmod(0o666)


def _parsed(lines: list[str], kind: str) -> list[dict[str, str]]:
    rows = (line.split("\t") for line in lines)
    return [dict(field.split("=", 1) for field in row[1:]) for row in rows if row[0] == kind]


class Kernel:
    def __init__(self, state: Path = IN_CONTAINER) -> None:
        self.state = state
        self._proc = state / "proc"
        self._sys_module = state / "sys-module"

    def boot(self, hardware: str) -> None:
        """Create the view of a node that has these GPUs and no driver."""
        (self._proc / "driver").mkdir(parents=True)
        (self._proc / ".real").mkdir()
        (self._proc / ".mock").mkdir()
        own = {"modules", "devices", "driver"}
        names = {name for name in os.listdir("/proc") if not name.isdigit() and not name.startswith(".")} - own
        for name in (*names, *map(str, range(1, _LINKED_PIDS + 1))):
            os.symlink(f".real/{name}", f"{self._proc}/{name}")
        (self._sys_module / "firmware_class/parameters").mkdir(parents=True)
        (self._sys_module / "firmware_class/parameters/path").touch()
        self._write(self.state / "hardware", hardware)
        (self.state / "users").touch()
        self.unload()

    @property
    def loaded(self) -> bool:
        return any(line.startswith("nvidia ") for line in (self._proc / "modules").read_text().splitlines())

    @property
    def digest(self) -> str:
        """The configuration digest that the module was last loaded with."""
        return self.setting("digest")

    @property
    def in_use(self) -> bool:
        with (self.state / "users").open() as users:
            try:
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    @property
    def journal(self) -> list[dict[str, object]]:
        rows = map(str.split, (self.state / "journal").read_text().splitlines())
        return [{"at": float(at), "loaded": loaded == "True", "in_use": used == "True"} for at, loaded, used in rows]

    def setting(self, name: str) -> str:
        file = self.state / name
        return file.read_text() if file.exists() else ""

    def set(self, name: str, value: str = "") -> None:
        """Without a value it is removed."""
        if value:
            self._write(self.state / name, value)
        else:
            (self.state / name).unlink(missing_ok=True)

    @property
    def driver_version(self) -> str:
        return self._rows("driver")[0]["version"]

    @property
    def gpus(self) -> list[dict[str, str]]:
        """The rows of the GPUs that are on the bus now."""
        return self._rows("gpu")

    @property
    def faults(self) -> list[str]:
        return sorted({row["cause"] for row in [*self._rows("fault"), *self._rows("event")]})

    def begin_loading(self) -> None:
        """NVML answers already, but the module is not yet listed."""
        with self._locked():
            self._publish_driver()

    def load(self, digest: str | None = None) -> None:
        with self._locked():
            if digest is not None:
                self._write(self.state / "digest", digest)
            for module in _MODULES:
                (self._sys_module / module).mkdir(exist_ok=True)
                self._write(self._sys_module / module / "refcnt", "0\n")
            self._publish_driver()
            self._write(self._proc / "devices", _BASE_DEVICES.format(_NVIDIA_DEVICES))
            # Last, so that whoever sees the module finds the rest in place.
            self._write(self._proc / "modules", "".join(f"{name} 4096 0 - Live 0x0\n" for name in _MODULES))
            self._enter_in_journal()

    def unload(self) -> None:
        with self._locked():
            self._write(self._proc / "modules", "")
            self._write(self._proc / "devices", _BASE_DEVICES.format(""))
            for folder in (self._proc / "driver/nvidia", *(self._sys_module / module for module in _MODULES)):
                shutil.rmtree(folder, ignore_errors=True)
            self._enter_in_journal()

    def set_vanished(self, vanished: bool) -> None:
        with self._locked():
            self.set("vanished", "yes" if vanished else "")
            if self.loaded:
                self._publish_driver()

    def inject(self, name: str, gpu: int | None, rows: list[dict[str, object]]) -> None:
        with self._locked():
            lines = self._hardware()
            about = {} if gpu is None else {"minor": _parsed(lines, "gpu")[gpu]["minor"]}
            for row in rows:
                fields = {"cause": name, "at": time.monotonic_ns(), **about, **row}
                lines.append("\t".join([str(fields.pop("kind")), *(f"{k}={v}" for k, v in fields.items())]))
            self._change_hardware(lines)

    def heal(self, name: str) -> None:
        with self._locked():
            self._change_hardware([line for line in self._hardware() if f"\tcause={name}\t" not in line])

    def _change_hardware(self, lines: list[str]) -> None:
        self._write(self.state / "hardware", "".join(line + "\n" for line in lines))
        if self.loaded:
            self._publish_driver()

    def _publish_driver(self) -> None:
        folder = self._proc / "driver/nvidia"
        folder.mkdir(exist_ok=True)
        self._write(folder / "version", f"NVRM version: NVIDIA UNIX Kernel Module  {self.driver_version}\n")
        self._write(folder / "params", "ModifyDeviceFiles: 1\n")
        self._write(folder / "mock-gpus", "".join(line + "\n" for line in self._table()))
        if (self.state / nvml_mock.FOLDER).exists():
            gpus, faults, events = (_parsed(self._hardware(), kind) for kind in ("gpu", "fault", "event"))
            text = nvml_mock.overrides(gpus, faults, events, (self.state / "vanished").exists())
            self._write(self.state / nvml_mock.FOLDER / nvml_mock.OVERRIDES, text)

    def _hardware(self) -> list[str]:
        return (self.state / "hardware").read_text().splitlines()

    def _table(self) -> list[str]:
        vanished = (self.state / "vanished").exists()
        return [line for line in self._hardware() if not (vanished and line.startswith("gpu\t"))]

    def _rows(self, kind: str) -> list[dict[str, str]]:
        return _parsed(self._table(), kind)

    def _enter_in_journal(self) -> None:
        with (self.state / "journal").open("a") as journal:
            print(time.time(), self.loaded, self.in_use, file=journal)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with (self.state / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @staticmethod
    def _write(file: Path, text: str) -> None:
        draft = file.with_name(f".{file.name}.new")
        draft.write_text(text)
        draft.replace(file)
