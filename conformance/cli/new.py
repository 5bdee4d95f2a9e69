"""`new`: a scenario, plan or experiment to start from."""

import json
from argparse import Namespace
from pathlib import Path

from conformance.cli.catalog import taken_ids
from conformance.cli.new_file import as_argument, write_new
from conformance.errors import UsageError
from conformance.reporting.results import printable
from conformance.verdicts import slug

_CLAIM = "A deleted exporter MUST return and export every GPU."
_SCENARIO = '''\
from conformance.faults import DeletedPod
from conformance.fixtures import Installation, Timeline, scenario


@scenario("{id}")
def test_{function}(operator: Installation, timeline: Timeline) -> None:
    """{claim}"""
    # A fault lasts for as long as its block. `gpu-conformance inject --list` shows the others.
    with DeletedPod(operator.exporter):
        timeline.eventually(operator.exporter.exports_all_gpus, timeline.deadlines.rollout)
'''
_PLAN = f"""\
title: {_CLAIM}
setup: cluster-policy
steps:
  # `gpu-conformance inject --list` shows the other operations.
  - delete-pod: {{operand: exporter}}
  - expect: ready
"""


def new(parsed: Namespace) -> int:
    file = Path(parsed.name)
    if file.name in ("", "..") or parsed.name.endswith("/"):
        raise UsageError("NAME is that of a file; give one such as my-scenario.py")
    file = file if file.suffix else file.with_name(f"{file.name}.py")
    write_new(file, _content(file))
    name = as_argument(file)
    lines = [
        f"Wrote {file}. Run it on a cluster of its own:",
        f"  gpu-conformance run {name} --target reference",
        "or keep one while you edit it:",
        f"  gpu-conformance up {name} --target reference",
        f"  gpu-conformance run --reuse {name}",
        "For NVIDIA's operator, use --target gpu-operator with --version, or with --checkout and --binaries.",
    ]
    print(*map(printable, lines), sep="\n")
    return 0


def _content(file: Path) -> str:
    name = slug(file.stem.removeprefix("test_"))
    match file.suffix:
        case ".py" if name in taken_ids():
            raise UsageError(f"the suite has the id {name} already; choose another name")
        case ".py":
            return _SCENARIO.format(id=name, function=name.replace("-", "_"), claim=_CLAIM)
        case ".yaml" | ".yml":
            return _PLAN
        case ".json":
            return json.dumps(_experiment(), indent=2) + "\n"
    raise UsageError(f"{file} has an unknown ending; use .py for a scenario, .yaml for a plan, .json for an experiment")


def _experiment() -> dict[str, object]:
    def activity(kind: str, name: str, function: str, **arguments: str) -> dict[str, object]:
        provider = {"type": "python", "module": f"conformance.chaos.{kind}s", "func": function, "arguments": arguments}
        return {"type": kind, "name": name, "provider": provider}

    is_working = activity("probe", "every GPU is offered and exported", "installation_is_working")
    control = {"type": "python", "module": "conformance.chaos.control"}
    return {
        "title": "The exporter is deleted",
        "description": _CLAIM,
        "extensions": [{"name": "gpu-conformance", "setup": "cluster-policy"}],
        "controls": [{"name": "gpu-conformance", "provider": control}],
        "steady-state-hypothesis": {"title": "The installation works", "probes": [is_working | {"tolerance": True}]},
        "method": [activity("action", "the exporter's pods are deleted", "delete_pod", operand="exporter")],
        "rollbacks": [activity("action", "heal every fault", "heal")],
    }
