title: An upgrade that meets pods which it cannot evict SHOULD stop, and recover once they have gone.
upstream: NVIDIA/gpu-operator#2549
level: advisory
setup: nvidia-driver
nodes: 1
gpus: 1
steps:
  - run-workloads: {habit: local-storage}
  - run-workloads: {habit: no-request}
  - edit-spec: {kind: NVIDIADriver, change: {env: [{name: SOME_SETTING, value: "2"}]}}
  - wait: 30
  - expect: not-ready
  # The administrator removes the pods with local storage, and starts the upgrade again. It does not see the others.
  - heal: 1
  - relabel-node: {labels: {nvidia.com/gpu-driver-upgrade-state: upgrade-required}}
  - wait: 30
  - expect: not-ready
