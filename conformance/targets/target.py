"""A target: a chart, and an image for each role."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import yaml

from conformance.clusters.api import Object
from conformance.clusters.gpu_node import OPERATING_SYSTEM
from conformance.images.oci import REPOSITORY, Image
from conformance.programs.cache import fingerprint
from conformance.targets.schemas import VALUES, Field, has_field, spec_schemas
from conformance.targets.setup_values import DRA_CHART_VARIANTS, values_of
from conformance.targets.setups import Feature, Setup
from conformance.targets.values import nested, unknown
from conformance.yaml_files import merged, read_mapping

OPERATOR, DRA_DRIVER = "operator", "dra-driver"
TAG, OLDER_TAG = "1.0.0", "0.9.0"
VALUE_PATHS = {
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
ROLES = tuple(VALUE_PATHS)
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Target:
    name: str
    chart: Path
    images: Mapping[str, Image]  # by role
    user_values: dict[str, Any]
    details: dict[str, Any]  # for results.json
    tag: str = TAG  # of the operator's image, or on its own chart of the DRA driver's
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
        if not (setup.has_operator or self.is_dra_chart):
            return "chart of the DRA driver"
        if not setup.has_operator:
            wanted = DRA_CHART_VARIANTS.get(setup.variant, {})
            missing += [f"value {path}" for path in unknown(wanted, self.default_values)]
        return " or ".join(missing)

    def knows(self, field: Field) -> bool:
        if field[0] == VALUES:
            return not any(unknown(nested(field[1:], None), self.default_values))
        return has_field(self.schemas.get(field[0], {}), field[1:])

    @property
    def chart_digest(self) -> str:
        """Of what `sha256sum` prints for its files, in the order of their paths."""
        files = sorted((str(file.relative_to(self.chart)), file) for file in self.chart.rglob("*") if file.is_file())
        listing = "".join(f"{sha256(file.read_bytes()).hexdigest()}  {name}\n" for name, file in files)
        return f"sha256:{sha256(listing.encode()).hexdigest()}"

    @property
    def default_values(self) -> dict[str, Any]:
        return read_mapping(self.chart / "values.yaml")

    @cached_property
    def documents(self) -> list[Object]:
        """Raises YAMLError."""
        return [each for text in self.definitions for each in yaml.load_all(text, _LOADER) if each]

    @property
    def schemas(self) -> dict[str, Object]:
        return spec_schemas(self.documents)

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


def reference_for(role: str, tag: str = TAG) -> str:
    """Whatever an image was called, this is its name in the cluster."""
    system = f"-{''.join(OPERATING_SYSTEM)}" if role == "driver" else ""  # the operator appends the node's system
    return f"{REPOSITORY}/{role}:{tag}{system}"


def image_values(role: str, tag: str = TAG) -> dict[str, str]:
    return {"repository": REPOSITORY, "image": role, "version": tag, "imagePullPolicy": "IfNotPresent"}


def chart_values(user_values: dict[str, Any], setup: Setup, tag: str = TAG) -> dict[str, Any]:
    values = user_values
    if setup.has_operator:
        for role, path in VALUE_PATHS.items():
            values = merged(values, nested(path.split("."), image_values(role, tag if role == OPERATOR else TAG)))
    else:
        image = {"repository": f"{REPOSITORY}/{DRA_DRIVER}", "tag": tag, "pullPolicy": "IfNotPresent"}
        values = merged(values, {"image": image})
    return merged(values, values_of(setup))
