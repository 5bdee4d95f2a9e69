"""Ties something that runs to its owner, through a keeper: a process that outlives the owner to clean up after it.

The keeper claims a folder and names it on standard output. The owner holds the other end of its standard input. When
that closes, even through `kill -9`, the keeper cleans up, but not while the folder is marked as kept.
"""

import json
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from conformance.clusters.claims import is_held, wait_for_release
from conformance.errors import Inconclusive

_KEPT = "kept"


class Lifeline:
    """The owner's side."""

    def __init__(self, folder: Path) -> None:
        """Take over from an owner that has kept the folder."""
        self.folder = folder
        self.greeting: dict[str, Any] = {}
        self._keeper: subprocess.Popen[bytes] | None = None

    @classmethod
    def start(cls, keeper_module: str, prefix: Sequence[str] = ()) -> "Lifeline":
        lifeline = cls(Path())
        lifeline._start([*prefix, sys.executable, "-P", "-m", keeper_module])
        return lifeline

    def proceed(self) -> None:
        assert self._keeper and self._keeper.stdin
        self._keeper.stdin.write(b"x")
        self._keeper.stdin.flush()

    def require_alive(self) -> bool:
        if self._keeper and self._keeper.poll() is not None:
            self._errors.seek(0)
            reasons = [line for line in self._errors.read().splitlines() if "Error" in line] or ["it was killed"]
            raise Inconclusive(f"the cluster stopped ({reasons[0]}); run `gpu-conformance doctor`")
        if not (self._keeper or is_held(self.folder)):
            raise Inconclusive("the kept cluster has stopped; run `gpu-conformance down`")
        return True

    def keep(self) -> None:
        (self.folder / _KEPT).touch()

    def cut(self) -> None:
        """Return once the keeper has cleaned up."""
        (self.folder / _KEPT).unlink(missing_ok=True)
        self.let_go()

    def let_go(self) -> None:
        """The same, unless it is kept."""
        if (self.folder / _KEPT).exists():
            return
        if keeper := self._keeper:
            self._keeper = None
            keeper.communicate()
            self._errors.close()
        wait_for_release(self.folder)

    def _start(self, command: Sequence[str]) -> None:
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        # A session of its own, because Ctrl-C is for the owner, who may still want evidence.
        self._keeper = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors, start_new_session=True
        )
        assert self._keeper.stdout
        if not (line := self._keeper.stdout.readline()):
            self._keeper.wait()
            self.require_alive()
        self.greeting = json.loads(line)
        self.folder = Path(self.greeting["folder"])


def clean_up_on_signals() -> None:
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(ending, lambda *_: sys.exit(1))


def greet(folder: Path, **details: object) -> None:
    print(json.dumps({"folder": str(folder), **details}), flush=True)


def outlast_owner(folder: Path, *other_endings: int) -> None:
    """The keeper's side: return when it is time to clean up, or when one of the descriptors becomes readable."""
    select.select([sys.stdin, *other_endings], [], [])
    while (folder / _KEPT).exists() and not select.select(other_endings, [], [], 0.2)[0]:
        pass
