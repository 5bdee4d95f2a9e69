"""From the resources' specs back to the chart values that make them. What no value can say is patched afterwards."""

from dataclasses import replace
from typing import Any, NamedTuple

from conformance.importer.fields import field, put, take
from conformance.importer.reports import Report
from conformance.kube.api import Object
from conformance.targets.setups import CLUSTER_POLICY, Feature
from conformance.targets.site_values import _beyond_the_mocks, by_path

_BLOCKS = """
    hostPaths operator daemonsets validator mig psa cdi driver toolkit devicePlugin dcgm dcgmExporter gfd migManager
    nodeStatusExporter gds gdrcopy sandboxWorkloads sandboxDevicePlugin kataSandboxDevicePlugin vfioManager vgpuManager
    vgpuDeviceManager kataManager ccManager draDriver
""".split()  # noqa: SIM905
_OF_THE_OPERATOR = ("runtimeClass", "defaultRuntime", "use_ocp_driver_toolkit", "metrics")  # the rest is for its pod
_WITHOUT_A_VALUE = {  # each with its default in the CRD
    "cdi.default": False,
    "daemonsets.podSecurityContext": None,
    "dcgm.hostPort": None,
    "devicePlugin.mps.root": "/run/nvidia/mps",
    "driver.useOpenKernelModules": None,
    "toolkit.args": None,
}
_OF_THE_DRIVER = {
    path: f"driver.{path}"
    for path in """
        kernelModuleType usePrecompiled imagePullSecrets manager startupProbe livenessProbe readinessProbe rdma env args
        certConfig kernelModuleConfig secretEnv resources hostNetwork licensingConfig.secretName
        licensingConfig.nlsEnabled
    """.split()  # noqa: SIM905
} | {
    "licensingConfig.name": "driver.licensingConfig.configMapName",
    "repoConfig.name": "driver.repoConfig.configMapName",
    "virtualTopologyConfig.name": "driver.virtualTopology.config",
}
_SHARED_WITH_THE_DRIVER = {
    **{name: f"daemonsets.{name}" for name in ("tolerations", "labels", "annotations")},
    "upgradePolicy": "driver.upgradePolicy",
    "gds": "gds",
    "gdrcopy": "gdrcopy",
}
_MOCKED = {"operator.runtimeClass": "nvidia"}
_DEFAULT_DRIVER = Feature.NVIDIA_DRIVER.instance


class Release(NamedTuple):
    values: Object
    objects: list[Object]


def release_of(feature: Feature, spec: Object, drivers: dict[str, Object], report: Report) -> Release:
    """The spec is that of a ClusterPolicy or a GPUCluster, and the drivers' are by name. It uses them up."""
    values, patch = _split(spec, feature, report)
    objects = [_manifest(feature, feature.instance, patch)] if patch else []
    if take(values, "driver.useNvidiaDriverCRD") or drivers:
        if _DEFAULT_DRIVER in drivers:
            drivers[_DEFAULT_DRIVER] = _beyond_the_values(drivers[_DEFAULT_DRIVER], values)
        put(values, "driver.nvidiaDriverCRD", {"enabled": True, "deployDefaultCR": _has_default(drivers)})
        objects += [
            _manifest(Feature.NVIDIA_DRIVER, name, own)
            for name, own in drivers.items()
            if own or name != _DEFAULT_DRIVER
        ]
    if deletion := take(values, "driver.upgradePolicy.podDeletion"):
        put(values, "driver.upgradePolicy.gpuPodDeletion", deletion)
    if not field(values, "vgpuManager.enabled"):  # a setup that mentions it is refused with the real validator
        take(values, "vgpuManager")
    final = {"driver.enabled": True} | by_path(values)
    for path, reason in list(_beyond_the_mocks(final, replace(CLUSTER_POLICY, is_openshift=True))):
        if field(values, path) not in (None, _MOCKED.get(path)):
            take(values, path)
            report.note(f"{reason}, so {path} is left out.")
    return Release(values, objects)


def _has_default(drivers: dict[str, Object]) -> bool:
    return _DEFAULT_DRIVER in drivers or not drivers


def _split(spec: Object, feature: Feature, report: Report) -> tuple[Object, Object]:
    patch: Object = {}
    for path, usual in _WITHOUT_A_VALUE.items():
        if (value := take(spec, path)) not in (None, usual):
            put(patch, path, value)
    for key in [key for key in spec.get("operator", {}) if key not in _OF_THE_OPERATOR]:
        patch.setdefault("operator", {})[key] = spec["operator"].pop(key)
    for block in sorted(spec.keys() - _BLOCKS):
        report.note(f"The {feature.kind.name}'s {block} is left out, since the suite does not know that field.")
    if "daemonsets" in spec:
        spec["daemonsets"].setdefault("tolerations", [])  # the chart's default would fill the gap
        labels = spec["daemonsets"].pop("labels", {})
        own = {key: labels[key] for key in labels if key not in ("helm.sh/chart", "app.kubernetes.io/managed-by")}
        spec["daemonsets"] |= {"labels": own} if own else {}
    return {block: spec[block] for block in _BLOCKS if spec.get(block)}, patch


def _beyond_the_values(driver: Object, values: Object) -> Object:
    """Put the chart's own NVIDIADriver into the values, and return the patch for the rest."""
    has_other_resource = bool(values)
    values["driver"] = {key: value for key, value in values.get("driver", {}).items() if key == "upgradePolicy"}
    for path, to in _OF_THE_DRIVER.items():
        if (value := take(driver, path)) is not None:
            put(values, to, value)
    for path, to in _SHARED_WITH_THE_DRIVER.items():
        own, common = driver.pop(path, None), field(values, to)
        if own and common is None and not (has_other_resource and to.startswith("daemonsets.")):
            put(values, to, own)
        elif own != common and (own or common not in (None, [], {"enabled": False})):
            driver[path] = _merge_patch(common, own)
    return {
        key: value for key, value in driver.items() if (key, value) not in (("default", True), ("driverType", "gpu"))
    }


def _merge_patch(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {key: _merge_patch(old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}


def _manifest(feature: Feature, name: str, spec: Object) -> Object:
    return {"apiVersion": feature.kind.api_version, "kind": feature.kind.name, "metadata": {"name": name}, "spec": spec}
