"""A cluster from `up`, with an account for each profile that has its least rights."""

import json
import os
from pathlib import Path
from unittest import mock

import yaml

from conformance.clusters.providers import attach
from conformance.kube.api import POD, RESOURCE_CLAIM, Api, Kind
from conformance.runner.kept import Kept
from tests.support import command


class Vendor:
    def __init__(self, folder):
        self.folder, self.env = folder, os.environ | {"GPU_CONFORMANCE_STATE": str(folder / "state")}

    def start(self, *options):
        done = command("up", *options, env=self.env)
        assert done.returncode == 0, done.stderr
        kept = self.folder / "state/kept"
        self.api, self.config = Api(kept / "kubeconfig"), yaml.safe_load((kept / "kubeconfig").read_text())
        self.audit = Path(json.loads((kept / "cluster.json").read_text())["handle"]["folder"], "audit.jsonl")
        with mock.patch.dict(os.environ, self.env):
            self.cluster = attach(Kept.running().shape, Kept.running().handle)
        self.config |= {"users": [], "contexts": []}
        for profile in ("health", "workloads", "deployment"):
            self._admit(profile)
        (self.folder / "kubeconfig").write_text(json.dumps(self.config))

    def arguments(self, profile, *arguments):
        where = ["--provider=existing", f"--context={profile}", "--namespace=gpu-operator", "--deadline=reaction=6"]
        return ["run", *arguments, *where, f"--out={self.folder / 'out'}"]

    def run(self, profile, *arguments):
        return command(*self.arguments(profile, *arguments), env=self.elsewhere())

    def elsewhere(self, kubeconfig="kubeconfig"):
        return os.environ | {
            "GPU_CONFORMANCE_STATE": str(self.folder / "other"),
            "KUBECONFIG": str(self.folder / kubeconfig),
        }

    def test_objects(self):
        return [found for kind in (POD, RESOURCE_CLAIM) for found in self.api.get(kind, "gpu-conformance")["items"]]

    def requests(self, profile, offset):
        events = map(json.loads, self.audit.read_bytes()[offset:].splitlines()[1:-1])
        return [each for each in events if each["user"]["username"].endswith(f":gpu-conformance-{profile}")]

    def _admit(self, profile):
        for each in yaml.safe_load_all(command("rbac", profile).stdout):
            kind = Kind(each["kind"], each["apiVersion"], each["kind"].lower() + "s")
            if not self.api.find(kind, namespace := each["metadata"].get("namespace", ""), each["metadata"]["name"]):
                self.api.create(kind, namespace, each)
        request = Kind("TokenRequest", "v1", f"serviceaccounts/gpu-conformance-{profile}/token")
        token = self.api.create(request, "gpu-conformance", {"apiVersion": "authentication.k8s.io/v1", "spec": {}})
        self.config["users"].append({"name": profile, "user": {"token": token["status"]["token"]}})
        context = {"cluster": self.config["clusters"][0]["name"], "user": profile}
        self.config["contexts"].append({"name": profile, "context": context})
