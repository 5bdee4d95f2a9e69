"""What the text of a chart's templates says about its values."""

import re
from collections import defaultdict
from pathlib import Path

from conformance.targets.schemas import Field

_VALUE = re.compile(r"\.Values\.(\w+(?:\.\w+)*)")
_CONDITION = re.compile(r"\s*(else )?(if|with)\b")


class Templates:
    def __init__(self, chart: Path) -> None:
        files = sorted(file for file in chart.glob("templates/**/*.*") if file.suffix != ".txt")
        text = re.sub(r"(?s)\{\{-? */\*.*?\*/ *-?\}\}", "", "\n".join(file.read_text() for file in files))
        actions = re.findall(r"(?s)\{\{-?(.*?)-?\}\}", text)
        self.read: set[Field] = set()
        self.printed: set[Field] = set()  # read outside a condition
        self.gates: set[Field] = set()  # which decide about more than themselves
        self.tested: set[Field] = set()  # in any condition
        self.combined: set[Field] = set()  # in a condition with something else
        self.choices: dict[Field, list[str]] = defaultdict(list)  # the texts that a value is compared with
        self.apis = sorted(set(re.findall(r'APIVersions\.Has "([^"]+)"', text)))
        for index, action in enumerate(actions):
            paths = _paths(action)
            self.read |= paths
            if not _CONDITION.match(action):
                self.printed |= paths
                self.gates |= paths if re.search(r"\b(and|or|not|ternary)\b", action) else set()
                continue
            self.tested |= paths
            self.combined |= paths if re.search(r"\b(and|or|eq|ne)\b", action) else set()
            if re.match(r"\s*with\b", action):
                self.printed |= paths
            elif not (len(paths) == 1 and _guards_one_value(actions[index + 1 : index + 3])):
                self.gates |= paths
        for path, choice in re.findall(r'\b(?:eq|ne) \$?\.Values\.([\w.]+) "([^"]+)"', text):
            self._compared(path, choice)
        for choice, path in re.findall(r'\b(?:eq|ne) "([^"]+)" \$?\.Values\.([\w.]+)', text):
            self._compared(path, choice)

    def _compared(self, name: str, choice: str) -> None:
        if choice not in (choices := self.choices[tuple(name.split("."))]):
            choices.append(choice)


def _paths(action: str) -> set[Field]:
    return {tuple(name.split(".")) for name in _VALUE.findall(action)}


def _guards_one_value(following: list[str]) -> bool:
    """Whether a condition holds just one action, which prints a value."""
    if len(following) < 2 or not re.match(r"\s*(end|else)\b", following[1]):
        return False
    return bool(_paths(following[0])) and not _CONDITION.match(following[0])
