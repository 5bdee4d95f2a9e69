"""The confidential computing manager: sets the mode that the node's label, or else the default, names."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path

from conformance.gpus.machines import CC_LABEL, can_be_confidential, cc_labels
from conformance.gpus.pauses import FOR_CC
from mocks.node import partitions
from mocks.node.kernel import Kernel
from mocks.operands.lifetime import exit_on_sigterm
from mocks.operands.own_node import OwnNode

_READY = Path("/run/nvidia/validations/.cc-manager-ctr-ready")


def main() -> None:
    exit_on_sigterm()
    kernel, node = Kernel(), OwnNode(os.environ.get("OPERATOR_NAMESPACE", "gpu-operator"))
    is_capable = can_be_confidential(partitions.gpus_of(kernel))  # and then so is the node's processor
    default = os.environ.get("DEFAULT_CC_MODE", "on") if is_capable else "off"
    for named in node.values_of(CC_LABEL):
        if (mode := named or default) != "off" and not is_capable:
            sys.exit("the GPUs cannot do confidential computing")
        is_a_change = kernel.setting("cc-mode") not in ("", mode)  # mock GPUs come in the first mode that is asked for
        with node.pausing(FOR_CC) if is_a_change else nullcontext():
            kernel.set("cc-mode", mode)
        node.label(cc_labels(mode))
        _READY.parent.mkdir(exist_ok=True)
        _READY.touch()


if __name__ == "__main__":
    main()
