"""A user's Python file of scenarios."""

import hashlib
import sys
import traceback
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from conformance.errors import UsageError
from conformance.runner.cases import Case, cases_of
from conformance.yaml_files import read_content


def cases_in(file: Path) -> list[Case]:
    module = imported(file)
    cases = [replace(case, module=str(file)) for test in vars(module).values() for case in cases_of(test)]
    if not cases:
        raise UsageError(f"{file} has no scenario; put `@scenario(ID)` on a function, as `gpu-conformance new` does")
    for name in (name for name, count in Counter(case.id for case in cases).items() if count > 1):
        raise UsageError(f"{file} has the scenario id {name} twice; rename one, or use `cases` for parameters")
    return cases


def imported(file: Path) -> ModuleType:
    """Whatever the file is called, it hides no other module. It can import those beside it."""
    source = read_content(file)
    name = f"scenario_file_{hashlib.sha256(bytes(file) + source).hexdigest()[:16]}"
    if name in sys.modules:
        return sys.modules[name]
    module = sys.modules[name] = ModuleType(name)  # dataclasses look their module up there
    module.__file__ = str(file)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    try:
        exec(compile(source, str(file), "exec"), vars(module))  # cached bytecode could miss an edit within a second
    except BaseException as error:  # sys.exit and pytest.skip are no Exception
        del sys.modules[name]
        if isinstance(error, KeyboardInterrupt):
            raise
        raise UsageError(f"{_place(file, error)}: it does not import ({_reason(error)}); correct the file") from error
    return module


def _place(file: Path, error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    return f"{file}, line {line}" if line else str(file)


def _reason(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:300]
