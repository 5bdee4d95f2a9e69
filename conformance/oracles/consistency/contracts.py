"""Pods that do not give a program what its contract says."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from conformance.images.stand_ins import command_of, program_of
from conformance.kube.api import Object
from conformance.oracles.consistency.objects import PROBES, Objects, Workload, inconsistency, is_within
from conformance.oracles.consistency.roles import allows, rights_of
from conformance.oracles.offences import Offence
from conformance.targets.contracts import Contracts, Need, variables_of

Lack = tuple[str, str]  # what it lacks, and what is there instead
_CONSTRAINTS = "SecurityContextConstraints"
_OF_THE_HOST = {"hostPID": "allowHostPID", "hostIPC": "allowHostIPC", "hostNetwork": "allowHostNetwork"}


def breaches(objects: Objects, contracts: Contracts) -> Iterator[Offence]:
    for workload, container in objects.containers():
        program = program_of(container)
        for need in contracts.needs_of(container):
            lacks = [
                *_of_the_pod(need, workload, container),
                *_of_mounts(need, workload, container),
                *_of_files(need, objects, workload, container),
                *_of_rights(need, objects, workload),
            ]
            for what, seen in lacks:
                expected = f"{program} in {workload.name} has {what}"
                yield inconsistency(f"{workload.name} lacks {what}", expected, f"{program}: {seen}", breaks_pod=True)
            for variable in need.assumes.keys() - variables_of(container).keys():
                seen = f"without {variable}, {program} assumes {need.assumes[variable]}"
                yield inconsistency(f"{workload.name} lacks {variable}", f"{program} is given {variable}", seen)
    yield from _unconstrained(objects)


def _of_the_pod(need: Need, workload: Workload, container: Object) -> Iterator[Lack]:
    variables, pod = variables_of(container), workload.spec
    for name in (name for name in need.variables if not variables.get(name)):
        yield name, "it is unset or empty"
    if need.privileged and not _is_privileged(container):
        yield "privileges", f"{container.get('name')} is not privileged"
    if need.sees_processes and not pod.get("hostPID"):
        yield "hostPID", "it cannot see the node's processes"
    if need.signals:
        name, others = variables.get(need.signals, ""), [command_of(other)[:1] for other in pod.get("containers", [])]
        if not (pod.get("hostPID") or pod.get("shareProcessNamespace")):
            yield "a process to signal", "the pod's containers do not see each other's processes"
        elif name and [name] not in others:
            yield "a process to signal", f"it looks for {name}, and the pod runs {', '.join(map(' '.join, others))}"
    handlers = {probe: container.get(probe, {}) for probe in PROBES} | container.get("lifecycle", {})
    commands = {"command": container.get("command")} | {
        use: handler.get("exec", {}).get("command") for use, handler in handlers.items()
    }
    for use, command in commands.items() if need.has_no_shell else ():
        if command and PurePosixPath(str(command[0])).name in ("sh", "bash"):
            yield "a shell", f"its {use} runs {command[0]}, which the image does not have"


def _of_mounts(need: Need, workload: Workload, container: Object) -> Iterator[Lack]:
    variables = variables_of(container)
    for named in dict.fromkeys([*need.on_the_node, *need.writes, *need.follows_mounts, *need.shares_mounts]):
        path = variables.get(named[1:], "") if named.startswith("$") else named
        if not path.startswith("/"):
            continue
        mount, volume = _mount_of(path, workload, container)
        what, propagation = f"the node's {named.removeprefix('$')}", mount.get("mountPropagation", "None")
        if "hostPath" not in volume:
            yield what, f"{path} is not mounted from the node"
        elif named in (*need.writes, *need.shares_mounts) and mount.get("readOnly"):
            yield what, f"it writes to {path}, which is read-only"
        elif (named in need.shares_mounts and propagation != "Bidirectional") or (
            named in need.follows_mounts and propagation == "None"
        ):
            yield what, f"{path} has the mountPropagation {propagation}"


def _of_files(need: Need, objects: Objects, workload: Workload, container: Object) -> Iterator[Lack]:
    variables = variables_of(container)
    for name, path in ((name, variables[name]) for name in need.files if variables.get(name, "").startswith("/")):
        mount, volume = _mount_of(path, workload, container)
        source = volume.get("configMap", {})
        keys = (objects.find("ConfigMap", source.get("name", ""), workload.namespace) or {}).get("data")
        files = [item["path"] for item in source.get("items", ())] or keys
        inner = str(PurePosixPath(mount.get("subPath", ""), path.removeprefix(mount.get("mountPath", "")).lstrip("/")))
        if not mount:
            yield f"its {name}", f"nothing is mounted at {path}"
        elif files and inner not in (".", *files):
            yield f"its {name}", f"the volume at {mount['mountPath']} has no {inner}"


def _of_rights(need: Need, objects: Objects, workload: Workload) -> Iterator[Lack]:
    account = workload.spec.get("serviceAccountName", "default")
    for rights, is_cluster_wide in ((need.in_the_cluster, True), (need.in_its_namespace, False)):
        held = rights_of(objects, account, is_cluster_wide) if rights else set()
        for right in rights:
            verb, (resource, _, group) = right.split()[0], right.split()[1].partition(".")
            if not allows(held, (group, resource, verb, "")):
                where = "in the whole cluster" if is_cluster_wide else "in its namespace"
                yield f"the right to {verb} {resource}", f"the account {account} may not {right} {where}"
    if need.in_the_cluster or need.in_its_namespace:
        stored = objects.find("ServiceAccount", account, workload.namespace) or {}
        if workload.spec.get("automountServiceAccountToken", stored.get("automountServiceAccountToken")) is False:
            yield "a token", "the pod gets none"


def _unconstrained(objects: Objects) -> Iterator[Offence]:
    """OpenShift admits a privileged pod only if its account may use constraints that allow all that it asks."""
    constraints = objects.of(_CONSTRAINTS)
    for workload in objects.workloads if constraints else ():
        account = workload.spec.get("serviceAccountName", "default")
        asked = ["allowPrivilegedContainer", *_switches_for_the_host(workload)]
        permissive = [found for found in constraints if all(map(found.get, asked))]
        names = ["privileged", *(found["metadata"]["name"] for found in permissive)]
        held, users = (
            rights_of(objects, account, False),
            [user for found in permissive for user in found.get("users", ())],
        )
        may_use = any(allows(held, ("security.openshift.io", _CONSTRAINTS.lower(), "use", name)) for name in names)
        is_listed = f"system:serviceaccount:{workload.namespace}:{account}" in users
        if any(map(_is_privileged, workload.containers)) and not (may_use or is_listed):
            expected, seen = (
                "OpenShift admits its pods",
                f"the account {account} may use no constraints with {' and '.join(asked)}",
            )
            yield inconsistency(f"{workload.name} lacks constraints", expected, seen, breaks_pod=True)


def _switches_for_the_host(workload: Workload) -> Iterator[str]:
    spec, ports = workload.spec, [port for container in workload.containers for port in container.get("ports") or ()]
    yield from (switch for key, switch in _OF_THE_HOST.items() if spec.get(key))
    if any(port.get("hostPort") or spec.get("hostNetwork") for port in ports):  # there, each port is the host's
        yield "allowHostPorts"
    if any("hostPath" in volume for volume in spec.get("volumes") or ()):
        yield "allowHostDirVolumePlugin"


def _is_privileged(container: Object) -> bool:
    return bool(container.get("securityContext", {}).get("privileged"))


def _mount_of(path: str, workload: Workload, container: Object) -> tuple[Object, Object]:
    """The innermost mount that holds the path, with its volume."""
    holding = [pair for pair in workload.mounts(container) if is_within(path, pair[0].get("mountPath", "?"))]
    return max(holding, key=lambda pair: len(pair[0]["mountPath"]), default=({}, {}))
