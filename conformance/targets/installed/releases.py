"""The two releases of an upgrade rehearsal: how their operands and their values differ."""

import json
from copy import deepcopy
from functools import reduce
from typing import Any

from conformance.programs.helm import run_helm
from conformance.targets.installed.helm import WITHOUT_A_CLUSTER
from conformance.targets.schemas import Field, given_fields
from conformance.targets.setups import Setup
from conformance.targets.target import OLDER_TAG, OPERATOR, ROLE_OF_BLOCK, Target
from conformance.targets.values import helm_input, nested, unknown
from conformance.yaml_files import merged


def replaced_images(old: Target, new: Target) -> dict[str, tuple[str, str]]:
    """By the path of each block, the real versions before and after. One that the user has pinned is not among them."""
    before, after = (dict(given_fields(merged(side.default_values, new.site_values))) for side in (old, new))
    replaced = {}
    for block in (block for block, role in ROLE_OF_BLOCK.items() if role != OPERATOR):
        path = tuple(block.split("."))
        names = [[str(side.get((*path, key)) or "") for key in ("image", "version")] for side in (before, after)]
        has_the_operators_image = names[1][0] == after.get((OPERATOR, "image"))
        if names[0][0] and names[1][0] and (names[0] != names[1] or (has_the_operators_image and not names[1][1])):
            replaced[block] = names[0][1], names[1][1]
    return replaced


def older_image_values(old: Target, new: Target) -> dict[str, Any]:
    """The stand-ins are the same for both, so the older ones get another tag wherever the real images differ."""
    return reduce(merged, (nested(block.split("."), {"version": OLDER_TAG}) for block in replaced_images(old, new)), {})


def ignored_values(target: Target, setup: Setup) -> list[str]:
    """Of the user's values, those that the chart neither lists nor renders differently without."""
    values, unlisted = target.values_for(setup), set(unknown(target.site_values, target.default_values))
    paths = [path for path, _ in given_fields(values) if ".".join(path) in unlisted]
    whole = _rendered(target, values) if paths else ""
    return [".".join(path) for path in paths if _rendered(target, _without(values, path)) == whole]


def _without(values: dict[str, Any], path: Field) -> dict[str, Any]:
    copy = deepcopy(values)
    del reduce(lambda inner, key: inner[key], path[:-1], copy)[path[-1]]
    return copy


def _rendered(target: Target, values: dict[str, Any]) -> str:
    flags, text = helm_input(values)
    done = run_helm(["template", str(target.chart), *flags, *WITHOUT_A_CLUSTER], text)
    return json.dumps([done.stdout, done.returncode])
