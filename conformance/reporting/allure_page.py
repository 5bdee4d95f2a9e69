"""Allure's report as one HTML file that makes no request."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from conformance.data import data_path
from conformance.errors import UsageError
from conformance.programs.cache import announce, cached
from conformance.programs.catalog import node_js
from conformance.reporting.overview import overview
from conformance.reporting.own_files import allure_results_in
from conformance.reporting.results import Run
from conformance.reporting.run_folder import RunFolder

_PACKAGE = "allure@3.18.0"
# Allure adds these even when told not to.
_ANALYTICS = re.compile(
    r"<script[^>]*googletagmanager[^>]*>\s*</script>|<script>\s*window\.dataLayer.*?</script>", re.DOTALL
)
_NO_REQUESTS = (
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'unsafe-inline' 'unsafe-eval' data: blob:\">"
)


def allure_program() -> Path:
    def install(folder: Path) -> None:
        announce(f"fetching {_PACKAGE} from npm")
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--no-update-notifier"]
        if problem := _run_node(
            ["npm", "install", *options, f"--prefix={folder}", f"--cache={folder}/.npm", _PACKAGE], folder
        ):
            raise UsageError(f"cannot fetch {_PACKAGE} ({problem}); check the network, or set npm_config_registry")

    return cached("allure", [_PACKAGE], install) / "node_modules/.bin/allure"


def write_page(folder: RunFolder, run: Run, bug_reports: Mapping[str, str]) -> None:
    configuration = json.loads(data_path("reports/allurerc.json").read_text())
    configuration["name"] = re.sub(r"[^\w ():.-]", " ", f"gpu-conformance: {run.subject}")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "allurerc.json").write_text(json.dumps(configuration | {"output": f"{scratch}/page"}))
        Path(scratch, "results").mkdir()
        for file in allure_results_in(folder.allure_results):
            shutil.copy(file, Path(scratch, "results"))
        problem = _run_node([str(allure_program()), "generate", "results"], Path(scratch))
        made = Path(scratch, "page/index.html")
        if problem or not made.exists():
            raise UsageError(f"Allure made no page ({problem}); try `gpu-conformance report {folder.path}`")
        content = _ANALYTICS.sub("", made.read_text(encoding="utf-8"))
    content = content.replace("<head>", f"<head>{_NO_REQUESTS}", 1)
    content = content.replace("<body>", f"<body>{overview(run, folder, bug_reports)}", 1)
    folder.page.write_text(content, encoding="utf-8")


def _run_node(command: list[str], folder: Path) -> str:
    """Return what went wrong, or nothing."""
    environment = os.environ | {"PATH": f"{node_js()}/bin:{os.defpath}", "ALLURE_NO_ANALYTICS": "true", "NO_COLOR": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return (" ".join(done.stderr.split())[-300:] or f"exit status {done.returncode}") if done.returncode else ""
