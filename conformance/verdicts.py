"""The words that every layer judges in."""

import re
from typing import Literal

Verdict = Literal["passed", "failed", "inconclusive", "skipped", "not-applicable"]
Level = Literal["required", "advisory"]


def slug(text: str) -> str:
    """Text from a cluster, as one step of an id."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", text).lower()
    return "-".join(re.findall(r"[a-z0-9]+", words))[:80].strip("-") or "unnamed"
