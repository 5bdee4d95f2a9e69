# The required results that GPU Operator v26.7.0 fails by its own bugs, on any deployment.
format: 1
waivers:
  - {scenario: secret-retry, expires: &until 2027-12-31, reason: &secret "Upstream bug NVIDIA/gpu-operator#3208"}
  - {scenario: secret-status/ready, expires: *until, reason: *secret}
  - {scenario: secret-deleted, expires: *until, reason: *secret}
  - {scenario: invariant/status-truth/nvidiadriver-ready-despite-reconcile-failed, expires: *until, reason: *secret}
  - {scenario: live-missing-secret, expires: *until, reason: *secret}
  - {scenario: port-collision, expires: *until, reason: &ports "Upstream bug NVIDIA/gpu-operator#2979"}
  - {scenario: metrics-port-collision, expires: *until, reason: *ports}
  - {scenario: invariant/no-collisions/port-compute-domains-gpus, expires: *until, reason: *ports}
  - {scenario: invariant/no-collisions/port-compute-domains, expires: *until, reason: *ports}
  - {scenario: invariant/no-collisions/port-gpus, expires: *until, reason: *ports}
  - {scenario: live-port-collision, expires: *until, reason: *ports}
  - {scenario: dcgm-init-gate, expires: *until, reason: &dcgm "Upstream bug NVIDIA/gpu-operator#2854"}
  - {scenario: dcgm-hostengine-restart, expires: *until, reason: *dcgm}
  - scenario: spec-arrives/nvidia-driver-all-secrets
    expires: *until
    reason: "Upstream bug: pull secrets for GDRCopy make the driver's manifest invalid"
  - scenario: invariant/no-forbidden/list-cronjobs
    expires: *until
    reason: "Cleaning up after a disabled operand lists CronJobs, which the chart does not allow; it expects the refusal"
