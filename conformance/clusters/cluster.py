"""What the rest of the suite may ask of a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from conformance.clusters.api import Api
from conformance.clusters.gpu_profile import GpuProfile
from conformance.images.oci import Image


@dataclass(frozen=True)
class ClusterShape:
    gpu_profile: GpuProfile
    gpus_per_node: int
    nodes: int = 1
    real_time: bool = False


class Cluster(Protocol):
    shape: ClusterShape
    kubeconfig: Path
    api: Api
    nodes: Sequence[str]

    def load_images(self, images: Sequence[Image]) -> None: ...

    def run(self, node: str, command: Sequence[str], stdin: str = "") -> str:
        """Run a command as root on a node and return its output. Raises Inconclusive if it fails."""

    def own_logs(self) -> dict[str, str]:
        """The last lines from the cluster's own programs, by name."""

    def stop(self) -> None: ...
