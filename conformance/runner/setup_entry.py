"""How a case's installation was made, for its timeline."""

from dataclasses import replace
from typing import Any

from conformance.redaction import Redactor
from conformance.targets.named_setups import NAMED_SETUPS
from conformance.targets.schemas import given_fields
from conformance.targets.setup_values import values_of
from conformance.targets.setup_words import nodes_in_words
from conformance.targets.setups import DRIVER_SECRET, Setup
from conformance.targets.target import Target
from conformance.targets.values import nested
from conformance.yaml_files import merged


def setup_entry(setup: Setup, target: Target, redactor: Redactor) -> dict[str, Any]:
    """Without the stand-ins' images, which only our clusters have. The suite's own values need no masking."""
    given = merged(target.site_values, values_of(setup))
    ours = [leaf for known in NAMED_SETUPS.values() for leaf in given_fields(known.own_values)]
    ours += given_fields(values_of(replace(setup, values="{}")))
    values = redactor.values(given)
    for path, value in given_fields(given):
        if not isinstance(value, dict) and (path, value) in ours:
            values = merged(values, nested(path, value))
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": DRIVER_SECRET}}
    return {
        "nodes": nodes_in_words(setup),
        "values": values,
        "objects": [*[secret] * setup.has_secret, *target.objects_for(setup)],
        "older_chart": setup.is_older,
    }
