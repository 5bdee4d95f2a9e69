"""Metrics pages in Prometheus's text format."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prometheus_client.samples import Sample


def samples(page: str, prefix: str = "") -> list["Sample"]:
    """Only the lines with that prefix are parsed: the API server's page has megabytes, and is read in a loop."""
    from prometheus_client.parser import text_string_to_metric_families  # slow to import

    lines = [line for line in page.splitlines() if line.startswith(prefix) and not line.startswith("#")]
    return [sample for family in text_string_to_metric_families("\n".join(lines)) for sample in family.samples]


def total(page: str, name: str) -> float:
    return sum(sample.value for sample in samples(page, name) if sample.name == name)
