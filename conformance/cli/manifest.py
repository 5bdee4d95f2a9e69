"""`manifest`: a run from inside the cluster, as a Job or as a Sonobuoy plugin."""

from argparse import Namespace

from conformance.cli.rbac import manifests, print_manifests
from conformance.clusters.existing import RECORDS_NAMESPACE
from conformance.config.flags import as_flags, layer_of_flags
from conformance.config.options import EXISTING, Options
from conformance.errors import UsageError
from conformance.faults.sample_pods import UNPRIVILEGED
from conformance.kube.api import Object
from conformance.kube.kubeconfig import IN_CLUSTER
from conformance.runner.existing_environment import access_of

_USER = 65532  # as in the Dockerfile
_SECONDS_TO_HEAL = 300  # after SIGTERM, the run undoes its faults
# Each pod gets a folder of its own, since a bundle is never overwritten.
_IN_A_JOB = 'exec gpu-conformance "$@" --out "/results/$HOSTNAME" --bundle "/results/$HOSTNAME.tar.gz"'
# Sonobuoy takes the file that `done` names, and a container that fails as a plugin that broke.
_FOR_SONOBUOY = """cd "$SONOBUOY_RESULTS_DIR" || exit
gpu-conformance "$@" --out report --bundle report/bundle.tar.gz 2>&1 | tee run.log
mkdir -p report && mv run.log report && python3 -m tarfile --create results.tar.gz report
printf %s "$PWD/results.tar.gz" >done
"""


def manifest(parsed: Namespace) -> int:
    options = _options(parsed)
    account = manifests(parsed.profile, options.namespace)
    arguments = ["run", f"--profile={parsed.profile}", *as_flags(options), *["--anonymize"] * options.anonymize]
    arguments += [f"--waivers={name}" for name in options.waivers]
    container = {
        "name": "gpu-conformance",
        "image": parsed.suite_image,
        "command": ["sh", "-c", _FOR_SONOBUOY if parsed.sonobuoy else _IN_A_JOB, "sh"],
        "args": [word.replace("$", "$$") for word in arguments],  # the kubelet expands $(NAME)
        "resources": {"requests": {"cpu": "100m", "memory": "512Mi"}},
        "securityContext": UNPRIVILEGED | {"runAsNonRoot": True},
    }
    if parsed.sonobuoy:
        print_manifests([_plugin(parsed.profile, container)])
    else:
        print_manifests([*account, _job(parsed.profile, container, parsed.claim)])
    return 0


def _options(parsed: Namespace) -> Options:
    given = {"namespace": "gpu-operator"} | layer_of_flags(parsed)
    options = Options.of([given, {"provider": EXISTING, "context": IN_CLUSTER, "profile": parsed.profile}])
    access = access_of(options)
    if parsed.profile == "deployment" and not (access.is_disruptive and access.nodes):
        raise UsageError("the profile deployment interrupts GPU work; add --allow-disruptive and --node NAME")
    if parsed.sonobuoy and parsed.claim:
        raise UsageError("Sonobuoy collects the results itself; leave out --claim")
    for file in (name for name in options.waivers if "/" in name):
        raise UsageError(f"the pod cannot read {file}; give --waivers the name of a shipped list")
    return options


def _job(profile: str, container: Object, claim: str | None) -> Object:
    name = f"gpu-conformance-{profile}"
    pod = {
        "serviceAccountName": name,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": _SECONDS_TO_HEAL,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "containers": [container | {"volumeMounts": [{"name": "results", "mountPath": "/results"}]}],
        "volumes": [{"name": "results", "emptyDir": {}}],
    }
    if claim:
        pod["volumes"] = [{"name": "results", "persistentVolumeClaim": {"claimName": claim}}]
        pod["securityContext"] = {"fsGroup": _USER}
    metadata = {"name": name, "namespace": RECORDS_NAMESPACE}
    spec = {"backoffLimit": 0, "template": {"spec": pod}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def _plugin(profile: str, container: Object) -> Object:
    name, mount = f"gpu-conformance-{profile}", {"name": "results", "mountPath": "/tmp/sonobuoy/results"}
    return {
        "sonobuoy-config": {"driver": "Job", "plugin-name": name, "result-format": "junit"},
        "spec": container | {"volumeMounts": [mount]},
    }
