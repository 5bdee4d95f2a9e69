"""What a release documented or stored still works. The samples are described in tests/released/README.md."""

import importlib
import inspect
import json
import re
import shutil
import tarfile
from dataclasses import replace

import pytest

from conformance.clusters.pools import NodePool
from conformance.config.config_file import read_config
from conformance.faults.undo import recover
from conformance.kube.api import SECRET
from conformance.reporting.waivers import read_waivers
from conformance.runner.kept import Kept, reserve
from conformance.targets.setups import NAMESPACE
from tests.support import ROOT, command, verdicts_in
from tests.unit.test_overlapping_faults import DRIVER, installation

RELEASED = ROOT / "tests/released"
INTERFACE = json.loads((RELEASED / "interface.json").read_text())


@pytest.mark.parametrize(("path", "arguments"), INTERFACE["names"].items(), ids=INTERFACE["names"])
def test_a_name_is_at_its_path_and_takes_its_arguments(path, arguments):
    module, name = path.split(":")
    found = getattr(importlib.import_module(module), name)
    now = inspect.signature(found).parameters.values() if callable(found) else []
    then = arguments.split()
    assert [each.name for each in now][: len(then)] == [each.rstrip("=") for each in then]
    assert {each.name for each in now if each.default is each.empty} <= set(then)


@pytest.mark.parametrize(("name", "flags"), INTERFACE["flags"].items(), ids=INTERFACE["flags"])
def test_a_command_has_its_flags(name, flags):
    done = command(name, "--help")
    assert (done.returncode, set(flags.split()) - set(re.findall(r"--[a-z-]+", done.stdout))) == (0, set())


def test_every_case_id_is_still_there():
    listed = json.loads(command("list", "--json").stdout)
    assert set(INTERFACE["cases"]) - {case for scenario in listed for case in scenario["cases"]} == set()


def test_a_bundle_verifies_and_its_timeline_is_judged_as_before():
    done = command("verify", RELEASED / "bundle.tar.gz")
    assert done.returncode == 1
    assert "no further offence" in done.stdout and "secret-status/ready failed" in done.stdout


def test_results_open_as_a_run_and_as_a_baseline(tmp_path):
    with tarfile.open(RELEASED / "bundle.tar.gz") as bundle:
        bundle.extractall(tmp_path / "old", filter="data")
    done = command("report", tmp_path / "old", "--out", tmp_path / "new", "--baseline", tmp_path / "old/results.json")
    assert (done.returncode, verdicts_in(tmp_path / "new")) == (0, {"secret-status/ready": "failed"}), done.stderr


def test_the_record_of_a_kept_cluster_is_saved_as_it_was_read(tmp_path, monkeypatch):
    monkeypatch.setenv("GPU_CONFORMANCE_STATE", str(tmp_path))
    reserve()
    record = shutil.copy(RELEASED / "cluster.json", tmp_path / "kept")
    (tmp_path / "kubeconfig").touch()
    Kept.load().save(tmp_path / "kubeconfig")
    with open(record) as saved:
        assert _includes(json.load(saved), json.loads((RELEASED / "cluster.json").read_text()))


def test_node_pools_survive_in_that_record(tmp_path, monkeypatch):
    monkeypatch.setenv("GPU_CONFORMANCE_STATE", str(tmp_path))
    reserve()
    shutil.copy(RELEASED / "cluster.json", tmp_path / "kept")
    (tmp_path / "kubeconfig").touch()
    kept, pools = Kept.load(), (NodePool(labels=("a=b",), taints=("c:NoSchedule",)),)
    kept = replace(kept, shape=replace(kept.shape, pools=pools), setup=replace(kept.setup, pools=pools))
    kept.save(tmp_path / "kubeconfig")
    assert Kept.load() == kept


def _includes(now, then):
    return all(_includes(now[key], value) for key, value in then.items()) if isinstance(then, dict) else now == then


def test_an_undo_record_is_carried_out():
    operator = installation({"secretEnv": "driver-env"})
    operator.api.create(SECRET, NAMESPACE, {"metadata": {"name": "driver-env"}})
    record = {"metadata": {"name": "undo"}, "stringData": {"record": (RELEASED / "undo.json").read_text()}}
    operator.api.create(SECRET, "kube-system", record | {"type": "gpu-conformance.invalid/undo"})
    assert recover(operator.cluster) == ["secretEnv names the missing Secret driver-env"]
    assert operator.api.get(DRIVER, "", "default")["spec"] == {"secretEnv": ""}
    assert not operator.api.find(SECRET, NAMESPACE, "driver-env")


def test_the_documented_configuration_and_waivers_are_read():
    options = read_config(RELEASED / "config.yaml")
    assert (options["version"], options["values"]) == ("v26.7.0", [str(RELEASED / "site.yaml")])
    assert [waiver.covers("secret-retry/ready") for waiver in read_waivers(str(RELEASED / "waivers.yaml"))] == [True]
