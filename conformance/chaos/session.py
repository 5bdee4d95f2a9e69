"""The installation that an experiment acts on, and what it has done to it so far."""

from dataclasses import dataclass, field

from conformance.config.options import combined
from conformance.faults import Fault
from conformance.redaction import Redactor
from conformance.runner.kept import Kept, reserve
from conformance.runner.recorded_cluster import RecordedCluster
from conformance.targets.installed.installation import Installation
from conformance.targets.installed.operand import Operand
from conformance.targets.installed.resources import Resource
from conformance.timeline.checks import Check
from conformance.timeline.deadlines import Deadlines


@dataclass
class Session:
    operator: Installation
    faults: list[tuple[str, Fault]] = field(default_factory=list)  # in force, each with the name of its action
    undisturbed: dict[str, Check] = field(default_factory=dict)
    last_finding: str = ""
    is_in_method: bool = False

    def operand(self, name: str) -> Operand:
        operator = self.operator
        operands = {"driver": operator.driver.operand, "dra-plugins": operator.dra.plugins}
        operands |= {
            "controller": operator.controller,
            "device-plugin": operator.device_plugin,
            "dra-controller": operator.dra_controller,
            "hostengine": operator.hostengine,
            "exporter": operator.exporter,
        }
        if name not in operands:
            raise ValueError(f"there is no operand {name!r}; use one of {', '.join(operands)}")
        return operands[name]

    def resource(self, kind: str) -> Resource:
        installed = {each.kind.name: each for each in self.operator.resources}
        if kind not in installed:
            raise ValueError(f"no {kind} is installed; change the experiment's setup")
        return installed[kind]

    def heal(self, action: str = "") -> None:
        for entry in reversed(self.faults[:]):
            if action in ("", entry[0]):
                entry[1].end()
                self.faults.remove(entry)


_active: Session | None = None


def activate(session: Session | None) -> None:
    global _active
    _active = session


def active() -> Session | None:
    return _active


def current() -> Session:
    """Under plain `chaos run`, the first activity finds the cluster that `up` left."""
    if _active is None:
        reserve()
        kept = Kept.running()
        deadlines = Deadlines.parse(combined(kept.layers).get("deadline", []), kept.shape.real_time)
        activate(Session(RecordedCluster.resumed(kept, Redactor()).view(deadlines)))
    assert _active
    return _active
