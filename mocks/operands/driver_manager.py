"""`driver-manager uninstall_driver`: clears the way for a new driver container."""

import os

from mocks.node.kernel import Kernel
from mocks.operands.driver import withdraw
from mocks.operands.kube import Kube
from mocks.operands.lifetime import exit_on_sigterm, wait_for

_DEPLOY_PREFIX = "nvidia.com/gpu.deploy."
_PAUSED = "paused-for-driver-upgrade"


def main() -> None:
    exit_on_sigterm()
    kernel, kube, node = Kernel(), Kube(), os.environ["NODE_NAME"]
    labels = kube.get(f"/api/v1/nodes/{node}")["metadata"]["labels"]
    # Labels found paused are from a run that was cut off.
    operands = {
        name for name, value in labels.items() if name.startswith(_DEPLOY_PREFIX) and value in ("true", _PAUSED)
    }
    operands -= {_DEPLOY_PREFIX + "driver"}
    pods = f"/api/v1/namespaces/{os.environ['OPERATOR_NAMESPACE']}/pods?fieldSelector=spec.nodeName={node}"

    def label_operands(value: str) -> None:
        kube.merge(f"/api/v1/nodes/{node}", {"metadata": {"labels": dict.fromkeys(operands, value)}})

    def operands_are_gone() -> bool:
        return not any(operands & set(pod["spec"].get("nodeSelector", {})) for pod in kube.get(pods)["items"])

    if kernel.loaded:
        label_operands(_PAUSED)
        wait_for("the operands to leave", operands_are_gone)
        if kernel.digest != os.environ.get("DRIVER_CONFIG_DIGEST"):
            withdraw(kernel)
    label_operands("true")


if __name__ == "__main__":
    main()
