"""Installing, upgrading and uninstalling the target's chart."""

import re
from dataclasses import replace
from textwrap import shorten
from typing import NamedTuple

import yaml

from conformance.clusters.cluster import Cluster
from conformance.clusters.polling import poll
from conformance.errors import Inconclusive, UsageError, Violation
from conformance.kube.api import DEFINITION, SECRET, Api, ApiError
from conformance.kube.objects import labels_of
from conformance.programs.catalog import KUBERNETES_VERSION
from conformance.programs.helm import run_helm
from conformance.targets.setups import NAMESPACE, Setup
from conformance.targets.site_values import values_in_force
from conformance.targets.sources.checkout import HOOK_PROGRAMS
from conformance.targets.target import OPERATOR, Target
from conformance.targets.values import helm_input

RELEASE = "gpu-operator"
WITHOUT_A_CLUSTER = ["--kube-version", KUBERNETES_VERSION, "--api-versions", "resource.k8s.io/v1/DeviceClass"]
_NO_VALIDATION = "--disable-openapi-validation"
_FIXED_SELECTOR = re.compile(r'(\w+)\.apps "([^"]+)" is invalid: spec\.selector: .*?field is immutable')
_MAX_COMPLAINT = 1500
_QUOTED = re.compile(r'"(?:\\.|[^"\\])*"')
# Whole phrases of Go's network stack and of the API server. They are looked for outside quotes, where no value is.
_CLUSTER_TROUBLE = re.compile(
    r"(?i)kubernetes cluster unreachable|the API server did not answer|etcdserver: |dial tcp |i/o timeout"
    r"|connection (refused|reset by peer|lost)|TLS handshake timeout|Client\.Timeout exceeded|http2: "
    r"|unable to handle the request|did not complete within|unable to return a response in the time allotted"
    r"|received too many requests|no space left on device|Helm was killed|(: |unexpected )EOF\b"
    r"|broken pipe|too many open files|cannot allocate memory|evaluation timed out"
    r"|^(?!.*(hook|not ready|still exists)).*context deadline exceeded"
)


def check_chart(target: Target, setup: Setup) -> None:
    if problem := _helm("template", target, setup, WITHOUT_A_CLUSTER):
        raise UsageError(f"the chart does not render ({problem}); correct the chart or your values")


def install_chart(target: Target, setup: Setup, cluster: Cluster) -> None:
    """If it fails with the user's values, a second try without them tells whose fault that is."""
    try:
        _release("install", target, setup, cluster, [])
    except Violation as refusal:
        if not values_in_force(target, setup):
            raise
        plain = replace(target, user_values={})
        if _helm("upgrade", plain, setup, ["--install", "--no-hooks", *_release_options(setup, cluster)]):
            raise
        raise Inconclusive(f"The chart installs without your values, but not with them.\n{refusal}") from refusal


def upgrade_chart(target: Target, setup: Setup, cluster: Cluster) -> None:
    """The CRDs go first, as in a manual upgrade. So the hooks, which do the same, need run only in a real image."""
    is_assembled = any(image["source"] == "assembled" for image in target.details["images"].values())
    _release("upgrade", target, setup, cluster, ["--no-hooks"] if is_assembled else [])


def upgrade_with_hooks(target: Target, setup: Setup, cluster: Cluster, applies_crds: bool) -> None:
    """Unless the CRDs are applied first, the old ones cannot validate the new resources."""
    if applies_crds:
        _release("upgrade", target, setup, cluster, [])
    elif problem := _helm("upgrade", target, setup, [*_release_options(setup, cluster), _NO_VALIDATION]):
        raise _blamed("upgrade", problem)


def uninstall_chart(cluster: Cluster, seconds: float, keeps_history: bool = False) -> None:
    """Uninstall the release, giving its hooks that many seconds."""
    options = ["--kubeconfig", str(cluster.kubeconfig), f"--timeout={seconds:.0f}s", f"--keep-history={keeps_history}"]
    if problem := _run(["uninstall", RELEASE, *options]):
        raise _blamed("uninstall", problem)


class Revision(NamedTuple):
    number: int
    status: str


def latest_revision(cluster: Cluster) -> Revision:
    secrets = map(labels_of, cluster.api.get(SECRET, cluster.namespace)["items"])
    ours = [labels for labels in secrets if (labels.get("owner"), labels.get("name")) == ("helm", RELEASE)]
    if not ours:
        raise Inconclusive("the target has no Helm release")
    return max(Revision(int(labels["version"]), labels["status"]) for labels in ours)


def roll_back(cluster: Cluster, revision: int) -> None:
    options = ["--kubeconfig", str(cluster.kubeconfig), "--no-hooks"]
    if problem := _run(["rollback", RELEASE, str(revision), *options]):
        raise Inconclusive(f"the release cannot be rolled back: {problem}")


def missing_hook_programs(target: Target, setup: Setup) -> list[str]:
    """Those that uninstalling runs, and that an image assembled from --binaries lacks."""
    image = target.details["images"].get(OPERATOR, {})
    if image.get("source") != "assembled":
        return []
    hooks = [file.read_text() for file in target.chart.glob("templates/cleanup_*")]
    cleans_crds = target.values_for(setup)["operator"].get("cleanupCRD")
    active = "".join(text for text in hooks if cleans_crds or ".Values.operator.cleanupCRD" not in text)
    return [name for name in HOOK_PROGRAMS if name in active and name not in image.get("programs", [])]


def _blamed(action: str, problem: str) -> Exception:
    verdict = Inconclusive if _CLUSTER_TROUBLE.search(_QUOTED.sub("", problem)) else Violation
    return verdict(f"Expected: the chart {action}s\nSeen: {problem}")


def _release(action: str, target: Target, setup: Setup, cluster: Cluster, options: list[str]) -> None:
    options = [*_release_options(setup, cluster), *options]
    if problem := _define_resources(target, cluster.api) or _helm(action, target, setup, options):
        raise _blamed(action, problem)


def _release_options(setup: Setup, cluster: Cluster) -> list[str]:
    is_server_side = setup.variant == "server-side-apply"  # otherwise as Helm 3, which older charts were written for
    return ["--kubeconfig", str(cluster.kubeconfig), "--skip-crds", f"--server-side={str(is_server_side).lower()}"]


def _define_resources(target: Target, api: Api) -> str:
    """Helm would go on once they are established, which on a busy machine is before it can discover them."""
    try:
        names = {api.apply(DEFINITION, definition)["metadata"]["name"] for definition in target.documents}
    except (yaml.YAMLError, ApiError) as error:
        if isinstance(error, ApiError) and error.status not in (400, 422):  # which say that the CRD is invalid
            raise
        return str(error)
    poll("the chart's resources to be served", lambda: names <= api.discovered())
    return ""


def _helm(action: str, target: Target, setup: Setup, options: list[str]) -> str:
    flags, values = helm_input(target.values_for(setup))
    return _run([action, RELEASE, str(target.chart), *flags, *options], values)


def _run(arguments: list[str], values: str = "") -> str:
    done = run_helm([*arguments, "--namespace", NAMESPACE], values)
    if done.returncode < 0:
        return f"Helm was killed by the signal {-done.returncode}"
    return (_explained(done.stderr) or f"Helm exited with {done.returncode}") if done.returncode else ""


def _explained(complaint: str) -> str:
    text = " ".join(complaint[max(complaint.find("Error: "), 0) :].split())  # warnings come first
    if workloads := sorted({f"{kind} {name}" for kind, name in _FIXED_SELECTOR.findall(text)}):
        return f"it changes the immutable selector of {' and '.join(workloads)}, so users have to uninstall first"
    return shorten(text, _MAX_COMPLAINT, break_on_hyphens=False)
