"""`nvidia-cdi-hook`, which NVIDIA's own plugins name in their CDI specs. It does only what lets a pod list its GPUs."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from mocks.node.hook import INJECTED, LIBRARY, OPT, PREFIX, PROGRAM

_VERSIONED = LIBRARY.removesuffix(".1")


def main() -> None:
    if sys.argv[1] != "update-ldcache":
        return
    bundle = Path(json.load(sys.stdin)["bundle"])
    program = OPT / PROGRAM  # the plugin does not look there, and a mock workload has nothing else to run
    content = program.read_bytes() if program.exists() else b""
    os.chroot(bundle / json.loads((bundle / "config.json").read_text())["root"]["path"])
    for library in (found for prefix in (PREFIX, "", OPT) for found in Path("/", prefix).glob(f"{_VERSIONED}.*.*")):
        for link in (Path(target) for target, source in INJECTED.items() if source == LIBRARY):
            with suppress(FileExistsError):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(library)
    if content:
        Path("/", PREFIX, PROGRAM).write_bytes(content)
        Path("/", PREFIX, PROGRAM).chmod(0o755)


if __name__ == "__main__":
    main()
