"""The reference's ComputeDomain controller."""

import os
import signal
import sys
import time
from contextlib import suppress

from mocks.operands.kube import Kube, KubeError, Object
from mocks.operands.web import serve_pages
from mocks.operator.changes import Changes
from mocks.operator.settings import DEFECTS, NAMESPACE

_LABEL = "resource.nvidia.com/computeDomain"
_DOMAINS = "/apis/resource.nvidia.com/v1beta1{}/computedomains"
_DAEMON_SETS = "/apis/apps/v1/namespaces/{}/daemonsets"
_TEMPLATES = "/apis/resource.k8s.io/v1/namespaces/{}/resourceclaimtemplates"
_TICK_SECONDS = 0.02 if "no-back-off" in DEFECTS else 0.5
_LONGEST_BACK_OFF = 4
_SUFFIX = f"-{time.time():.0f}" if "forgets-its-daemons" in DEFECTS else ""


def wanted(domain: Object) -> list[tuple[str, str, Object]]:
    """The collection, name and spec of each of its objects."""
    labels, name = {_LABEL: domain["metadata"]["uid"]}, f"daemon-{domain['metadata']['uid']}"
    settings = {} if "default-daemon-settings" in DEFECTS else os.environ
    env = {
        "LOG_VERBOSITY": settings.get("LOG_VERBOSITY_CD_DAEMON", "4"),
        "MAX_NODES_PER_IMEX_DOMAIN": settings.get("MAX_NODES_PER_IMEX_DOMAIN", "18"),
    }
    variables = [{"name": key, "value": value} for key, value in env.items()]
    pod = {
        "nodeSelector": labels,
        "containers": [{"name": "daemon", "image": os.environ["IMAGE_NAME"], "env": variables}],
        "resourceClaims": [{"name": "daemon", "resourceClaimTemplateName": name}],
    }
    daemons = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    channel = domain["spec"]["channel"]["resourceClaimTemplate"]["name"]
    return [
        (_TEMPLATES.format(NAMESPACE), name, {"spec": {}}),
        (_DAEMON_SETS.format(NAMESPACE), name + _SUFFIX, daemons),
        (_TEMPLATES.format(domain["metadata"]["namespace"]), channel, {"spec": {}}),
    ]


def reconcile(kube: Kube, domain: Object) -> None:
    metadata = domain["metadata"]
    path = f"{_DOMAINS.format('/namespaces/' + metadata['namespace'])}/{metadata['name']}"
    if "deletionTimestamp" in metadata:
        others = "" if "own-namespace-only" in DEFECTS else os.environ.get("ADDITIONAL_NAMESPACES", "")
        collections = [each for each, _, _ in wanted(domain) if not ("orphans-daemons" in DEFECTS and "apps" in each)]
        for collection in [*collections, *map(_DAEMON_SETS.format, filter(None, others.split(",")))]:
            kube.request("DELETE", f"{collection}?labelSelector={_LABEL}={metadata['uid']}")
        kube.merge(path, {"metadata": {"finalizers": None}})
        return
    kube.merge(path, {"metadata": {"finalizers": [_LABEL]}})
    for collection, name, spec in wanted(domain):
        if not kube.find(f"{collection}/{name}"):
            kube.request(
                "POST", collection, {"metadata": {"name": name, "labels": {_LABEL: metadata["uid"]}}, "spec": spec}
            )


def back_off(failures: int) -> float:
    if "gives-up" in DEFECTS and failures > 2:
        return float("inf")
    return 0 if "no-back-off" in DEFECTS else min(_LONGEST_BACK_OFF, _TICK_SECONDS * 2.0**failures)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("crashes-on-sigterm" in DEFECTS))
    path = "/metrics" if "fixed-metrics-path" in DEFECTS else os.environ.get("METRICS_PATH", "/metrics")
    serve_pages(os.environ.get("HTTP_ENDPOINT", ":8080"), {path: lambda: "up 1\n"})
    kube, changes = Kube(), Changes([_DOMAINS.format("")])
    due: dict[tuple[str, bool], tuple[float, int]] = {}  # when, and after how many failures
    while True:
        is_done = False
        with suppress(KubeError):
            domains = kube.get(_DOMAINS.format(""))["items"]
            is_done = True
            for domain in domains:
                task = domain["metadata"]["uid"], "deletionTimestamp" in domain["metadata"]
                when, failures = due.get(task, (0, 0))
                if when <= time.monotonic():
                    try:
                        reconcile(kube, domain)
                        due[task] = float("inf"), 0
                    except KubeError as error:
                        print(f"will retry: {error}")
                        due[task] = time.monotonic() + back_off(failures), failures + 1
                is_done &= due[task][0] == float("inf")
        changes.wait(None if is_done else _TICK_SECONDS)


if __name__ == "__main__":
    main()
