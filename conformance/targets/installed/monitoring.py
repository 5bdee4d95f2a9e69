"""The kinds of the Prometheus operator. A target makes its monitoring objects only where they are served."""

from conformance.clusters.polling import poll
from conformance.kube.api import DEFINITION, Api, Kind

_KINDS = [
    Kind(name, "monitoring.coreos.com/v1", f"{name.lower()}s")
    for name in ("ServiceMonitor", "PodMonitor", "PrometheusRule")
]


def define_monitoring_kinds(api: Api) -> None:
    """They take any content, and stay for as long as the cluster does."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    kinds = {f"{kind.plural}.{kind.group}": kind for kind in _KINDS}
    for name, kind in kinds.items():
        spec = {"group": kind.group, "scope": "Namespaced", "names": {"kind": kind.name, "plural": kind.plural}}
        versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
        if not api.find(DEFINITION, "", name):
            api.create(DEFINITION, "", {"metadata": {"name": name}, "spec": spec | {"versions": versions}})
    poll("the kinds of Prometheus to be served", lambda: kinds.keys() <= api.discovered())
