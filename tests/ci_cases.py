"""Where CI runs each scenario, or why it cannot. tests/unit/test_ci_cases.py holds the lists complete."""

from conformance.cli.catalog import all_cases

_ELSEWHERE = {"resilience", "upgrade", "scale", "stack", "rehearsal", "deployment", "workloads"}
ON_EMBEDDED = [case.id for case in all_cases() if _ELSEWHERE.isdisjoint(case.profiles)]
WITH_FAST = {  # one case of each general scenario, with the provider that has to judge it
    "valid-edit/exporter-off": "simulated",
    "valid-install/tolerated-taint": "simulated",
    "numeric-versions/cluster-policy": "simulated",
    "node-change/added": "simulated",
    "spec-arrives/cluster-policy": "simulated",
    "values-arrive/dra": "simulated",
    "history/pod-settings": "simulated",
    "restart-changes-nothing/cluster-policy": "simulated",
    "interrupted-rollout/writes-refused": "simulated",
    "driver-conflict/driver-beside-policy": "simulated",
    "disabling/driver": "simulated",
    "resource-deleted/cluster-policy": "simulated",
    "uninstall/nvidia-driver": "simulated",
    "operand-returns/daemonset": "simulated",
    "hand-edit-undone": "simulated",
    "cosmetic-edit/labels": "simulated",
    "node-blip/kubelet-restart": "embedded",
    "scale-install/100-nodes": "simulated",
}
OF_THE_STACK = {  # with --fast too. Between them they run every stand-in that the reference deploys
    "contracts/mps": "simulated",
    "driver-extras/cluster-policy": "embedded",
    "host-driver/with-toolkit": "embedded",
    "mig-layout/changed": "simulated",
    "mig-layout/custom": "embedded",
    "mig-reboot": "embedded",
    "mig-wrong-layout/too-large": "simulated",
    "mps-by-label": "embedded",
    "mps-default": "embedded",
    "passthrough-confidential": "embedded",
    "passthrough-install/kubevirt": "simulated",
    "passthrough-vgpu-mixed": "simulated",
    "passthrough-vgpu-switch/through-passthrough": "embedded",
    "time-slicing-by-label/renamed": "embedded",
    "time-slicing-default": "embedded",
    "time-slicing-edited": "embedded",
    "vgpu-install": "embedded",
    "vgpu-layout": "simulated",
}
HEALTH = ("health-ready", "health-selectors", "health-ports", "health-metrics")
WORKLOADS = (
    *("workload-gpus/one", "workload-gpus/several", "workload-none", "workload-exclusive", "workload-attributed"),
    "workload-command",
)
REHEARSALS = ("rehearsal/crds-by-hand",)
ON_ONE_NODE = ("live-driver-restart", "live-operand-killed/exporter", "live-operand-deleted", "live-port-collision")
CLUSTER_WIDE = ("live-controller-killed", "live-missing-secret")
_NO_UPGRADES = "The reference has no upgrade controller"
_ONE_SYSTEM = "The reference has one driver for all systems"
CANNOT = {
    "busy-edit": _NO_UPGRADES,
    "busy-module-stays": _NO_UPGRADES,
    "busy-upgrade": _NO_UPGRADES,
    "busy-upgrade-switched-off": _NO_UPGRADES,
    "driver-files": "The reference has no fields for the driver's files",
    "openshift": "The reference knows nothing of OpenShift",
    "operands-wait-for-module": "As in NVIDIA's operator, only the reference's DCGM operands wait",
    "system": _ONE_SYSTEM,
    "system-runtime": "The reference's toolkit configures no runtime",
    "system-upgraded": _ONE_SYSTEM,
    "chart-upgrade": "The reference has no older chart",
    "conflict-spares-others": "The reference has no default NVIDIADriver that yields its nodes to others",
    "dra-gpu-xid": "It needs NVIDIA's own plugin",
    "dra-late-gpus": "It needs NVIDIA's own plugin",
    "mixed-pools": _ONE_SYSTEM,
    "paths-arrive": "The reference has no fields for paths on the node",
    "rehearsal-move": "The reference has no older chart",
    "scale-upgrade": _NO_UPGRADES,
    "two-controllers": "It needs the DRA driver's own chart",
    "upgrade-rolls": _NO_UPGRADES,
    "upgrade-rolls-back": _NO_UPGRADES,
    "upgrade-stops": _NO_UPGRADES,
    "upgrade-survives": _NO_UPGRADES,
    "upgrade-waits-for-drain": _NO_UPGRADES,
}
