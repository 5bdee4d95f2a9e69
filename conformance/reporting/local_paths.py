"""Takes this machine's paths out of what is meant for others."""

import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from conformance.programs.cache import cache_root, state_root
from conformance.reporting.results import Run

_PLACES = ("checkout", "binaries", "dra-checkout", "chart", "upgrade-from")


def words_of(command: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(command)
    return []


def without_local_paths(text: str, run: Run, commands: Iterable[str], out: Path) -> str:
    """A folder becomes a name such as CHECKOUT, and a file loses its folder."""
    names = {str(Path.home()): "~", str(cache_root()): "CACHE", str(state_root()): "STATE", str(out.resolve()): "OUT"}
    given = [(f"--{key}", str(run.target.get(key, ""))) for key in _PLACES]
    given += [word.partition("=")[::2] for command in commands for word in words_of(command)]
    for flag, value in given:
        path, option = flag if flag.startswith("/") else re.sub(r"^[\w-]+=", "", value), flag.removeprefix("--")
        if path.startswith("/") and not option.startswith("set"):  # a chart value is a path on a node
            names[path] = option.upper().replace("-", "_") if option in _PLACES else PurePath(path).name
    names |= {path.replace("'", "'\"'\"'"): name for path, name in names.items()}  # as in a command
    paths = sorted((path for path in names if path.strip("/")), key=len, reverse=True)
    return re.sub(rf"(?<![\w.-])({'|'.join(map(re.escape, paths))})(?![\w-])", lambda found: names[found[1]], text)
