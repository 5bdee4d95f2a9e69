"""Kinds of other software that a target uses where they are served. Here they take any content."""

from collections.abc import Sequence

from conformance.clusters.polling import poll
from conformance.kube.api import DEFINITION, Api, Kind

OF_PROMETHEUS = [
    Kind(name, "monitoring.coreos.com/v1", f"{name.lower()}s")
    for name in ("ServiceMonitor", "PodMonitor", "PrometheusRule")
]
NODE_FEATURE = Kind("NodeFeature", "nfd.k8s-sigs.io/v1alpha1", "nodefeatures")
NODE_FEATURE_RULE = Kind("NodeFeatureRule", NODE_FEATURE.api_version, "nodefeaturerules")


def define_kinds(api: Api, namespaced: Sequence[Kind] = (), cluster_wide: Sequence[Kind] = ()) -> None:
    """They stay for as long as the cluster does."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    kinds = {f"{kind.plural}.{kind.group}": kind for kind in (*namespaced, *cluster_wide)}
    for name, kind in kinds.items():
        scope, names = "Namespaced" if kind in namespaced else "Cluster", {"kind": kind.name, "plural": kind.plural}
        versions = [{"name": kind.api_version.partition("/")[2], "served": True, "storage": True, "schema": schema}]
        spec = {"group": kind.group, "scope": scope, "names": names, "versions": versions}
        if not api.find(DEFINITION, "", name):
            api.create(DEFINITION, "", {"metadata": {"name": name}, "spec": spec})
    poll(f"{', '.join(kinds)} to be served", lambda: kinds.keys() <= api.discovered())
