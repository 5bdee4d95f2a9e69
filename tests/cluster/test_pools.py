"""Nodes that differ, on the embedded cluster."""

import subprocess
import sys

from tests.support import ROOT


def test_each_node_is_as_its_pool_says(tmp_path):
    (tmp_path / "test_pools.py").write_text((ROOT / "tests/cluster/pool_scenarios.py").read_text())
    options = ["--target=reference", "--provider=embedded", "--out=out"]
    done = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout + done.stderr
