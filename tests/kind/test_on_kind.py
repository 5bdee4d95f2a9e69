"""Real kind, with the offline node image."""

import os
import signal
import subprocess

import pytest

from conformance.clusters.claims import PREFIX
from conformance.clusters.kind.docker import docker
from tests.support import (
    COMMAND,
    command,
    command_line,
    descendants,
    host_settings,
    results_in,
    verdicts_in,
    wait_until,
)

pytestmark = pytest.mark.kind
ON_KIND = ["--target=reference", "--provider=kind", "--node-image=offline"]


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPU_CONFORMANCE_STATE", str(tmp_path / "state"))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "users-kubeconfig"))


def claims(tmp_path):
    return [claim.name for claim in tmp_path.glob(f"state/docker-*/{PREFIX}*")]


def containers(names):
    return [each for each in docker("ps", "--all", "--format={{.Names}}").split() if each.startswith(tuple(names))]


def kernel_settings():
    return {
        name: value for name, value in host_settings().items() if name.startswith("/proc/sys/") and "/net/" not in name
    }


def test_a_dcgm_scenario_passes_on_two_gpu_workers(tmp_path):
    before = kernel_settings()
    done = command("run", "dcgm-init-gate", *ON_KIND, "--nodes=2", "--out=out")
    assert verdicts_in(tmp_path / "out") == {"dcgm-init-gate": "passed"}, done.stdout + done.stderr
    assert "nvidia-dcgm @ worker2" in (tmp_path / "out/scenarios/dcgm-init-gate/timeline.svg").read_text()
    assert not (claims(tmp_path) or (tmp_path / "users-kubeconfig").exists())
    assert kernel_settings() == before


def test_a_secret_scenario_fails_on_its_defect_and_its_cluster_is_kept_until_down(tmp_path):
    try:
        done = command("run", "secret-status/ready", *ON_KIND, "--defect=stale-secret-status", "--keep", "--out=out")
        result = results_in(tmp_path / "out")["secret-status/ready"]
        assert result["verdict"] == "failed", done.stdout + done.stderr
        assert "state ready, Ready=False, Error=True" in result["message"]
        assert len(containers(kept := claims(tmp_path))) == 2
        assert "Undone" in command("recover").stdout
    finally:
        command("down")
    assert containers(kept) == []


@pytest.mark.parametrize("keepers_survive", [True, False])
def test_nothing_of_a_killed_run_stays_in_docker(tmp_path, keepers_survive):
    run = subprocess.Popen([*COMMAND, "run", "install-ready", *ON_KIND], start_new_session=True)
    try:
        wait_until(
            lambda: claims(tmp_path) and any("control-plane" in name for name in containers(claims(tmp_path))), 600
        )
        ours = claims(tmp_path)
        assert "Removed the containers" not in command("down", "--all").stdout, "the run is alive"
        for pid in descendants(run.pid):
            if not keepers_survive and "kind.keeper" in command_line(pid):
                os.kill(pid, signal.SIGKILL)
    finally:
        os.killpg(run.pid, signal.SIGKILL)
        run.wait()
    if not keepers_survive:
        image = docker("inspect", "--format={{.Image}}", containers(ours)[0]).strip()
        bystander = docker("create", "--label=io.x-k8s.kind.cluster=someone-elses", image).strip()
        assert command("down", "--all").stdout.count("Removed the containers") == 2
        docker("rm", "--volumes", bystander)  # fails if it is gone
    assert wait_until(lambda: not (containers(ours) or claims(tmp_path)))
