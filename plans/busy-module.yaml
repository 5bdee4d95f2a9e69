title: A new driver that cannot unload a module in use MUST NOT be called ready, and MUST load once that is free.
upstream: NVIDIA/gpu-operator#2166
setup: nvidia-driver
gpus: 1
steps:
  # These pods ask for no GPU, so the driver manager does not evict them.
  - run-workloads: {habit: no-request}
  - edit-spec:
      kind: NVIDIADriver
      change: {upgradePolicy: {autoUpgrade: false}, env: [{name: SOME_SETTING, value: "1"}]}
  - delete-pod: {operand: driver}
  - expect: not-ready
