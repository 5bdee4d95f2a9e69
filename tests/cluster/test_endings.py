"""However a run ends, its report is whole and its cluster is gone."""

import os
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from conformance.clusters.claims import PREFIX
from tests.support import (
    COMMAND,
    cgroups_of,
    command,
    command_line,
    descendants,
    host_settings,
    results_in,
    still_alive,
    wait_until,
)

pytestmark = pytest.mark.cluster
CASES = ["install-ready/gpu-cluster", "invalid-image-refused"]


class Run:
    def __init__(self, folder, *options):
        self.out, self._scratch, self._host = folder / "out", folder, host_settings()
        self.process = subprocess.Popen(
            [*COMMAND, "run", *CASES, "--target=reference", "--provider=embedded", f"--out={self.out}", *options],
            env=os.environ | {"TMPDIR": str(folder)},
            start_new_session=True,
        )

    def wait_for(self, program):
        wait_until(lambda: any(program in command_line(pid) for pid in descendants(self.process.pid)), 600)
        self.processes = descendants(self.process.pid)
        self._cgroups = cgroups_of(self.processes)
        assert self._cgroups

    def assert_nothing_remains(self):
        wait_until(lambda: not self._leftovers(), 30)
        assert host_settings() == self._host

    def assert_reported(self, first_message):
        results = results_in(self.out)
        assert list(results) == CASES
        assert results[CASES[0]]["verdict"] == "inconclusive"
        assert first_message in results[CASES[0]]["message"]
        names = [case.get("name") for case in ElementTree.parse(self.out / "junit.xml").iter("testcase")]
        assert [name for name in names if not name.startswith("invariant/")] == CASES
        assert len(list(self.out.glob("allure-results/*-result.json"))) == len(names)
        assert (self.out / "index.html").exists()

    def _leftovers(self):
        return [*still_alive(self.processes), *filter(os.path.exists, self._cgroups), *self._scratch.glob(PREFIX + "*")]


@pytest.fixture
def start(tmp_path):
    runs = []
    yield lambda *options: runs.append(Run(tmp_path, *options)) or runs[-1]
    for run in runs:
        if run.process.poll() is None:
            os.killpg(run.process.pid, signal.SIGKILL)
        run.process.wait()


def test_ctrl_c(start):
    run = start()
    run.wait_for("mocks.operator.main")
    os.killpg(run.process.pid, signal.SIGINT)
    assert run.process.wait(90) == 130
    run.assert_reported("Cut off")
    run.assert_nothing_remains()


def test_a_ci_jobs_sigterm(start):
    run = start()
    run.wait_for("kubelet --config")
    run.process.terminate()
    assert run.process.wait(90) == 130
    run.assert_reported("Cut off")
    run.assert_nothing_remains()


def test_a_crashed_worker_costs_one_verdict(start):
    run = start()
    run.wait_for("kubelet --config")
    os.kill(next(iter(run.processes)), signal.SIGKILL)
    assert run.process.wait(300) == 3
    run.assert_reported("worker died")
    assert results_in(run.out)[CASES[1]]["verdict"] == "passed"
    run.assert_nothing_remains()


def test_a_timeout(start):
    run = start("--deadline=scenario=4")
    run.wait_for("kube-apiserver")
    assert run.process.wait(120) == 3
    run.assert_reported("Timed out")
    run.assert_nothing_remains()


@pytest.mark.parametrize("kill", [os.killpg, os.kill], ids=["with-its-workers", "alone"])
def test_kill_9_leaves_nothing_and_the_report_can_still_be_made(start, kill):
    run = start()
    run.wait_for("mocks.operator.main")
    kill(run.process.pid, signal.SIGKILL)
    run.assert_nothing_remains()
    assert command("report", run.out).returncode == 0
    run.assert_reported("Cut off")
