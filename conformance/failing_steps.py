"""Names the wait at which a scenario failed, the same in every run, so that an excuse fits that failure alone."""

import re
from fnmatch import fnmatchcase

from conformance.redaction import MARKER

ANYTHING = "*"
_EXPECTATION = re.compile(r"Expected( within [\d.]+ s| throughout)?: (.*)")
_OCCURRENCE = re.compile(r" \(wait \d+\)$")
# Generated names, times, and counts that depend on the target's version.
_VOLATILE = re.compile(r"(?<=-)(?:[0-9a-f]{4,}|[b-df-hj-np-tv-xz2-9]{5,10})\b|\b[\d.]+(?= s\b| fields\b| more\b)")


def step_name(expected: str, is_throughout: bool = False, occurrence: int = 1) -> str:
    name = MARKER.sub(ANYTHING, _VOLATILE.sub("_", " ".join(expected.split())))
    return "throughout: " * is_throughout + name + (f" (wait {occurrence})" if occurrence > 1 else "")


def step_in(message: str) -> str:
    """From a failure's message, if that starts with what was expected."""
    found = _EXPECTATION.match(message)
    return step_name(found[2], found[1] == " throughout") if found else ""


def without_occurrence(step: str) -> str:
    return _OCCURRENCE.sub("", step)


def fits(pattern: str, step: str) -> bool:
    """`*` stands for any text, as it does where something was masked."""
    return fnmatchcase(step, re.sub(r"[\[?]", r"[\g<0>]", pattern))
