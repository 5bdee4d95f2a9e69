"""conda-forge packages, installed without conda."""

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from conformance.errors import UsageError
from conformance.programs.cache import announce, cache_root, cached


def conda_environment(name: str, specs: Sequence[str]) -> Path:
    """Return a prefix that holds `specs`, such as `runc==1.4.1`, and what they depend on."""

    def install(prefix: Path) -> None:
        try:
            asyncio.run(_install(name, specs, prefix))
        except Exception as error:  # rattler's errors share no base class
            reason = " ".join(str(error).split())[:300]
            raise UsageError(
                f"cannot fetch {name} from conda-forge ({reason}); "
                "check the network, or set GPU_CONFORMANCE_CONDA_CHANNEL to a mirror"
            ) from error

    return cached(name, specs, install)


async def _install(name: str, specs: Sequence[str], prefix: Path) -> None:
    import rattler  # slow to import, and not needed once the cache is warm

    announce(f"fetching {name}: {', '.join(specs)}")
    downloads = cache_root() / "downloads"
    records = await rattler.solve(
        [os.environ.get("GPU_CONFORMANCE_CONDA_CHANNEL", "conda-forge")],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    announce(f"  {len(records)} packages, {sum(record.size or 0 for record in records) / 1e6:.0f} MB")
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty())
