"""What the chart tells the reference operator."""

import os

NAMESPACE = os.environ.get("OPERATOR_NAMESPACE", "")
OWN_IMAGE = os.environ.get("OWN_IMAGE", "")
VALIDATOR_IMAGE = os.environ.get("VALIDATOR_IMAGE", "")
DEFECTS = frozenset(os.environ.get("DEFECTS", "").split(","))


class Refusal(Exception):
    """The resource cannot be rolled out as it stands."""
