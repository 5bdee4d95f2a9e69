"""The steps of a case. A scenario reads like its bug report, so they are its own code."""

import ast
import inspect
import sys
import textwrap
from pathlib import Path
from typing import Any

from conformance.runner.cases import Case, rows_of


def steps_of(case: Case) -> str:
    """Of a built-in scenario with the helpers beside it that it calls, or else the user's file."""
    if case.file or case.module:
        return Path(case.file or case.module).read_text(errors="replace").strip()
    test, _ = _test_of(case)
    lines = inspect.getsource(sys.modules[test.__module__]).splitlines()
    functions = {node.name: node for node in ast.parse("\n".join(lines)).body if isinstance(node, ast.FunctionDef)}
    own = functions[test.__name__]
    body = own.body[bool(ast.get_docstring(own)) :]
    called = [node.id for statement in body for node in ast.walk(statement) if isinstance(node, ast.Name)]
    helpers = [functions[name] for name in dict.fromkeys(called) if name in functions]
    spans = [(body[0].lineno, own.end_lineno), *((helper.lineno, helper.end_lineno) for helper in helpers)]
    return "\n\n".join(textwrap.dedent("\n".join(lines[first - 1 : last])) for first, last in spans)


def arguments_of(case: Case) -> str:
    """Its row in the scenario's table, as written. A computed row has only its values."""
    if case.file or case.module:
        return ""
    test, arguments = _test_of(case)
    if not arguments:
        return ""
    module = ast.parse(inspect.getsource(sys.modules[test.__module__]))
    own = next(node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == test.__name__)
    named = {node.id for decorator in own.decorator_list for node in ast.walk(decorator) if isinstance(node, ast.Name)}
    tables = [node for node in module.body if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in named]
    for table in (node for place in [*own.decorator_list, *tables] for node in ast.walk(place)):
        for key, row in zip(table.keys, table.values, strict=True) if isinstance(table, ast.Dict) else ():
            if isinstance(key, ast.Constant) and key.value == case.id.partition("/")[2]:
                return ast.unparse(row)
    shown = {name: getattr(value, "__name__", None) or repr(value) for name, value in arguments.items()}
    return ", ".join(f"{name}={value}" for name, value in shown.items() if " at 0x" not in value)


def _test_of(case: Case) -> tuple[Any, dict[str, Any]]:
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("conformance.scenarios.")]
    tests = (test for module in modules for test in vars(module).values())
    return next((test, arguments) for test in tests for row, arguments in rows_of(test) if row.id == case.id)
