"""Runs Helm, apart from the user's own Helm and Kubernetes settings."""

import json
import re
import subprocess
import tempfile

import yaml

from conformance.clusters.api import DEFINITION, Api, ApiError
from conformance.clusters.cluster import Cluster
from conformance.clusters.polling import poll
from conformance.errors import Inconclusive, UsageError, Violation
from conformance.programs.catalog import KUBERNETES_VERSION, helm
from conformance.targets.checkout import HOOK_PROGRAMS
from conformance.targets.setups import NAMESPACE, Setup
from conformance.targets.target import OPERATOR, Target, chart_values

_RELEASE = "gpu-operator"
_FIXED_SELECTOR = re.compile(r'(\w+)\.apps "([^"]+)" is invalid: spec\.selector: .*?field is immutable')
_CLUSTER_TROUBLE = re.compile(r"did not answer|unreachable|connection re|etcdserver|[Tt]imeout|unable to handle|: EOF")


def check_chart(target: Target, setup: Setup) -> None:
    cluster = ["--kube-version", KUBERNETES_VERSION, "--api-versions", "resource.k8s.io/v1/DeviceClass"]
    if problem := _helm("template", target, setup, cluster):
        raise UsageError(f"the chart does not render ({problem}); correct the chart or your values")


def install_chart(target: Target, setup: Setup, cluster: Cluster) -> None:
    _release("install", target, setup, cluster, [])


def upgrade_chart(target: Target, setup: Setup, cluster: Cluster) -> None:
    """The CRDs go first, as in a manual upgrade. So the hooks, which do the same, need run only in a real image."""
    is_assembled = any(each["source"] == "assembled" for each in target.details["images"].values())
    _release("upgrade", target, setup, cluster, ["--no-hooks"] if is_assembled else [])


def uninstall_chart(cluster: Cluster, seconds: float) -> None:
    """Its hooks run, and get that long."""
    if problem := _run(["uninstall", _RELEASE, "--kubeconfig", str(cluster.kubeconfig), f"--timeout={seconds:.0f}s"]):
        raise _blamed("uninstall", problem)


def missing_hook_programs(target: Target, setup: Setup) -> list[str]:
    """Those that uninstalling runs, and that an image assembled from --binaries lacks."""
    image = target.details["images"].get(OPERATOR, {})
    if image.get("source") != "assembled":
        return []
    hooks = [file.read_text() for file in target.chart.glob("templates/cleanup_*")]
    cleans_crds = chart_values(target.user_values, setup)["operator"].get("cleanupCRD")
    active = "".join(text for text in hooks if cleans_crds or ".Values.operator.cleanupCRD" not in text)
    return [name for name in HOOK_PROGRAMS if name in active and name not in image.get("programs", [])]


def _blamed(action: str, problem: str) -> Exception:
    verdict = Inconclusive if _CLUSTER_TROUBLE.search(problem) else Violation
    return verdict(f"Expected: the chart {action}s\nSeen: {problem}")


def _release(action: str, target: Target, setup: Setup, cluster: Cluster, options: list[str]) -> None:
    options = ["--kubeconfig", str(cluster.kubeconfig), "--skip-crds", *options]
    # Otherwise as Helm 3 does it, which is all that older charts were written for.
    options.append(f"--server-side={str(setup.variant == 'server-side-apply').lower()}")
    if problem := _define_resources(target, cluster.api) or _helm(action, target, setup, options):
        raise _blamed(action, problem)


def _define_resources(target: Target, api: Api) -> str:
    """Helm would go on once they are established, which on a busy machine is before it can discover them."""
    try:
        names = {api.apply(DEFINITION, each)["metadata"]["name"] for each in target.documents}
    except (yaml.YAMLError, ApiError) as error:
        return str(error)
    poll("the chart's resources to be served", lambda: names <= api.discovered())
    return ""


def _helm(action: str, target: Target, setup: Setup, options: list[str]) -> str:
    values = json.dumps(chart_values(target.user_values, setup, target.tag), default=str)
    return _run([action, _RELEASE, str(target.chart), "--values", "-", *options], values)


def _run(arguments: list[str], values: str = "") -> str:
    command = [str(helm()), *arguments, "--namespace", NAMESPACE]
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(command, input=values, capture_output=True, text=True, env={"HOME": home})
    return (_explained(done.stderr) or f"Helm exited with {done.returncode}") if done.returncode else ""


def _explained(complaint: str) -> str:
    text = " ".join(complaint.split())
    if workloads := sorted({f"{kind} {name}" for kind, name in _FIXED_SELECTOR.findall(text)}):
        return f"it changes the immutable selector of {' and '.join(workloads)}, so users have to uninstall first"
    return text[-600:]
