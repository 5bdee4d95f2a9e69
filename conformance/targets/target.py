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
from conformance.targets.setup_values import DRA_CHART_VARIANTS, values_of
from conformance.targets.setups import Feature, Setup
from conformance.targets.values import nested, unknown
from conformance.yaml_files import merged, read_mapping

OPERATOR, DRA_DRIVER = "operator", "dra-driver"
_TAG, OLDER_TAG = "1.0.0", "0.9.0"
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
    DRA_DRIVER: "draDriver",
}
ROLES = tuple(_VALUE_PATHS)


@dataclass(frozen=True)
class Target:
    name: str
    chart: Path
    images: Mapping[str, Image]  # by role
    user_values: dict[str, Any]
    details: dict[str, Any]  # for results.json
    tag: str = _TAG  # of the operator's image, or on its own chart of the DRA driver's
    older: "Target | None" = None  # to upgrade from

    @property
    def is_dra_chart(self) -> bool:
        return OPERATOR not in self.images

    @property
    def all_images(self) -> list[Image]:
        return [*self.images.values(), *(self.older.all_images if self.older else [])]

    @property
    def operator_image(self) -> str:
        return "" if self.is_dra_chart else self.images[OPERATOR].id

    def lacks(self, setup: Setup) -> str:
        """The resources or chart values that the setup needs and the chart does not know."""
        missing = [each.kind.name for each in setup.features if each not in self.features]
        if not setup.has_operator:
            known = read_mapping(self.chart / "values.yaml")
            missing += [f"value {path}" for path in unknown(DRA_CHART_VARIANTS.get(setup.variant, {}), known)]
        return " or ".join(missing)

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


def reference_for(role: str, tag: str = _TAG) -> str:
    """Whatever an image was called, this is its name in the cluster."""
    system = f"-{''.join(OPERATING_SYSTEM)}" if role == "driver" else ""  # the operator appends the node's system
    return f"{REPOSITORY}/{role}:{tag}{system}"


def chart_values(user_values: dict[str, Any], setup: Setup, tag: str = _TAG) -> dict[str, Any]:
    values = user_values
    if setup.has_operator:
        for role, path in _VALUE_PATHS.items():
            image = {"repository": REPOSITORY, "image": role, "imagePullPolicy": "IfNotPresent"}
            values = merged(values, nested(path.split("."), image | {"version": tag if role == OPERATOR else _TAG}))
    else:
        image = {"repository": f"{REPOSITORY}/{DRA_DRIVER}", "tag": tag, "pullPolicy": "IfNotPresent"}
        values = merged(values, {"image": image})
    return merged(values, values_of(setup))
