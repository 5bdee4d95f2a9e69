"""Names the wait at which a scenario failed, the same in every run, so that an excuse fits that failure alone."""

import re
from fnmatch import fnmatchcase

from conformance.redaction import MARKER

ANYTHING = "*"
_EXPECTATION = re.compile(r"Expected( within [\d.]+ s| throughout)?: (.*)")
_OCCURRENCE = re.compile(r" \(wait \d+\)$")
_PANIC = re.compile(r'"panic": ?"([^"\n]{1,120})|(?:panic|fatal error): ([^"\n]{1,120})')
_FUNCTION = re.compile(r"github\.com/[\w/.-]+\.(\(\*?\w+\)\.)?\w+(?=\()")
# Generated names, times, and counts that depend on the target's version.
_VOLATILE = re.compile(r"(?<=-)(?:[0-9a-f]{4,}|[b-df-hj-np-tv-xz2-9]{5,10})\b|\b[\d.]+(?= s\b| fields\b| more\b)")


def step_name(text: str) -> str:
    return MARKER.sub(ANYTHING, _VOLATILE.sub("_", " ".join(text.split())))


def step_in(message: str) -> str:
    """From a failure's message, if that starts with what was expected."""
    found = _EXPECTATION.match(message)
    return step_name("throughout: " * (found[1] == " throughout") + found[2]) if found else ""


def panic_in(line: str) -> str:
    """What tells one panic in a log from another: its value, without numbers, and the function that it came from."""
    value, function = _PANIC.search(line), _FUNCTION.search(line)
    told = re.sub(r"\b0x\w+|\d+", "_", value[1] or value[2]) if value else ""
    return step_name(told + (f" in {function[0].rpartition('/')[2]}" if function else ""))


def without_occurrence(step: str) -> str:
    return _OCCURRENCE.sub("", step)


def fits(pattern: str, step: str) -> bool:
    """`*` stands for any text, as it does where something was masked."""
    return fnmatchcase(step, re.sub(r"[\[?]", r"[\g<0>]", pattern))
