"""Images as files: an OCI layout, in a folder or in a tar archive that containerd and Docker both load."""

import json
import shutil
import tarfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

from conformance.errors import UsageError
from conformance.images.oci import Image, Layer, add_bytes, digest_of
from conformance.programs.cache import cached


def write_archive(images: Sequence[Image], stream: IO[bytes], without: Iterable[str] = ()) -> None:
    """`without` names the digests of layers that the reader already has."""
    files = _files(images)
    for digest in without:
        files.pop(_blob_path(digest), None)
    with tarfile.open(fileobj=stream, mode="w|", bufsize=1 << 20, dereference=True) as archive:
        for name, content in files.items():
            archive.add(content, name) if isinstance(content, Path) else add_bytes(archive, name, content)


def write_layout(image: Image, folder: Path) -> None:
    """`folder` must be on the cache's filesystem, because the layers are linked."""
    (folder / "blobs/sha256").mkdir(parents=True)
    for name, content in _files([image]).items():
        (folder / name).hardlink_to(content) if isinstance(content, Path) else (folder / name).write_bytes(content)


def read_layout(folder: Path, reference: str) -> Image:
    (descriptor,) = json.loads((folder / "index.json").read_bytes())["manifests"]
    manifest = json.loads((folder / _blob_path(descriptor["digest"])).read_bytes())
    layers = [Layer(folder / _blob_path(part["digest"]), part["digest"]) for part in manifest["layers"]]
    return Image(reference, (folder / _blob_path(manifest["config"]["digest"])).read_bytes(), layers)


def read_archive(file: Path, reference: str) -> Image:
    """Read the one image that `docker save` wrote."""

    def unpack(folder: Path) -> None:
        with tarfile.open(file) as archive:
            (listed,) = json.load(_member(archive, "manifest.json"))
            layers = []
            for number, name in enumerate(listed["Layers"]):  # no name from the archive becomes a path
                with (folder / str(number)).open("wb") as copy:
                    shutil.copyfileobj(_member(archive, name), copy)
                layers.append(Layer(folder / str(number), digest_of(folder / str(number))))
            write_layout(Image(reference, _member(archive, listed["Config"]).read(), layers), folder)

    try:
        return read_layout(cached("image", [file], unpack), reference)
    except (OSError, EOFError, tarfile.TarError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{file} does not hold exactly one whole image; write it with `docker save`") from error


def name_in_archive(file: Path) -> str:
    """The first tag of the image that `docker save` wrote, if it has one."""
    try:
        with tarfile.open(file) as archive:
            return str((json.load(_member(archive, "manifest.json"))[0].get("RepoTags") or [""])[0])
    except (OSError, EOFError, tarfile.TarError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(f"cannot read an image from {file}; check the path, or write it with `docker save`") from error


def _member(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    if (content := archive.extractfile(name)) is None:
        raise KeyError(name)
    return content


def _files(images: Sequence[Image]) -> dict[str, bytes | Path]:
    files: dict[str, bytes | Path] = {}
    for image in images:
        files |= {_blob_path(part.digest): part.archive for part in image.layers}
        files |= {_blob_path(digest_of(document)): document for document in (image.config, image.manifest)}
    for_docker = [
        {
            "Config": _blob_path(image.id),
            "RepoTags": [image.reference],
            "Layers": [_blob_path(part.digest) for part in image.layers],
        }
        for image in images
    ]
    return files | {
        "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
        "index.json": json.dumps({"schemaVersion": 2, "manifests": [image.descriptor for image in images]}).encode(),
        "manifest.json": json.dumps(for_docker).encode(),
    }


def _blob_path(digest: str) -> str:
    return "blobs/" + digest.replace(":", "/")
