"""`python -m tests.engine COMMAND...` runs a command with Docker: the running engine, or else a private one.

The private engine is the only service of an embedded node, so it has the same isolation. The command joins that node's
network, where there is no way out; so everything that the tests fetch is fetched first.
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

from conformance.clusters.embedded.host import check_host, keeper_prefix
from conformance.clusters.embedded.plan import NODE_CONFIG, NodePlan, Plan, Service
from conformance.clusters.embedded.provider import KEEPER, node_programs
from conformance.clusters.kind.docker import engine_info
from conformance.clusters.kind.offline_image import offline_image
from conformance.clusters.lifeline import Lifeline
from conformance.clusters.polling import poll
from conformance.errors import UsageError
from conformance.programs.architecture import Architecture
from conformance.programs.catalog import KUBERNETES_VERSION, crane, helm, kind
from conformance.programs.conda import conda_environment
from conformance.programs.debian import debian_packages
from conformance.reporting.allure_page import allure_program


@contextmanager
def private_engine():
    """Give the prefix that runs a command against it."""
    check_host()
    host = Architecture.of_host()
    offline_image(host, KUBERNETES_VERSION), kind(), crane(), helm(), allure_program()
    client = shutil.which("docker") or conda_environment("docker", ["docker-cli==29.5.2"]) / "bin/docker"
    dockerd = debian_packages("dockerd", "trixie", ["docker.io=26.1.5*"], host)
    search_path, mounts = node_programs()
    lifeline = Lifeline.start(KEEPER, keeper_prefix())
    try:
        config = lifeline.folder / "engine/config"
        for part in (config / "logs", config / "etc", config / "../root", config / "../../logs", config / "../../etcd"):
            part.mkdir(parents=True)
        for name, text in {"passwd": "root:x:0:0::/root:/bin/sh\n", "group": "", "resolv.conf": ""}.items():
            (config / "etc" / name).write_text(text)
        engine = Service("dockerd", ["dockerd", f"--host=unix://{NODE_CONFIG}/docker.sock", "--group=0"])
        search_path = f"{dockerd}/usr/sbin:{dockerd}/usr/bin:{search_path}"
        mounts[str(dockerd)] = str(dockerd)
        Plan(search_path, mounts, [], [engine], [NodePlan("engine", 1)]).save(lifeline.folder)
        lifeline.proceed()
        poll("dockerd", lambda: lifeline.require_alive() and (config / "docker.sock").exists())
        settings = [f"DOCKER_HOST=unix://{config}/docker.sock", f"PATH={os.path.dirname(client)}:{os.environ['PATH']}"]
        yield ["nsenter", f"--target={(config / 'pid').read_text()}", "--net", "env", *settings]
    finally:
        lifeline.cut()


def main(command):
    try:
        engine_info()
    except UsageError:
        with private_engine() as prefix:
            return subprocess.call([*prefix, *command])
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
