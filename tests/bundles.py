"""Made-up runs to bundle, and looking into bundles."""

import base64
import json
import re

from conformance.cli.catalog import profiles_of
from conformance.reporting.archive import members_of
from conformance.reporting.gate import decided
from conformance.reporting.provenance import save_provenance
from conformance.reporting.results import Result, Run
from conformance.reporting.run_folder import RunFolder
from tests.records import sound_target

HEALTH, DATE = profiles_of(["health"]), "2026-03-01T12:00:00Z"
PROVENANCE = {
    "date": DATE,
    "suite_version": "0.1.0",
    "command": "gpu-conformance run",
    "reproduce": "gpu-conformance run --profile=health",
    "waivers": [],
    "real": ["operator"],
    "mocked": ["GPUs"],
    "hardware": [{"model": "NVIDIA-H100-80GB-HBM3", "driver": "580.65.06", "cuda": "13.0", "nodes": 2, "gpus": "16"}],
    "inventory": {},
    "profiles": HEALTH,
    "profiles_not_run": ["core", "deployment"],
}
ABOUT = "organisation: Example Corp\nproduct: Example GPU Cloud\nversion: 2.10\ncontact: support@example.com\n"
START, *ENDING = ({"time": 1.0, "type": each} for each in ("start", "audited", "witnessed", "end"))
CALM = "".join(json.dumps(entry) + "\n" for entry in (START, *sound_target(1.0), *ENDING))
PASSING = decided(
    Run({"name": "gpu-operator"}, {"date": DATE}, [Result(name, "required", "passed") for name in HEALTH["health"]])
)


def saved(path, run=PASSING, provenance=PROVENANCE, timeline=CALM):
    folder = RunFolder(path)
    path.mkdir()
    folder.settle(run)
    save_provenance(folder, provenance)
    for case in (result for result in run.results if result.is_case):
        (folder.evidence(case.id) / "timeline.jsonl").write_text(timeline)
    return folder


def contents(bundle):
    with members_of(bundle) as members:
        return {name: content.read() for name, content in members}


def all_text(bundle):
    """With the names of its files, and what its pages hold in base64."""
    members = contents(bundle)
    pages = b"".join(content for name, content in members.items() if name.endswith(".html"))
    packed = re.findall(rb'\.(?:json|txt|svg)",\s*"([\w+/=]+)"', pages)
    assert packed
    return b"\n".join([*map(str.encode, members), *members.values(), *map(base64.b64decode, packed)]).decode()
