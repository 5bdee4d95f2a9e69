"""The containers that really run: those of Deployments and Jobs, which need the API and no node."""

import asyncio
import base64
import json
import os
import re
import shutil
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import count
from pathlib import Path
from typing import Any

import conformance
from conformance.clusters.embedded.plan import API_SERVICE_ADDRESS
from conformance.clusters.simulated.client import Client
from conformance.clusters.simulated.plan import BRIDGE, REAL_PODS
from conformance.kube.api import CONFIG_MAP, SECRET, Kind, Object

_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_LAUNCHER = [sys.executable, "-IS", str(Path(__file__).with_name("launcher.py"))]
_SOURCES = {"configMap": CONFIG_MAP, "secret": SECRET}
_numbers = count(1)


@dataclass(frozen=True)
class UnpackedImage:
    layers: list[str]  # their folders, the lowest first
    config: Object  # as in an OCI image

    @property
    def environment(self) -> dict[str, str]:
        return dict(pair.split("=", 1) for pair in self.config.get("Env") or ())


class Process:
    """One run of a container."""

    def __init__(self, pod: Object, container: Object, address: str, log: Path) -> None:
        self._pod, self._container, self._address, self._log = pod, container, address, log
        self._namespace, self._number = pod["metadata"]["namespace"], next(_numbers)
        self._folder = Path("containers", str(self._number))

    async def start(self, client: Client, image: UnpackedImage, token: str, os_release: str) -> None:
        for name in ("upper", "work", "root"):
            (self._folder / name).mkdir(parents=True)
        for index, layer in enumerate(image.layers):  # a mount option cannot hold every path
            (self._folder / str(index)).symlink_to(layer)
        environment = await self._environment(client, image)
        container, config, link = self._container, image.config, f"pod{self._number}"
        arguments = container.get("args") or ([] if container.get("command") else config.get("Cmd") or [])
        command = [*(container.get("command") or config.get("Entrypoint") or []), *arguments]
        identity = {"token": token, "ca.crt": Path("ca.pem").read_text(), "namespace": self._namespace}
        wanted = {
            "folder": str(self._folder),
            "layers": ":".join(map(str, reversed(range(len(image.layers))))),
            "hostname": self._pod["metadata"]["name"][:63],
            "network": f"link set lo up\nlink add eth0 type veth peer name {link} netns 1\n"
            f"address add {self._address}/{REAL_PODS.prefixlen} dev eth0\nlink set eth0 up\n"
            f"route add default via {REAL_PODS[1]}\n",
            "bridge": f"link set {link} master {BRIDGE} up\nneighbour flush dev {BRIDGE}\n",
            "files": {f"{_ACCOUNT}/{name}": text for name, text in identity.items()}
            | await self._mounted_files(client, os_release),
            "is_really_root": Path("/proc/self/setgroups").read_text().strip() == "allow",
            "command": [_expanded(word, environment) for word in command],
            "environment": environment,
        }
        with self._log.open("ab") as log:
            self._process = await asyncio.create_subprocess_exec(
                *_LAUNCHER,
                str(Path(conformance.__file__).parents[1]),
                stdin=asyncio.subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        assert self._process.stdin
        self._process.stdin.write(json.dumps(wanted).encode())
        self._process.stdin.close()

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None

    @property
    def peak_memory(self) -> int:
        """In bytes."""
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._process.pid}/status").read_text())
        return int(found[1]) * 1024 if found else 0

    async def exit_code(self) -> int:
        code = await self._process.wait()
        return code if code >= 0 else 128 - code

    async def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        await self._process.wait()

    async def stop(self, grace_seconds: float) -> None:
        with suppress(ProcessLookupError, TimeoutError):
            self._process.terminate()
            await asyncio.wait_for(self._process.wait(), grace_seconds)
        await self.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    async def _environment(self, client: Client, image: UnpackedImage) -> dict[str, str]:
        environment = image.environment
        environment |= {"KUBERNETES_SERVICE_HOST": API_SERVICE_ADDRESS, "KUBERNETES_SERVICE_PORT": "443"}
        environment |= {"HOSTNAME": self._pod["metadata"]["name"], "GOMAXPROCS": os.environ["GOMAXPROCS"]}
        for source in self._container.get("envFrom", ()):
            for key, kind in _SOURCES.items():
                if reference := source.get(f"{key}Ref"):
                    environment |= await self._data(client, kind, reference["name"])
        for variable in self._container.get("env", ()):
            value, source = _expanded(variable.get("value", ""), environment), variable.get("valueFrom", {})
            if "fieldRef" in source:
                keys = re.findall(r"'([^']*)'|(\w+)", source["fieldRef"]["fieldPath"])
                pod: Any = self._pod | {"status": {"podIP": self._address}}
                value = str(reduce(lambda found, key: (found or {}).get("".join(key), ""), keys, pod))
            for key, kind in _SOURCES.items():
                if reference := source.get(f"{key}KeyRef"):
                    value = (await self._data(client, kind, reference["name"])).get(reference["key"], "")
            environment[variable["name"]] = value
        return environment

    async def _mounted_files(self, client: Client, os_release: str) -> dict[str, str]:
        """Of the node, only os-release is there."""
        volumes, files = {volume["name"]: volume for volume in self._pod["spec"].get("volumes", ())}, {}
        for mount in self._container.get("volumeMounts", ()):
            volume, place = volumes[mount["name"]], mount["mountPath"]
            if "hostPath" in volume and Path("/etc/os-release").is_relative_to(path := volume["hostPath"]["path"]):
                files[str(place / Path("/etc/os-release").relative_to(path))] = os_release
            for key, kind in _SOURCES.items():
                if key in volume:
                    data = await self._data(client, kind, volume[key].get("name") or volume[key]["secretName"])
                    if part := mount.get("subPath"):
                        files[place] = data.get(part, "")
                    else:
                        files |= {f"{place}/{name}": text for name, text in data.items()}
        return files

    async def _data(self, client: Client, kind: Kind, name: str) -> dict[str, str]:
        data = (await client.request("GET", kind.path(self._namespace, name)) or {}).get("data") or {}
        decoded = {
            key: base64.b64decode(value).decode(errors="replace") for key, value in data.items() if kind == SECRET
        }
        return decoded or data


def _expanded(text: str, environment: dict[str, str]) -> str:
    return re.sub(r"\$\((\w+)\)", lambda found: environment.get(found[1], found[0]), text)
