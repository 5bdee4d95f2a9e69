# The required results that GPU Operator v26.7.0 fails by its own bugs, on any deployment, each with its failing step.
format: 1
target: gpu-operator
waivers:
  - scenario: secret-retry
    step: the driver's DaemonSet takes its environment from the Secret driver-env
    expires: &until 2027-12-31
    reason: &secret "Upstream bug NVIDIA/gpu-operator#3208"
  - {scenario: secret-status/ready, step: &stale "NVIDIADriver is notReady, with Ready=False and Error=True", expires: *until, reason: *secret}
  - {scenario: secret-deleted, step: *stale, expires: *until, reason: *secret}
  - {scenario: invariant/status-truth/nvidiadriver-ready-despite-reconcile-failed, expires: *until, reason: *secret}
  - {scenario: live-missing-secret, step: it no longer misses the Secret, expires: *until, reason: *secret}
  - scenario: port-collision
    step: &refusal GPUCluster reports ReconcileFailed naming *
    expires: *until
    reason: &ports "Upstream bug NVIDIA/gpu-operator#2979"
  - {scenario: metrics-port-collision, step: *refusal, expires: *until, reason: *ports}
  - {scenario: invariant/no-collisions/port-compute-domains-gpus, expires: *until, reason: *ports}
  - {scenario: invariant/no-collisions/port-compute-domains, expires: *until, reason: *ports}
  - {scenario: invariant/no-collisions/port-gpus, expires: *until, reason: *ports}
  - scenario: live-port-collision
    step: [*refusal, "throughout: the DaemonSet of the DRA plugin is untouched"]
    expires: *until
    reason: *ports
  - scenario: dcgm-init-gate
    step: "throughout: no new pod of the hostengine starts, and no new pod of the exporter starts"
    expires: *until
    reason: &dcgm "Upstream bug NVIDIA/gpu-operator#2854"
  - {scenario: dcgm-hostengine-restart, step: the hostengine is restarted, expires: *until, reason: *dcgm}
  - scenario: spec-arrives/nvidia-driver-all-secrets
    step: NVIDIADriver is accepted
    expires: *until
    reason: "Upstream bug: pull secrets for GDRCopy make the driver's manifest invalid"
  - scenario: upgrade-stops/unschedulable
    step: "throughout: at most 1 of the nodes are upgrading or cordoned"
    expires: *until
    reason: &unscheduled "Upstream bug: a node whose driver pod is not scheduled yet does not count against an upgrade's limits"
  - {scenario: invariant/upgrade-limits/max-parallel-upgrades, expires: *until, reason: *unscheduled}
  - {scenario: invariant/upgrade-limits/max-unavailable, expires: *until, reason: *unscheduled}
  - scenario: invariant/no-forbidden/list-cronjobs   # advisory, so it gates only under --strict
    expires: *until
    reason: "Cleaning up after a disabled operand lists CronJobs, which the chart does not allow; it expects the refusal"
  - scenario: contracts/mps
    step: every program gets what it needs
    expires: *until
    reason: &mps "Upstream bug: the MPS daemon's config manager looks for its process under another name"
  - {scenario: contracts/mps/nvidia-device-plugin-mps-control-daemon-lacks-a-process-to-signal, expires: *until, reason: *mps}
  - {scenario: mps-by-label, step: "* the MPS daemon keeps its pods and nothing restarts", expires: *until, reason: *mps}
  - {scenario: mps-by-label/mps-daemon, expires: *until, reason: *mps}
  - scenario: system-upgraded/rhel-cluster-policy
    step: each node has one driver, with the tag and the mounts for its system
    expires: *until
    reason: &release "Upstream bug: ClusterPolicy does not notice that a node's system has a new release"
  - {scenario: system-upgraded/rhel-cluster-policy/rhel10-0-tag, expires: *until, reason: *release}
  - scenario: passthrough-vgpu-switch/through-containers
    step: ClusterPolicy ready, with running operands that offer and export every GPU (wait 5)
    expires: *until
    reason: "Upstream bug: the sandbox validator is not restarted when a node without a driver changes its workload"
  - scenario: invariant/nothing-stranded/cordoned-node
    expires: *until
    reason: "Upstream bug: switching automatic upgrades off leaves a node cordoned"
