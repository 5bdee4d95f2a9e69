"""`--about`: who vouches for a bundle, and for which product."""

from pathlib import Path

import yaml

from conformance.errors import UsageError
from conformance.yaml_files import Document, read_document

KEYS = ("organisation", "product", "version", "contact")
_MAX_LENGTH = 120


def read_about(path: Path) -> dict[str, str]:
    document, about = read_document(path), {}
    for written in document:
        key, place = str(written).strip().lower().replace("organiz", "organis"), document.place_of(path, written)
        if key not in KEYS:
            raise UsageError(f"{place}: there is no key {str(written)[:40]!r}; use {', '.join(KEYS)}")
        if key in about:
            raise UsageError(f"{place}: {key} is given twice; remove one")
        about[key] = " ".join(_as_typed(document, written).split())
        if not 0 < len(about[key]) <= _MAX_LENGTH:
            raise UsageError(f"{place}: make {key} a text of 1 to {_MAX_LENGTH} characters, in quotes")
    if missing := [key for key in KEYS if key not in about]:
        raise UsageError(f"{path} has no {' or '.join(missing)}; add a line such as `{missing[0]}: TEXT`")
    return {key: about[key] for key in KEYS}


def _as_typed(document: Document, key: object) -> str:
    """YAML would read the version 010 as 8, and the organisation NO as false."""
    value = document[key]
    for name, node in document.node.value if document.node and value is not None else ():
        if name.value == key and isinstance(node, yaml.ScalarNode):
            return str(node.value)
    return str(value) if type(value) in (str, int) else ""
