import os
import subprocess
import sys
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from conformance.programs.cache import fingerprint
from tests.support import ROOT, command


def test_every_dependency_is_a_range_that_holds_its_pin():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line]
    pins = {canonicalize_name(name): version for name, version in lines}
    for requirement in map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["dev"]]):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier and "==" not in str(requirement)


def test_an_installed_copy_carries_its_data_and_works_outside_the_checkout(tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"--target={tmp_path}/site", ROOT]
    subprocess.run(install, check=True)
    for data in ("mocks", "clusters", "experiments", "reports/allurerc.json"):
        assert fingerprint([tmp_path / "site/conformance/_data" / data]) == fingerprint([ROOT / data])
    (tmp_path / "site/conformance/_data/experiments/gpus-vanish.yaml").rename(
        tmp_path / "site/conformance/_data/experiments/only-here.yaml"
    )
    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert "back on the bus" in command("explain", "experiments/only-here.yaml", cwd=tmp_path, env=installed).stdout
