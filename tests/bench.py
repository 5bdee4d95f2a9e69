"""`make bench`: the figures in docs/development.md. It prints each beside its goal, and gates nothing."""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import Path

from conformance.clusters.cluster import ClusterShape
from conformance.clusters.embedded.provider import EmbeddedProvider
from conformance.clusters.gpu_profile import GpuProfile
from conformance.config.flags import CONFIG, add_options
from conformance.config.options import TARGET_OPTIONS
from conformance.config.settings import Settings, layers_of
from conformance.kube.api import CONFIG_MAP, POD
from conformance.oracles.inventory import inventory_of
from conformance.redaction import Redactor
from conformance.reporting.lanes import read_timeline
from conformance.reporting.waivers import read_waivers
from conformance.runner.own_environment import prepare
from conformance.runner.own_testbed import OwnTestbed
from conformance.targets.setups import CLUSTER_POLICY
from conformance.timeline.deadlines import Deadlines
from conformance.timeline.recorder import Recorder
from conformance.timeline.timeline import Timeline
from tests.large_cluster import write_timeline
from tests.support import COMMAND, command, results_in, verdicts_in
from tests.vendor import Vendor

USUAL_EVENTS = 500  # about what one scenario of `seeds` records with its install
API_ONLY = "selector-overlap/cluster-policy"
DCGM = ("dcgm-init-gate", "dcgm-hostengine-restart", "dcgm-healthy-stable")


def timed(action):
    started = time.monotonic()
    return action(), time.monotonic() - started


def run(options, name, target, *arguments, provider="embedded", env=None):
    out = options.out / name
    done, seconds = timed(
        lambda: command("run", *arguments, *shlex.split(target), f"--provider={provider}", f"--out={out}", env=env)
    )
    assert done.returncode != 2, done.stderr
    return {case: each["verdict"] for case, each in results_in(out).items() if not each["seen_in"]}, seconds


def start_up(options):
    cached = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(options.out / "bytecode")}
    for arguments in (["list"], ["--help"]):
        seconds = statistics.median(timed(lambda: command(*arguments, env=cached))[1] for _ in range(9))  # noqa: B023
        yield f"`{arguments[0]}`: {seconds:.2f} s (goal: 0.5 s)"


def first_pod(_):
    def median(*doctor):
        printed = [subprocess.run(doctor, capture_output=True, text=True, check=True).stdout for _ in range(3)]
        return statistics.median(float(re.search(r"first pod in ([\d.]+) s", each)[1]) for each in printed)

    embedded = median(*COMMAND, "doctor", "--provider=embedded")
    kind = median(sys.executable, "-m", "tests.engine", *COMMAND, "doctor", "--provider=kind", "--node-image=offline")
    yield f"First pod: embedded {embedded:.1f} s, kind {kind:.1f} s, {kind / embedded:.1f} times faster (goal: 2)"


def recorder(_):
    cluster = EmbeddedProvider().start(ClusterShape(GpuProfile.load("a100"), 1))
    try:
        cluster.api.create(CONFIG_MAP, "default", {"metadata": {"name": "counter"}})
        usual, tenfold = (record(cluster.api, count) for count in (USUAL_EVENTS, 10 * USUAL_EVENTS))
    finally:
        cluster.stop()
    seconds, memory = (tenfold[at] / usual[at] for at in (0, 1))
    yield f"Ten times the events: {seconds:.1f} times the CPU, {memory:.1f} times the memory, {tenfold[2]} lost"


def record(api, count):
    """The CPU seconds and the peak of memory, writing included, and how many changes the saved timeline lacks."""
    with tempfile.TemporaryDirectory() as scratch:
        file, started = Path(scratch, "timeline.jsonl"), time.process_time()
        tracemalloc.start()
        watching = Recorder(api, Redactor())
        watching.watch([CONFIG_MAP])
        with closing(Timeline(watching, file, Deadlines())) as timeline:
            for number in range(count):
                api.patch(CONFIG_MAP, "default", "counter", {"data": {"n": f"{count}-{number}", "pad": "x " * 2000}})
            timeline.catch_up()
        cost = time.process_time() - started, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        watching.stop()
        seen = {each["object"].get("data", {}).get("n") for each in read_timeline(file) if "object" in each}
        api.delete(CONFIG_MAP, "default", "counter")
        api.create(CONFIG_MAP, "default", {"metadata": {"name": "counter"}})
    return *cost, len({f"{count}-{number}" for number in range(count)} - seen)


def judging(_):
    """Each in a process of its own, whose peak of memory is then that of judging."""
    with tempfile.TemporaryDirectory() as scratch:
        for nodes in (250, 1000):
            write_timeline(file := Path(scratch, "timeline.jsonl"), nodes)
            judge = [sys.executable, "-m", "tests.large_cluster", str(file)]
            cost = json.loads(subprocess.run(judge, capture_output=True, check=True).stdout)
            assert cost["verdicts"] == ["passed"], cost
            size = f"{cost['entries']:,} entries, {file.stat().st_size / 2**20:.0f} MB"
            parts = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in cost["seconds"].items())
            total = f"{sum(cost['seconds'].values()):.1f} s of CPU ({parts}), {cost['megabytes']:.0f} MB of memory"
            yield f"Judging {nodes:,} nodes ({size}): {total}" + " (goal: 10 s, 1 GB)" * (nodes == 1000)


def compression(options):
    quick, short = run(options, "compressed", options.fixed, *DCGM, "-n2")
    slow, long = run(options, "real-time", options.fixed, *DCGM, "-n2", "--real-time")
    agreement = "the same verdicts" if quick == slow else f"other verdicts: {quick} and {slow}"
    yield f"DCGM: {short:.0f} s against {long:.0f} s, {long / short:.1f} times faster (goal: 4), with {agreement}"


def seeds(options):
    verdicts, seconds = run(options, "seeds", options.fixed, "--profile=seeds", "-n2")
    yield f"`seeds` on the fixed build: {seconds:.0f} s (goal: 300 s), {dict(Counter(verdicts.values()))}"


def fast(options):
    cases = ("--profile=resilience,upgrade", "-n2")
    quick, short = run(options, "fast", options.buggy, *cases, "--fast")
    slow, long = run(options, "not-fast", options.buggy, *cases)
    odd = {case: (quick[case], slow[case]) for case in slow if quick[case] != slow[case]}
    times = f"{short:.0f} s against {long:.0f} s, {long / short:.1f} times faster (goal: 600 s, 4)"
    yield f"`resilience,upgrade` with --fast: {times}, with {f'other verdicts: {odd}' if odd else 'the same verdicts'}"


def fast_seeds(options):
    verdicts, seconds = run(options, "fast-seeds", options.fixed, "--profile=seeds", "-n2", "--fast")
    yield f"`seeds` on the fixed build with --fast: {seconds:.0f} s (goal: 180 s), {dict(Counter(verdicts.values()))}"


def one_case(options):
    verdicts, seconds = run(options, "one-case", options.buggy, API_ONLY, provider="simulated")
    yield f"One API-only case, from nothing to its report: {seconds:.1f} s (goal: 15 s), {verdicts[API_ONLY]}"
    with tempfile.TemporaryDirectory() as state:
        env = os.environ | {"GPU_CONFORMANCE_STATE": state}
        try:
            command("up", API_ONLY, *shlex.split(options.buggy), "--provider=simulated", env=env, check=True)
            verdicts, seconds = run(options, "one-case", "", API_ONLY, "--reuse", provider="simulated", env=env)
        finally:
            command("down", env=env)
    yield f"The same with --reuse, and the same executable: {seconds:.1f} s (goal: 8 s), {verdicts[API_ONLY]}"


def one_edit(options):
    """With the built-in controllers paused, so that no pod is replaced."""
    add_options((parser := argparse.ArgumentParser()).add_argument, (*TARGET_OPTIONS, CONFIG))
    layers = layers_of(parser.parse_args(shlex.split(options.buggy)))

    def edit(operator, number):
        before = inventory_of(operator.timeline.state)
        operator.resources[0].edit({"dcgmExporter": {"env": [{"name": "EDIT", "value": str(number)}]}})
        assert operator.cluster.command("settle", quiet=0.08, within=20)["at_rest"]
        assert inventory_of(operator.timeline.state) != before

    with prepare(Settings.of([*layers, {"provider": "simulated"}])) as environment:
        testbed = OwnTestbed(environment)
        try:
            with testbed.brought_up(CLUSTER_POLICY) as operator:
                operator.cluster.command("pause_controllers", paused=True)
                seconds = statistics.median(timed(partial(edit, operator, number))[1] for number in range(15))
        finally:
            testbed.stop()
    yield f"One edit, until settled and compared: {seconds:.2f} s (goal: 0.5 s)"


def available_memory():
    return int(re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[1]) / 2**20


def scale(options):
    """The memory is what the whole machine had less meanwhile."""
    times = {}
    for nodes in (100, 1000):
        case, before = "install-ready/cluster-policy", available_memory()
        arguments = case, f"--nodes={nodes}", f"--deadline=install={nodes * 3}"
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(run, options, f"{nodes}-nodes", options.buggy, *arguments, provider="simulated")
            least = before
            while not wait([running], timeout=1).done:
                least = min(least, available_memory())
        verdicts, times[nodes] = running.result()
        yield f"`install-ready` on {nodes:,} nodes: {times[nodes]:.0f} s, {before - least:.1f} GB, {verdicts[case]}"
    yield f"Ten times the nodes: {times[1000] / times[100]:.1f} times the time (goal: 15, within 8 GB)"


def health(options):
    """As a vendor would run it, with the least rights. The memory is the peak of the run's largest process."""
    with tempfile.TemporaryDirectory() as scratch:
        vendor, nodes = Vendor(Path(scratch)), options.nodes
        cluster = "--provider=simulated", f"--nodes={nodes}", f"--deadline=install={nodes * 3}"
        try:
            vendor.start("install-ready/cluster-policy", *shlex.split(options.buggy), *cluster)
            pods = len(vendor.api.get(POD, "gpu-operator")["items"])
            where = "--provider=existing", "--context=health", "--namespace=gpu-operator"
            output = f"--out={options.out / 'health'}", f"--bundle={(bundle := Path(scratch, 'health.tar.gz'))}"
            running = subprocess.Popen([*COMMAND, "run", *where, *output], env=vendor.elsewhere())
            with ThreadPoolExecutor(1) as pool:
                ending, totals = pool.submit(timed, lambda: os.wait4(running.pid, 0)), []
                while not wait([ending], timeout=1).done:
                    totals.append((time.monotonic(), vendor.cluster.command("usage")["of_others"]))
            (_, _, usage), seconds = ending.result()
            rates = [(count - before) / (now - then) for (then, before), (now, count) in pairwise(totals)]
        finally:
            command("down", env=vendor.env)
        yield f"`health` on {nodes:,} nodes with {pods:,} pods: {verdicts_in(options.out / 'health')}"
        yield f"  {seconds:.0f} s (goal: 180 s), {usage.ru_maxrss / 2**20:.2f} GB (goal: 1.5 GB)"
        yield f"  a bundle of {bundle.stat().st_size / 2**20:.1f} MB (goal: 50 MB)"
        yield f"  {totals[-1][1] - totals[0][1]:,} requests, at most {max(rates):.0f} a second"


def cpu_ticks():
    """Busy, and in all."""
    ticks = list(map(int, Path("/proc/stat").read_text().split()[1:9]))
    return sum(ticks) - ticks[3] - ticks[4], sum(ticks)


def shuffled_run(options, number, build):
    """On the buggy build, the shipped waivers say what has to fail. A required offence is wrong unless it is waived."""
    known, name = read_waivers("gpu-operator-v26.7.0") if build == "buggy" else [], f"{build}-{number}"
    before = cpu_ticks()
    verdicts, seconds = run(options, name, getattr(options, build), "--profile=seeds", "-n2", f"--shuffle={number}")
    busy, total = (now - then for now, then in zip(cpu_ticks(), before, strict=True))
    invariants = results_in(options.out / name, invariants=True).items()
    verdicts |= {
        case: each["verdict"]
        for case, each in invariants
        if each["level"] == "required" and each["verdict"] in ("failed", "inconclusive")
    }
    right = {case: "failed" if any(each.covers(case) for each in known) else "passed" for case in verdicts}
    odd = {case: verdict for case, verdict in verdicts.items() if verdict != right[case]}
    grades = [odd[case] if odd.get(case) == "inconclusive" else "wrong" if case in odd else "right" for case in right]
    return grades, f"  {name}: {seconds:.0f} s, cores {busy / total:.0%} busy, {len(right)} verdicts {json.dumps(odd)}"


def flakes(options):
    """In even rounds the builds run side by side, which loads both cores."""
    counts = Counter()
    for number in options.rounds:
        with ThreadPoolExecutor(1 if number % 2 else 2) as pool:
            for grades, line in pool.map(partial(shuffled_run, options, number), ("fixed", "buggy")):
                counts.update(grades)
                yield line
    share = counts["inconclusive"] / counts.total()
    yield f"Of {counts.total()} verdicts, {counts['wrong']} wrong (goal: 0), {share:.1%} inconclusive (goal: 2%)"


OF_THE_SIMULATION = (fast, fast_seeds, one_case, one_edit, scale, health)
MEASURES = {
    each.__name__.replace("_", "-"): each
    for each in (start_up, first_pod, recorder, judging, compression, seeds, flakes, *OF_THE_SIMULATION)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(MEASURES))
    parser.add_argument("--fixed", default="", help="the target options of a build that passes `seeds`")
    parser.add_argument("--buggy", default="", help="those of v26.7.0")
    parser.add_argument("--rounds", type=int, nargs="+", default=range(1, 7), help="of flakes; each is its seed")
    parser.add_argument("--nodes", type=int, default=1000, help="of health")
    parser.add_argument("--out", type=Path, default=Path("reports/bench"))
    options = parser.parse_args()
    for name in set(options.measures) - MEASURES.keys():
        parser.error(f"there is no measure {name}; use {', '.join(MEASURES)}")
    for name in options.measures or MEASURES:
        needed = ["fixed"] * (name in ("compression", "seeds", "flakes", "fast-seeds"))
        needed += ["buggy"] * (name in ("flakes", "fast", "one-case", "one-edit", "scale", "health"))
        if missing := [each.upper() for each in needed if not getattr(options, each)]:
            print(f"Not measured: {name}; set {' and '.join(missing)}")
            continue
        for line in MEASURES[name](options):
            print(line, flush=True)


if __name__ == "__main__":
    main()
