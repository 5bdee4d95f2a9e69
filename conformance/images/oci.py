"""Layers and images."""

import hashlib
import io
import json
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.programs.architecture import Architecture
from conformance.programs.cache import cached

# The .invalid domain never resolves, so a missing image cannot be pulled from a stranger.
REGISTRY = "gpu-conformance.invalid"
REPOSITORY = f"{REGISTRY}/images"
_COMPRESSIONS = {b"\x1f\x8b": "+gzip", b"\x28\xb5": "+zstd"}


@dataclass(frozen=True)
class Layer:
    archive: Path
    digest: str

    @property
    def descriptor(self) -> dict[str, Any]:
        with self.archive.open("rb") as content:
            compression = _COMPRESSIONS.get(content.read(2), "")
        return _descriptor(f"layer.v1.tar{compression}", self.digest, self.archive.stat().st_size)


@dataclass(frozen=True)
class Image:
    reference: str
    config: bytes
    layers: Sequence[Layer]

    @property
    def id(self) -> str:
        """The same for the same content, under any name and compression."""
        return digest_of(self.config)

    @property
    def manifest(self) -> bytes:
        manifest = {
            "schemaVersion": 2,
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "config": _descriptor("config.v1+json", self.id, len(self.config)),
            "layers": [part.descriptor for part in self.layers],
        }
        return json.dumps(manifest).encode()

    @property
    def descriptor(self) -> dict[str, Any]:
        name = {"annotations": {"io.containerd.image.name": self.reference}}
        return _descriptor("manifest.v1+json", digest_of(self.manifest), len(self.manifest)) | name


def assembled(
    reference: str,
    architecture: Architecture,
    layers: Sequence[Layer],
    entrypoint: Sequence[str],
    environment: Mapping[str, str],
    user: str = "0:0",
) -> Image:
    config = {
        "architecture": architecture.oci,
        "os": "linux",
        "rootfs": {"type": "layers", "diff_ids": [part.digest for part in layers]},
        "config": {
            "Entrypoint": list(entrypoint),
            "Env": [f"{name}={value}" for name, value in environment.items()],
            "User": user,
        },
    }
    return Image(reference, json.dumps(config).encode(), layers)


def layer(name: str, files: Mapping[str, Path | str], key: Iterable[str | Path] | None = None) -> Layer:
    """A layer of `files`: for each path in the image, a file or folder to copy, or the text of a script.

    It is cached by content, or by `key` when that is cheaper to tell.
    """

    def pack(folder: Path) -> None:
        with tarfile.open(folder / "layer.tar", "w") as archive:
            for destination, source in files.items():
                if isinstance(source, str):
                    add_bytes(archive, destination, source.encode(), mode=0o755)
                else:
                    archive.add(source.resolve(), destination, filter=_normalised)
        (folder / "digest").write_text(digest_of(folder / "layer.tar"))

    folder = cached(f"layer-{name}", key or [part for entry in files.items() for part in entry], pack)
    return Layer(folder / "layer.tar", (folder / "digest").read_text())


def digest_of(content: bytes | Path) -> str:
    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as stream:
        return "sha256:" + hashlib.file_digest(stream, "sha256").hexdigest()


def folder_digest(folder: Path) -> str:
    """Of what `sha256sum` prints for its files, in the order of their paths."""
    files = sorted((str(file.relative_to(folder)), file) for file in folder.rglob("*") if file.is_file())
    return digest_of("".join(f"{digest_of(file).partition(':')[2]}  {name}\n" for name, file in files).encode())


def add_bytes(archive: tarfile.TarFile, name: str, content: bytes, mode: int = 0o644) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(content), mode
    archive.addfile(entry, io.BytesIO(content))


def _normalised(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    # Readable by anyone, whatever the user's umask, because some containers do not run as root.
    is_program = entry.mode & 0o100 or "bin/" in entry.name  # CI artifacts lose their modes
    mode = 0o755 if entry.isdir() or is_program else 0o644
    if entry.name.removeprefix("./") == "tmp":
        mode = 0o1777
    return entry.replace(mode=mode, uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def _descriptor(media_type: str, digest: str, size: int) -> dict[str, Any]:
    return {"mediaType": f"application/vnd.oci.image.{media_type}", "digest": digest, "size": size}
