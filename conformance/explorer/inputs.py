"""Valid inputs that are worked out from the installed CRDs and the chart."""

import re
from collections.abc import Iterable, Iterator
from functools import reduce

from conformance.images.oci import REPOSITORY
from conformance.kube.api import Object
from conformance.kube.objects import all_containers, environment_of, name_of
from conformance.oracles.markers import Marker, markers_for
from conformance.targets.installed.rollouts import workloads_in
from conformance.targets.schemas import Field, described_fields, given_fields
from conformance.targets.setups import Setup
from conformance.targets.target import TAG, VALUE_PATHS, Target, chart_values, image_values
from conformance.targets.values import nested
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State
from conformance.yaml_files import merged

NUMERIC_VERSION = "1.10"
_IMAGE = re.compile(rf"{re.escape(REPOSITORY)}/(?P<role>{'|'.join(VALUE_PATHS)}):(?P<tag>\S*)")
_PATHS = {  # where a path is given, with the workload's volume that has to follow
    "toolkit.installDir": "toolkit",
    "devicePlugin.mps.root": "devicePlugin",
    "dcgmExporter.hpcJobMapping.directory": "dcgmExporter",
    "hostPaths.driverInstallDir": "toolkit",
    "hostPaths.kubeletRootDir": "dcgmExporter",
}
_PATH_VARIABLES = {"CONTAINERD_CONFIG": "config.toml", "CONTAINERD_SOCKET": "containerd.sock"}  # of the toolkit


def schema_markers(schema: Object, spec: Object) -> list[Marker]:
    return markers_for((field for field, _ in described_fields(schema)), spec, names_secrets=True)


def chart_markers(target: Target, setup: Setup) -> list[Marker]:
    """Templates read some values that values.yaml only mentions in a comment."""
    templates = "".join(file.read_text() for file in target.chart.glob("templates/*.*"))
    read = [tuple(path.split(".")) for path in re.findall(r"\.Values\.([\w.]*\w)", templates)]
    values = merged(target.default_values, chart_values(target.user_values, setup))
    fields = [*read, *(field for field, _ in given_fields(values))]
    return markers_for(fields, values, names_secrets=not target.is_dra_chart)


def path_markers(schema: Object) -> tuple[Object, list[Marker]]:
    """A change to a ClusterPolicy that moves every path on the node."""
    known = {".".join(field) for field, _ in described_fields(schema)}
    paths = {name: f"/opt/marker-{name.replace('.', '-')}" for name in [*_PATHS.keys() & known, *_PATH_VARIABLES]}
    variables = [{"name": name, "value": f"{paths[name]}/{file}"} for name, file in _PATH_VARIABLES.items()]
    change = _all(nested(name.split("."), paths[name]) for name in _PATHS.keys() & known)
    if "dcgmExporter.hpcJobMapping.enabled" in known:
        change["dcgmExporter"]["hpcJobMapping"]["enabled"] = True
    markers = [
        Marker((_PATHS.get(name, "toolkit"), name.split(".")[-1]), "mount", path, "") for name, path in paths.items()
    ]
    return merged(change, {"toolkit": {"env": variables}}), markers


def every_operand(fields: Iterable[Field]) -> Object:
    """Switches them all on. Those without a stand-in get an image that no registry has."""
    known = set(fields)
    change: Object = {"sandboxWorkloads": {"enabled": True}} if ("sandboxWorkloads", "enabled") in known else {}
    for *block, _ in (field for field in known if field[-1] == "repository" and field[1:]):
        if ".".join(block) not in VALUE_PATHS.values():
            change = merged(change, nested(block, image_values("absent")))
        if (*block, "enabled") in known:
            change = merged(change, nested(block, {"enabled": True}))
    return change


def absent_blocks(schema: Object, spec: Object, innermost: bool) -> Object:
    """A change that removes the optional blocks: only those that hold no further one, or all."""
    blocks = [field for field, inner in _optional_blocks(schema, spec) if inner is not None]
    chosen = [
        one for one in blocks if not any(_is_below(*((other, one) if innermost else (one, other))) for other in blocks)
    ]
    return _all(nested(field, None) for field in chosen)


def empty_blocks(schema: Object, spec: Object) -> Object:
    """A change that leaves each optional block there, but without content."""
    blocks = dict(_optional_blocks(schema, spec))
    outermost = [one for one in blocks if not any(_is_below(one, other) for other in blocks)]
    return _all(nested(field, dict.fromkeys(blocks[field] or {})) for field in outermost)


def sparing(needed: Object, change: Object, spec: Object) -> Object:
    """The change, except that the fields which `needed` sets stay as they are in the spec."""
    present = dict(given_fields(spec))
    fields = [field for field, value in given_fields(needed) if field in present and not isinstance(value, dict)]
    return _all([change, *(nested(field, present[field]) for field in fields)])


def numeric_versions(is_dra_chart: bool) -> Object:
    if is_dra_chart:
        return {"image": {"tag": NUMERIC_VERSION}}
    return _all(nested(path.split("."), {"version": NUMERIC_VERSION}) for path in VALUE_PATHS.values())


def with_numeric_version(image: str) -> str:
    return image.replace(f":{TAG}", f":{NUMERIC_VERSION}")


def images_have_version(version: str) -> Check:
    """Each image that the chart's values name, wherever a workload runs it or hands it on."""

    def look(state: State) -> Finding:
        uses = list(_image_uses(state))
        wrong = {
            name: f"{name} has the tag {tag}"
            for name, tag in uses
            if tag != version and not tag.startswith(f"{version}-")  # the driver's also names the node's system
        }
        if not uses:
            return Finding(False, "no workload has one of them")
        return Finding(not wrong, "; ".join(wrong.values()) or "all have it")

    return Check(f"the images have the tag {version}", look)


def _image_uses(state: State) -> Iterator[tuple[str, str]]:
    for workload in workloads_in(state):
        for container in all_containers(workload["spec"]["template"]):
            for text in (container["image"], *environment_of(container).values()):
                if image := _IMAGE.fullmatch(text):
                    yield f"the {image['role']} image in {name_of(workload)}", image["tag"]


def _optional_blocks(schema: Object, spec: Object) -> Iterable[tuple[Field, Object | None]]:
    """With their present content. A block that names an image is needed, whatever the schema says."""
    described, given = dict(described_fields(schema)), dict(given_fields(spec))
    for field, inner in described.items():
        parent = described.get(field[:-1], schema)
        is_optional = "properties" in inner and field[-1] not in parent.get("required", [])
        if (
            is_optional
            and "image" not in inner["properties"]
            and "required" not in inner
            and (not field[1:] or field[:-1] in given)
        ):
            content = given.get(field)
            yield field, content if isinstance(content, dict) else None


def _is_below(inner: Field, outer: Field) -> bool:
    return len(inner) > len(outer) and inner[: len(outer)] == outer


def _all(changes: Iterable[Object]) -> Object:
    return reduce(merged, changes, {})
