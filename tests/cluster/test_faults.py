import subprocess
import sys

import pytest

from tests.support import ROOT, verdicts_in

pytestmark = [pytest.mark.cluster, pytest.mark.slow]
SCENARIOS = ("controller", "objects", "marks", "overlaps", "image", "drain", "kubelet", "driver", "reboot", "nodes")


def test_each_fault_takes_effect_and_reverts(tmp_path):
    (tmp_path / "test_own.py").write_text((ROOT / "tests/cluster/fault_scenarios.py").read_text())
    options = ["--target=reference", "--provider=embedded", "--out=out"]
    done = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, capture_output=True, text=True)
    assert verdicts_in(tmp_path / "out") == dict.fromkeys(SCENARIOS, "passed"), done.stdout
