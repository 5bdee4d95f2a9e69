"""What a run tested and what it mocked, in words."""

from conformance.reporting.results import Run


def versions_of(run: Run) -> dict[str, str]:
    target, environment = run.target, run.environment
    older = target.get("upgrade_from") or {}
    cluster = ", ".join(str(environment[key]) for key in ("provider", "architecture") if environment.get(key))
    versions = {
        str(target.get("name", "Target")): target.get("revision") or "unknown revision",
        "Upgraded from": older.get("revision"),
        "Chart": target.get("chart_digest"),
        "Kubernetes": environment.get("kubernetes") and f"{environment['kubernetes']} ({cluster})",
        "GPUs": environment.get("gpus"),
        "gpu-conformance": environment.get("suite_version"),
    }
    return {name: str(version) for name, version in versions.items() if version}


def mocked_in(run: Run) -> dict[str, str]:
    """By a heading for each sort."""
    is_own = run.has_mock_gpus and "mocked" not in run.target
    simulated = sum(result.is_case and result.is_simulated for result in run.results)
    mocked = {
        "Nodes": "GPUs, the kernel module and Node Feature Discovery" * is_own,
        "In this cluster": ", ".join(map(str, run.target.get("mocked") or ())),
        "Stand-ins": ", ".join(map(str, run.target.get("stand_ins") or ())),
        "Kubelets": f"Simulated in {simulated} of {sum(r.is_case for r in run.results)} cases" * bool(simulated),
        "Operator": "The suite's own, so this says nothing of NVIDIA's" * bool(run.target.get("self_check")),
    }
    return {name: words for name, words in mocked.items() if words}
