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
from conformance.targets.contracts import Contracts, Version, version_in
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
_FURTHER_ROLES = {  # by the path of the block, which only some charts have
    "migManager": "mig-manager",
    "gds": "gds",
    "gdrcopy": "gdrcopy",
    "vfioManager": "vfio-manager",
    "vgpuManager": "vgpu-manager",
    "vgpuDeviceManager": "vgpu-device-manager",
    "sandboxDevicePlugin": "sandbox-device-plugin",
    "kataSandboxDevicePlugin": "kata-device-plugin",
    "kataManager": "kata-manager",
    "ccManager": "cc-manager",
    "nodeStatusExporter": "validator",
    "operator.initContainer": "validator",
    "vfioManager.driverManager": "driver-manager",
    "vgpuManager.driverManager": "driver-manager",
}
ROLE_OF_BLOCK = {path: role for role, path in VALUE_PATHS.items()} | _FURTHER_ROLES
ROLES = tuple(dict.fromkeys([*VALUE_PATHS, *_FURTHER_ROLES.values()]))
BUILT_FOR_A_SYSTEM = ("driver", "gds", "gdrcopy", "vgpu-manager")
DRIVER_ROOT = "/run/nvidia/driver"
# Scenarios need containers, and the operator's driver. These replace the user's values unless the setup follows them.
FOR_SCENARIOS = {"hostPaths": {"driverInstallDir": DRIVER_ROOT}, "sandboxWorkloads": {"defaultWorkload": "container"}}
NO_STAND_IN = f"{REPOSITORY}/no-stand-in/"  # and the name of the operand's block
_LONGEST_TAG = 128
_USUAL_POOL = NodePool()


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
    site_objects: Sequence[Object] = ()  # from --apply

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
        """The drivers under every name that an operator may ask for on those nodes, precompiled or not."""
        tags = {
            f"{TAG}-{kernel}{pool.system}{version}"
            for pool in pools
            if pool.gpus != 0 and "driver" in self.images
            for kernel in ("", f"{pool.kernel}-")
            for version in (pool.version, pool.version.partition(".")[0])  # some systems go by the major version
        }
        return [
            replace(self.images[role], reference=f"{REPOSITORY}/{role}:{tag}")
            for tag in sorted(tags)
            for role in BUILT_FOR_A_SYSTEM
            if len(tag) <= _LONGEST_TAG and role in self.images
        ]

    def values_for(self, setup: Setup) -> dict[str, Any]:
        """An operand without a stand-in gets an image that is never pulled, so that no node tries its real one."""
        values, given = self.user_values, dict(given_fields(self.user_values))
        for path, value in given_fields(FOR_SCENARIOS):
            if given.get(path) and not isinstance(value, dict):
                values = merged(values, nested(path, value))
        if isinstance(extras := values.get("extraObjects"), list):
            values = values | {"extraObjects": list(map(_with_our_images, extras))}
        for path, block in given_fields(merged(self.default_values, values)) if setup.has_operator else ():
            if isinstance(block, dict) and isinstance(block.get("image"), str) and "repository" in block:
                absent = image_values(f"no-stand-in/{slug('.'.join(path))}") | {"imagePullPolicy": "Never"}
                role = _FURTHER_ROLES.get(".".join(path))
                values = merged(values, nested(path, image_values(role) if role else absent))
        return chart_values(values, setup, self.tag)

    def objects_for(self, setup: Setup) -> list[Object]:
        """Those that are created beside the chart."""
        return list(map(_with_our_images, [*self.site_objects, *json.loads(setup.objects)]))

    @cached_property
    def contracts(self) -> Contracts:
        return Contracts(operand_versions(self.default_values))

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
        return fingerprint(
            [self.chart, json.dumps(self.user_values, default=str), *others, *map(str, self.site_objects)]
        )


def operand_versions(defaults: dict[str, Any]) -> dict[str, Version]:
    """By role, those of the real images that a chart names."""
    versions = {".".join(path[:-1]): value for path, value in given_fields(defaults) if path[-1] == "version"}
    paths = {role: path for path, role in reversed(_FURTHER_ROLES.items())} | VALUE_PATHS
    return {role: version_in(versions.get(path)) for role, path in paths.items()}


def _with_our_images(found: Any) -> Any:
    """An NVIDIADriver would make the nodes pull what it names."""
    if not (isinstance(found, dict) and found.get("kind") == Feature.NVIDIA_DRIVER.kind.name):
        return found
    spec = found.get("spec") or {}
    extras = {role: image_values(role) for role in ("gds", "gdrcopy") if spec.get(role)}
    return merged(found, {"spec": {**image_values("driver"), **extras, "manager": image_values("driver-manager")}})


def reference_for(role: str, tag: str = TAG) -> str:
    """Whatever an image was called, this is its name in the cluster."""
    system = f"-{_USUAL_POOL.system}{_USUAL_POOL.version}" if role in BUILT_FOR_A_SYSTEM else ""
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
