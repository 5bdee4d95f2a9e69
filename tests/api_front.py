"""What stands before a managed API server: a front that fails, and an HTTP proxy."""

import random
import select
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from conformance.kube.managed import ManagedApi
from tests.api_server import END, EXPIRE, RESET, Refusal


def managed(server, folder, monkeypatch, /, user=None, **cluster):
    monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig(folder, user, **cluster)))
    return ManagedApi("test", read_only=False, relay_timeout=10)


def in_turn(*faults, containing=""):
    """A front that gives these faults to the next requests with that in their path."""
    left = list(faults)
    return lambda request: left.pop(0) if left and containing in request.path else None


def trouble(server, seed):
    """One request in eight fails, and every 25th breaks the streams of one kind. Returns the growing list of faults."""
    dice, lock, faults = random.Random(seed), threading.Lock(), []
    refusals = [Refusal(429, "0"), Refusal(503, "0"), Refusal(503), RESET]

    def front(request):
        with lock:
            if len(server.requests) % 25 == 0:
                faults.append(dice.choice([END, RESET, EXPIRE]))
                server.break_streams(faults[-1], dice.choice(["/pods", "/nodes", "/daemonsets", "/clusterpolicies"]))
            if dice.random() >= 1 / 8:
                return None
            faults.append(dice.choice(refusals))
            return faults[-1]

    server.front = front
    return faults


@contextmanager
def tunnelling(server):
    """A proxy that leads to that server, whatever it is asked for. It keeps the requests for tunnels."""

    class Tunnel(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            proxy.requests.append((self.path, self.headers))
            self.send_response(200)
            self.end_headers()
            with socket.create_connection(server.server_address) as far, suppress(OSError):
                other = {far: self.connection, self.connection: far}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(2**16):
                    other[source].sendall(data)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.requests = []
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
