"""The chart values that make a setup."""

from collections.abc import Iterable
from typing import Any

from conformance.targets.setups import CONTROLLER_SETTINGS, DRIVER_SECRET, OWN_LABEL, Feature, Setup
from conformance.yaml_files import merged

Values = dict[str, Any]


def _environment(names: Iterable[str]) -> list[Values]:
    return [{"name": name, "value": CONTROLLER_SETTINGS[name]} for name in names]


_HEALTH_CHECKS = {"featureGates": {"NVMLDeviceHealthCheck": True}}
_OPERATOR_VARIANTS: dict[str, Values] = {
    "configured-controller": {
        "draDriver": {"computeDomains": {"controller": {"env": _environment(CONTROLLER_SETTINGS)}}}
    },
    "health-checks": {"draDriver": _HEALTH_CHECKS},
    "custom-labels": {"daemonsets": {"labels": {OWN_LABEL: "gpu", "app.kubernetes.io/name": "custom"}}},
}
DRA_CHART_VARIANTS: dict[str, Values] = {
    "configured-controller": {
        "logVerbosity": CONTROLLER_SETTINGS["LOG_VERBOSITY_CD_DAEMON"],
        "controller": {
            "metrics": {
                "enabled": True,
                "httpEndpoint": CONTROLLER_SETTINGS["HTTP_ENDPOINT"],
                "metricsPath": CONTROLLER_SETTINGS["METRICS_PATH"],
            },
            "containers": {
                "computeDomain": {"env": _environment(["ADDITIONAL_NAMESPACES", "MAX_NODES_PER_IMEX_DOMAIN"])}
            },
        },
    },
    "health-checks": _HEALTH_CHECKS,
    "custom-labels": {"selectorLabelsOverride": {OWN_LABEL: "gpu"}},
}
_DRA_CHART = {
    "nvidiaDriverRoot": "/run/nvidia/driver",
    "gpuResourcesEnabledOverride": True,
    "resources": {"gpus": {"enabled": True}, "computeDomains": {"enabled": True}},
}


def values_of(setup: Setup) -> Values:
    return merged(_usual_values(setup), setup.own_values)


def _usual_values(setup: Setup) -> Values:
    tolerant = {"tolerations": [{"key": setup.taint, "operator": "Exists"}]}
    if not setup.has_operator:
        return merged(
            _DRA_CHART | ({"controller": tolerant} if setup.taint else {}), DRA_CHART_VARIANTS.get(setup.variant, {})
        )
    values = {
        "nfd": {"enabled": False},
        "clusterPolicy": {"deployCR": not setup.uses_dra},
        "gpuCluster": {"deployCR": setup.uses_dra},
        "driver": {
            "enabled": not setup.host_driver,
            "nvidiaDriverCRD": {"enabled": Feature.NVIDIA_DRIVER in setup.features, "deployDefaultCR": True},
            "secretEnv": DRIVER_SECRET if setup.names_secret else "",
        },
        "toolkit": {"enabled": True},
        "devicePlugin": {"enabled": True},
        "dcgm": {"enabled": setup.hostengine},
        "dcgmExporter": {"enabled": not setup.lean},
        **({"gfd": {"enabled": False}} if setup.lean else {}),
        **({"operator": tolerant} if setup.taint else {}),
        **({"platform": {"openshift": True}} if setup.is_openshift else {}),
        "draDriver": {"computeDomains": {"enabled": True}},
    }
    return merged(values, _OPERATOR_VARIANTS.get(setup.variant, {}))
