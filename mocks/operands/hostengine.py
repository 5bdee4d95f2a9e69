"""`nv-hostengine`: answers each line on port 5555 with its GPUs as JSON. The protocol is our own."""

import json
import socketserver
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from mocks.operands.lifetime import exit_on_sigterm
from mocks.operands.nvml import Nvml, NvmlError

PORT = 5555


class Engine:
    """Looks for GPUs once. Without NVML it runs on, and sees none until it is restarted."""

    def __init__(self) -> None:
        self._discovered: set[str] = set()
        self._mig: dict[str, list[str]] = {}
        try:
            self._nvml = Nvml()
            self._discovered = {gpu.uuid for gpu in self._nvml.gpus()}
            with suppress(NvmlError):
                self._mig = {gpu.uuid: [device.uuid for device in gpu.mig or ()] for gpu in self._nvml.layout()}
        except NvmlError as error:
            print(f"cannot use NVML: {error}")
        print(f"started with {len(self._discovered)} GPUs")

    def gpus(self) -> list[dict[str, Any]]:
        answering = self._nvml.answering_gpus() if self._discovered else []
        return [asdict(gpu) | {"mig": self._mig.get(gpu.uuid, [])} for gpu in answering if gpu.uuid in self._discovered]


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def handle_error(self, request: object, client_address: object) -> None:
        """A TCP probe resets its connection, which is no error."""


def main() -> None:
    exit_on_sigterm()
    engine = Engine()

    class Session(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            for _ in self.rfile:
                self.wfile.write(json.dumps(engine.gpus()).encode() + b"\n")

    _Server(("", PORT), Session).serve_forever()


if __name__ == "__main__":
    main()
