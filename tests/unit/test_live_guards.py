from types import SimpleNamespace

import pytest

from conformance.errors import MissingCapability
from conformance.targets.installed.operand import Operand
from tests.records import state_of
from tests.shapes import EXPORTER, node, operated, taint


def test_a_pod_that_is_older_than_its_nodes_taint_is_not_killed():
    timeline = SimpleNamespace(state=state_of(*operated(node(), node(name="gpu-2", taints=[taint()]))))
    exporter = Operand("the exporter", {"app": EXPORTER}, SimpleNamespace(namespace="gpu-operator", nodes=[]), timeline)
    exporter.require_return(["gpu-1"])
    with pytest.raises(MissingCapability, match="gpu-2 would not return"):
        exporter.require_return(["gpu-1", "gpu-2"])
