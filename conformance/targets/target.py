"""A target: a chart, and an image for each role."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from conformance.clusters.pools import NodePool
from conformance.images.oci import REPOSITORY, Image, folder_digest
from conformance.kube.api import Object
from conformance.programs.cache import fingerprint
from conformance.targets.schemas import VALUES, Field, given_fields, has_field, spec_schemas
from conformance.targets.setup_values import DRA_CHART_VARIANTS, values_of
from conformance.targets.setups import Feature, Setup
from conformance.targets.values import nested, unknown, values_in
from conformance.verdicts import slug
from conformance.yaml_files import merged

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
NO_STAND_IN = f"{REPOSITORY}/no-stand-in/"  # and the name of the operand's block
_LONGEST_TAG = 128
_USUAL_POOL = NodePool()
_OF_THE_VALIDATOR = ("nodeStatusExporter",)


@dataclass(frozen=True)
class Target:
    name: str
    chart: Path
    images: Mapping[str, Image]  # by role
    user_values: dict[str, Any]  # the site's, and what follows from other options
    details: dict[str, Any]  # for results.json
    tag: str = TAG  # of the operator's image, or on its own chart of the DRA driver's
    older: "Target | None" = None  # to upgrade from
    site_values: dict[str, Any] = field(default_factory=dict)  # from --values and --set
    stand_ins: Sequence[str] = ()  # the roles whose images are ours
    mock_values: dict[str, Any] = field(default_factory=dict)  # without which its real operands fail on the mocks

    @property
    def is_dra_chart(self) -> bool:
        return OPERATOR not in self.images

    @property
    def all_images(self) -> list[Image]:
        images = [*self.images.values(), *(self.older.all_images if self.older else [])]
        if "driver" in self.images and (self.user_values.get("driver") or {}).get("usePrecompiled"):
            for_the_kernel = reference_for("driver", f"{TAG}-{_USUAL_POOL.kernel}")
            images.append(replace(self.images["driver"], reference=for_the_kernel))
        return images

    def driver_images_for(self, pools: Iterable[NodePool]) -> list[Image]:
        """The driver under every name that an operator may ask for on those nodes, precompiled or not."""
        tags = {
            f"{TAG}-{kernel}{pool.system}{version}"
            for pool in pools
            if pool.gpus != 0 and "driver" in self.images
            for kernel in ("", f"{pool.kernel}-")
            for version in (pool.version, pool.version.partition(".")[0])  # some systems go by the major version
        }
        return [
            replace(self.images["driver"], reference=f"{REPOSITORY}/driver:{tag}")
            for tag in sorted(tags)
            if len(tag) <= _LONGEST_TAG
        ]

    def values_for(self, setup: Setup) -> dict[str, Any]:
        """An operand without a stand-in gets an image that is never pulled, so that no node tries its real one."""
        values = self.user_values
        for path, block in given_fields(merged(self.default_values, values)) if setup.has_operator else ():
            if isinstance(block, dict) and isinstance(block.get("image"), str) and "repository" in block:
                absent = image_values(f"no-stand-in/{slug('.'.join(path))}") | {"imagePullPolicy": "Never"}
                images = image_values("validator") if path == _OF_THE_VALIDATOR else absent
                values = merged(values, nested(path, images))
        return chart_values(values, setup, self.tag)

    @property
    def operator_image(self) -> str:
        return "" if self.is_dra_chart else self.images[OPERATOR].id

    def lacks(self, setup: Setup) -> str:
        """The resources or chart values that the setup needs and the chart does not know."""
        missing = [feature.kind.name for feature in setup.features if feature not in self.features]
        if not (setup.has_operator or self.is_dra_chart):
            return "chart of the DRA driver"
        if not setup.has_operator:
            wanted = DRA_CHART_VARIANTS.get(setup.variant, {})
            missing += [f"value {path}" for path in unknown(wanted, self.default_values)]
        return " or ".join(missing)

    def knows(self, path: Field) -> bool:
        if path[0] == VALUES:
            return not any(unknown(nested(path[1:], None), self.default_values))
        return has_field(self.schemas.get(path[0], {}), path[1:])

    @property
    def chart_digest(self) -> str:
        return folder_digest(self.chart)

    @cached_property
    def default_values(self) -> dict[str, Any]:
        return values_in(file) if (file := self.chart / "values.yaml").exists() else {}

    @cached_property
    def documents(self) -> list[Object]:
        """The chart's CRDs, parsed. Raises YAMLError."""
        return [document for text in self.definitions for document in yaml.load_all(text, yaml.CSafeLoader) if document]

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
            feature for feature in Feature if re.search(rf"name: {feature.kind.plural}\.nvidia\.com\b", definitions)
        )

    @cached_property
    def fingerprint_without_operator(self) -> str:
        """The same for two targets that differ in the operator's image alone."""
        others = [image.id for role, image in self.images.items() if role != OPERATOR]
        return fingerprint([self.chart, json.dumps(self.user_values, default=str), *others])


def reference_for(role: str, tag: str = TAG) -> str:
    """Whatever an image was called, this is its name in the cluster."""
    system = f"-{_USUAL_POOL.system}{_USUAL_POOL.version}" if role == "driver" else ""  # as the operator appends it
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
