"""Parses the command line and turns errors into exit statuses."""

import importlib
import io
import os
import signal
import sys
import traceback
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

from conformance.config.flags import CONFIG, add_options, destination
from conformance.config.options import (
    BUNDLE_OPTIONS,
    CLUSTER_OPTIONS,
    EXISTING,
    EXISTING_OPTIONS,
    EXPLORE_OPTIONS,
    GATE_OPTIONS,
    OPTIONS,
    RUN_OPTIONS,
    TARGET_OPTIONS,
    Option,
)
from conformance.errors import Inconclusive, MissingCapability, UsageError, Violation
from conformance.redaction import Redactor
from conformance.reporting.results import EXIT_INCOMPLETE, EXIT_INTERRUPTED, EXIT_USAGE, printable

_GROUPS = {
    "target": "the software under test",
    "cluster": "the cluster and its mock GPUs",
    "existing": "a cluster of your own",
    "explore": "the search",
    "run": "the run",
    "gate": "the gate",
    "bundle": "the bundle",
}
_OF_AN_EXISTING_CLUSTER = ("health", "workloads", "deployment")
_BUILD = "--target gpu-operator --checkout DIR --binaries DIR"
_EXAMPLES = (
    "run --profile core --target reference",
    f"run --profile core,stack --fast -n 2 {_BUILD}",
    "run --profile rehearsal --target gpu-operator --version v26.7.0 --upgrade-from v26.3.3 --values site.yaml",
    "run --provider existing --context staging --bundle health.tar.gz",
    "manifest workloads --image registry.example.com/gpu-conformance:1",
    f"explore -n 2 {_BUILD}",
    "diff reports/main reports/latest --markdown",
    "explain secret-retry",
    "up mig --target gpu-operator --version v26.7.0",
    "inject lose-gpu gpu=1",
    "report shard-1 shard-2 --out merged",
    "import must-gather.tar.gz --out plan.yaml",
)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the terminal's encoding may lack a character of a message
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        parsed = _parser().parse_args(arguments)
        module, _, function = parsed.command.partition(".")  # imported late, so that `list` and --help are quick
        status = int(getattr(importlib.import_module(f"conformance.cli.{module}"), function)(parsed))
        sys.stdout.flush()  # a full disk shows here, where it can still be explained
        return status
    except (UsageError, MissingCapability) as error:
        _complain(str(error))
        return EXIT_USAGE
    except (Inconclusive, Violation) as error:  # outside a run, nothing is a verdict on the target
        _complain(str(error))
        return EXIT_INCOMPLETE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:  # as in `list | head`; Python would fail again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        _complain(f"{error}; check the path, its permissions and the free space")
        return EXIT_USAGE
    except Exception as error:  # Python's own exit status for it would say that the target failed
        place = traceback.extract_tb(error.__traceback__)[-1]
        _complain(f"the suite broke: {error!r:.500} at {place.filename}:{place.lineno}; please report that")
        return EXIT_USAGE


def _complain(message: str) -> None:
    with suppress(OSError):
        print("gpu-conformance:", printable(Redactor().text(message)).replace("\n", " "), file=sys.stderr)


def _with_examples(command: str) -> dict[str, Any]:
    examples = [f"  gpu-conformance {line}" for line in _EXAMPLES if line.split()[0] == command or not command]
    return {
        "epilog": "\n".join(["examples:", *examples]) * bool(examples),
        "formatter_class": RawDescriptionHelpFormatter,
    }


def _parser() -> ArgumentParser:
    parser = _Parser(
        prog="gpu-conformance",
        description="Break the NVIDIA GPU Operator on mock GPUs, and judge it.",
        **_with_examples(""),
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, purpose: str, options: Iterable[Option] = ()) -> ArgumentParser:
        own = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False, **_with_examples(name))
        own.set_defaults(command=function)
        options = [*options]
        for group, title in _GROUPS.items():
            add_options(own.add_argument_group(title).add_argument, [one for one in options if one.group == group])
        return own

    installing = (*TARGET_OPTIONS, *CLUSTER_OPTIONS, CONFIG)
    run = command(
        "run", "run.run", "run scenarios and write the reports", (*installing, *EXISTING_OPTIONS, *RUN_OPTIONS)
    )
    scenarios = OPTIONS["scenarios"]
    run.add_argument(destination(scenarios), nargs="*", metavar=scenarios.metavar, help=scenarios.help)
    run.add_argument("--reuse", action="store_true", help="run on the kept cluster, with the operator as it is now")
    run.add_argument("--keep", action="store_true", help="stop at a failure, and keep its cluster and its fault")

    purpose = "search for bugs with inputs derived from the target, and write the reports"
    explore = command("explore", "explore.explore", purpose, (*installing, *EXPLORE_OPTIONS))
    explore.add_argument("--from", dest="plan", metavar="PLAN", help="search around this plan's nodes and values")

    listing = command("list", "describe.list_scenarios", "list the scenarios")
    listing.add_argument("selectors", nargs="*", metavar="ID_OR_FILE", help="only these (default: all built-in ones)")
    listing.add_argument("--profile", metavar="NAME", help="only the scenarios of this profile")
    listing.add_argument("--json", action="store_true", help="print JSON")
    listing.add_argument("--markdown", action="store_true", help="print a catalogue, with each claim")

    command("explain", "describe.explain", "say what a scenario claims").add_argument("id", metavar="ID")
    command(
        "doctor",
        "doctor.doctor",
        "check this machine and try a cluster",
        (*CLUSTER_OPTIONS, OPTIONS["deadline"], CONFIG),
    )

    up = command("up", "kept.up", "leave a cluster running, with the target installed", installing)
    up.add_argument(
        "scenario",
        nargs="?",
        metavar="ID_OR_FILE",
        help="install this setup or what this scenario or experiment needs, or play this plan",
    )
    status = command("status", "status.status", "describe the kept cluster, and show how to use it")
    status.add_argument("--check", action="store_true", help="judge what has happened on it with the invariants")
    load = command("load", "load.load", "give the kept cluster's nodes an image")
    load.add_argument("image", metavar="IMAGE", help="a file from `docker save`, or an image in Docker or a registry")
    load.add_argument("--name", metavar="NAME:TAG", help="what pods call it (default: its own name)")
    inject = command("inject", "inject.inject", "apply one operation to the kept cluster, until `recover`")
    inject.add_argument("operation", nargs="?", metavar="NAME")
    inject.add_argument("parameters", nargs="*", metavar="PARAMETER=VALUE")
    inject.add_argument("--list", action="store_true", help="list the operations")
    inject.add_argument("--json", action="store_true", help="with --list, print a JSON array")
    down = command("down", "kept.down", "remove the kept cluster")
    down.add_argument("--all", action="store_true", help="also remove what killed runs left in Docker")
    purpose = "undo the faults that are in force on the kept cluster, or on an existing one"
    command(
        "recover",
        "recovery.recover_faults",
        purpose,
        (Option("provider", "", "for --context", choices=(EXISTING,)), OPTIONS["context"]),
    )

    rbac = command("rbac", "rbac.rbac", "print an account with the least rights for a profile on an existing cluster")
    rbac.add_argument("profile", choices=_OF_AN_EXISTING_CLUSTER)
    rbac.add_argument("--namespace", metavar="NAME", default="gpu-operator", help="where the target is installed")

    in_a_pod = [option for option in EXISTING_OPTIONS if option.name not in ("context", "dry-run")]
    purpose = "print a Job with its least rights, or a Sonobuoy plugin, that runs a profile inside a cluster"
    manifest = command("manifest", "manifest.manifest", purpose, (*in_a_pod, OPTIONS["waivers"], OPTIONS["anonymize"]))
    manifest.add_argument("profile", choices=_OF_AN_EXISTING_CLUSTER)
    manifest.add_argument(
        "--image", dest="suite_image", metavar="REF", default="gpu-conformance:local", help="built from our Dockerfile"
    )
    manifest.add_argument("--claim", metavar="NAME", help="a PersistentVolumeClaim for the report and the bundle")
    manifest.add_argument("--sonobuoy", action="store_true", help="print a plugin for Sonobuoy instead")

    purpose = "write the reports of a saved or killed run again, or merge shards into --out"
    report = command(
        "report", "results.report", purpose, (replace(OPTIONS["out"], help="where to"), *GATE_OPTIONS, *BUNDLE_OPTIONS)
    )
    report.add_argument("folders", nargs="+", metavar="DIR", help="the --out folder of a run")
    report.add_argument("--write-waivers", metavar="FILE", help="draft a waiver for each bug that fails the gate")

    purpose = "show what broke, what was fixed and what no longer ran, and gate B with A as its baseline"
    compare = command("compare", "results.compare", purpose, (OPTIONS["strict"], OPTIONS["waivers"]))
    compare.add_argument("earlier", metavar="A", help="a results.json, or its folder")
    compare.add_argument("later", metavar="B", help="a later one")
    compare.add_argument("--markdown", action="store_true", help="print Markdown, for a pull request")

    diff = command("diff", "diff.diff", "show what two builds make differently from the same inputs")
    summary = command("summary", "diff.summary", "print the gate and the diff against a baseline, for a pull request")
    for own in (diff, summary):
        own.add_argument("earlier", metavar="A", help="the --out folder of `explore` or `run`, or a bundle")
        own.add_argument("later", metavar="B", help="that of the same command on another build")
        own.add_argument("--accept", metavar="FILE", help="the ids of changes that are meant, each with its reason")
        own.add_argument("--page", action="store_true", help="also add a page to the report in B")
    diff.add_argument("--markdown", action="store_true", help="print Markdown")
    diff.add_argument("--json", action="store_true", help="print JSON")

    command("version", "version.version", "print the suite's version")

    verify = command("verify", "verify.verify", "check a bundle offline, and judge its timelines again")
    verify.add_argument("bundle", metavar="FILE")
    verify.add_argument("--signers", metavar="FILE", help="ssh-keygen's allowed signers; FILE.sig must be from one")
    verify.add_argument("--json", action="store_true", help="print JSON")

    importing = command("import", "importing.import_report", "write a plan for a look-alike of a reporter's cluster")
    importing.add_argument(
        "path", metavar="PATH", help="a must-gather, as a folder or an archive, or a file of objects"
    )
    importing.add_argument("--out", metavar="FILE", help="where the plan goes (default: the terminal)")

    new = command("new", "new.new", "write a scenario, plan or experiment to start from")
    new.add_argument("name", metavar="NAME", help="its file: NAME.py, NAME.yaml for a plan, or NAME.json")
    return parser
