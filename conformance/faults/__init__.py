"""Ways to break things. Each is a context manager that heals on the way out."""

from conformance.faults.configuration import CollidingPorts, DeletedSecret, InertNodeLabel, MissingSecret, SpecEdit
from conformance.faults.containers import DeletedPod, KilledContainer
from conformance.faults.fault import Fault
from conformance.faults.hardware import DriverRestart, GpusVanish, ModuleUnloaded

__all__ = [
    "CollidingPorts",
    "DeletedPod",
    "DeletedSecret",
    "DriverRestart",
    "Fault",
    "GpusVanish",
    "InertNodeLabel",
    "KilledContainer",
    "MissingSecret",
    "ModuleUnloaded",
    "SpecEdit",
]
