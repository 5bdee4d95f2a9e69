"""Our scenarios use only what docs/writing-scenarios.md offers to anyone."""

import ast
import re
import sys
from contextlib import ExitStack

import pytest

from conformance import faults, fixtures
from tests.support import ROOT

PUBLIC = {module.__name__: module.__all__ for module in (faults, fixtures)}
TREES = {file.name: ast.parse(file.read_text()) for file in sorted((ROOT / "conformance/scenarios").glob("[a-z]*.py"))}
MANUAL = (ROOT / "docs/writing-scenarios.md").read_text()
DOCUMENTED = {word for code in re.findall(r"`([^`\n]+)`", MANUAL) for word in re.findall(r"\w+", code)}


def nodes(file, kind):
    return [node for node in ast.walk(TREES[file]) if isinstance(node, kind)]


@pytest.mark.parametrize("file", TREES)
def test_a_scenario_imports_only_public_names(file):
    imports = [(alias.name, "") for node in nodes(file, ast.Import) for alias in node.names]
    imports += [(node.module, alias.name) for node in nodes(file, ast.ImportFrom) for alias in node.names]
    assert [
        (module, name)
        for module, name in imports
        if name not in PUBLIC.get(module, ())
        and module not in ("conformance.scenarios.rows", "collections.abc", *sys.stdlib_module_names)
    ] == []


@pytest.mark.parametrize("file", TREES)
def test_a_scenario_uses_only_documented_attributes(file):
    of_python = {name for kind in (str, list, dict, ExitStack) for name in dir(kind)}
    of_rows = {"on", "fields"}
    assert {node.attr for node in nodes(file, ast.Attribute)} - DOCUMENTED - of_python - of_rows == set()


@pytest.mark.parametrize("module", PUBLIC)
def test_every_public_name_is_documented(module):
    operations = re.findall(r"`(\w+)`", (ROOT / "docs/operations.md").read_text())  # its table has every fault
    assert set(PUBLIC[module]) - DOCUMENTED - set(operations if module == faults.__name__ else ()) == set()
