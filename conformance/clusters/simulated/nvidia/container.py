"""What a simulated container has at hand."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NoReturn

import yaml

from conformance.clusters.simulated.activity import Activity
from conformance.clusters.simulated.client import Client
from conformance.clusters.simulated.node import Node
from conformance.gpus.gpu import Unworkable
from conformance.gpus.pauses import Pause
from conformance.kube.api import CONFIG_MAP, Object
from conformance.kube.objects import environment_of


class Crash(Exception):
    """The container exits, after printing this."""


@dataclass(frozen=True)
class Container:
    spec: Object
    pod: Object
    node: Node
    client: Client
    activity: Activity
    seconds: float  # that a container takes to get ready
    log: list[str]
    report_ready: Callable[[], None]
    of_its_image: Mapping[str, str]  # variables

    @cached_property
    def environment(self) -> dict[str, str]:
        return {**self.of_its_image, **environment_of(self.spec)}

    @property
    def script(self) -> str:
        return " ".join([*self.spec.get("command", ()), *self.spec.get("args", ())])

    async def start(self) -> None:
        await self.activity.pause(self.seconds)
        self.report_ready()

    async def idle(self) -> NoReturn:
        while True:
            await self.node.until(lambda: False)

    async def values_of(self, label: str) -> AsyncIterator[str]:
        """The node's present one, and then each new one."""
        while True:
            yield (value := self.node.labels.get(label, ""))
            await self.node.until(lambda: self.node.labels.get(label, "") != value)

    async def read_config(self, file: str) -> Any:
        """A YAML file that it has from a ConfigMap."""
        path, volumes = PurePosixPath(file), {volume["name"]: volume for volume in self.pod["spec"].get("volumes", ())}
        for mount in self.spec.get("volumeMounts", ()):
            source = volumes[mount["name"]].get("configMap")
            if source and path.is_relative_to(mount["mountPath"]):
                name = str(PurePosixPath(mount.get("subPath", ""), path.relative_to(mount["mountPath"])))
                keys = {item["path"]: item["key"] for item in source.get("items", ())} or {name: name}
                found = await self.client.request("GET", CONFIG_MAP.path(self.namespace, source["name"]))
                if (text := ((found or {}).get("data") or {}).get(keys.get(name))) is not None:
                    return _parsed(text)
        raise Unworkable(f"{file} does not exist")

    @property
    def namespace(self) -> str:
        return str(self.pod["metadata"]["namespace"])

    async def label(self, labels: Mapping[str, str | None], annotations: Mapping[str, str] = {}) -> None:
        with self.activity.under_way():
            await self.node.label(labels, annotations)

    async def pause(self, pause: Pause) -> None:
        labels, pods = pause.begun(self.node.labels), self.node.pods
        await self.label(labels)
        await self.node.until(
            lambda: not any(labels.keys() & pod["spec"].get("nodeSelector", ()) for pod in pods.values())
        )

    @asynccontextmanager
    async def pausing(self, pause: Pause) -> AsyncIterator[None]:
        try:
            await self.pause(pause)
            yield
        finally:
            await self.label(pause.ended(self.node.labels))

    async def offer(self, devices: Mapping[str, int]) -> None:
        """In place of what it offered before. The kubelet keeps the capacity of a resource that is gone."""
        offered = {resource: str(count) for resource, count in devices.items()}
        withdrawn = dict.fromkeys(self.node.offered.pop(self.pod["metadata"]["uid"], ()), "0")
        if offered or withdrawn:
            await self.node.report({"capacity": offered, "allocatable": withdrawn | offered})
        if offered:
            self.node.offered[self.pod["metadata"]["uid"]] = [*offered]
        self.node.notify()


def _parsed(text: str) -> Any:
    try:
        return yaml.load(text, yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise Unworkable(f"the configuration is no YAML: {error}") from error
