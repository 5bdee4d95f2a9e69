"""The objects that a site has before it installs the chart, from `--apply`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.images.oci import REGISTRY
from conformance.kube.api import Object
from conformance.yaml_files import read_documents

MAX_OBJECTS = 500
_LASTING_METADATA = ("name", "labels", "annotations")  # the rest is of the cluster that it was exported from


def objects_in(files: Sequence[str]) -> list[Object]:
    objects = [found for file in files for found in _objects_in(Path(file))]
    if len(objects) > MAX_OBJECTS:
        raise UsageError(f"--apply names more than {MAX_OBJECTS} objects; give only those that the chart needs")
    return objects


def _objects_in(file: Path) -> Iterator[Object]:
    documents = read_documents(file)
    if not documents:
        raise UsageError(f"{file} holds no object; add one, or leave out --apply")
    for number, document in enumerate(documents, start=1):
        is_list = str(document.get("kind")).endswith("List") and isinstance(document.get("items"), list)
        for found in document["items"] if is_list else [document]:
            yield checked_object(found, f"{file}, document {number}")


def checked_object(found: Any, place: str) -> Object:
    metadata = found.get("metadata") if isinstance(found, dict) else None
    names = [metadata.get("name"), found.get("kind"), found.get("apiVersion")] if isinstance(metadata, dict) else [None]
    if not (metadata and all(name and isinstance(name, str) for name in names)):
        raise UsageError(f"{place} is no Kubernetes object; give it apiVersion, kind and metadata.name")
    for image in foreign_images(found):
        raise UsageError(f"{place} runs {image[:100]!r}, and no node may pull that; leave the {found['kind']} out")
    lasting = {key: metadata[key] for key in _LASTING_METADATA if key in metadata}
    return {key: value for key, value in found.items() if key != "status"} | {"metadata": lasting}


def foreign_images(value: Any) -> Iterator[str]:
    """Those of the containers anywhere inside."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        if key in ("containers", "initContainers") and isinstance(inner, list):
            images = [str(container.get("image", "")) for container in inner if isinstance(container, dict)]
            yield from (image for image in images if not image.startswith(f"{REGISTRY}/"))
        else:
            yield from foreign_images(inner)
