"""`gpu-kubelet-plugin` and `compute-domain-kubelet-plugin`: publish devices and prepare claims."""

import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mocks.node.driver_root import find_prefix
from mocks.node.hook import LIBRARY
from mocks.operands import cdi, rpc
from mocks.operands.kube import Kube, KubeError, Object
from mocks.operands.lifetime import exit_on_sigterm
from mocks.operands.nvml import Nvml
from mocks.operands.rpc import EMPTY, Fields, Message
from mocks.operands.web import serve_pages

_API = "/apis/resource.k8s.io/v1"
_GPU_DRIVER = "gpu.nvidia.com"
_CDI_KIND = "k8s.gpu.nvidia.com/device"
_PLUGINS = "/var/lib/kubelet/plugins"
_SERVING = 1

_PLUGIN_INFO = Message(type=(1, str), name=(2, str), endpoint=(3, str), versions=(4, [str]))
_CLAIMS = Message(claims=(1, [Message(namespace=(1, str), uid=(2, str), name=(3, str))]))
_DEVICE = Message(requests=(1, [str]), pool=(2, str), name=(3, str), cdi_ids=(4, [str]))
_OUTCOMES = Message(claims=(1, [Message(uid=(1, str), outcome=(2, Message(devices=(1, [_DEVICE]))))]))


def discover(driver: str) -> dict[str, dict[str, Object]]:
    """The attributes of each device, by its name."""
    root = os.environ.setdefault("DRIVER_ROOT_CTR_PATH", "/driver-root")
    gpus = Nvml(os.path.join(root, find_prefix(root), LIBRARY)).layout()
    if driver != _GPU_DRIVER:
        return {f"{kind}-0": {"type": {"string": kind}, "id": {"int": 0}} for kind in ("daemon", "channel")}
    cdi.write_spec(_CDI_KIND, gpus)
    return {
        f"gpu-{gpu.minor}": {
            "type": {"string": "gpu"},
            "uuid": {"string": gpu.uuid},
            "productName": {"string": gpu.name},
        }
        for gpu in gpus
    }


def serve_kubelet(driver: str, devices: Mapping[str, dict[str, Object]]) -> list[Any]:
    def prepared(claim: Fields) -> Fields:
        stored = Kube().get(f"{_API}/namespaces/{claim['namespace']}/resourceclaims/{claim['name']}")
        ours = [each for each in stored["status"]["allocation"]["devices"]["results"] if each["driver"] == driver]
        return {"devices": [described(each) for each in ours]}

    def described(result: Object) -> Fields:
        uuid = devices[result["device"]].get("uuid")
        cdi_ids = [f"{_CDI_KIND}={uuid['string']}"] if uuid else []
        return {"requests": [result["request"]], "pool": result["pool"], "name": result["device"], "cdi_ids": cdi_ids}

    def prepare(request: Fields) -> Fields:
        return {"claims": [{"uid": claim["uid"], "outcome": prepared(claim)} for claim in request.get("claims", [])]}

    def unprepare(request: Fields) -> Fields:
        return {"claims": [{"uid": claim["uid"], "outcome": {}} for claim in request.get("claims", [])]}

    endpoint = Path(os.environ.get("KUBELET_PLUGINS_DIRECTORY_PATH", _PLUGINS), driver, "dra.sock")
    endpoint.parent.mkdir(exist_ok=True)
    info = {"type": "DRAPlugin", "name": driver, "endpoint": str(endpoint), "versions": ["v1.DRAPlugin"]}
    claims = {
        "NodePrepareResources": rpc.unary(_CLAIMS, _OUTCOMES, prepare),
        "NodeUnprepareResources": rpc.unary(_CLAIMS, _OUTCOMES, unprepare),
    }
    registration = {
        "GetInfo": rpc.unary(EMPTY, _PLUGIN_INFO, lambda _: info),
        "NotifyRegistrationStatus": rpc.unary(EMPTY, EMPTY, lambda _: {}),
    }
    registrar = Path(os.environ.get("KUBELET_REGISTRAR_DIRECTORY_PATH", f"{_PLUGINS}_registry"), f"{driver}-reg.sock")
    return [
        rpc.serve(f"unix://{endpoint}", "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin", claims),
        rpc.serve(f"unix://{registrar}", "pluginregistration.Registration", registration),
    ]


def publish(kube: Kube, driver: str, devices: Mapping[str, dict[str, Object]]) -> None:
    node = os.environ["NODE_NAME"]
    name = f"{node}-{driver}"
    spec = {"driver": driver, "nodeName": node, "pool": {"name": node, "generation": 1, "resourceSliceCount": 1}}
    listed = [{"name": device, "attributes": attributes} for device, attributes in devices.items()]
    stored = kube.find(f"{_API}/resourceslices/{name}")
    if stored is None:
        kube.request("POST", f"{_API}/resourceslices", {"metadata": {"name": name}, "spec": spec | {"devices": listed}})
    elif (stored["spec"].get("devices") or []) != listed:
        kube.request("PUT", f"{_API}/resourceslices/{name}", stored | {"spec": spec | {"devices": listed}})


def main() -> None:
    exit_on_sigterm()
    driver, servers = sys.argv[1], []
    if endpoint := os.environ.get("HTTP_ENDPOINT"):
        serve_pages(endpoint, {os.environ.get("METRICS_PATH", "/metrics"): lambda: "up 1\n"})
    devices = discover(driver)
    try:
        if (port := int(os.environ.get("HEALTHCHECK_PORT", -1))) >= 0:
            health = rpc.unary(EMPTY, Message(status=(1, int)), lambda _: {"status": _SERVING})
            servers.append(rpc.serve(f"0.0.0.0:{port}", "grpc.health.v1.Health", {"Check": health}))
        servers += serve_kubelet(driver, devices)
        print(f"{driver} offers {len(devices)} devices")
        kube = Kube()
        while True:  # the kubelet removes the slices of a plugin that was away
            try:
                publish(kube, driver, devices)
            except KubeError as error:
                print(f"cannot publish: {error}")
            time.sleep(3)
    finally:
        for server in servers:
            server.stop(0).wait()


if __name__ == "__main__":
    main()
