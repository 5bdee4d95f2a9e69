"""The stand-ins' images by themselves, in Docker."""

from contextlib import ExitStack

import pytest
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

from conformance.clusters.gpu_profile import GpuProfile
from conformance.clusters.kind.docker import docker, engine_info, load_image
from conformance.images.nvml import driver_files
from conformance.images.oci import REPOSITORY
from conformance.images.stand_ins import stand_in_image
from conformance.programs.architecture import Architecture

pytestmark = [pytest.mark.kind, pytest.mark.xdist_group("images")]
testcontainers_config.ryuk_disabled = True
SCRAPE = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:9400/metrics').read().decode())"


@pytest.fixture
def start():
    architecture = Architecture.named(engine_info()["Architecture"])

    def start(role, awaited, gpus=None, network="none", **environment):
        """With `gpus`, it gets what the runtime hook would give it."""
        image = stand_in_image(role, f"{REPOSITORY}/{role}:test", architecture)
        load_image(image)
        cleanup.callback(docker, "image", "rm", image.reference)
        container = DockerContainer(image.reference, env=environment, network_mode=network)
        if gpus:
            files = {f"/mock/dev/nvidia{minor}": b"" for minor in range(gpus)}
            files["/mock/proc/driver/nvidia/mock-gpus"] = GpuProfile.load("t4").table("node", gpus).encode()
            files["/usr/lib64/libnvidia-ml.so.1"] = (
                driver_files(architecture) / "usr/lib64/libnvidia-ml.so.1"
            ).read_bytes()
            for path, content in files.items():
                container.with_copy_into_container(content, path)
            container.with_env("MOCK_NVML_ROOT", "/mock")
        return cleanup.enter_context(container.waiting_for(LogMessageWaitStrategy(awaited)))

    with ExitStack() as cleanup:
        yield start


def test_a_hostengine_without_nvml_runs_on_and_finds_nothing(start):
    assert start("hostengine", "started with").exec("dcgmi discovery -l") == (0, b"0 GPUs found (Active).\n")


def test_the_exporter_exports_what_its_hostengine_sees(start):
    hostengine = start("hostengine", "started with", gpus=1)
    assert hostengine.exec("dcgmi discovery -l").output.startswith(b"1 GPU found")
    beside = f"container:{hostengine.get_container_id()}"
    exporter = start("exporter", "exporting from", network=beside, DCGM_REMOTE_HOSTENGINE_INFO="127.0.0.1:5555")
    assert b'modelName="NVIDIA T4"} 33' in exporter.exec(["python3", "-c", SCRAPE]).output


def test_feature_discovery_writes_its_labels(start):
    plugin = start("feature-discovery", "gpu.count=2", gpus=2)
    assert (
        plugin.exec(["sh", "-c", "grep -h product /etc/kubernetes/*/features.d/gfd | sed s/.*=//"]).output
        == b"NVIDIA-T4\n"
    )
    assert b"cuda.driver-version.full=580.65.06\n" in plugin.exec(["sh", "-c", "cat /etc/kubernetes/*/*/gfd"]).output
