"""What a node's operating system and runtime ask of the driver's and the toolkit's pods."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from conformance.clusters.pools import FEATURE
from conformance.images.stand_ins import role_of
from conformance.kube.api import DAEMON_SET, Object
from conformance.kube.objects import environment_of, labels_of, name_of, would_run_on
from conformance.targets.installed.resources import resources_in
from conformance.targets.nvidia.driver import is_driver
from conformance.targets.nvidia.nodes import KERNEL_VERSION, OS_VERSION, gpu_nodes
from conformance.targets.target import BUILT_FOR_A_SYSTEM
from conformance.timeline.checks import Check, none_of
from conformance.timeline.state import State


class Family(NamedTuple):
    repositories: str  # where its package manager reads them
    certificates: str
    subscription: str = ""  # on the node


_DEBIAN = Family("/etc/apt/sources.list.d", "/usr/local/share/ca-certificates")
_RED_HAT = Family("/etc/yum.repos.d", "/etc/pki/ca-trust/extracted/pem")
_SUSE = Family("/etc/zypp/repos.d", "/etc/pki/trust/anchors", "/etc/zypp/credentials.d")
_ENTITLED = _RED_HAT._replace(subscription="/etc/pki/entitlement")
_FAMILIES = {
    "ubuntu": _DEBIAN,
    "debian": _DEBIAN,
    "sles": _SUSE,
    "sl-micro": _SUSE,
    "rhel": _ENTITLED,
    "rhcos": _ENTITLED,
    "centos": _RED_HAT,
    "rocky": _RED_HAT,
    "ol": _RED_HAT,
}
_BY_MAJOR_VERSION, _BY_EITHER_VERSION = ("rocky", "ol"), ("rhel",)  # as the driver's images are published


def _driver_problems(state: State) -> Iterator[tuple[str, str]]:
    drivers = [found["spec"]["template"] for found in state.ours(DAEMON_SET) if is_driver(found["spec"]["template"])]
    specs = [resource.get("spec", {}) for resource in resources_in(state)]
    settings = next((spec for spec in specs if "driverType" in spec), None) or specs[0].get("driver", {})
    for node in gpu_nodes(state):
        system = labels_of(node)[f"{FEATURE}system-os_release.ID"] + labels_of(node)[OS_VERSION]
        own = [template["spec"] for template in drivers if would_run_on(template, node)]
        problems = _of_one_node(own[0], node, settings) if len(own) == 1 else [("count", f"has {len(own)} drivers")]
        for aspect, problem in problems:
            yield f"{system} {aspect}", f"{name_of(node)}, with {system}, {problem}"


def _of_one_node(pod: Object, node: Object, settings: Object) -> Iterator[tuple[str, str]]:
    labels = labels_of(node)
    system, version = labels[f"{FEATURE}system-os_release.ID"], labels[OS_VERSION]
    versions = [version.partition(".")[0]] * (system in (*_BY_MAJOR_VERSION, *_BY_EITHER_VERSION))
    versions += [version] * (system not in _BY_MAJOR_VERSION)
    kernel = f"-{labels[KERNEL_VERSION]}" if settings.get("usePrecompiled") else ""
    for container in (container for container in pod["containers"] if role_of(container) in BUILT_FOR_A_SYSTEM):
        if not container["image"].endswith(tuple(f"{kernel}-{system}{version}" for version in versions)):
            yield "tag", f"gets {container['image']}"
    family, (main, *_) = _FAMILIES[system], pod["containers"]
    on_node = {volume["hostPath"]["path"] for volume in pod["volumes"] if "hostPath" in volume}
    for path in on_node & {other.subscription for other in _FAMILIES.values()} - {family.subscription}:
        yield "subscription", f"is asked for {path}, which it does not have"
    has_own_packages = settings.get("usePrecompiled") or any((settings.get("repoConfig") or {}).values())
    is_plain = node["status"]["nodeInfo"]["containerRuntimeVersion"].startswith("containerd")  # CRI-O mounts it itself
    if family.subscription and is_plain and not has_own_packages and family.subscription not in on_node:
        yield "subscription", f"gives the driver no {family.subscription}"
    for key, folder in {"repoConfig": family.repositories, "certConfig": family.certificates}.items():
        for name in filter(None, () if settings.get("usePrecompiled") else (settings.get(key) or {}).values()):
            if {str(PurePosixPath(path).parent) for path in mounts_of(name, pod, main)} != {folder}:
                yield key, f"has the files of {name} at {mounts_of(name, pod, main)}, not in {folder}"


def mounts_of(name: str, pod: Object, container: Object) -> list[str]:
    """The paths at which the container has that ConfigMap or Secret."""
    sources = {volume["name"]: volume.get("configMap") or volume.get("secret") or {} for volume in pod["volumes"]}
    volumes = {volume for volume, source in sources.items() if name in (source.get("name"), source.get("secretName"))}
    return [mount["mountPath"] for mount in container.get("volumeMounts", ()) if mount["name"] in volumes]


def toolkit_reaches(paths: Sequence[str]) -> Check:
    """Each file of the node is one that a variable of the toolkit names, through its mounts."""

    def problems(state: State) -> dict[str, str]:
        pods = [found["spec"]["template"]["spec"] for found in state.ours(DAEMON_SET)]
        named = {
            str(PurePosixPath(volume["hostPath"]["path"], PurePosixPath(value).relative_to(mount["mountPath"])))
            for pod in pods
            for container in pod["containers"]
            if role_of(container) == "toolkit"
            for value in environment_of(container).values()
            for mount in container["volumeMounts"]
            for volume in pod["volumes"]
            if volume["name"] == mount["name"] and "hostPath" in volume
            if PurePosixPath(value).is_relative_to(mount["mountPath"])
        }
        return {path: f"it is not given {path}" for path in paths if path not in named}

    return none_of(f"the toolkit is given the node's {' and '.join(paths)}", problems)


DRIVERS_SUIT_THEIR_NODES = none_of(
    "each node has one driver, with the tag and the mounts for its system", lambda state: dict(_driver_problems(state))
)
