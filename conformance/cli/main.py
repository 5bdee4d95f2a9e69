"""Parses the command line and turns errors into exit statuses."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from typing import NoReturn

from conformance.cli.describe import explain, list_scenarios
from conformance.cli.doctor import doctor
from conformance.cli.run import report, run
from conformance.errors import UsageError
from conformance.fixtures.options import add_options
from conformance.reporting.results import EXIT_INTERRUPTED, EXIT_USAGE, printable


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = _parser().parse_args(arguments)
        return int(options.command(options))
    except UsageError as error:
        print("gpu-conformance:", printable(str(error)).replace("\n", " "), file=sys.stderr)
        return EXIT_USAGE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _parser() -> ArgumentParser:
    parser = _Parser(prog="gpu-conformance", description="Break the NVIDIA GPU Operator on mock GPUs, and judge it.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    running = commands.add_parser("run", help="run scenarios and write the reports", allow_abbrev=False)
    running.add_argument("scenarios", nargs="*", metavar="ID_OR_GLOB", help="scenarios or cases (default: all)")
    running.add_argument("--profile", metavar="NAME", help="only the scenarios of this profile, such as seeds")
    running.add_argument("-n", dest="workers", type=_positive, default=1, help="clusters at once (default: 1)")
    add_options(running.add_argument)
    running.add_argument("--strict", action="store_true", help="let advisory scenarios decide the exit status too")
    running.set_defaults(command=run)

    listing = commands.add_parser("list", help="list the scenarios", allow_abbrev=False)
    listing.add_argument("--profile", metavar="NAME", help="only the scenarios of this profile")
    listing.add_argument("--json", action="store_true", help="print JSON")
    listing.set_defaults(command=list_scenarios)

    explaining = commands.add_parser("explain", help="say what a scenario claims")
    explaining.add_argument("id", metavar="ID")
    explaining.set_defaults(command=explain)

    commands.add_parser("doctor", help="fetch the programs and try a cluster").set_defaults(command=doctor)

    reporting = commands.add_parser("report", help="write the reports of a saved or killed run again")
    reporting.add_argument("folder", metavar="DIR", help="the --out folder of the run")
    reporting.set_defaults(command=report)
    return parser


def _positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise ArgumentTypeError(f"{text!r} is not a number of workers, such as 2")
    return int(text)
