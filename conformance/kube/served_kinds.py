"""The kinds that an API server serves."""

import json

from conformance.kube.api import Api, Kind


def served_kinds(api: Api) -> list[Kind]:
    """Those that can be listed and watched, each in its preferred version. Of two with one name, the first counts."""
    groups = json.loads(api.text("/apis"))["groups"]
    kinds: dict[str, Kind] = {}
    for version in ["v1", *(version["groupVersion"] for group in groups for version in group["versions"])]:
        for resource in json.loads(api.text("/api/v1" if version == "v1" else f"/apis/{version}"))["resources"]:
            if {"list", "watch"} <= set(resource["verbs"]):
                kinds.setdefault(resource["kind"], Kind(resource["kind"], version, resource["name"]))
    return list(kinds.values())
