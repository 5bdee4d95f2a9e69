"""What the kernel of a GPU node would know, kept in one state folder.

hardware     the GPU table, with the rows of the faults in force (see docs/mocks.md)
proc/        shown to every container as /proc
sys-module/  shown to every container as /sys/module
sys-bus/     shown to every container as /sys/bus
vfio         present while the GPUs are bound to vfio-pci
nvml-mock/   NVIDIA's library and its files, if it is the backend
vanished     present while the GPUs are off the bus
held         present while a driver that tries to load has to wait
broken       present while a driver that tries to load fails
slow         the seconds that the module takes to initialise
preinstalled the folder with bin/ and lib64/ of the node's own driver, if it has one
users        locked by workloads, which keeps the module busy
journal      each load and unload
boot-id      since the first reboot
"""

import fcntl
import os
import shutil
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from mocks.node import bus, capabilities, nvml_mock

ON_NODE = Path("/var/lib/mock-gpu")
IN_CONTAINER = Path("/proc/.mock")
BOOT_ID = "sys/kernel/random/boot_id"

GPU_MAJOR = 195
CONTROL_MINOR = 255
_LINKED_PIDS = 8192
_MODULES = ("nvidia_uvm", "nvidia_modeset", "nvidia")
_OF_THE_NETWORK = "mlx5_core"  # every node has it, for RDMA
_BASE_DEVICES = "Character devices:\n  1 mem\n  5 /dev/tty\n136 pts\n{}\nBlock devices:\n"
_NVIDIA_DEVICES = "195 nvidia\n195 nvidiactl\n234 nvidia-caps-imex-channels\n235 nvidia-caps\n236 nvidia-uvm\n"


class ModuleInUse(Exception):
    pass


def make_device_files(folder: Path, minors: Iterable[int]) -> None:
    for name, minor in {"nvidiactl": CONTROL_MINOR, **{f"nvidia{minor}": minor for minor in minors}}.items():
        if not (folder / name).exists():
            os.mknod(folder / name, stat.S_IFCHR, os.makedev(GPU_MAJOR, minor))
            (folder / name).chmod(0o666)


def _parsed(lines: list[str], kind: str) -> list[dict[str, str]]:
    rows = (line.split("\t") for line in lines)
    return [dict(field.split("=", 1) for field in row[1:]) for row in rows if row[0] == kind]


def _line(kind: object, fields: Mapping[str, object]) -> str:
    return "\t".join([str(kind), *(f"{key}={value}" for key, value in fields.items())])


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
        bus.add_slots(self.state / "sys-bus", self.gpus)
        self.unload()

    @property
    def loaded(self) -> bool:
        return "nvidia" in self.modules

    @property
    def modules(self) -> list[str]:
        return [line.split()[0] for line in (self._proc / "modules").read_text().splitlines()]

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
        return self.rows("driver")[0]["version"]

    @property
    def gpus(self) -> list[dict[str, str]]:
        """The rows of the GPUs that are on the bus now."""
        return self.rows("gpu")

    @property
    def faults(self) -> list[str]:
        return sorted({row["cause"] for row in [*self.rows("fault"), *self.rows("event")]})

    def begin_loading(self) -> None:
        """NVML answers already, but the module is not yet listed."""
        with self._locked():
            self._publish_driver()

    def load(self, digest: str | None = None) -> None:
        with self._locked():
            if digest is not None:
                self._write(self.state / "digest", digest)
            self._publish_driver()
            self._write(self._proc / "devices", _BASE_DEVICES.format(_NVIDIA_DEVICES))
            self._list_modules([*self.modules, *_MODULES])  # last, so that whoever sees the module finds the rest
            self._publish_bus()
            self._enter_in_journal()

    def unload(self, is_forced: bool = True) -> None:
        """Only a fault or a power cut can force it."""
        with self._locked():
            if not is_forced and self.loaded and self.in_use:
                raise ModuleInUse("the module nvidia is in use")
            self._list_modules([_OF_THE_NETWORK])
            self._write(self._proc / "devices", _BASE_DEVICES.format(""))
            for folder in ("nvidia", capabilities.DEVICES):
                shutil.rmtree(self._proc / "driver" / folder, ignore_errors=True)
            self._change_hardware([line for line in self._hardware() if not line.startswith("vgpu\t")])
            self._enter_in_journal()

    def set_module(self, name: str, loaded: bool) -> None:
        """One that builds on the driver, and goes with it."""
        with self._locked():
            self._list_modules(
                [*(other for other in self.modules if other != name), *[name] * (loaded and self.loaded)]
            )

    def set_vanished(self, vanished: bool) -> None:
        self._switch("vanished", vanished)

    def set_vfio(self, is_bound: bool) -> None:
        """The driver does not see GPUs that are bound to vfio-pci."""
        if is_bound and self.loaded and self.in_use:
            raise ModuleInUse("the GPUs are in use")
        self._switch("vfio", is_bound)

    def replace_rows(self, rows: Mapping[str, Sequence[Mapping[str, object]]]) -> None:
        """All those of some kinds."""
        with self._locked():
            kept = [line for line in self._hardware() if line.partition("\t")[0] not in rows]
            self._change_hardware([*kept, *(_line(kind, row) for kind in rows for row in rows[kind])])

    def inject(self, name: str, gpu: int | None, rows: list[dict[str, object]]) -> None:
        with self._locked():
            lines = self._hardware()
            about = {} if gpu is None else {"minor": _parsed(lines, "gpu")[gpu]["minor"]}
            for row in rows:
                fields = {"cause": name, "at": time.monotonic_ns(), **about, **row}
                lines.append(_line(fields.pop("kind"), fields))
            self._change_hardware(lines)

    def heal(self, name: str) -> None:
        with self._locked():
            self._change_hardware([line for line in self._hardware() if f"\tcause={name}\t" not in line])

    def _change_hardware(self, lines: list[str]) -> None:
        self._write(self.state / "hardware", "".join(line + "\n" for line in lines))
        self._publish_bus()
        if self.loaded:
            self._publish_driver()

    def _switch(self, name: str, is_on: bool) -> None:
        with self._locked():
            self.set(name, "yes" if is_on else "")
            self._change_hardware(self._hardware())

    def _list_modules(self, names: Sequence[str]) -> None:
        for name in names:
            (self._sys_module / name).mkdir(exist_ok=True)
            self._write(self._sys_module / name / "refcnt", "0\n")
        self._write(self._proc / "modules", "".join(f"{name} 4096 0 - Live 0x0\n" for name in dict.fromkeys(names)))
        for count in [count for count in self._sys_module.glob("*/refcnt") if count.parent.name not in names]:
            shutil.rmtree(count.parent)

    def _publish_bus(self) -> None:
        driver = "vfio-pci" if self.setting("vfio") else "nvidia" if self.loaded else ""
        bus.show(self.state / "sys-bus", self.gpus, driver, self.rows("vgpu"))

    def _publish_driver(self) -> None:
        folder = self._proc / "driver/nvidia"
        folder.mkdir(exist_ok=True)
        self._write(folder / "version", f"NVRM version: NVIDIA UNIX Kernel Module  {self.driver_version}\n")
        self._write(folder / "params", "ModifyDeviceFiles: 1\n")
        capabilities.show(folder.parent, self.rows("mig"))
        is_taken = self.setting("vfio")
        seen = [line for line in self._table() if not (is_taken and line.startswith("gpu\t"))]
        self._write(folder / "mock-gpus", "".join(line + "\n" for line in seen))
        if (self.state / nvml_mock.FOLDER).exists():
            gpus, faults, events = (_parsed(self._hardware(), kind) for kind in ("gpu", "fault", "event"))
            text = nvml_mock.overrides(gpus, faults, events, (self.state / "vanished").exists())
            self._write(self.state / nvml_mock.FOLDER / nvml_mock.OVERRIDES, text)

    def _hardware(self) -> list[str]:
        return (self.state / "hardware").read_text().splitlines()

    def _table(self) -> list[str]:
        vanished = (self.state / "vanished").exists()
        return [line for line in self._hardware() if not (vanished and line.startswith("gpu\t"))]

    def rows(self, kind: str) -> list[dict[str, str]]:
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
