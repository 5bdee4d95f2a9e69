"""Debian packages for what conda-forge lacks, unpacked into the cache by a private apt."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from conformance.errors import UsageError
from conformance.programs.architecture import Architecture
from conformance.programs.cache import announce, cached

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_REMEDY = "install it so that it is on PATH, or see docs/clusters.md for GPU_CONFORMANCE_DEBIAN_MIRROR"


def debian_packages(
    name: str, suite: str, pins: Sequence[str], architecture: Architecture, with_dependencies: bool = False
) -> Path:
    """Return a folder with the files of `pins`, such as `containerd=1.7.24*`. No package's scripts are run.

    A pin leaves the Debian revision open, because mirrors drop the old one with each security update.
    """

    def unpack(folder: Path) -> None:
        mirror = _mirror()
        if mirror is None:
            raise UsageError(f"cannot fetch {name} without Debian's apt and keyring; {_REMEDY}")
        announce(f"fetching {name} from Debian {suite}: {', '.join(pins)}")
        with tempfile.TemporaryDirectory() as scratch:
            state = Path(scratch)
            for part in ("lists", "archives"):
                (state / part / "partial").mkdir(parents=True)
            (state / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {mirror} {suite} main\n")
            fetch = ["install", "--download-only", "--no-install-recommends"] if with_dependencies else ["download"]
            _apt(name, state, architecture, "update", "--error-on=any")
            _apt(name, state, architecture, *fetch, *pins)
            for package in state.rglob("*.deb"):
                subprocess.run(["dpkg-deb", "-x", package, folder], check=True)

    return cached(name, [suite, *pins, architecture.oci], unpack)


def reaches_debian() -> bool:
    return _mirror() is not None


def _mirror() -> str | None:
    if not (shutil.which("apt-get") and _KEYRING.exists()):
        return None
    if chosen := os.environ.get("GPU_CONFORMANCE_DEBIAN_MIRROR"):
        return chosen
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
    targets = (line.split() for line in subprocess.run(listing, capture_output=True, text=True).stdout.splitlines())
    mirrors = [target[1] for target in targets if len(target) == 2 and target[0] in ("bookworm", "trixie", "stable")]
    return next((mirror for mirror in mirrors if mirror.rstrip("/").endswith("/debian")), None)


def _apt(name: str, state: Path, architecture: Architecture, *arguments: str) -> None:
    settings = {
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": "-",
        "Dir::Etc::preferences": os.devnull,
        "Dir::Etc::preferencesparts": "-",
        "Dir::State": state,
        "Dir::State::status": os.devnull,
        "Dir::Cache": state,
        "Debug::NoLocking": "true",
        "APT::Architecture": architecture.oci,
        "APT::Architectures": architecture.oci,
        "Acquire::Languages": "none",
        "APT::Sandbox::User": "root",
    }
    # The system's hooks run after an update and would touch the system's own caches.
    (state / "apt.conf").write_text("#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n")
    options = [f"-o{key}={value}" for key, value in settings.items()]
    command = ["apt-get", "-qq", "-c", str(state / "apt.conf"), *options, *arguments]
    done = subprocess.run(command, cwd=state, capture_output=True, text=True)
    if done.returncode:
        reason = done.stderr.strip().splitlines()[-1:]
        raise UsageError(f"cannot fetch {name} from Debian ({''.join(reason)}); {_REMEDY}")
