"""Imports run down the layers of docs/architecture.md."""

import ast
import subprocess
import sys

import pytest

from tests.support import ROOT

LAYERS = [
    *("scenarios", "cli", "fixtures", "chaos", "explorer", "importer", "runner", "config", "reporting", "oracles"),
    *("invariants", "faults", "targets", "timeline", "clusters", "kube", "images", "programs"),
]


def imported_layers(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("conformance."))


@pytest.mark.parametrize("part", sorted(path.name for path in (ROOT / "conformance").glob("[a-z]*")))
def test_no_layer_imports_one_above_it(part):
    """What is in no layer, such as the errors and the masking, is below them all."""
    path, above = ROOT / "conformance" / part, LAYERS[: LAYERS.index(part)] if part in LAYERS else LAYERS
    files = [path] if path.suffix == ".py" else path.rglob("*.py")
    assert [(file.name, layer) for file in files for layer in imported_layers(file) if layer in above] == []


def test_the_manual_lists_the_layers_in_this_order():
    page = (ROOT / "docs/architecture.md").read_text()
    assert sorted(LAYERS, key=lambda layer: page.index(f"| `{layer}`")) == LAYERS


def test_the_runner_imports_no_pytest():
    modules = [f"conformance.runner.{file.stem}" for file in (ROOT / "conformance/runner").glob("[a-z]*.py")]
    script = f"import sys, {', '.join(modules)}; print(sorted(name for name in sys.modules if 'pytest' in name))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT) == "[]\n"
