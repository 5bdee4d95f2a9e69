"""`dcgmi discovery -l`, and the connection to a hostengine that the exporter uses too."""

import json
import socket
import sys
from typing import Any

_EXIT_NO_CONNECTION = 235


class Connection:
    def __init__(self, address: str) -> None:
        host, _, port = address.partition(":")
        self._stream = socket.create_connection((host, int(port or 5555)), timeout=5).makefile("rwb")

    def gpus(self) -> list[dict[str, Any]]:
        self._stream.write(b"gpus\n")
        self._stream.flush()
        answer = self._stream.readline()
        if not answer:
            raise ConnectionError("the hostengine closed the connection")
        gpus: list[dict[str, Any]] = json.loads(answer)
        return gpus


def main() -> None:
    if sys.argv[1:] not in (["discovery", "-l"], ["discovery", "--list"]):
        sys.exit("this stand-in only knows `dcgmi discovery -l`")
    try:
        gpus = Connection("127.0.0.1").gpus()
    except OSError as error:
        print(f"Error: cannot connect to the hostengine: {error}")
        sys.exit(_EXIT_NO_CONNECTION)
    # One write, so that `grep -q` closing the pipe after the first line cannot fail it.
    heading = f"{len(gpus)} GPU{'' if len(gpus) == 1 else 's'} found (Active).\n"
    sys.stdout.write(heading + "".join(f"| {gpu['index']} | {gpu['name']} | {gpu['uuid']} |\n" for gpu in gpus))


if __name__ == "__main__":
    main()
