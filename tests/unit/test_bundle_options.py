"""`--about`, the saved provenance, the GPU models, and `report --bundle`."""

import json
import os
from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from conformance.cli.bundling import mock_hardware
from conformance.cli.main import main
from conformance.clusters.gpu_profile import GpuProfile
from conformance.errors import UsageError
from conformance.reporting.about import KEYS, read_about
from conformance.targets.nvidia.census import Census
from conformance.targets.nvidia.gpu_models import hardware_of
from tests.api_server import serving
from tests.bundles import ABOUT, PASSING, PROVENANCE, contents, saved
from tests.records import state_of
from tests.shapes import NAMESPACE, counted, dra, metrics, node, operated, resource_slice, whole
from tests.support import command

VERSIONS = {"cuda.driver-version.full": "580.65.06", "cuda.runtime-version.full": "13.0"}


def about_in(folder, text):
    (folder / "about.yaml").write_text(text)
    return folder / "about.yaml"


@pytest.mark.parametrize("version", ["2.10", "010", "2026-03-01", "1:30", "NO", "0x1F", "1_000", "1e3"])
def test_a_version_is_read_as_it_was_typed(tmp_path, version):
    text = ABOUT.replace("2.10", version).replace("organisation", "Organization")
    about = read_about(about_in(tmp_path, text))
    assert (about["version"], about["organisation"]) == (version, "Example Corp")


@given(st.fixed_dictionaries({key: st.text(min_size=1, max_size=60).filter(str.split) for key in KEYS}))
def test_any_text_is_read_back_as_one_line(tmp_path_factory, about):
    file = about_in(tmp_path_factory.getbasetemp(), yaml.safe_dump(about))
    assert read_about(file) == {key: " ".join(text.split()) for key, text in about.items()}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "has no organisation or product or version or contact"),
        (ABOUT + "vendor: x", "line 5: there is no key 'vendor'"),
        (ABOUT + "organization: x", "line 5: organisation is given twice"),
        (ABOUT.replace("2.10", ""), "line 3: make version a text"),
        (ABOUT.replace("2.10", "[1, 2]"), "line 3: make version a text"),
        (ABOUT.replace("2.10", "x" * 121), "1 to 120 characters"),
    ],
)
def test_a_bad_about_file_is_refused_with_its_line(tmp_path, text, complaint):
    with pytest.raises(UsageError, match=complaint):
        read_about(about_in(tmp_path, text))


def hardware(objects):
    state = state_of(*objects)
    state.namespace = NAMESPACE
    return [tuple(row.values()) for row in hardware_of(Census(state).served, state)]


def test_nodes_that_are_alike_share_a_row_and_shares_are_no_gpus():
    older = {"cuda.driver.major": 535, "cuda.driver.minor": 104, "cuda.driver.rev": "05"}
    older |= {"cuda.runtime.major": 12, "cuda.runtime.minor": 2}
    nodes = [
        node(labels=counted(8) | VERSIONS),
        node({"gpu": 32}, counted(8, 4, product="A100-SHARED") | VERSIONS, "gpu-2"),
        node({"gpu": 1}, counted(1, product="T4") | older, "gpu-3"),
        node({"gpu": 2}, name="gpu-4"),
    ]
    assert hardware(operated(*nodes)) == [
        ("A100", "580.65.06", "13.0", 2, "16"),
        ("", "", "", 1, "2"),
        ("T4", "535.104.05", "12.2", 1, "1"),
    ]


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_without_labels_the_resource_slices_tell(version):
    told = {"productName": {"string": "NVIDIA L40S"}, "driverVersion": {"version": "580.65.6"}}
    told |= {"cudaDriverVersion": {"version": "13.0.0"}}
    devices = [device | {"attributes": device["attributes"] | told} for device in whole(2)]
    assert hardware(dra(resource_slice(devices, version=version))) == [("NVIDIA L40S", "580.65.6", "13.0.0", 1, "2")]


def test_mock_gpus_are_told_by_their_profile():
    assert mock_hardware(GpuProfile.load("a100"), 2) == [
        {"model": "NVIDIA A100-SXM4-40GB", "driver": "580.65.06", "cuda": "13.0", "nodes": 2, "gpus": "16"}
    ]


def test_the_shards_of_a_run_become_one_bundle(tmp_path):
    with serving(*operated(node(labels=counted(8) | VERSIONS))) as server:
        server.proxy = lambda pod, query: (200, metrics(8))
        for number in (1, 2):
            where = ["--provider=existing", "--context=test", "--deadline=reaction=0.3", f"--out={number}"]
            env = os.environ | {"KUBECONFIG": str(server.kubeconfig(tmp_path))}
            assert command("run", *where, f"--shard={number}/2", env=env, cwd=tmp_path).returncode == 0
    about = f"--about={about_in(tmp_path, ABOUT)}"
    done = command("report", "2", "1", "--out=all", "--bundle=all.tar.gz", about, cwd=tmp_path)
    assert (done.returncode, "Profile health: conformant" in done.stdout) == (0, True), done
    answer = json.loads(command("verify", tmp_path / "all.tar.gz", "--json").stdout)
    assert (answer["status"], answer["about"]["version"], answer["mock_gpus"]) == ("conformant", "2.10", False)
    assert answer["hardware"] == [{"model": "A100", "driver": "580.65.06", "cuda": "13.0", "nodes": 1, "gpus": "8"}]
    assert answer["date"] == json.loads((tmp_path / "2/results.json").read_text())["environment"]["date"]
    assert set(answer["reproduce"].split()) == {"gpu-conformance", "run", "--profile=health", *where[:3]}
    assert "health" not in json.loads(contents(tmp_path / "all.tar.gz")["manifest.json"])["profiles_not_run"]
    again = command("report", "all", "--bundle=again.tar.gz", cwd=tmp_path)
    assert (again.returncode, "Profile health: conformant" in again.stdout) == (0, True), again
    half = command("report", "1", "--bundle=half.tar.gz", cwd=tmp_path)
    assert "Profile health: partial (health-" in half.stdout, half


def test_the_command_to_reproduce_has_the_waivers_of_the_gate_that_decided(tmp_path):
    saved(tmp_path / "out", provenance=PROVENANCE | {"waivers": ["earlier"]})
    options = [f"--out={tmp_path / 'new'}", f"--bundle={tmp_path / 'b.tgz'}", "--waivers=gpu-operator-v26.7.0"]
    assert main(["report", str(tmp_path / "out"), *options]) == 0
    manifest = json.loads(contents(tmp_path / "b.tgz")["manifest.json"])
    assert manifest["reproduce"] == PROVENANCE["reproduce"] + " --waivers=gpu-operator-v26.7.0"


@pytest.mark.parametrize(
    ("environment", "provenance", "complaint"),
    [
        ({"date": "of a later run in that folder"}, {}, "no provenance.json of its run"),
        ({}, {"profiles": {}}, "with --profile"),
        ({"rounds": 3}, {}, "no --repeat"),
        ({"fast": True}, {}, "real kubelets"),
        ({"provider": "simulated"}, {}, "real kubelets"),
        ({}, {"provenance_format": 2}, "has format 2; upgrade"),
        ({}, {"profiles": {"health": ["x"]}}, "is damaged"),
        ({}, {"mocked": None}, "is damaged"),
    ],
)
def test_a_run_that_cannot_be_bundled_is_refused_before_any_work(tmp_path, capsys, environment, provenance, complaint):
    saved(tmp_path / "out", replace(PASSING, environment=PASSING.environment | environment), PROVENANCE | provenance)
    status = main(["report", str(tmp_path / "out"), f"--out={tmp_path / 'new'}", f"--bundle={tmp_path / 'b.tgz'}"])
    assert (status, complaint in capsys.readouterr().err, os.listdir(tmp_path)) == (2, True, ["out"])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--anonymize"], "add --bundle"),
        (["--about=about.yaml"], "add --bundle"),
        (["--about=missing.yaml", "--bundle=b.tgz"], "cannot read"),
        (["--shard=1/2", "--bundle=b.tgz"], "the `report` that merges"),
        (["--bundle=out/provenance.json"], "where the reports go"),
        ([], "provenance.json is not from an earlier run"),
    ],
)
def test_a_mistake_is_refused_before_the_run_and_loses_nothing(tmp_path, monkeypatch, capsys, options, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/provenance.json").write_text("mine")
    with serving() as server:
        monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig(tmp_path)))
        assert main(["run", "--provider=existing", "--context=test", "--out=out", *options]) == 2
    assert complaint in capsys.readouterr().err
    assert (server.requests, (tmp_path / "out/provenance.json").read_text()) == ([], "mine")
