"""`nvidia-k8s-vgpu-dm`: makes the vGPUs that the node's label, or else the default, names."""

from conformance.gpus.gpu import Unworkable
from conformance.gpus.machines import VGPU_LABEL, VGPU_STATE_LABEL, vgpu_types
from conformance.gpus.pauses import FOR_VGPU
from mocks.node import partitions
from mocks.node.kernel import Kernel
from mocks.operands.configs import read_config
from mocks.operands.lifetime import exit_on_sigterm
from mocks.operands.own_node import OwnNode, required


def reconfigure(node: OwnNode, file: str, name: str) -> None:
    kernel = Kernel()
    wanted = vgpu_types(partitions.gpus_of(kernel), read_config(file), name)
    if wanted == partitions.vgpus_of(kernel):
        return
    node.label({VGPU_STATE_LABEL: "pending"})
    with node.pausing(FOR_VGPU):
        if "nvidia_vgpu_vfio" not in kernel.modules:
            raise Unworkable("no vGPU manager is loaded")
        partitions.set_vgpus(kernel, wanted)


def main() -> None:
    exit_on_sigterm()
    node = OwnNode(required("NAMESPACE"), updates=True)
    file, default = required("CONFIG_FILE"), required("DEFAULT_VGPU_CONFIG")
    for number, name in enumerate(node.values_of(VGPU_LABEL)):
        if name or not number:  # removing the label changes nothing until it restarts
            try:
                reconfigure(node, file, name or default)
            except Unworkable as error:
                print(f"cannot apply {name or default}: {error}")
                node.label({VGPU_STATE_LABEL: "failed"})
            else:
                node.label({VGPU_STATE_LABEL: "success"})


if __name__ == "__main__":
    main()
