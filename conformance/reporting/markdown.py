"""Markdown in which text from a user or a cluster stays text."""

import re
from collections.abc import Mapping, Sequence

from conformance.reporting.results import printable


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, _longest_fence(text) + 1)
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def code_span(text: str) -> str:
    """In it no markup, link or mention takes effect."""
    line = " ".join(printable(text).split())[:400] or "-"
    fence = "`" * (_longest_fence(line) + 1)
    return f"{fence} {line} {fence}"


def issue(title: str, versions: Mapping[str, object], sections: Sequence[tuple[str, str, str]], footer: str) -> str:
    """A bug report. A section has a heading, a text and its language; one without text is left out."""
    parts = [
        f"# {title}",
        fenced("\n".join(f"{name}: {version}" for name, version in versions.items() if version)),
        *(f"## {heading}\n\n{fenced(text, language)}" for heading, text, language in sections if text),
        footer,
    ]
    return "\n\n".join(parts) + "\n"


def _longest_fence(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
