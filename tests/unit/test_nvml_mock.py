"""Getting nvml-mock's library. Our own stands in for it."""

import re

import pytest

from conformance.clusters.gpu_profile import GpuProfile
from conformance.errors import UsageError
from conformance.images.archives import write_archive
from conformance.images.nvml import driver_files
from conformance.images.nvml_mock import nvml_mock_library
from conformance.images.oci import assembled, layer
from conformance.programs.architecture import Architecture

HOST = Architecture.of_host()


def from_image(tmp_path, files):
    image = assembled("a.invalid/nvml-mock:1", HOST, [layer("test", files)], [], {})
    with (tmp_path / "image.tar").open("wb") as archive:
        write_archive([image], archive)
    return nvml_mock_library(str(tmp_path / "image.tar"), {}, HOST)


def test_the_library_comes_from_a_file_or_an_image(tmp_path):
    own = driver_files(HOST) / "usr/lib64/libnvidia-ml.so.1"
    extracted = from_image(tmp_path, {"usr/local/lib/libnvidia-ml.so.550.163.01": own})
    assert extracted.read_bytes() == nvml_mock_library(str(own), {}, HOST).read_bytes() == own.read_bytes()


def test_another_image_is_refused(tmp_path):
    with pytest.raises(UsageError, match="give an image of nvml-mock"):
        from_image(tmp_path, {"readme": "nothing"})


def test_its_configuration_has_the_gpus_of_the_table():
    profile = GpuProfile.load("a100")
    config = profile.for_nvml_mock("node", 3)
    assert config["system"]["num_devices"] == 3
    assert [each["uuid"] for each in config["devices"]] == re.findall(r"uuid=(\S+)", profile.table("node", 3))
