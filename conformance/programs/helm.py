"""Runs Helm, apart from the user's own Helm and Kubernetes settings."""

import subprocess
import tempfile
from collections.abc import Sequence

from conformance.programs.catalog import helm


def run_helm(arguments: Sequence[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as home:
        command = [str(helm()), *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", env={"HOME": home})
