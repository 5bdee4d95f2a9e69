"""`vfio-manage bind --all` and `vfio-manage unbind --all`."""

import os
import sys

from mocks.node.kernel import Kernel


def main() -> None:
    if sys.argv[1:] not in (["bind", "--all"], ["unbind", "--all"]):
        sys.exit("this stand-in takes `bind --all` or `unbind --all`")
    if (binds := sys.argv[1] == "bind") and not os.path.ismount(root := os.environ.get("HOST_ROOT", "/")):
        sys.exit(f"cannot load vfio-pci, since the node is not mounted at {root}")
    Kernel().set_vfio(binds)


if __name__ == "__main__":
    main()
