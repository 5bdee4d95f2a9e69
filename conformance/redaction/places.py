"""What happens to each text of a Kubernetes object, a timeline entry or chart values, by the place where it stands."""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

from conformance.redaction.harmless import is_harmless, is_harmless_field, is_harmless_variable


class Treatment(Enum):
    SEARCH = auto()  # for the credentials that are known
    MASK = auto()  # it may be one
    MASK_EVERYWHERE = auto()  # and it is also searched for in other texts
    SECRET = auto()  # likewise, but its marker says nothing


Treat = Callable[[Treatment, str], str]

# Names and fixed words, which the invariants read. They are left alone, so that masking cannot change a verdict.
_STRUCTURAL_KEYS = frozenset(
    """
    type kind apiVersion change phase id name namespace generateName uid resourceVersion deletionTimestamp nodeName
    state status reason containerID account pod container verb resource driver pool device shareID operator key effect
    protocol suspends what maxUnavailable mocked fieldPath
    """.split()  # noqa: SIM905
)
_IDENTIFIER = re.compile(r"[\w.:/*%{}-]*|the module of [\w.-]+")
_FIXED_PHRASES = {  # that the invariants read in free text, by its key
    "line": re.compile(r'("controller": ?"[\w.-]+")'),
    "message": re.compile(
        r"((?<![\w.])(?:exec|sh|bash): "
        r"|: (?:(?:executable file|command) not found|No such file|[Pp]ermission denied|stat ))"
    ),
}
_STRUCTURAL_LABEL = re.compile(
    r"app|app\.kubernetes\.io/component|pod-template-(hash|generation)|resource\.nvidia\.com/computeDomain"
    r"|nvidia\.com/gpu[.-](present|deploy\..+|driver-upgrade-state|operator\..+)|feature\.node\.kubernetes\.io/.+"
)
_WELL_KNOWN_KEY = re.compile(
    r"([\w.-]+\.)?(kubernetes\.io|k8s\.io|nvidia\.com|helm\.sh|openshift\.io)/(?!last-applied-configuration).+"
    r"|k8s-app|component|tier|controller-revision-hash|deprecated\.daemonset\.template\.generation"
)
_LABEL_MAPS = ("labels", "matchLabels", "nodeSelector", "annotations")
_SENSITIVE_NAME = re.compile(r"(?i)passw|passphrase|token|secret|credential|(api|access|private|license)[-_]?key")
_ONLY_A_REFERENCE = re.compile(r"(?i)(name|ref|env|pullsecrets?|path|file|seconds)$")


def treated_object(data: Any, treat: Treat, key: str = "") -> Any:
    """A copy of JSON-like data. `key` is the one under which it stands."""
    if isinstance(data, dict):
        return {name: _member(data, name, key, treat) for name in data}
    if isinstance(data, list | tuple):
        return [treated_object(item, treat, key) for item in data]
    if not isinstance(data, str) or (key in _STRUCTURAL_KEYS and _IDENTIFIER.fullmatch(data)):
        return data
    if key in _FIXED_PHRASES:
        parts = _FIXED_PHRASES[key].split(data)
        return "".join(part if at % 2 else treat(Treatment.SEARCH, part) for at, part in enumerate(parts))
    return treat(Treatment.SEARCH, data)


def treated_values(values: Any, treat: Treat, path: tuple[str, ...] = ()) -> Any:
    """A copy of chart values or of a resource's spec, in which only what is known to be harmless is left alone."""
    if isinstance(values, dict):
        if path[-1:] == ("env",) and is_harmless_variable(str(values.get("name")), str(values.get("value"))):
            return treated_object(values, treat, "env")
        if path[-1:] == ("nodeSelector",):
            return _labels(values, treat, Treatment.MASK_EVERYWHERE)
        return {key: treated_values(value, treat, (*path, str(key))) for key, value in values.items()}
    if isinstance(values, list):
        return [treated_values(item, treat, path) for item in values]
    if values is None or isinstance(values, bool) or is_harmless_field(path, str(values)):
        return values
    treated = treat(Treatment.MASK_EVERYWHERE, str(values))
    return values if treated == str(values) else treated


def _member(mapping: dict[Any, Any], key: Any, parent_key: str, treat: Treat) -> Any:
    value = mapping[key]
    if key == "value" and mapping.get("type") == "observation":
        return _free_form(value, treat)
    if isinstance(value, dict):
        if key in ("data", "stringData") and mapping.get("kind") == "Secret":
            return {name: treat(Treatment.SECRET, str(text)) for name, text in value.items()}
        if key in ("data", "binaryData"):
            return _free_form(value, treat)
        if key == "spec" and str(mapping.get("apiVersion")).startswith("nvidia.com/"):
            return treated_values(value, treat)
        if key in _LABEL_MAPS:
            return _labels(value, treat)
    elif key == "values" and parent_key == "matchExpressions" and isinstance(value, list):
        return [_label(str(mapping.get("key")), text, treat, Treatment.MASK) for text in value]
    elif isinstance(value, str):
        if key == "value" and parent_key in ("env", "httpHeaders"):
            is_kept = is_harmless_variable(str(mapping.get("name")), value)
            return value if is_kept else treat(Treatment.MASK_EVERYWHERE, value)
        if _has_a_sensitive_name(str(key), value):
            return treat(Treatment.MASK_EVERYWHERE, value)
    return treated_object(value, treat, str(key))


def _free_form(data: Any, treat: Treat, key: str = "") -> Any:
    """Here no key has a fixed meaning."""
    if isinstance(data, dict):
        if "apiVersion" in data:
            data = treated_object(data, treat)
        return {name: _free_form(value, treat, str(name)) for name, value in data.items()}
    if isinstance(data, list | tuple):
        return [_free_form(item, treat) for item in data]
    if not isinstance(data, str):
        return data
    return treat(Treatment.MASK_EVERYWHERE if _has_a_sensitive_name(key, data) else Treatment.SEARCH, data)


def _has_a_sensitive_name(key: str, value: str) -> bool:
    return bool(_SENSITIVE_NAME.search(key)) and not (_ONLY_A_REFERENCE.search(key) or is_harmless(value))


def _labels(labels: dict[str, Any], treat: Treat, otherwise: Treatment = Treatment.MASK) -> dict[str, Any]:
    return {key: _label(str(key), value, treat, otherwise) for key, value in labels.items()}


def _label(key: str, value: Any, treat: Treat, otherwise: Treatment) -> Any:
    """It depends on the key and the value alone, so a selector matches the same labels afterwards."""
    if isinstance(value, list | dict):  # the nodeSelector of a ResourceSlice has terms
        return treated_object(value, treat) if otherwise is Treatment.MASK else treated_values(value, treat)
    if value is None or _STRUCTURAL_LABEL.fullmatch(key) or is_harmless(str(value)):
        return value
    return treat(Treatment.SEARCH if _WELL_KNOWN_KEY.fullmatch(key) else otherwise, str(value))
