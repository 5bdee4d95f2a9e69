"""Writing a file for the user, and naming it in a command."""

import shlex
from pathlib import Path

from conformance.errors import UsageError


def write_new(file: Path, text: str) -> None:
    try:
        output = file.open("x", encoding="utf-8")
    except FileExistsError as error:
        raise UsageError(f"{file} exists; remove it, or choose another name") from error
    except OSError as error:
        raise UsageError(f"cannot write {file} ({error.strerror}); choose another name or folder") from error
    try:
        with output:
            output.write(text)
    except OSError:  # half a plan may still be a valid one
        file.unlink()
        raise


def as_argument(file: Path) -> str:
    return shlex.quote(f"./{file}" if str(file).startswith("-") else str(file))
