"""The plan for a cluster like that of a report."""

import re
from collections.abc import Iterator

from conformance.config.plans import FORMAT, RELEASE
from conformance.errors import UsageError
from conformance.importer.chart_values import Release, release_of
from conformance.importer.fields import field, put
from conformance.importer.named_objects import named_objects
from conformance.importer.node_pools import SYSTEM, Pools, gpu_profile_of, is_gpu_node
from conformance.importer.reports import Report
from conformance.importer.sieve import Sieve
from conformance.kube.api import Object
from conformance.kube.objects import labels_of, name_of, owners_of
from conformance.targets.nvidia.census import is_in_force
from conformance.targets.setups import Feature

_POLICY, _DRIVER, _CLUSTER = Feature.CLUSTER_POLICY, Feature.NVIDIA_DRIVER, Feature.GPU_CLUSTER
_CONTROL_PLANE = {"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}
_MAX_DRIVERS = 100


def look_alike(report: Report) -> tuple[Object, list[str]]:
    """The plan, and the notes on where it differs."""
    resources = [found for feature in Feature for found in report.all(feature.kind.name)]
    if not (resources or report.all("Node")):
        raise UsageError(
            "it has no ClusterPolicy, NVIDIADriver, GPUCluster or Node; "
            "give the output of `kubectl get clusterpolicies,nvidiadrivers,nodes -o yaml`"
        )
    for found in (found for found in resources if not isinstance(found.get("spec"), dict)):
        raise UsageError(f"its {found['kind']} has no spec; paste all that kubectl printed, with its indentation")
    sieve = Sieve(report, resources)
    feature, spec = _main_resource(report, sieve)
    drivers = _drivers(feature, spec, report, sieve)
    selectors = [driver.get("nodeSelector", {}) for driver in drivers.values()]
    if feature is _CLUSTER and not drivers:
        put(spec, "driver.enabled", False)
        report.note("There is no NVIDIADriver, so the nodes bring their own driver.")
    named = named_objects([spec, *drivers.values()], report, sieve)
    release = release_of(feature, spec, drivers, report)
    setup, profile = _setup(feature, release, report), gpu_profile_of(report)
    pools = _pools(Pools(report, sieve, release, profile), selectors, report) if _has_pools(setup, report) else []
    plan = {
        "format": FORMAT,
        "title": "The target MUST come to rest on a look-alike of the reporter's cluster.",
        "version": _version(report),
        "setup": setup,
        "gpu-profile": profile,
        "pools": pools,
        "values": release.values,
        "objects": [*named, *release.objects],
    }
    report.note("Operands are the suite's stand-ins, whatever their images were. The operator's pod is the chart's.")
    notes = list(dict.fromkeys(map(sieve.masked, dict.fromkeys(report.notes))))
    return {key: value for key, value in plan.items() if value} | {"steps": []}, notes


def _main_resource(report: Report, sieve: Sieve) -> tuple[Feature, Object]:
    candidates = [(feature, found) for feature in (_POLICY, _CLUSTER) for found in report.all(feature.kind.name)]
    if not candidates:
        owners = {owner.get("kind") for found in report.all("DaemonSet") for owner in owners_of(found)}
        feature = _CLUSTER if _CLUSTER.kind.name in owners else _POLICY
        report.note(f"The report has no {feature.kind.name}, so that is the chart's.")
        return feature, {}
    (feature, chosen), *others = sorted(candidates, key=lambda candidate: not is_in_force(candidate[1]))
    for _, other in others:
        report.note(f"The {other['kind']} {name_of(other)} is left out, since the chart makes only one.")
    if name_of(chosen) != feature.instance:
        report.note(f"The {feature.kind.name} {name_of(chosen)} is called {feature.instance}.")
    return feature, sieve.spec_of(chosen, feature.kind.name)


def _drivers(feature: Feature, spec: Object, report: Report, sieve: Sieve) -> dict[str, Object]:
    given, is_asked_for = report.all(_DRIVER.kind.name), field(spec, "driver.useNvidiaDriverCRD")
    if len(given) > _MAX_DRIVERS:
        raise UsageError(f"it has more than {_MAX_DRIVERS} NVIDIADrivers; keep those that the issue is about")
    is_used = feature is _CLUSTER or not spec or (is_asked_for and field(spec, "driver.enabled") is not False)
    drivers = {}
    for found in given:
        title = f"NVIDIADriver {name_of(found)}"
        if not is_used:
            report.note(f"The {title} is left out, since the ClusterPolicy does not use it.")
        elif found["spec"].get("driverType", "gpu") != "gpu":
            report.note(f"The {title} is left out, since only the ordinary driver has a stand-in.")
        elif not sieve.passes_pair("name", name_of(found)):
            report.note("An NVIDIADriver is left out, since its name may hold a credential.")
        else:
            drivers[name_of(found)] = sieve.spec_of(found, title)
    if is_used and is_asked_for and not drivers:
        report.note("The ClusterPolicy asks for NVIDIADrivers, and there is none to copy, so it gets the chart's.")
    return drivers


def _setup(feature: Feature, release: Release, report: Report) -> str:
    if feature is _CLUSTER:
        return "gpu-cluster"
    toolkit = field(release.values, "operator.use_ocp_driver_toolkit")
    systems = {labels_of(node).get(SYSTEM) for node in report.all("Node")}
    if report.all("ClusterVersion") or "rhcos" in systems or (toolkit and not systems):
        put(release.values, "operator.use_ocp_driver_toolkit", bool(toolkit))
        report.note("OpenShift is only imitated, in one version, and the chart takes the place of OLM.")
        return "openshift"
    return "nvidia-driver" if field(release.values, "driver.nvidiaDriverCRD.enabled") else "cluster-policy"


def _has_pools(setup: str, report: Report) -> bool:
    return setup != "openshift" or any(map(is_gpu_node, report.all("Node")))


def _pools(pools: Pools, selectors: list[Object], report: Report) -> list[Object]:
    nodes = [node for node in report.all("Node") if is_gpu_node(node) or _CONTROL_PLANE.isdisjoint(labels_of(node))]
    if not any(map(is_gpu_node, nodes)):
        report.note("The report has no GPU node, so there is a usual one for each driver.")
        labels = [selector | {"nvidia.com/gpu.present": "true"} for selector in selectors or [{}]]
        return pools.of([{"metadata": {"name": "usual", "labels": own}} for own in labels], has_other_nodes=False)
    hosts = {field(pod, "spec.nodeName") for pod in _operator_pods(report)} - {None, *map(name_of, nodes)}
    if report.is_must_gather:
        report.note("A must-gather has only the nodes with GPUs.")
    return pools.of(nodes, has_other_nodes=bool(hosts) and all(map(is_gpu_node, nodes)))


def _operator_pods(report: Report) -> list[Object]:
    templates = [field(found, "spec.template") or {"metadata": {}} for found in report.all("Deployment")]
    return [pod for pod in (*report.all("Pod"), *templates) if labels_of(pod).get("app") == "gpu-operator"]


def _version(report: Report) -> str:
    version = next(filter(RELEASE.fullmatch, _signs_of_version(report)), "")
    if not version:
        report.note("The report names no release of the operator.")
    return version


def _signs_of_version(report: Report) -> Iterator[str]:
    """The surest first."""
    pods, resources = _operator_pods(report), [*report.all(_POLICY.kind.name), *report.all(_CLUSTER.kind.name)]
    for container in (container for pod in pods for container in field(pod, "spec.containers") or ()):
        yield from re.findall(r"gpu-operator:(v[\d.]+(?:-rc\.?\d+)?)", str(container.get("image")))
        of_olm = (entry for entry in container.get("env", ()) if entry.get("name") == "OPERATOR_CONDITION_NAME")
        yield from (str(entry.get("value")).partition(".")[2] for entry in of_olm)
    for found in (*pods, *resources):
        yield str(labels_of(found).get("app.kubernetes.io/version"))
    for found in resources:
        yield str((field(found, "spec.daemonsets.labels") or {}).get("helm.sh/chart")).removeprefix("gpu-operator-")
        yield str(field(found, "spec.validator.version"))
