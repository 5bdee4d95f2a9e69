"""Our own operator, for the self-check."""

import json
from pathlib import Path

from conformance.data import data_path
from conformance.images.base import PYTHON, base_image
from conformance.images.oci import Image
from conformance.programs.architecture import Architecture
from conformance.targets.target import OPERATOR, reference_for

REFERENCE = "reference"


def known_defects() -> dict[str, dict[str, str]]:
    """For each defect, what it `does` and a case that it `fails`."""
    defects: dict[str, dict[str, str]] = json.loads(data_path("mocks/operator/defects.json").read_text())
    return defects


def reference_chart() -> Path:
    return data_path("mocks/operator/chart")


def reference_image(architecture: Architecture) -> Image:
    entrypoint = [PYTHON, "-u", "-m", "mocks.operator.main"]
    return base_image(reference_for(OPERATOR), architecture, entrypoint=entrypoint, user="1000:1000")
