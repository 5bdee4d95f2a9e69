"""`k8s-kata-manager` of older releases. It pulls no artifacts, and leaves the file that its probe looks for."""

import os
from pathlib import Path

from mocks.operands.lifetime import exit_on_sigterm, idle
from mocks.operands.own_node import required


def main() -> None:
    exit_on_sigterm()
    Path(required("KATA_ARTIFACTS_DIR"), "k8s-kata-manager.pid").write_text(str(os.getpid()))
    idle()


if __name__ == "__main__":
    main()
