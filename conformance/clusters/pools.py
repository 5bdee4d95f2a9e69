"""Nodes that are alike."""

from dataclasses import dataclass

FEATURE = "feature.node.kubernetes.io/"


@dataclass(frozen=True)
class NodePool:
    count: int = 1
    gpus: int | None = None  # on each node; by default as in the rest of the cluster. With 0 they are no GPU nodes
    system: str = "ubuntu"  # ID in os-release
    version: str = "22.04"  # VERSION_ID there
    kernel: str = "5.15.0-mock"
    labels: tuple[str, ...] = ()  # each as KEY=VALUE
    taints: tuple[str, ...] = ()  # each as KEY[=VALUE]:EFFECT
    host_driver: str = ""  # the folder with bin/ and lib64/ of a driver that the nodes bring, such as /usr
    runtime: str = "containerd"  # or cri-o, or docker
    architecture: str = ""  # such as arm64; by default that of the cluster

    @property
    def is_only_simulated(self) -> bool:
        """A real kubelet reports the runtime and the processor that it has."""
        return self.runtime != NodePool.runtime or bool(self.architecture)

    @property
    def node_labels(self) -> dict[str, str]:
        """What Node Feature Discovery would publish, and the pool's own."""
        discovered = {
            **({} if self.gpus == 0 else {"pci-10de.present": "true"}),
            "system-os_release.ID": self.system,
            "system-os_release.VERSION_ID": self.version,
            "system-os_release.VERSION_ID.major": self.version.partition(".")[0],
            "kernel-version.full": self.kernel,
        }
        own = dict(label.split("=", 1) for label in self.labels)
        return {FEATURE + name: value for name, value in discovered.items()} | own

    @property
    def node_taints(self) -> list[dict[str, str]]:
        parts = [
            (*pair.partition("=")[::2], effect) for pair, effect in (taint.rsplit(":", 1) for taint in self.taints)
        ]
        return [{"key": key, "effect": effect} | ({"value": value} if value else {}) for key, value, effect in parts]

    @property
    def os_release(self) -> str:
        return f'ID={self.system}\nVERSION_ID="{self.version}"\nPRETTY_NAME="Mock GPU node"\n'
