"""The record of the one cluster that `up` or `run --keep` leaves running."""

import fcntl
import json
import os
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from conformance.clusters.cluster import ClusterShape
from conformance.clusters.gpu_profile import GpuProfile
from conformance.clusters.pools import NodePool
from conformance.clusters.providers import Handle, is_alive, release
from conformance.config.layers import Layer
from conformance.errors import UsageError
from conformance.programs.cache import state_root
from conformance.targets.setups import Feature, Setup

FORMAT = 1


@dataclass(frozen=True)
class Baseline:
    inputs: dict[str, Any]
    templates: dict[str, Any]


@dataclass(frozen=True)
class Kept:
    handle: Handle
    shape: ClusterShape
    setup: Setup
    layers: list[Layer]  # the options that made it
    fingerprint_without_operator: str
    operator_image: str
    baseline: Baseline | None

    def save(self, kubeconfig: Path) -> None:
        saved: dict[str, Any] = asdict(self) | {"format": FORMAT}
        saved["setup"]["features"] = [feature.name for feature in self.setup.features]
        saved["surroundings"] = saved.pop("fingerprint_without_operator")  # format 1 has these two names
        if self.baseline:
            saved["baseline"]["wishes"] = saved["baseline"].pop("inputs")
        for file, text in {
            kubeconfig_path(): kubeconfig.read_text(),
            _record(): json.dumps(saved, default=str),
        }.items():
            draft = file.with_suffix(".new")
            draft.touch(0o600)
            draft.write_text(text)
            draft.replace(file)

    @classmethod
    def load(cls) -> "Kept | None":
        if not _record().exists():
            return None
        try:
            saved = json.loads(_record().read_text())
            if saved.pop("format") != FORMAT:
                raise UsageError(f"{_record()} is from a later release; upgrade gpu-conformance")
            profile = saved["shape"]["gpu_profile"]
            shape = saved["shape"] | {"gpu_profile": GpuProfile(Path(profile["source"]), profile["content"])}
            setup = saved["setup"] | {"features": tuple(Feature[name] for name in saved["setup"]["features"])}
            for part in (shape, setup):
                part["pools"] = tuple(map(_pool, part.get("pools", ())))
            baseline = saved["baseline"] and Baseline(saved["baseline"]["wishes"], saved["baseline"]["templates"])
            saved["fingerprint_without_operator"] = saved.pop("surroundings")
            return cls(**saved | {"shape": ClusterShape(**shape), "setup": Setup(**setup), "baseline": baseline})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{_record()} is damaged; delete it") from error

    @classmethod
    def running(cls) -> "Kept":
        if (kept := cls.load()) is None:
            raise UsageError("no cluster is kept; start one with `gpu-conformance up`")
        if not is_alive(kept.handle):
            raise UsageError("the kept cluster has stopped; start another with `gpu-conformance up`")
        return kept

    def remove(self) -> None:
        release(self.handle)
        shutil.rmtree(_record().parent)


def kubeconfig_path() -> Path:
    """It stays the same when the cluster is replaced."""
    return _record().with_name("kubeconfig")


def reserve() -> None:
    """Make the kept cluster, or the place for one, ours until this process ends."""
    try:
        _record().parent.mkdir(0o700, parents=True, exist_ok=True)
        fcntl.flock(os.open(state_root() / "kept.lock", os.O_CREAT | os.O_RDWR, 0o600), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise UsageError("another command is using the kept cluster; wait for it, or stop it") from error
    except OSError as error:
        remedy = "set GPU_CONFORMANCE_STATE to another folder"
        raise UsageError(f"cannot write to {state_root()} ({error.strerror}); {remedy}") from error


def require_vacancy() -> None:
    if kept := Kept.load():
        if is_alive(kept.handle):
            raise UsageError("a cluster is already kept; use `run --reuse`, or remove it with `gpu-conformance down`")
        release(kept.handle)
        _record().unlink()


def _pool(saved: dict[str, Any]) -> NodePool:
    return replace(NodePool(**saved), labels=tuple(saved["labels"]), taints=tuple(saved["taints"]))


def _record() -> Path:
    return state_root() / "kept/cluster.json"
