"""A finding as Markdown, ready to paste into an issue."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from conformance.config.plans import Heal
from conformance.explorer.chart import helm_steps
from conformance.explorer.steps import Step
from conformance.explorer.verification import Verified
from conformance.faults.operations import Operation
from conformance.faults.patches import reversal
from conformance.kube.api import Object
from conformance.oracles.snapshots import kind_in
from conformance.reporting.results import printable
from conformance.targets.setup_values import values_of
from conformance.targets.setups import NAMESPACE, Setup


def bug_report(verified: Verified, setup: Setup, versions: Mapping[str, str], standing: str) -> str:
    finding, offence = verified.finding, verified.finding.offence
    commands = helm_steps(finding.renders) if finding.renders is not None else list(_commands(verified, setup))
    parts = [
        f"# {finding.id}",
        fenced("\n".join(f"{name}: {version}" for name, version in versions.items() if version)),
        "## Steps",
        fenced("\n".join(commands), "sh"),
        "## Expected",
        fenced(offence.expected),
        "## Seen",
        fenced(offence.seen),
        *(["## All that shows it", fenced("\n".join(offence.inputs))] if offence.inputs else []),
        f"Found by gpu-conformance, with mock GPUs and stand-ins for the operands. {standing}",
    ]
    return "\n\n".join(parts) + "\n"


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def _commands(verified: Verified, setup: Setup) -> Iterator[str]:
    yield f"# On a cluster with {setup.nodes} GPU node{'s' * (setup.nodes != 1)}. Let the target react to each step."
    install = f'helm install gpu-operator "$CHART" --namespace {NAMESPACE} --create-namespace --values -'
    yield f"echo {_quoted(values_of(setup))} | {install}"
    baseline = verified.snapshots[0] if verified.snapshots else {"specs": {}, "objects": {}}
    yield from (_command(step, baseline) for step in verified.finding.steps)


def _command(step: Step, baseline: Object) -> str:
    operation = step.of if isinstance(step, Heal) else step
    assert isinstance(operation, Operation)
    given, is_heal = operation.parameters, isinstance(step, Heal)
    kubectl, node = f"kubectl --namespace {NAMESPACE}", f"gpu-node-{given.get('node', 0) + 1}"
    match operation.name:
        case "edit-spec":
            title = next(
                (title for title in baseline["specs"] if kind_in(title) == given["kind"]), f"{given['kind']} NAME"
            )
            change = reversal(given["change"], baseline["specs"].get(title, {})) if is_heal else given["change"]
            return f"kubectl patch {title} --type merge --patch {_quoted({'spec': change})}"
        case "relabel-node":
            before = baseline["objects"].get(f"Node {node}", {}).get("metadata", {}).get("labels", {})
            labels = reversal(given["labels"], before) if is_heal else given["labels"]
            words = [f"{key}-" if value is None else f"{key}={value}" for key, value in labels.items()]
            return f"kubectl label node {node} --overwrite {shlex.join(words)}"
        case "taint-node":
            taint = f"{given.get('key', 'maintenance')}:{given.get('effect', 'NoSchedule')}"
            return f"kubectl taint node {node} {shlex.quote(taint + '-' * is_heal)}"
        case "create-object":
            manifest = given["manifest"]
            if is_heal:
                return f"{kubectl} delete {shlex.join([manifest['kind'], manifest['metadata']['name']])}"
            return f"echo {_quoted(manifest)} | {kubectl} create --filename -"
        case "delete-object" if not is_heal:
            return f"{kubectl} delete {shlex.join([given['kind'], given['name']])}"
        case "edit-object" if not is_heal:
            address = shlex.join([given["kind"], given["name"]])
            return f"{kubectl} patch {address} --type merge --patch {_quoted(given['change'])}"
        case "delete-pod":
            return f"sleep 10 && {kubectl} rollout restart deployment"
    action = f"Undo {operation.name}" if is_heal else operation.definition.description.partition(". ")[0].rstrip(".")
    return f"# {action}" + (f": {json.dumps(given)}" if given else "")


def _quoted(content: Any) -> str:
    return shlex.quote(json.dumps(content))
