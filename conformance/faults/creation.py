"""An object that an administrator adds."""

from dataclasses import replace

from conformance.faults.fault import Fault
from conformance.faults.undo import delete_object
from conformance.kube.api import Object
from conformance.kube.served_kinds import served_kinds
from conformance.targets.installed.installation import Installation
from conformance.timeline.checks import Check, Finding


class CreatedObject(Fault, operation="create-object"):
    """Creates an object from its manifest, by default in the target's namespace."""

    def __init__(self, operator: Installation, manifest: Object) -> None:
        api, metadata = operator.cluster.api, manifest.get("metadata")
        if not (isinstance(metadata, dict) and metadata.get("name")):
            raise ValueError("the manifest has no metadata.name; add one")
        kinds = {kind.name: kind for kind in served_kinds(api)}
        if (kind := kinds.get(str(manifest.get("kind")))) is None:
            raise ValueError(f"the cluster serves no kind {manifest.get('kind')!r}; correct the manifest")
        self._kind, self._manifest = replace(kind, api_version=manifest.get("apiVersion", kind.api_version)), manifest
        is_namespaced = api.find(kind, operator.cluster.namespace) is not None
        self._namespace = metadata.get("namespace", operator.cluster.namespace) if is_namespaced else ""
        if api.find(kind, self._namespace, name := metadata["name"]):  # the undo would delete it
            raise ValueError(f"the {kind.name} {name} exists; use edit-object")
        undo = delete_object(kind, self._namespace, name)
        super().__init__(operator.cluster, operator.timeline, f"a {kind.name} {name} exists", undo)

    def apply(self) -> Check:
        self.timeline.redactor.learn(self._manifest)
        self.cluster.api.create(self._kind, self._namespace, self._manifest)
        self.timeline.catch_up()
        return Check("the API has stored it", lambda _: Finding(True, "it has"))
