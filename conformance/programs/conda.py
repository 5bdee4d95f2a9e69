"""conda-forge packages, installed without conda."""

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.programs.architecture import Architecture
from conformance.programs.cache import announce, cache_root, cached

_IN_OUR_IMAGES = {"__unix": "0", "__linux": "4.18"}


def conda_environment(
    name: str, specs: Sequence[str], architecture: Architecture | None = None, glibc: str = "2.28"
) -> Path:
    """Return a prefix with `specs`, such as `runc==1.4.1`: for the host, or for Linux on `architecture`."""

    def install(prefix: Path) -> None:
        try:
            asyncio.run(_install(name, specs, prefix, architecture, glibc))
        except Exception as error:  # rattler's errors share no base class
            reason = " ".join(str(error).split())[:300]
            raise UsageError(
                f"cannot fetch {name} from conda-forge ({reason}); "
                "check the network, or set GPU_CONFORMANCE_CONDA_CHANNEL to a mirror"
            ) from error

    return cached(name, [*specs, architecture.conda if architecture else "host"], install)


async def _install(
    name: str, specs: Sequence[str], prefix: Path, architecture: Architecture | None, glibc: str
) -> None:
    import rattler  # slow to import, and not needed once the cache is warm

    announce(f"fetching {name}: {', '.join(specs)}")
    downloads = cache_root() / "downloads"
    system: list[Any] = rattler.VirtualPackage.detect()
    if architecture:
        system = [
            rattler.GenericVirtualPackage(rattler.PackageName(part), rattler.Version(version), rattler.BuildString("0"))
            for part, version in (_IN_OUR_IMAGES | {"__glibc": glibc}).items()
        ]
    platforms: Any = [architecture.conda, "noarch"] if architecture else None
    records = await rattler.solve(
        [os.environ.get("GPU_CONFORMANCE_CONDA_CHANNEL", "conda-forge")],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        platforms=platforms,
        virtual_packages=system,
    )
    announce(f"  {len(records)} packages, {sum(record.size or 0 for record in records) / 1e6:.0f} MB")
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty())
