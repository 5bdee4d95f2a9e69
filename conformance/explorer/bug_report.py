"""A finding as Markdown, ready to paste into an issue."""

from collections.abc import Iterator, Mapping

from conformance.config.plans import Heal
from conformance.explorer.chart import helm_steps
from conformance.explorer.steps import Step
from conformance.explorer.verification import Verified
from conformance.faults.operations import Operation
from conformance.faults.patches import reversal
from conformance.kube.api import Object
from conformance.oracles.snapshots import kind_in
from conformance.reporting import commands
from conformance.reporting.commands import Address, comment
from conformance.reporting.markdown import fenced as fenced
from conformance.reporting.markdown import issue
from conformance.targets.setup_values import values_of
from conformance.targets.setup_words import nodes_in_words
from conformance.targets.setups import NAMESPACE, Feature, Setup


def bug_report(verified: Verified, setup: Setup, versions: Mapping[str, str], standing: str) -> str:
    finding, offence = verified.finding, verified.finding.offence
    steps = helm_steps(finding.renders) if finding.renders is not None else list(_commands(verified, setup))
    sections = [
        ("Steps", "\n".join(steps), "sh"),
        ("Expected", offence.expected, "text"),
        ("Seen", offence.seen, "text"),
        ("All that shows it", "\n".join(offence.inputs), "text"),
    ]
    footer = f"Found by gpu-conformance, with mock GPUs and stand-ins for the operands. {standing}"
    return issue(finding.id, versions, sections, footer)


def _commands(verified: Verified, setup: Setup) -> Iterator[str]:
    yield from map(comment, nodes_in_words(setup))
    yield from commands.install(values_of(setup))
    yield comment("Let the target react to each step.")
    baseline = verified.snapshots[0] if verified.snapshots else {"specs": {}, "objects": {}}
    yield from (_command(step, baseline) for step in verified.finding.steps)


def _command(step: Step, baseline: Object) -> str:
    operation = step.of if isinstance(step, Heal) else step
    assert isinstance(operation, Operation)
    given, is_heal = operation.parameters, isinstance(step, Heal)
    node = f"gpu-node-{given.get('node', 0) + 1}"
    match operation.name:
        case "edit-spec":
            kind, usual = given["kind"], {feature.kind.name: feature.instance for feature in Feature}
            title = next((title for title in baseline["specs"] if kind_in(title) == kind), f"{kind} {usual[kind]}")
            change = reversal(given["change"], baseline["specs"].get(title, {})) if is_heal else given["change"]
            return commands.patch(Address(kind, title.partition(" ")[2]), {"spec": change})
        case "relabel-node":
            before = baseline["objects"].get(f"Node {node}", {}).get("metadata", {}).get("labels", {})
            return commands.label(node, reversal(given["labels"], before) if is_heal else given["labels"])
        case "taint-node":
            return commands.taint(node, given.get("key", "maintenance"), given.get("effect", "NoSchedule"), is_heal)
        case "create-object" if is_heal:
            manifest = given["manifest"]
            return Address(manifest["kind"], manifest["metadata"]["name"], NAMESPACE).kubectl("delete")
        case "create-object":
            return commands.create(given["manifest"], NAMESPACE)
        case "delete-object" if not is_heal:
            return Address(given["kind"], given["name"], NAMESPACE).kubectl("delete")
        case "edit-object" if not is_heal:
            return commands.patch(Address(given["kind"], given["name"], NAMESPACE), given["change"])
        case "delete-pod":
            return f"sleep 10 && kubectl --namespace {NAMESPACE} rollout restart deployment"
    if is_heal:
        return comment(f"Undo {operation.name}.")
    return f"{comment(operation.definition.description)}\n{commands.inject(operation.name, given)}"
