"""`config-manager`: links the configuration that the node's label names, and signals the program that reads it."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from conformance.gpus.sharing import CONFIG_LABEL
from mocks.operands.lifetime import exit_on_sigterm
from mocks.operands.own_node import OwnNode, required

_PROCESSES = Path("/proc/.real")


def chosen_file(name: str) -> Path:
    folder = Path(required("CONFIG_FILE_SRCDIR"))
    names = [file.name for file in folder.iterdir() if file.is_file()] if folder.is_dir() else []
    if not names:
        sys.exit(f"there are no configurations in {folder}")
    if name := name or os.environ.get("DEFAULT_CONFIG", ""):
        return folder / name if name in names else sys.exit(f"the configuration {name} does not exist")
    fallbacks = {"named": folder / "default"} if "default" in names else {}
    fallbacks |= ({} if names[1:] else {"single": folder / names[0]}) | {"empty": Path(os.devnull)}
    usable = (fallbacks[way] for way in os.environ.get("FALLBACK_STRATEGIES", "").split(",") if way in fallbacks)
    return next(usable, None) or sys.exit("no configuration is named, and there is no fallback")


def send_signal(program: str) -> None:
    """As the real one, it knows a process by the exact first word of its command line."""
    for process in _PROCESSES.glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_bytes().partition(b"\0")[0] == program.encode():
                return os.kill(int(process.name), int(os.environ.get("SIGNAL", 1)))
    sys.exit(f"no process is called {program}")


def main() -> None:
    exit_on_sigterm()
    link = Path(required("CONFIG_FILE_DST"))
    for name in OwnNode().values_of(os.environ.get("NODE_LABEL", CONFIG_LABEL)):
        file = chosen_file(name)
        if not (link.exists() and link.resolve() == file.resolve()):
            link.unlink(missing_ok=True)
            link.symlink_to(file)
            print(f"linked {file}")
            if os.environ.get("SEND_SIGNAL", "true") == "true":
                send_signal(os.environ.get("PROCESS_TO_SIGNAL", "nvidia-device-plugin"))
        if os.environ.get("ONESHOT") == "true":
            return


if __name__ == "__main__":
    main()
