"""Empties a cluster for its next use, and proves that every object is then as it was on the new one."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from conformance.kube.api import NODE, Api, Kind, Object
from conformance.kube.objects import is_terminating
from conformance.kube.served_kinds import served_kinds

Place = tuple[Kind, str, str]  # with a namespace and a name
Contents = Mapping[Place, Object]
_ROUNDS, _THREADS = 12, 4
_OF_A_WRITE = ("resourceVersion", "managedFields")
_AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
_DEFINITION, _NAMESPACE, _LEASE = "CustomResourceDefinition", "Namespace", "Lease"


def contents_of_a_new_cluster(api: Api) -> Contents:
    """Without what comes with the nodes, since the next use may have others."""
    found = _contents(api, served_kinds(api))
    return {place: _lasting(place, found[place]) for place in found if place[0].name not in (NODE.name, "Event")}


def empty(api: Api, new: Contents) -> bool:
    """Return whether it now equals the new cluster. Its nodes must be off."""
    kinds = served_kinds(api)
    for _ in range(_ROUNDS):
        found = _contents(api, kinds)
        if not (extra := [place for place in found if place not in new]):
            return {place: _lasting(place, found[place]) for place in found} == new
        # A namespace or a CRD goes at once only when nothing is left in it.
        held = {namespace for _, namespace, _ in extra} | {f"{kind.plural}.{kind.group}" for kind, _, _ in extra}
        with ThreadPoolExecutor(_THREADS) as pool:  # the next round sees what a refusal has left
            for place in extra:
                kind, _, name = place
                if kind.name != _DEFINITION or name not in held:
                    pool.submit(_remove, api, place, found[place], is_empty=name not in held)
    return False


def _remove(api: Api, place: Place, found: Object, is_empty: bool) -> None:
    kind, _, name = place
    if found["metadata"].get("finalizers"):
        api.patch(*place, {"metadata": {"finalizers": None}})
    if not is_terminating(found):
        api.delete(*place, _AT_ONCE)
    elif kind.name == _NAMESPACE and is_empty:  # its controller would wait five seconds first
        api.put(kind.path(name=f"{name}/finalize"), {"metadata": {"name": name}, "spec": {"finalizers": []}})


def _contents(api: Api, kinds: list[Kind]) -> dict[Place, Object]:
    with ThreadPoolExecutor(_THREADS) as pool:
        listings = zip(kinds, pool.map(api.find, kinds), strict=True)
        return {
            (kind, found["metadata"].get("namespace", ""), found["metadata"]["name"]): found
            for kind, listing in listings
            for found in (listing or {}).get("items") or ()
        }


def _lasting(place: Place, found: Object) -> Object:
    """An aggregated role changes and changes back, and the API server renews its own lease."""
    metadata = {key: value for key, value in found["metadata"].items() if key not in _OF_A_WRITE}
    return {"metadata": metadata} if place[0].name == _LEASE else found | {"metadata": metadata}
