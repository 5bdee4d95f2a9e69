"""The kubelet's API for device plugins."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from typing import Any

from mocks.operands import rpc
from mocks.operands.rpc import EMPTY, Fields, Message

_FOLDER = Path("/var/lib/kubelet/device-plugins")
_REGISTRATION = Message(version=(1, str), endpoint=(2, str), resource=(3, str))
_DEVICES = Message(devices=(1, [Message(id=(1, str), health=(2, str))]))
_REQUEST = Message(containers=(1, [Message(ids=(1, [str]))]))
_CONTAINER = Message(
    env=(1, [Message(name=(1, str), value=(2, str))]),
    mounts=(2, [Message(inside=(1, str), on_host=(2, str))]),
    cdi_devices=(5, [Message(name=(1, str))]),
)
_ALLOCATION = Message(containers=(1, [_CONTAINER]))
Allocate = Callable[[str, list[str]], Fields]  # what a container gets for some devices of a resource


def offer(
    devices: Mapping[str, Sequence[str]],
    allocate: Allocate,
    until: Event,
    is_healthy: Callable[[str], bool] = lambda _: True,
) -> None:
    """Return at that event, or when the kubelet has restarted."""
    sockets = {resource: _FOLDER / f"{resource.replace('.com/', '-')}.sock" for resource in devices}
    with ExitStack() as servers:
        for resource, socket in sockets.items():
            methods = _methods(resource, devices[resource], allocate, is_healthy)
            server = rpc.serve(f"unix://{socket}", "v1beta1.DevicePlugin", methods)
            servers.callback(lambda started: started.stop(0).wait(), server)
            registration = {"version": "v1beta1", "endpoint": socket.name, "resource": resource}
            rpc.call(f"unix://{_FOLDER}/kubelet.sock", "/v1beta1.Registration/Register", _REGISTRATION, registration)
            print(f"registered {len(devices[resource])} of {resource}")
        while not until.wait(1) and all(socket.exists() for socket in sockets.values()):
            pass


def _methods(
    resource: str, ids: Sequence[str], allocate: Allocate, is_healthy: Callable[[str], bool]
) -> dict[str, Any]:
    def list_and_watch(is_active: Callable[[], bool]) -> Iterator[Fields]:
        reported = None
        while is_active():
            listed = [{"id": device, "health": "Healthy" if is_healthy(device) else "Unhealthy"} for device in ids]
            if listed != reported:
                yield {"devices": (reported := listed)}
            time.sleep(1)

    def allocate_all(request: Fields) -> Fields:
        return {"containers": [allocate(resource, container["ids"]) for container in request["containers"]]}

    return {
        "GetDevicePluginOptions": rpc.unary(EMPTY, EMPTY, lambda _: {}),
        "ListAndWatch": rpc.streaming(_DEVICES, list_and_watch),
        "Allocate": rpc.unary(_REQUEST, _ALLOCATION, allocate_all),
    }
