"""The shell scripts that containers, probes and hooks run."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from conformance.kube.api import Object
from conformance.oracles.consistency.objects import PROBES, Objects, Workload, host_path, inconsistency, is_within
from conformance.oracles.offences import Offence

_SHELLS = ("sh", "bash", "ash", "dash")
_PATH = re.compile(r"(?<![\w$}/.:)*-])/[\w.-]+(?:/[\w.-]+)+")
_IDLES = re.compile(r"while (true|:)\s*[;\n]\s*do\s+sleep|sleep inf|tail -f /dev/null")
_BASH_ONLY = re.compile(r"(?:^|[\s;])(\[\[ |source |function \w+|declare -|<<<|\w+=\()", re.MULTILINE)


@dataclass(frozen=True)
class _Run:
    workload: Workload
    container: Object
    role: str  # "command", or the name of a probe or hook
    shell: str
    script: str  # what `-c` gives, if anything
    file: str  # the program, or the file that the shell reads
    is_executed: bool  # the file, and not only read

    @property
    def title(self) -> str:
        return f"the {self.role} of {self.container.get('name')}"


def _runs(objects: Objects) -> Iterator[_Run]:
    for workload, container in objects.containers():
        handlers = {probe: container.get(probe, {}) for probe in PROBES} | container.get("lifecycle", {})
        commands = {role: way["exec"].get("command", []) for role, way in handlers.items() if "exec" in way}
        if container.get("command"):
            commands["command"] = [*container["command"], *container.get("args", [])]
        for role, (program, *words) in ((role, list(map(str, words))) for role, words in commands.items() if words):
            shell, operand = PurePosixPath(program).name, next((word for word in words if word[:1] != "-"), "")
            if shell not in _SHELLS:
                yield _Run(workload, container, role, "", "", program, True)
            elif any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in words):
                first = re.match(r"\s*(?:exec )?(/\S+)", operand)
                yield _Run(workload, container, role, shell, operand, first[1] if first else "", True)
            else:
                yield _Run(workload, container, role, shell, "", operand, False)


def _files(objects: Objects, workload: Workload, volume: Object) -> dict[str, tuple[str, int]]:
    """The content and mode of each file of a ConfigMap's volume."""
    source = volume.get("configMap", {})
    data = (objects.find("ConfigMap", source.get("name", ""), workload.namespace) or {}).get("data", {})
    items = source.get("items") or [{"key": key, "path": key} for key in data]
    mode = source.get("defaultMode", 0o644)
    return {item["path"]: (data[item["key"]], item.get("mode", mode)) for item in items if item.get("key") in data}


def _mounted_file(objects: Objects, run: _Run) -> tuple[str, int] | None:
    for mount, volume in run.workload.mounts(run.container):
        if "configMap" in volume and is_within(run.file, folder := mount.get("mountPath", "")):
            name = str(PurePosixPath(mount.get("subPath", ""), run.file.removeprefix(folder).lstrip("/")))
            return _files(objects, run.workload, volume).get(name)
    return None


@lru_cache(maxsize=1024)
def _syntax_error(script: str) -> str:
    """Bash only reads it, and takes all that the smaller shells take."""
    if not (bash := shutil.which("bash")) or re.fullmatch(r"[\w /.=-]*", script):
        return ""
    done = subprocess.run([bash, "-n", "-O", "extglob"], input=script, capture_output=True, text=True, env={})
    return done.stderr.partition("\n")[0].removeprefix(f"{bash}: ") if done.returncode else ""


def _scripts(objects: Objects) -> Iterator[Offence]:
    shared = {
        mount.get("mountPath", "")
        for workload, container in objects.containers()
        for mount, volume in workload.mounts(container)
        if host_path(volume).startswith(("/run/", "/var/run/", "/var/lib/")) or "emptyDir" in volume
    }
    for run in _runs(objects):
        if run.script:
            yield from _judged(run, run.script, run.shell, shared)
        if file := _mounted_file(objects, run):
            text, mode = file
            if run.is_executed and not mode & 0o111:
                subject, seen = f"{run.workload.name} cannot execute its script", f"{run.file} has the mode {mode:o}"
                yield inconsistency(subject, f"{run.title} can be run", seen, breaks_pod=True)
            named = re.match(r"#!\s*(?:\S*/env )?(?:\S*/)?(\w+)", text)
            if (shell := named[1] if named and run.is_executed else run.shell) in _SHELLS:
                yield from _judged(run, text, shell, shared)
        elif run.file.startswith("/"):
            name = PurePosixPath(run.file).name
            if any(name in _files(objects, run.workload, volume) for volume in run.workload.volumes.values()):
                seen = f"{run.title} runs {run.file}, but the ConfigMap with {name} is not mounted there"
                yield inconsistency(f"{run.workload.name} does not mount its script", "it is where it is run", seen)


def _judged(run: _Run, script: str, shell: str, shared: set[str]) -> Iterator[Offence]:
    name, code = run.workload.name, re.sub(r"(?m)^\s*#.*$", "", script)
    if error := _syntax_error(script):
        breaks_pod = run.role != "preStop"
        yield inconsistency(f"{name} has a broken script", f"{run.title} parses", error, breaks_pod=breaks_pod)
    if shell != "bash" and (found := _BASH_ONLY.search(code)):
        seen = f"{run.title} uses {found[1].strip()!r}, but {shell} runs it"
        yield inconsistency(f"{name} gives Bash syntax to sh", "a script fits its shell", seen)
    if run.role == "command" and _IDLES.search(code) and not re.search(r"\btrap\b", code):
        seen = f"{run.title} idles without a trap, so each deletion waits for the grace period"
        yield inconsistency(f"{name} ignores SIGTERM", "a container ends when it is asked to", seen)
    mounts = [mount for mount, _ in run.workload.mounts(run.container)]
    for path in sorted(set(_PATH.findall(re.sub(r"echo [^;>\n]*", "", code)))):
        covering = [mount for mount in mounts if is_within(path, mount.get("mountPath", ""))]
        if not covering and any(is_within(path, folder) for folder in shared if folder.count("/") > 1):
            seen = f"{run.title} uses {path}, which other containers share but this one does not mount"
            yield inconsistency(f"{name} uses an unmounted path", "a shared path is mounted", seen, path)
        innermost = max(covering, key=lambda mount: len(mount.get("mountPath", "")), default={})
        if innermost.get("readOnly") and re.search(rf"(\b(rm|touch|mkdir) [^;&|\n]*|> ?){re.escape(path)}", code):
            seen = f"{run.title} writes {path}, which is mounted read-only"
            yield inconsistency(f"{name} writes a read-only path", "what is written is writable", seen, path)


def _stray_syntax(objects: Objects) -> Iterator[Offence]:
    """Without a shell, a program gets each word as it is."""
    for workload, container in objects.containers():
        words = list(map(str, [*container.get("command", []), *container.get("args", [])]))
        if container.get("command") and not any(PurePosixPath(word).name in _SHELLS for word in words):
            for word in (word for word in words if re.fullmatch(r"&&|\|\|?|2?>.*|\S+;|.* \\|--[\w-]+ \S+", word)):
                seen = f"{container.get('name')} passes {word!r} to {words[0]} as one argument"
                yield inconsistency(f"{workload.name} has shell syntax without a shell", "arguments are plain", seen)


CHECKS = (_scripts, _stray_syntax)
