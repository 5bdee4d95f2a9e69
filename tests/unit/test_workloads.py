"""What a test pod asks for, what it may see, and the manifests for a run inside a cluster."""

import random

import pytest
import yaml

from conformance.cli.main import main
from conformance.targets.nvidia.gpu_requests import Offering, Sight, offerings_of

WHOLE, SLICE = Offering("node", "nvidia.com/gpu", 8), Offering("node", "nvidia.com/mig-1g.5gb", 7, is_mig=True)


def sight(*gpus, files=""):
    """Each GPU is its UUID, followed by the profiles of its MIG devices."""
    lines = []
    for index, (uuid, *profiles) in enumerate(map(str.split, gpus)):
        lines += [f"GPU {index}: NVIDIA A100 (SXM) (UUID: {uuid})"]
        lines += [f"  MIG {name:<11} Device  {at}: (UUID: MIG-{uuid}-{at})" for at, name in enumerate(profiles)]
    return Sight.of("\n".join([*lines, files, "listed", ""]))


@pytest.mark.parametrize(
    ("seen", "offering", "allocated", "problem"),
    [
        (sight("GPU-a"), WHOLE, [], ""),
        (sight("GPU-a"), WHOLE, ["GPU-b"], "was allocated GPU-b, and sees GPU-a"),
        (sight(), WHOLE, [], "and sees: nothing"),
        (sight("GPU-a 1g.5gb"), WHOLE, [], ""),  # under the strategy `single`
        (sight("GPU-a 1g.5gb"), SLICE, [], ""),
        (sight("GPU-a 1g.5gb+me"), Offering("node", "nvidia.com/mig-1g.5gb.me.shared", 7), [], ""),
        (sight("GPU-a"), SLICE, [], "and sees: GPU 0"),
        (sight("GPU-a 2g.10gb"), SLICE, [], "sees the profile 2g.10gb"),
        (sight("GPU-a 1g.5gb 1g.5gb"), SLICE, [], "and sees: GPU 0"),
        (sight("GPU-a 1g.5gb", "GPU-b"), SLICE, [], "and sees: GPU 0"),
    ],
)
def test_a_pod_must_see_what_it_asked_for(seen, offering, allocated, problem):
    found = seen.problem(offering, 1, set(allocated))
    assert (problem in found, bool(found)) == (True, bool(problem))


@pytest.mark.parametrize("seed", range(20))
def test_only_the_number_asked_for_passes_and_a_log_that_is_cut_short_is_no_answer(seed):
    dice = random.Random(seed)
    uuids = [f"GPU-{dice.getrandbits(64):x}" for _ in range(dice.randrange(5))]
    seen = sight(*uuids, files="file /dev/nvidia3")
    assert (seen.gpus, seen.files) == (uuids, ["/dev/nvidia3"])
    assert [count for count in range(1, 6) if not seen.problem(WHOLE, count, set())] == [len(uuids)] * bool(uuids)
    assert Sight.of(seen.text[: dice.randrange(len(seen.text))]) is None


@pytest.mark.parametrize(
    ("name", "labels", "may_share", "is_shared"),
    [
        ("nvidia.com/gpu", {}, False, False),
        ("nvidia.com/gpu", {}, True, True),
        ("nvidia.com/gpu", {"nvidia.com/gpu.replicas": "1"}, True, False),
        ("nvidia.com/gpu", {"nvidia.com/gpu.replicas": "4"}, False, True),
        ("nvidia.com/gpu.shared", {}, False, True),
    ],
)
def test_a_gpu_that_may_be_shared_is_not_taken_for_exclusive(name, labels, may_share, is_shared):
    allocatable = {name: "8", "nvidia.com/hostdev": "2", "nvidia.com/mig-1g.5gb": "0"}
    node = {"metadata": {"name": "node", "labels": labels}, "status": {"allocatable": allocatable}}
    assert list(offerings_of(node, [], may_share)) == [Offering("node", name, 8, is_shared=is_shared)]


def test_the_job_gets_the_users_text_as_arguments_that_nothing_expands(capsys):
    assert main(["manifest", "workloads", "--workload-image=cuda", "--workload-command=echo $(HOME) `id`"]) == 0
    *_, job = yaml.safe_load_all(capsys.readouterr().out)
    (container,) = job["spec"]["template"]["spec"]["containers"]
    assert "--workload-command=echo $$(HOME) `id`" in container["args"]
    assert "HOME" not in str(container["command"])


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["deployment"], "add --allow-disruptive and --node"),
        (["health", "--namespace=A B"], "is no namespace"),
        (["health", "--waivers=./mine.yaml"], "the name of a shipped list"),
        (["health", "--sonobuoy", "--claim=results"], "leave out --claim"),
        (["workloads", "--workload-command=true"], "add --workload-image"),
        (["workloads", "--workload-image=cuda", "--workload-command=echo 'a"], "check its quotes"),
    ],
)
def test_a_manifest_that_could_not_run_is_refused(arguments, remedy, capsys):
    assert main(["manifest", *arguments]) == 2
    assert remedy in capsys.readouterr().err
