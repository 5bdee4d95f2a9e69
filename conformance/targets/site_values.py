"""What the user's chart values mean for a verdict. The mock nodes and stand-ins imitate only the usual deployment."""

import re
from typing import Any

from conformance.targets.schemas import given_fields
from conformance.targets.setups import Setup
from conformance.targets.sources.checkout import REPLACING
from conformance.targets.target import OPERATOR, Target
from conformance.yaml_files import merged

# No mock or stand-in depends on these.
_INERT = re.compile(
    r"(^|\.)(\w*[lL]abels|\w*[aA]nnotations|logging|imagePullSecrets|upgradePolicy|upgradeCRD|cleanupCRD)(\.|$)"
    r"|^(node-feature-discovery|logVerbosity)(\.|$)"
)
# With these the operands wait without end and without an error, so no wait could tell why.
_NOT_MOCKED = {
    "hostPaths.rootFS": "The mock nodes have their root at /",
    "hostPaths.driverInstallDir": "The mock nodes have the driver in /run/nvidia/driver only",
    "hostPaths.kubeletRootDir": "The mock nodes have the kubelet's folder at /var/lib/kubelet",
    "sandboxWorkloads.defaultWorkload": "The operands for virtual machines have no stand-ins",
}
_USUAL = ("/", "/run/nvidia/driver", "/var/lib/kubelet", "container", "", None)


def values_in_force(target: Target, setup: Setup) -> dict[str, Any]:
    """By path, those of the user's values that reach the chart, and that change one of its defaults."""
    final, defaults = dict(given_fields(target.values_for(setup))), dict(given_fields(target.default_values))
    return {
        ".".join(path): value
        for path, value in given_fields(target.site_values)
        if not isinstance(value, dict) and path[:1] in defaults and final.get(path) == value != defaults.get(path)
    }


def suspects(target: Target, setup: Setup) -> list[str]:
    """What of the user's may keep a sound target from working on mock nodes: values, and images that want real GPUs."""
    paths = [path for path in values_in_force(target, setup) if not _INERT.search(path)]
    roles = [role for role in target.images if role not in (OPERATOR, *REPLACING, *target.stand_ins)]
    return [*(f"--image {role}" for role in roles), *paths]


def what_is_not_mocked(target: Target, setup: Setup) -> str:
    values = merged(target.default_values, target.values_for(setup))
    has_sandboxes = (values.get("sandboxWorkloads") or {}).get("enabled") and not setup.uses_dra
    for path, value in values_in_force(target, setup).items():
        if path in _NOT_MOCKED and value not in _USUAL and (has_sandboxes or not path.startswith("sandbox")):
            return f"{_NOT_MOCKED[path]}, so your value of {path} cannot be tested yet; leave it out."
    return ""
