"""What the chart tells the reference operator."""

import os

NAMESPACE = os.environ.get("OPERATOR_NAMESPACE", "")
VALIDATOR_IMAGE = os.environ.get("VALIDATOR_IMAGE", "")
DEFECTS = frozenset(os.environ.get("DEFECTS", "").split(","))


class Refusal(Exception):
    """The resource cannot be rolled out as it stands."""
