"""A user's own scenarios with faults of single GPUs. Our library is given as if it were nvml-mock's."""

import subprocess
import sys

import pytest

from conformance.images.nvml import driver_files
from conformance.programs.architecture import Architecture
from tests.support import results_in

pytestmark = [pytest.mark.cluster, pytest.mark.slow]

SCENARIOS = '''
from conformance.faults import GpuLost, HungNvmlCall
from conformance.fixtures import scenario
from conformance.targets.setups import GPU_CLUSTER


@scenario("lost", setup=GPU_CLUSTER)
def test_lost(operator, timeline):
    """A lost GPU MUST leave the metrics, and return."""
    with GpuLost(operator, gpu=1):
        timeline.eventually(~operator.exporter.exports_all_gpus)
    timeline.eventually(operator.exporter.exports_all_gpus)


@scenario("hung", setup=GPU_CLUSTER)
def test_hung(operator):
    """It cannot be done."""
    with HungNvmlCall(operator, "nvmlDeviceGetUUID"):
        raise AssertionError
'''


def test_a_fault_that_the_backend_has_takes_effect_and_another_skips(tmp_path):
    (tmp_path / "test_own.py").write_text(SCENARIOS)
    library = driver_files(Architecture.of_host()) / "usr/lib64/libnvidia-ml.so.1"
    options = ["--target=reference", "--provider=embedded", "--gpu-backend=nvml-mock", f"--nvml-mock={library}"]
    done = subprocess.run([sys.executable, "-m", "pytest", *options, "--out=out"], cwd=tmp_path, capture_output=True)
    results = results_in(tmp_path / "out")
    assert (done.returncode, results["lost"]["verdict"], results["hung"]["verdict"]) == (0, "passed", "skipped"), (
        results
    )
    assert "nvml-mock cannot hang a call" in results["hung"]["message"]
