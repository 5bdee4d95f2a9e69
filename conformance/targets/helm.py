"""Runs Helm, apart from the user's own Helm and Kubernetes settings."""

import json
import subprocess
import tempfile
from pathlib import Path

from conformance.errors import UsageError, Violation
from conformance.programs.catalog import KUBERNETES_VERSION, helm
from conformance.targets.setups import NAMESPACE, Setup
from conformance.targets.target import Target, chart_values

_RELEASE = "gpu-operator"


def check_chart(target: Target, setup: Setup) -> None:
    cluster = ["--kube-version", KUBERNETES_VERSION, "--api-versions", "resource.k8s.io/v1/DeviceClass"]
    if problem := _helm("template", target, setup, cluster):
        raise UsageError(f"the chart does not render ({problem}); correct the chart or your values")


def install_chart(target: Target, setup: Setup, kubeconfig: Path) -> None:
    if problem := _helm("install", target, setup, ["--kubeconfig", str(kubeconfig)]):
        raise Violation(f"Expected: the chart installs\nSeen: {problem}")


def _helm(action: str, target: Target, setup: Setup, options: list[str]) -> str:
    command = [str(helm()), action, _RELEASE, str(target.chart), "--namespace", NAMESPACE, "--values", "-", *options]
    with tempfile.TemporaryDirectory() as home:
        values = json.dumps(chart_values(target.user_values, setup), default=str)
        done = subprocess.run(command, input=values, capture_output=True, text=True, env={"HOME": home})
    return (" ".join(done.stderr.split())[-600:] or f"Helm exited with {done.returncode}") if done.returncode else ""
