import json
import os

import pytest

from conformance.cli.catalog import all_cases, profiles_of, select
from conformance.cli.main import main
from conformance.targets.sources.reference import known_defects
from tests.support import ROOT, command

REAL = ["run", "--provider", "embedded", "--target", "gpu-operator", "--checkout", "checkout", "--binaries"]
REFERENCE = ["run", "--target", "reference"]
EXECUTABLES = {
    "macos": b"\xcf\xfa\xed\xfe" + bytes(40),
    "riscv": b"\x7fELF" + bytes(14) + (243).to_bytes(2, "little"),
    "script": b"#!/bin/sh\n",
}


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPU_CONFORMANCE_STATE", str(tmp_path / "state"))
    for folder in ("checkout/deployments/gpu-operator", "checkout/assets", *EXECUTABLES):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "checkout/deployments/gpu-operator/Chart.yaml").touch()
    for folder, content in EXECUTABLES.items():
        (tmp_path / folder / "gpu-operator").write_bytes(content)
    (tmp_path / "broken.yaml").write_text("a: 1\n b: 2\n")


def assert_refused(arguments, remedy, capsys):
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert remedy in line
    assert not os.path.exists("reports")


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ([], "--help"),
        (["run"], "add --target"),
        (["run", "--target", "gpu-operator"], "--checkout DIR"),
        (["run", "--target", "gpu-operator", "--checkout", "nowhere", "--binaries", "macos"], "root of a NVIDIA"),
        ([*REAL, "nowhere"], "folder that holds the built executable"),
        ([*REAL, "macos"], "built for macOS; build it with GOOS=linux"),
        ([*REAL, "riscv"], "built for linux/riscv64"),
        ([*REAL, "script"], "not a compiled program"),
        ([*REFERENCE, "secret-rety"], "did you mean secret-retry?"),
        ([*REFERENCE, "--profile", "sedes"], "seeds"),
        ([*REFERENCE, "--defect", "none"], "no-secret-retry"),
        ([*REFERENCE, "--values", "broken.yaml"], "line 2: invalid YAML"),
        ([*REFERENCE, "--values", "absent.yaml"], "check the path"),
        ([*REFERENCE, "--gpu-profile", "broken.yaml"], "invalid YAML"),
        ([*REFERENCE, "-n", "0"], "1 to 64"),
        ([*REFERENCE, "--image", "oprator=a"], "use one of operator, driver"),
        ([*REFERENCE, "--mirror", "a"], "FROM=TO"),
        ([*REFERENCE, "--config", "broken.yaml"], "line 2"),
        ([*REFERENCE, "--provider", "embedded", "--kubernetes", "1.33"], "--provider kind"),
        ([*REFERENCE, "--kubernetes", "latest"], "1.34"),
        ([*REFERENCE, "--keep", "-n", "2"], "leave out -n"),
        ([*REFERENCE, "absent.yaml"], "check the path"),
        (["run", "--target", "gpu-operator", "--chart", "./nowhere"], "give its folder"),
        (["run", "--target", "gpu-operator", "--version", "1", "--checkout", "checkout"], "needs one of"),
        (["run", "--reuse"], "gpu-conformance up"),
        (["recover"], "gpu-conformance up"),
        (["explain", "\x1b[2J\nx"], "gpu-conformance list"),
        (["report", "checkout"], "--out folder of a run"),
    ],
)
def test_wrong_usage_gets_one_line_with_the_remedy(arguments, remedy, capsys):
    assert_refused(arguments, remedy, capsys)


def test_lack_of_root_gets_one_line_with_the_remedy(monkeypatch, capsys):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert_refused([*REFERENCE, "--provider", "embedded"], "sudo", capsys)


def test_an_id_selects_its_cases_and_a_glob_several():
    assert [case.id for case in select(["secret-retry"])] == ["secret-retry/new", "secret-retry/ready"]
    assert [case.id for case in select(["secret-*/ready"])] == ["secret-retry/ready", "secret-status/ready"]


def test_an_upstream_issue_number_selects_its_scenarios():
    secrets = {"secret-retry", "secret-status", "secret-deleted", "live-missing-secret"}
    assert {case.scenario_id for case in select(["3208"])} == secrets
    assert [case.id for case in select(["2259"])] == ["history/driver-replaced"]


def test_doctor_names_what_is_missing(tmp_path):
    done = command("doctor", "--provider=kind", env=os.environ | {"PATH": str(tmp_path)})
    assert done.returncode == 2
    assert "missing Docker: kind needs Docker; install it" in done.stdout
    assert [line[8:].partition(":")[0] for line in done.stdout.splitlines()] == [
        "Docker",
        "kind",
        "root",
        "namespaces",
        "inotify limits",
        "memory",
        "disk",
    ]


def test_the_seeds_profile_is_required_throughout(capsys):
    assert main(["list", "--json", "--profile", "seeds"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert listed[0]["id"] == "install-ready"
    assert {each["level"] for each in listed} == {"required"}


def test_core_is_another_name_for_seeds():
    assert select([], "core, dra") == select([], "seeds,dra")
    assert profiles_of(["core"])["core"] == profiles_of(["seeds"])["seeds"]


def test_explain_gives_the_claim_the_link_and_the_defect(capsys):
    assert main(["explain", "secret-retry"]) == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("MUST proceed", "gpu-operator/issues/3208", "no-secret-retry"))


def test_every_scenario_of_the_seeds_has_a_defect_that_fails_it():
    failing = {defect["fails"].partition("/")[0] for defect in known_defects().values()} - {"explore"}
    beyond_the_seeds = {"chart-upgrade", "selector-overrides", "dra-claims", "dra-late-gpus", "dra-gpu-xid"}
    beyond_the_seeds |= {"rehearsal", "rehearsal-move"}
    assert (
        failing
        == {case.scenario_id for case in all_cases() if not (case.needs_schemas or case.existing)} - beyond_the_seeds
    )


def test_the_catalogue_is_current():
    assert (ROOT / "docs/catalogue.md").read_text() == command("list", "--markdown").stdout, "run `make catalogue`"


def test_listing_imports_none_of_the_slow_libraries():
    imported = command("list", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    names = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "conformance.runner.cases" in names
    assert names.isdisjoint({"pytest", "kubernetes", "urllib3", "chaoslib"})
