"""Layers and images, written as an OCI archive that containerd imports."""

import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from conformance.programs.cache import cached

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
# The .invalid domain never resolves, so a missing image cannot be pulled from a stranger.
REPOSITORY = "gpu-conformance.invalid/images"


@dataclass(frozen=True)
class Layer:
    archive: Path
    digest: str


@dataclass(frozen=True)
class Image:
    reference: str
    layers: Sequence[Layer]
    entrypoint: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    user: str = "0:0"


def layer(name: str, files: Mapping[str, Path | str], key: Iterable[str] | None = None) -> Layer:
    """A layer of `files`: for each path in the image, a file or folder to copy, or the text of a script.

    It is cached by content, or by `key` when that is cheaper to tell.
    """

    def pack(folder: Path) -> None:
        with tarfile.open(folder / "layer.tar", "w") as archive:
            for destination, source in files.items():
                if isinstance(source, str):
                    _add(archive, destination, source.encode(), mode=0o755)
                else:
                    archive.add(source.resolve(), destination, filter=_normalised)
        with (folder / "layer.tar").open("rb") as packed:
            (folder / "digest").write_text(hashlib.file_digest(packed, "sha256").hexdigest())

    folder = cached(f"layer-{name}", key or [part for entry in files.items() for part in entry], pack)
    return Layer(folder / "layer.tar", "sha256:" + (folder / "digest").read_text())


def _normalised(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    # Readable by anyone, whatever the user's umask, because some containers do not run as root.
    is_program = entry.mode & 0o100 or entry.name.startswith("usr/bin/")  # CI artifacts lose their modes
    mode = 0o755 if entry.isdir() or is_program else 0o644
    if entry.name.removeprefix("./") == "tmp":
        mode = 0o1777
    return entry.replace(mode=mode, uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def write_archive(images: Sequence[Image], stream: IO[bytes], without: Iterable[str] = ()) -> None:
    """Write `images` as a tar stream, leaving out the layers whose digests the reader already has."""
    written = set(without)
    with tarfile.open(fileobj=stream, mode="w|", bufsize=1 << 20) as archive:

        def document(media_type: str, content: dict[str, Any]) -> dict[str, Any]:
            encoded = json.dumps(content).encode()
            digest = "sha256:" + hashlib.sha256(encoded).hexdigest()
            _add(archive, _blob_path(digest), encoded)
            return _descriptor(media_type, digest, len(encoded))

        manifests = []
        for image in images:
            for part in image.layers:
                if part.digest not in written:
                    written.add(part.digest)
                    archive.add(part.archive, _blob_path(part.digest))
            layers = [_descriptor("layer.v1.tar", part.digest, part.archive.stat().st_size) for part in image.layers]
            manifest = {"schemaVersion": 2, "config": document("config.v1+json", _config(image)), "layers": layers}
            name = {"annotations": {"io.containerd.image.name": image.reference}}
            manifests.append(document("manifest.v1+json", manifest) | name)
        _add(archive, "oci-layout", b'{"imageLayoutVersion": "1.0.0"}')
        _add(archive, "index.json", json.dumps({"schemaVersion": 2, "manifests": manifests}).encode())


def _config(image: Image) -> dict[str, Any]:
    return {
        "architecture": ARCHITECTURE,
        "os": "linux",
        "rootfs": {"type": "layers", "diff_ids": [part.digest for part in image.layers]},
        "config": {
            "Entrypoint": list(image.entrypoint),
            "Env": [f"{name}={value}" for name, value in image.environment.items()],
            "User": image.user,
            "Labels": {"org.opencontainers.image.ref.name": image.reference},
        },
    }


def _descriptor(media_type: str, digest: str, size: int) -> dict[str, Any]:
    return {"mediaType": f"application/vnd.oci.image.{media_type}", "digest": digest, "size": size}


def _blob_path(digest: str) -> str:
    return "blobs/" + digest.replace(":", "/")


def _add(archive: tarfile.TarFile, name: str, content: bytes, mode: int = 0o644) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(content), mode
    archive.addfile(entry, io.BytesIO(content))
