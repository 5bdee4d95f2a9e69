"""What the user's chart values mean for a setup, and for a verdict."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

from conformance.gpus.machines import VGPU
from conformance.targets.named_setups import OPENSHIFT_POOL
from conformance.targets.schemas import given_fields
from conformance.targets.setup_values import values_of
from conformance.targets.setups import Feature, Setup
from conformance.targets.site_objects import foreign_images
from conformance.targets.sources.checkout import REPLACING
from conformance.targets.target import DRIVER_ROOT, FOR_SCENARIOS, OPERATOR, Target
from conformance.targets.values import nested
from conformance.yaml_files import merged

# No mock or stand-in depends on these.
_INERT = re.compile(
    r"(^|\.)(\w*[lL]abels|\w*[aA]nnotations|logging|imagePullSecrets|upgradePolicy|upgradeCRD|cleanupCRD)(\.|$)"
    r"|^(node-feature-discovery|logVerbosity)(\.|$)"
)
_NAMES_AN_OBJECT = re.compile(
    r".*([cC]onfig\.(name|configMapName|secretName)|\.secretEnv|virtualTopology\.config|\.priorityClassName)"
)
_IS_ALWAYS_THERE = re.compile(r"default-.*|system-(node|cluster)-critical")  # made by the operator, or by Kubernetes


def by_path(values: dict[str, Any]) -> dict[str, Any]:
    return {".".join(map(str, path)): value for path, value in given_fields(values) if not isinstance(value, dict)}


def following_site(target: Target, setup: Setup) -> Setup:
    """The setup with the site's own choice of operands and resources in place of the usual one."""
    usual, own = by_path(merged(FOR_SCENARIOS, values_of(setup))), by_path(setup.own_values)
    site = by_path(target.site_values)
    chosen = {path: site[path] for path in (usual.keys() & site.keys()) - own.keys() - {"nfd.enabled"}}
    changes = [nested(path.split("."), value) for path, value in sorted(chosen.items()) if value != usual[path]]
    if not setup.has_operator or not (changes or own or site.get("platform.openshift")):
        return setup
    setup = setup.with_values(reduce(merged, changes, {}))
    final = by_path(values_of(setup))
    drivers = ("driver.enabled", "driver.nvidiaDriverCRD.enabled", "driver.nvidiaDriverCRD.deployDefaultCR")
    made = {
        Feature.GPU_CLUSTER: final["gpuCluster.deployCR"],
        Feature.NVIDIA_DRIVER: all(final[path] for path in drivers),
        Feature.CLUSTER_POLICY: final["clusterPolicy.deployCR"],
    }
    features = tuple(feature for feature, is_made in made.items() if is_made) or setup.features
    if features != setup.features:  # the usual values depend on them
        switches = {path: final[path] for path in (*drivers, "gpuCluster.deployCR", "clusterPolicy.deployCR")}
        kept: dict[str, Any] = reduce(merged, (nested(path.split("."), value) for path, value in switches.items()))
        setup = replace(setup, features=features).with_values(kept)
    if (site | own).get("platform.openshift"):
        setup = replace(
            setup, is_openshift=True, pools=setup.pools or (replace(OPENSHIFT_POOL, count=setup.nodes or 1),)
        )
    return replace(setup, hostengine=bool(final["dcgm.enabled"]))


def values_in_force(target: Target, setup: Setup) -> dict[str, Any]:
    """By path, those of the user's values that reach the chart, and that change one of its defaults."""
    final, defaults = dict(given_fields(target.values_for(setup))), dict(given_fields(target.default_values))
    return {
        ".".join(path): value
        for path, value in given_fields(target.site_values)
        if not isinstance(value, dict) and path[:1] in defaults and final.get(path) == value != defaults.get(path)
    }


def suspects(target: Target, setup: Setup) -> list[str]:
    """What of the user's may keep a sound target from working on mock nodes: values, and images that want real GPUs."""
    paths = [path for path in values_in_force(target, setup) if not _INERT.search(path)]
    roles = [role for role in target.images if role not in (OPERATOR, *REPLACING, *target.stand_ins)]
    return [*(f"--image {role}" for role in roles), *paths]


def what_is_not_mocked(target: Target, setup: Setup) -> str:
    """With these values the operands would wait or fail although the target is sound."""
    in_force = values_in_force(target, setup)
    final = by_path(merged(target.default_values, target.values_for(setup)))
    for path, reason in _beyond_the_mocks(final, setup):
        if path in in_force:
            return f"{reason}, so your value of {path} cannot be tested; leave it out."
    objects = [*target.objects_for(setup), *(final.get("extraObjects") or ())]
    for path, name in in_force.items():
        block, home = path.partition(".")[0], path.rpartition(".")[0]
        is_used = final.get(f"{block}.enabled", True) and not (final.get(f"{home}.create") or final.get(f"{home}.data"))
        is_missing = not (_IS_ALWAYS_THERE.fullmatch(str(name)) or any(_is_named(found, name) for found in objects))
        if name and _NAMES_AN_OBJECT.fullmatch(path) and block != "node-feature-discovery" and is_used and is_missing:
            return f"Your value of {path} names an object that the suite's cluster lacks; add it with --apply FILE."
    return ""


def _is_named(found: Any, name: str) -> bool:
    """One of `extraObjects` may be a template."""
    return name in found if isinstance(found, str) else (found.get("metadata") or {}).get("name") == name


def _beyond_the_mocks(final: dict[str, Any], setup: Setup) -> Iterator[tuple[str, str]]:
    if final.get("driver.enabled") and final.get("hostPaths.driverInstallDir") not in (DRIVER_ROOT, "", None):
        yield "hostPaths.driverInstallDir", f"The driver's container installs into {DRIVER_ROOT} only"
    if final.get("cdi.nriPluginEnabled"):
        yield "cdi.nriPluginEnabled", "The mock nodes give GPUs to operands only through a runtime class"
    yield "operator.runtimeClass", "The mock nodes have only the runtime handler nvidia"
    yield "driver.nvidiaDriverCRD.driverType", "Only the ordinary driver has a stand-in for an NVIDIADriver"
    if not setup.is_openshift:
        yield "platform.openshift", "This case is not for OpenShift"
    is_for_vgpus = final.get("sandboxWorkloads.enabled") and final.get("sandboxWorkloads.defaultWorkload") == VGPU
    if is_for_vgpus and not final.get("vgpuManager.enabled"):
        yield "sandboxWorkloads.defaultWorkload", "The mock nodes have no vGPU manager of their own"
    variables = {entry.get("name"): entry.get("value") for entry in _entries(final.get("dcgmExporter.env"))}
    if variables.get("DCGM_REMOTE_HOSTENGINE_INFO") and not final.get("dcgm.enabled"):
        yield "dcgmExporter.env", "The mock nodes have no hostengine of their own"
    if not str(variables.get("DCGM_EXPORTER_LISTEN", ":9400")).endswith(":9400"):
        yield "dcgmExporter.env", "The suite reads the exporter at port 9400"
    for path, listed in final.items():
        if path.endswith(".env") and any(entry.get("name") == "KUBERNETES_SERVICE_HOST" for entry in _entries(listed)):
            yield path, "The operands reach only the API server of the suite's own cluster"
    extras = final.get("extraObjects") or ()
    if any(foreign_images(extras)) or any(re.search(r"\bimage:", text) for text in extras if isinstance(text, str)):
        yield "extraObjects", "No node may pull an image that --image does not name"


def _entries(listed: object) -> list[dict[str, Any]]:
    return [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
