"""Asks an API server what it thinks of rendered objects, without storing them."""

import json
import re
from functools import cache

from conformance.explorer.chart.helm import Document
from conformance.kube.api import Api, ApiError, Object


class Admission:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._resources = cache(self._served)
        self.complaints = cache(self._dry_run)

    def _served(self, version: str) -> dict[str, Object]:
        try:
            resources = json.loads(self._api.text(_prefix(version)))["resources"]
        except ApiError as error:
            if error.status != 404:
                raise
            return {}
        return {resource["kind"]: resource for resource in resources if "/" not in resource["name"]}

    def _dry_run(self, document: Document) -> list[tuple[bool, str]]:
        """Each complaint, and whether it is a refusal and not only a warning."""
        version = str(document.content.get("apiVersion"))
        if not re.fullmatch(r"([\w.-]+/)?v\w+", version):
            return [(True, f'apiVersion: Invalid value: "{version}": it is not an API version')]
        if not (resource := self._resources(version).get(document.kind)):
            return []
        # The release's namespace need not exist.
        body = document.content | {"metadata": document.metadata | {"namespace": "default"}}
        path = f"{_prefix(version)}{'/namespaces/default' * resource['namespaced']}/{resource['name']}"
        try:
            response = self._api._request("POST", f"{path}?dryRun=All&fieldValidation=Strict", body)
        except ApiError as error:
            if error.status in (403, 404, 409):  # these are about the cluster, and not about the object
                return []
            if error.status not in (400, 422):
                raise
            reason = re.split(r" is invalid: \[?|strict decoding error: | gave 4\d\d: ", str(error))[-1]
            return [(True, cause) for cause in re.split(r", (?=[\w.\[\]/-]+: [A-Z]|unknown field)", reason)]
        warnings = (warning.partition(" - ")[2].strip('"') for warning in response.headers.getlist("Warning"))
        return [(False, warning.replace('\\"', '"')) for warning in warnings if "PodSecurity" not in warning]


def _prefix(version: str) -> str:
    return "/api/v1" if version == "v1" else f"/apis/{version}"
