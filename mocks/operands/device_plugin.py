"""`nvidia-device-plugin`: offers `nvidia.com/gpu` to the kubelet."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from mocks.operands import cdi, rpc
from mocks.operands.lifetime import exit_on_sigterm
from mocks.operands.nvml import Nvml
from mocks.operands.rpc import EMPTY, Fields, Message

_SOCKET = Path("/var/lib/kubelet/device-plugins/nvidia-gpu.sock")
_CDI_KIND = "k8s.device-plugin.nvidia.com/gpu"

_REGISTRATION = Message(version=(1, str), endpoint=(2, str), resource=(3, str))
_DEVICES = Message(devices=(1, [Message(id=(1, str), health=(2, str))]))
_REQUEST = Message(containers=(1, [Message(ids=(1, [str]))]))
_ALLOCATION = Message(containers=(1, [Message(cdi_devices=(5, [Message(name=(1, str))]))]))


def allocate(request: Fields) -> Fields:
    wanted = [container["ids"] for container in request["containers"]]
    return {"containers": [{"cdi_devices": [{"name": f"{_CDI_KIND}={uuid}"} for uuid in ids]} for ids in wanted]}


def main() -> None:
    exit_on_sigterm()
    nvml = Nvml()
    gpus = nvml.gpus()
    cdi.write_spec(_CDI_KIND, gpus)

    def list_and_watch(is_active: Callable[[], bool]) -> Iterator[Fields]:
        reported = None
        while is_active():
            answering = {gpu.uuid for gpu in nvml.answering_gpus()}
            if answering != reported:
                reported = answering
                health = {gpu.uuid: "Healthy" if gpu.uuid in answering else "Unhealthy" for gpu in gpus}
                yield {"devices": [{"id": uuid, "health": state} for uuid, state in health.items()]}
            time.sleep(1)

    methods = {
        "GetDevicePluginOptions": rpc.unary(EMPTY, EMPTY, lambda _: {}),
        "ListAndWatch": rpc.streaming(_DEVICES, list_and_watch),
        "Allocate": rpc.unary(_REQUEST, _ALLOCATION, allocate),
    }
    while True:
        server = rpc.serve(f"unix://{_SOCKET}", "v1beta1.DevicePlugin", methods)
        try:
            offer = {"version": "v1beta1", "endpoint": _SOCKET.name, "resource": "nvidia.com/gpu"}
            rpc.call(f"unix://{_SOCKET.parent}/kubelet.sock", "/v1beta1.Registration/Register", _REGISTRATION, offer)
            print(f"registered {len(gpus)} GPUs")
            while _SOCKET.exists():  # a restarting kubelet removes it
                time.sleep(1)
        finally:
            server.stop(0).wait()


if __name__ == "__main__":
    main()
