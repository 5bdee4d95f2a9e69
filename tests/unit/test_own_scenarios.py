"""A user's own files: writing them with `new`, and selecting them."""

import shlex
import subprocess
import sys

import pytest

from conformance.cli.catalog import profiles_of, select
from conformance.cli.main import main
from conformance.errors import UsageError
from tests.support import ROOT, command, results_in

HEAD = "from conformance.fixtures import scenario\n"
TWO_CASES = HEAD + '@scenario("own", cases={"a": {}, "b": {}}, profiles=["site"])\ndef check():\n    assert 1 == 2\n'
# These scenarios ask for no `operator`, so no cluster starts.
TARGET = ["--target=reference", "--provider=simulated"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])


def ids(*patterns, profile=None):
    return [case.id for case in select(patterns, profile)]


@pytest.mark.parametrize(
    ("name", "case"),
    [("My idea", "my-idea"), ("test_7.py", "7"), ("-a.yaml", "plan/a"), ("a.json", "experiment/a")],
)
def test_new_writes_what_its_command_selects_and_overwrites_nothing(capsys, name, case):
    assert main(["new", "--", name]) == 0
    run = shlex.split(capsys.readouterr().out.splitlines()[1])
    assert (run[:2], run[2].startswith("-"), ids(run[2])) == (["gpu-conformance", "run"], False, [case])
    assert (main(["new", "--", name]), "exists" in capsys.readouterr().err) == (2, True)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("secret-retry", "has the id"), ("a.txt", "unknown ending"), ("no/a.py", "cannot write"), (".", "of a file")],
)
def test_new_refuses_a_name_that_would_not_run(tmp_path, capsys, name, cause):
    assert (main(["new", name]), cause in capsys.readouterr().err, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + "def (:\n", r"line 2: it does not import \(SyntaxError"),
        (HEAD + "\nimport absent\n", "line 3: .*No module named 'absent'"),
        ("raise SystemExit", "line 1: .*SystemExit"),
        (HEAD + '@scenario("A b")\ndef test(): ...', "line 2: .*lower-case words"),
        ("def test(): ...", "has no scenario"),
        (TWO_CASES.replace('"own"', '"secret-retry"'), "reuses the suite's id secret-retry"),
        (TWO_CASES.replace('"own"', '"invariant"'), "reuses the suite's id invariant"),
        (TWO_CASES + TWO_CASES.replace("check", "other"), "own/a twice"),
    ],
)
def test_a_wrong_file_gets_its_cause(tmp_path, text, cause):
    (tmp_path / "own.py").write_text(text)
    with pytest.raises(UsageError, match=rf"own\.py.*{cause}"):
        select(["own.py"])


def test_a_file_is_selected_whole_in_part_by_its_profile_or_beside_others(tmp_path):
    for name in ("own.py", "copy.py"):
        (tmp_path / name).write_text(TWO_CASES.replace("\n", "\r\n"), "utf-8-sig")
    assert ids("own.py", "./own.py::own/a") == ids("own.py", profile="site") == ["own/a", "own/b"]
    assert ids("own.py::*/b", "secret-retry/new") == ["secret-retry/new", "own/b"]
    assert profiles_of(["site"], select(["own.py"])) == {"site": {"own/a": "required", "own/b": "required"}}
    for patterns, cause in ((["own.py::c"], "it has own/a"), (["own.py", "copy.py"], "two files"), (["no.py"], "path")):
        with pytest.raises(UsageError, match=cause):
            select(patterns)


def test_run_judges_files_with_waivers_and_says_how_to_repeat_a_case(tmp_path):
    (tmp_path / "a b").mkdir()
    (tmp_path / "a b/json.py").write_text(f"import beside\n{TWO_CASES}def test_no_scenario(): ...\n")
    (tmp_path / "a b/beside.py").touch()
    (tmp_path / "other.py").write_text(TWO_CASES.replace('"own"', '"other"'))
    (tmp_path / "waivers.yaml").write_text("waivers: [{scenario: 'o*', reason: known, expires: 2999-01-01}]")
    done = command("run", "a b/json.py", "other.py::other/a", *TARGET, "--waivers=waivers.yaml", "--out=out")
    results = results_in(tmp_path / "out")
    assert (done.returncode, sorted(results)) == (0, ["other/a", "own/a", "own/b"]), done.stdout + done.stderr
    assert "assert 1 == 2 does not hold" in results["own/b"]["message"]
    assert ids(shlex.split(results["own/b"]["command"])[2]) == ["own/b"]


def test_plain_pytest_names_the_file_too(tmp_path):
    (tmp_path / "test_own.py").write_text(TWO_CASES)
    done = subprocess.run([sys.executable, "-m", "pytest", *TARGET, "--out=out"], capture_output=True, text=True)
    assert f"Repeat with: gpu-conformance run {tmp_path}/test_own.py::own/a " in done.stdout


@pytest.mark.parametrize("plan", sorted((ROOT / "plans").iterdir()), ids=lambda plan: plan.name)
def test_a_shipped_plan_is_short_and_found_from_any_folder(plan):
    assert (ids(f"plans/{plan.name}"), len(plan.read_text().splitlines()) <= 20) == ([f"plan/{plan.stem}"], True)


def test_list_and_explain_take_a_file(tmp_path, capsys):
    assert main(["new", file := str(tmp_path / "listed.py")]) == 0
    capsys.readouterr()
    assert (main(["list", file]), capsys.readouterr().out.split()[4:]) == (0, ["listed", "required"])
    assert (main(["explain", file]), "DeletedPod" in capsys.readouterr().out) == (0, True)
