"""The stand-in for the driver manager follows the version that the chart names."""

import json
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from conformance.gpus.pauses import DEPLOY
from conformance.programs.architecture import Architecture
from conformance.targets.sources.checkout import operand_image
from mocks.operands import driver_manager

LABELS = {f"{DEPLOY}{operand}": "true" for operand in ("sandbox-validator", "device-plugin")}


@pytest.mark.parametrize(
    ("version", "paused"), [((0, 11, 0), [f"{DEPLOY}sandbox-validator"]), ((0, 12, 0), []), ((), [])]
)
def test_without_a_module_only_an_older_one_pauses_the_sandbox_operands(version, paused, monkeypatch):
    image = operand_image("driver-manager", [], None, Architecture.of_host(), version)
    variables = dict(pair.split("=", 1) for pair in json.loads(image.config)["config"]["Env"])
    monkeypatch.setattr(driver_manager, "os", SimpleNamespace(environ=variables))
    monkeypatch.setattr(driver_manager, "withdraw", Mock())
    seen = []
    node = SimpleNamespace(pause=lambda pause: seen.extend(pause.begun(LABELS)))
    driver_manager.clear_the_way(node, Mock(loaded=False), evicts=False)
    assert seen == paused
