"""A registry and a chart repository on loopback that can ask for a login and break a download."""

import base64
import http.client
import json
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import yaml

from conformance.images.registries import push
from conformance.programs.catalog import crane, helm
from conformance.targets.sources.reference import reference_chart

LOGIN = "user:open-sesame"
VERSION = "v26.7.0"


class Publisher:
    """Serves `/v2/` from crane's registry and the rest from a folder. `private` and `broken` paths misbehave."""

    def __init__(self, folder, registry):
        self.folder, self._registry, self.requests = folder, registry, []
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), lambda *request: _Handler(self, *request))
        self.address = f"127.0.0.1:{self.server.server_port}"

    def publish_image(self, image, name):
        push(image, f"{self._registry}/{name}")

    def publish_chart(self):
        """The reference's chart as a release of the operator, whose image is at registry.invalid."""
        chart = shutil.copytree(reference_chart(), self.folder / "source")
        for file, change in {
            "Chart.yaml": {"name": "gpu-operator", "version": VERSION, "appVersion": VERSION},
            "values.yaml": {"operator": {"repository": "registry.invalid/nvidia", "image": "gpu-operator"}},
        }.items():
            (chart / file).write_text(yaml.safe_dump(yaml.safe_load((chart / file).read_text()) | change))
        for name in ("charts", "private", "broken"):
            self._helm("package", chart, "--destination", name)
            self._helm("repo", "index", name)
        self.archive = self.folder / f"charts/gpu-operator-{VERSION}.tgz"
        self._helm("push", self.archive, f"oci://{self._registry}/charts", "--plain-http")

    def docker_config(self, folder, login):
        auths = {self.address: {"auth": base64.b64encode(login.encode()).decode()}}
        (folder / "config.json").write_text(json.dumps({"auths": auths}))
        return str(folder)

    def _helm(self, *arguments):
        subprocess.run([helm(), *arguments], cwd=self.folder, check=True, capture_output=True)


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, publisher, *request):
        self._publisher = publisher
        super().__init__(*request, directory=publisher.folder)

    def do_GET(self):
        is_private = "/private/" in self.path or self.path == "/v2/"
        if is_private and self.headers["Authorization"] != f"Basic {base64.b64encode(LOGIN.encode()).decode()}":
            self._answer(401, {"WWW-Authenticate": 'Basic realm="test"'}, b"")
        elif self.path.startswith("/v2/"):
            registry = http.client.HTTPConnection(self._publisher._registry)
            registry.request("GET", self.path, headers={"Accept": self.headers.get("Accept", "*/*")})
            answer = registry.getresponse()
            headers = {name: answer.headers[name] for name in ("Content-Type", "Docker-Content-Digest")}
            self._answer(answer.status, headers, answer.read())
        else:
            with open(self.translate_path(self.path), "rb") as file:
                self._answer(200, {}, file.read())

    do_HEAD = do_GET

    def do_CONNECT(self):
        self._publisher.requests.append(f"CONNECT {self.path}")
        self.send_error(502)

    def _answer(self, status, headers, body):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        is_broken = "/broken/" in self.path and re.search(r"/blobs/|\.tgz$", self.path)
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if is_broken else body)

    def log_message(self, *_):
        pass


@contextmanager
def publishing(folder):
    serve = [crane(), "registry", "serve", "--address=127.0.0.1:0", f"--disk={folder}"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as registry:
        try:
            port = next(line for line in registry.stderr if "serving on port" in line).split()[-1]
            publisher = Publisher(folder, f"127.0.0.1:{port}")
            for drain in (registry.stderr.read, publisher.server.serve_forever):
                threading.Thread(target=drain, daemon=True).start()
            publisher.publish_chart()
            yield publisher
            publisher.server.shutdown()
        finally:
            registry.kill()
