import re

import pytest
import yaml

from conformance.clusters.gpu_profile import GpuProfile
from conformance.errors import UsageError
from conformance.yaml_files import merged


@pytest.fixture
def t4_with(tmp_path):
    def load(change):
        (tmp_path / "gpu.yaml").write_text(yaml.safe_dump(merged(GpuProfile.load("t4").content, change)))
        return GpuProfile.load(str(tmp_path / "gpu.yaml"))

    return load


def test_uuids_are_stable_and_differ_between_gpus_and_nodes():
    profile = GpuProfile.load("a100")
    assert profile.table("one") == profile.table("one")
    assert len(set(re.findall(r"uuid=(\S+)", profile.table("one") + profile.table("two")))) == 16


@pytest.mark.parametrize("name", ["t4", "l40s", "a100", "h100", "gb200"])
def test_each_built_in_profile_is_its_gpu(name):
    assert re.search(rf"\tname=NVIDIA {name.upper()}\b.*\tarchitecture=\d\d?\t", GpuProfile.load(name).table("node"))


@pytest.mark.parametrize("index", [2, "2"])
def test_a_device_overrides_the_defaults(t4_with, index):
    table = t4_with({"devices": [{"index": index, "name": "Odd one"}]}).table("node")
    assert re.findall(r"name=([^\t]+)", table) == ["NVIDIA T4", "NVIDIA T4", "Odd one", "NVIDIA T4"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"system": {"num_devices": 65}}, "num_devices"),
        ({"devices": [{"index": 1}, {"index": "1"}]}, "two devices have the index 1"),
        ({"devices": [{"index": "second"}]}, "whole number"),
        ({"system": {"driver_version": "../x"}}, "driver_version"),
        ({"device_defaults": {"name": "a\tminor=3"}}, "one line"),
        ({"device_defaults": {"memory": {"total_bytes": "16Gi"}}}, "whole number"),
        ({"device_defaults": {"minor_number": 1}}, "own minor_number"),
        ({"devices": "all"}, "list of mappings"),
    ],
)
def test_bad_profiles_name_the_field(t4_with, change, complaint):
    with pytest.raises(UsageError, match=complaint):
        t4_with(change)
