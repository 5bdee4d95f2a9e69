"""`version`."""

from argparse import Namespace
from importlib import metadata


def version(_: Namespace) -> int:
    print("gpu-conformance", metadata.version("gpu-conformance"))
    return 0
