"""`nvidia-cdi-hook`, which NVIDIA's own plugins name in their CDI specs. It does only what makes NVML loadable."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from mocks.node.hook import INJECTED, LIBRARY, PREFIX

_VERSIONED = LIBRARY.removesuffix(".1")


def main() -> None:
    if sys.argv[1] != "update-ldcache":
        return
    bundle = Path(json.load(sys.stdin)["bundle"])
    os.chroot(bundle / json.loads((bundle / "config.json").read_text())["root"]["path"])
    for library in (found for prefix in (PREFIX, "") for found in Path("/", prefix).glob(f"{_VERSIONED}.*.*")):
        for link in (Path(target) for target, source in INJECTED.items() if source == LIBRARY):
            with suppress(FileExistsError):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(library)


if __name__ == "__main__":
    main()
