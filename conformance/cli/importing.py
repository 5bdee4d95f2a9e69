"""`import`."""

import json
import sys
import tempfile
import textwrap
from argparse import Namespace
from pathlib import Path

import yaml

from conformance.cli.new_file import as_argument, write_new
from conformance.config.layers import is_plan_or_experiment
from conformance.config.plans import Plan, read_plan
from conformance.errors import UsageError
from conformance.importer.look_alike import look_alike
from conformance.importer.reports import read_report
from conformance.kube.api import Object
from conformance.reporting.results import printable

_DIFFERENCES = "Where the look-alike differs from the report:"
_MAX_NOTES, _MAX_NOTE = 200, 300


def import_report(parsed: Namespace) -> int:
    path, out = Path(parsed.path), None if parsed.out is None else Path(parsed.out)
    if out and (out.suffix == ".json" or not is_plan_or_experiment(out.name)):
        raise UsageError("--out must end in .yaml, so that `up` takes it for a plan; choose another name")
    report = read_report(path)
    try:
        content, notes = look_alike(report)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    except (TypeError, AttributeError, LookupError, ValueError, ArithmeticError) as error:
        problem = "a field of a resource or a node is not of its type"
        raise UsageError(f"{path}: {problem}; give it as kubectl printed it, with its indentation") from error
    lines = _listed(notes)
    text = "".join(f"# {line}\n" for line in lines) + _as_yaml(content)
    plan = _read_back(text, path)
    if out:
        write_new(out, text)
        print(*map(printable, [f"Wrote {out}.", *lines, "Start it with:", f"  {_command(plan, out)}"]), sep="\n")
    else:
        print(text, end="")
        print(f"Save it as plan.yaml, and start it with: {_command(plan, Path('plan.yaml'))}", file=sys.stderr)
    return 0


def _listed(notes: list[str]) -> list[str]:
    """In ASCII, so that no character of a report can end a comment."""
    shown = [*notes[:_MAX_NOTES], *[f"And {len(notes) - _MAX_NOTES} more."] * (len(notes) > _MAX_NOTES)]
    texts = [note[:_MAX_NOTE].encode("unicode_escape").decode() for note in shown]
    wrapper = textwrap.TextWrapper(116, "- ", "  ", break_on_hyphens=False)
    return [_DIFFERENCES, *(line for text in texts for line in wrapper.wrap(text))]


def _as_yaml(content: Object) -> str:
    without_aliases = json.loads(json.dumps(content))
    return yaml.safe_dump(without_aliases, sort_keys=False, default_flow_style=None, width=120)


def _read_back(text: str, path: Path) -> Plan:
    with tempfile.TemporaryDirectory() as scratch:
        (draft := Path(scratch, "plan.yaml")).write_text(text)
        try:
            return read_plan(draft)
        except UsageError as error:
            problem = str(error).replace(str(draft), "the plan").partition("; ")[0]
            raise UsageError(f"{path} makes no valid plan ({problem}); take that part out of it") from error


def _command(plan: Plan, file: Path) -> str:
    target = "" if plan.version else " --target gpu-operator --version VERSION"
    return f"gpu-conformance up {as_argument(file)}{target}" + " --provider simulated" * bool(plan.setup.needs)
