"""What NVIDIA's programs need of their pods, for the versions that a target's chart names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import yaml

from conformance.images.stand_ins import command_of, program_of, role_of
from conformance.kube.api import Object

Version = tuple[int, ...]
_FILE = Path(__file__).parent / "profiles/gpu-operator/contracts.yaml"


@dataclass(frozen=True)
class Need:
    since: str = ""  # the first version of the image that has it
    when: Mapping[str, str] = field(default_factory=dict)  # a pattern for each variable, which is empty if it is unset
    command: str = ".*"  # a pattern for the program's arguments
    privileged: bool = False
    sees_processes: bool = False  # of the node
    has_no_shell: bool = False
    variables: Sequence[str] = ()
    assumes: Mapping[str, str] = field(default_factory=dict)  # without each variable
    files: Sequence[str] = ()  # variables that name one
    signals: str = ""  # the variable that names a process
    on_the_node: Sequence[str] = ()  # paths in the container, or $VARIABLE for the one that it names
    writes: Sequence[str] = ()
    follows_mounts: Sequence[str] = ()
    shares_mounts: Sequence[str] = ()
    in_the_cluster: Sequence[str] = ()  # rights, as VERB RESOURCE[.GROUP]
    in_its_namespace: Sequence[str] = ()


@dataclass(frozen=True)
class Contracts:
    versions: Mapping[str, Version] = field(default_factory=dict)  # by role; where one is unknown, `since` never holds

    def needs_of(self, container: Object) -> Iterator[Need]:
        role, variables = role_of(container), variables_of(container)
        for need in _needs().get(program_of(container), ()) if role else ():
            if (
                version_in(need.since) <= self.versions.get(role, ())
                and re.fullmatch(need.command, " ".join(command_of(container)[1:]))
                and all(re.fullmatch(pattern, variables.get(name, "")) for name, pattern in need.when.items())
            ):
                yield need


def variables_of(container: Object) -> dict[str, str]:
    """One whose value comes from elsewhere is `?`."""
    given = container.get("env") or ()
    return {entry["name"]: "?" if entry.get("valueFrom") else str(entry.get("value") or "") for entry in given}


def version_in(tag: object) -> Version:
    found = re.match(r"v?(\d+)\.(\d+)\.(\d+)", str(tag))
    return tuple(map(int, found.groups())) if found else ()


@cache
def _needs() -> dict[str, list[Need]]:
    contracts = yaml.safe_load(_FILE.read_bytes())
    return {program: [Need(**need) for need in contract["needs"]] for program, contract in contracts.items()}
