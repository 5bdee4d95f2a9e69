"""Ways to break things. Each is a context manager that heals on the way out."""

from conformance.faults.admission import HeldRollout, RefusedWrites
from conformance.faults.budgets import BlockedDrain
from conformance.faults.configuration import (
    CollidingPorts,
    DeletedSecret,
    InertNodeLabel,
    MissingSecret,
    SpecEdit,
    UnpullableImage,
)
from conformance.faults.containers import DeletedPod, KilledContainer, PausedContainer, TerminatedContainer
from conformance.faults.creation import CreatedObject
from conformance.faults.fault import Fault
from conformance.faults.gpu import (
    DriverVersionMismatch,
    FailingNvmlCall,
    GpuLost,
    HungNvmlCall,
    UncorrectableEcc,
    XidEvent,
)
from conformance.faults.hardware import DriverNeverLoads, DriverRestart, GpusVanish, ModuleUnloaded, SlowDriver
from conformance.faults.live import DriverWithoutSecret, KilledPod, ReplacedDriver, RestartedContainer
from conformance.faults.nodes import (
    AddedNode,
    KubeletRestart,
    NodeCutOff,
    NodeReboot,
    RelabelledNode,
    RemovedNode,
    TaintedNode,
)
from conformance.faults.objects import DeletedObject, EditedObject, ExtraDriver
from conformance.faults.operations import Operation
from conformance.faults.permissions import RevokedPermission
from conformance.faults.pods import BrokenPods
from conformance.faults.proxy import ApiOutage, DroppedWatches, HeldWatch, KilledTarget, RefusedWrite
from conformance.faults.releases import HelmUninstall, HelmUpgrade
from conformance.faults.workloads import BusyGpus

__all__ = [
    "AddedNode",
    "ApiOutage",
    "BlockedDrain",
    "BrokenPods",
    "BusyGpus",
    "CollidingPorts",
    "CreatedObject",
    "DeletedObject",
    "DeletedPod",
    "DeletedSecret",
    "DriverNeverLoads",
    "DriverRestart",
    "DriverVersionMismatch",
    "DriverWithoutSecret",
    "DroppedWatches",
    "EditedObject",
    "ExtraDriver",
    "FailingNvmlCall",
    "Fault",
    "GpuLost",
    "GpusVanish",
    "HeldRollout",
    "HeldWatch",
    "HelmUninstall",
    "HelmUpgrade",
    "HungNvmlCall",
    "InertNodeLabel",
    "KilledContainer",
    "KilledPod",
    "KilledTarget",
    "KubeletRestart",
    "MissingSecret",
    "ModuleUnloaded",
    "NodeCutOff",
    "NodeReboot",
    "Operation",
    "PausedContainer",
    "RefusedWrite",
    "RefusedWrites",
    "RelabelledNode",
    "RemovedNode",
    "ReplacedDriver",
    "RestartedContainer",
    "RevokedPermission",
    "SlowDriver",
    "SpecEdit",
    "TaintedNode",
    "TerminatedContainer",
    "UncorrectableEcc",
    "UnpullableImage",
    "XidEvent",
]
