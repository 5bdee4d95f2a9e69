from functools import partial

from conformance.fixtures import Installation, Workloads, scenario

creating = partial(scenario, profiles=["workloads"], existing="creates")


@creating("workload-gpus", cases={"one": {"count": 1}, "several": {"count": 2}})
def test_a_pod_gets_what_it_asked_for(operator: Installation, count: int) -> None:
    """On each node, a pod MUST see exactly the GPUs that it asked for, whether whole, shared or MIG."""
    Workloads(operator).get_their_gpus(count)


@creating("workload-none")
def test_a_pod_without_a_request_gets_none(operator: Installation) -> None:
    """A pod that asked for no GPU MUST NOT see one."""
    Workloads(operator).get_none_unasked()


@creating("workload-exclusive")
def test_no_gpu_is_handed_out_twice(operator: Installation) -> None:
    """Two pods MUST NOT get the same exclusive GPU or MIG device."""
    Workloads(operator).never_share()


@creating("workload-attributed")
def test_the_exporter_names_the_pod(operator: Installation) -> None:
    """The DCGM exporter MUST attribute to a pod the GPU that the pod sees, and no other."""
    Workloads(operator).are_attributed()


@creating("workload-command")
def test_the_users_command_succeeds(operator: Installation) -> None:
    """With one GPU, the command in `--workload-command` MUST succeed on each node."""
    Workloads(operator).run_the_command()
