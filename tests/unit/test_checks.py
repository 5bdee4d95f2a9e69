"""The statements that scenarios make, on the near misses that a real cluster rarely shows."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.clusters.cluster import NAMESPACE
from conformance.faults.undo import patch_between
from conformance.targets.installed.operand import Operand
from conformance.targets.installed.resources import Resource
from conformance.targets.setups import Feature
from tests.records import container, driver_resource, pod, state_of

DRIVER = Resource(Feature.NVIDIA_DRIVER, cluster=None, timeline=None)


def operand(*pods):
    cluster, timeline = SimpleNamespace(nodes=["node"], namespace=NAMESPACE), SimpleNamespace(state=state_of(*pods))
    return Operand("the operand", {"app": "operand"}, cluster, timeline)


def holds(check, *objects):
    return check.look(state_of(*objects)).holds


def test_a_state_that_contradicts_the_conditions_is_neither_ready_nor_not_ready():
    stale = driver_resource("ready", error="no Secret")
    assert not holds(DRIVER.is_ready | DRIVER.is_not_ready, stale)
    assert holds(DRIVER.is_ready, driver_resource("ready"))
    assert holds(DRIVER.is_not_ready, driver_resource("notReady", error="no Secret"))


@pytest.mark.parametrize(("message", "names_it"), [("port 8080 is taken", True), (":8080", True), ("18080", False)])
def test_an_error_must_name_the_very_port(message, names_it):
    assert holds(DRIVER.refuses(mentioning=8080), driver_resource("notReady", message)) == names_it


def test_no_pods_is_not_running_and_not_stable():
    assert not holds(operand().is_running)
    assert not holds(operand().keeps_running())


@pytest.mark.parametrize(
    "later",
    [pod("a", container(run="second", restarts=1)), pod("a", container(exit_code=0)), pod("b", container())],
    ids=["restarted", "stopped", "replaced"],
)
def test_keeps_running_notices(later):
    check = operand(pod("a", container())).keeps_running()
    assert holds(check, pod("a", container()))
    assert not holds(check, later)


def test_only_a_new_failure_is_a_crash():
    crashes = operand(pod("a", container(exit_code=1))).crashes()
    assert not holds(crashes, pod("a", container(exit_code=1)))
    assert not holds(crashes, pod("a", container(run="second", exit_code=0)))
    assert holds(crashes, pod("a", container(run="second", exit_code=1)))


def test_a_killed_container_counts_as_restarted_only_once_it_runs_again():
    restarted = operand(pod("a", container())).is_restarted()
    assert not holds(restarted, pod("a", container(exit_code=137)))
    assert holds(restarted, pod("a", container(run="second")))


def patched(target, patch):
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    kept = {key: value for key, value in target.items() if key not in patch}
    return kept | {key: patched(target.get(key), value) for key, value in patch.items() if value is not None}


values = st.recursive(st.integers(0, 2) | st.just([1]), lambda inner: st.dictionaries(st.sampled_from("abc"), inner))
specs = st.dictionaries(st.sampled_from("abc"), values)


@given(specs, specs)
def test_an_edit_is_undone_exactly(edited, original):
    assert patched(edited, patch_between(edited, original)) == original
