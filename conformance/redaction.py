"""Keeps Secret values and tokens out of everything that is saved or printed."""

import base64
import json
import re
from contextlib import suppress
from typing import Any

MASK = "[redacted]"
# Shorter values are masked where they stand, but not searched for: "true" would shred every log.
_MIN_SEARCHED_LENGTH = 6
_WORDS = r"password|passwd|passphrase|token|secret|credential|(?:api|access|private|license)[-_]?key"
_SENSITIVE_NAME = re.compile(_WORDS, re.IGNORECASE)
_ONLY_A_REFERENCE = re.compile(r"(?:name|ref|env|pullsecrets?|path|file)$", re.IGNORECASE)
_PATTERNS = [
    re.compile(r"()eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"),
    re.compile(r"()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)", re.DOTALL),
    re.compile(r"(\b(?:Bearer|Basic) )[\w.~+/=-]{12,}"),
    re.compile(r"(://[^\s/:@]{1,200}:)[^\s/@]{1,200}(?=@)"),
    re.compile(rf"((?:{_WORDS})=)[^\s'\",]+", re.IGNORECASE),
]


class Redactor:
    def __init__(self) -> None:
        self._values: frozenset[str] = frozenset()

    def learn(self, data: Any) -> None:
        """Remember the sensitive values in chart values or a Kubernetes object, to mask them wherever they turn up."""
        if isinstance(data, list):
            for item in data:
                self.learn(item)
        elif isinstance(data, dict):
            for key, value in data.items():
                if _is_sensitive(data, key):
                    for text in value.values() if isinstance(value, dict) else [value]:
                        self._remember(str(text))
                self.learn(value)

    def text(self, text: str) -> str:
        for value in sorted(self._values, key=len, reverse=True):
            text = text.replace(value, MASK)
        for pattern in _PATTERNS:
            text = pattern.sub(rf"\1{MASK}", text)
        return text

    def data(self, data: Any) -> Any:
        """A masked copy of JSON-like data."""
        if isinstance(data, dict):
            return {
                key: _masked(value) if _is_sensitive(data, key) else self.data(value) for key, value in data.items()
            }
        if isinstance(data, list):
            return [self.data(item) for item in data]
        return self.text(data) if isinstance(data, str) and len(data) >= _MIN_SEARCHED_LENGTH else data

    def _remember(self, value: str) -> None:
        forms = {value, base64.b64encode(value.encode()).decode()} if len(value) >= _MIN_SEARCHED_LENGTH else set()
        with suppress(ValueError):
            forms.add(base64.b64decode(value, validate=True).decode())
        forms |= {json.dumps(form)[1:-1] for form in forms} | {form.strip() for form in forms}
        self._values |= {form for form in forms if len(form) >= _MIN_SEARCHED_LENGTH}


def _is_sensitive(mapping: dict[Any, Any], key: Any) -> bool:
    value = mapping[key]
    if mapping.get("kind") == "Secret" and key in ("data", "stringData"):
        return isinstance(value, dict)
    name = str(mapping.get("name", "") if key == "value" else key)
    is_scalar = isinstance(value, str | int) and not isinstance(value, bool) and value != ""
    return is_scalar and bool(_SENSITIVE_NAME.search(name)) and not _ONLY_A_REFERENCE.search(name)


def _masked(value: Any) -> Any:
    return dict.fromkeys(value, MASK) if isinstance(value, dict) else MASK
