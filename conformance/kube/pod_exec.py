"""`exec` over a WebSocket. The Kubernetes client's own sends only Authorization, so it cannot impersonate."""

import time
from contextlib import closing, suppress

from conformance.kube.kubeconfig import Connection

_PROTOCOL = "v4.channel.k8s.io"
_OUTPUT_CHANNELS = (b"\x01", b"\x02")  # a message's first byte: stdout and stderr


def output_of(connection: Connection, path: str, seconds: float) -> str:
    """What the command prints until it ends, or the time is over."""
    import websocket

    headers = [f"{name}: {value}" for name, value in [*connection.identity(), ("Sec-WebSocket-Protocol", _PROTOCOL)]]
    url, printed = "ws" + connection.settings.host.removeprefix("http") + path, b""
    options = connection.transport.websocket_options()
    with closing(websocket.create_connection(url, seconds, header=headers, **options)) as stream:
        deadline = time.monotonic() + seconds
        with suppress(websocket.WebSocketTimeoutException, websocket.WebSocketConnectionClosedException):
            while (left := deadline - time.monotonic()) > 0:
                stream.settimeout(left)
                opcode, message = stream.recv_data()
                if opcode == websocket.ABNF.OPCODE_CLOSE:
                    break
                if message[:1] in _OUTPUT_CHANNELS:
                    printed += message[1:]
    return printed.decode(errors="replace")
