"""A small API server on loopback. It lists and watches objects, and relays to pods and fails as it is told."""

import base64
import hashlib
import json
import re
import socket
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

_COLLECTION = re.compile(r"/(?:api|apis)/(.*?v1\w*)/(?:namespaces/([^/]+)/)?(\w+)")
_OF_A_POD = re.compile(r"/api/v1/namespaces/[^/]+/pods/([^/:]+)(?::\d+)?/(log|proxy|exec)\b.*")
_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


@dataclass(frozen=True)
class Refusal:
    status: int
    retry_after: str = ""


# What else the front can do to a request, or to a stream that is open.
RESET, END, EXPIRE, STALL = "reset", "end", "expire", "stall"


class ApiServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, objects, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.objects, self.requests, self.closing = list(objects), [], threading.Event()
        self.dra_version = "v1"
        # Each gives a status and a body, or None for no answer at all.
        self.log = self.proxy = lambda pod, query: (200, "")
        self.front = lambda request: None  # it gives a Refusal, RESET, or for a watch EXPIRE; None lets it through
        self.version, self.events, self.changed = 10**9, [], threading.Condition()
        self.streams = {}  # each open request, with what is to become of it

    def change(self, change, found):
        with self.changed:
            self.version += 1
            found = found | {"metadata": found["metadata"] | {"resourceVersion": str(self.version)}}
            others = [other for other in self.objects if _key(other) != _key(found)]
            self.objects = others if change == "DELETED" else [*others, found]
            self.events.append({"type": change, "object": found})
            self.changed.notify_all()

    def break_streams(self, how, containing=""):
        with self.changed:
            self.streams |= {request: how for request in self.streams if containing in request.path}
            self.changed.notify_all()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), OSError):  # clients hang up
            super().handle_error(request, address)

    def kubeconfig(self, folder, user=None, **cluster):
        config = {
            "clusters": [{"name": "c", "cluster": {"server": self.url, **cluster}}],
            "users": [{"name": "u", "user": {"token": "planted-token", **(user or {})}}],
            "contexts": [{"name": "test", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "test",
        }
        if config["users"][0]["user"]["token"] is None:
            del config["users"][0]["user"]["token"]
        (folder / "kubeconfig").write_text(json.dumps(config))
        return folder / "kubeconfig"


@contextmanager
def serving(*objects, tls=None):
    with ApiServer(objects, tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.break_streams(RESET)
            server.shutdown()


def _key(found):
    return found["kind"], found["metadata"].get("namespace"), found["metadata"]["name"]


def _is_in(path, found):
    namespace, plural = _COLLECTION.match(path).groups()[1:]
    return re.sub("y$", "ie", found["kind"].lower()) + "s" == plural and namespace in (None, _key(found)[1])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers))
        path, query = urlsplit(self.path).path, parse_qs(urlsplit(self.path).query)
        fault = self.server.front(self)
        if isinstance(fault, Refusal):
            self._answer(fault.status, json.dumps({"message": "the front says no"}), retry_after=fault.retry_after)
        elif fault == RESET:
            self._end(RESET)
        elif path == "/version":
            self._answer(200, json.dumps({"gitVersion": "v1.34.2"}))
        elif (relayed := _OF_A_POD.fullmatch(path)) and relayed[2] == "exec":
            self._exec(query["command"])
        elif relayed:
            answer = getattr(self.server, relayed[2])(relayed[1], query)
            self._answer(*answer, stays_open="follow" in query) if answer else self.server.closing.wait()
        elif "resource.k8s.io" in path and f"/{self.server.dra_version}/" not in path:
            self._answer(404, "404 page not found")
        elif "watch" in query:
            self._watch(path, int(query["resourceVersion"][0]), fault)
        else:
            self._list(path, int(query.get("limit", [10**9])[0]), int(query.get("continue", [0])[0]))

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _list(self, path, limit, start):
        with self.server.changed:
            items = [found for found in self.server.objects if _is_in(path, found)]
            metadata = {"resourceVersion": str(self.server.version)}
        metadata |= {"continue": str(start + limit)} if items[start + limit :] else {}
        self._answer(200, json.dumps({"metadata": metadata, "items": items[start : start + limit]}))

    def _watch(self, path, since, fault):
        def news():
            nonlocal since
            events, since = self.server.events[max(0, since - 10**9) :], self.server.version
            return "".join(json.dumps(event) + "\n" for event in events if _is_in(path, event["object"]))

        self._stream("", news, fault)

    def _answer(self, status, text, stays_open=False, retry_after=""):
        if stays_open and status == 200:
            self._stream(text, lambda: "")
            return
        self.send_response(status)
        self.send_header("Content-Length", len(text.encode()))
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(text.encode())

    def _stream(self, text, news, fault=None):
        streams = self.server.streams
        with self.server.changed:
            self.send_response(200)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            self._chunk(text)
            streams[self] = fault
            try:
                while streams[self] in (None, STALL) and not self.server.closing.is_set():
                    self._chunk("" if streams[self] else news())
                    self.server.changed.wait()
            finally:
                how = streams.pop(self)
        self._end(how)

    def _chunk(self, text):
        if body := text.encode():
            self.wfile.write(b"%x\r\n%s\r\n" % (len(body), body))

    def _end(self, how):
        if how == EXPIRE and "watch=" in self.path:
            self._chunk(json.dumps({"type": "ERROR", "object": {"code": 410, "message": "too old"}}) + "\n")
        if how in (END, EXPIRE):
            self.wfile.write(b"0\r\n\r\n")
            return
        self.close_connection = True
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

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
