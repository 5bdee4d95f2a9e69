"""The files that all our images share: glibc, a shell and Python, then the mocks' code."""

import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from conformance import gpus
from conformance.data import data_path
from conformance.images.oci import REPOSITORY, Image, Layer, assembled, layer
from conformance.programs.architecture import Architecture
from conformance.programs.cache import announce, cached
from conformance.programs.catalog import GLIBC, bytecode_compiler, image_glibc, stand_in_runtime, toolchain_program

RUNTIME = "opt/mock"
CODE = "opt/mock-code"
PYTHON = f"/{RUNTIME}/bin/python3"
PAUSE_IMAGE = f"{REPOSITORY}/pause:1"

_LIBRARY = "lib/python3.12"
_PROGRAMS = (
    "python3 bash find grep sed basename cat chmod chroot cp cut date dirname echo env false head id ln ls mkdir mv "
    "printf readlink rm sleep sort stat tail tee test timeout touch tr true uname wc"
)
_UNUSED = (
    *("test", "tests", "idlelib", "tkinter", "turtledemo", "ensurepip", "lib2to3", "pydoc_data", "venv", "config-*"),
    *("__pycache__", "_test*", "_tkinter*", "_sqlite3*", "_curses*", "_codecs_*", "*.pyx", "*.pxi", "*.h", "*.cpp"),
)
_GLIBC_EXTRAS = (
    "libnss_files.so.2",
    "libnss_dns.so.2",
    "libpthread.so.0",
    "libdl.so.2",
    "librt.so.1",
    "libresolv.so.2",
)


def base_image(
    reference: str,
    architecture: Architecture,
    own: Layer | None = None,
    entrypoint: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
    user: str = "0:0",
) -> Image:
    defaults = {"PATH": f"/usr/local/bin:/usr/bin:/bin:/{RUNTIME}/bin", "PYTHONPATH": f"/{CODE}"}
    layers = [*_shared_layers(architecture), *([own] if own else [])]
    return assembled(reference, architecture, layers, entrypoint, {**defaults, **(environment or {})}, user)


def pause_image(architecture: Architecture) -> Image:
    return base_image(PAUSE_IMAGE, architecture, entrypoint=["sleep", "infinity"])


def launcher(module_and_arguments: str) -> str:
    """The text of a script that runs one of the mocks' Python modules."""
    return f'#!/bin/sh\nPYTHONPATH=/{CODE} exec {PYTHON} -u -m {module_and_arguments} "$@"\n'


@cache
def _shared_layers(architecture: Architecture) -> list[Layer]:
    base, code = base_files(architecture), mock_code(architecture)
    return [layer("base", {".": base}, key=[base.name]), layer("code", {CODE: code}, key=[code.name])]


def native_launcher(module: str, architecture: Architecture) -> Path:
    """A program that does the same, and keeps the name that it was called by."""
    source = data_path("mocks/launcher.c")

    def compile_into(folder: Path) -> None:
        options = ["-O2", "-Wall", "-Werror", "-s", f'-DMODULE="{module}"', f'-DRUNTIME="/{RUNTIME}"']
        subprocess.run(
            [toolchain_program(architecture, "gcc"), *options, "-o", folder / "launcher", source], check=True
        )

    return cached("launcher", [architecture.oci, module, source], compile_into) / "launcher"


def base_files(architecture: Architecture) -> Path:
    inputs: list[str | Path] = [stand_in_runtime(architecture).name, str(GLIBC), Path(__file__)]
    return cached("base", inputs, lambda root: _assemble(root, architecture))


def mock_code(architecture: Architecture) -> Path:
    sources = {"mocks": data_path("mocks"), "conformance/gpus": Path(gpus.__file__).parent}

    def copy(folder: Path) -> None:
        for name, source in sources.items():
            shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__", "chart"))
        _precompile(folder, architecture)

    return cached("code", [stand_in_runtime(architecture).name, *sources.values()], copy)


def _assemble(root: Path, architecture: Architecture) -> None:
    announce("assembling the base image")
    source, runtime = stand_in_runtime(architecture), root / RUNTIME
    for folder in (f"{RUNTIME}/bin", "lib64", "usr/bin", "usr/lib64", "bin", "etc", "tmp", "root", "run", "var"):
        (root / folder).mkdir(parents=True)
    shutil.copytree(source / _LIBRARY, runtime / _LIBRARY, ignore=shutil.ignore_patterns(*_UNUSED))
    programs = [Path(shutil.copy(source / "bin" / name, runtime / "bin")) for name in _PROGRAMS.split()]
    glibc = image_glibc(architecture)
    extras = [Path(shutil.copy(glibc / name, root / "lib64")) for name in _GLIBC_EXTRAS]
    native = [*programs, *extras, *runtime.rglob("*.so")]
    native += _copy_libraries(native, {glibc: root / "lib64", source / "lib": runtime / "lib"}, architecture)
    # Every cluster unpacks this layer as it starts, so its size is start-up time.
    strip = toolchain_program(architecture, "strip")
    subprocess.run([strip, "--strip-unneeded", *native], check=True, capture_output=True)
    _precompile(runtime / _LIBRARY, architecture)
    links = {f"{folder}/{name}": name for folder in ("bin", "usr/bin") for name in _PROGRAMS.split()}
    for link, program in (links | {"bin/sh": "bash"}).items():
        (root / link).symlink_to(f"/{RUNTIME}/bin/{program}")
    (root / "lib").mkdir()
    for loader in (root / "lib64").glob("ld-linux*"):
        (root / "lib" / loader.name).symlink_to(f"../lib64/{loader.name}")
    (root / "var/run").symlink_to("../run")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/nsswitch.conf").write_text("passwd: files\nhosts: files dns\n")


def _copy_libraries(users: Sequence[Path], destinations: Mapping[Path, Path], architecture: Architecture) -> list[Path]:
    """Copy the shared libraries that `users` need, directly or not, each to the destination of its source folder."""
    readelf = toolchain_program(architecture, "readelf")
    listing = subprocess.run([readelf, "-d", *users], capture_output=True, text=True, check=True)
    copies = []
    for name in sorted(set(re.findall(r"\(NEEDED\).*\[(.+)\]", listing.stdout))):
        folder = next(folder for folder in destinations if (folder / name).exists())
        if not (destinations[folder] / name).exists():
            copies.append(Path(shutil.copy(folder / name, destinations[folder])))
    return copies + _copy_libraries(copies, destinations, architecture) if copies else []


def _precompile(folder: Path, architecture: Architecture) -> None:
    options = ["-q", "-j0", "--invalidation-mode=unchecked-hash", "-s", str(folder)]
    subprocess.run([bytecode_compiler(architecture), "-I", "-m", "compileall", *options, folder], check=True)
