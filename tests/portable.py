"""The suite with a Python of its own, for a pod or a machine that has none."""

import sys
import sysconfig
from pathlib import Path

from conformance.images.base import base_image
from conformance.images.oci import REPOSITORY, layer
from conformance.programs.architecture import Architecture
from conformance.programs.catalog import image_glibc, node_js
from conformance.programs.conda import conda_environment
from conformance.reporting.allure_page import allure_program
from tests.support import ROOT

_SOURCES = ("conformance", "mocks", "clusters", "reports/allurerc.json", "waivers", "plans", "experiments")


def suite_files():
    """By their paths in the other place: folders to copy, and the text of the programs."""
    python = conda_environment("portable-python", [f"python={sys.version_info.major}.{sys.version_info.minor}"])
    launcher = '#!/bin/sh\nPYTHONPATH=/opt/suite:/opt/packages exec /opt/python/bin/python3 {} "$@"\n'
    return {
        "opt/python": python,
        "opt/packages": Path(sysconfig.get_path("purelib")),
        **{f"opt/suite/{name}": ROOT / name for name in _SOURCES},
        "usr/local/bin/python3": launcher.format(""),
        "usr/local/bin/gpu-conformance": launcher.format("-m conformance"),
    }


def suite_image():
    """What the Dockerfile builds, without a registry to take its first layer from."""
    files = suite_files()
    for entry in (node_js(), allure_program().parents[2]):
        files |= {f"opt/cache/{entry.name}": entry, f"opt/cache/{entry.name}.complete": ""}
    launcher = files["usr/local/bin/gpu-conformance"]
    # Our layers belong to root, so the user gets a cache of links.
    files["usr/local/bin/gpu-conformance"] = launcher.replace(
        "\n", "\nmkdir /tmp/cache; ln -s /opt/cache/* /tmp/cache\n", 1
    )
    architecture = Architecture.of_host()
    files |= {f"lib64/{name}": image_glibc(architecture) / name for name in ("libm.so.6", "libutil.so.1")}
    variables = {"GPU_CONFORMANCE_CACHE": "/tmp/cache", "HOME": "/tmp", "LD_LIBRARY_PATH": "/opt/python/lib"}
    return base_image(f"{REPOSITORY}/suite:1", architecture, layer("suite", files), [], variables, "65532:0")
