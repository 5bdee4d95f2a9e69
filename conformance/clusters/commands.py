"""Running the programs that a cluster is driven with. Their failure is ours, never the target's."""

import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from conformance.errors import Inconclusive

Command = Sequence[str | Path]


def output_of(
    command: Command, title: str, stdin: str = "", env: Mapping[str, str] | None = None, seconds: float = 60
) -> str:
    try:
        done = subprocess.run(
            command, input=stdin, capture_output=True, encoding="utf-8", errors="replace", env=env, timeout=seconds
        )
    except subprocess.TimeoutExpired as error:
        raise Inconclusive(f"{title} hung for {seconds:.0f} s") from error
    except OSError as error:
        raise Inconclusive(f"{title} failed: {error}") from error
    if done.returncode:
        failure = Inconclusive(f"{title} failed: {done.stderr.strip()[-500:]}")
        failure.logs = {Path(command[0]).name: done.stdout + done.stderr}
        raise failure
    return done.stdout


def feed(
    command: Command, title: str, write: Callable[[IO[bytes]], object], env: Mapping[str, str] | None = None
) -> None:
    """Run a command while `write` fills its standard input."""
    with tempfile.TemporaryFile("w+") as output:
        reader = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=env)
        assert reader.stdin
        with suppress(BrokenPipeError), reader.stdin:
            write(reader.stdin)
        if reader.wait():
            output.seek(0)
            raise Inconclusive(f"{title} failed: {output.read()[-500:].strip()}")
