"""A target: a chart, the operator's image, and stand-ins for the other images."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from conformance.clusters.gpu_node import OPERATING_SYSTEM
from conformance.images.oci import REPOSITORY, Image
from conformance.images.stand_ins import stand_in_image
from conformance.targets.setups import Feature, Setup
from conformance.targets.values import nested
from conformance.yaml_files import merged

TAG = "1.0.0"
OPERATOR_IMAGE = f"{REPOSITORY}/operator:{TAG}"
_VALUE_PATHS = {
    "operator": "operator",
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
STAND_INS = tuple(role for role in _VALUE_PATHS if role != "operator")


@dataclass(frozen=True)
class Target:
    name: str
    chart: Path
    build_operator_image: Callable[[], Image]
    user_values: dict[str, Any]
    details: dict[str, Any]  # for results.json
    is_self_check: bool = False

    @cached_property
    def features(self) -> frozenset[Feature]:
        definitions = "\n".join(file.read_text(errors="replace") for file in self.chart.glob("crds/*.y*ml"))
        return frozenset(
            each for each in Feature if re.search(rf"name: {each.kind.plural}\.nvidia\.com\b", definitions)
        )

    @cached_property
    def images(self) -> list[Image]:
        tags = {"driver": f"{TAG}-{''.join(OPERATING_SYSTEM)}"}  # the operator appends the node's system
        return [self.build_operator_image(), *(stand_in_image(role, tags.get(role, TAG)) for role in STAND_INS)]

    def values(self, setup: Setup) -> dict[str, Any]:
        values = self.user_values
        for role, path in _VALUE_PATHS.items():
            image = {"repository": REPOSITORY, "image": role, "version": TAG, "imagePullPolicy": "IfNotPresent"}
            values = merged(values, nested(path.split("."), image))
        return merged(values, setup.values())
