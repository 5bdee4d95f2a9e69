title: A driver whose new selector matches the same node SHOULD stay ready, with automatic upgrades off.
upstream: NVIDIA/gpu-operator#1661
level: advisory
setup: nvidia-driver
nodes: 1
steps:
  - relabel-node: {labels: {pool: a}}
  - edit-spec:
      kind: NVIDIADriver
      change: {default: false, nodeSelector: {pool: a}, upgradePolicy: {autoUpgrade: false}}
  - expect: ready
