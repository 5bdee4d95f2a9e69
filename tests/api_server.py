"""A small API server on loopback. It lists fixed objects, keeps watches open, and relays to pods as it is told."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

_COLLECTION = re.compile(r"/(?:api|apis)/(.*?v1\w*)/(?:namespaces/([^/]+)/)?(\w+)")
_OF_A_POD = re.compile(r"/api/v1/namespaces/[^/]+/pods/([^/:]+)(?::\d+)?/(log|proxy|exec)\b.*")
_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class ApiServer(ThreadingHTTPServer):
    def __init__(self, objects):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects, self.requests, self.closing = list(objects), [], threading.Event()
        self.dra_version = "v1"
        # Each gives a status and a body, or None for no answer at all.
        self.log = self.proxy = lambda pod, query: (200, "")

    def kubeconfig(self, folder, user=None, **cluster):
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{self.server_port}", **cluster}}],
            "users": [{"name": "u", "user": {"token": "planted-token", **(user or {})}}],
            "contexts": [{"name": "test", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        return folder / "kubeconfig"


@contextmanager
def serving(*objects):
    with ApiServer(objects) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers))
        path, query = urlsplit(self.path).path, parse_qs(urlsplit(self.path).query)
        if path == "/version":
            self._answer(200, json.dumps({"gitVersion": "v1.34.2"}))
        elif (relayed := _OF_A_POD.fullmatch(path)) and relayed[2] == "exec":
            self._exec(query["command"])
        elif relayed:
            answer = getattr(self.server, relayed[2])(relayed[1], query)
            self._answer(*answer, stays_open="follow" in query) if answer else self.server.closing.wait()
        elif "resource.k8s.io" in path and f"/{self.server.dra_version}/" not in path:
            self._answer(404, "404 page not found")
        elif "watch" in query:
            self._answer(200, "", stays_open=True)
        else:
            self._list(*_COLLECTION.match(path).groups()[1:])

    do_POST = do_PATCH = do_DELETE = do_GET

    def _list(self, namespace, plural):
        items = [
            found
            for found in self.server.objects
            if re.sub("y$", "ie", found["kind"].lower()) + "s" == plural
            and namespace in (None, found["metadata"].get("namespace"))
        ]
        self._answer(200, json.dumps({"metadata": {"resourceVersion": str(10**9)}, "items": items}))

    def _answer(self, status, text, stays_open=False):
        body, stays_open = text.encode(), stays_open and status == 200
        self.send_response(status)
        self.send_header(*(("Transfer-Encoding", "chunked") if stays_open else ("Content-Length", len(body))))
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(body), body) if stays_open and body else body)
        if stays_open:
            self.server.closing.wait()
            self.close_connection = True

    def _exec(self, command):
        """The command prints its arguments, and a warning."""
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + _WEBSOCKET_GUID).encode()).digest()
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest).decode())
        self.end_headers()
        for message in (b"\x01" + "|".join(command).encode(), b"\x02 warning", b'\x03{"status":"Success"}'):
            self.wfile.write(bytes([0x82, len(message)]) + message)
        self.wfile.write(b"\x88\x00")
        self.rfile.read(8)  # the client's closing frame
        self.close_connection = True

    def log_message(self, *arguments):
        pass
