"""The small HTTP endpoints of the stand-ins."""

import threading
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def serve_pages(address: str, pages: Mapping[str, Callable[[], str]]) -> None:
    """Serve in the background on an address such as `:8080`. Exits if the port is taken."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path not in pages:
                self.send_error(404)
                return
            body = pages[self.path]().encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Probes would drown the log."""

    host, _, port = address.rpartition(":")
    try:
        server = ThreadingHTTPServer((host, int(port)), Handler)
    except OSError as error:
        raise SystemExit(f"cannot listen on {address}: {str(error.strerror).lower()}") from error
    threading.Thread(target=server.serve_forever, daemon=True).start()
