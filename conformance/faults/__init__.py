"""Ways to break things. Each is a context manager that heals on the way out."""

from conformance.faults.admission import RefusedWrites
from conformance.faults.configuration import CollidingPorts, DeletedSecret, InertNodeLabel, MissingSecret, SpecEdit
from conformance.faults.containers import DeletedPod, KilledContainer, TerminatedContainer
from conformance.faults.fault import Fault
from conformance.faults.gpu import (
    DriverVersionMismatch,
    FailingNvmlCall,
    GpuLost,
    HungNvmlCall,
    UncorrectableEcc,
    XidEvent,
)
from conformance.faults.hardware import DriverRestart, GpusVanish, ModuleUnloaded

__all__ = [
    "CollidingPorts",
    "DeletedPod",
    "DeletedSecret",
    "DriverRestart",
    "DriverVersionMismatch",
    "FailingNvmlCall",
    "Fault",
    "GpuLost",
    "GpusVanish",
    "HungNvmlCall",
    "InertNodeLabel",
    "KilledContainer",
    "MissingSecret",
    "ModuleUnloaded",
    "RefusedWrites",
    "SpecEdit",
    "TerminatedContainer",
    "UncorrectableEcc",
    "XidEvent",
]
