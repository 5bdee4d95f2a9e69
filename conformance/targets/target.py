"""A target: a chart, and an image for each role."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from conformance.clusters.gpu_node import OPERATING_SYSTEM
from conformance.images.oci import REPOSITORY, Image
from conformance.programs.cache import fingerprint
from conformance.targets.setups import Feature, Setup
from conformance.targets.values import nested
from conformance.yaml_files import merged

OPERATOR = "operator"
_TAG = "1.0.0"
_VALUE_PATHS = {
    OPERATOR: "operator",
    "driver": "driver",
    "driver-manager": "driver.manager",
    "toolkit": "toolkit",
    "validator": "validator",
    "device-plugin": "devicePlugin",
    "feature-discovery": "gfd",
    "hostengine": "dcgm",
    "exporter": "dcgmExporter",
    "dra-driver": "draDriver",
}
ROLES = tuple(_VALUE_PATHS)


@dataclass(frozen=True)
class Target:
    name: str
    chart: Path
    images: Mapping[str, Image]  # by role
    user_values: dict[str, Any]
    details: dict[str, Any]  # for results.json

    @property
    def definitions(self) -> list[str]:
        """The chart's CRD files. Its only subchart, Node Feature Discovery, is off."""
        return [file.read_text(errors="replace") for file in sorted(self.chart.glob("crds/**/*.y*ml"))]

    @cached_property
    def features(self) -> frozenset[Feature]:
        definitions = "\n".join(self.definitions)
        return frozenset(
            each for each in Feature if re.search(rf"name: {each.kind.plural}\.nvidia\.com\b", definitions)
        )

    @cached_property
    def surroundings(self) -> str:
        """The same for two targets that differ in the operator's image alone."""
        others = [image.id for role, image in self.images.items() if role != OPERATOR]
        return fingerprint([self.chart, json.dumps(self.user_values, default=str), *others])


def reference_for(role: str) -> str:
    """Whatever an image was called, this is its name in the cluster."""
    system = f"-{''.join(OPERATING_SYSTEM)}" if role == "driver" else ""  # the operator appends the node's system
    return f"{REPOSITORY}/{role}:{_TAG}{system}"


def chart_values(user_values: dict[str, Any], setup: Setup) -> dict[str, Any]:
    values = user_values
    for role, path in _VALUE_PATHS.items():
        image = {"repository": REPOSITORY, "image": role, "version": _TAG, "imagePullPolicy": "IfNotPresent"}
        values = merged(values, nested(path.split("."), image))
    return merged(values, setup.values())
