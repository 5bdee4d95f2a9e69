"""Learns which texts may be credentials, and replaces them."""

import hmac
import re
import secrets
from typing import Any

from conformance.redaction.harmless import is_harmless
from conformance.redaction.places import Treatment, treated_object, treated_values
from conformance.redaction.search import SHAPES, Needle, cut_forms_of, forms_of

MASK = "[redacted]"
MARKER = re.compile(r"\[redacted(?::[0-9a-f]{8})?\]")
_MAX_CACHED_LENGTH = 2000
_OWN_RECORD = "gpu-conformance.invalid/undo"  # a Secret that only repeats objects which were learnt already


class Redactor:
    def __init__(self, key: bytes = b"") -> None:
        """Under one key equal values get equal markers. Without the key, no guess can be checked against a marker."""
        self._key = key or secrets.token_bytes(32)
        self._public: frozenset[str] = frozenset()
        self._learnt: set[str] = set()
        self._markers: dict[Needle, str] = {}
        self._searched: dict[str, str] = {}

    @property
    def known(self) -> int:
        """How many texts it searches for."""
        return len(self._markers)

    def missed_any(self, text: str, known_then: int) -> bool:
        """Whether a text that was masked when it knew only that many may hold one of the later ones."""
        return any(needle.clue in text and re.search(needle.pattern, text) for needle in [*self._markers][known_then:])

    def publish(self, defaults: Any) -> None:
        """Take a chart's own values as harmless, even if the user's values repeated them."""
        of_the_chart = Redactor()
        of_the_chart.learn_values(defaults)
        self._public |= of_the_chart._learnt
        values, self._learnt, self._markers = self._learnt, set(), {}
        for value in values:
            self._remember(Treatment.MASK_EVERYWHERE, value)

    def learn(self, data: Any) -> None:
        """Remember what may be a credential in a Kubernetes object, to mask it wherever it turns up."""
        if not (isinstance(data, dict) and data.get("type") == _OWN_RECORD):
            treated_object(data, self._remember)

    def learn_values(self, values: Any) -> None:
        """The same for chart values, or any other settings of the user's."""
        treated_values(values, self._remember)

    def text(self, text: str) -> str:
        if len(text) > _MAX_CACHED_LENGTH:
            return self._search(text)
        searched = self._searched  # another thread may learn something meanwhile, and start a new cache
        if text not in searched:
            searched[text] = self._search(text)
        return searched[text]

    def data(self, data: Any) -> Any:
        """A masked copy of a Kubernetes object, a timeline entry or other JSON-like data."""
        return treated_object(data, self._mask)

    def values(self, values: Any) -> Any:
        """A masked copy of chart values, or of a resource's spec."""
        return treated_values(values, self._mask)

    def _mask(self, treatment: Treatment, text: str) -> str:
        if treatment is Treatment.SECRET:
            return MASK
        if treatment is Treatment.SEARCH:
            return self.text(text)
        return text if text in self._public or MARKER.fullmatch(text) else self._marker(text)

    def _marker(self, value: str) -> str:
        return f"[redacted:{hmac.digest(self._key, value.encode(errors='replace'), 'sha256').hex()[:8]}]"

    def _remember(self, treatment: Treatment, value: str) -> str:
        if treatment in (Treatment.MASK_EVERYWHERE, Treatment.SECRET) and value not in self._learnt:
            self._learnt.add(value)
            forms = [] if value in self._public else [form for form in forms_of(value) if not is_harmless(form)]
            for form in set(forms) - self._public:
                self._markers.setdefault(Needle(form), MASK if treatment is Treatment.SECRET else self._marker(form))
                for needle in cut_forms_of(form):
                    self._markers.setdefault(needle, MASK)
            self._searched = {}
        return value

    def _search(self, text: str) -> str:
        markers = self._markers.copy()
        needles = sorted((needle for needle in markers if needle.clue in text), key=lambda needle: -len(needle.text))
        for needle in needles:
            text = _outside_markers(re.compile(needle.pattern), markers[needle], text)
        for shape in SHAPES:
            text = shape.sub(rf"\1{MASK}", text)
        return text


def _outside_markers(pattern: re.Pattern[str], marker: str, text: str) -> str:
    parts = re.split(f"({MARKER.pattern})", text)
    return "".join(part if at % 2 else pattern.sub(marker, part) for at, part in enumerate(parts))
