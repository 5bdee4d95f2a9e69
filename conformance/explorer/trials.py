"""A setup with steps, and a finding: an offence with the trial that shows it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from conformance.config.plans import FORMAT, read_plan, saved_steps
from conformance.explorer.steps import Step
from conformance.kube.api import Object
from conformance.oracles.offences import Offence
from conformance.targets.named_setups import NAMED_SETUPS
from conformance.targets.setups import Setup
from conformance.yaml_files import merged, read_mapping

_OF_A_SETUP = ("version", "setup", "gpus", "pools", "gpu-profile", "values", "objects")


@dataclass(frozen=True)
class Origin:
    """The plan that `--from` names."""

    setup: Setup
    keys: Object  # those of its file that say what to install

    @classmethod
    def read(cls, file: Path) -> "Origin":
        setup, content = read_plan(file).setup, read_mapping(file)
        return cls(setup, {"setup": "cluster-policy"} | {key: content[key] for key in _OF_A_SETUP if key in content})


@dataclass(frozen=True, order=True)
class Stage:
    """Where trials take place."""

    setup_name: str
    awaits_pods: bool = False  # otherwise only the target's objects are judged, on one node
    values: str = "{}"  # for the chart, as JSON
    origin: Origin | None = field(default=None, compare=False)  # a campaign has only one

    @property
    def named_setup(self) -> Setup:
        return self.origin.setup if self.origin else NAMED_SETUPS[self.setup_name]

    @property
    def setup(self) -> Setup:
        nodes, spare_nodes = (2, 1) if self.awaits_pods else (1, 0)
        if self.origin and self.origin.keys.get("pools"):
            nodes, spare_nodes = self.origin.setup.nodes or self.origin.setup.pooled_nodes, 0
        setup = replace(self.named_setup, nodes=nodes, spare_nodes=spare_nodes, has_prometheus=True)
        return replace(setup, pools=setup.pools_for(nodes)).with_values(json.loads(self.values))


@dataclass(frozen=True)
class Finding:
    offence: Offence
    stage: Stage
    steps: Sequence[Step] = ()
    peers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # what the search has learnt, and the oracles need
    renders: Sequence[Object] | None = None  # in place of steps, if it is about the chart alone

    @property
    def id(self) -> str:
        return f"explore/{self.offence.name}"

    @property
    def size(self) -> tuple[bool, bool, int, str]:
        """Of two with one name, the smaller is reported."""
        trial = json.dumps([saved_steps(self.steps), self.renders, self.stage.setup_name], sort_keys=True)
        return self.offence.level != "required", self.stage.awaits_pods, len(trial), trial

    def merged_with(self, other: "Finding") -> "Finding":
        smaller = min(self, other, key=lambda finding: finding.size)
        inputs = tuple(sorted({*self.offence.inputs, *other.offence.inputs}))
        return replace(smaller, offence=replace(smaller.offence, inputs=inputs))

    @property
    def plan(self) -> Object:
        setup, offence = self.stage.setup, self.offence
        details = {"peers": dict(self.peers), "renders": self.renders}
        origin = self.stage.origin.keys if self.stage.origin else {}
        values = merged(origin.get("values") or {}, json.loads(self.stage.values))
        return {
            "format": FORMAT,
            "title": f"Expected: {offence.expected}",
            "level": offence.level,
            **origin,
            "setup": self.stage.setup_name,
            "nodes": setup.nodes,
            **({"spare-nodes": setup.spare_nodes} if setup.spare_nodes else {}),
            **({"values": values} if values else {}),
            "steps": saved_steps(self.steps),
            "finding": {"name": offence.name, "awaits-pods": self.stage.awaits_pods}
            | {key: value for key, value in details.items() if value},
        }
