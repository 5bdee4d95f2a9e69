"""The ConfigMaps and Secrets without which a pod does not start."""

from collections.abc import Iterator
from typing import NamedTuple

from conformance.kube.api import CONFIG_MAP, SECRET, Kind, Object

_KINDS = {"configMap": CONFIG_MAP, "secret": SECRET}


class Reference(NamedTuple):
    kind: Kind
    name: str
    keys: tuple[str, ...] = ()

    def problem(self, found: Object | None) -> str:
        if found is None:
            return f'{self.kind.name.lower()} "{self.name}" not found'
        missing = [key for key in self.keys if key not in {*(found.get("data") or ()), *found.get("binaryData", ())}]
        return f"couldn't find key {missing[0]} in {self.kind.name} {self.name}" if missing else ""


def of_volumes(pod: Object) -> Iterator[Reference]:
    for volume in pod["spec"].get("volumes", ()):
        is_the_accounts = volume["name"].startswith("kube-api-access-")
        for source in [] if is_the_accounts else volume.get("projected", {}).get("sources") or [volume]:
            for key, kind in _KINDS.items():
                if key in source and not source[key].get("optional"):
                    keys = tuple(item["key"] for item in source[key].get("items", ()))
                    yield Reference(kind, source[key].get("name") or source[key].get("secretName", ""), keys)


def of_environment(container: Object) -> Iterator[Reference]:
    for source in [*container.get("envFrom", ()), *(entry.get("valueFrom", {}) for entry in container.get("env", ()))]:
        for key, kind in _KINDS.items():
            if (named := source.get(f"{key}Ref") or source.get(f"{key}KeyRef")) and not named.get("optional"):
                yield Reference(kind, named["name"], (named["key"],) if "key" in named else ())
