"""`rbac`."""

import json
from argparse import Namespace

import yaml

from conformance.kube.api import Object
from conformance.runner.rights import account_with, rules_of


def rbac(parsed: Namespace) -> int:
    print_manifests(manifests(parsed.profile, parsed.namespace))
    return 0


def manifests(profile: str, namespace: str) -> list[Object]:
    return account_with(f"gpu-conformance-{profile}", rules_of([profile], namespace))


def print_manifests(objects: list[Object]) -> None:
    unaliased = json.loads(json.dumps(objects))
    print(yaml.safe_dump_all(unaliased, sort_keys=False), end="")
