"""`exec` over a WebSocket. The Kubernetes client's own sends only Authorization, so it cannot impersonate."""

import ssl
import time
from contextlib import closing, suppress
from typing import Any

from conformance.kube.kubeconfig import Connection, proxy_of

_PROTOCOL = "v4.channel.k8s.io"
_OUTPUT_CHANNELS = (b"\x01", b"\x02")  # a message's first byte: stdout and stderr


def output_of(connection: Connection, path: str, seconds: float) -> str:
    """What the command prints until it ends, or the time is over."""
    import websocket
    from kubernetes.stream.ws_client import websocket_proxycare

    headers = [f"{name}: {value}" for name, value in [*connection.identity(), ("Sec-WebSocket-Protocol", _PROTOCOL)]]
    settings = connection.client.configuration
    url, printed = "ws" + settings.host.removeprefix("http") + path, b""
    proxy = websocket_proxycare({}, settings, url, None) if proxy_of(settings) else {}
    with closing(websocket.create_connection(url, seconds, header=headers, sslopt=_tls(settings), **proxy)) as stream:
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


def _tls(settings: Any) -> dict[str, Any]:
    files = {"ca_certs": settings.ssl_ca_cert, "certfile": settings.cert_file, "keyfile": settings.key_file}
    given = {key: value for key, value in (files | {"server_hostname": settings.tls_server_name}).items() if value}
    return given | {"cert_reqs": ssl.CERT_REQUIRED if settings.verify_ssl else ssl.CERT_NONE}
