"""Our own operator, for the self-check."""

import json
from collections.abc import Sequence
from typing import Any

from conformance.data import data_path
from conformance.errors import UsageError
from conformance.images.base import PYTHON, base_image
from conformance.images.oci import Image
from conformance.targets.target import OPERATOR_IMAGE, Target


def known_defects() -> dict[str, dict[str, str]]:
    """For each defect, what it `does` and a case that it `fails`."""
    defects: dict[str, dict[str, str]] = json.loads(data_path("mocks/operator/defects.json").read_text())
    return defects


def reference_target(defects: Sequence[str], values: dict[str, Any]) -> Target:
    for defect in defects:
        if defect not in known_defects():
            raise UsageError(f"the reference has no defect {defect!r}; use one of {', '.join(known_defects())}")
    chosen = {"defects": list(defects)}
    return Target("reference", data_path("mocks/operator/chart"), _image, values | chosen, chosen, is_self_check=True)


def _image() -> Image:
    return base_image(OPERATOR_IMAGE, entrypoint=[PYTHON, "-u", "-m", "mocks.operator.main"], user="1000:1000")
