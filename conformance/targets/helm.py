"""Runs Helm, apart from the user's own Helm and Kubernetes settings."""

import json
import re
import subprocess
import tempfile

import yaml

from conformance.clusters.api import Api, ApiError, Kind
from conformance.clusters.cluster import Cluster
from conformance.clusters.polling import poll
from conformance.errors import Inconclusive, UsageError, Violation
from conformance.programs.catalog import KUBERNETES_VERSION, helm
from conformance.targets.setups import NAMESPACE, Setup
from conformance.targets.target import Target, chart_values

_RELEASE = "gpu-operator"
_DEFINITION = Kind("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions")
_FIXED_SELECTOR = re.compile(r'(\w+)\.apps "([^"]+)" is invalid: spec\.selector: .*?field is immutable')
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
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


def _release(action: str, target: Target, setup: Setup, cluster: Cluster, options: list[str]) -> None:
    options = ["--kubeconfig", str(cluster.kubeconfig), "--skip-crds", *options]
    if problem := _define_resources(target, cluster.api) or _helm(action, target, setup, options):
        verdict = Inconclusive if _CLUSTER_TROUBLE.search(problem) else Violation
        raise verdict(f"Expected: the chart {action}s\nSeen: {problem}")


def _define_resources(target: Target, api: Api) -> str:
    """Helm would go on once they are established, which on a busy machine is before it can discover them."""
    try:
        documents = [each for text in target.definitions for each in yaml.load_all(text, _LOADER) if each]
        names = {api.apply(_DEFINITION, each)["metadata"]["name"] for each in documents}
    except (yaml.YAMLError, ApiError) as error:
        return str(error)
    poll("the chart's resources to be served", lambda: names <= api.discovered())
    return ""


def _helm(action: str, target: Target, setup: Setup, options: list[str]) -> str:
    command = [str(helm()), action, _RELEASE, str(target.chart), "--namespace", NAMESPACE, "--values", "-", *options]
    with tempfile.TemporaryDirectory() as home:
        values = json.dumps(chart_values(target.user_values, setup, target.tag), default=str)
        done = subprocess.run(command, input=values, capture_output=True, text=True, env={"HOME": home})
    return (_explained(done.stderr) or f"Helm exited with {done.returncode}") if done.returncode else ""


def _explained(complaint: str) -> str:
    text = " ".join(complaint.split())
    if workloads := sorted({f"{kind} {name}" for kind, name in _FIXED_SELECTOR.findall(text)}):
        return f"it changes the immutable selector of {' and '.join(workloads)}, so users have to uninstall first"
    return text[-600:]
