"""What is special about a target, as data. The explorer and the oracles know it only from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

import yaml

_FOLDER = Path(__file__).parent / "profiles"


@dataclass(frozen=True)
class TargetProfile:
    cluster: dict[str, Any]  # for what runs on a cluster
    chart: dict[str, Any]  # for what is only rendered

    @property
    def variants(self) -> dict[str, list[dict[str, str | None]]]:
        """Further setups, each with the node labels that matter in it."""
        return dict(self.cluster.get("variants", {}))

    def why_meant(self, offence: str, inputs: Sequence[str] = ()) -> str:
        """For the name of an offence, the reason why the target does that on purpose, if it does."""
        exceptions = [*self.cluster.get("meant", []), *self.chart.get("meant", [])]
        fitting = [
            entry for entry in exceptions if "inputs" not in entry or (inputs and {*inputs} <= {*entry["inputs"]})
        ]
        return reason_for(offence, fitting, "offences")


def reason_for(name: str, exceptions: list[dict[str, Any]], key: str) -> str:
    """Of the first exception that has a glob for that name."""
    fitting = (entry["reason"] for entry in exceptions if any(fnmatchcase(name, glob) for glob in entry[key]))
    return next(fitting, "")


@cache
def profile_of(is_dra_chart: bool) -> TargetProfile:
    folder = _FOLDER / ("dra-driver" if is_dra_chart else "gpu-operator")
    return TargetProfile(*(yaml.safe_load((folder / f"{part}.yaml").read_bytes()) for part in ("cluster", "chart")))
