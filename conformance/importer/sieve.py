"""What may be copied from a report: no credential, and no image."""

import re
from typing import Any

from conformance.importer.pastes import as_text
from conformance.importer.reports import Report
from conformance.kube.api import Object
from conformance.redaction import Redactor
from conformance.targets.schemas import Field, given_fields

_OF_AN_IMAGE = ("repository", "image", "version", "imagePullPolicy")
_FREE_FORM = re.compile(r"(?i)\w*(labels|annotations|selector)")
# Reports mask these, but pods land elsewhere without them. They are copied unless a search finds something.
_PLACES_PODS = re.compile(r"(?i)\w*(labels|selector|affinity|tolerations)")
_IS_A_CHOICE = re.compile(r"\w*([tT]ype|[mM]ode|Policy)|default|config|interval|scrapeTimeout")
_PLAIN = re.compile(r"[\w./=,!() -]{0,253}", re.ASCII)  # the chart puts some values into its YAML without quotes
_SPEAKS_OF_ONE = re.compile(r"(?i)passw|passphrase|token|secret|credential|key\W{0,3}[:=]")
_LEFT_OUT: Any = object()


class Sieve:
    def __init__(self, report: Report, resources: list[Object]) -> None:
        self._report, self._redactor = report, Redactor()
        for secret in report.all("Secret"):
            self._redactor.learn(secret)
        for path, variables in (field for resource in resources for field in given_fields(resource)):
            for variable in variables if path[-1] == "env" else ():  # type: ignore[attr-defined]
                self._redactor.learn({variable["name"]: as_text(variable.get("value", ""))})  # if its name says so

    def masked(self, text: str) -> str:
        return self._redactor.text(text)

    def passes_pair(self, key: str, value: str) -> bool:
        """For a label, a taint or a name."""
        pair = f"{key}={value}"
        is_clean = self.masked(key) == key and self.masked(pair) == pair
        return is_clean and self._redactor.data({key: value}) == {key: value}

    def passes_file(self, text: str) -> bool:
        return not _SPEAKS_OF_ONE.search(text) and self.masked(text) == text

    def spec_of(self, resource: Object, title: str) -> Object:
        spec: Object = self._sifted(resource["spec"], self._redactor.values(resource["spec"]), (), title)
        return spec

    def _sifted(self, value: Any, masked: Any, path: Field, title: str) -> Any:
        if isinstance(value, dict):
            is_typed = not any(map(_FREE_FORM.fullmatch, path))
            fields = {
                key: self._sifted(inner, masked[key], (*path, key), title)
                for key, inner in value.items()
                if not (is_typed and key in _OF_AN_IMAGE)
            }
            return {key: inner for key, inner in fields.items() if inner is not _LEFT_OUT and inner != {}}
        if (
            isinstance(value, list) and path[-1] != "args"
        ):  # some arguments without the others would mean something else
            kept = [item for item, mask in zip(value, masked, strict=True) if self._admits(item, mask, path, title)]
            return list(map(_variable, kept)) if path[-1] == "env" else kept
        if not self._admits(value, masked, path, title):
            return _LEFT_OUT
        return as_text(value) if path[1:] and _FREE_FORM.fullmatch(path[-2]) else value

    def _admits(self, value: Any, masked: Any, path: Field, title: str) -> bool:
        if not (passes := self._passes(value, masked, path)):
            field = f"{value['name']} in " * (path[-1] == "env") if isinstance(value, dict) and "name" in value else ""
            self._report.note(f"{title}: {field}{'.'.join(path)} is left out, since it may hold a credential.")
        return passes

    def _passes(self, value: Any, masked: Any, path: Field) -> bool:
        if isinstance(value, dict):
            return all(self._passes(inner, masked[key], (*path, key)) for key, inner in value.items())
        if isinstance(value, list):
            return all(self._passes(item, mask, path) for item, mask in zip(value, masked, strict=True))
        if not isinstance(value, str):
            return value == masked or not any(key in ("env", "args") or _FREE_FORM.fullmatch(key) for key in path)
        if value == masked:
            return self.masked(value) == value
        is_choice = _IS_A_CHOICE.fullmatch(path[-1]) and not any(map(_FREE_FORM.fullmatch, path))
        is_needed = is_choice or any(map(_PLACES_PODS.fullmatch, path))
        return bool(is_needed and _PLAIN.fullmatch(value) and self.passes_pair(path[-1], value))


def _variable(given: Object) -> Object:
    return given | ({"value": as_text(given["value"])} if "value" in given else {})
