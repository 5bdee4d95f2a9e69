"""`gpu-feature-discovery`: writes the node's GPU labels where Node Feature Discovery would read them."""

from pathlib import Path

from mocks.operands.lifetime import exit_on_sigterm, idle
from mocks.operands.nvml import Nvml

_OUTPUT = Path("/etc/kubernetes/node-feature-discovery/features.d/gfd")


def main() -> None:
    exit_on_sigterm()
    gpus = Nvml().gpus()
    labels: dict[str, object] = {"count": len(gpus)}
    if gpus:
        labels |= {"product": gpus[0].name.replace(" ", "-"), "memory": gpus[0].memory_mib}
    _OUTPUT.parent.mkdir(parents=True, exist_ok=True)
    _OUTPUT.write_text("".join(f"nvidia.com/gpu.{name}={value}\n" for name, value in labels.items()))
    print(_OUTPUT.read_text(), end="")
    idle()


if __name__ == "__main__":
    main()
